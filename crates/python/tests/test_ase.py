from dataclasses import replace

import numpy as np
import pytest

import molkern
from support import TRICLINIC, dimers, package, relative_rms

ase = package("ase")
Calculator = package("molkern.ase").Calculator
KCAL_MOL = ase.units.kcal / ase.units.mol


def test_argon_matches_the_lennard_jones_of_ase(device):
    atoms = package("ase.build").bulk("Ar", "fcc", 5.3).repeat(6)
    atoms.rattle(0.15, seed=1)
    atoms.set_cell(atoms.cell @ [[1, 0.02, 0.05], [0, 1.01, -0.03], [0, 0, 0.98]], scale_atoms=True)
    theirs = atoms.copy()
    theirs.calc = package("ase.calculators.lj").LennardJones(sigma=3.4, epsilon=0.0104, rc=8.0, ro=6.5, smooth=True)
    lj = molkern.LennardJones.lorentz_berthelot([3.4] * 216, [0.0104 / KCAL_MOL] * 216)
    settings = molkern.Settings(8.0, switch="charmm", switch_distance=6.5)
    atoms.calc = Calculator(molkern.Topology(np.zeros(216), lj), settings, device=device)
    assert atoms.get_potential_energy() == pytest.approx(theirs.get_potential_energy(), rel=1e-5)
    assert relative_rms(atoms.get_forces(), theirs.get_forces()) < 1e-5
    assert relative_rms(atoms.get_stress(), theirs.get_stress()) < 1e-4
    assert relative_rms(atoms.get_potential_energies(), theirs.get_potential_energies()) < 3e-5


def test_two_charges_have_the_energy_of_ases_units():
    atoms = ase.Atoms("NaCl", [[0, 0, 0], [3, 0, 0]])
    atoms.calc = Calculator(molkern.Topology([1, -1]), molkern.Settings(np.inf), device="cpu")
    assert atoms.get_potential_energy() == pytest.approx(-ase.units.Hartree * ase.units.Bohr / 3, rel=1e-6)
    with pytest.raises(NotImplementedError, match="open system has no stress"):
        atoms.get_stress()


def charged_fluid():
    topology, positions = dimers()
    settings = molkern.Settings(7.5, switch="force", switch_distance=6.0, ewald_tolerance=1e-6, tail_correction=True)
    return ase.Atoms(
        "C128", positions, cell=TRICLINIC, pbc=True, calculator=Calculator(topology, settings, device="cpu")
    )


def test_the_stress_of_pme_matches_ases_finite_differences():
    atoms = charged_fluid()
    numerical = package("ase.calculators.fd").calculate_numerical_stress(atoms, eps=2e-3)
    assert relative_rms(atoms.get_stress(), numerical) < 1e-3


def test_an_optimiser_relaxes_rock_salt_to_the_analytic_lattice(tmp_path):
    atoms = package("ase.build").bulk("NaCl", "rocksalt", 6.0, cubic=True).repeat(3)
    is_sodium = atoms.numbers == 11
    # Only the six nearest neighbours repel to speak of: dE/dr = 0 gives r¹¹ = 72a/(Mk), within 0.1%.
    a = 2.8**11 * 1.747565 * molkern.COULOMB_CONSTANT / 72
    lj = molkern.LennardJones(is_sodium.astype(int), [[0, a], [a, 0]], np.zeros((2, 2)))
    atoms.calc = Calculator(molkern.Topology(2.0 * is_sodium - 1, lj), molkern.Settings(7.0, ewald_tolerance=1e-5))
    relaxing = package("ase.filters").FrechetCellFilter(atoms)
    assert package("ase.optimize").FIRE(relaxing, logfile=None, trajectory=str(tmp_path / "a.traj")).run(2e-3, 200)
    assert atoms.cell.lengths() / 6 == pytest.approx(2.8, rel=1e-3)


def test_what_it_cannot_do_is_refused():
    atoms = charged_fluid()
    atoms.pbc = [True, True, False]
    with pytest.raises(ValueError, match="all three axes or none"):
        atoms.get_forces()
    atoms.pbc = True
    del atoms[0]
    with pytest.raises(ValueError, match="128 atoms, but got 127"):
        atoms.get_forces()
    with pytest.raises(ValueError, match="fixed atoms"):
        Calculator(replace(dimers()[0], fixed=[0]), molkern.Settings(7.0))
    with pytest.raises(TypeError, match="'cutoff'"):
        Calculator(dimers()[0], molkern.Settings(7.0), cutoff=5)
    with pytest.raises(TypeError, match="'cutoff'"):
        atoms.calc.set(cutoff=5)
