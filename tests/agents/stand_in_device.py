"""A device that computes on the CPU and is as strict as a GPU.

Its tensors claim to be on PyTorch's "meta" device, which every build can name, and wrap a CPU tensor.
"""

import contextlib
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

NAME = "meta"
DEVICE = torch.device(NAME)
aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_meta = False  # or PyTorch would take it for a tensor without values

    @staticmethod
    def __new__(cls, values):
        return torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
        )

    def __init__(self, values):
        self.values_on_cpu = values

    def __repr__(self):
        return f"OnDevice({self.values_on_cpu})"

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert a tensor on the stand-in device to numpy")
        return self.values_on_cpu.numpy().copy()

    def tolist(self):
        return self.values_on_cpu.tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return dispatch(operator, args, kwargs or {})


def require_one_device(operator, args, kwargs):
    """As on a GPU, only copies, single numbers and the indices into a device's tensor may be on the CPU."""
    if operator.overloadpacket is aten.copy_:
        return
    if operator.overloadpacket in INDEXING and isinstance(args[0], OnDevice):
        args = (args[0], *args[2:])
    for value in tree_leaves((args, kwargs)):
        written_to = operator._schema.is_mutable and value is args[0]
        if isinstance(value, torch.Tensor) and not isinstance(value, OnDevice) and (value.ndim or written_to):
            raise RuntimeError(f"{operator} got tensors on two devices")


def dispatch(operator, args, kwargs):
    from_device = any(isinstance(value, OnDevice) for value in tree_leaves((args, kwargs)))
    to_device = from_device if kwargs.get("device") is None else kwargs["device"] == DEVICE
    if not from_device and not to_device:
        return operator(*args, **kwargs)
    if from_device:
        require_one_device(operator, args, kwargs)
    cpu_args, cpu_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.values_on_cpu, (args, kwargs))
    if "device" in cpu_kwargs:
        cpu_kwargs["device"] = torch.device("cpu")
    result = operator(*cpu_args, **cpu_kwargs)
    if result is None or not to_device:
        return result
    if operator.overloadpacket is aten.copy_:
        return args[0]
    return return_and_correct_aliasing(operator, args, kwargs, tree_map_only(torch.Tensor, OnDevice, result))


class Operators(TorchDispatchMode):
    """Catches tensors as they are made on the device or moved to it."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return dispatch(operator, args, kwargs or {})


class Literals(TorchFunctionMode):
    """PyTorch turns Python's numbers and lists into tensors below the reach of `Operators`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        on_device = bool(args) and isinstance(args[0], OnDevice)
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == NAME:
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function is torch.Tensor.new_tensor and on_device:
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and on_device:
            index = torch.tensor(args[1]) if isinstance(args[1], list) else args[1]
            value = [
                each if torch.is_tensor(each) else torch.tensor(each, dtype=args[0].dtype).to(DEVICE)
                for each in args[2:]
            ]
            return function(args[0], index, *value)
        return function(*args, **kwargs)


@contextlib.contextmanager
def stand_in():
    """Within this, `NAME` is a working device, with the fused kernels that a GPU has."""
    with (
        mock.patch("torch.utils._foreach_utils._get_foreach_kernels_supported_devices", lambda: [NAME]),
        mock.patch("torch.optim.optimizer._get_fused_kernels_supported_devices", lambda: [NAME]),
        Literals(),
        Operators(),
    ):
        yield
