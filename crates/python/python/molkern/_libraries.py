"""The array libraries that positions come from, and that results go back to."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._device import Device, DeviceLike, as_device, open_device
from ._values import Array, floats, is_of, on_host, refuse_gradients

_REALS = {np.dtype(np.float32): "float32", np.dtype(np.float64): "float64"}


class Lent(ABC):
    """Positions that are lent for one call, and the way to make results of their kind on their device."""

    namespace: ClassVar[str]
    """The module with NumPy's functions for these arrays."""
    array: Array
    handle: object
    """What the native module takes: a NumPy array, or a DLPack capsule."""
    stream: int | None = None
    """The library's current stream. Without one, a call waits until its results are complete."""
    real: str
    """The positions' type, which results share."""
    index = "int64"

    @abstractmethod
    def __init__(self, name: str, array: Array) -> None: ...

    @property
    @abstractmethod
    def device(self) -> str: ...

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Array, object]:
        """A contiguous array to fill, and its handle."""

    @abstractmethod
    def writable(self, out: Array) -> object:
        """The handle of a caller's array."""

    @abstractmethod
    def from_host(self, values: NDArray[Any]) -> Array: ...

    def filled(self, array: Array) -> Array:
        """What the caller gets for an array from `empty`."""
        return array

    def chosen(self, device: DeviceLike | None) -> Device:
        """Unless the caller names a device, it is the positions' GPU, or else the best there is."""
        if device is None:
            return Device("auto" if self.device == "cpu" else self.device)
        return as_device(device)

    def _check_kind(self, out: Array, kind: type) -> None:
        if not isinstance(out, kind):
            raise TypeError(f"invalid out: it is a {type(out).__name__}, but must be of the positions' library")


def _refuse_complex(name: str, is_complex: bool) -> None:
    if is_complex:
        raise TypeError(f"invalid {name}: the elements are complex, but must be real numbers")


def _refuse_capture(is_capturing: bool) -> None:
    if is_capturing:
        raise RuntimeError("the current stream is capturing a graph, which cannot hold molkern's calls")


class _Numpy(Lent):
    namespace = "numpy"

    def __init__(self, name: str, array: Array) -> None:
        array = on_host(name, array)
        if array.dtype not in _REALS or not array.flags.aligned:
            array = array.astype(np.float32) if array.dtype.type is np.float32 else floats(name, array)
        self.array = self.handle = array
        self.real = _REALS[array.dtype]

    @property
    def device(self) -> str:
        return "cpu"

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Array, object]:
        array = np.empty(shape, dtype)
        return array, array

    def writable(self, out: Array) -> object:
        self._check_kind(out, np.ndarray)
        return out

    def from_host(self, values: NDArray[Any]) -> Array:
        return values


@cache
def _torch_stream_getter() -> Callable[[int], int]:
    torch = sys.modules["torch"]
    # The private call, which Triton relies on too, makes no Python object.
    private: Callable[[int], int] | None = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return private or (lambda index: torch.cuda.current_stream(index).cuda_stream)


class _Torch(Lent):
    namespace = "torch"

    def __init__(self, name: str, array: Array) -> None:
        self._torch = torch = sys.modules["torch"]
        refuse_gradients(name, array)
        dtype = array.dtype
        if dtype is not torch.float32 and dtype is not torch.float64:
            _refuse_complex(name, dtype.is_complex)
            array = array.to(torch.float64)
        if array.is_cuda:
            _refuse_capture(torch.cuda.is_current_stream_capturing())
            self.stream = _torch_stream_getter()(array.get_device())
        # DLPack has no word for a lazy negation, and a GPU's kernels take no repeated elements.
        if array.is_neg() or 0 in array.stride():
            array = array.resolve_neg().clone(memory_format=torch.contiguous_format)
        self.array, self.handle = array, torch.to_dlpack(array)
        self.real = "float32" if dtype is torch.float32 else "float64"

    @property
    def device(self) -> str:
        if not self.array.is_cuda:
            return str(self.array.device.type)
        return f"{'hip' if self._torch.version.hip else 'cuda'}:{self.array.get_device()}"

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Array, object]:
        array = self.array.new_empty(shape, dtype=getattr(self._torch, dtype))
        return array, self._torch.to_dlpack(array)

    def writable(self, out: Array) -> object:
        self._check_kind(out, self._torch.Tensor)
        refuse_gradients("out", out)
        if out.is_neg():
            raise ValueError("invalid out: the tensor is a lazy negation of another")
        # As any operation in place does, so that autograd notices if it had saved the tensor.
        if not out.is_inference():
            self._torch.autograd.graph.increment_version(out)
        return self._torch.to_dlpack(out)

    def from_host(self, values: NDArray[Any]) -> Array:
        return self._torch.from_numpy(values).to(self.array.device)


