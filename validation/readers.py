"""Opens the files of `molkern surface` and `potential` in trimesh, mrcfile and GridDataFormats, and checks them."""

import argparse
import io
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gridData
import mrcfile
import numpy as np
import trimesh
from numpy.typing import NDArray

Array = NDArray[np.float64]

SPACING = 0.8
ISOVALUE = 0.5
# The default, in radii along each axis.
CUTOFF = 4.0
# A grid whose points are not at whole multiples of the spacing, which an MRC file places in another way.
GIVEN_GRID = ["--grid", "23,30,37", "--origin", "-10.3,4.1,9.7"]

COULOMB_CONSTANT = 332.0637132991921
ALPHA = 0.25
CELL_LENGTHS = np.array([22.5, 27.0, 30.8])
# Those of a rectangular cell, which GridDataFormats can place, and of a triclinic one, which it cannot.
CELL_ANGLES = {"brick": np.array([90.0, 90.0, 90.0]), "triclinic": np.array([70.0, 100.0, 115.0])}


def require(holds: object, file: Path, what: str) -> None:
    if not holds:
        sys.exit(f"{file.name}: {what}")


def run(program: Path, structure: Path, files: list[Path], options: list[str]) -> dict[str, Any]:
    """Writes the files, and gives the frame's record."""
    outputs = [word for file in files for word in ("-o", str(file))]
    settings = ["--backend", "cpu", "--spacing", str(SPACING), "--color", "element", "--json", *options]
    result = subprocess.run([program, "surface", structure, *settings, *outputs], stdout=subprocess.PIPE, check=True)
    record: dict[str, Any] = json.loads(result.stdout)["frames"][0]
    return record


def density(points: Array, spheres: Array) -> tuple[Array, Array]:
    """The density at some points, with the cutoff a little shorter and a little longer."""
    offsets = (points[:, None] - spheres[:, :3]) / spheres[:, 3:]
    terms, reach = np.exp(-(offsets**2).sum(axis=2) / 2), np.abs(offsets).max(axis=2)
    return (terms * (reach < CUTOFF - 1e-4)).sum(axis=1), (terms * (reach < CUTOFF + 1e-4)).sum(axis=1)


def winding_number(triangles: Array, point: Array) -> float:
    """The solid angle of a mesh as seen from a point, in whole spheres."""
    corners = triangles - point
    a, b, c = (corners / np.linalg.norm(corners, axis=2, keepdims=True)).transpose(1, 0, 2)
    angles = np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1))
    return float(angles.sum() / (2 * np.pi))


def colors(file: Path, mesh: trimesh.Trimesh) -> Array:
    """Each vertex's red, green and blue, in sRGB from 0 to 255."""
    if file.suffix != ".glb":
        require(mesh.visual.kind == "vertex", file, "there are no colours")
        return np.asarray(mesh.visual.vertex_colors[:, :3], dtype=float)
    linear = np.asarray(mesh.visual.vertex_attributes["color"], dtype=float)
    srgb: Array = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.round(255 * srgb)


def check_mesh(file: Path, record: dict[str, Any], spheres: Array) -> trimesh.Trimesh:
    # STL has no shared vertices, so only its equal corners are merged.
    scene = trimesh.load_scene(file, process=file.suffix == ".stl")
    (mesh,) = scene.geometry.values()
    require(np.array_equal(scene.bounds, mesh.bounds), file, "the scene moves the mesh")
    require((len(mesh.vertices), len(mesh.faces)) == (record["vertices"], record["triangles"]), file, "wrong counts")
    require(mesh.is_watertight and mesh.is_winding_consistent, file, "the mesh is open, or wound both ways")
    for name in ("area", "volume"):
        found = getattr(mesh, name)
        require(abs(found / record[name] - 1) < 1e-5, file, f"the {name} is {found}, not {record[name]}")
    windings = [winding_number(np.asarray(mesh.triangles), centre) for centre in spheres[::100, :3]]
    require(np.allclose(windings, 1), file, "an atom is not inside")
    # Linear interpolation errs by up to h²/8 times the curvature, which is under 0.75 where the density is 0.5.
    at_vertices, _ = density(mesh.vertices[::20], spheres)
    require(np.abs(at_vertices - ISOVALUE).max() < 0.75 * SPACING**2 / 8, file, "a vertex is not on the isosurface")
    agreement = (mesh.vertex_normals[mesh.faces].sum(axis=1) * mesh.face_normals).sum(axis=1) / 3
    require(np.median(agreement) > 0.99, file, "the normals do not point outwards")
    return mesh


def check_meshes(files: list[Path], record: dict[str, Any], spheres: Array) -> None:
    meshes = {file: check_mesh(file, record, spheres) for file in files}
    first, *others = (file for file in files if file.suffix != ".stl")
    expected = colors(first, meshes[first])
    require(len(np.unique(expected, axis=0)) > 100, first, "the colours do not vary")
    for file in others:
        require(np.array_equal(colors(file, meshes[file]), expected), file, f"the colours are not {first.name}'s")


def check_header(file: Path) -> None:
    complaints = io.StringIO()
    require(mrcfile.validate(file, print_file=complaints), file, complaints.getvalue())


