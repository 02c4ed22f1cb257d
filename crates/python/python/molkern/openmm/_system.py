"""Turns a System's nonbonded forces into a topology and its settings."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import openmm

from .._files import Notice
from .._settings import Settings
from .._topology import OneFour, Topology, native_topology
from .._values import Floats, Indices
from . import _pair_potentials, _standard
from ._common import ANGSTROMS_PER_NM, label, plain, refusal
from ._sampling import Sampler

_BONDED = {
    "CMAPTorsionForce",
    "CustomAngleForce",
    "CustomTorsionForce",
    "HarmonicAngleForce",
    "HarmonicBondForce",
    "PeriodicTorsionForce",
    "RBTorsionForce",
}
_WITHOUT_ENERGY = {
    "AndersenThermostat",
    "CMMotionRemover",
    "MonteCarloAnisotropicBarostat",
    "MonteCarloBarostat",
    "MonteCarloFlexibleBarostat",
    "MonteCarloMembraneBarostat",
}
_HINT = "; pass its name in `ignore` to leave it out"


@dataclass(frozen=True, eq=False)
class NonbondedSystem:
    """The nonbonded part of an OpenMM `System`, in Å, kcal/mol and e.

    - `topology`: its charges, pair potentials and exceptions.
    - `settings`: its cutoff, its method and their options.
    - `cell`: the System's default box, or `None` if its forces are not periodic.
    - `left_out`: the indices of the System's forces whose energy it lacks: the bonded ones, and those that were
      ignored.
    """

    topology: Topology
    settings: Settings
    cell: Floats | None
    left_out: tuple[int, ...]


def from_system(system: openmm.System, *, ignore: Iterable[str] = ()) -> NonbondedSystem:
    """Takes the NonbondedForce, any CustomNonbondedForces, and CustomBondForces that are Lennard-Jones of 1-4 pairs.

    Bonds, angles and torsions are left out. Any other force, or an option that molkern cannot honour, raises a
    `ValueError` that names it. `ignore` has the names or class names of forces to leave out as well. Global parameters
    have their default values.
    """
    forces, left_out = _sort(system, {ignore} if isinstance(ignore, str) else set(ignore))
    standard = forces["NonbondedForce"][0]
    particles, (pairs, exceptions) = _standard.particles(standard), _standard.exceptions(standard)
    settings = _standard.electrostatics(standard)
    customs = forces["CustomNonbondedForce"]
    lj, tables, settings = _pair_potentials.combine(standard, particles[:, 1:], customs, pairs, settings)
    one_four = _one_four(standard, particles[:, 0], pairs, exceptions, forces["CustomBondForce"])
    topology = Topology(particles[:, 0], lj, exclusions=pairs, one_four=one_four, tabulated=tables)

    cell = None
    if standard.usesPeriodicBoundaryConditions():
        cell = ANGSTROMS_PER_NM * np.array([plain(vector) for vector in system.getDefaultPeriodicBoxVectors()])
    try:
        native_topology(topology).tail(cell, settings)
    except ValueError as error:
        raise ValueError(f"{label(standard)}: {error}") from None
    if sites := sum(map(system.isVirtualSite, range(system.getNumParticles()))):
        warnings.warn(
            f"the virtual sites ({sites}) count as atoms: they stay where the coordinates put them, and their forces "
            "are not passed to the atoms that carry them",
            Notice,
            stacklevel=2,
        )
    return NonbondedSystem(topology, settings, cell, tuple(left_out))


def _sort(system: openmm.System, ignored: set[str]) -> tuple[dict[str, list[openmm.Force]], list[int]]:
    """The forces to take, by class, and the indices of those to leave out."""
    taken: dict[str, list[openmm.Force]] = {"NonbondedForce": [], "CustomNonbondedForce": [], "CustomBondForce": []}
    left_out, unknown = [], []
    for at, force in enumerate(system.getForces()):
        kind = type(force).__name__
        if kind in _BONDED or ignored & {kind, force.getName()}:
            left_out.append(at)
        elif kind in taken:
            taken[kind].append(force)
        elif kind not in _WITHOUT_ENERGY:
            unknown.append(label(force))
    if unknown:
        raise ValueError(f"molkern does not support {', '.join(dict.fromkeys(unknown))}{_HINT}")
    if taken["CustomNonbondedForce"] and not taken["NonbondedForce"]:
        taken["NonbondedForce"].append(_standard.without_interactions(taken["CustomNonbondedForce"][0]))
    if len(taken["NonbondedForce"]) != 1:
        raise ValueError(f"molkern needs one NonbondedForce, but the system has {len(taken['NonbondedForce'])}")
    for force in taken["NonbondedForce"] + taken["CustomNonbondedForce"]:
        if force.getNumParticles() != system.getNumParticles():
            counts = f"it has {force.getNumParticles()} particles, but the system has {system.getNumParticles()}"
            raise ValueError(f"{label(force)}: {counts}")
    return taken, left_out


def _one_four(
    standard: openmm.NonbondedForce, charges: Floats, pairs: Indices, exceptions: Floats, bonds: list[openmm.Force]
) -> OneFour:
    """The exceptions that are more than exclusions."""
    product, sigma, epsilon = exceptions.T
    a, b = 4 * epsilon * sigma**12, 4 * epsilon * sigma**6
    places = {(i, j): at for at, (i, j) in enumerate(pairs.tolist())} if bonds else {}
    for force in bonds:
        given = [force.getBondParameters(at) for at in range(force.getNumBonds())]
        if not given:
            continue
        names = [force.getPerBondParameterName(at) for at in range(force.getNumPerBondParameters())]
        parameters = np.array([bond[2] for bond in given], float).reshape(len(given), len(names))
        distinct, kinds = np.unique(parameters, axis=0, return_inverse=True)
        fit = [values[kinds.reshape(-1)] for values in Sampler(force, names, distinct).lennard_jones()]
        at = np.array([places.get((min(i, j), max(i, j)), -1) for i, j, _ in given])
        if np.isnan(fit[0]).any() or at.min() < 0:
            raise refusal(force, f"custom bonds, but for Lennard-Jones between the particles of an exception{_HINT}")
        np.add.at(a, at, fit[0])
        np.add.at(b, at, fit[1])

    plain_product = charges[pairs].prod(axis=1)
    is_charged = plain_product != 0
    for i, j in pairs[(product != 0) & ~is_charged][:1]:
        raise refusal(standard, f"a charge product for particles {i} and {j}, one of which has no charge")
    scale = product / np.where(is_charged, plain_product, 1)
    # An uncharged pair's scale shows only if the charges are replaced. That of the others is the best guess.
    scale[~is_charged] = np.median(scale[product != 0]) if product.any() else 0
    acts = (product != 0) | (a != 0) | (b != 0)
    return OneFour(pairs[acts], scale[acts], a[acts], b[acts])
