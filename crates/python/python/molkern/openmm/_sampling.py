"""What a custom force's expression comes to. OpenMM evaluates it, so any way of writing a potential will do."""

import copy
import re

import numpy as np
import openmm

from .._values import Floats
from ._common import ANGSTROMS_PER_NM, KJ_PER_KCAL, plain, refusal

# A potential is Lennard-Jones if it is that at all of these distances, in Å.
_CHECKED = np.geomspace(0.5, 30.0, 96)
_FITTED = (2.0, 6.0)


class Sampler:
    """Gives a force's energy for many sets of parameters at once.

    Each set gets a particle whose energy is its x times the expression, so that its force tells the expression's value.
    """

    def __init__(self, force: openmm.Force, names: list[str], parameters: Floats) -> None:
        # The probe has variables x1, y1, z1 and p1 of its own.
        def renamed(text: str) -> str:
            return re.sub(r"\b([xyzp]\d+)\b", r"given_\1", text)

        probe = openmm.CustomCompoundBondForce(1, f"x1*sampled; sampled={renamed(force.getEnergyFunction())}")
        probe.addGlobalParameter("r", 1.0)
        for at in range(force.getNumGlobalParameters()):
            name, value = force.getGlobalParameterName(at), force.getGlobalParameterDefaultValue(at)
            probe.addGlobalParameter(renamed(name), value)
        for at in range(force.getNumTabulatedFunctions() if isinstance(force, openmm.CustomNonbondedForce) else 0):
            name, function = force.getTabulatedFunctionName(at), force.getTabulatedFunction(at)
            probe.addTabulatedFunction(renamed(name), copy.deepcopy(function))
        for name in names:
            probe.addPerBondParameter(renamed(name))
        system = openmm.System()
        for row in parameters.tolist():
            probe.addBond([system.addParticle(1.0)], row)
        system.addForce(probe)
        try:
            platform = openmm.Platform.getPlatformByName("Reference")
            self._context = openmm.Context(system, openmm.VerletIntegrator(1e-3), platform)
        except openmm.OpenMMException as error:
            raise refusal(force, f"its expression ({error})") from None
        self._context.setPositions(np.ones((len(parameters), 3)))

    def energies(self, r: float) -> Floats:
        """In kcal/mol, at a distance in Å."""
        self._context.setParameter("r", r / ANGSTROMS_PER_NM)
        forces: Floats = plain(self._context.getState(getForces=True).getForces(asNumpy=True))
        return forces[:, 0] / -KJ_PER_KCAL

    def lennard_jones(self, reach: float = np.inf) -> tuple[Floats, Floats]:
        """The a and b of each set. They are NaN unless its energy is a/r¹² − b/r⁶ as far as `reach`."""
        # Times r⁶, it is a straight line in 1/r⁶.
        near, far = (self.energies(r) * r**6 for r in _FITTED)
        with np.errstate(invalid="ignore", over="ignore"):
            a = (near - far) / (_FITTED[0] ** -6 - _FITTED[1] ** -6)
            b = a * _FITTED[1] ** -6 - far
            fits = np.isfinite(a)
            for r in _CHECKED[_CHECKED < reach]:  # noqa: SIM300
                fits &= np.abs(self.energies(r) - (a / r**12 - b / r**6)) <= 1e-9 * (
                    np.abs(a) / r**12 + np.abs(b) / r**6
                )
        return np.where(fits, a, np.nan), np.where(fits, b, np.nan)
