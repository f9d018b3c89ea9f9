"""A second torch device for a machine with none: `meta`, with values behind it.

As on CUDA, an operation may not mix its tensors with the host's.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "meta"
_aten = torch.ops.aten
_INDEXING = (_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_)


class OnDevice(torch.Tensor):
    def __new__(cls, held):
        with torch.inference_mode(held.is_inference()):
            tensor = torch.Tensor._make_wrapper_subclass(
                cls, held.shape, held.stride(), dtype=held.dtype, device=DEVICE
            )
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise NotImplementedError("it works only within second_device()")


class _Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.most_host_values = 0  # in one tensor that was made on the host

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if operation.overloadpacket is _aten.to:  # it arrives whole in inference mode
            with self:
                return operation.decompose(*args, **kwargs)
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
        is_there = any(one.is_meta for one in tensors)
        if operation.overloadpacket in _INDEXING:  # the indices may lie on the host
            tensors = [args[0], *args[2:3]]
        is_mixed = is_there and any(not one.is_meta and one.ndim for one in tensors)
        if is_mixed and operation.overloadpacket is not _aten.copy_:
            raise RuntimeError(f"{operation} mixes the device's tensors with the host's")
        if target := kwargs.get("device"):
            is_there, kwargs["device"] = target.type == DEVICE, torch.device("cpu")
        held, held_kwargs = tree_map_only(OnDevice, lambda one: one.held, (args, kwargs))
        result = operation(*held, **held_kwargs)
        if held and result is held[0] and operation._schema.is_mutable:
            return args[0]
        if is_there:
            return tree_map_only(torch.Tensor, OnDevice, result)
        sizes = (one.numel() for one in tree_leaves(result) if isinstance(one, torch.Tensor))
        self.most_host_values = max([self.most_host_values, *sizes])
        return result


class _Literals(TorchFunctionMode):
    """On `meta`, torch drops a literal's values before any operation sees them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.new_tensor:
            kwargs = {"device": args[0].device, "dtype": args[0].dtype, **kwargs}
            function, args = torch.tensor, args[1:]
        if function in (torch.tensor, torch.as_tensor) and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        return function(*args, **kwargs)


@contextmanager
def second_device():
    with _Literals(), _Operations() as operations:
        yield operations
