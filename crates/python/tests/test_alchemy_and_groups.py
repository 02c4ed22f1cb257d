from dataclasses import replace

import numpy as np
import pytest

import molkern
from support import EXACT, TRICLINIC, dimers, relative_rms

TOPOLOGY, POSITIONS = dimers()
PATH = molkern.Alchemy(appearing=[0, 1], vanishing=range(2, 4), soft_core=4.0, electrostatic_start=0.4, lj_end=0.9)


def energy_of(atoms):
    """That of some whole dimers, with the others taken out."""
    kept = np.isin(np.arange(128), atoms)
    lj, one_four = TOPOLOGY.lj, TOPOLOGY.one_four
    scaled = kept[one_four.pairs[:, 0]]
    topology = replace(
        TOPOLOGY,
        charges=TOPOLOGY.charges * kept,
        lj=molkern.LennardJones(np.where(kept, lj.types, 2), np.pad(lj.a, (0, 1)), np.pad(lj.b, (0, 1))),
        one_four=replace(one_four, a=one_four.a * scaled, b=one_four.b * scaled),
    )
    return molkern.energy(topology, POSITIONS, TRICLINIC, EXACT, device="cpu")


def test_the_ends_of_a_path_are_plain_runs(library):
    plan = molkern.AlchemicalEvaluator(TOPOLOGY, TRICLINIC, EXACT, PATH, foreign_lambdas=[0, 1], device=library.device)
    ends = [energy_of(range(2, 128)), energy_of([0, 1, *range(4, 128)])]
    for lambda_, end in enumerate(ends):
        got = plan.compute(library(POSITIONS), TRICLINIC, lambda_)
        assert relative_rms(library.host(got.forces), end.forces) < 1e-5
        assert got.foreign == pytest.approx([end.energy.total for end in ends], rel=1e-5)
    forces = plan.enqueue(library(POSITIONS), TRICLINIC, 1.0, energy=True)
    assert plan.finish().du_dlambda == got.du_dlambda
    assert np.array_equal(library.host(forces), library.host(got.forces))


@pytest.mark.parametrize("decouple", [False, True])
def test_du_dlambda_is_the_slope_of_the_foreign_energies(decouple):
    path, beside = replace(PATH, decouple=decouple), [0.49, 0.51]
    got = molkern.alchemy(TOPOLOGY, POSITIONS, TRICLINIC, EXACT, path, 0.5, foreign_lambdas=beside, device="cpu")
    assert got.du_dlambda.total == pytest.approx((got.foreign[1] - got.foreign[0]) / 0.02, rel=1e-3)
    # Each ramp's slope tells that its setting has arrived.
    other = molkern.alchemy(
        TOPOLOGY, POSITIONS, TRICLINIC, EXACT, replace(path, electrostatic_start=0), 0.5, device="cpu"
    )
    assert other.du_dlambda.appearing_electrostatic == pytest.approx(0.6 * got.du_dlambda.appearing_electrostatic)
    assert other.du_dlambda.vanishing_lj == got.du_dlambda.vanishing_lj


def test_a_matrix_is_differences_of_plain_runs(library):
    a, b = list(range(40)), list(range(40, 90))
    matrix = molkern.group_energies(TOPOLOGY, library(POSITIONS), TRICLINIC, EXACT, [a], [b, a], device=library.device)
    both, only_a, only_b = (energy_of(atoms).energy for atoms in (a + b, a, b))
    assert matrix.lj[0] == pytest.approx([both.lj - only_a.lj - only_b.lj, only_a.lj], abs=1e-4)
    assert matrix.total[0] == pytest.approx([both.total - only_a.total - only_b.total, only_a.total], abs=2e-3)
    square = molkern.group_energies(TOPOLOGY, library(POSITIONS), TRICLINIC, EXACT, [a, b], device=library.device)
    assert np.triu(square.total).sum() == pytest.approx(both.total, rel=1e-5)


def test_atoms_add_up_to_the_total_and_follow_new_charges(library):
    plan = molkern.AtomEnergies(TOPOLOGY, TRICLINIC, EXACT, device=library.device)
    atoms, total = plan.compute(library(POSITIONS), TRICLINIC), energy_of(range(128)).energy
    lj, electrostatic, potential = map(library.host, (atoms.lj, atoms.electrostatic, atoms.potential))
    assert (lj.sum(), electrostatic.sum()) == pytest.approx((total.lj, total.electrostatic), rel=1e-5)
    assert np.array_equal(
        potential, molkern.atom_energies(TOPOLOGY, POSITIONS, TRICLINIC, EXACT, device="cpu").potential
    )
    plan.set_charges(library(-2 * TOPOLOGY.charges))
    assert relative_rms(library.host(plan.compute(library(POSITIONS), TRICLINIC).potential), -2 * potential) < 1e-5


def test_every_plan_takes_new_charges(library):
    charges = np.random.default_rng(1).uniform(-0.5, 0.5, 256).astype(np.float32)
    kinds = [
        (molkern.Evaluator, (), lambda plan: plan.compute(POSITIONS, TRICLINIC).energy),
        (molkern.AlchemicalEvaluator, (PATH,), lambda plan: plan.compute(POSITIONS, TRICLINIC, 0.8).energy),
        (molkern.GroupEnergies, ([range(9)],), lambda plan: plan.compute(POSITIONS, TRICLINIC).total.tolist()),
        (molkern.AtomEnergies, (), lambda plan: plan.compute(POSITIONS, TRICLINIC).total.tolist()),
    ]
    for kind, arguments, result in kinds:
        plan = kind(TOPOLOGY, TRICLINIC, EXACT, *arguments, device=library.device)
        plan.set_charges(library(charges)[::2])
        with pytest.raises(ValueError, match="atom index 5 has an unusable charge"):
            plan.set_charges(library(np.where(np.arange(128) < 5, 0, np.nan)))
        with pytest.raises(ValueError, match=r"charges: the shape is \(128, 1\)"):
            plan.set_charges(library(np.zeros((128, 1))))
        fresh = kind(replace(TOPOLOGY, charges=charges[::2]), TRICLINIC, EXACT, *arguments, device="cpu")
        assert result(plan) == result(fresh)


def test_bad_groups_and_paths_are_refused():
    with pytest.raises(ValueError, match="atom index 1"):
        molkern.GroupEnergies(TOPOLOGY, TRICLINIC, EXACT, [[0, 1], [1, 2]], device="cpu")
    with pytest.raises(ValueError, match="row 0"):
        molkern.GroupEnergies(TOPOLOGY, TRICLINIC, EXACT, [0, 1], device="cpu")
    with pytest.raises(ValueError, match="no atom appears or vanishes"):
        molkern.AlchemicalEvaluator(TOPOLOGY, TRICLINIC, EXACT, molkern.Alchemy(), device="cpu")
    with pytest.raises(ValueError, match="lambda: it is 2"):
        molkern.alchemy(TOPOLOGY, POSITIONS, TRICLINIC, EXACT, PATH, 2, device="cpu")
