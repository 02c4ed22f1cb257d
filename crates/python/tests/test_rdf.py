import numpy as np
import pytest

import molkern
from support import TRICLINIC

FRAMES = np.random.default_rng(5).uniform(-20, 20, (3, 1200, 3))


def counted(positions, a, b, groups):
    d = positions[b][None] - positions[a][:, None]
    r = np.linalg.norm(d - 20 * np.round(d / 20), axis=-1)
    return np.histogram(r[groups[a][:, None] != groups[b][None]], 8, (1, 9))[0]


def test_counts_are_those_of_a_double_loop(library):
    a, b, groups = np.arange(0, 60, 2), np.arange(20, 400), np.arange(1200) // 5
    got = molkern.rdf(
        library(FRAMES), [20] * 3, 9, 8, r_min=1, a=library(a), b=b, exclude=groups, device=library.device
    )
    assert got.counts.tolist() == sum(counted(frame, a, b, groups) for frame in FRAMES).tolist()
    assert (got.frames, got.r[0], got.edges[-1]) == (3, 1.5, 9)


def test_every_library_gets_the_bits_of_the_cpu(library):
    frames, cells = FRAMES.astype(np.float32), TRICLINIC * np.array([1, 1.1, 1.2])[:, None, None]
    got = molkern.rdf(library(frames), library(cells), 7, 20, device=library.device)
    expected = molkern.rdf(frames, cells, 7, 20, device="cpu")
    assert np.array_equal(got.g, expected.g)
    assert np.array_equal(got.coordination, expected.coordination)


def test_each_frame_can_have_lengths_and_angles():
    cells = np.array([[edge] * 3 + [90] * 3 for edge in (20, 21, 22)])
    rows = cells[:, :3, None] * np.eye(3)
    assert np.array_equal(*(molkern.rdf(FRAMES, each, 5, 5, device="cpu").g for each in (cells, rows)))
    with pytest.raises(ValueError, match=r"\(2, 3, 3\) or \(2, 6\)"):
        molkern.rdf(FRAMES[:2], cells[:2, :3], 5, 5)


def test_a_plan_takes_other_atoms_and_selections_and_starts_again():
    plan = molkern.Rdf(9, 3, device="cpu")
    with pytest.raises(ValueError, match="no frames"):
        plan.result()
    for atoms in (1200, 500):
        plan.add(FRAMES[0, :atoms], [20] * 3)
    assert plan.result().g == pytest.approx(1, abs=0.03)
    plan.reset()
    plan.select([0], [1, 2], exclude=["x", "y", "x"])
    plan.add([[0, 0, 0], [4, 0, 0], [1, 0, 0]], None)
    assert plan.result().counts.tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="needs a volume"):
        _ = plan.result().g
    with pytest.raises(ValueError, match="exclude by for 1200 atoms, but got 3"):
        plan.add(FRAMES[0], None)
