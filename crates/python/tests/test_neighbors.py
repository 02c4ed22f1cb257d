import pickle

import numpy as np
import pytest

import molkern
from support import TRICLINIC, package

RNG = np.random.default_rng(3)
POINTS = RNG.uniform(-1, 2, (150, 3)) @ TRICLINIC


@pytest.fixture
def vesin():
    return package("vesin")


def in_order(i, j, shifts, *others, full=True):
    """vesin's order is its own, and so is the direction of a half list's pairs."""
    if not full:
        i, j, shifts = np.r_[i, j], np.r_[j, i], np.r_[shifts, -shifts]
        others = [np.r_[array, -array if array.ndim == 2 else array] for array in others]
    order = np.lexsort((*shifts.T[::-1], j, i))
    return [array[order] for array in (i, j, shifts, *others)]


@pytest.mark.parametrize("periodic", [True, False, [True, False, True], np.array([False, True, False])])
@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize("cutoff", [4.5, 19.0])
def test_the_pairs_are_those_of_vesin(vesin, periodic, full, cutoff):
    arguments = {"points": POINTS, "box": TRICLINIC, "periodic": periodic, "quantities": "ijSdD"}
    got, expected = (
        module.NeighborList(cutoff=cutoff, full_list=full).compute(**arguments) for module in (molkern, vesin)
    )
    assert len(got[0]) > 0
    assert [(array.shape, array.dtype) for array in got] == [(array.shape, array.dtype) for array in expected]
    for ours, theirs in zip(in_order(*got, full=full), in_order(*expected, full=full), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "options", [{}, {"fixed_n_pairs": 3000}, {"fixed_n_pairs": 9}, {"padded_to": 30}, {"padded_to": 2}]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_types_and_padding_are_those_of_vesin(vesin, options, dtype):
    lists = (module.NeighborList(cutoff=4.5, full_list=True, sorted=True, **options) for module in (molkern, vesin))
    got, expected = (each.compute(POINTS.astype(dtype), TRICLINIC.astype(dtype), True, "ijSdDPn") for each in lists)
    assert [(array.shape, array.dtype) for array in got] == [(array.shape, array.dtype) for array in expected]
    assert got[-1] == expected[-1]
    assert np.array_equal(got[0], expected[0])
    assert np.array_equal(got[1] < 0, expected[1] < 0)
    for ours, theirs in zip(in_order(*got[:-1]), in_order(*expected[:-1]), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_atoms_get_the_list_of_ase():
    ase, neighborlist = package("ase.build"), package("ase.neighborlist")
    for atoms in (ase.bulk("Cu"), ase.fcc111("Al", (2, 2, 3), vacuum=4.0), ase.molecule("C6H6")):
        got, expected = molkern.ase_neighbor_list("ijSd", atoms, 5.0), neighborlist.neighbor_list("ijSd", atoms, 5.0)
        for ours, theirs in zip(got, in_order(*expected), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-12)


@pytest.mark.parametrize("options", [{"skin": 1.0}, {"fixed_n_pairs": 3000}, {"fixed_n_pairs": 9}, {"padded_to": 30}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_library_gets_the_same_list(library, options, dtype):
    ours = molkern.NeighborList(4.5, True, device=library.device if library.name == "numpy" else None, **options)
    calls = [(POINTS, "nj"), (POINTS + 0.01, "DdSPjin"), (POINTS[:40], "niSi"), (POINTS[:1], "Dn"), (POINTS[:0], "Pn")]
    for points, quantities in calls:
        points = points.astype(dtype)
        got = ours.compute(library(points), library(TRICLINIC), library([True, True, False]), quantities)
        expected = molkern.NeighborList(4.5, True, **options).compute(points, TRICLINIC, [1, 1, 0], quantities)
        for array, wanted in zip(map(library.host, got), expected, strict=True):
            assert array.dtype == wanted.dtype
            assert np.array_equal(array, wanted)


def test_a_batch_is_its_systems_one_after_another(library, vesin):
    counts, boxes = [50, 0, 99, 1], TRICLINIC * np.array([0.5, 1, 0.8, 0.2])[:, None, None]
    periodic = np.array([[1, 1, 1], [1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
    got = molkern.NeighborList(4.5, True).compute_batch(library(POINTS), library(boxes), periodic, counts, "sijSd")
    starts, *arrays = map(library.host, got)
    assert starts[-1] == len(arrays[0])
    for at, first in enumerate(np.cumsum([0, *counts[:-1]])):
        points = POINTS[first : first + counts[at]]
        i, j, *rest = vesin.NeighborList(cutoff=4.5, full_list=True).compute(points, boxes[at], periodic[at], "ijSd")
        for ours, theirs in zip(arrays, in_order(i + first, j + first, *rest), strict=True):
            np.testing.assert_allclose(ours[starts[at] : starts[at + 1]], theirs, rtol=1e-12)


def test_a_list_that_many_threads_copy_is_whole(library, vesin):
    water = molkern.salt_water()
    got = molkern.NeighborList(8.0, True, device=library.device).compute(
        library(water.positions), water.cell, True, "ijSD"
    )
    expected = vesin.NeighborList(cutoff=8.0, full_list=True).compute(water.positions, water.cell, True, "ijSD")
    assert len(expected[0]) > 300_000
    for ours, theirs in zip(got, in_order(*expected), strict=True):
        np.testing.assert_allclose(library.host(ours), theirs, rtol=0, atol=1e-12)


def test_a_padded_batch_starts_at_whole_rows():
    starts, i = molkern.NeighborList(4.5, True, padded_to=20).compute_batch(POINTS, None, False, [100, 50], "si")
    assert starts.tolist() == [0, 2000, 3000]
    assert i[2000] == 100


def test_only_results_without_a_copy_are_overwritten():
    search = molkern.NeighborList(4.5, False)
    kept, lent = (search.compute(POINTS, TRICLINIC, True, "D", copy=copy)[0] for copy in (True, False))
    assert np.array_equal(kept, lent)
    assert np.shares_memory(lent, search.compute(-POINTS, TRICLINIC, True, "D", copy=False)[0])
    assert np.array_equal(kept, molkern.neighbors(POINTS, TRICLINIC, 4.5, quantities="D")[0])


def test_the_looser_arguments_of_vesin_and_other_cells_are_taken():
    expected = molkern.NeighborList(4.5, True, fixed_n_pairs=9000).compute(POINTS, 12 * np.eye(3), True, "jd")
    got = molkern.NeighborList(4.5, True, fixed_n_pairs=9e3).compute(POINTS, [12] * 3, np.ones(3), ["j", "d"])
    assert all(map(np.array_equal, got, expected))


def test_a_used_list_can_be_changed_and_pickled():
    search = molkern.NeighborList(3.0, False, skin=-1, n_threads=1)
    search.compute(POINTS, TRICLINIC, True)
    search.cutoff = 4.5
    expected = molkern.neighbors(POINTS, TRICLINIC, 4.5)[1]
    for each in (search, pickle.loads(pickle.dumps(search))):
        assert np.array_equal(each.compute(POINTS, TRICLINIC, True)[1], expected)


def test_mistakes_are_named():
    search = molkern.NeighborList(4.5, True)
    for call, error, message in [
        (lambda: search.compute(POINTS, TRICLINIC, True, "ixj"), ValueError, "'x' is not one of"),
        (lambda: search.compute(POINTS, [9, 9], True), ValueError, r"its shape is \(2,\)"),
        (lambda: search.compute_batch(POINTS, [TRICLINIC] * 3, [1, 0, 1], [50] * 3), ValueError, r"be \(3, 3\)"),
        (lambda: search.compute(POINTS, np.zeros((3, 3)), True), ValueError, "flat"),
        (lambda: search.compute(POINTS, None, True), ValueError, "periodic, but there is no box"),
        (lambda: search.compute(POINTS, TRICLINIC, [True, True]), ValueError, "periodic"),
        (lambda: search.compute(POINTS, TRICLINIC, "ij"), TypeError, "must be booleans"),
        (lambda: search.compute_batch(POINTS, [TRICLINIC], True, [149]), ValueError, "149 atoms, but got 150"),
        (lambda: search.compute_batch(POINTS, [TRICLINIC, 0 * TRICLINIC], True, [149, 1]), ValueError, "in system 1"),
        (lambda: molkern.NeighborList(-1, True).compute(POINTS, None, False), ValueError, "invalid cutoff"),
        (lambda: molkern.NeighborList(4.5, False, padded_to=9), ValueError, "needs a full list"),
        (lambda: molkern.NeighborList(4.5, True, padded_to=2).compute(POINTS, TRICLINIC, True), RuntimeError, "is 2"),
        (
            lambda: molkern.NeighborList(4.5, True, fixed_n_pairs=2).compute(POINTS, TRICLINIC, True),
            RuntimeError,
            "is 2",
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
