"""Energies by group and by atom."""

from collections.abc import Iterable
from dataclasses import dataclass

from . import _native
from ._device import DeviceLike
from ._libraries import lend
from ._plan import EnergyPlan
from ._settings import Settings
from ._topology import Topology
from ._values import Array, Floats, as_cell, indices


@dataclass(frozen=True, eq=False)
class EnergyMatrix:
    """The energies between groups in kcal/mol, of shape (rows, columns), with every term of the total.

    Two disjoint groups get E(A+B) − E(A) − E(B), and a group with itself gets E(A).

    - `lj`: Lennard-Jones, with 1-4 pairs, tables and the tail.
    - `electrostatic`: with the reciprocal sum, the self energy and the background.
    - `numerics_version`: `NUMERICS_VERSION` if the precision is exact, and otherwise `None`.
    """

    lj: Floats
    electrostatic: Floats
    numerics_version: int | None

    @property
    def total(self) -> Floats:
        """The sum of both."""
        return self.lj + self.electrostatic


@dataclass(frozen=True, eq=False)
class PerAtom:
    """Each atom's share of the energy in kcal/mol, and the potential that it feels.

    The arrays have the library, the device and the type of the positions.

    - `lj`: half of each of its pairs.
    - `electrostatic`: half of its charge times its potential.
    - `potential`: the derivative of the energy by its charge, in kcal/mol/e.
    - `numerics_version`: `NUMERICS_VERSION` if the precision is exact, and otherwise `None`.
    """

    lj: Array
    electrostatic: Array
    potential: Array
    numerics_version: int | None

    @property
    def total(self) -> Array:
        """The sum of both energies."""
        return self.lj + self.electrostatic


class GroupEnergies(EnergyPlan[_native.GroupEnergies]):
    """Computes the energy of each group of atom indices in `rows` with each in `columns`, which default to the same.

    No two rows may share an atom, and no two columns. A row costs one PME solve and a column next to nothing, so put
    the residues in the columns.
    """

    _READS_CHARGES_ON_GPU = False

    def __init__(
        self,
        topology: Topology,
        cell: Array | None,
        settings: Settings,
        rows: Iterable[Array],
        columns: Iterable[Array] | None = None,
        *,
        device: DeviceLike = "auto",
    ) -> None:
        rows = [indices(f"row {at}", group) for at, group in enumerate(rows)]
        columns = rows if columns is None else [indices(f"column {at}", group) for at, group in enumerate(columns)]
        self._native = _native.GroupEnergies(*self._arguments(topology, cell, settings, device), rows, columns)

    def compute(self, positions: Array, cell: Array | None) -> EnergyMatrix:
        """Evaluates positions of shape (atoms, 3)."""
        lent = lend("positions", positions)
        return EnergyMatrix(*self._native.compute(lent.handle, lent.stream, as_cell(cell)))


class AtomEnergies(EnergyPlan[_native.AtomEnergies]):
    """Computes each atom's energy and electrostatic potential."""

    def __init__(
        self, topology: Topology, cell: Array | None, settings: Settings, *, device: DeviceLike = "auto"
    ) -> None:
        self._native = _native.AtomEnergies(*self._arguments(topology, cell, settings, device))

    def compute(self, positions: Array, cell: Array | None) -> PerAtom:
        """Evaluates positions of shape (atoms, 3)."""
        lent = lend("positions", positions)
        arrays, handles = zip(*(lent.empty(lent.array.shape[:1], lent.real) for _ in range(3)), strict=True)
        version = self._native.compute(lent.handle, lent.stream, as_cell(cell), handles)
        lj, electrostatic, potential = map(lent.filled, arrays)
        return PerAtom(lj, electrostatic, potential, version)


def group_energies(
    topology: Topology,
    positions: Array,
    cell: Array | None,
    settings: Settings,
    rows: Iterable[Array],
    columns: Iterable[Array] | None = None,
    *,
    device: DeviceLike | None = None,
) -> EnergyMatrix:
    """The energies between groups, for one set of positions. For many, keep a `GroupEnergies`."""
    plan = GroupEnergies(topology, cell, settings, rows, columns, device=lend("positions", positions).chosen(device))
    return plan.compute(positions, cell)


def atom_energies(
    topology: Topology, positions: Array, cell: Array | None, settings: Settings, *, device: DeviceLike | None = None
) -> PerAtom:
    """Each atom's energy and potential, for one set of positions. For many, keep an `AtomEnergies`."""
    plan = AtomEnergies(topology, cell, settings, device=lend("positions", positions).chosen(device))
    return plan.compute(positions, cell)
