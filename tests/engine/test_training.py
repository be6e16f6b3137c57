import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from reconstruction import nifti
from reconstruction.models import WEIGHTS
from reconstruction.training.__main__ import TASKS
from reconstruction.training.data import load_packed
from reconstruction.training.loop import train
from reconstruction.training.pack import pack


@pytest.fixture(scope="module")
def data(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    for number in range(5):
        nifti.write(
            folder / f"brains/{number}.nii", phantom.brain.intensity.numpy(), phantom.brain.grid.volume_from_voxel
        )
    for subject, stack, part in zip("abc", phantom.stacks, phantom.parts, strict=True):
        for kind, array in (("stacks", stack.pixels), ("masks", (part.depth_mm < 0).astype(np.uint8))):
            nifti.write(folder / "exams" / subject / kind / "stack.nii", array.T, nifti.affine_of(stack))
    pack(folder / "brains", folder / "exams", folder / "packed.npz")
    return load_packed(folder / "packed.npz", held_out_subjects=["c"])


class Line:
    """A task that is learnt in a moment."""

    def __init__(self):
        torch.manual_seed(0)
        self.network, self.inputs = torch.nn.Linear(4, 4), torch.randn(32, 4)
        self.batches = 0

    def loss(self):
        self.batches += 1
        return (self.network(self.inputs) - self.inputs).square().mean()

    def validate(self):
        return {"error": float((self.network(self.inputs) - self.inputs).square().mean())}


def test_held_out_subjects_are_not_trained_on(data):
    assert [stack.subject for stack in data.stacks] == ["a", "b"]
    assert [stack.subject for stack in data.validation_stacks] == ["c"]


def test_training_learns_and_goes_on_from_its_checkpoint(tmp_path):
    train(Line(), tmp_path, steps=400, rate=0.05)
    resumed = Line()
    best = train(resumed, tmp_path, steps=450, rate=0.05)
    assert resumed.batches == 50
    torch.testing.assert_close(load_file(best)["weight"], torch.eye(4), atol=0.02, rtol=0)


@pytest.mark.parametrize("name", TASKS)
def test_each_network_trains_on_from_its_shipped_weights(name, data, tmp_path):
    task, shipped = TASKS[name](data, torch.device("cpu"), np.random.default_rng(0)), WEIGHTS / f"{name}.safetensors"
    before, after = load_file(shipped), load_file(train(task, tmp_path, steps=1, rate=1e-3, start_from=shipped))
    changes = [float((after[key] - before[key]).abs().max()) for key, _ in task.network.named_parameters()]
    assert 0 < max(changes) < 1e-3
