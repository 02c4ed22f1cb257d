import copy

import numpy as np
import pytest

import molkern
from molkern import LennardJones, OneFour, Settings, Topology
from support import TRICLINIC, dimers

TOPOLOGY, POSITIONS = dimers()


def plan(cell=TRICLINIC, cutoff=7.0, **settings):
    return molkern.Evaluator(TOPOLOGY, cell, Settings(cutoff, **settings), device="cpu")


CASES = [
    (lambda: plan(cutoff=9.0), ValueError, "the cutoff of 9 Å is too long for the cell"),
    (lambda: plan(cutoff=np.nan), ValueError, "invalid cutoff: it is NaN"),
    (lambda: plan(cutoff="7"), TypeError, "invalid cutoff"),
    (lambda: plan(grid=(22, 24, 24)), ValueError, "24"),
    (lambda: plan(grid=(24, 24)), ValueError, r"PME grid: the shape is \(2,\)"),
    (lambda: plan(order=-1), ValueError, "PME order: it is -1"),
    (lambda: plan(order=4.5), TypeError, "PME order: it is 4.5"),
    (lambda: plan(switch="force"), ValueError, "both `switch` and `switch_distance`"),
    (lambda: plan(switch="soft", switch_distance=6), ValueError, "'soft' is not one of 'charmm'"),
    (lambda: plan(precision="double"), ValueError, "'double' is not one of 'fast'"),
    (lambda: plan(np.zeros((3, 3))), ValueError, "span no volume"),
    (lambda: plan(np.ones(9)), ValueError, r"invalid cell: its shape is \(9,\)"),
    (lambda: plan().compute(POSITIONS, None), ValueError, "no cell was given"),
    (lambda: plan().compute(None, TRICLINIC), TypeError, "must be real numbers"),
    (lambda: plan().compute(POSITIONS, TRICLINIC, part="both"), ValueError, '"both" is not fast or slow'),
    (lambda: copy.copy(plan()), TypeError, "cannot be copied"),
    (lambda: molkern.Alchemy(soft_core=[1, 2]), ValueError, "invalid soft_core"),
    (lambda: molkern.SurfaceSettings(grid=(9, 9, 9)), TypeError, "must be a molkern.Grid"),
    (lambda: plan().set_charges([1.0]), ValueError, "expected charges for 128 atoms, but got 1"),
    (lambda: molkern.Evaluator(TOPOLOGY, None, 7.0), TypeError, "must be a molkern.Settings"),
    (lambda: molkern.Evaluator([1.0], None, Settings(7.0)), TypeError, "must be a molkern.Topology"),
    (lambda: molkern.Pme([1.0], None, Settings(7.0), device="cpu"), ValueError, "PME needs one"),
    (lambda: molkern.Device("gpu"), ValueError, '"gpu" is not auto, cpu, cuda'),
    (lambda: molkern.Device("cuda:99"), RuntimeError, "the cuda:99 backend is unavailable"),
    (lambda: molkern.Device("cpu", threads=0), ValueError, "thread count: it is 0"),
    (lambda: Topology([0, np.inf]), ValueError, "atom index 1 has an unusable charge"),
    (lambda: Topology([0, 0], exclusions=[[0, 2]]), ValueError, "0 and 2 are out of range for 2 atoms"),
    (lambda: Topology([0, 0], exclusions=[[0, -1]]), ValueError, "the index -1 is negative"),
    (lambda: Topology([0, 0], exclusions=[[0.0, 1.0]]), TypeError, "must be integers"),
    (lambda: Topology([0, 0], exclusions=[0, 1]), ValueError, r"must be \(count, 2\)"),
    (lambda: Topology([0, 0], fixed=[True, False]), TypeError, "flatnonzero"),
    (lambda: Topology([0, 0], ([0, 0], [[1]], [[1]])), TypeError, "needs a molkern.LennardJones"),
    (lambda: Topology([0, 0], LennardJones([0, 1], [[1]], [[1]])), ValueError, "atom index 1 has type 1"),
    (lambda: LennardJones([0], [[1, 2], [3, 1]], np.ones((2, 2))), ValueError, "types 0 and 1 have two values"),
    (lambda: LennardJones([0], [[1, 2]], [[1, 2]]), ValueError, r"must be \(1, 1\)"),
    (lambda: LennardJones.lorentz_berthelot([1, 1], [1, -1]), ValueError, "atom index 1"),
    (lambda: OneFour([[0, 1]], [1, 1], 0, 0), ValueError, "1-4 coulomb_scale"),
    (lambda: molkern.salt_water(10**9), ValueError, "above the limit"),
    (lambda: molkern.surface([[0, 0, 0], [9e7] * 3], [1, 1], device="cpu"), MemoryError, "grid"),
]


@pytest.mark.parametrize(("call", "error", "message"), CASES)
def test_mistakes_raise_ordinary_exceptions_that_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_devices_say_why_they_are_unavailable():
    found = {probe.name.partition(":")[0]: probe for probe in molkern.devices()}
    assert list(found) == ["cpu", "cuda", "hip"]
    assert found["cpu"].is_available
    for probe in found.values():
        assert probe.is_available != ("unavailable" in probe.description)
        assert "built without" not in probe.description
