"""The U-Net behind the finder and the outliner (2D) and the interpolator (3D)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional


def convolution(dimensions: int, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """With batch normalisation in 2D; 3D batches are too small for it."""
    padding = (kernel - 1) // 2
    if dimensions == 3:
        return nn.Sequential(nn.Conv3d(inputs, outputs, kernel, stride, padding), nn.ReLU(inplace=True))
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class UNet(nn.Module):
    """Its first level is at half resolution, which makes it four or eight times cheaper."""

    def __init__(self, dimensions: int, inputs: int, widths: Sequence[int], outputs: int = 1) -> None:
        super().__init__()
        self.multiple = 2 ** len(widths)
        transposed = nn.ConvTranspose3d if dimensions == 3 else nn.ConvTranspose2d
        self.shrink = nn.ModuleList(
            convolution(dimensions, before, after, 3 if level else 4, stride=2)
            for level, (before, after) in enumerate(pairwise([inputs, *widths]))
        )
        self.encode = nn.ModuleList(convolution(dimensions, width, width) for width in widths)
        self.expand = nn.ModuleList(transposed(wide, narrow, 2, stride=2) for narrow, wide in pairwise(widths))
        self.decode = nn.ModuleList(convolution(dimensions, width, width) for width in widths[:-1])
        self.head = transposed(widths[0], outputs, 2, stride=2)

    def forward(self, images: Tensor) -> Tensor:
        """(batch, inputs, *sides) to (batch, outputs, *sides)."""
        sides = images.shape[2:]
        features = functional.pad(images, [extra for side in reversed(sides) for extra in (0, -side % self.multiple)])
        features = features.movedim(1, -1).contiguous().movedim(-1, 1)  # channels last is quicker on CPUs
        skips = []
        for shrink, encode in zip(self.shrink, self.encode, strict=True):
            features = shrink(features)
            features = features + encode(features)
            skips.append(features)
        for level in reversed(range(len(self.decode))):
            features = self.expand[level](features) + skips[level]
            features = features + self.decode[level](features)
        return self.head(features)[(..., *(slice(side) for side in sides))]
