"""Where the pixels of many slices lie, in flat arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class Pixels:
    """Pixels stand slice after slice; only the wanted ones are kept."""

    xy_mm: Tensor
    """(pixels, 2), each in the frame of its own slice."""
    counts: Tensor
    """(slices,): how many pixels each slice has."""
    thickness_mm: Tensor
    """(slices,): the full width at half maximum of each slice's profile."""

    @classmethod
    def select(cls, wanted: Tensor, pixel_mm: Sequence[float], thickness_mm: float) -> Pixels:
        """The true pixels of a (slices, rows, columns) array, whose centre is each slice's origin."""
        count, rows, columns = wanted.shape
        xy_mm = image_points_mm(rows, columns, pixel_mm).to(wanted.device).expand(count, -1, -1, -1)[wanted]
        return cls(xy_mm, wanted.sum((1, 2)), xy_mm.new_full((count,), thickness_mm))

    @classmethod
    def join(cls, parts: Sequence[Pixels]) -> Pixels:
        return cls(
            torch.cat([part.xy_mm for part in parts]),
            torch.cat([part.counts for part in parts]),
            torch.cat([part.thickness_mm for part in parts]),
        )

    @cached_property
    def starts(self) -> Tensor:
        """(slices + 1,): slice `n` owns pixels `starts[n]` up to `starts[n + 1]`."""
        return torch.cat([self.counts.new_zeros(1), self.counts.cumsum(0)])

    @cached_property
    def owners(self) -> Tensor:
        """(pixels,): the slice of each pixel."""
        return torch.repeat_interleave(self.counts, output_size=len(self.xy_mm))

    def spread(self, per_slice: Tensor) -> Tensor:
        """Give each pixel the value of its slice."""
        return per_slice.index_select(0, self.owners)

    def total(self, per_pixel: Tensor) -> Tensor:
        """Sum over the pixels of each slice."""
        return torch.segment_reduce(per_pixel, "sum", offsets=self.starts, unsafe=True)


def image_points_mm(rows: int, columns: int, pixel_mm: Sequence[float]) -> Tensor:
    """(rows, columns, 2): x and y of each pixel, from the centre of the image."""
    x = (torch.arange(columns) - (columns - 1) / 2) * float(pixel_mm[0])
    y = (torch.arange(rows) - (rows - 1) / 2) * float(pixel_mm[1])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1)
