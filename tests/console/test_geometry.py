"""How source slices are hung, and where motion is plotted."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pacs_node.console import motion
from pacs_node.console.voxels import hang
from reconstruction.stack import Stack

TOWARDS = {"R": [1, 0, 0], "L": [-1, 0, 0], "A": [0, 1, 0], "P": [0, -1, 0], "S": [0, 0, 1], "I": [0, 0, -1]}


@pytest.mark.parametrize("seed", range(12))
def test_each_letter_on_a_source_slice_points_the_way_it_says(seed):
    rng, pose = np.random.default_rng(seed), np.eye(4)
    axes, pose[:3, :3] = Rotation.random(2, rng=rng).as_matrix()
    stack = Stack("a", np.zeros((3, 8, 8)), np.arange(3)[:, None] * 3 * axes[2], axes[:2] * [[1.0], [1.5]], 3)
    hanging = hang(stack, [{"stack": "a", "index": 1, "weight": 1, "volume_from_scanner": pose.tolist()}])
    volume_from_pixel = np.reshape(hanging.placements[1].volume_from_pixel, (4, 4)).T
    volume_from_screen = volume_from_pixel[:3, :2] @ np.linalg.inv(np.reshape(hanging.screen_from_pixel, (2, 2)).T)
    assert hanging.letters in (tuple("RALP"), tuple("RSLI"), tuple("ASPI"))
    assert np.allclose(volume_from_screen.T @ volume_from_screen, np.eye(2))
    for letter, edge in zip(hanging.letters, [[-1, 0], [0, -1], [1, 0], [0, 1]], strict=True):
        assert volume_from_screen @ edge @ TOWARDS[letter] > 0.7


def test_a_stack_that_was_not_placed_gets_no_letters():
    stack = Stack("a", np.zeros((3, 8, 8)), np.diag([0, 0, 3.0]).cumsum(0) + np.arange(3)[:, None], np.eye(3)[:2], 3)
    assert hang(stack, []).letters == ()


def test_motion_is_plotted_in_the_order_of_acquisition_against_its_axis():
    rows = [(0, 0, 0.0, 1), (1, 2, 20.0, 0), (2, 1, 10.0, 1)]
    keys = ("index", "shot", "turn_degrees", "weight")
    turn, _ = motion.motion_plots([dict(zip(keys, row, strict=True), stack="a", shift_mm=0) for row in rows])
    dots = sorted(turn.traces[0].dots, key=lambda dot: dot.x)
    assert [dot.y for dot in dots] == [turn.ticks[text] for text in ("0", "10", "20")]
    assert [dot.rejected for dot in dots] == [False, False, True]
