import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import molkern
from support import EXACT, TRICLINIC, Library, dimers, direct_sum, relative_rms


def test_an_open_system_matches_a_direct_sum(device):
    topology, positions = dimers()
    result = molkern.energy(topology, positions, None, molkern.Settings(math.inf), device=device)
    energy, forces = direct_sum(topology, positions)
    assert result.energy.total == pytest.approx(energy, rel=1e-5)
    assert relative_rms(result.forces, forces) < 1e-5
    assert relative_rms(result.virial, positions.T @ forces) < 1e-4


def test_rock_salt_has_its_madelung_constant(device):
    sites = np.stack(np.meshgrid(*[np.arange(6)] * 3), -1).reshape(-1, 3)
    topology, settings = molkern.Topology((-1) ** sites.sum(1)), molkern.Settings(8.0, ewald_tolerance=1e-6)
    energy = molkern.energy(topology, 2.8 * sites, [16.8] * 3, settings, device=device).energy
    assert -energy.total * 2.8 / (108 * molkern.COULOMB_CONSTANT) == pytest.approx(1.747565, rel=1e-5)
    assert energy.lj == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_library_gets_the_bits_of_the_cpu(library, dtype):
    topology, positions = dimers()
    positions = positions.astype(dtype)
    expected = molkern.energy(topology, positions.astype(np.float64), TRICLINIC, EXACT, device="cpu")
    got = molkern.energy(topology, library(positions), library(TRICLINIC), EXACT, device=library.device)
    forces = library.host(got.forces)
    assert forces.dtype == dtype
    assert np.array_equal(forces, expected.forces.astype(dtype))
    assert (got.energy, got.numerics_version) == (expected.energy, molkern.NUMERICS_VERSION)
    assert np.array_equal(got.virial, expected.virial)


def test_pairs_and_pme_add_up_to_the_whole(library):
    topology, positions = dimers()
    whole = molkern.energy(topology, positions, TRICLINIC, EXACT, device="cpu")
    pairs = molkern.Nonbonded(topology, TRICLINIC, EXACT, device=library.device)
    pme = molkern.Pme(np.zeros(128), TRICLINIC, EXACT, device=library.device)
    pme.set_charges(library(topology.charges))
    parts = [plan.compute(library(positions), TRICLINIC, virial=True) for plan in (pairs, pme)]
    assert (parts[0].energy.reciprocal, parts[1].energy.reciprocal) == (0, whole.energy.reciprocal)
    assert sum(part.energy.total for part in parts) == pytest.approx(whole.energy.total, rel=1e-12)
    assert np.array_equal(sum(library.host(part.forces) for part in parts), whole.forces)
    assert np.allclose(parts[0].virial + parts[1].virial, whole.virial, rtol=1e-10)


def test_steps_are_enqueued_and_finished(library):
    topology, positions = dimers()
    plan, reference = (molkern.Evaluator(topology, TRICLINIC, EXACT, device=name) for name in (library.device, "cpu"))
    with pytest.raises(ValueError, match="no step to finish"):
        plan.finish()
    scales = 1 + 0.002 * np.arange(6)
    forces = [plan.enqueue(library(scale * positions), scale * TRICLINIC, energy=True) for scale in scales]
    for scale, got in zip(scales, forces, strict=True):
        expected = reference.compute(scale * positions, scale * TRICLINIC)
        assert np.array_equal(library.host(got), expected.forces)
    assert plan.finish().energy == expected.energy


@pytest.mark.parametrize("name", ["torch-cuda", "cupy-cuda"])
def test_a_refused_step_leaves_those_before_it_to_be_finished(name):
    library, (topology, positions) = Library(name), dimers()
    plan = molkern.Evaluator(topology, TRICLINIC, EXACT, device="cuda")
    expected = plan.compute(library(positions), TRICLINIC).energy
    plan.enqueue(library(positions), TRICLINIC, energy=1)
    with pytest.raises(ValueError, match="too long for the cell"):
        plan.enqueue(library(positions), 0.5 * TRICLINIC)
    assert plan.finish().energy == expected