class _Cupy(Lent):
    namespace = "cupy"
    _NO_WAIT = -1

    def __init__(self, name: str, array: Array) -> None:
        self._cupy = cupy = sys.modules["cupy"]
        self._place = array.device
        stream = cupy.cuda.get_current_stream(self._place.id)
        self.stream = stream.ptr
        _refuse_capture(stream.ptr != 0 and stream.is_capturing())
        if array.dtype not in _REALS or min(array.strides, default=1) <= 0:
            _refuse_complex(name, array.dtype.kind == "c")
            with self._place:
                array = array.astype(array.dtype if array.dtype in _REALS else np.float64, order="C")
        self.array, self.handle = array, array.__dlpack__(stream=self._NO_WAIT)
        self.real = _REALS[array.dtype]

    @property
    def device(self) -> str:
        return f"{'hip' if self._cupy.cuda.runtime.is_hip else 'cuda'}:{self._place.id}"

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Array, object]:
        with self._place:
            array = self._cupy.ndarray(shape, dtype)
        return array, array.__dlpack__(stream=self._NO_WAIT)

    def writable(self, out: Array) -> object:
        self._check_kind(out, self._cupy.ndarray)
        return out.__dlpack__(stream=self._NO_WAIT)

    def from_host(self, values: NDArray[Any]) -> Array:
        with self._place:
            return self._cupy.asarray(values)


class _Jax(Lent):
    """JAX names no stream and its arrays are immutable, so molkern allocates the results and waits for them."""

    namespace = "jax.numpy"
    # By DLPack's type of device: molkern's name, and DLPack's number for the null stream.
    _GPUS: ClassVar = {2: ("cuda", 1), 10: ("hip", 0)}

    def __init__(self, name: str, array: Array) -> None:
        self._jax = jax = sys.modules["jax"]
        if isinstance(array, jax.core.Tracer):
            raise TypeError(f"invalid {name}: JAX is tracing them; call molkern outside jit, grad and vmap")
        if array.dtype not in _REALS:
            _refuse_complex(name, array.dtype.kind == "c")
            array = array.astype(float)
        kind, index = array.__dlpack_device__()
        vendor, null_stream = self._GPUS.get(kind, (None, None))
        self._device = f"{vendor}:{index}" if vendor else "cpu"
        self.array, self.handle = array, array.__dlpack__(stream=null_stream)
        self.real = _REALS[array.dtype]
        self.index = "int64" if jax.config.jax_enable_x64 else "int32"

    @property
    def device(self) -> str:
        return self._device

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Array, object]:
        buffer = _native.Buffer(open_device(self._device), shape, dtype)
        return buffer, buffer.__dlpack__()

    def filled(self, array: Array) -> Array:
        return self._jax.dlpack.from_dlpack(array)

    def writable(self, out: Array) -> object:
        raise TypeError("invalid out: JAX's arrays cannot be written to")

    def from_host(self, values: NDArray[Any]) -> Array:
        return self._jax.device_put(values, self.array.device)


_LIBRARIES: tuple[tuple[str, str, type[Lent]], ...] = (
    ("torch", "Tensor", _Torch),
    ("cupy", "ndarray", _Cupy),
    ("jax", "Array", _Jax),
)
_by_type: dict[type, type[Lent]] = {}


def lend(name: str, positions: Array) -> Lent:
    library = _by_type.get(type(positions))
    if library is None:
        found = (library for module, kind, library in _LIBRARIES if is_of(positions, module, kind))
        library = _by_type[type(positions)] = next(found, _Numpy)
    return library(name, positions)
