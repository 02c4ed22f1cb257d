"""A built-in system, to try things on."""

from dataclasses import dataclass

from . import _native
from ._topology import Topology, from_parts
from ._values import Floats, Indices, count


@dataclass(frozen=True, eq=False)
class SaltWater:
    """Equilibrated TIP3P water with 0.54 mol/L of NaCl.

    - `topology`: charges, Lennard-Jones types, and the exclusions within each water.
    - `positions`: in Å. No molecule is split across the boundary.
    - `cell`: three vectors as rows.
    - `masses`: in g/mol.
    - `waters`: the oxygen and the two hydrogens of each water.
    """

    topology: Topology
    positions: Floats
    cell: Floats
    masses: Floats
    waters: Indices


def salt_water(atoms: int = 1) -> SaltWater:
    """Repeats a cube of 1,516 atoms, keeping the shape compact, until there are at least `atoms`."""
    parts, positions, cell, masses, waters = _native.salt_water(count("atom count", atoms))
    return SaltWater(from_parts(parts), positions, cell, masses, waters)
