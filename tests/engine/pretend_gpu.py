"""A second device on the CPU, which keeps CUDA's rules about mixing devices and counts the waits for it."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

AWAY = torch.device("cpu", 1)
WAITS = {"item", "tolist", "cpu", "nonzero", "__float__", "__int__", "__bool__", "__index__"}


def is_away(value):
    return (
        value.__dict__.get("away", False)
        if isinstance(value, torch.Tensor)
        else type(value) is torch.device and value == AWAY
    )


def send_away(network):
    for tensor in (*network.parameters(), *network.buffers()):
        tensor.away = True
    return network


class PretendGpu(TorchFunctionMode):
    waits = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, given = getattr(function, "__name__", ""), tree_leaves((args, kwargs))
        away = any(map(is_away, given))
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cpu") and away:
            return AWAY if function.__self__.__name__ == "device" else False
        self.waits += away and name in WAITS
        assert not (away and name in ("numpy", "__array__")), "a tensor on the device was read as an array"
        if name == "to":
            away = next((is_away(value) for value in given[1:] if isinstance(value, torch.Tensor | torch.device)), away)
        elif away and name != "copy_":
            mixed = args[::2] if name in ("__getitem__", "__setitem__") else given
            left = [value for value in mixed if isinstance(value, torch.Tensor) and value.ndim and not is_away(value)]
            assert not left, f"{name} mixes devices"
        result = function(*args, **(kwargs or {}))
        if name in ("to", "cpu") and is_away(result) != (away and name == "to"):
            result = result.clone()
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and name not in ("cpu", "copy_"):
                tensor.away = away
        return result
