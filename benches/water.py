"""Equilibrates small cubes of rigid TIP3P water, with or without NaCl, in OpenMM."""

import numpy as np
import openmm as mm

from systems import Floats

# Mass, charge, σ in nm and ε in kJ/mol. The ions are Joung and Cheatham's for TIP3P.
OXYGEN = (15.9994, -0.834, 0.315075, 0.635968)
HYDROGEN = (1.008, 0.417, 0.1, 0.0)
SODIUM = (22.9898, 1.0, 0.243928, 0.365846)
CHLORIDE = (35.453, -1.0, 0.447766, 0.148913)
OH_LENGTH, HOH_ANGLE = 0.09572, np.radians(104.52)


def equilibrate(waters: int, ion_pairs: int, edge: float, picoseconds: float) -> tuple[mm.System, Floats]:
    """Returns the OpenMM system and its positions in Å at 300 K: whole waters (O, H, H), then Na+, then Cl-."""
    system = build_system(waters, ion_pairs, edge / 10)
    integrator = mm.LangevinMiddleIntegrator(300, 100, 0.0005)
    integrator.setRandomNumberSeed(1)
    context = mm.Context(system, integrator, mm.Platform.getPlatformByName("CPU"), {"Threads": "1"})
    context.setPositions(lattice(waters, 2 * ion_pairs, edge / 10))
    # Short, heavily damped steps take the heat out of the lattice.
    integrator.step(400)
    integrator.setStepSize(0.002)
    integrator.setFriction(3)
    integrator.step(round(picoseconds / 0.002))
    state = context.getState(getPositions=True, enforcePeriodicBox=True)
    return system, np.array(state.getPositions(asNumpy=True).value_in_unit(mm.unit.angstrom))


def build_system(waters: int, ion_pairs: int, edge_nm: float) -> mm.System:
    system, force = mm.System(), mm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*np.eye(3) * edge_nm)
    for mass, *parameters in waters * [OXYGEN, HYDROGEN, HYDROGEN] + ion_pairs * [SODIUM] + ion_pairs * [CHLORIDE]:
        system.addParticle(mass)
        force.addParticle(*parameters)
    hh_length = 2 * OH_LENGTH * np.sin(HOH_ANGLE / 2)
    for oxygen in range(0, 3 * waters, 3):
        for a, b, length in (0, 1, OH_LENGTH), (0, 2, OH_LENGTH), (1, 2, hh_length):
            system.addConstraint(oxygen + a, oxygen + b, length)
            force.addException(oxygen + a, oxygen + b, 0, 0.1, 0)
    force.setNonbondedMethod(force.PME)
    force.setCutoffDistance(0.9)
    system.addForce(force)
    return system


def lattice(waters: int, ions: int, edge_nm: float) -> Floats:
    """Randomly turned waters, and ions, on random sites of a cubic lattice; in nm."""
    random = np.random.default_rng(1)
    per_axis = int(np.ceil(np.cbrt(waters + ions) - 1e-9))
    sites = (random.permutation(np.indices((per_axis,) * 3).reshape(3, -1).T) + 0.5) * edge_nm / per_axis
    shape = OH_LENGTH * np.array([[0, 0, 0], [1, 0, 0], [np.cos(HOH_ANGLE), np.sin(HOH_ANGLE), 0]])
    turns = np.linalg.qr(random.normal(size=(waters, 3, 3))).Q
    molecules = sites[:waters, None] + shape @ turns
    return np.concatenate([molecules.reshape(-1, 3), sites[waters : waters + ions]])
