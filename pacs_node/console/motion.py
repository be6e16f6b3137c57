"""Lays out the plots of head motion. A template draws them as SVG."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reconstruction.result import REJECTED_WEIGHT

WIDTH, HEIGHT = 640, 190
LEFT, TOP, RIGHT, BOTTOM = 34, 10, 634, 164
"""The edges of the area inside the axes."""
GAP = 2
"""Between stacks, in slices."""
QUANTITIES = (("turn_degrees", "Turn", "°", 4.0), ("shift_mm", "Shift", " mm", 2.0))
"""Key, title, unit, and the least height of the axis, so that a still head looks still."""


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    rejected: bool
    label: str


@dataclass(frozen=True)
class Trace:
    stack: str
    dots: tuple[Dot, ...]


@dataclass(frozen=True)
class Plot:
    title: str
    summary: str
    ticks: dict[str, float]
    traces: tuple[Trace, ...]


def motion_plots(slices: Sequence[Mapping[str, Any]]) -> list[Plot]:
    """From a report's slices: the stacks side by side, each in the order in which it was acquired."""
    stacks: dict[str, list[Mapping[str, Any]]] = {one["stack"]: [] for one in slices}
    for one in sorted(slices, key=lambda one: one["shot"]):
        stacks[one["stack"]].append(one)
    return [_plot(stacks, *quantity) for quantity in QUANTITIES] if slices else []


def _plot(stacks: Mapping[str, Sequence[Mapping[str, Any]]], key: str, title: str, unit: str, least: float) -> Plot:
    amounts = sorted(one[key] for run in stacks.values() for one in run)
    step = _round_step(max(amounts[-1], least) / 4)
    steps = math.ceil(max(amounts[-1], least) / step)
    pitch, done, traces = (RIGHT - LEFT) / (len(amounts) + GAP * len(stacks)), (GAP + 1) / 2, []

    def height(amount: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * amount / (steps * step), 1)

    for name, run in stacks.items():
        dots = (
            Dot(
                round(LEFT + pitch * (done + number), 1),
                height(one[key]),
                one["weight"] <= REJECTED_WEIGHT,
                f"{name}, slice {one['index'] + 1}: {one[key]:.1f}{unit}, weight {one['weight']:.2f}",
            )
            for number, one in enumerate(run)
        )
        traces.append(Trace(name, tuple(dots)))
        done += len(run) + GAP
    return Plot(
        f"{title} ({unit.strip()})",
        f"median {amounts[len(amounts) // 2]:.1f}{unit}, most {amounts[-1]:.1f}{unit}",
        {f"{number * step:g}": height(number * step) for number in range(steps + 1)},
        tuple(traces),
    )


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
