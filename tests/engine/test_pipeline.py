from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from reconstruction.errors import InputError, NoBrainError
from reconstruction.physics import kernels_torch, operator, rigid
from reconstruction.pipeline import reconstruct
from reconstruction.settings import Settings
from reconstruction.simulation.exam import phantom_exam
from reconstruction.simulation.phantom import FLUID, WHITE
from reconstruction.simulation.scanner import Protocol
from tests.helpers import PHANTOM_SIZE, left_over_right, sample


def volume_from_brain(result, phantom):
    """By each believed slice."""
    truth = {part.stack.name: np.linalg.inv(part.brain_from_scanner) for part in phantom.parts}
    poses = [
        (used.volume_from_scanner @ truth[used.stack.name][used.indices])[used.weights > 0.5] for used in result.used
    ]
    return torch.from_numpy(np.concatenate(poses)).float()


def overall(poses):
    return rigid.consensus(poses, torch.ones(1, len(poses)), tolerance_mm=0.1)[0]


def psnr(result, phantom):
    inside = phantom.brain.depth_mm < 0
    points_mm = rigid.apply(overall(volume_from_brain(result, phantom)), phantom.brain.grid.points_mm()[inside]).numpy()
    found, truth = (
        sample(result.volume.voxels, result.volume.affine, points_mm),
        phantom.brain.intensity[inside].numpy(),
    )
    return -10 * np.log10(np.mean((np.polyval(np.polyfit(found, truth, 1), found) - truth) ** 2))


def true_masks(phantom):
    return [part.depth_mm < 0 for part in phantom.parts]


def test_the_phantom_passes_in_its_own_axes(result, phantom):
    assert (result.verdict.grade, result.verdict.reasons, result.volume.axes) == ("pass", (), "fetal")
    assert rigid.angle(overall(volume_from_brain(result, phantom))[:3, :3]).rad2deg() < 8
    assert psnr(result, phantom) > 21
    assert result.volume.voxels.min() >= 0


def test_reported_poses_are_the_true_motion(result, phantom):
    poses = volume_from_brain(result, phantom)
    assert len(poses) > 50
    assert rigid.distance_mm(poses, overall(poses)).median() < 0.5


def test_left_stays_left_and_the_cyst_keeps_its_contrast(result, phantom):
    truth = left_over_right(phantom.brain.intensity.numpy(), phantom.brain.grid.volume_from_voxel)
    assert 1.15 < truth < FLUID / WHITE + 0.1
    aligned = np.linalg.inv(overall(volume_from_brain(result, phantom)).numpy()) @ result.volume.affine
    assert left_over_right(result.volume.voxels, aligned) - 1 == pytest.approx(truth - 1, rel=0.25)


@pytest.mark.parametrize("axis", ["slices", "columns"])
def test_storing_the_stacks_backwards_mirrors_nothing(phantom, models, axis):
    def backwards(stack):
        if axis == "slices":
            return replace(stack, pixels=stack.pixels[::-1].copy(), origins_mm=stack.origins_mm[::-1], times_s=None)
        origins_mm = stack.origins_mm + (stack.pixels.shape[2] - 1) * stack.steps_mm[0]
        return replace(
            stack, pixels=stack.pixels[..., ::-1].copy(), origins_mm=origins_mm, steps_mm=stack.steps_mm * [[-1], [1]]
        )

    result = reconstruct([backwards(stack) for stack in phantom.stacks], models)
    assert result.verdict.grade == "pass"
    assert left_over_right(result.volume.voxels, result.volume.affine) > 1.15


def test_refinement_and_the_unet_each_improve_the_volume(result, phantom, models):
    for settings in (Settings(refine=False), Settings(interpolate=False)):
        assert psnr(reconstruct(phantom.stacks, models, settings), phantom) < psnr(result, phantom) - 0.5


def test_without_the_network_the_volume_stays_in_the_scanner_and_is_not_passed(phantom, models):
    result = reconstruct(phantom.stacks, models, Settings(pose_model="none"))
    assert (result.volume.axes, result.verdict.grade) == ("scanner", "review")
    assert "the mother's" in result.verdict.reasons[0]
    poses = torch.from_numpy(np.concatenate([used.volume_from_scanner for used in result.used]))
    assert rigid.distance_mm(overall(poses), torch.eye(4)) < 4
    assert psnr(result, phantom) > 21


def test_the_torch_kernels_give_the_same_volume(result, phantom, models, monkeypatch):
    monkeypatch.setattr(operator, "_kernels", lambda *_: kernels_torch)
    assert psnr(reconstruct(phantom.stacks, models), phantom) == pytest.approx(psnr(result, phantom), abs=0.3)


def test_two_orientations_are_not_passed(phantom, models):
    verdict = reconstruct(phantom.stacks[:2], models).verdict
    assert verdict.grade != "pass"
    assert any("three planes" in reason for reason in verdict.reasons)


def test_a_stack_of_another_brain_is_not_passed(phantom, models):
    other = phantom_exam(1, Protocol(stacks=3, matrix=128), size=1.25 * PHANTOM_SIZE)
    stacks, masks = [*phantom.stacks[:2], other.stacks[2]], [*true_masks(phantom)[:2], true_masks(other)[2]]
    assert reconstruct(stacks, models, masks=masks).verdict.grade != "pass"


def test_twins_are_never_pooled_or_passed(phantom, models):
    stacks = [
        *phantom.stacks,
        *(replace(s, name=f"twin-{s.name}", origins_mm=s.origins_mm + 60) for s in phantom.stacks),
    ]
    twins = reconstruct(stacks, models)
    assert len({used.stack.name.startswith("twin") for used in twins.used}) == 1
    assert twins.verdict.grade == "review"
    assert "second fetal brain" in twins.verdict.reasons[-1]


def noise_like(stacks):
    rng = np.random.default_rng(0)
    noise = [ndimage.gaussian_filter(rng.rayleigh(100, stack.pixels.shape), (0, 0.5, 0.5)) for stack in stacks]
    return [replace(stack, pixels=pixels.astype(np.float32)) for stack, pixels in zip(stacks, noise, strict=True)]


def test_noise_under_masks_fails(phantom, models):
    assert reconstruct(noise_like(phantom.stacks), models, masks=true_masks(phantom)).verdict.grade == "fail"


def test_no_brain_is_found_in_noise_or_in_black(phantom, models):
    for stacks in (noise_like(phantom.stacks), [replace(stack, pixels=0 * stack.pixels) for stack in phantom.stacks]):
        with pytest.raises(NoBrainError):
            reconstruct(stacks, models)


def test_a_stack_with_no_brain_is_dropped_with_its_reason(phantom, models):
    result = reconstruct([*phantom.stacks, replace(noise_like(phantom.stacks)[0], name="placenta")], models)
    assert result.dropped == {"placenta": "the fetal brain was not found in it"}
    assert result.verdict.grade == "pass"


def test_one_orientation_is_refused(phantom, models):
    with pytest.raises(InputError, match="one orientation only"):
        reconstruct([phantom.stacks[0], replace(phantom.stacks[0], name="again")], models)


def test_masks_of_the_whole_womb_are_refused(phantom, models):
    stacks = [replace(stack, steps_mm=2 * stack.steps_mm) for stack in phantom.stacks]
    with pytest.raises(InputError, match="no fetal brain is"):
        reconstruct(stacks, models, masks=[np.ones(stack.pixels.shape, bool) for stack in stacks])
