"""Pickles that a release wrote must open in every later one. To add a release's: python test_stored.py"""

import pickle
from pathlib import Path

import numpy as np
import pytest

import molkern

STORED = Path(__file__).parent / "stored"
POSITIONS, CELL = np.array([[0.0, 0, 0], [1, 0, 0], [0, 3, 0], [4, 4, 1]]), [12.0, 13, 14]


def inputs():
    lj = molkern.LennardJones.lorentz_berthelot(sigma=[2, 2, 2.5, 1], epsilon=[0.1, 0.1, 0.2, 0.3])
    table = molkern.TabulatedPotential(0.5, 6, [3, 1, 0.4, 0.1, 0])
    return {
        "topology": molkern.Topology([0.5, -0.5, 1, -1], lj, exclusions=[[0, 1]], tabulated={(2, 2): table}),
        "settings": molkern.Settings(5, switch="force", switch_distance=4, precision="exact"),
        "alchemy": molkern.Alchemy(vanishing=[0], decouple=True),
        "surface": molkern.SurfaceSettings(grid=molkern.Grid((-3, -3, -3), 2.5, (4, 4, 3)), precision="exact"),
        "list": molkern.NeighborList(3.5, True),
        "device": molkern.Device("cpu"),
    }


def results(given):
    system, device = (given["topology"], POSITIONS, CELL, given["settings"]), given["device"]
    surface = molkern.Surface([1.5] * 4, given["surface"], device=device)
    return {
        "energy": molkern.energy(*system, device=device),
        "alchemy": molkern.alchemy(*system, given["alchemy"], 0.25, foreign_lambdas=[0, 1], device=device),
        "groups": molkern.group_energies(*system, [[0, 1], [2]], device=device),
        "atoms": molkern.atom_energies(*system, device=device),
        "rdf": molkern.rdf(POSITIONS, CELL, 6, 3, device=device),
        "mesh": surface.compute(POSITIONS),
        "density": surface.density(POSITIONS),
        "pairs": given["list"].compute(POSITIONS, CELL, True, "ijd"),
    }


def assert_alike(stored, fresh, path):
    """Every public value of a result today, in case one is new."""
    if type(fresh).__module__.startswith("molkern"):
        assert type(stored) is type(fresh), path
        for name in dir(fresh):
            if not name.startswith("_") and name != "numerics_version" and not callable(getattr(fresh, name)):
                assert_alike(getattr(stored, name), getattr(fresh, name), f"{path}.{name}")
    elif fresh is None:
        assert stored is None, path
    else:
        np.testing.assert_allclose(stored, fresh, rtol=1e-5, atol=1e-5, err_msg=path)


@pytest.mark.parametrize("release", ["0.1.0"])
def test_the_pickles_of_a_release_open_and_work(release):
    given, stored = pickle.loads((STORED / f"{release}.pickle").read_bytes())
    again = results(given)
    for name, fresh in results(inputs()).items():
        assert_alike(stored[name], fresh, name)
        assert_alike(again[name], fresh, name)


if __name__ == "__main__":
    (STORED / f"{molkern.__version__}.pickle").write_bytes(pickle.dumps((inputs(), results(inputs()))))
