"""A calculator for ASE."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.calculators import calculator
from ase.stress import full_3x3_to_voigt_6_stress

from ._device import DeviceLike
from ._model import Model
from ._settings import Settings
from ._topology import Topology

__all__ = ["Calculator"]

_EV_PER_KCAL_MOL = units.kcal / units.mol


class Calculator(calculator.Calculator):
    """The nonbonded energy, forces and stress of a topology, in eV and Å. `energies` gives each atom's share.

    The atoms must be periodic along all axes or along none, and the charges are the topology's. The stress is the
    derivative of the energy, that of a tail correction too. PME is planned again if a cell vector has grown by a tenth
    or halved; a `grid` in the settings stays whatever the cell does.
    """

    implemented_properties = ["energy", "free_energy", "energies", "forces", "stress"]  # noqa: RUF012

    def __init__(self, topology: Topology, settings: Settings, *, device: DeviceLike = "auto", **options: Any) -> None:
        self._model, self._device = Model(topology, settings), device
        super().__init__(**options)

    def set(self, **options: Any) -> dict[str, Any]:
        """It has no parameters of ASE's kind, and refuses any."""
        if options:
            raise TypeError(f"unexpected option {min(options)!r}; those of the energy belong in molkern.Settings")
        return {}

    def _get_name(self) -> str:
        return "molkern"

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = tuple(calculator.all_changes),
    ) -> None:
        """Fills `results`. ASE calls it."""
        super().calculate(atoms, properties, system_changes)
        if self.atoms is None:
            raise ValueError("the calculator has no atoms")
        periodic, positions = self.atoms.pbc, self.atoms.positions
        if periodic.any() and not periodic.all():
            raise ValueError(f"invalid pbc: it is {periodic.tolist()}, but PME needs all three axes or none")
        cell = np.array(self.atoms.cell) if periodic.all() else None
        if cell is None and "stress" in properties:
            raise calculator.PropertyNotImplementedError("an open system has no stress")

        self.results = {}
        plans = self._model.prepare(self._device, cell)
        result = plans.evaluate(positions, cell, by_strain=cell is not None)
        energy = _EV_PER_KCAL_MOL * result.energy
        self.results.update(energy=energy, free_energy=energy, forces=_EV_PER_KCAL_MOL * result.forces)
        if result.by_strain is not None:
            stress = _EV_PER_KCAL_MOL * result.by_strain / self.atoms.get_volume()
            self.results["stress"] = full_3x3_to_voigt_6_stress(stress)
        if "energies" in properties:
            self.results["energies"] = _EV_PER_KCAL_MOL * plans.per_atom(positions, cell).total
