"""An energy function for other programs' optimisers and integrators, which bring any cell and want true derivatives."""

from dataclasses import dataclass

import numpy as np

from ._breakdown import AtomEnergies, PerAtom
from ._device import DeviceLike
from ._forces import Evaluator
from ._settings import Settings
from ._topology import Topology, native_topology
from ._values import Array, Floats

# How a vector's length may compare with the planned one before a derived grid is too coarse, or wasteful.
_STRETCHES = (0.5, 1.1)


@dataclass
class Derivatives:
    energy: float
    forces: Array
    by_strain: Floats | None


class Model:
    """Plans when it is first used, and again when the device or the cell no longer suits the plan."""

    def __init__(self, topology: Topology, settings: Settings) -> None:
        native_topology(topology)
        if len(topology.fixed):
            raise ValueError("invalid topology: its fixed atoms would leave the derivatives incomplete")
        self.topology, self.settings = topology, settings
        self._plans: _Plans | None = None

    def __reduce__(self) -> tuple[type["Model"], tuple[Topology, Settings]]:
        return Model, (self.topology, self.settings)

    def prepare(self, device: DeviceLike, cell: Floats | None) -> "_Plans":
        if self._plans is None or not self._plans.suit(device, cell):
            self._plans = None  # Frees their memory first.
            self._plans = _Plans(self.topology, cell, self.settings, device)
        return self._plans


class _Plans:
    def __init__(self, topology: Topology, cell: Floats | None, settings: Settings, device: DeviceLike) -> None:
        self._topology, self._device = topology, device
        self._evaluator = Evaluator(topology, cell, settings, device=device)
        self._atom_energies: AtomEnergies | None = None
        self._lengths = None if cell is None else np.linalg.norm(cell, axis=1)
        self._has_derived_grid = settings.grid is None and settings.reaction_field is None
        self._tail = native_topology(topology).tail(cell, settings)
        self._recharged: set[Evaluator | AtomEnergies] = set()

    def suit(self, device: DeviceLike, cell: Floats | None) -> bool:
        if cell is None or self._lengths is None:
            return device == self._device and cell is None and self._lengths is None
        stretches = np.linalg.norm(cell, axis=1) / self._lengths
        fits = not self._has_derived_grid or (_STRETCHES[0] <= stretches.min() and stretches.max() <= _STRETCHES[1])
        return device == self._device and bool(fits)

    def _charge(self, plan: Evaluator | AtomEnergies, charges: Array | None) -> None:
        """`None` stands for the topology's."""
        if charges is not None:
            self._recharged.add(plan)
            plan.set_charges(charges)
        elif plan in self._recharged:
            plan.set_charges(self._topology.charges)
            self._recharged.remove(plan)

    def evaluate(
        self,
        positions: Array,
        cell: Floats | None,
        by_strain: bool,
        charges: Array | None = None,
        out: Array | None = None,
    ) -> Derivatives:
        self._charge(self._evaluator, charges)
        result = self._evaluator.compute(positions, cell, virial=by_strain, out=out)
        derivatives = Derivatives(result.energy.total, result.forces, None)
        if by_strain and cell is not None:
            # The tail's virial gives the pressure of the uncut potential, but its energy goes as 1/V.
            tail_energy, tail_virial = self._tail
            derivatives.by_strain = (tail_virial - tail_energy) / abs(np.linalg.det(cell)) * np.eye(3) - result.virial
        return derivatives

    def per_atom(self, positions: Array, cell: Floats | None, charges: Array | None = None) -> PerAtom:
        if self._atom_energies is None:
            evaluator = self._evaluator
            self._atom_energies = AtomEnergies(self._topology, cell, evaluator.settings, device=evaluator.device)
        self._charge(self._atom_energies, charges)
        return self._atom_energies.compute(positions, cell)
