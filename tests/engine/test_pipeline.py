from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from reconstruction import pipeline
from reconstruction.assess.verdict import judge
from reconstruction.errors import InputError, NoBrainError
from reconstruction.masking.finder import Findings
from reconstruction.physics import rigid
from reconstruction.pipeline import reconstruct
from reconstruction.resolve import super_resolve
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
    for lesser in (reconstruct(phantom.stacks, models, Settings(refine=False)), replace(result, volume=result.plain)):
        assert psnr(lesser, phantom) < psnr(result, phantom) - 0.5


def test_without_the_network_the_volume_stays_in_the_scanner_and_is_not_passed(phantom, models):
    result = reconstruct(phantom.stacks, models, Settings(pose_model="none"))
    assert (result.volume.axes, result.verdict.grade) == ("scanner", "review")
    assert "the mother's" in result.verdict.reasons[0]
    poses = torch.from_numpy(np.concatenate([used.volume_from_scanner for used in result.used]))
    assert rigid.distance_mm(overall(poses), torch.eye(4)) < 4
    assert psnr(result, phantom) > 21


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


def test_a_much_smaller_brain_in_other_stacks_is_reported_and_a_sliver_of_this_one_is_not(phantom, models):
    masks, unrefined = true_masks(phantom), Settings(refine=False, interpolate=False)
    small = [
        replace(s, name=f"small-{s.name}", origins_mm=0.6 * s.origins_mm, steps_mm=0.6 * s.steps_mm)
        for s in phantom.stacks
    ]
    result = reconstruct([*phantom.stacks, *small], models, unrefined, masks * 2)
    assert "second fetal brain" in result.verdict.reasons[-1]
    assert all("much smaller brain" in result.dropped[stack.name] for stack in small)

    ends = [int(np.percentile(np.nonzero(mask)[0], 22)) for mask in masks]
    slivers = [
        replace(s, name=f"end-{s.name}", pixels=s.pixels[:end], origins_mm=s.origins_mm[:end], times_s=None)
        for s, end in zip(phantom.stacks, ends, strict=True)
    ]
    cut = [mask[:end] for mask, end in zip(masks, ends, strict=True)]
    result = reconstruct([*phantom.stacks, *slivers], models, unrefined, masks + cut)
    assert set(result.dropped.values()) == {"it shows too little of the brain"}
    assert not any("second fetal brain" in reason for reason in result.verdict.reasons)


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


def test_a_fetus_that_turned_right_over_between_stacks_is_put_together(phantom, models):
    over = np.diag([1.0, -1, -1])
    turned = [
        replace(s, name=f"over-{s.name}", origins_mm=s.origins_mm @ over, steps_mm=s.steps_mm @ over)
        for s in phantom.stacks[1:]
    ]
    result = reconstruct([phantom.stacks[0], *turned], models)
    assert result.verdict.grade == "pass"
    assert np.median(result.used[0].turns_degrees) + np.median(result.used[1].turns_degrees) > 150
    assert left_over_right(result.volume.voxels, result.volume.affine) > 1.15


def test_the_support_map_falls_where_slices_are_missing(result, phantom, models):
    def middle(reconstruction):
        return sample(reconstruction.support.voxels, reconstruction.support.affine, np.zeros((1, 3)))[0]

    masks = true_masks(phantom)
    centre = int(masks[0].sum((1, 2)).argmax())
    masks[0][centre - 4 : centre + 5] = False
    gapped = reconstruct(phantom.stacks, models, masks=masks)
    assert middle(result) > 0.95
    assert 0.5 < middle(gapped) < 0.75
    assert gapped.verdict.evidence["third_plane"] < 0.9 < result.verdict.evidence["third_plane"]


def cut_off(phantom, sides):
    """Each stack without the last 15% of the brain on one side of the head, and the masks to match."""
    stacks, masks = [], []
    for part, side in zip(phantom.parts, sides, strict=True):
        stack, brain = part.stack, part.depth_mm < 0
        steps_mm = np.array([stack.origins_mm[1] - stack.origins_mm[0], *stack.steps_mm[::-1]])
        along = steps_mm @ side / stack.voxel_mm
        axis, box = int(np.abs(along).argmax()), [slice(0, None)] * 3
        low, high = np.percentile(np.nonzero(brain)[axis], [15, 85]).astype(int)
        box[axis] = slice(0, high) if along[axis] > 0 else slice(low, None)
        origins_mm = stack.scanner_from_pixel(box[0], box[1].start, box[2].start)
        stacks.append(replace(stack, pixels=stack.pixels[tuple(box)], origins_mm=origins_mm, times_s=None))
        masks.append(brain[tuple(box)])
    return stacks, masks


