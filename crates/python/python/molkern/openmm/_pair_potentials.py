"""Adds up the Lennard-Jones of a NonbondedForce and the potentials of CustomNonbondedForces, by pair of types."""

from dataclasses import dataclass, replace

import numpy as np
import openmm

from .._settings import Settings
from .._topology import LennardJones, TabulatedPotential
from .._values import Floats, Indices
from ._common import ANGSTROMS_PER_NM, label, plain, refusal
from ._sampling import Sampler

# Each pair of types is sampled.
_MAX_CUSTOM_TYPES = 1000
_TABLE_START = 0.5
_TABLE_SPACING = 0.005
_MAX_TABLE_POINTS = 2**24
_NO_CORRECTION = "; turn off setUseDispersionCorrection and setUseLongRangeCorrection"


@dataclass(frozen=True)
class _Truncation:
    """How a force's potential ends. molkern has one way for all."""

    switch_distance: float | None
    long_range_correction: bool

    @classmethod
    def of(cls, force: openmm.Force) -> "_Truncation":
        switches = force.getNonbondedMethod() != force.NoCutoff and force.getUseSwitchingFunction()
        is_custom = isinstance(force, openmm.CustomNonbondedForce)
        corrects = force.getUseLongRangeCorrection() if is_custom else force.getUseDispersionCorrection()
        distance = round(ANGSTROMS_PER_NM * plain(force.getSwitchingDistance()), 10) if switches else None
        return cls(distance, bool(corrects and force.usesPeriodicBoundaryConditions()))


def _check(
    force: openmm.CustomNonbondedForce, standard: openmm.NonbondedForce, cutoff: float, excluded: Indices
) -> None:
    if force.getNumInteractionGroups():
        raise refusal(force, "interaction groups")
    if force.getNumComputedValues():
        raise refusal(force, "computed values")
    own = (
        np.inf if force.getNonbondedMethod() == force.NoCutoff else ANGSTROMS_PER_NM * plain(force.getCutoffDistance())
    )
    is_alike = force.usesPeriodicBoundaryConditions() == standard.usesPeriodicBoundaryConditions()
    if not is_alike or not np.isclose(own, cutoff, rtol=1e-12):
        raise refusal(force, "another cutoff or periodicity than the NonbondedForce's")
    pairs = {tuple(sorted(force.getExclusionParticles(at))) for at in range(force.getNumExclusions())}
    for pair in sorted(pairs ^ set(map(tuple, excluded.tolist())))[:1]:
        raise refusal(force, f"other exclusions than the NonbondedForce's exceptions, as for particles {pair}")


def _parameters(force: openmm.CustomNonbondedForce) -> Floats:
    rows = [force.getParticleParameters(at) for at in range(force.getNumParticles())]
    return np.array(rows, float).reshape(len(rows), force.getNumPerParticleParameters())


def _sampler(force: openmm.CustomNonbondedForce, of_types: Floats, pairs: Indices) -> Sampler:
    names = [force.getPerParticleParameterName(at) for at in range(force.getNumPerParticleParameters())]
    names = [name + end for end in "12" for name in names]
    return Sampler(force, names, np.hstack([of_types[pairs[:, 0]], of_types[pairs[:, 1]]]))


def _fit(force: openmm.CustomNonbondedForce, of_types: Floats, pairs: Indices, cutoff: float) -> tuple[Floats, Floats]:
    sampler, swapped = (_sampler(force, of_types, order) for order in (pairs, pairs[:, ::-1]))
    for r in (1.3, 2.9, 5.7):
        if not np.allclose(sampler.energies(r), swapped.energies(r), rtol=1e-9, atol=1e-12, equal_nan=True):
            raise refusal(force, "a potential that changes when its two particles are swapped")
    return sampler.lennard_jones(cutoff)


