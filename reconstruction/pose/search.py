"""Second chances for slices that settled in the wrong place."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from reconstruction.physics import rigid
from reconstruction.pose.prior import Prior, stack_consensus
from reconstruction.pose.register import Match, Target, register
from reconstruction.slices import Slices

LEAST_SPREAD = (0.1,) * 3 + (1.5,) * 3
"""Of a guess, in radians and millimetres."""


def trust_from(match: Match) -> Tensor:
    relative = match.misfit / match.gain**2
    return 1 / (1 + (relative / relative.median() / 2) ** 3)


@dataclass(frozen=True)
class Search:
    slices: Slices
    target: Target
    prior: Prior
    proposed: Tensor
    generator: torch.Generator

    def suspects(self, match: Match, share: float) -> Tensor:
        """The slices that fit worst, or lie furthest from their neighbours in time."""
        strayed = rigid.distance_mm(rigid.invert(match.poses), rigid.invert(self.prior.volume_from_slice))
        usual = rigid.LEVER_MM * self.prior.spread[0] + self.prior.spread[3]
        suspicion = -trust_from(match).log() + 0.1 * strayed / usual
        return suspicion.argsort(descending=True)[: max(1, int(share * len(self.slices)))]

    def restart(self, match: Match, chosen: Tensor, guesses: int, boldness: float = 1.0) -> Match:
        """Try the poses that neighbours in time, the stack and the network suggest, and some guesses around them."""
        slices, trust = self.slices, trust_from(match)
        order = torch.argsort(slices.stacks * (slices.shots.max() + 1) + slices.shots)
        motion, place = match.poses @ rigid.invert(slices.scanner_from_slice), order.argsort()[chosen]
        neighbours = [order[(place + gap).clamp(0, len(order) - 1)] for gap in (-2, -1, 1, 2)]
        drift = rigid.consensus(match.poses @ rigid.invert(self.proposed), (trust * slices.areas_mm2)[None] + 1e-3)
        centres = self.prior.volume_from_slice[chosen], drift @ self.proposed[chosen], match.poses[chosen]
        starts = [motion[neighbour] @ slices.scanner_from_slice[chosen] for neighbour in neighbours]
        starts += [*centres[:2], stack_consensus(slices, match.poses, trust)[chosen]]
        spread = torch.maximum(1.2 * self.prior.spread, drift.new_tensor(LEAST_SPREAD))
        spread[:3] *= boldness
        steps = spread * torch.randn(guesses, len(chosen), 6, generator=self.generator).to(spread)
        starts += [rigid.nudge(centres[number % 3], step) for number, step in enumerate(steps)]

        tried = register(self.target, chosen.repeat(len(starts)), torch.cat(starts), self.prior, steps=4)
        rows = torch.arange(len(chosen), device=chosen.device)
        leaders = tried.cost.view(len(starts), -1).argmin(0) * len(chosen) + rows
        tried = register(self.target, chosen, tried.poses[leaders], self.prior, steps=4)
        row = torch.full_like(order, -1).index_copy(0, chosen, rows)
        return tried.of(row).where((row >= 0) & (tried.cost[row] < match.cost), match)
