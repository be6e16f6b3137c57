"""How a fetal head moves between shots."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Motion:
    """Sizes are standard deviations on each axis, in degrees; shifts follow them by `mm_per_degree`."""

    drift_degrees: float = 0.4
    """Each shot adds this."""
    jerk_degrees: float = 4.0
    jerk_chance: float = 0.06
    tremor_degrees: float = 0.0
    """Each shot strays this far on its own, as in the SVRMamba paper's simulations."""
    pause_degrees: float = 4.0
    """Between two stacks."""
    mm_per_degree: float = 0.5
    """Recorded heads turn 4 degrees for 2 mm at the median, and 18 for 9 at the 90th percentile."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> Motion:
        if rng.random() < 0.3:
            tremor = rng.uniform(0.5, 10)
            return cls(0, 0, 0, tremor, rng.choice([0, 5]), min(rng.uniform(0.3, 1), 4 / tremor))
        vigour = rng.uniform(0.1, 1)
        pause = 90 if rng.random() < 0.04 else 25 * vigour
        return cls(1.6 * vigour, 18 * vigour, rng.uniform(0, 0.15), 0.2, pause, rng.uniform(0.2, 0.5))

    def step(self, degrees: float, rng: np.random.Generator) -> np.ndarray:
        largest_shift_mm = 8.0
        turn = Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True)
        return transform(turn, rng.normal(0, min(degrees * self.mm_per_degree, largest_shift_mm), 3))

    def trajectory(self, scanner_from_brain: np.ndarray, shots: int, rng: np.random.Generator) -> Trajectory:
        poses, jerks = [], rng.random(shots) < self.jerk_chance
        for jerk in jerks:
            scanner_from_brain = scanner_from_brain @ self.step(self.jerk_degrees if jerk else self.drift_degrees, rng)
            poses.append(scanner_from_brain @ self.step(self.tremor_degrees, rng))
        return Trajectory(np.array(poses), jerks, scanner_from_brain)


@dataclass(frozen=True)
class Trajectory:
    scanner_from_brain: np.ndarray
    """(shots, 4, 4)."""
    jerks: np.ndarray
    """The shots during which the head moved quickly."""
    resting: np.ndarray
    """Where the head lies afterwards."""


def transform(rotation: Rotation, shift_mm: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), shift_mm
    return matrix
