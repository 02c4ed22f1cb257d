"""Radial distribution functions."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from . import _native
from ._device import DeviceLike, as_device
from ._libraries import lend
from ._plan import Plan
from ._values import Array, Floats, Indices, as_cell, count, indices, on_host


@dataclass(frozen=True, eq=False)
class Distribution:
    """The distances between two selections, over some frames. Every backend gives the same bits.

    - `edges`: those of the bins, in Å. A bin holds its lower edge.
    - `counts`: the ordered pairs in each bin, summed over the frames. Two atoms that are both in A and in B count
      twice.
    - `coordination`: the mean number of B atoms around one A atom, up to each bin's upper edge.
    - `frames`: how many were counted.
    """

    edges: Floats
    counts: Indices
    coordination: Floats
    frames: int
    _g: Floats | str = field(repr=False)

    @property
    def r(self) -> Floats:
        """The centres of the bins, in Å."""
        return 0.5 * (self.edges[:-1] + self.edges[1:])

    @property
    def g(self) -> Floats:
        """g(r), from each frame's own volume. It is NaN where no nearest image reaches, and needs a cell."""
        if isinstance(self._g, str):
            raise ValueError(self._g)
        return self._g


class Rdf(Plan):
    """A histogram of the distances between the atoms `a` and `b`, which frames are added to.

    Each pair counts at its nearest image, and shells past half the cell are corrected. See `select` for the selections.
    """

    def __init__(
        self,
        r_max: float,
        bins: int,
        *,
        r_min: float = 0.0,
        a: Array | None = None,
        b: Array | None = None,
        exclude: Array | None = None,
        device: DeviceLike = "auto",
    ) -> None:
        self._device = as_device(device)
        self._native = _native.Rdf(self._device._native, r_min, r_max, count("bins", bins))
        self.select(a, b, exclude=exclude)

    def select(self, a: Array | None = None, b: Array | None = None, *, exclude: Array | None = None) -> None:
        """Chooses the atoms of the frames that follow, by their indices. `a` defaults to all, and `b` to `a`.

        `exclude` has a label for every atom, such as its molecule's. Pairs with the same label are left out.
        """
        self._a, self._b = (None if atoms is None else indices("selection", atoms) for atoms in (a, b))
        self._groups = None if exclude is None else _numbered(exclude)
        # For so many atoms, which matters only if `a` is all of them.
        self._pairs: tuple[int, _native.RdfPairs] | None = None

    def _pairs_of(self, atoms: int) -> _native.RdfPairs:
        if self._groups is not None and len(self._groups) != atoms:
            raise ValueError(f"expected labels to exclude by for {atoms} atoms, but got {len(self._groups)}")
        if self._pairs is None or (self._a is None and self._pairs[0] != atoms):
            a = np.arange(atoms) if self._a is None else self._a
            self._pairs = atoms, _native.RdfPairs(a, a if self._b is None else self._b, self._groups)
        return self._pairs[1]

    def add(self, positions: Array, cell: Array | None) -> None:
        """Adds a frame, of shape (atoms, 3). It may return before the frame is counted, but has copied it by then."""
        lent = lend("positions", positions)
        atoms = len(lent.array) if lent.array.ndim else 0
        self._native.add(lent.handle, lent.stream, as_cell(cell), self._pairs_of(atoms))

    def result(self) -> Distribution:
        """Waits for the frames so far, and returns their distribution. More can be added afterwards."""
        return Distribution(*self._native.result())

    def reset(self) -> None:
        """Forgets the frames so far."""
        self._native.reset()


def _numbered(exclude: Array) -> Indices:
    labels = on_host("exclude", exclude)
    if labels.ndim != 1 or labels.dtype.kind not in "iuSUO":
        raise ValueError("invalid exclude: it must have one integer or one name for each atom")
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)


def rdf(
    positions: Array,
    cell: Array | None,
    r_max: float,
    bins: int,
    *,
    r_min: float = 0.0,
    a: Array | None = None,
    b: Array | None = None,
    exclude: Array | None = None,
    device: DeviceLike | None = None,
) -> Distribution:
    """The distribution of one frame, or of an array of shape (frames, atoms, 3). The rest is as in `Rdf`.

    Several frames take one cell for all, or one each: of shape (frames, 3, 3), or (frames, 6) for lengths and angles.
    """
    lent = lend("positions", positions)
    frames = lent.array if lent.array.ndim == 3 else lent.array[None]
    each = _cells(as_cell(cell), len(frames))
    plan = Rdf(r_max, bins, r_min=r_min, a=a, b=b, exclude=exclude, device=lent.chosen(device))
    for frame, own in zip(frames, each, strict=True):
        plan.add(frame, own)
    return plan.result()


def _cells(cells: Floats | None, frames: int) -> Iterable[Floats | None]:
    if cells is None or cells.ndim < 2 or cells.shape == (3, 3):
        return [cells] * frames
    if cells.shape not in ((frames, 3, 3), (frames, 6)):
        forms = f"one cell, ({frames}, 3, 3) or ({frames}, 6)"
        raise ValueError(f"invalid cell: the shape is {cells.shape}, but must be that of {forms}")
    return cells
