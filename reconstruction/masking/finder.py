"""Finds one brain across an exam: each stack is searched, and the stacks must agree on a place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from reconstruction.masking.network import BrainFinder, BrainOutliner
from reconstruction.masking.sightings import Sighting, covers, look_at, search
from reconstruction.stack import Stack

SAME_PLACE_MM = 45.0
"""A head's centre seldom moves further between stacks, and two heads' centres are never this close."""
SAME_SIZE = 1.35
"""Two whole views of one brain differ in volume by less than this factor."""
NEARLY_AS_SURE = 0.6
"""Of the exam's surest sighting. Noise and contrast are alike across an exam, so a brain seldom gets less."""
SECOND_BRAIN_SHARE = 0.3
"""Another place with this much of the first one's support may be a twin."""


@dataclass(frozen=True)
class Findings:
    masks: list[np.ndarray]
    """One for each stack; empty where the brain was not seen."""
    second_brain: bool = False
    certainty: float | None = None
    """The logit that it is a brain, in the stack that shows it best. None if the masks were given."""


def find_brain(stacks: Sequence[Stack], finder: BrainFinder, outliner: BrainOutliner, device: torch.device) -> Findings:
    sightings = [one for stack in stacks for one in search(stack, finder, outliner, device)]
    least = NEARLY_AS_SURE * max((one.certainty for one in sightings), default=0)
    place = _best_place([one for one in sightings if one.certainty > least])
    chosen = {one.stack.name: one for one in place}
    others = [one for one in sightings if not any(_near(one.centre_mm, other) for other in place)]
    if place:
        centre_mm = np.median([one.centre_mm for one in place], axis=0)
        volume_ml = float(np.median([one.volume_ml for one in place]))
        for stack in stacks:
            first = chosen.get(stack.name)
            if not _as_large(first, volume_ml) and covers(stack, centre_mm):
                again = look_at(stack, centre_mm, volume_ml, outliner, device)
                if again and _near(centre_mm, again) and again.certainty > (first.certainty if first else least):
                    chosen[stack.name] = again
        chosen |= _moved([one for one in others if one.certainty > least], chosen, centre_mm, volume_ml)
    rivals = _best_place([one for one in others if one is not chosen.get(one.stack.name)])
    return Findings(
        [chosen[stack.name].mask if stack.name in chosen else np.zeros(stack.pixels.shape, bool) for stack in stacks],
        _may_be_twin(rivals, place),
        max((one.certainty for one in chosen.values()), default=0),
    )


def _may_be_twin(rivals: Sequence[Sighting], place: Sequence[Sighting]) -> bool:
    """A diseased twin is hard to recognise, but unlike a passing likeness it shows in most of the stacks."""
    likely = _support(rivals) > SECOND_BRAIN_SHARE * _support(place)
    return len(rivals) > 1 and (likely or len(rivals) > len(place) / 2)


def _moved(
    others: Sequence[Sighting], chosen: dict[str, Sighting], centre_mm: np.ndarray, volume_ml: float
) -> dict[str, Sighting]:
    """The same brain elsewhere, after the fetus turned over or the mother was moved.

    It is told from a twin by the place that it left: each place must have been seen empty while the other was filled.
    """
    alike = [one for one in others if _as_large(one, volume_ml)]
    by_stack = {one.stack.name: one for one in alike if one.stack.name not in chosen}
    seen_empty = all(
        covers(one.stack, centre_mm) and any(covers(other.stack, one.centre_mm) for other in chosen.values())
        for one in alike
    )
    return by_stack if seen_empty and len(by_stack) == len(alike) else {}


def _near(point_mm: np.ndarray, sighting: Sighting) -> bool:
    return bool(np.linalg.norm(point_mm - sighting.centre_mm) < SAME_PLACE_MM)


def _as_large(sighting: Sighting | None, volume_ml: float) -> bool:
    return sighting is not None and 1 / SAME_SIZE < sighting.volume_ml / volume_ml < SAME_SIZE


def _support(sightings: Sequence[Sighting]) -> float:
    return sum(one.support for one in sightings)


def _best_place(sightings: Sequence[Sighting]) -> list[Sighting]:
    """At most one sighting from each stack, around the place with the most support."""
    ranked = sorted(sightings, key=lambda one: one.support)
    places = [list({one.stack.name: one for one in ranked if _near(at.centre_mm, one)}.values()) for at in sightings]
    return max(places, key=_support, default=[])
