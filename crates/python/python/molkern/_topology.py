"""Everything about the atoms that does not change as they move."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import _native
from ._values import Array, Floats, Indices, check_class, count, floats, indices

if TYPE_CHECKING:
    from ._native import _Parts

MAX_LJ_TYPES = 4096


class _Frozen:
    """A dataclass that keeps read-only copies of its arrays, so that what has been planned stays true."""

    def _keep(self, **values: object) -> None:
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                value = value.copy()
                value.flags.writeable = False
            object.__setattr__(self, name, value)

    def __getstate__(self: Any) -> dict[str, object]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: dict(value) if isinstance(value, Mapping) else value for name, value in values.items()}

    def __setstate__(self: Any, state: dict[str, object]) -> None:
        self.__init__(**state)


def _each(name: str, value: Array, size: int) -> Floats:
    """Takes one value for all, too."""
    array = floats(name, value)
    return np.full(size, array) if array.ndim == 0 else floats(name, array, size)


@dataclass(frozen=True, eq=False, init=False)
class LennardJones(_Frozen):
    """U = a/r¹² − b/r⁶, from symmetric tables over up to 4,096 types.

    - `types`: each atom's row in the tables.
    - `a`: in kcal/mol·Å¹², of shape (types, types).
    - `b`: in kcal/mol·Å⁶.
    """

    types: Indices
    a: Floats
    b: Floats

    def __init__(self, types: Array, a: Array, b: Array) -> None:
        a = floats("LJ table a", a, "types", "types")
        a, b = (floats(f"LJ table {name}", table, len(a), len(a)) for name, table in (("a", a), ("b", b)))
        for name, table in (("a", a), ("b", b)):
            # Only the upper half is used, so rounding may differ.
            for i, j in np.argwhere(~np.isclose(table, table.T, rtol=1e-12, atol=0, equal_nan=True))[:1]:
                raise ValueError(f"invalid LJ table {name}: types {i} and {j} have two values, one in each order")
        self._keep(types=indices("LJ types", types), a=a, b=b)

    @classmethod
    def lorentz_berthelot(cls, sigma: Array, epsilon: Array) -> Self:
        """Mixes each atom's σ (Å) and ε (kcal/mol) by the mean σ and the geometric mean ε. Like atoms share a type."""
        sigma = floats("sigma", sigma, "atoms")
        each = np.stack([sigma, floats("epsilon", epsilon, len(sigma))], axis=1)
        for atom in np.flatnonzero(~(np.isfinite(each) & (each >= 0)).all(axis=1))[:1]:
            raise ValueError(f"invalid LJ parameters: atom index {atom} has {each[atom]}; both must be zero or more")
        distinct, types = np.unique(each, axis=0, return_inverse=True)
        if len(distinct) > MAX_LJ_TYPES:
            raise ValueError(f"invalid LJ table: {len(distinct)} types are above the limit of {MAX_LJ_TYPES}")
        sigma, epsilon = distinct.T
        mean, depth = 0.5 * np.add.outer(sigma, sigma), 4 * np.sqrt(np.outer(epsilon, epsilon))
        sixth = np.square(mean * mean * mean)
        return cls(types.reshape(-1), depth * sixth * sixth, depth * sixth)


@dataclass(frozen=True, eq=False, init=False)
class OneFour(_Frozen):
    """1-4 pairs: plain Lennard-Jones and Coulomb with their own strengths, and no cutoff. A single value serves all.

    - `pairs`: atom indices, of shape (pairs, 2).
    - `coulomb_scale`: the factor on the product of the charges, such as 1/1.2 in Amber.
    - `a`: as in `LennardJones`, with any scale factor already applied.
    - `b`: likewise.
    """

    pairs: Indices
    coulomb_scale: Floats
    a: Floats
    b: Floats

    def __init__(self, pairs: Array, coulomb_scale: Array, a: Array, b: Array) -> None:
        pairs = indices("1-4 pairs", pairs, 2)
        values = {"coulomb_scale": coulomb_scale, "a": a, "b": b}
        self._keep(pairs=pairs, **{name: _each(f"1-4 {name}", value, len(pairs)) for name, value in values.items()})


@dataclass(frozen=True, eq=False, init=False)
class TabulatedPotential(_Frozen):
    """A pair potential at evenly spaced distances. It must reach the cutoff, unless its last energy is zero.

    - `start`: the first distance, in Å. A closer pair is an error.
    - `end`: the last distance.
    - `energies`: in kcal/mol.
    - `forces`: −dU/dr. Without them, they are derived from the energies.
    """

    start: float
    end: float
    energies: Floats
    forces: Floats | None

    def __init__(self, start: float, end: float, energies: Array, forces: Array | None = None) -> None:
        energies = floats("table's energies", energies, "points")
        forces = None if forces is None else floats("table's forces", forces, len(energies))
        self._keep(start=float(start), end=float(end), energies=energies, forces=forces)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Topology(_Frozen):
    """Charges, pair potentials, exclusions, 1-4 pairs and fixed atoms. `dataclasses.replace` changes some.

    - `charges`: one for each atom, in e.
    - `lj`: `None` is no Lennard-Jones, and one type for all atoms.
    - `exclusions`: pairs that do not interact, of shape (pairs, 2). Order and repeats do not matter.
    - `one_four`: these pairs are excluded from the ordinary sums too.
    - `tabulated`: what takes the place of Lennard-Jones between two types, with no switch and no tail correction.
    - `fixed`: atoms that the caller holds still. Their pairs with each other are skipped, so the virial is incomplete.
    """

    charges: Floats
    lj: LennardJones | None
    exclusions: Indices
    one_four: OneFour | None
    tabulated: Mapping[tuple[int, int], TabulatedPotential]
    fixed: Indices

    def __init__(
        self,
        charges: Array,
        lj: LennardJones | None = None,
        *,
        exclusions: Array = (),
        one_four: OneFour | None = None,
        tabulated: Mapping[tuple[int, int], TabulatedPotential] | None = None,
        fixed: Array = (),
    ) -> None:
        tabulated = {(count("LJ type", a), count("LJ type", b)): table for (a, b), table in (tabulated or {}).items()}
        parts = [("lj", lj, LennardJones), ("one_four", one_four, OneFour)]
        for name, part, kind in [*parts, *(("tabulated", table, TabulatedPotential) for table in tabulated.values())]:
            if part is not None and not isinstance(part, kind):
                raise TypeError(f"invalid {name}: it has a {type(part).__name__}, but needs a molkern.{kind.__name__}")
        self._keep(charges=floats("charges", charges, "atoms"), lj=lj, one_four=one_four)
        self._keep(exclusions=indices("exclusions", exclusions, 2), fixed=indices("fixed atoms", fixed))
        self._keep(tabulated=MappingProxyType(tabulated))
        self._keep(_checked=_native.Topology(self, tabulated))

    @property
    def atoms(self) -> int:
        """The number of atoms."""
        return len(self.charges)

    def __repr__(self) -> str:
        return f"<Topology of {self.atoms} atoms>"


def native_topology(topology: Topology) -> _native.Topology:
    check_class("topology", topology, Topology)
    checked: _native.Topology = vars(topology)["_checked"]
    return checked


def from_parts(parts: "_Parts") -> Topology:
    charges, lj, exclusions, one_four = parts
    return Topology(charges, LennardJones(*lj), exclusions=exclusions, one_four=OneFour(*one_four))