def test_a_part_of_the_brain_that_lies_outside_every_stack_is_reported(phantom, models):
    stacks, masks = cut_off(phantom, [phantom.stacks[0].normal] * 3)
    verdict = reconstruct(stacks, models, masks=masks).verdict
    assert verdict.grade == "review"
    assert any("part of it is missing" in reason for reason in verdict.reasons)


def test_stacks_that_each_miss_another_part_are_not_taken_for_different_brains(phantom, models):
    stacks, masks = cut_off(phantom, [stack.normal for stack in phantom.stacks])
    verdict = reconstruct(stacks, models, masks=masks).verdict
    assert verdict.grade == "pass"
    assert verdict.evidence["concord"] > 0.85


def test_interpolated_pixels_are_smoothed_as_the_fewer_measurements_that_they_are(phantom, models, monkeypatch):
    def zero_filled(stack):
        kept = np.abs(np.fft.fftfreq(stack.pixels.shape[1])) < 0.28
        pixels = np.fft.ifft(np.fft.fft(stack.pixels, axis=1) * kept[:, None], axis=1)
        return replace(stack, pixels=np.abs(pixels).astype(np.float32))

    found, real = [], super_resolve.redundancy
    monkeypatch.setattr(super_resolve, "redundancy", lambda *given: found.append(real(*given)) or found[-1])
    for stacks in (phantom.stacks, [zero_filled(stack) for stack in phantom.stacks]):
        reconstruct(stacks, models, Settings(interpolate=False), true_masks(phantom))
    assert found[1] > 1.3 * found[0]


def test_a_noisy_stack_counts_for_less_but_is_not_thrown_away(phantom, models):
    stack, rng = phantom.stacks[0], np.random.default_rng(0)
    noisy = replace(stack, name="noisy", pixels=np.abs(rng.normal(stack.pixels, 55)).astype(np.float32))
    *clean, last = reconstruct([*phantom.stacks, noisy], models).used
    assert 0.2 < last.quality < 0.8 < min(placed.quality for placed in clean)
    assert "noisier" in last.remark


def test_a_slice_beyond_the_head_that_the_finder_marks_is_unmarked(phantom, models, monkeypatch):
    masks, stack = true_masks(phantom), phantom.stacks[0]
    beyond = replace(
        stack,
        pixels=stack.pixels[[0, *range(len(masks[0]))]],
        times_s=None,
        origins_mm=np.vstack([5 * stack.origins_mm[0] - 4 * stack.origins_mm[1], stack.origins_mm]),
    )
    masks[0] = masks[0][[len(masks[0]) // 2, *range(len(masks[0]))]]
    monkeypatch.setattr(pipeline, "find_brain", lambda *_: Findings(masks))
    result = reconstruct([beyond, *phantom.stacks[1:]], models)
    assert not result.masks[stack.name][0].any()
    assert 0 not in result.used[0].indices
    assert result.masks[stack.name][1:].sum() == pytest.approx(masks[0][1:].sum(), rel=0.05)


def test_another_voxel_size_shows_the_same_brain_in_the_same_place(result, phantom, models):
    fine = reconstruct(phantom.stacks, models, Settings(voxel_mm=0.5)).volume
    points_mm = np.random.default_rng(0).uniform(-20, 20, (2000, 3))
    values = [sample(volume.voxels, volume.affine, points_mm) for volume in (fine, result.volume)]
    assert fine.voxel_mm == 0.5
    assert np.corrcoef(*values)[0, 1] > 0.995


def test_something_that_hardly_looks_like_a_brain_is_not_passed(result, phantom, models, monkeypatch):
    assert result.verdict.evidence["recognition"] > 7
    monkeypatch.setattr(pipeline, "find_brain", lambda *_: Findings(true_masks(phantom), certainty=3.5))
    verdict = reconstruct(phantom.stacks, models, Settings(interpolate=False)).verdict
    assert verdict.grade == "review"
    assert "hard to recognise" in verdict.reasons[0]


def test_unrefined_poses_must_agree_better_to_pass():
    grades = [judge({"agreement": 0.78}, "fetal", second_brain=False, refined=each).grade for each in (True, False)]
    assert grades == ["pass", "review"]


def test_evidence_that_is_not_a_number_fails():
    assert judge({"agreement": float("nan")}, "fetal", second_brain=False).grade == "fail"


def test_a_slice_that_the_finder_misses_gets_its_mask_from_the_others(phantom, models, monkeypatch):
    masks, truth = true_masks(phantom), true_masks(phantom)[0]
    missed = int(truth.sum((1, 2)).argmax())
    masks[0][missed] = False
    monkeypatch.setattr(pipeline, "find_brain", lambda *_: Findings(masks))
    found = reconstruct(phantom.stacks, models).masks[phantom.stacks[0].name][missed]
    assert 2 * (found & truth[missed]).sum() / (found.sum() + truth[missed].sum()) > 0.9
