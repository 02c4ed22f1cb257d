import gc

import numpy as np
import pytest

import molkern
from support import EXACT, TRICLINIC, Library, dimers, package

TOPOLOGY, POSITIONS = dimers()


def plan_on(device):
    return molkern.Evaluator(TOPOLOGY, TRICLINIC, EXACT, device=device)


def forces_of(positions):
    return plan_on("cpu").compute(np.array(positions, np.float64), TRICLINIC).forces


def views(library, values):
    """The same values with several strides."""
    wide = np.full((2 * len(values), 7), np.nan, values.dtype)
    wide[::2, 1::2] = values
    yield library(wide)[::2, 1::2]
    yield library(values.T.copy()).T
    if library.name != "torch":
        yield library(values[::-1, ::-1].copy())[::-1, ::-1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_strides_are_read(library, dtype):
    plan, values = plan_on(library.device), POSITIONS.astype(dtype)
    for view in views(library, values):
        assert np.array_equal(library.host(plan.compute(view, TRICLINIC).forces), forces_of(values).astype(dtype))


def test_out_takes_any_strides_and_either_type(library):
    plan, positions = plan_on(library.device), library(POSITIONS)
    if library.name == "jax":
        with pytest.raises(TypeError, match="cannot be written to"):
            plan.compute(positions, TRICLINIC, out=positions)
        return
    wide, expected = library(np.full((128, 7), 5, np.float32)), np.full((128, 7), 5, np.float32)
    out, expected[:, 1::2] = wide[:, 1::2], forces_of(POSITIONS)
    assert plan.compute(positions, TRICLINIC, out=out).forces is out
    assert np.array_equal(library.host(wide), expected)
    plan.compute(positions, TRICLINIC, out=positions)
    assert np.array_equal(library.host(positions), forces_of(POSITIONS))


def test_an_unsuitable_out_is_refused():
    plan, read_only = plan_on("cpu"), np.zeros((128, 3))
    read_only.flags.writeable = False
    for out, error, message in [
        (np.zeros((127, 3)), ValueError, "127 rows"),
        (np.zeros((128, 3), int), TypeError, "float32 or float64"),
        (np.zeros((128, 3), ">f8"), TypeError, "float32 or float64"),
        (read_only, ValueError, "read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(3), (128, 3), (0, 8)), ValueError, "overlap"),
        ([[0.0] * 3] * 128, TypeError, "it is a list"),
    ]:
        with pytest.raises(error, match=f"invalid out: .*{message}"):
            plan.compute(POSITIONS, TRICLINIC, out=out)


def test_whatever_numpy_takes_for_numbers_will_do():
    plan, whole = plan_on("cpu"), np.round(4 * POSITIONS)
    packed = np.zeros(128, [("flag", "u1"), ("at", "f8", 3)])
    packed["at"] = whole
    read_only = whole.copy()
    read_only.flags.writeable = False
    expected = plan.compute(whole, 4 * TRICLINIC).forces
    for positions in (
        whole.tolist(),
        whole.astype(int),
        whole.astype(">f8"),
        whole.astype("f2"),
        packed["at"],
        read_only,
    ):
        assert np.array_equal(plan.compute(positions, 4 * TRICLINIC).forces, expected)


def test_integers_and_repeated_elements_are_read(library):
    row = library(np.array([[1, 2, 3]]))
    repeated = library(np.array([[1.0, 2.0, 3.0]]))
    repeated = repeated.expand(3, 3) if library.name == "torch" else repeated[[0, 0, 0], :]
    assert len(molkern.neighbors(row, None, 1.0, quantities="d")[0]) == 0
    assert library.host(molkern.neighbors(repeated, None, 1.0, quantities="d")[0]).tolist() == [0, 0, 0]


def test_unusable_positions_are_refused_by_name(library):
    plan, bad = plan_on(library.device), POSITIONS.copy()
    bad[77, 1] = np.nan
    for positions, error, message in [
        (bad, ValueError, "atom index 77 has an unusable coordinate"),
        (POSITIONS[:100], ValueError, "expected positions for 128 atoms, but got 100"),
        (POSITIONS.T, ValueError, r"the shape is \(3, 128\), but must be \(atoms, 3\)"),
        (POSITIONS[0], ValueError, r"the shape is \(3,\)"),
        (POSITIONS[0, 0], ValueError, r"the shape is \(\)"),
        (POSITIONS + 0j, TypeError, "must be real numbers"),
    ]:
        with pytest.raises(error, match=message):
            plan.compute(library(positions), TRICLINIC)
    assert np.array_equal(library.host(plan.compute(library(POSITIONS), TRICLINIC).forces), forces_of(POSITIONS))


def test_units_and_masks_are_not_dropped():
    with pytest.raises(ValueError, match="masked"):
        plan_on("cpu").compute(np.ma.masked_less(POSITIONS, 0), TRICLINIC)
    unit = package("openmm.unit")
    with_unit = POSITIONS * unit.nanometer
    for positions in (with_unit, list(with_unit), [list(row) for row in with_unit]):
        with pytest.raises(TypeError, match="it has a unit"):
            plan_on("cpu").compute(positions, TRICLINIC)
    with pytest.raises(TypeError, match="invalid cutoff: it has a unit"):
        molkern.Settings(0.9 * unit.nanometer)


def test_results_outlive_their_plan_and_later_calls(library):
    plan = plan_on(library.device)
    kept = [plan.compute(library(POSITIONS * scale), TRICLINIC * scale).forces for scale in (1.0, 1.01)]
    for _ in range(5):
        plan.compute(library(POSITIONS * 1.02), TRICLINIC * 1.02)
    del plan
    gc.collect()
    assert np.array_equal(library.host(kept[0]), forces_of(POSITIONS))


def test_gradients_are_not_dropped():
    torch = package("torch")
    positions, plan = torch.tensor(POSITIONS, requires_grad=True), plan_on("cpu")
    with pytest.raises(RuntimeError, match="requires a gradient"):
        plan.compute(positions, TRICLINIC)
    with pytest.raises(RuntimeError, match="requires a gradient"):
        molkern.neighbors(positions, TRICLINIC, 3.0, quantities="d")
    assert len(molkern.neighbors(positions, torch.tensor(TRICLINIC, requires_grad=True), 3.0)[0]) > 0
    with torch.no_grad():
        assert np.array_equal(plan.compute(positions, TRICLINIC).forces, forces_of(POSITIONS))


def test_jax_is_served_in_32_bits_and_refused_while_tracing(device):
    library = Library("jax" if device == "cpu" else "jax-cuda")
    jax = library.module
    jax.config.update("jax_enable_x64", False)
    got = molkern.neighbors(library(POSITIONS), TRICLINIC, 4.0, quantities="idn")
    expected = molkern.neighbors(POSITIONS.astype(np.float32), TRICLINIC, 4.0, quantities="idn")
    assert [str(array.dtype) for array in got] == ["int32", "float32", "int32"]
    assert all(map(np.array_equal, got, expected))
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(lambda positions: molkern.neighbors(positions, None, 4.0))(library(POSITIONS))
