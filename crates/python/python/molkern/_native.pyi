"""The native module, which is private. `crates/python/src` documents it.

A handle is a NumPy array or a DLPack capsule.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "COULOMB_CONSTANT",
    "NUMERICS_VERSION",
    "VERSION",
    "AtomEnergies",
    "Buffer",
    "ClashError",
    "Device",
    "Forces",
    "Frames",
    "GroupEnergies",
    "NeighborList",
    "Rdf",
    "RdfPairs",
    "Run",
    "Surface",
    "Topology",
    "cell_vectors",
    "offer_libraries",
    "probe",
    "read_force_field",
    "run_program",
    "salt_water",
    "write_density",
    "write_mesh",
]

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]
_Handle: TypeAlias = object
_Grid: TypeAlias = tuple[Sequence[float], float, Sequence[int]]
_Parts: TypeAlias = tuple[
    _Floats, tuple[_Indices, _Floats, _Floats], _Indices, tuple[_Indices, _Floats, _Floats, _Floats]
]
_Totals: TypeAlias = tuple[
    tuple[float, ...] | None, _Floats | None, int | None, tuple[float, ...] | None, _Floats | None
]

COULOMB_CONSTANT: float
NUMERICS_VERSION: int
VERSION: str

class ClashError(ValueError):
    atoms: tuple[int, int]
    distance: float

@final
class Device:
    def __new__(cls, name: str, threads: int | None) -> Self: ...
    @property
    def name(self) -> str: ...
    @property
    def description(self) -> str: ...

@final
class Buffer:
    def __new__(cls, device: Device, shape: Sequence[int], dtype: str) -> Self: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Topology:
    def __new__(cls, given: object, tables: Mapping[tuple[int, int], object]) -> Self: ...
    def tail(self, cell: _Floats | None, settings: object) -> tuple[float, float]: ...

@final
class Forces:
    def __new__(
        cls, device: Device, topology: Topology, cell: _Floats | None, settings: object, terms: str, alchemy: object
    ) -> Self: ...
    def derived_settings(self) -> dict[str, Any]: ...
    def set_charges(self, charges: _Handle, stream: int | None, /) -> None: ...
    def set_foreign_lambdas(self, lambdas: _Floats) -> None: ...
    def step(
        self,
        positions: _Handle,
        stream: int | None,
        cell: _Floats | None,
        lambda_: float,
        want: tuple[bool, bool, str | None],
        forces: _Handle,
        waits: bool,
    ) -> _Totals | Any: ...
    def finish(self) -> _Totals: ...

@final
class GroupEnergies:
    def __new__(
        cls,
        device: Device,
        topology: Topology,
        cell: _Floats | None,
        settings: object,
        rows: Sequence[_Indices],
        columns: Sequence[_Indices],
    ) -> Self: ...
    def derived_settings(self) -> dict[str, Any]: ...
    def set_charges(self, charges: _Handle, stream: int | None, /) -> None: ...
    def compute(
        self, positions: _Handle, stream: int | None, cell: _Floats | None
    ) -> tuple[_Floats, _Floats, int | None]: ...

@final
class AtomEnergies:
    def __new__(cls, device: Device, topology: Topology, cell: _Floats | None, settings: object) -> Self: ...
    def derived_settings(self) -> dict[str, Any]: ...
    def set_charges(self, charges: _Handle, stream: int | None, /) -> None: ...
    def compute(
        self, positions: _Handle, stream: int | None, cell: _Floats | None, arrays: Sequence[_Handle]
    ) -> int | None: ...

@final
class NeighborList:
    def __new__(cls, device: Device, cutoff: float, full: bool, skin: float, letters: str) -> Self: ...
    def find(
        self,
        positions: _Handle,
        stream: int | None,
        systems: tuple[_Floats, Sequence[bool]] | tuple[_Indices, _Floats, NDArray[np.bool_]],
        letters: str,
        allocate: Callable[[int], tuple[int, list[_Handle]]],
    ) -> list[int]: ...

@final
class RdfPairs:
    def __new__(cls, a: _Indices, b: _Indices, groups: _Indices | None) -> Self: ...

@final
class Rdf:
    def __new__(cls, device: Device, r_min: float, r_max: float, bins: int) -> Self: ...
    def add(self, positions: _Handle, stream: int | None, cell: _Floats | None, pairs: RdfPairs) -> None: ...
    def result(self) -> tuple[_Floats, _Indices, _Floats, int, _Floats | str]: ...
    def reset(self) -> None: ...

@final
class Surface:
    def __new__(cls, device: Device, radii: _Floats, colors: NDArray[np.uint8] | None, settings: object) -> Self: ...
    def set_memory_limit(self, bytes: int | None) -> None: ...
    def compute(
        self, positions: _Handle, stream: int | None, allocate: Callable[[int, int], list[_Handle]] | None
    ) -> tuple[float, float, int | None]: ...
    def density(
        self, positions: _Handle, stream: int | None
    ) -> tuple[_Grid, NDArray[np.float32], NDArray[np.uint8] | None, int | None]: ...

@final
class Frames:
    def next(self) -> tuple[int, _Floats, _Floats | None, bool] | None: ...
    def take_notices(self) -> list[str]: ...

@final
class Run:
    def __new__(cls, paths: Sequence[Path], replaces_cell: bool, cell: _Floats | None) -> Self: ...
    @property
    def notices(self) -> list[str]: ...
    @property
    def atoms(self) -> int: ...
    def words(self, column: str) -> list[str]: ...
    def numbers(self, column: str) -> _Floats: ...
    def select(self, text: str, positions: _Handle, cell: _Floats | None) -> tuple[_Indices, list[str]]: ...
    def count_frames(self) -> int: ...
    def frames(self, slice: str, reads_ahead: bool) -> Frames: ...

def cell_vectors(cell: _Floats) -> list[list[float]]: ...
def offer_libraries(folders: Sequence[Path]) -> None: ...
def probe() -> list[tuple[str, bool, str]]: ...
def read_force_field(
    paths: Sequence[Path], cell: _Floats | None
) -> tuple[_Parts, tuple[float, Any, float | None], list[str]]: ...
def run_program(arguments: Sequence[str]) -> int: ...
def salt_water(atoms: int) -> tuple[_Parts, _Floats, _Floats, _Floats, _Indices]: ...
def write_density(path: Path, extension: str, grid: _Grid, values: NDArray[np.float32]) -> None: ...
def write_mesh(
    path: Path,
    extension: str,
    vertices: NDArray[np.float32],
    normals: NDArray[np.float32],
    triangles: NDArray[np.uint32],
    colors: NDArray[np.uint8] | None,
) -> None: ...
