"""Gaussian densities and their surfaces."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._device import DeviceLike, as_device
from ._libraries import lend
from ._plan import Plan
from ._settings import Precision
from ._values import (
    Array,
    check_choice,
    check_class,
    check_shape,
    count,
    floats,
    indices,
    make_numbers,
    on_host,
    three_counts,
)


@dataclass(frozen=True)
class Grid:
    """A cubic grid along x, y and z. Point (i, j, k) lies at `origin + spacing * (i, j, k)`, in Å.

    - `origin`: the first point.
    - `spacing`: the distance between neighbouring points.
    - `shape`: the points along x, y and z.
    """

    origin: tuple[float, float, float]
    spacing: float
    shape: tuple[int, int, int]

    def __post_init__(self) -> None:
        make_numbers(self, "spacing")
        object.__setattr__(self, "origin", tuple(floats("grid's origin", self.origin, 3).tolist()))
        object.__setattr__(self, "shape", three_counts("grid's shape", self.shape))


@dataclass(frozen=True, kw_only=True)
class SurfaceSettings:
    """What shapes a surface. The density is Σ exp(−d²/(2(s·R)²)), with an atom's distance d and its radius R.

    - `radius_scale`: s.
    - `isovalue`: the density at the surface.
    - `spacing`: that of a grid that is laid around each frame's atoms, in Å.
    - `grid`: a grid of your own, in place of that. A surface that reaches its faces is capped there.
    - `gaussian_cutoff`: how many scaled radii an atom reaches along each axis. The default is 4, or more for an
      isovalue under 0.05.
    - `precision`: `exact` gives the same bits on every backend.
    """

    radius_scale: float = 1.0
    isovalue: float = 0.5
    spacing: float = 1.0
    grid: Grid | None = None
    gaussian_cutoff: float | None = None
    precision: Precision = "fast"

    def __post_init__(self) -> None:
        make_numbers(self, "radius_scale isovalue spacing", "gaussian_cutoff")
        check_choice("precision", self.precision, "fast", "exact")
        if self.grid is not None:
            check_class("grid", self.grid, Grid)


@dataclass(frozen=True, eq=False)
class Measures:
    """The size of a surface.

    - `area`: in Å², with the walls of cavities.
    - `volume`: in Å³, without cavities.
    - `numerics_version`: `NUMERICS_VERSION` if the precision is exact, and otherwise `None`.
    """

    area: float
    volume: float
    numerics_version: int | None


@dataclass(frozen=True, eq=False)
class TriangleMesh(Measures):
    """A closed mesh. Its arrays have three columns, and the library and the device of the positions.

    - `vertices`: in Å, as float32.
    - `normals`: an outward unit normal for each vertex.
    - `triangles`: indices of vertices, anticlockwise as seen from outside.
    - `colors`: red, green and blue for each vertex as uint8, if the atoms have colours.
    """

    vertices: Array
    normals: Array
    triangles: Array
    colors: Array | None = None

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.ply`, `.obj`, `.stl` or `.glb` file, whole or not at all."""
        vertices = floats("vertices", self.vertices, "vertices", 3).astype(np.float32)
        normals = floats("normals", self.normals, len(vertices), 3).astype(np.float32)
        triangles = np.minimum(indices("triangles", self.triangles, 3), 2**32 - 1).astype(np.uint32)
        colors = _colors(self.colors)
        _write(path, lambda to, extension: _native.write_mesh(to, extension, vertices, normals, triangles, colors))