def test_a_failed_step_raises_by_the_time_it_is_finished(library):
    topology, positions = dimers()
    plan = molkern.Evaluator(topology, TRICLINIC, EXACT, device=library.device)
    expected = library.host(plan.enqueue(library(positions), TRICLINIC))
    clashing = positions.copy()
    clashing[9] = clashing[70]
    with pytest.raises(molkern.ClashError, match="9 and 70 clash") as caught:
        plan.enqueue(library(clashing), TRICLINIC)
        plan.finish()
    assert (caught.value.atoms, caught.value.distance) == ((9, 70), 0)
    assert pickle.loads(pickle.dumps(caught.value)).atoms == (9, 70)
    assert np.array_equal(library.host(plan.compute(library(positions), TRICLINIC).forces), expected)


def test_fast_and_slow_add_up_and_only_what_was_asked_for_is_there():
    topology, positions = dimers()
    plan = molkern.Evaluator(topology, TRICLINIC, EXACT, device="cpu")
    whole, fast, slow = (plan.compute(positions, TRICLINIC, part=part) for part in (None, "fast", "slow"))
    assert relative_rms(fast.forces + slow.forces, whole.forces) < 1e-5
    assert (fast.energy.reciprocal, slow.energy.lj) == (0, 0)
    with pytest.raises(AttributeError, match="pass virial=True"):
        _ = whole.virial
    with pytest.raises(AttributeError, match="pass energy=True"):
        _ = plan.compute(positions, TRICLINIC, energy=False).energy


def test_the_three_forms_of_a_cell_agree():
    topology, positions = dimers(np.diag([17.0, 16.0, 18.0]))
    cells = [np.diag([17.0, 16.0, 18.0]), (17, 16, 18), np.array([17, 16, 18, 90, 90, 90], np.float32)]
    assert len({molkern.energy(topology, positions, cell, EXACT, device="cpu").energy.total for cell in cells}) == 1


def test_a_plan_tells_settings_that_reproduce_it():
    topology, positions = dimers()
    plan = molkern.Evaluator(topology, TRICLINIC, EXACT, device=molkern.Device("cpu", threads=1))
    assert plan.settings.alpha == pytest.approx(math.sqrt(-math.log(1e-3)) / 7)
    assert plan.device == pickle.loads(pickle.dumps(plan.device)) != molkern.Device("cpu")
    assert "1 thread" in plan.device.description
    again = molkern.Evaluator(topology, 1.4 * TRICLINIC, plan.settings, device="cpu")
    assert again.settings == plan.settings
    assert again.compute(positions, TRICLINIC).energy == plan.compute(positions, TRICLINIC).energy


def test_a_table_and_fixed_atoms_reach_the_library():
    r = np.linspace(1, 7, 601)
    pair, settings = [[0, 0, 0], [2.345, 0, 0]], molkern.Settings(7.0)
    for table in (
        molkern.TabulatedPotential(1, 7, (7 - r) ** 2),
        molkern.TabulatedPotential(1, 7, (7 - r) ** 2, 2 * (7 - r)),
    ):
        topology = molkern.Topology([0, 0], tabulated={(0, 0): table})
        result = molkern.energy(topology, pair, None, settings, device="cpu")
        assert (result.energy.total, result.forces[1, 0]) == pytest.approx((4.655**2, 9.31), rel=1e-5)
    assert molkern.energy(replace(topology, fixed=[0, 1]), pair, None, settings, device="cpu").energy.total == 0


def test_a_topology_keeps_its_own_arrays_and_can_be_copied():
    original, positions = dimers()
    charges = original.charges.copy()
    topology = replace(
        original, charges=charges, tabulated={(0, 1): molkern.TabulatedPotential(0.5, 7, [1, 0.5, 0.2, 0.1, 0])}
    )
    charges[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        topology.charges[0] = 1
    copies = [topology, copy.deepcopy(topology), pickle.loads(pickle.dumps(topology))]
    energies = [molkern.energy(each, positions, TRICLINIC, EXACT, device="cpu").energy for each in copies]
    assert energies[0].direct != 0
    assert energies == [energies[0]] * 3


@pytest.mark.parametrize("atoms", [0, 1])
def test_no_pairs_give_no_forces(library, atoms):
    result = molkern.energy(
        molkern.Topology([1.0] * atoms), library(np.ones((atoms, 3))), None, EXACT, device=library.device
    )
    assert result.energy.total == 0
    assert np.array_equal(library.host(result.forces), np.zeros((atoms, 3)))
