import copy
import gzip
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import molkern
from support import data, package, relative_rms

openmm, app, unit = package("openmm"), package("openmm.app"), package("openmm.unit")
from_system = package("molkern.openmm").from_system
SHIPPED = Path(app.__file__).parent / "data"
KCAL = unit.kilocalorie_per_mole


def assert_same_energy(system, positions, device="cpu", tail_tolerance=0.0):
    imported = from_system(system)
    for at, force in enumerate(system.getForces()):
        force.setForceGroup(at in imported.left_out)
    context = openmm.Context(system, openmm.VerletIntegrator(1e-3), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    state = context.getState(getEnergy=True, getForces=True, groups={0})
    got = molkern.energy(
        imported.topology, positions.value_in_unit(unit.angstrom), imported.cell, imported.settings, device=device
    )
    allowed = (
        1e-5 * abs(got.energy.lj) + 3e-6 * abs(got.energy.electrostatic) + tail_tolerance * abs(got.energy.lj_tail)
    )
    assert got.energy.total == pytest.approx(state.getPotentialEnergy().value_in_unit(KCAL), abs=allowed)
    forces = state.getForces(asNumpy=True).value_in_unit(KCAL / unit.angstrom)
    if not any(map(system.isVirtualSite, range(len(forces)))):
        assert relative_rms(got.forces, forces) < 1e-5
    return imported


def nonbonded(system):
    return next(force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))


def with_grid(system):
    """Each program rounds a derived grid in its own way."""
    nonbonded(system).setPMEParameters(3.0, 48, 45, 40)
    return system


@cache
def villin(water):
    """The headpiece, alone or in its water."""
    pdb = app.PDBFile(str(SHIPPED / "test.pdb"))
    modeller = app.Modeller(pdb.topology, pdb.positions)
    if not water:
        modeller.delete([residue for residue in pdb.topology.residues() if residue.name in ("HOH", "Cl")])
    return modeller.topology, np.array(modeller.positions.value_in_unit(unit.nanometer)) * unit.nanometer


def amber(method=app.PME, **options):
    topology, positions = villin(method in (app.PME, app.CutoffPeriodic))
    system = app.ForceField("amber14-all.xml", "amber14/tip3p.xml").createSystem(topology, method, 0.9, **options)
    return with_grid(system), positions


@pytest.mark.parametrize("method", [app.PME, app.CutoffPeriodic, app.CutoffNonPeriodic, app.NoCutoff], ids=str)
def test_amber_with_each_method(device, method):
    system, positions = amber(method, useDispersionCorrection=False)
    imported = assert_same_energy(system, positions, device)
    left_out = {type(system.getForce(at)).__name__ for at in imported.left_out}
    assert left_out == {"HarmonicBondForce", "HarmonicAngleForce", "PeriodicTorsionForce"}


def test_a_switch_and_the_dispersion_correction():
    # OpenMM counts N(N + 1)/2 pairs where molkern counts N²/2.
    system, positions = amber(switchDistance=0.75)
    imported = assert_same_energy(system, positions, tail_tolerance=10 / system.getNumParticles())
    assert (imported.settings.switch, imported.settings.tail_correction) == ("quintic", True)


def test_charmm_with_its_custom_forces():
    topology, positions = villin(False)
    system = app.ForceField("charmm36.xml").createSystem(topology, app.CutoffNonPeriodic, 1.2, switchDistance=1.0)
    assert {"CustomNonbondedForce", "CustomBondForce"} <= {type(force).__name__ for force in system.getForces()}
    assert not assert_same_energy(system, positions).topology.tabulated


def unpacked(path, folder):
    (folder / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    return str(folder / path.stem)


def test_a_psf_with_nbfix(tmp_path):
    pdb, psf, *parameters = (unpacked(path, tmp_path) for path in sorted(data("charmm_ala3_nbfix").glob("*.gz")))
    structure = app.CharmmPsfFile(psf)
    structure.setBox(3.4, 3.4, 3.4)
    system = structure.createSystem(app.CharmmParameterSet(*parameters), app.PME, 1.2, switchDistance=1.0)
    imported = assert_same_energy(
        with_grid(system), app.PDBFile(pdb).getPositions(asNumpy=True), tail_tolerance=10 / 2776
    )
    assert not imported.topology.tabulated


def test_a_prmtop_that_breaks_the_mixing_rule(tmp_path):
    prmtop, coordinates = (unpacked(path, tmp_path) for path in sorted(data("amber_ff14ipq").glob("*.gz")))
    inpcrd = app.AmberInpcrdFile(coordinates)
    system = app.AmberPrmtopFile(prmtop, periodicBoxVectors=inpcrd.boxVectors).createSystem(app.PME, 0.9)
    assert_same_energy(with_grid(system), inpcrd.getPositions(asNumpy=True), tail_tolerance=10 / 2797)


def test_virtual_sites_give_the_energy_and_a_notice():
    pdb = app.PDBFile(str(SHIPPED / "tip4pew.pdb"))
    system = app.ForceField("tip4pew.xml").createSystem(pdb.topology, app.PME, 0.9, useDispersionCorrection=False)
    with pytest.warns(molkern.Notice, match=r"virtual sites \(895\)"):
        assert_same_energy(with_grid(system), pdb.getPositions(asNumpy=True))


def ions(expression=None):
    """27 ions of three kinds, with one 1-4 pair and one exclusion."""
    system, standard = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*(1.5 * np.eye(3)))
    custom = openmm.CustomNonbondedForce(expression or "0")
    custom.addPerParticleParameter("z")
    custom.addGlobalParameter("strength", 0.02)
    for atom in range(27):
        system.addParticle(1)
        standard.addParticle(0.3 * (atom % 3 - 1), 0.3, 0.4)
        custom.addParticle([atom % 3])
    for i, j, *values in [(0, 2, -0.05, 0.3, 0.1), (4, 3, 0, 1, 0)]:
        standard.addException(i, j, *values)
        custom.addExclusion(i, j)
    standard.setUseDispersionCorrection(False)
    standard.setExceptionsUsePeriodicBoundaryConditions(True)
    for force in (standard, custom) if expression else (standard,):
        force.setNonbondedMethod(force.CutoffPeriodic)
        force.setCutoffDistance(0.7)
        force.setUseSwitchingFunction(True)
        force.setSwitchingDistance(0.6)
        system.addForce(force)
    sites = 0.5 * np.indices((3, 3, 3)).reshape(3, -1).T + np.random.default_rng(1).uniform(0, 0.2, (27, 3))
    return system, sites * unit.nanometer


