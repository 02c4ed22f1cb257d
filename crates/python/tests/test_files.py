import json
import os
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pytest

import molkern
from support import REPOSITORY, data, relative_rms

XYZ = '3\nLattice="9 0 0 0 9 0 0 0 {0}"\nO 0 0 0\nH {0} 1 0\nNa 4 4 4\n'


@pytest.fixture
def run(tmp_path):
    (tmp_path / "run.xyz").write_text("".join(XYZ.format(edge) for edge in (9, 10, 13)))
    return tmp_path / "run.xyz"


def test_labels_frames_and_selections(run):
    system = molkern.load(run)
    assert (system.atoms, system.count_frames(), system.elements.tolist()) == (3, 3, ["O", "H", "Na"])
    assert system.radii.tolist() == [1.52, 1.2, 2.27]
    assert np.isnan(system.charges).all()
    frames = list(system.frames(None, None, -2))
    assert [(frame.index, frame.positions[1, 0], frame.cell[2, 2]) for frame in frames] == [(2, 13, 13), (0, 9, 9)]
    assert [system.select("within 2 of element O", frame).tolist() for frame in frames] == [[0], [0, 1]]
    assert molkern.load(run, cell=None).cell is None
    assert pickle.loads(pickle.dumps(molkern.load(run, cell=[5, 6, 7]))).cell[1, 1] == 6


def test_what_is_missing_is_named(run):
    system = molkern.load(run)
    with pytest.raises(ValueError, match="no topology was given"):
        _ = system.topology
    with pytest.raises(ValueError, match="did you mean `resname`"):
        system.select("resnme SOL")
    with pytest.raises(ValueError, match="element C"):
        system.select("element C")
    with pytest.raises(ValueError, match="nothing to tell molecules by"):
        _ = system.molecules
    with pytest.raises(FileNotFoundError, match=r"none\.pdb"):
        molkern.load(run.with_name("none.pdb"))
    os.mkfifo(run.with_name("pipe"))
    with pytest.raises(ValueError, match="is a pipe"):
        molkern.load(run.with_name("pipe"))


def test_a_cut_file_gives_its_whole_frames_and_a_notice(run):
    run.write_text(run.read_text()[:-20])
    with pytest.warns(molkern.Notice, match=r"run\.xyz"):
        assert len(list(molkern.load(run).frames())) == 2


@pytest.mark.parametrize(("case", "form"), [("amber_tz2_truncoct", "truncated"), ("charmm_ala3_nbfix", "force_switch")])
def test_reference_energies_and_forces(device, case, form):
    folder = data(case)
    expected = json.loads((folder / "expected.json").read_text())
    with warnings.catch_warnings(action="ignore", category=molkern.Notice):
        system = molkern.load(*sorted(folder.glob("*.gz")))
        settings = replace(system.settings, **expected["elec_production"]["settings"])
    result = molkern.energy(system.topology, system.positions, system.cell, settings, device=device)
    assert result.energy.lj == pytest.approx(expected["lj"][form]["total"], rel=1e-5)
    assert result.energy.electrostatic == pytest.approx(expected["elec_production"]["total"], rel=3e-6)
    forces = np.load(folder / f"forces_lj_{form}.npy") + np.load(folder / "forces_elec_production.npy")
    assert relative_rms(result.forces, forces) < 1e-5
    assert system.residues[-1] >= system.molecules[-1] > 900


def test_a_reference_surface(device):
    folder = data("surface_4lzt")
    expected = json.loads((folder / "expected.json").read_text())["surfaces"][0]["grids"][1]
    with warnings.catch_warnings(action="ignore", category=molkern.Notice):
        system = molkern.load(folder / "4lzt.pdb.gz")
        atoms = system.select("not water")
    settings = molkern.SurfaceSettings(spacing=expected["spacing"])
    mesh = molkern.surface(system.positions[atoms], system.radii[atoms], settings, device=device)
    assert (mesh.area, mesh.volume) == pytest.approx((expected["area"], expected["volume"]), rel=3e-3)


def test_an_open_system_gets_all_pairs_as_in_the_program(tmp_path):
    ions = tmp_path / "ions.xyz"
    ions.write_text("2\n\nSOD 0 0 0\nCLA 20 0 0\n")
    prmtop = REPOSITORY / "crates/cli/tests/program/fixtures/ions.prmtop"
    system = molkern.load(prmtop, ions, cell=None)
    energy = molkern.energy(system.topology, system.positions, None, system.settings, device="cpu").energy
    assert energy.electrostatic == pytest.approx(-molkern.COULOMB_CONSTANT / 20, rel=1e-5)
    assert molkern.load(prmtop, ions, cell=[50] * 3).settings == molkern.Settings(9)


def test_a_slab_is_refused_with_advice_in_python_terms(tmp_path):
    (tmp_path / "slab.xyz").write_text('1\nLattice="9 0 0 0 9 0 0 0 9" pbc="T T F"\nC 0 0 0\n')
    with pytest.raises(ValueError, match=r"open along c.*\(cell=\).*\(cell=None\)"):
        _ = molkern.load(tmp_path / "slab.xyz").positions
