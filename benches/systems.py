"""A periodic system as plain arrays, from which molkern and every peer build the same thing.

Units are Å, kcal/mol and e. `molkern bench FILE.npz` reads these files; docs/cli.md lists the arrays.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# Name: (file, copies along each axis). The large boxes are tiled when they are loaded, so they cost nothing to carry.
CATALOGUE = {
    "dhfr": ("dhfr", 1),
    "apoa1": ("apoa1", 1),
    "water12k": ("water", 2),
    "water40k": ("water", 3),
    "water96k": ("water", 4),
    "water1m": ("water", 9),
}
WATERS = [name for name, (file, _) in CATALOGUE.items() if file == "water"]
KJ_PER_KCAL = 4.184
EWALD_TOLERANCE = 5e-4


@dataclass(frozen=True)
class System:
    """Lennard-Jones types mix by the Lorentz-Berthelot rule. `exclusions` leaves out the 1-4 pairs."""

    positions: Floats
    cell: Floats
    charges: Floats
    lj_types: Indices
    lj_sigma: Floats
    lj_epsilon: Floats
    exclusions: Indices
    one_four: Indices
    one_four_coulomb_scale: Floats
    one_four_sigma: Floats
    one_four_epsilon: Floats

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        """Reads a system of the catalogue."""
        file, copies = CATALOGUE[name]
        with np.load(folder / f"{file}.npz") as arrays:
            return cls(**arrays).tiled(copies)

    def save(self, path: Path, compressed: bool) -> None:
        (np.savez_compressed if compressed else np.savez)(path, **vars(self))

    def tiled(self, copies: int) -> Self:
        """Repeats the system along each cell vector. No molecule may be split across the boundary."""
        shifts = np.indices((copies,) * 3).reshape(3, -1).T @ self.cell
        first_atoms = len(self.charges) * np.arange(len(shifts))

        def pairs(original: Indices) -> Indices:
            return (first_atoms[:, None, None] + original).reshape(-1, 2)

        return replace(
            self,
            positions=(shifts[:, None] + self.positions).reshape(-1, 3),
            cell=copies * self.cell,
            charges=np.tile(self.charges, len(shifts)),
            lj_types=np.tile(self.lj_types, len(shifts)),
            exclusions=pairs(self.exclusions),
            one_four=pairs(self.one_four),
            one_four_coulomb_scale=np.tile(self.one_four_coulomb_scale, len(shifts)),
            one_four_sigma=np.tile(self.one_four_sigma, len(shifts)),
            one_four_epsilon=np.tile(self.one_four_epsilon, len(shifts)),
        )


@dataclass(frozen=True)
class Settings:
    """What every program is told, so that all do the same work."""

    cutoff: float
    alpha: float
    grid: tuple[int, ...]
    order: int
    threads: int

    @classmethod
    def choose(cls, system: System, cutoff: float, order: int, threads: int) -> Self:
        """With the α and the grid that OpenMM would choose for itself."""

        def is_smooth(size: int) -> bool:
            return (2 * 3 * 5 * 7) ** 12 % size == 0

        alpha = math.sqrt(-math.log(2 * EWALD_TOLERANCE)) / cutoff
        least = [math.ceil(2 * alpha * length / (3 * EWALD_TOLERANCE**0.2)) for length in np.diag(system.cell)]
        grid = tuple(next(filter(is_smooth, range(size, 2 * size))) for size in least)
        return cls(cutoff, alpha, grid, order, threads)
