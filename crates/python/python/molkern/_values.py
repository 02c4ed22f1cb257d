"""Parameters and cells, as NumPy arrays on the host. They may come from any library and device."""

import operator
import sys
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""An array of NumPy, PyTorch, CuPy or JAX. As an argument, also anything that NumPy makes one of."""
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

FLOAT64 = np.dtype(np.float64)


def is_of(value: object, module: str, name: str) -> bool:
    """Whether it is of another library's class, without importing that."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def refuse_gradients(name: str, tensor: Any) -> None:
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise RuntimeError(
            f"invalid {name}: the tensor requires a gradient, which this call does not give; detach it, or use "
            "molkern.torch"
        )


def detached(value: Array) -> Array:
    return value.detach() if getattr(value, "requires_grad", False) else value


def on_host(name: str, value: Array) -> NDArray[Any]:
    if type(value) is np.ndarray:
        return value
    if is_of(value, "torch", "Tensor"):
        refuse_gradients(name, value)
        # NumPy lacks some of its short floats.
        is_short = value.is_floating_point() and value.element_size() < 4
        return np.asarray((value.float() if is_short else value).numpy(force=True))
    if is_of(value, "cupy", "ndarray"):
        return np.asarray(value.get())
    # NumPy would drop units and masks without a word.
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if hasattr(first, "value_in_unit") or hasattr(first, "magnitude"):
        raise TypeError(f"invalid {name}: it has a unit; give plain numbers in Å, kcal/mol and e")
    if np.ma.is_masked(value):
        raise ValueError(f"invalid {name}: some of it is masked")
    return np.asarray(value)


def check_shape(name: str, array: Array, shape: tuple[int | str, ...]) -> None:
    """A word in `shape` stands for any size."""
    sizes = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or any(isinstance(wanted, int) and size != wanted for size, wanted in sizes):
        expected = str(shape).replace("'", "")
        raise ValueError(f"invalid {name}: the shape is {tuple(array.shape)}, but must be {expected}")


def floats(name: str, value: Array, *shape: int | str) -> Floats:
    """Without a `shape` it takes any."""
    array = on_host(name, value)
    if array.dtype != FLOAT64 or not array.flags.aligned:
        if array.dtype.kind not in "fiu":
            raise TypeError(f"invalid {name}: the elements are {array.dtype}, but must be real numbers")
        array = array.astype(np.float64)
    if shape:
        check_shape(name, array, shape)
    return array


def indices(name: str, value: Array, *row: int) -> Indices:
    """A copy of a list of indices, or of rows of them."""
    array = on_host(name, sorted(value) if isinstance(value, set | frozenset) else value)
    if array.size == 0:
        return np.zeros((0, *row), np.int64)
    if array.dtype.kind not in "iu":
        hint = "; numpy.flatnonzero turns a mask into indices" if array.dtype.kind == "b" else ""
        raise TypeError(f"invalid {name}: the elements are {array.dtype}, but must be integers{hint}")
    check_shape(name, array, ("count", *row))
    array = array.astype(np.int64)
    if array.min() < 0:
        raise ValueError(f"invalid {name}: the index {array.min()} is negative")
    return array


def count(name: str, value: SupportsIndex) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"invalid {name}: it is {value!r}, but must be an integer") from None
    if not 0 <= whole < 2**63:
        raise ValueError(f"invalid {name}: it is {whole}, which is negative or too large")
    return whole


def number(name: str, value: Array) -> float:
    array = floats(name, value)
    check_shape(name, array, ())
    return float(array)


def make_numbers(settings: object, required: str, optional: str = "") -> None:
    """Turns the named fields of a frozen dataclass into floats."""
    for name in required.split() + [name for name in optional.split() if getattr(settings, name) is not None]:
        object.__setattr__(settings, name, number(name, getattr(settings, name)))


def check_class(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"invalid {name}: it is a {type(value).__name__}, but must be a molkern.{kind.__name__}")


def check_choice(name: str, value: object, *choices: str | None) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"invalid {name}: {value!r} is not one of {', '.join(map(repr, choices))}")


def three_counts(name: str, values: Any) -> tuple[int, int, int]:
    check_shape(name, np.asarray(values), (3,))
    return count(name, values[0]), count(name, values[1]), count(name, values[2])


def as_cell(cell: Array | None) -> Floats | None:
    return None if cell is None else floats("cell", cell)
