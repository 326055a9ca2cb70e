"""Rules for operators that resample images, and for those of detectors."""

from __future__ import annotations

from .sizes import Size, alike, derived, equal, scaled
from .table import Site, rule


@rule("UpSampling")
def upsampling(site: Site) -> None:
    attrs, data, out = site.attrs, site.data.ranked(4), site.out.ranked(4)
    equal(data[0], out[0])
    for axis in (2, 3):
        scaled(out[axis], data[axis], attrs.scale)
    if attrs.sample_type == "bilinear" or attrs.multi_input_mode == "sum" or len(site.inputs) == 1:
        equal(data[1], out[1])
    elif None not in (channels := [shape.ranked(4)[1].value for shape in site.inputs]):
        out[1].set(sum(filter(None, channels)))


@rule("_image_resize")
def resize(site: Site) -> None:
    sizes, wanted = site.source(), site.attrs.size
    rows, columns = sizes[-3].value, sizes[-2].value
    if len(wanted) > 1 or not site.attrs.keep_ratio:
        sizes[-3:-1] = [Size(wanted[-1]), Size(wanted[0])]
    elif rows and columns:
        sizes[-3:-1] = [Size(side * wanted[0] // min(rows, columns)) for side in (rows, columns)]
    else:
        sizes[-3:-1] = [Size(), Size()]
    site.gives(sizes)


@rule("BilinearSampler")
def sample_at_grid(site: Site) -> None:
    data, grid = site.data.ranked(4), site.input("grid").ranked(4)
    equal(data[0], grid[0])
    site.gives([*data[:2], *grid[2:]])


@rule("Correlation")
def correlation(site: Site) -> None:
    alike(*site.inputs)
    attrs, data = site.attrs, site.data.ranked(4)
    shifts = 2 * (attrs.max_displacement // attrs.stride2) + 1
    site.gives([data[0], Size(shifts**2), Size(), Size()])
    margin = 2 * (attrs.pad_size - attrs.max_displacement - attrs.kernel_size // 2)
    for axis in (2, 3):
        derived(site.out.sizes[axis], data[axis], lambda length: -(-(length + margin) // attrs.stride1))


@rule("""
    ROIPooling _contrib_ROIAlign _contrib_RROIAlign _contrib_PSROIPooling _contrib_DeformablePSROIPooling
""")
def region_pooling(site: Site) -> None:
    attrs, channels = site.attrs, site.data.ranked(4)[1]
    grid = (attrs.pooled_size,) * 2 if isinstance(attrs.pooled_size, int) else attrs.pooled_size
    site.gives([site.input("rois").ranked(2)[0], Size(getattr(attrs, "output_dim", None)), *map(Size, grid)])
    if not hasattr(attrs, "output_dim"):
        scaled(channels, site.out.sizes[1], grid[0] * grid[1] if getattr(attrs, "position_sensitive", False) else 1)


@rule("_contrib_box_encode")
def encode_boxes(site: Site) -> None:
    rows = site.data.ranked(2)
    site.input("matches").match(rows)
    site.gives([*rows, Size(4)])


@rule("_contrib_MultiBoxDetection")
def detections(site: Site) -> None:
    batch, _, anchors = site.data.ranked(3)
    offsets = site.input("loc_pred").ranked(2)
    equal(batch, offsets[0])
    scaled(offsets[1], anchors, 4)
    site.input("anchor").match([Size(1), anchors, Size(4)])
    site.gives([batch, anchors, Size(6)])
