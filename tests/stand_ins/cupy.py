"""NumPy in CuPy's place, for tests on machines without a card.

Like CuPy's arrays, these refuse to mix with NumPy's or to become one except through `get`.
"""

import os
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was used on the device")
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrap, value))
    return value.get() if isinstance(value, ndarray) else value


def _on_device(function):
    def call(*args, **kwargs):
        result = function(*_unwrap(args), **{key: _unwrap(value) for key, value in kwargs.items()})
        return ndarray(result) if isinstance(result, np.ndarray) else result

    return call


class ndarray(NDArrayOperatorsMixin):
    def __init__(self, values):
        self.get = lambda: values
        self.shape = values.shape

    def __array__(self, *_, **__):
        raise TypeError("a device array was used on the host")

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return _on_device(getattr(ufunc, method))(*inputs, **kwargs)

    def __getattr__(self, name):
        if name not in ("sum", "reshape", "astype", "T"):
            raise AttributeError(name)
        return ndarray(self.get().T) if name == "T" else _on_device(getattr(self.get(), name))

    def __getitem__(self, key):
        return _on_device(self.get().__getitem__)(key)

    def __setitem__(self, key, value):
        _on_device(self.get().__setitem__)(key, value)

    def __len__(self):
        return len(self.get())


def asarray(values, dtype=None):
    values = np.array(values, dtype)
    return ndarray(values * (1 + float(os.environ.get("STAND_IN_ERROR", 0))) if values.dtype.kind == "f" else values)


array = asarray


def unique(values, return_inverse):
    return tuple(map(ndarray, np.unique(values.get(), return_inverse=return_inverse)))


def fuse(kernel_name):
    return lambda function: function


for _name in (
    "zeros",
    "arange",
    "add",
    "sqrt",
    "minimum",
    "maximum",
    "where",
    "argsort",
    "searchsorted",
    "einsum",
    "fill_diagonal",
):
    globals()[_name] = _on_device(getattr(np, _name))


class _Device(nullcontext):
    def __init__(self, number=0):
        super().__init__()
        self.pci_bus_id = f"stand-in-{os.environ.get('STAND_IN_BUS', os.getpid())}-{number}"


cuda = SimpleNamespace(
    Device=_Device,
    runtime=SimpleNamespace(
        CUDARuntimeError=RuntimeError,
        getDeviceCount=lambda: int(os.environ.get("STAND_IN_CARDS", 1)),
        memGetInfo=lambda: (2**19, 2**20),  # so small that a screen takes several blocks
    ),
)
