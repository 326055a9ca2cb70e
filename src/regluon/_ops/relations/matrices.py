"""Rules for linear algebra on batches of matrices, and for attention's products."""

from __future__ import annotations

from .sizes import Size, alike, common_rank, equal, scaled
from .table import Site, rule


def _square(sizes: list[Size]) -> tuple[list[Size], Size]:
    """The sizes that count the matrices, and each one's side."""
    equal(sizes[-1], sizes[-2])
    return sizes[:-2], sizes[-1]


@rule("_linalg_potrf _linalg_potri _linalg_inverse _npi_inv _npi_cholesky")
def square_to_square(site: Site) -> None:
    alike(site.data, site.out)
    _square(site.data.sizes)


@rule("_linalg_sumlogdiag _linalg_det _linalg_slogdet _npi_det _npi_slogdet")
def square_to_number(site: Site) -> None:
    site.gives(_square(site.source(gained=-2))[0])


@rule("_linalg_trmm _linalg_trsm")
def triangular_product(site: Site) -> None:
    triangle, other = site.inputs
    common_rank(triangle, other, site.out)
    alike(other, site.out)
    side = other.sizes[-1 if site.attrs.rightside else -2]
    triangle.match([*other.sizes[:-2], side, side])


@rule("_linalg_syrk")
def gram_matrix(site: Site) -> None:
    sizes = site.source()
    side = sizes[-1 if site.attrs.transpose else -2]
    site.gives([*sizes[:-2], side, side])


@rule("_linalg_gelqf")
def factorize(site: Site) -> None:
    alike(site.data, site.out)
    rows = site.data.sizes[:-1]
    site.outputs[1].match([*rows, rows[-1]])


@rule("_linalg_syevd")
def eigenvectors(site: Site) -> None:
    square_to_square(site)
    site.outputs[1].match(site.data.sizes[:-1])


@rule("_contrib_interleaved_matmul_selfatt_qk _contrib_interleaved_matmul_encdec_qk")
def attention_scores(site: Site) -> None:
    (queries, batch, _), (keys, other_batch, _) = site.data.ranked(3), site.inputs[-1].ranked(3)
    equal(batch, other_batch)
    site.gives([Size(), queries, keys])
    scaled(site.out.sizes[0], batch, site.attrs.heads)


@rule("_contrib_interleaved_matmul_selfatt_valatt _contrib_interleaved_matmul_encdec_valatt")
def attended_values(site: Site) -> None:
    (keys, batch, packed), (maps, queries, attended) = site.data.ranked(3), site.inputs[1].ranked(3)
    equal(keys, attended)
    scaled(maps, batch, site.attrs.heads)
    site.gives([queries, batch, Size()])
    scaled(packed, site.out.sizes[2], 3 if "selfatt" in site.op.name else 2)
