"""Explicit pairs, with the interface of vesin."""

import math
import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._device import DeviceLike, as_device, open_device
from ._libraries import Lent, lend
from ._values import Array, Floats, Indices, check_shape, count, detached, floats, indices, on_host

# The shape of one pair's part of each array.
_ROWS: dict[str, tuple[int, ...]] = {"i": (), "j": (), "P": (2,), "S": (3,), "d": (), "D": (3,)}
_ALGORITHMS = ("auto", "brute_force", "cell_list")
_AUTOMATIC_SKIN_PER_CUTOFF = 0.1

_Systems = tuple[Floats, Sequence[bool]] | tuple[Indices, Floats, NDArray[np.bool_]]


class NeighborList:
    """Lists the pairs of points that are strictly closer than `cutoff`. It takes the arguments of vesin's class.

    A pair is two indices i and j and a shift S, whose vector is `points[j] - points[i] + S @ box`. Pairs come in
    ascending order of i, then j, then S, with the same bits on every backend. So `sorted` and `algorithm` change
    nothing.

    - `full_list` gives each pair in both directions.
    - `skin` keeps the candidates within so many Å past the cutoff, until a point has moved by half of that. A negative
      one is a tenth of the cutoff. It never changes the result.
    - `fixed_n_pairs` pads the list to that length with pairs (−1, −1). `padded_to` pads each point's pairs of a full
      list to that many, with pairs (i, −1). The other quantities are zero there.
    - `n_threads` is for the CPU. Zero takes `OMP_NUM_THREADS`, or else one for each core.
    - `device` is where to search. The default is where the points are.
    """

    cutoff: float
    full_list: bool
    sorted: bool
    padded_to: int | None
    fixed_n_pairs: int | None
    skin: float
    algorithm: str
    n_threads: int
    device: DeviceLike | None

    def __init__(
        self,
        cutoff: float,
        full_list: bool,
        *,
        sorted: bool = False,
        padded_to: int | None = None,
        fixed_n_pairs: int | None = None,
        skin: float = 0.0,
        algorithm: str = "auto",
        n_threads: int = 0,
        device: DeviceLike | None = None,
    ) -> None:
        if algorithm.lower() not in _ALGORITHMS:
            raise ValueError(f"invalid algorithm: {algorithm!r} is not one of {_ALGORITHMS}")
        padded_to, fixed_n_pairs = (None if size is None else int(size) for size in (padded_to, fixed_n_pairs))
        for name, size in (("padded_to", padded_to), ("fixed_n_pairs", fixed_n_pairs)):
            if size is not None and count(name, size) == 0:
                raise ValueError(f"invalid {name}: it must be positive, or None")
        if padded_to is not None and (fixed_n_pairs is not None or not full_list):
            raise ValueError("invalid padded_to: it needs a full list, and no fixed_n_pairs")
        self.cutoff, self.full_list, self.skin = float(cutoff), bool(full_list), float(skin)
        self.sorted, self.algorithm = bool(sorted), algorithm.lower()
        self.padded_to, self.fixed_n_pairs = padded_to, fixed_n_pairs
        self.n_threads, self.device = count("n_threads", n_threads), device
        self._forget()

    def _forget(self) -> None:
        self._planned: tuple[tuple[object, ...], str, _native.NeighborList] | None = None
        self._reused: dict[tuple[str, str], NDArray[Any]] = {}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._forget()

    def compute(
        self, points: Array, box: Array | None, periodic: Array, quantities: str = "ij", copy: bool = True
    ) -> tuple[Array, ...]:
        """Returns one array for each letter of `quantities`, in the library of `points` and on its device.

        `box` is a cell in any of its forms, and may be smaller than the cutoff. `periodic` says whether the points
        repeat along all or along each of its vectors; the others may be zero.

        - `i` and `j` are the indices, and `P` has both in two columns. They are int64, unless JAX has no such type.
        - `S` is the shift, as int32.
        - `d` is the distance, and `D` the vector. They have the type of the points, and no gradient.
        - `n` is the number of pairs. With it, a list that outgrows its padding is no error: `n` is then the length that
          it needs, and the other arrays hold padding alone.

        With `copy=False`, the next call may overwrite NumPy's results, which saves allocating them.
        """
        flags = [periodic] * 3 if isinstance(periodic, bool) else _flags(periodic, (3,)).tolist()
        points, box = _usable(points, box, quantities)
        vectors = _no_boxes(any(flags), ()) if box is None else _vectors(floats("box", box))
        return self._find(points, (vectors, flags), quantities, copy)

    def compute_batch(
        self,
        points: Array,
        boxes: Array | None,
        periodic: Array,
        counts: Array,
        quantities: str = "ij",
        copy: bool = True,
    ) -> tuple[Array, ...]:
        """The same within each of many systems, whose points follow one another. Indices count through all of them.

        `counts` has each system's number of points, and `boxes` the shape (systems, 3, 3). `periodic` is one
        value for all, or has the shape (systems, 3). The letter `s` gives where each system's pairs start, and then
        their number.
        """
        counts = indices("counts", counts)
        # One row for all would be mistaken for a value each, in just those batches that have three systems.
        flags = _flags(periodic, (len(counts), 3))
        points, boxes = _usable(points, boxes, quantities)
        vectors = _no_boxes(flags.any(), counts.shape) if boxes is None else floats("boxes", boxes, len(counts), 3, 3)
        return self._find(points, (counts, vectors, flags), quantities, copy)

    def _search(self, lent: Lent, letters: str) -> _native.NeighborList:
        place = lent.device
        key = (place, self.device, self.n_threads, self.cutoff, self.full_list, self.skin)
        if self._planned is not None and self._planned[0] == key:
            if not letters.strip(self._planned[1]):
                return self._planned[2]
            # It serves all that has been asked for, so that calls that alternate do not plan again.
            letters += self._planned[1]
        if self.device is None or self.device == "cpu":
            device = open_device(place if self.device is None else "cpu", self.n_threads or _threads_of_environment())
        else:
            device = as_device(self.device)._native
        skin = _AUTOMATIC_SKIN_PER_CUTOFF * self.cutoff if self.skin < 0 else self.skin
        self._planned = (key, letters + "ijP", _native.NeighborList(device, self.cutoff, self.full_list, skin, letters))
        return self._planned[2]

    def _find(self, points: Array, systems: _Systems, quantities: str, copy: bool) -> tuple[Array, ...]:
        quantities, known = "".join(quantities), "ijPSdDn" if len(systems) == 2 else "ijPSdDns"
        if unknown := quantities.strip(known):
            raise ValueError(f"invalid quantities: {unknown[0]!r} is not one of the letters {known}")
        lent = lend("points", points)
        letters = quantities.replace("n", "").replace("s", "")
        if self.padded_to is not None:
            letters = "ij" + "".join(letter for letter in letters if letter not in "ijP")
        room, arrays = self.fixed_n_pairs, []
        reuses = not copy and lent.namespace == "numpy"

        def allocate(pairs: int) -> tuple[int, list[object]]:
            fits = room is None or pairs <= room
            if not fits and "n" not in quantities:
                raise RuntimeError(f"there are {pairs} pairs, but fixed_n_pairs is {room}")
            # Rows that are padded take all their padding from one more pair.
            length, handles = pairs + (self.padded_to is not None) if room is None else room, []
            for letter in letters:
                shape = (length, *_ROWS[letter])
                dtype = lent.index if letter in "ijP" else "int32" if letter == "S" else lent.real
                array, handle = self._reuse(letter, shape, dtype) if reuses else lent.empty(shape, dtype)
                arrays.append(array)
                handles.append(handle)
            return pairs if fits else 0, handles

        starts = self._search(lent, letters).find(lent.handle, lent.stream, systems, letters, allocate)
        found, length = dict(zip(letters, map(lent.filled, arrays), strict=True)), starts[-1]
        if self.padded_to is not None:
            found, length = _padded_by_point(lent, found, self.padded_to, quantities)
            if len(systems) == 3:
                starts = [0, *(np.cumsum(systems[0]) * self.padded_to)]
        if "n" in quantities:
            found["n"] = lent.from_host(np.array(length, lent.index))
        if "s" in quantities:
            found["s"] = lent.from_host(np.array(starts, lent.index))
        return tuple([found[letter] for letter in quantities])

    def _reuse(self, letter: str, shape: tuple[int, ...], dtype: str) -> tuple[Array, object]:
        kept = self._reused.get((letter, dtype))
        if kept is None or not shape[0] <= len(kept) <= 4 * shape[0]:
            kept = self._reused[letter, dtype] = np.empty((math.ceil(1.05 * shape[0]), *shape[1:]), dtype)
        array = kept[: shape[0]]
        return array, array