@dataclass(frozen=True, eq=False)
class Density:
    """A Gaussian density, on the host.

    - `grid`: the points.
    - `values`: of the grid's shape, so the indices are x, y and z.
    - `colors`: the mean of the atoms' colours at each point, with a last axis of three, if they have any.
    - `numerics_version`: `NUMERICS_VERSION` if the precision is exact, and otherwise `None`.
    """

    grid: Grid
    values: NDArray[np.float32]
    colors: NDArray[np.uint8] | None
    numerics_version: int | None

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.mrc`, `.map`, `.ccp4` or `.dx` file, whole or not at all."""
        check_shape("values", self.values, self.grid.shape)
        grid = (self.grid.origin, self.grid.spacing, self.grid.shape)
        values = self.values.astype(np.float32, copy=False).ravel("F")
        _write(path, lambda to, extension: _native.write_density(to, extension, grid, values))


def _write(path: str | os.PathLike[str], write: Callable[[Path, str], None]) -> None:
    extension, target = Path(path).suffix.removeprefix("."), Path(path).resolve()
    partial = target.with_name(f".molkern-{secrets.token_hex(8)}")
    try:
        write(partial, extension)
        partial.replace(target)
    except OSError as error:
        # It would name the temporary file, or none.
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, reason, os.fspath(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def _colors(colors: Array | None) -> NDArray[np.uint8] | None:
    if colors is None:
        return None
    array = on_host("colours", colors)
    check_shape("colours", array, ("count", 3))
    if array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() > 255):
        raise ValueError("invalid colours: they must be integers from 0 to 255")
    return array.astype(np.uint8)


class Surface(Plan):
    """The Gaussian density and the surface of atoms with these radii in Å, as VMD's QuickSurf defines them.

    Atoms count where they are given, with no periodic images. `colors` has red, green and blue from 0 to 255 for each.
    """

    def __init__(
        self,
        radii: Array,
        settings: SurfaceSettings | None = None,
        *,
        colors: Array | None = None,
        device: DeviceLike = "auto",
    ) -> None:
        radii, settings = floats("radii", radii, "atoms"), settings or SurfaceSettings()
        check_class("settings", settings, SurfaceSettings)
        self._device, self._is_colored = as_device(device), colors is not None
        self._native = _native.Surface(self._device._native, radii, _colors(colors), settings)

    def set_memory_limit(self, limit: int | None) -> None:
        """Limits the bytes that the grid may take. A larger one goes through in slabs, with the same result."""
        self._native.set_memory_limit(None if limit is None else count("memory limit", limit))

    def compute(self, positions: Array) -> TriangleMesh:
        """The surface around positions of shape (atoms, 3). It is empty if no point is above the isovalue."""
        lent = lend("positions", positions)
        arrays: list[Array] = []

        def allocate(vertices: int, triangles: int) -> list[object]:
            if vertices > np.iinfo(lent.index).max:
                raise OverflowError(f"the mesh has {vertices} vertices, which {lent.index} cannot number")
            kinds = [(vertices, "float32"), (vertices, "float32"), (triangles, lent.index), (vertices, "uint8")]
            made = [lent.empty((rows, 3), dtype) for rows, dtype in kinds[: 3 + self._is_colored]]
            arrays.extend(array for array, _ in made)
            return [handle for _, handle in made]

        measures = self._native.compute(lent.handle, lent.stream, allocate)
        return TriangleMesh(*measures, *map(lent.filled, arrays))

    def measure(self, positions: Array) -> Measures:
        """Its area and its volume alone, which saves copying the mesh."""
        lent = lend("positions", positions)
        return Measures(*self._native.compute(lent.handle, lent.stream, None))

    def density(self, positions: Array) -> Density:
        """The density, on the grid that the surface would use."""
        lent = lend("positions", positions)
        ((x, y, z), spacing, (nx, ny, nz)), values, colors, version = self._native.density(lent.handle, lent.stream)
        if colors is not None:
            colors = colors.reshape(nz, ny, nx, 3).transpose(2, 1, 0, 3)
        return Density(Grid((x, y, z), spacing, (nx, ny, nz)), values.reshape(nz, ny, nx).T, colors, version)


def surface(
    positions: Array,
    radii: Array,
    settings: SurfaceSettings | None = None,
    *,
    colors: Array | None = None,
    device: DeviceLike | None = None,
) -> TriangleMesh:
    """The surface of one set of atoms. For many frames, keep a `Surface`."""
    plan = Surface(radii, settings, colors=colors, device=lend("positions", positions).chosen(device))
    return plan.compute(positions)
