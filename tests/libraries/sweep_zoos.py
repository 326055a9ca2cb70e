"""The swept models of GluonCV and gluoncv2: the smallest member of each family, on a small input."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Model:
    inputs: tuple = ((2, 3, 64, 64),)  # a shape stands for random values, and a list for itself
    options: dict = field(default_factory=dict)
    maker: str = ""  # where in gluoncv.model_zoo its constructor is, if get_model does not know it
    targets: tuple = ()  # the further inputs that it takes in training
    draws: bool = False  # training draws random numbers, so the step is compared in predict mode
    ignored: str = "$^"  # matches the parameters whose change cannot be compared
    exports: bool = True  # left out for plain classifiers, which would only take time


ONE_OBJECT = ([[[10, 20, 70, 90]]], [[[1]]])  # its box and its class
FOR_252_ANCHORS = ([[[10, 20, 40, 50]]] * 2, *((2, 252, width) for width in (1, 2, 2, 2, 20)))


def images(size, batch=2, channels=3):
    return ((batch, channels, size, size),)


def each(names, model):
    return dict.fromkeys(names.split(), model)


def classifier(size=64, batch=2, **fields):
    return Model(images(size, batch), exports=False, **fields)


def headed(inputs, targets=(), maker="", **options):
    """A model of GluonCV's on a backbone, which would be downloaded by default."""
    return Model(inputs, {"pretrained_base": False, **options}, maker, targets)


def sized(size, batch=2, **options):
    """A model of gluoncv2's that is built for one size."""
    return Model(images(size, batch), {"in_size": (size, size), **options})


def clip(frames, size):
    return ((2, 3, frames, size, size),)


GLUONCV = {
    **each(
        """resnet18_v1 resnet18_v2 resnet18_v1b resnet50_v1b_gn resnet50_v1d resnet50_v1s resnet18_v1b_0.89 resnest14
        se_resnet18_v1 se_resnet18_v2 resnext50_32x4d se_resnext50_32x4d senet_154 densenet121 shufflenet_v1
        shufflenet_v2 squeezenet1.1 mobilenet0.25 mobilenetv2_0.25 mobilenetv3_small darknet53 dla34 alexnet
        xception""",
        classifier(),
    ),
    **each("cifar_resnet20_v1 cifar_resnet20_v2 cifar_wideresnet16_10 cifar_resnext29_32x4d vgg11_bn", classifier(32)),
    "cifar_residualattentionnet56": classifier(32),
    **each("residualattentionnet56 nasnet_4_1056 googlenet", classifier(224, 1)),
    "xception71": classifier(128),
    "inceptionv3": classifier(107),
    "hrnet_w18_small_v1_c": classifier(maker="hrnet_w18_small_v1_c"),
    "hrnet_w18_small_v1_s": Model(maker="hrnet_w18_small_v1_s"),
    "ssd_300_mobilenet0.25_voc": headed(images(160)),
    "ssd_512_resnet18_v1_voc": headed(images(96)),
    "ssd_300_vgg16_atrous_voc": headed(images(300, 1)),
    **each("yolo3_mobilenet0.25_voc yolo3_darknet53_voc", headed(images(64), FOR_252_ANCHORS)),
    **each(
        """center_net_resnet18_v1b_voc center_net_resnet18_v1b_dcnv2_voc center_net_dla34_voc
        center_net_mobilenetv3_small_duc_voc""",
        headed(images(64)),
    ),
    **each(
        """faster_rcnn_resnet50_v1b_voc faster_rcnn_fpn_resnet50_v1b_coco doublehead_rcnn_resnet50_v1b_voc
        mask_rcnn_resnet18_v1b_coco mask_rcnn_fpn_resnet18_v1b_coco""",
        headed(images(128, 1), ONE_OBJECT),
    ),
    **each(
        """fcn_resnet50_voc psp_resnet50_ade deeplab_resnet50_ade deeplab_resnest50_ade danet_resnet50_citys
        deeplab_v3b_plus_wideresnet_citys""",
        headed(images(32), crop_size=32),
    ),
    "deeplab_plus_xception": headed(images(32), maker="DeepLabV3Plus", nclass=4, crop_size=32),
    "icnet_resnet50_citys": headed(images(64), crop_size=64),
    "fastscnn_citys": headed(images(64), crop_size=64),
    **each(
        """simple_pose_resnet18_v1b mobile_pose_mobilenetv3_small alpha_pose_resnet101_v1b_coco
        resnet18_v1b_kinetics400 monodepth2_resnet18_kitti_stereo_640x192""",
        headed(images(64)),
    ),
    "monodepth2_resnet18_posenet_kitti_mono_640x192": headed(images(64, channels=6)),
    "vgg16_ucf101": headed(images(32)),
    "inceptionv1_ucf101": headed(images(224, 1)),
    "inceptionv3_ucf101": headed(images(107)),
    "c3d_kinetics400": Model(((1, 3, 16, 112, 112),)),
    "p3d_resnet50_kinetics400": Model(clip(16, 64)),
    "r2plus1d_resnet18_kinetics400": Model(clip(8, 32)),
    **each(
        "i3d_resnet50_v1_kinetics400 i3d_nl5_resnet50_v1_kinetics400 i3d_inceptionv1_kinetics400", headed(clip(8, 64))
    ),
    "i3d_inceptionv3_kinetics400": headed(clip(8, 107)),
    "i3d_slow_resnet101_f16s4_kinetics700": headed(clip(2, 64)),
    "slowfast_4x16_resnet50_kinetics400": headed(clip(36, 32)),
    "siamrpn_alexnet_v2_otb15": Model(((1, 3, 127, 127), (1, 3, 255, 255)), {"bz": 1, "is_train": True}),
}

