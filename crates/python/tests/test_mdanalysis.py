import pickle

import numpy as np
import pytest

from support import data, package

mda = package("MDAnalysis")
Theirs = package("MDAnalysis.analysis.rdf").InterRDF
Ours = package("molkern.mdanalysis").InterRDF


@pytest.fixture
def universe():
    universe = mda.Universe.empty(300, 100, atom_resindex=np.arange(300) // 3, residue_segindex=np.zeros(100, int))
    frames = np.random.default_rng(4).uniform(-10, 30, (4, 300, 3)).astype(np.float32)
    return universe.load_new(frames, dimensions=np.array([20, 22, 24, 80, 95, 105], np.float32))


def assert_alike(ours, theirs):
    """MDAnalysis measures in f32, so a pair on an edge may fall into the next bin."""
    np.testing.assert_allclose(ours.edges, theirs.edges)
    np.testing.assert_allclose(ours.bins, theirs.bins)
    assert np.abs(np.cumsum(ours.count - theirs.count)).max() <= max(2, 1e-4 * ours.count.max())


@pytest.mark.parametrize("norm", ["rdf", "none"])
def test_two_groups_and_one_match_mdanalysis(universe, device, norm):
    a, b = universe.atoms[:100], universe.atoms[100:]
    for groups, options in [((a, b), {}), ((b, b), {"exclusion_block": (1, 1)})]:
        options = {"nbins": 16, "range": (1.0, 9.0), "norm": norm, **options}
        ours, theirs = (
            Ours(*groups, **options, device=device).run(step=2).results,
            Theirs(*groups, **options).run(step=2).results,
        )
        assert_alike(ours, theirs)
        np.testing.assert_allclose(ours.rdf / ours.count, theirs.rdf / theirs.count, rtol=1e-6)


def test_exclusions_and_updating_groups_match_mdanalysis(universe):
    moving = universe.select_atoms("prop x < 10", updating=True)
    analysis = Ours(moving, universe.atoms, 9, (0, 9), exclude_same="residue", device="cpu")
    theirs = Theirs(moving, universe.atoms, 9, (0, 9), exclude_same="residue").run().results
    for _ in range(2):
        assert_alike(analysis.run().results, theirs)
    assert_alike(pickle.loads(pickle.dumps(analysis)).results, theirs)


def test_a_real_trajectory_matches_mdanalysis():
    folder = data("rdf_ace_tip3p")
    universe = mda.Universe(folder / "ace_tip3p.pdb.gz", folder / "ace_tip3p.dcd")
    oxygens = universe.select_atoms("name O")
    ours, theirs = (
        kind(oxygens, oxygens, 50, (0, 10), exclusion_block=(1, 1)).run().results for kind in (Ours, Theirs)
    )
    assert_alike(ours, theirs)
    assert 2.6 < ours.bins[ours.rdf.argmax()] < 3.0


def test_options_that_differ_are_refused_by_name(universe):
    for options in ({"exclusion_block": (3, 3)}, {"norm": "density"}, {"exclude_same": "atom"}, {"backend": "serial"}):
        with pytest.raises((ValueError, TypeError), match=next(iter(options))):
            Ours(universe.atoms, universe.atoms, **options)
    with pytest.raises(ValueError, match="one universe"):
        Ours(universe.atoms, universe.copy().atoms)