def _threads_of_environment() -> int | None:
    text = os.environ.get("OMP_NUM_THREADS", "")
    return int(text) or None if text.isdecimal() else None


def _usable(points: Array, box: Array, quantities: str) -> tuple[Array, Array]:
    """Integers have no gradient to lose. They let a model compute `points[j] - points[i] + S @ box` itself."""
    return (points, box) if "d" in quantities or "D" in quantities else (detached(points), detached(box))


def _no_boxes(is_periodic: bool | np.bool_, leading: tuple[int, ...]) -> Floats:
    if is_periodic:
        raise ValueError("invalid box: the points are periodic, but there is no box")
    return np.zeros((*leading, 3, 3))


def _vectors(box: Floats) -> Floats:
    # Only rows can be zero, where nothing repeats.
    return box if box.shape == (3, 3) else np.array(_native.cell_vectors(box))


def _flags(periodic: Array, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    flags = on_host("periodic", periodic)
    if flags.dtype.kind not in "biuf":
        raise TypeError(f"invalid periodic: the elements are {flags.dtype}, but must be booleans")
    if flags.ndim > 0:
        check_shape("periodic", flags, shape)
    return np.full(shape, flags, bool)


def _padded_by_point(lent: Lent, found: dict[str, Array], width: int, quantities: str) -> tuple[dict[str, Array], int]:
    """Spreads sorted pairs, which end in one of padding, over rows of one width. It also returns the length needed."""
    xp, points, pairs = sys.modules[lent.namespace], len(lent.array), len(found["i"]) - 1
    bounds, slots = (lent.from_host(np.arange(size, dtype=lent.index)) for size in (points + 1, width))
    starts = xp.searchsorted(found["i"][:pairs], bounds)
    lengths = starts[1:] - starts[:-1]
    most = int(lengths.max()) if points else 0
    if most > width and "n" not in quantities:
        raise RuntimeError(f"point {int(lengths.argmax())} has {most} neighbours, but padded_to is {width}")
    is_real = slots < (lengths[:, None] if most <= width else 0 * lengths[:, None])
    source = xp.where(is_real, starts[:-1, None] + slots, pairs).reshape(-1)
    padded = {letter: array[source] for letter, array in found.items()}
    if most <= width:
        padded["i"] = (bounds[:-1, None] + 0 * slots).reshape(-1)
    if "P" in quantities:
        padded["P"] = xp.stack([padded["i"], padded["j"]], 1)
    return padded, points * max(most, width)


def neighbors(
    positions: Array,
    cell: Array | None,
    cutoff: float,
    *,
    periodic: Array | None = None,
    full: bool = False,
    quantities: str = "ijS",
    device: DeviceLike | None = None,
) -> tuple[Array, ...]:
    """The pairs of one system, as `NeighborList.compute` gives them. Unless `periodic` is given, a cell repeats."""
    periodic = cell is not None if periodic is None else periodic
    return NeighborList(cutoff, full, device=device).compute(positions, cell, periodic, quantities)


def ase_neighbor_list(
    quantities: str, a: Any, cutoff: float, self_interaction: bool = False, max_nbins: int = 0
) -> tuple[Array, ...]:
    """The full list of ASE's `Atoms`, as vesin's function of this name gives it. `max_nbins` changes nothing."""
    if self_interaction:
        raise ValueError("invalid self_interaction: an atom never pairs with itself")
    if np.ndim(cutoff) != 0 or isinstance(cutoff, dict):
        raise ValueError("invalid cutoff: it must be one number for all atoms")
    return NeighborList(cutoff, True).compute(a.positions, a.cell[:], a.pbc, quantities)
