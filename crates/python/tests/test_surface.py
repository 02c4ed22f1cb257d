import numpy as np
import pytest

import molkern

RNG = np.random.default_rng(7)
ATOMS, RADII, COLORS = RNG.normal(size=(40, 3)) * [5, 3, 2], RNG.uniform(1, 2, 40), RNG.integers(0, 256, (40, 3))
EXACT = molkern.SurfaceSettings(spacing=0.7, precision="exact")


def test_one_atom_gives_its_sphere():
    settings = molkern.SurfaceSettings(spacing=0.1, radius_scale=0.5, isovalue=0.3)
    mesh, radius = molkern.surface([[1, 2, 3]], [3.4], settings, device="cpu"), 1.7 * np.sqrt(-2 * np.log(0.3))
    assert (mesh.area, mesh.volume) == pytest.approx((4 * np.pi * radius**2, 4 / 3 * np.pi * radius**3), rel=2e-3)
    np.testing.assert_allclose(mesh.vertices - [1, 2, 3], radius * mesh.normals, atol=0.01)
    assert np.linalg.det(mesh.vertices[mesh.triangles].astype(float)).sum() / 6 == pytest.approx(mesh.volume, rel=1e-5)
    assert mesh.colors is None


def test_every_library_gets_the_bits_of_the_cpu(library):
    plan = molkern.Surface(library(RADII), EXACT, colors=library(COLORS), device=library.device)
    first, _ = (plan.compute(library(scale * ATOMS)) for scale in (1, 2))
    expected = molkern.surface(ATOMS, RADII, EXACT, colors=COLORS, device="cpu")
    for name in ("vertices", "normals", "triangles", "colors"):
        got, wanted = library.host(getattr(first, name)), getattr(expected, name)
        assert got.dtype == wanted.dtype
        assert np.array_equal(got, wanted)
    assert plan.measure(library(ATOMS)).area == first.area == expected.area


def test_a_memory_limit_changes_nothing_until_it_is_too_low():
    plan = molkern.Surface(RADII, EXACT, device="cpu")
    whole = plan.compute(ATOMS)
    plan.set_memory_limit(200_000)
    assert np.array_equal(plan.compute(ATOMS).triangles, whole.triangles)
    plan.set_memory_limit(100)
    with pytest.raises(MemoryError, match="100 bytes"):
        plan.compute(ATOMS)
    plan.set_memory_limit(None)
    assert plan.measure(ATOMS).area == whole.area


def test_the_density_is_indexed_by_x_y_and_z(library):
    grid = molkern.Grid((-6, -4, -2), 1.5, (9, 6, 4))
    plan = molkern.Surface(
        RADII, molkern.SurfaceSettings(grid=grid, gaussian_cutoff=np.inf), colors=COLORS, device=library.device
    )
    density = plan.density(library(ATOMS))
    points = np.moveaxis(np.indices(grid.shape), 0, -1) * 1.5 + grid.origin
    terms = np.exp(-np.square(points[..., None, :] - ATOMS).sum(-1) / (2 * RADII**2))
    assert density.grid == grid
    np.testing.assert_allclose(density.values, terms.sum(-1), rtol=2e-5)
    np.testing.assert_allclose(density.colors, terms @ COLORS / terms.sum(-1)[..., None], atol=0.51)


def test_an_empty_mesh_has_empty_arrays(library):
    mesh = molkern.surface(library(ATOMS), RADII, molkern.SurfaceSettings(isovalue=1e3), device=library.device)
    assert (library.host(mesh.triangles).shape, mesh.area) == ((0, 3), 0)


def test_files_appear_whole_or_not_at_all(tmp_path):
    plan = molkern.Surface(RADII, EXACT, device="cpu")
    mesh, density = plan.compute(ATOMS), plan.density(ATOMS)
    mesh.write(tmp_path / "a.obj")
    lines = [line.split() for line in (tmp_path / "a.obj").read_text().splitlines()]
    assert np.array_equal(np.array([line[1:] for line in lines if line[0] == "v"], np.float32), mesh.vertices)
    density.write(tmp_path / "a.mrc")
    assert np.array_equal(
        np.fromfile(tmp_path / "a.mrc", "<f4", offset=1024).reshape(density.grid.shape[::-1]).T, density.values
    )

    with pytest.raises(ValueError, match='"obj" is not mrc'):
        density.write(tmp_path / "a.obj")
    with pytest.raises(FileNotFoundError, match=r"none/a\.ply"):
        mesh.write(tmp_path / "none" / "a.ply")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mrc", "a.obj"]
    assert len((tmp_path / "a.obj").read_text().splitlines()) == len(lines)


def test_colours_are_not_rescaled_or_wrapped():
    for colors in (COLORS / 255, COLORS + 200):
        with pytest.raises(ValueError, match="integers from 0 to 255"):
            molkern.Surface(RADII, colors=colors, device="cpu")