SOUND = ((2, 64, 24), [24, 17])  # features over time, and each sequence's length

GLUONCV2 = {
    **each(
        """bagnet9 bam_resnet18 bninception cbam_resnet18 channelnet
        condensenet74_c8_g8 crunet56 crunet56b darknet_tiny darknet53 darts densenet121 diapreresnet10 diaresnet10
        diracnet18v2 dla46xc dpn68 drnd22 efficientnet_b0 efficientnet_edge_small_b espnetv2_wd2
        fastseresnet101b fbnet_cb fdmobilenet_wd4 fishnet99 ghostnet hardnet39ds hrnet_w18_small_v1 ibnb_resnet50
        ibn_densenet121 ibn_resnet50 ibn_resnext50_32x4d igcv3_wd4 irevnet301 isqrtcovresnet18 menet108_8x1_g3 mixnet_s
        mnasnet_small mobilenet_wd4 fdmobilenet_wd4_cub mobilenetb_wd4 mobilenetv2b_wd4 mobilenetv3_small_w7d20
        nasnet_4a1056 octresnet10_ad2 peleenet preresnet18_wd4 proxylessnas_mobile proxylessnas_mobile_cub
        pyramidnet101_a360 regnetz002 regnetv002 res2net50_w14_s8 resnestabc14 resnet18_wd4 resnet10_cub resneta10
        resnetd50b resnext14_32x2d senet16 sepreresnet10 seresnet10 seresnet10_cub seresnext50_32x4d sharesnet18
        shufflenet_g1_wd4 shufflenetv2_wd2 shufflenetv2b_wd2 sknet50 sparsenet121 spnasnet squeezenet_v1_1 sqnxt23_w1
        vovnet27s wrn50_2 xdensenet121_2 xception""",
        classifier(),
    ),
    **each(
        """densenet40_k12_bc_cifar10 diapreresnet20_cifar10 diaresnet20_cifar10 nin_cifar10 octresnet20_ad2_cifar10
        preresnet20_cifar10 pyramidnet110_a48_cifar10 resnet20_cifar10 resnext20_64x1d_cifar10 rir_cifar10
        ror3_56_cifar10 sepreresnet20_cifar10 seresnet20_cifar10 wrn20_10_1bit_cifar10 wrn16_10_cifar10
        xdensenet40_2_k24_bc_cifar10""",
        classifier(32),
    ),
    **each(
        "fractalnet_cifar10 resdropresnet20_cifar10 shakedropresnet20_cifar10",
        classifier(32, draws=True),
    ),
    **each("inceptionresnetv1 inceptionresnetv2 inceptionv3 inceptionv4 pnasnet5large", classifier(107)),
    "polynet": classifier(171),  # on smaller images MXNet's own step is over a tenth from the float64 one
    **each("alexnetb zfnet vgg11 resattnet56 selecsls42", classifier(224, 1)),
    **each("airnet50_1x64d_r16 airnext50_32x4d_r2 dicenet_wd5", classifier(options={"in_size": (64, 64)})),
    # MXNet leaves alone the statistics of layers that its backward pass does not reach.
    "msdnet22": classifier(224, 1, ignored="classifier[0-8]_.*running"),
    "shakeshakeresnet20_2x16d_cifar10": classifier(32, draws=True, ignored="stage|convblock"),  # backward draws too
    "scnet50": classifier(128, options={"in_size": (128, 128)}),
    "ntsnet_cub": classifier(448, 1),
    **each(
        """alphapose_fastseresnet101b_coco simplepose_resnet18_coco simplepose_mobile_mobilenetv3_small_w1_coco
        bisenet_resnet18_celebamaskhq centernet_resnet18_voc cgnet_cityscapes dabnet_cityscapes
        fastscnn_cityscapes fpenet_cityscapes icnet_resnetd50b_cityscapes lednet_cityscapes
        sinet_cityscapes lwopenpose2d_mobilenet_cmupan_coco""",
        sized(64),
    ),
    **each(
        """danet_resnetd50b_cityscapes deeplabv3_resnetd50b_cityscapes fcn8sd_resnetd50b_cityscapes
        pspnet_resnetd50b_cityscapes""",
        sized(32),
    ),
    "lffd20x5s320v2_widerface": sized(160),
    "ibppose_coco": sized(128),
    "superpointnet": Model(images(64, 1, 1), {"in_size": (64, 64), "hybridizable": True, "batch_size": 1}),
    **each("jasper5x3 jasperdr10x5_en quartznet5x5_en_ls", Model(SOUND, {"from_audio": False})),
    "nvpattexp116bazel76": Model(((2, 8, 16, 29), [3, 1])),
    "visemenet20": Model(((34, 8, 195), (34, 76))),
    "voca8flame": Model(((2, 1, 16, 29), [3, 1])),
}

GLUONTS = each(
    """DeepAR SimpleFeedForward CanonicalRNN MLPForecaster DeepFactor DeepState DeepVAR DeepVARHierarchical
    GaussianProcess GPVAR LSTNet NBEATS NBEATSEnsemble DeepRenewalProcess MQCNN MQRNN Seq2Seq MLP2QR RNN2QR
    CNN2QR TemporalFusionTransformer DeepTPP Transformer WaveNet""",
    None,
)
