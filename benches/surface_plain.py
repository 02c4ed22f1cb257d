"""Times molkern's Gaussian density against a plain GPU kernel, each with its sort, and measures both their errors."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from systems import Floats, Indices

ATOMS, POINTS, PADDING = 1_000_000, 232, 8.3
# The plain kernel takes whole cells, and so reaches further than their edge of four of the largest radii.
CELL_EDGE = 4 * 1.7
CUTOFF_OF_EQUAL_ACCURACY = 5
MOST_ERROR = 1e-5


def random_atoms() -> Floats:
    """Rows of x, y, z and radius, at 0.1 atoms per Å³. An f32 holds each number, so both programs get the same."""
    random = np.random.default_rng(3)
    positions = random.random((ATOMS, 3)) * (ATOMS / 0.1) ** (1 / 3) + PADDING
    radii = random.choice([1.2, 1.52, 1.55, 1.7], ATOMS, p=[0.5, 0.15, 0.1, 0.25])
    return np.column_stack([positions, radii]).astype(np.float32).astype(np.float64)


def uncut_sums(atoms: Floats, probes: Indices) -> Floats:
    rows = cupy.asarray(atoms)
    positions, falloffs = rows[:, :3], -0.5 / rows[:, 3] ** 2
    return np.array([float(cupy.exp(((positions - at) ** 2).sum(1) * falloffs).sum()) for at in cupy.asarray(probes)])


def median_micros(work: Callable[[], object]) -> float:
    samples = []
    for _ in range(21):
        start = time.perf_counter()
        work()
        cupy.cuda.Device().synchronize()
        samples.append(1e6 * (time.perf_counter() - start))
    return statistics.median(samples)


def run_plain(atoms: Floats) -> tuple[float, float, Floats]:
    """Returns the microseconds of the sort and of the kernel, and the density. The atoms are on the device already."""
    source = (Path(__file__).parent / "plain_density.cu").read_text()
    kernel = cupy.RawModule(code=source, options=("--use_fast_math",)).get_function("density")
    rows = cupy.asarray(np.column_stack([atoms[:, :3], -np.log2(np.e) / (2 * atoms[:, 3] ** 2)]), np.float32)
    cells, values = int(POINTS / CELL_EDGE) + 1, cupy.full(3 * (POINTS,), np.nan, np.float32)

    def sort() -> tuple[object, object]:
        at = (rows[:, :3] / CELL_EDGE).astype(np.int32)
        keys = (at[:, 2] * cells + at[:, 1]) * cells + at[:, 0]
        order = cupy.argsort(keys)
        return rows[order], cupy.searchsorted(keys[order], cupy.arange(cells**3 + 1, dtype=np.int32)).astype(np.int32)

    arguments = (*sort(), np.int32(cells), np.float32(CELL_EDGE), np.int32(POINTS), values)
    kernel_micros = median_micros(lambda: kernel(3 * (POINTS // 8,), (8, 8, 2), arguments))
    return median_micros(sort), kernel_micros, np.asarray(values.get(), np.float64)


def run_ours(timer: Path, *options: object) -> dict[str, Any]:
    command = [str(word) for word in (timer.resolve(), "--backend", "cuda", "--repeats", 21, *options)]
    result: dict[str, Any] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timer", required=True, type=Path, help="a release build of the example surface_speed")
    timer = parser.parse_args().timer
    atoms, probes = random_atoms(), np.random.default_rng(4).integers(10, POINTS - 10, (2000, 3))
    expected = uncut_sums(atoms, probes)

    def error_of(values: Floats) -> float:
        found = values.reshape(3 * (POINTS,))[probes[:, 2], probes[:, 1], probes[:, 0]]
        error = float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
        return error if error < MOST_ERROR else sys.exit(f"a density is off by {error:.1e}")

    sort, kernel, values = run_plain(atoms)
    print(f"plain: sort {sort:.0f} µs + density {kernel:.0f} µs, error {error_of(values):.2e}")
    with tempfile.TemporaryDirectory() as scratch:
        file, dump = Path(scratch) / "atoms", Path(scratch) / "density"
        atoms.tofile(file)
        for precision in ["fast", "exact"]:
            # The second cutoff leaves no doubt that the accuracy is the plain kernel's.
            for cutoff in [CUTOFF_OF_EQUAL_ACCURACY, CUTOFF_OF_EQUAL_ACCURACY + 0.2]:
                options = ("--atoms", file, "--precision", precision, "--grid", POINTS, "--cutoff", cutoff)
                result = run_ours(timer, *options, "--dump", dump)
                stages, whole = result["stage_micros"], result["micros"]["compute_frame"]
                print(
                    f"{precision}, {cutoff} radii: sort {stages['sort']:.0f} µs + density {stages['density']:.0f} µs,",
                    f"{(sort + kernel) / (stages['sort'] + stages['density']):.2f}×;",
                    f"the whole call with its mesh {whole:.0f} µs, {(sort + kernel) / whole:.2f}×;",
                    f"error {error_of(np.fromfile(dump, np.float32).astype(np.float64)):.2e}",
                )
            for colors in [[], ["--colors"]]:
                result = run_ours(timer, "--atoms", file, "--precision", precision, *colors)
                print(f"{precision}, defaults", *colors, result["micros"], result["stage_micros"], flush=True)


if __name__ == "__main__":
    main()
