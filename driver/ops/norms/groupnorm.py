"""groupnorm: statistics over each group of adjacent channels of each image."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from ...core.fields import size
from ...core.form_fields import layouts, overwrite, presence
from ...core.independence import Part
from ...core.probe import Probe
from ...core.trial import Contract
from ...refs import norms
from ...refs.blocks import row_blocks
from ...refs.dtypes import Array, DType
from . import probes
from .norm import EPS, WEIGHT_TYPE, Norm, per_row

_IMAGES = ("n", "c", "spatial")


class GroupNorm(Norm, name="groupnorm"):
    """y = (x - mean) / sqrt(variance + eps) * weight + bias, over each group of channels of each image."""

    layout: str = layouts({"nchw": {}, "nhwc": {"x y": (0, 2, 1)}}, "Of x and y.")
    n: int = size(4, "Images.")
    c: int = size(32, "Channels.")
    spatial: int = size(196, "Pixels in each channel.")
    groups: int = size(4, "Groups of channels.", neutral=1)
    eps: float = EPS
    affine: bool = presence("weight", "bias", default=True, help="With a weight and a bias for each channel.")
    inplace: bool = overwrite("x", "y")
    weight_dtype: DType | None = WEIGHT_TYPE

    inputs: ClassVar = {"x": _IMAGES, "weight": ("c",), "bias": ("c",)}
    outputs: ClassVar = {"y": _IMAGES, "mean": ("n", "groups"), "rstd": ("n", "groups")}
    constraints = ("groups > 0", "c % groups == 0", "c > 0", "spatial > 0")
    optional = ("weight", "bias", "mean", "rstd")
    fixed_types: ClassVar = {"weight": "weight_dtype", "bias": "weight_dtype", "mean": "f32", "rstd": "f32"}
    other_names: ClassVar = {"gamma": "weight", "beta": "bias"}
    flattened_size = "spatial"
    essential_sizes = ("spatial",)
    batch_size = "n"
    scaled_sizes = ("n", "c", "spatial")
    operation_count = "7 * n * c * spatial"
    kernel = ("groupnorm_rows.hip", "groupnorm_sliced.hip", "groupnorm_plain.hip")
    examples = (
        "groupnorm -n 2 -c 320 --spatial 4096 --groups 32 --dtype f16 --layout nhwc",
        "groupnormfp16 -n 8 -c 64 -D 0 -H 28 -W 28 -g 8 -m 1",
    )

    def reference(self, x: Array, weight: Array | None, bias: Array | None) -> dict[str, Array]:
        in_groups = x.reshape(self.n, self.groups, self.c // self.groups * self.spatial)
        values, mean, _, rstd = norms.normalise(in_groups, 2, self.eps)
        y = norms.affine(values.reshape(x.shape), per_row(weight), per_row(bias))
        return {"y": y, "mean": mean[..., 0], "rstd": rstd[..., 0]}

    def rows_shape(self) -> tuple[int, int]:
        return self.n * self.groups, self.c // self.groups * self.spatial

    def reference_parts(self, contract: Contract) -> Sequence[Part]:
        """Each part has whole images, or whole groups of one image."""
        per_group = self.c // self.groups
        return [
            {"n": images, "groups": groups, "c": slice(groups.start * per_group, groups.stop * per_group)}
            for (images,) in row_blocks((self.n, self.c * self.spatial))
            for (groups,) in row_blocks((self.groups, per_group * self.spatial))
        ] or [{}]

    @classmethod
    def small_sizes(cls) -> dict[str, int]:
        return {"n": 2, "c": 15, "spatial": 7, "groups": 3}

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        yield from super().aimed_probes(tiles, strict)
        yield from probes.of_groups()
