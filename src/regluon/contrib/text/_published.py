"""The published files of vectors, each with the start of its SHA-1 hash."""

_GLOVE = """
42B.300d:87676797 6B.50d:21bf566a 6B.100d:16b1dbfa 6B.200d:17d0355d 6B.300d:646443dd 840B.300d:294b9f37
twitter.27B.25d:767d8088 twitter.27B.50d:9585f4be twitter.27B.100d:1bbeab83 twitter.27B.200d:7921c77a
"""
_CORPORA = """
crawl-300d-2M:9b556504 wiki-news-300d-1M-subword:717a3058 wiki-news-300d-1M:11cac9ef
"""
_WIKIPEDIAS = """
aa:5cce30fc ab:9d89a403 ace:85d00074 ady:9d17d74f af:999e64bc ak:6092b8af als:96052e96 am:dff7fcdd ang:a7c30e02
an:5b4c2b1d arc:fd3ad743 ar:c46e2142 arz:5e904087 ast:89a90357 as:cad5883b av:99976a63 ay:be359dad azb:e23af0a4
az:9581d55d bar:96130f1f bat_smg:cb3aef58 ba:22147ee1 bcl:d4117b5c be:6cf81322 bg:7c1cc6d0 bh:ab2d2901 bi:15785220
bjn:5f134cf2 bm:f36a19c9 bn:6fc3bfd9 bo:2e9358e0 bpy:c2bb1548 br:df44e16a bs:c4943a29 bug:942d8f7d bxr:eaf76769
ca:f5971ede cbk_zam:6fef47b4 cdo:95e8196b ceb:b8516a55 ce:1d94b016 cho:cec6778f chr:8501bf86 ch:46803f3a
chy:26c87688 ckb:adb2fef3 co:af876a91 crh:c0d2310a cr:61dd9f04 csb:649cb269 cs:f3ec1502 cu:ddadb14e cv:9cdb0bee
cy:32d976a9 da:526947da de:2ed2696a diq:77f3c370 dsb:e49a647a dv:e135ba97 dz:24888f0b ee:afd16706 el:6f034271
eml:de6be7a2 en:c1e418f1 eo:b56998fd es:2f41401a et:64d56b66 eu:5e72f4ef ext:456c5632 fa:09b6cc68 ff:12b09d69
fiu_vro:168a71a2 fi:91d19baa fj:36d36dc1 fo:eead8ddc frp:0eb70a61 frr:cde62af9 fr:b0922290 fur:d4a595cf fy:d4beef53
gag:c82ec7a5 gan:7e53a33b ga:caaa5b21 gd:f4b51359 glk:20a77590 gl:8888bb8f gn:98594af7 gom:5a1193d9 got:dfa06de8
gu:f9e13452 gv:993a7ee3 hak:9e83512d ha:677a24ef haw:58fea5aa he:55534560 hif:49697cf7 hi:8049bb86 ho:9c75a09e
hr:0c96f9af hsb:3dc78305 ht:5039dfb5 hu:cd777e9e hy:21f9259d hz:2a94b139 ia:2a348dc9 id:c49d5c9b ie:01b0d11c
ig:d2d1643b ii:41c6cd68 ik:af31cbec ilo:c0e43835 io:af0c480c is:ae0b018f it:ac4a985e iu:5d51b2ba jam:6d51e384
ja:7a2b1af1 jbo:c9048194 jv:2ff7927d kaa:d990d3b9 kab:e3b73d41 ka:8b92b73f kbd:f5b8dbe4 kg:1550647b ki:c4e373e2
kj:c27e5636 kk:6343b2b3 kl:e5def7fb km:64f7fff1 kn:32763f4f koi:4001f061 ko:042c85a7 krc:0c6ef043 kr:25d5b4d5
ksh:4c3bb4f1 ks:5056a87c ku:4d3a2401 kv:164dc44d kw:f9eaa35a ky:13b0ae3f lad:c510e520 la:9ea6286a lbe:283619d9
lb:b146f236 lez:8e579b98 lg:b096f524 lij:4ff5bb40 li:0fb9ec4a lmo:a89414d9 ln:70b6a286 lo:7c83f82b lrc:c1ae4fb7
ltg:ec2f13d1 lt:58d3ebef lv:ef6b549f mai:7f513ff3 map_bms:e7deab5f mdf:b16099ce mg:08082527 mhr:39f62e29 mh:7d2d8bff
min:3bb0fa59 mi:e8acf9c7 mk:85a3d3f1 ml:2b70fe76 mn:7cef7ecd mo:cc54b661 mrj:aa1c1ecb mr:2cd6cf88 ms:458e1a07
mt:81f4c1d8 multi.ar:f1f12cc9 multi.bg:22470e66 multi.ca:bc8d98b4 multi.cs:17358b62 multi.da:ebc75f42
multi.de:b9a63406 multi.el:03d33db8 multi.en:696719af multi.es:98c9e355 multi.et:db101890 multi.fi:74691688
multi.fr:fe153582 multi.he:6dd112f0 multi.hr:ff9f23cf multi.hu:6da405c9 multi.id:34edadab multi.it:c55802bd
multi.mk:cec85505 multi.nl:c3f45a5f multi.no:105236df multi.pl:676eb5ac multi.pt:625b0a53 multi.ro:82bd5967
multi.ru:a7d9c5f2 multi.sk:98d849ee multi.sl:fb5cfb8a multi.sv:95d6cc3b multi.tr:ecb0e353 multi.uk:35f4f5a1
multi.vi:b1abe063 mus:fa1066f7 mwl:3d10a218 my:e7c7989e myv:7de0927f mzn:aefad492 nah:c52e01cf nap:6c9bd8ce
na:8a592eb3 nds_nl:1cd96d12 nds:7bf29314 ne:1045d787 new:51f6c0b4 ng:c3016cc0 nl:d796ee27 nn:35aeab89 no:d52e8019
nov:5455c6e8 nrm:b4cb941b nso:a9062715 nv:f5a6ea21 ny:3aec3dca oc:cc183349 olo:cbadb4ca om:91789a8d or:a6b120fe
os:791b26cc pag:03f71faf pam:8fbd31e7 pap:8cd98267 pa:4939d0db pcd:d2e8e732 pdc:401e24d0 pfl:0ad9b7f3 pih:4ae6ef2a
pi:d388db28 pl:d031adb6 pms:e30bda8d pnb:35f38862 pnt:38134772 ps:64f1bec5 pt:7f11ebdb qu:58de8c82 rm:5d3144b4
rmy:3d36d348 rn:80b6171b roa_rup:e31a4435 roa_tara:b3fcb01f ro:c088ea27 rue:fe539e0e ru:7514a2c6 rw:af2ec410
sah:20247046 sa:7fed78d1 scn:bde043a2 sco:4625a5ad sc:dba8dc77 sd:36852d12 se:f46b35ee sg:90ece136 sh:016691ec
simple:55267c50 si:d05ed6a0 sk:98759aac sl:b26997c0 sm:88c2c57c sn:8dbb1019 so:294756b6 sq:d07ffed5 srn:faee05e5
sr:3cf09f47 ss:488546a3 stq:1bf88af2 st:96364605 su:25e86449 sv:eab83ae3 sw:8e70d207 szl:0573cf88 ta:b66b5358
tcy:388b1d89 tet:f38fe0e7 te:e71dcf3c tg:6a5cd5bf th:1d6e0d52 ti:c769fbc9 tk:33ae577f tl:d508e229 tn:39f45f3f
to:64d51266 tpi:407b96d2 tr:13234aa1 ts:00f8229e tt:913bb3a1 tum:bfbe4336 tw:f329b667 ty:b881f60b tyv:e8f9a36d
udm:336a8526 ug:586d2feb uk:77f7737b ur:cb813210 uz:11c3a76d vec:ae4b055f vep:a38a781f ve:b7d29475 vi:bc84245b
vls:07e86369 vo:c830988b war:1f5d443d wa:18f9ca1a wo:2ad96a7a wuu:e1cbae1d xal:b738222d xh:bf37f741 xmf:dc1923cf
yi:299d6195 yo:e35c8aff za:e3a0e58b zea:ee12db26 zh_classical:840981c8 zh_min_nan:f91ccb01 zh:117ab34f
zh_yue:d2ac1ab9 zu:4b244b96
"""


def _files(pattern: str, table: str) -> dict[str, str]:
    return {pattern.format(name): sha1 for name, sha1 in (entry.split(":") for entry in table.split())}


GLOVE = _files("glove.{}.txt", _GLOVE)
FASTTEXT = _files("{}.vec", _CORPORA) | _files("wiki.{}.vec", _WIKIPEDIAS)


def glove_archive(name: str) -> str:
    """The 6B and the Twitter vectors come in several lengths, in one archive each."""
    return name.rsplit(".", 2 if ".6B." in name or ".twitter." in name else 1)[0] + ".zip"


def fasttext_archive(name: str) -> str:
    return name.removesuffix(".vec") + ".zip"
