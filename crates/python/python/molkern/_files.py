"""The files of a simulation."""

import operator
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import EllipsisType

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._settings import Settings
from ._topology import Topology, from_parts
from ._values import Array, Floats, Indices, as_cell, floats


class Notice(UserWarning):
    """Something was assumed or left out while reading."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One set of coordinates.

    - `index`: its place in the whole run, from zero.
    - `positions`: in Å.
    - `cell`: three vectors as rows, or `None` for an open system.
    """

    index: int
    positions: Floats
    cell: Floats | None


class System:
    """The atoms of a simulation, and the files that hold its frames. `load` makes it.

    An array of the atoms has NaN, or an empty name, where the files do not tell.
    """

    def __init__(self, _paths: list[Path], _replaces_cell: bool, _cell: Floats | None) -> None:
        self._paths, self._cell_given = _paths, (_replaces_cell, _cell)
        self._run = _native.Run(_paths, _replaces_cell, _cell)
        self._noticed: set[str] = set()
        self._notice(self._run.notices, 4)

    def __reduce__(self) -> tuple[type["System"], tuple[object, ...]]:
        return System, (self._paths, *self._cell_given)

    def _notice(self, notices: Iterable[str], depth: int = 3) -> None:
        for notice in notices:
            if notice not in self._noticed:
                self._noticed.add(notice)
                warnings.warn(notice, Notice, stacklevel=depth)

    def __repr__(self) -> str:
        return f"<System of {self.atoms} atoms, from {', '.join(path.name for path in self._paths)}>"

    @property
    def atoms(self) -> int:
        """The number of atoms."""
        return self._run.atoms

    @cached_property
    def _force_field(self) -> tuple[Topology, Settings]:
        parts, (cutoff, switch, start), notices = _native.read_force_field(self._paths, self.cell)
        self._notice(notices, 5)
        return from_parts(parts), Settings(cutoff, switch=switch, switch_distance=start)

    @property
    def topology(self) -> Topology:
        """The nonbonded force field. It needs an Amber prmtop, or a PSF with its CHARMM parameter files."""
        return self._force_field[0]

    @property
    def settings(self) -> Settings:
        """The usual ones: 9 Å for Amber, 12 Å with a force switch from 10 Å for CHARMM, and all pairs with no cell."""
        return self._force_field[1]

    @cached_property
    def _first(self) -> Frame:
        for frame in self._read("0", False):
            return frame
        raise ValueError(f"{self._paths[-1]}: there are no frames")

    @property
    def positions(self) -> Floats:
        """Those of the first frame, in Å."""
        return self._first.positions

    @property
    def cell(self) -> Floats | None:
        """That of the first frame."""
        return self._first.cell

    def frames(self, start: int | None = None, stop: int | None = None, step: int | None = None) -> Iterator[Frame]:
        """Reads the frames that a slice of these numbers chooses, a few ahead of the caller."""
        return self._read(
            ":".join("" if end is None else str(operator.index(end)) for end in (start, stop, step)), True
        )

    def _read(self, chosen: str, reads_ahead: bool) -> Iterator[Frame]:
        stream = self._run.frames(chosen, reads_ahead)
        while True:
            try:
                frame = stream.next()
            finally:
                self._notice(stream.take_notices())
            if frame is None:
                return
            index, positions, cell, has_other_atoms = frame
            if has_other_atoms:
                self._notice(["some frames have other atoms than the first, which labels and selections describe"])
            yield Frame(index, positions, cell)

    def count_frames(self) -> int:
        """Counts the whole frames, by passing through the files."""
        return self._run.count_frames()

    def select(self, text: str, frame: Frame | None = None) -> Indices:
        """The indices of the atoms that a selection such as `name OW and within 5 of protein` chooses.

        Distances are measured in `frame`, which defaults to the first. Labels that match no atom are an error.
        """
        frame = frame or self._first
        atoms, notices = self._run.select(text, floats("positions", frame.positions), as_cell(frame.cell))
        self._notice(notices)
        return atoms

    @cached_property
    def names(self) -> NDArray[np.str_]:
        """Each atom's name."""
        return np.array(self._run.words("names"), str)

    @cached_property
    def residue_names(self) -> NDArray[np.str_]:
        """That of each atom's residue."""
        return np.array(self._run.words("residue_names"), str)

    @cached_property
    def elements(self) -> NDArray[np.str_]:
        """Each atom's element, as the files give it or as its mass and its names imply."""
        return np.array(self._run.words("elements"), str)

    @cached_property
    def masses(self) -> Floats:
        """In g/mol."""
        return self._run.numbers("masses")

    @cached_property
    def charges(self) -> Floats:
        """In e, from a prmtop, a PSF or a PQR file."""
        return self._run.numbers("charges")

    @cached_property
    def radii(self) -> Floats:
        """In Å: those of a PQR file, or else the elements' van der Waals radii."""
        return self._run.numbers("radii")

    @cached_property
    def residues(self) -> Indices:
        """Each atom's residue, counted from zero."""
        return self._numbering("residues")

    @cached_property
    def molecules(self) -> Indices:
        """Each atom's molecule, counted from zero. Without bonds, it is guessed from residues and chains."""
        return self._numbering("molecules")

    def _numbering(self, column: str) -> Indices:
        numbers = self._run.numbers(column)
        if np.isnan(numbers).any():
            raise ValueError(f"the files have nothing to tell {column} by")
        return numbers.astype(np.int64)


def load(*paths: str | os.PathLike[str], cell: Array | EllipsisType | None = ...) -> System:
    """Opens any mix of topology, parameter, structure and trajectory files, in any order and compressed or not.

    `cell` replaces that of every frame, and `None` makes the system open. What was assumed or left out comes as
    warnings of the class `Notice`.
    """
    files = [Path(path).absolute() for path in paths]
    for file in files:
        if file.exists() and not file.is_file() and not file.is_dir():
            raise ValueError(f"{file} is a pipe or a device, but a System reads its files more than once: give a file")
    return System(files, cell is not ..., None if cell is ... or cell is None else floats("cell", cell).copy())