def combine(
    standard: openmm.NonbondedForce,
    sigma_epsilon: Floats,
    customs: list[openmm.CustomNonbondedForce],
    excluded: Indices,
    settings: Settings,
) -> tuple[LennardJones, dict[tuple[int, int], TabulatedPotential], Settings]:
    """What is not Lennard-Jones becomes tables. The settings gain the switch and the tail correction."""
    for force in customs:
        _check(force, standard, settings.cutoff, excluded)
    first, *others = [standard, *customs] if sigma_epsilon[:, 1].any() or not customs else customs
    end = _Truncation.of(first)
    for force in others:
        if _Truncation.of(force) != end:
            remedy = _NO_CORRECTION if _Truncation.of(force).switch_distance == end.switch_distance else ""
            raise refusal(
                force, f"another switching function or long-range correction than that of the {label(first)}" + remedy
            )
    settings = replace(settings, tail_correction=end.long_range_correction)
    if end.switch_distance is not None:
        settings = replace(settings, switch="quintic", switch_distance=end.switch_distance)

    # A σ without an ε tells no types apart.
    mixed = LennardJones.lorentz_berthelot(sigma_epsilon[:, 0] * (sigma_epsilon[:, 1] != 0), sigma_epsilon[:, 1])
    if not customs:
        return mixed, {}, settings
    parameters = [_parameters(force) for force in customs]
    rows = np.hstack([mixed.types[:, None], *parameters])
    _, examples, types = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if len(examples) > _MAX_CUSTOM_TYPES:
        raise refusal(customs[0], f"{len(examples)} kinds of particle; the limit is {_MAX_CUSTOM_TYPES}")
    pairs = np.stack(np.triu_indices(len(examples)), axis=1)
    own = tuple(mixed.types[examples][pairs].T)
    of_types = [(force, values[examples]) for force, values in zip(customs, parameters, strict=True)]
    fits = [_fit(force, values, pairs, settings.cutoff) for force, values in of_types]
    a, b = np.sum([(mixed.a[own], mixed.b[own]), *fits], axis=0)

    tables, rest = {}, np.isnan(a)
    if rest.any():
        culprit = next(force for force, fit in zip(customs, fits, strict=True) if np.isnan(fit[0]).any())
        r = _table_distances(culprit, settings, int(rest.sum()))
        energies = np.outer(mixed.a[own][rest], r**-12) - np.outer(mixed.b[own][rest], r**-6)
        for force, values in of_types:
            sampler = _sampler(force, values, pairs[rest])
            energies += np.stack([sampler.energies(distance) for distance in r], axis=1)
        _check_table(culprit, r, energies)
        if end.switch_distance is not None:
            t = np.clip((r - end.switch_distance) / (settings.cutoff - end.switch_distance), 0, 1)
            energies *= 1 - t**3 * (10 - 15 * t + 6 * t**2)
        tables = {
            (i, j): TabulatedPotential(r[0], r[-1], row)
            for (i, j), row in zip(pairs[rest].tolist(), energies, strict=True)
        }

    squares = np.zeros((2, len(examples), len(examples)))
    squares[:, pairs[:, 0], pairs[:, 1]] = squares[:, pairs[:, 1], pairs[:, 0]] = np.nan_to_num([a, b])
    return LennardJones(types.reshape(-1), *squares), tables, settings


def _table_distances(force: openmm.CustomNonbondedForce, settings: Settings, tables: int) -> Floats:
    if settings.tail_correction:
        raise refusal(force, f"a long-range correction for a potential that is not Lennard-Jones{_NO_CORRECTION}")
    if settings.cutoff == np.inf:
        raise refusal(force, "NoCutoff for a potential that is not Lennard-Jones")
    points = int((settings.cutoff - _TABLE_START) / _TABLE_SPACING) + 1
    if points < 2 or points * tables > _MAX_TABLE_POINTS:
        raise refusal(force, f"{tables} pairs of types that are not Lennard-Jones, at this cutoff")
    return np.linspace(_TABLE_START, settings.cutoff, points)


def _check_table(force: openmm.CustomNonbondedForce, r: Floats, energies: Floats) -> None:
    if not np.isfinite(energies).all():
        raise refusal(force, f"a potential that is not finite from {_TABLE_START} Å to the cutoff")
    # A table's cubics would turn a step into a huge force. No pair gets as high as 1,000 kcal/mol.
    size = np.abs(energies[:, 2:-2])
    is_rough = (np.abs(np.diff(energies, 4)) > 1e-4 * (1 + size)) & (size < 1e3)
    for _, point in np.argwhere(is_rough)[:1]:
        raise refusal(force, f"a potential with a step or a kink, as near {r[point + 2]:.2f} Å")
