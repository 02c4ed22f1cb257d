"""Times molkern's RDF against a plain GPU kernel or freud, on the same atoms, and checks that their counts agree."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from systems import Floats, Indices, System

# The peers round distances in f32, which moves a few pairs across an edge.
MOST_MISPLACED = 1e-3
# Counts the pairs of one frame into bins up to a range, and returns the ordered pairs in each.
Peer = Callable[[float, int], Indices]


def plain_kernel(positions: Floats, edge: float) -> Peer:
    """The positions are on the device already."""
    import cupy

    source = (Path(__file__).parent / "plain_rdf.cu").read_text()
    kernel = cupy.RawModule(code=source, options=("--use_fast_math",)).get_function("rdf")
    atoms, slabs = cupy.asarray(np.pad(positions, ((0, 0), (0, 1))), np.float32), -(-len(positions) // 1024)

    def count(r_max: float, bins: int) -> Indices:
        counts = cupy.zeros(bins, np.uint64)
        arguments = (atoms, np.int32(len(atoms)), np.float32(edge), np.float32(r_max), np.int32(bins), counts)
        kernel((slabs, slabs), (256,), arguments)
        return 2 * np.asarray(counts.get(), np.int64)

    return count


def freud_rdf(positions: Floats, edge: float, threads: int) -> Peer:
    import freud

    freud.parallel.set_num_threads(threads)
    box = freud.box.Box.cube(edge)
    wrapped = box.wrap(positions.astype(np.float32))
    return lambda r_max, bins: np.asarray(freud.density.RDF(bins, r_max).compute((box, wrapped)).bin_counts, np.int64)


def median_micros(peer: Peer, r_max: float, bins: int) -> float:
    samples = []
    for _ in range(11):
        start = time.perf_counter()
        peer(r_max, bins)
        samples.append(1e6 * (time.perf_counter() - start))
    return statistics.median(samples)


def write_xyz(path: Path, names: list[str], positions: Floats, edge: float) -> None:
    rows = (f"{name} {x!r} {y!r} {z!r}" for name, (x, y, z) in zip(names, positions.tolist(), strict=True))
    path.write_text("\n".join([str(len(names)), f'Lattice="{edge} 0 0 0 {edge} 0 0 0 {edge}"', *rows, ""]))


def compare(options: argparse.Namespace, backend: str, file: Path, peer: Peer, r_max: float, bins: int) -> None:
    expected, peer_micros = peer(r_max, bins), median_micros(peer, r_max, bins)
    command = [options.timer.resolve(), backend, file, "name O", str(r_max), str(bins)]
    environment = os.environ | {"RAYON_NUM_THREADS": str(options.threads)}
    ours = json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)
    misplaced = np.abs(np.array(ours["counts"]) - expected).sum() / expected.sum()
    if misplaced > MOST_MISPLACED:
        sys.exit(f"the counts to {r_max} Å differ by {misplaced:.1e}")
    micros = ours["micros"] | {"sort_and_pairs": ours["micros"]["sort"] + ours["micros"]["pairs"]}
    print(f"To {r_max:g} Å in {bins} bins: the peer takes {peer_micros:.0f} µs; counts differ by {misplaced:.0e}")
    for stage, value in micros.items():
        ratio = f"{peer_micros / value:8.2f}×" if stage in ("alone", "in_a_run", "sort_and_pairs") else ""
        print(f"  {stage:16}{value:10.1f} µs{ratio}", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["plain", "freud"], help="the first needs CuPy and a GPU")
    parser.add_argument("--timer", required=True, type=Path, help="a release build of the example rdf_speed")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "atoms.xyz"
        if options.peer == "plain":
            edge = 100.0
            positions = (np.random.default_rng(2).random((100_000, 3), np.float32) * 100 % 100).astype(np.float64)
            write_xyz(file, len(positions) * ["O"], positions, edge)
            for r_max in [10.0, edge / 2]:
                compare(options, "cuda", file, plain_kernel(positions, edge), r_max, 1000)
        else:
            water = System.load(options.data, "water96k")
            is_oxygen, edge = water.charges < 0, float(water.cell[0, 0])
            write_xyz(file, ["O" if oxygen else "H" for oxygen in is_oxygen], water.positions, edge)
            compare(options, "cpu", file, freud_rdf(water.positions[is_oxygen], edge, options.threads), 10.0, 100)


if __name__ == "__main__":
    main()
