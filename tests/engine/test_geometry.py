import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from reconstruction.orientation import group_by_orientation
from reconstruction.physics import rigid
from reconstruction.physics.filters import blur, resample
from reconstruction.physics.grid import Grid
from reconstruction.stack import Stack

vectors = st.lists(st.floats(-1.7, 1.7), min_size=3, max_size=3)


def stack_with_axes(axes, count=5, times_s=None):
    return Stack(
        "stack",
        np.zeros((count, 4, 4), np.float32),
        3 * np.arange(count)[:, None] * axes[:, 2],
        axes[:, :2].T,
        3.0,
        times_s,
    )


@given(vectors)
def test_rotations_agree_with_scipy(vector):
    rotation = rigid.rotation_from_vector(torch.tensor(vector, dtype=torch.float64))
    np.testing.assert_allclose(rotation, Rotation.from_rotvec(vector).as_matrix(), atol=1e-9)
    np.testing.assert_allclose(rigid.vector_from_rotation(rotation), vector, atol=1e-7)


@given(vectors, vectors)
def test_step_between_undoes_nudge(turn, shift):
    start, step = rigid.nudge(torch.eye(4), torch.tensor([0.3, -1, 0.5, 10, 20, -5])), torch.tensor(turn + shift)
    torch.testing.assert_close(rigid.step_between(start, rigid.nudge(start, step)), step, atol=1e-3, rtol=0)


def test_the_nearest_rotation_to_a_mirror_is_still_proper():
    assert float(torch.det(rigid.nearest_rotation(torch.diag(torch.tensor([-1.0, 2, 3]))))) == pytest.approx(1)


def test_consensus_ignores_a_minority():
    steps = torch.zeros(10, 6)
    steps[:2] = torch.tensor([2.0, 0, 1, 40, -30, 10])
    median = rigid.consensus(rigid.nudge(torch.eye(4), steps), torch.ones(1, 10), tolerance_mm=0.1)
    assert float(rigid.distance_mm(median, torch.eye(4))) < 0.3


def test_blur_agrees_with_scipy():
    values = torch.rand(2, 9, 12, 15, generator=torch.Generator().manual_seed(0))
    expected = ndimage.gaussian_filter(values.numpy(), (0, 1.0, 0, 2.0), mode="constant")
    np.testing.assert_allclose(blur(values, [1.0, 0, 2.0]), expected, atol=1e-5)


def test_resampling_keeps_a_ramp_in_place():
    coarse, fine, slope = (
        Grid((9, 10, 11), 2.0, (-8, -9, -10)),
        Grid((7, 8, 9), 0.8, (-2, -3, 1)),
        torch.tensor([1.0, 2, -3]),
    )
    torch.testing.assert_close(
        resample(coarse.points_mm() @ slope, coarse, fine), fine.points_mm() @ slope, atol=1e-4, rtol=0
    )


@given(vectors)
def test_stacks_are_grouped_by_the_angle_between_them_whatever_the_scanner_axes(vector):
    turns = [(0, 0), (90, 0), (15, 10), (0, 85), (180, 0), (-80, 0)]
    axes = [
        (Rotation.from_rotvec(vector) * Rotation.from_euler("xy", turn, degrees=True)).as_matrix() for turn in turns
    ]
    assert group_by_orientation([stack_with_axes(one) for one in axes]) == [0, 1, 0, 2, 0, 1]


@pytest.mark.parametrize(
    ("times_s", "shots"),
    [(None, [0, 3, 1, 4, 2]), (np.full(5, 7.0), [0, 3, 1, 4, 2]), (np.array([9.0, 7, 5, 3, 1]), [4, 3, 2, 1, 0])],
)
def test_slice_order_is_the_clocks_or_else_odd_then_even(times_s, shots):
    assert stack_with_axes(np.eye(3), times_s=times_s).shots.tolist() == shots
