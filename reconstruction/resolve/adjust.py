"""Fine adjustments of the poses against the super-resolved volume."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from reconstruction.physics import rigid
from reconstruction.pose.prior import motion_prior
from reconstruction.pose.register import Target, register
from reconstruction.pose.search import Search
from reconstruction.resolve.robust import Weighed
from reconstruction.resolve.scale import Scale
from reconstruction.slices import Slices

MOMENTUM = 0.7
"""A slice is partly registered to its own trace in the volume, which shortens its steps; this makes up for it."""
LEAST_SPREAD_MM = 0.3
GUESSES = 12
WORTH_MOVING = 1.0
"""The gain in log posterior for which a slice leaves its place."""


@dataclass
class Adjuster:
    slices: Slices
    scale: Scale
    proposed: Tensor
    settled: Tensor
    """Where the last step put the slices, before momentum."""

    def step(self, volume: Tensor, data: Weighed, poses: Tensor, doubtful: Tensor | None, last: bool) -> Tensor:
        slices, scale, every = self.slices, self.scale, torch.arange(len(poses), device=poses.device)
        sure = scale.in_brain * data.weights / scale.pixels.spread(data.slice_weights + 1e-6)
        target = Target(volume[None], torch.zeros_like(every), scale.grid, scale.taps, scale.pixels, data.values, sure)
        prior = motion_prior(slices, poses, data.slice_weights, LEAST_SPREAD_MM)
        before, self.settled = self.settled, register(target, every, poses, prior, steps=2).poses
        if doubtful is not None and len(chosen := torch.nonzero(doubtful)[:, 0]):
            # The gains and weights were fitted to the present poses, and would favour them.
            target = replace(target, values=scale.samples.values, weights=scale.in_brain)
            present = register(target, every, self.settled, prior, steps=0)
            search = Search(slices, target, prior, self.proposed, torch.Generator().manual_seed(0))
            found = search.restart(present, chosen, GUESSES)
            moved = (found.cost < present.cost - WORTH_MOVING)[:, None, None]
            before, self.settled = (
                torch.where(moved, found.poses, before),
                torch.where(moved, found.poses, self.settled),
            )
        return self.settled if last else rigid.nudge(self.settled, MOMENTUM * rigid.step_between(before, self.settled))