def check_grid(file: Path, record: dict[str, Any], spheres: Array) -> None:
    if file.suffix != ".dx":
        check_header(file)
    grid = gridData.Grid(str(file))
    require(list(grid.grid.shape) == record["grid"], file, f"the shape is {grid.grid.shape}")
    require(np.allclose(grid.origin, record["origin"], atol=1e-4), file, f"the origin is {grid.origin}")
    indices = np.random.default_rng(1).integers(grid.grid.shape, size=(1000, 3))
    least, most = density(grid.origin + grid.delta * indices, spheres)
    values = grid.grid[tuple(indices.T)]
    require(most.max() > 1, file, "no sample is inside the molecule")
    require(np.all((least - 1e-4 < values) & (values < most + 1e-4)), file, "the densities differ from NumPy's")


def cell_vectors(lengths: Array, angles: Array) -> Array:
    """The rows a, b and c, with a along x and b in the xy plane."""
    alpha, beta, gamma = np.cos(np.radians(angles))
    return np.linalg.cholesky(np.array([[1, gamma, beta], [gamma, 1, alpha], [beta, alpha, 1]])) * lengths[:, None]


def ewald_potential(points: Array, ions: Array, cell: Array) -> Array:
    """The reciprocal sum at some points. Each ion has x, y, z and a charge."""
    numbers = np.array([wave for wave in itertools.product(range(-11, 12), repeat=3) if wave > (0, 0, 0)])
    waves = 2 * np.pi * numbers @ np.linalg.inv(cell).T
    squares = (waves**2).sum(axis=1)
    amplitudes = np.exp(-squares / (4 * ALPHA**2)) / squares * (np.exp(-1j * waves @ ions[:, :3].T) @ ions[:, 3])
    sums: Array = (np.exp(1j * points @ waves.T) @ amplitudes).real
    return 8 * np.pi * COULOMB_CONSTANT / float(np.linalg.det(cell)) * sums


def read_map(file: Path, is_skewed: bool) -> tuple[Array, Array, Array]:
    """The values, the origin and the three steps. Those of a skewed grid come from the readers' parsed headers."""
    if not is_skewed:
        grid = gridData.Grid(str(file))
        return grid.grid, grid.origin, np.diag(grid.delta)
    if file.suffix == ".dx":
        field = gridData.OpenDX.field(0)
        field.read(str(file))
        positions = field.components["positions"]
        return field.components["data"].array.reshape(positions.shape), positions.origin, positions.delta
    with mrcfile.open(file) as mrc:
        header = mrc.header
        steps = cell_vectors(np.array(mrc.voxel_size.tolist()), np.array(header.cellb.tolist()))
        start = np.array([header.nxstart, header.nystart, header.nzstart])
        return mrc.data.T.copy(), np.array(header.origin.tolist()) + start @ steps, steps


def check_potentials(program: Path, scratch: Path) -> None:
    rng = np.random.default_rng(2)
    ions = np.round(rng.uniform([-60, 15, 400, -0.5], [-48, 27, 412, 1], size=(20, 4)), 3)
    structure = scratch / "ions.pqr"
    structure.write_text("".join("ATOM 1 C LIG 1 {:.3f} {:.3f} {:.3f} {:.3f} 1.7\n".format(*ion) for ion in ions))
    for name, options in [("brick", []), ("triclinic", []), ("triclinic", ["--cubic"])]:
        files = [scratch / f"{name}{''.join(options)}.{extension}" for extension in ("mrc", "dx")]
        cell = ",".join(map(str, [*CELL_LENGTHS, *CELL_ANGLES[name]]))
        arguments = [*options, "--backend", "cpu", "--cell", cell, "-o", str(files[0]), "-o", str(files[1])]
        subprocess.run([program, "potential", structure, *arguments], stdout=subprocess.DEVNULL, check=True)
        check_header(files[0])
        for file in files:
            values, origin, steps = read_map(file, is_skewed=name == "triclinic" and not options)
            places = (ions[:, :3] - origin) @ np.linalg.inv(steps)
            require(np.all((places > 0) & (places < values.shape)), file, "an atom is outside the grid")
            indices = rng.integers(values.shape, size=(100, 3))
            expected = ewald_potential(origin + indices @ steps, ions, cell_vectors(CELL_LENGTHS, CELL_ANGLES[name]))
            error = np.abs(values[tuple(indices.T)] - expected).max() / np.abs(values).max()
            require(error < 2e-5, file, f"the potential differs from NumPy's by {error:.1e} of its largest value")
        print("Read correctly:", *(file.name for file in files))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the molkern program")
    parser.add_argument("data", type=Path, help="the folder of reference cases")
    options = parser.parse_args()
    case = options.data / "surface_4lzt"
    spheres = np.loadtxt(case / "4lzt.xyzr.gz")
    with tempfile.TemporaryDirectory() as scratch:
        meshes = [Path(scratch, f"mesh.{extension}") for extension in ("ply", "obj", "stl", "glb")]
        for name, files, arguments in [("automatic", meshes, []), ("given", [], GIVEN_GRID)]:
            grids = [Path(scratch, f"{name}.{extension}") for extension in ("mrc", "ccp4", "dx")]
            record = run(options.program, case / "4lzt.cif.gz", files + grids, arguments)
            if files:
                check_meshes(files, record, spheres)
            for file in grids:
                check_grid(file, record, spheres)
            print("Read correctly:", *(file.name for file in files + grids))
        check_potentials(options.program, Path(scratch))


if __name__ == "__main__":
    main()
