"""What a NonbondedForce holds, in molkern's units."""

from dataclasses import replace

import numpy as np
import openmm

from .._settings import Settings
from .._values import Floats, Indices
from ._common import ANGSTROMS_PER_NM, KJ_PER_KCAL, plain, refusal

_UNITS = np.array([1.0, ANGSTROMS_PER_NM, 1 / KJ_PER_KCAL])


def _default(force: openmm.NonbondedForce, name: str) -> float:
    names = [force.getGlobalParameterName(at) for at in range(force.getNumGlobalParameters())]
    if name not in names:
        raise refusal(force, f"an offset by {name!r}, which is not one of its global parameters")
    return float(force.getGlobalParameterDefaultValue(names.index(name)))


def particles(force: openmm.NonbondedForce) -> Floats:
    """Rows of charge, σ and ε."""
    rows = [list(map(plain, force.getParticleParameters(at))) for at in range(force.getNumParticles())]
    values = np.array(rows, float).reshape(-1, 3)
    for at in range(force.getNumParticleParameterOffsets()):
        name, particle, *scales = force.getParticleParameterOffset(at)
        values[particle] += _default(force, name) * np.array(scales)
    values *= _UNITS
    return values


def exceptions(force: openmm.NonbondedForce) -> tuple[Indices, Floats]:
    """The pairs, each with its lower index first, and rows of their product of charges, σ and ε."""
    rows = [list(map(plain, force.getExceptionParameters(at))) for at in range(force.getNumExceptions())]
    values = np.array(rows, float).reshape(-1, 5)
    for at in range(force.getNumExceptionParameterOffsets()):
        name, exception, *scales = force.getExceptionParameterOffset(at)
        values[exception, 2:] += _default(force, name) * np.array(scales)
    return np.sort(values[:, :2].astype(np.int64), axis=1), values[:, 2:] * _UNITS


def electrostatics(force: openmm.NonbondedForce) -> Settings:
    """The settings, but for those of Lennard-Jones."""
    method = force.getNonbondedMethod()
    if method == force.LJPME:
        raise refusal(force, "the method LJPME")
    if not force.getIncludeDirectSpace():
        raise refusal(force, "setIncludeDirectSpace(False)")
    if method == force.NoCutoff:
        return Settings(np.inf)
    cutoff = ANGSTROMS_PER_NM * plain(force.getCutoffDistance())
    if method in (force.CutoffNonPeriodic, force.CutoffPeriodic):
        return Settings(cutoff, reaction_field=force.getReactionFieldDielectric())
    settings = Settings(cutoff, ewald_tolerance=force.getEwaldErrorTolerance())
    alpha, nx, ny, nz = force.getPMEParameters()
    if method == force.PME and plain(alpha) != 0:
        return replace(settings, alpha=plain(alpha) / ANGSTROMS_PER_NM, grid=(nx, ny, nz))
    return settings


def without_interactions(like: openmm.CustomNonbondedForce) -> openmm.NonbondedForce:
    """One that adds nothing to a custom force, and has its name, its cutoff and its exclusions."""
    force = openmm.NonbondedForce()
    force.setName(like.getName())
    # The first three methods have the same numbers in both classes.
    force.setNonbondedMethod(like.getNonbondedMethod())
    force.setCutoffDistance(like.getCutoffDistance())
    for _ in range(like.getNumParticles()):
        force.addParticle(0, 1, 0)
    for at in range(like.getNumExclusions()):
        force.addException(*like.getExclusionParticles(at), 0, 1, 0, True)
    return force