@pytest.mark.parametrize(("expression", "tables"), [("-strength*z1*z2/r^4", 3), ("c*(s^2-s); s=(0.3/r)^6; c=z1+z2", 0)])
def test_other_potentials_become_tables(expression, tables):
    assert len(assert_same_energy(*ions(expression)).topology.tabulated) == tables


def test_a_custom_force_needs_no_nonbonded_force():
    # The potential of Weeks, Chandler and Andersen, whose force is continuous.
    system, positions = ions("step(2^(1/6)*0.45-r)*(4*(s^2-s)+1); s=(0.45/r)^6")
    system.removeForce(0)
    assert not assert_same_energy(system, positions).topology.charges.any()


def test_offsets_take_their_default_values():
    system, positions = ions()
    force = nonbonded(system)
    force.addGlobalParameter("lambda", 0.25)
    force.addParticleParameterOffset("lambda", 2, 0.8, 0.1, 0.4)
    force.addExceptionParameterOffset("lambda", 0, 0.4, 0.2, 0.4)
    assert_same_energy(system, positions)


def test_ewald_is_met_within_its_tolerance():
    system, positions = ions()
    nonbonded(system).setNonbondedMethod(openmm.NonbondedForce.Ewald)
    nonbonded(system).setEwaldErrorTolerance(1e-6)
    assert_same_energy(system, positions)


def custom_bond(expression, i, j):
    force = openmm.CustomBondForce(expression)
    force.addBond(i, j)
    force.setName("Restraint")
    return force


REFUSALS = {
    "LJPME": lambda system, standard, custom: standard.setNonbondedMethod(standard.LJPME),
    "setIncludeDirectSpace": lambda system, standard, custom: standard.setIncludeDirectSpace(False),
    "particles 1 and 2": lambda system, standard, custom: (
        standard.addException(1, 2, 0.1, 1, 0),
        custom.addExclusion(1, 2),
    ),
    "one NonbondedForce": lambda system, standard, custom: system.addForce(copy.deepcopy(standard)),
    "too long for the cell": lambda system, standard, custom: system.setDefaultPeriodicBoxVectors(*np.eye(3)),
    "GBSAOBCForce, DrudeForce": lambda system, *_: [
        system.addForce(kind()) for kind in (openmm.GBSAOBCForce, openmm.DrudeForce)
    ],
    "interaction groups": lambda system, standard, custom: custom.addInteractionGroup([0], [1]),
    "computed values": lambda system, standard, custom: custom.addComputedValue("w", "z"),
    "another cutoff": lambda system, standard, custom: custom.setCutoffDistance(0.65),
    "another switching": lambda system, standard, custom: custom.setSwitchingDistance(0.5),
    r"other exclusions.*\(5, 6\)": lambda system, standard, custom: custom.addExclusion(6, 5),
    "long-range correction for a potential": lambda _, a, b: (
        a.setUseDispersionCorrection(True),
        b.setUseLongRangeCorrection(True),
    ),
    "its expression": lambda system, standard, custom: custom.setEnergyFunction("unknown/r"),
    "a step or a kink, as near 5.": lambda _, a, custom: custom.setEnergyFunction("step(0.55-r)*(0.3/r)^6"),
    "particles are swapped": lambda system, standard, custom: custom.setEnergyFunction("1e-3*z1/r^6"),
    "not finite": lambda system, standard, custom: custom.setEnergyFunction("sqrt(r-0.2)"),
    "CustomBondForce 'Restraint'": lambda system, *_: system.addForce(custom_bond("r^2", 0, 2)),
    "custom bonds": lambda system, *_: system.addForce(custom_bond("1/r^12", 7, 8)),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_what_cannot_be_honoured_is_refused_by_name(name):
    system, _ = ions("z1*z2/r^4")
    REFUSALS[name](system, *system.getForces())
    with pytest.raises(ValueError, match=name):
        from_system(system)


def test_amoeba_is_refused_and_named_forces_can_be_ignored():
    pdb = app.PDBFile(str(SHIPPED / "tip3p.pdb"))
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="AmoebaMultipoleForce"):
        from_system(app.ForceField("amoeba2018.xml").createSystem(pdb.topology))
    system, _ = ions()
    system.addForce(custom_bond("r^2", 0, 2))
    system.addForce(openmm.CustomExternalForce("x"))
    assert from_system(system, ignore=["Restraint", "CustomExternalForce"]).left_out == (1, 2)
