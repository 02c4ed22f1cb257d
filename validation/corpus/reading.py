"""Reads files with molkern, through the `dump` example of molkern-io."""

import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
# The fields of `molkern_io::Atom`, each with one entry an atom.
Labels = dict[str, list[Any]]


@dataclass
class Frame:
    """Lengths are in Å, and the cell's rows are a, b and c. `atoms` is there only if they differ from the run's."""

    positions: Array
    cell: Array | None
    is_partly_periodic: bool
    atoms: Labels | None


@dataclass
class ForceField:
    """`lj_table[i, j]` has A and B in kcal/mol and Å. A row of `one_four_terms` has the Coulomb scale, A and B."""

    lj_types: Indices
    lj_table: Array
    exclusions: Indices
    one_four: Indices
    one_four_terms: Array


@dataclass
class Reading:
    """After an error, this has what was read before it. `columns` may have `charges`, `radii` and `b_factors`."""

    error: str | None
    notices: list[str]
    atoms: Labels
    columns: dict[str, Array]
    frames: list[Frame]
    force_field: ForceField | None


def read(program: Path, *files: Path, force_field: bool = False) -> Reading:
    """A refusal is returned as the reading's error, but a crash or a hang raises."""
    command = [str(program), *(["--force-field"] if force_field else []), *map(str, files)]
    line, _, rest = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout.partition(b"\n")
    record = json.loads(line)
    positions, frames = np.frombuffer(rest, dtype="<f8").reshape(-1, 3), []
    for frame in record.get("frames", []):
        own, positions = np.split(positions, [frame["count"]])
        cell = np.array(frame["cell"]) if frame["cell"] else None
        frames.append(Frame(own, cell, frame["is_partly_periodic"], frame["atoms"]))
    return Reading(
        error=record.get("error"),
        notices=record.get("notices", []),
        atoms=record.get("atoms", {}),
        columns={name: np.array(values, dtype=float) for name, values in record.get("columns", {}).items() if values},
        frames=frames,
        force_field=_force_field(record["force_field"]) if "force_field" in record else None,
    )


def _force_field(record: dict[str, Any]) -> ForceField:
    types = math.isqrt(len(record["lj_table"]))
    return ForceField(
        lj_types=np.array(record["lj_types"], dtype=np.int64),
        lj_table=np.array(record["lj_table"]).reshape(types, types, 2),
        exclusions=np.array(record["exclusions"], dtype=np.int64).reshape(-1, 2),
        one_four=np.array(record["one_four"], dtype=np.int64).reshape(-1, 2),
        one_four_terms=np.array(record["one_four_terms"], dtype=float).reshape(-1, 3),
    )
