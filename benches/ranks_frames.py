"""Measures the parallel efficiency of frame sharing between single-thread CPU ranks. It needs NumPy and Open MPI.

Times are those of the whole `mpirun`, start-up included. Each command gets as many frames as one rank does in about
`--seconds`, from a DCD file of water that this script makes. The ceiling is the efficiency of as many separate
processes without MPI, each with an equal share of the frames.
"""

import argparse
import shlex
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from groups_frames import dcd_header, record
from water_files import write_psf

# 24,000 atoms at the density of water.
PER_SIDE, SPACING = 20, 3.104
DISTINCT_FRAMES, FRAMES_IN_FILE = 8, 200
PARAMETERS = """* TIP3P
*

NONBONDED nbxmod 5 atom cdiel e14fac 1.0
OW 0.0 -0.1521 1.7682
HW 0.0 -0.0460 0.2245

END
"""
COMMANDS = {
    "energy": "energy water.prm --cutoff 9",
    "rdf": "rdf --a 'name OW'",
    "surface": "surface --select water",
    "alchemy": "alchemy water.prm --cutoff 9 --vanish 'resid 1' --lambda 0.5 --foreign-lambdas 0:1:5",
    "neighbors": "neighbors --cutoff 6",
    "potential": "potential -o potential.dx",
}
# Naming the transports saves Open MPI a search for network cards.
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader"


def write_topology(folder: Path) -> None:
    write_psf(np.tile([-0.834, 0.417, 0.417], PER_SIDE**3), folder / "water.psf")
    (folder / "water.prm").write_text(PARAMETERS)


def write_trajectory(folder: Path) -> None:
    """Randomly turned waters near the points of a lattice, in a cell that breathes. No neighbour list lasts a frame."""
    random, frames = np.random.default_rng(1), []
    sites = SPACING * np.indices(3 * (PER_SIDE,)).reshape(3, -1).T
    shape = np.array([[0, 0, 0], [0.9572, 0, 0], [-0.24, 0.9266, 0]])
    for frame in range(DISTINCT_FRAMES):
        scale, turns = 1 - 1e-3 * frame, np.linalg.qr(random.normal(size=(len(sites), 3, 3)))[0]
        positions = (scale * sites + random.uniform(-0.1, 0.1, sites.shape))[:, None] + shape @ turns
        edge = scale * SPACING * PER_SIDE
        axes = [record(axis.astype("<f4").tobytes()) for axis in positions.reshape(-1, 3).T]
        frames.append(record(struct.pack("<6d", edge, 90, edge, 90, 90, edge)) + b"".join(axes))
    header = dcd_header(FRAMES_IN_FILE, 3 * len(sites))
    (folder / "run.dcd").write_bytes(header + FRAMES_IN_FILE // DISTINCT_FRAMES * b"".join(frames))


def program(options: argparse.Namespace, command: str, frames: int, output: str) -> list[str]:
    """A run longer than the file names that several times."""
    files = ["water.psf", *-(-frames // FRAMES_IN_FILE) * ["run.dcd"]]
    own = [f"--frames=:{frames}", "--backend=cpu", "--threads=1", f"--precision={options.precision}", "-o", output]
    return [str(options.molkern.resolve()), *shlex.split(command), *files, *own]


def time_together(folder: Path, lines: list[list[str]]) -> float:
    """The seconds until all have ended."""
    start = time.perf_counter()
    with ThreadPoolExecutor(len(lines)) as threads:
        runs = list(threads.map(lambda line: subprocess.run(line, cwd=folder, capture_output=True, check=False), lines))
    seconds = time.perf_counter() - start
    for run in runs:
        if run.returncode:
            sys.exit(run.stderr.decode())
    return seconds


def measure(options: argparse.Namespace, folder: Path, command: str, ranks: int, frames: int) -> tuple[float, bytes]:
    """The seconds, and the results."""
    line = [*shlex.split(options.mpirun), "-n", str(ranks), *program(options, command, frames, "out.csv")]
    return time_together(folder, [line]), (folder / "out.csv").read_bytes()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--molkern", required=True, type=Path, help="a release build with the feature mpi")
    parser.add_argument("--commands", default="energy,rdf,surface", help=f"any of {','.join(COMMANDS)}")
    parser.add_argument("--ranks", default="2,4,8", help="what to compare with one rank")
    parser.add_argument("--seconds", type=float, default=60, help="about what one rank takes for each command")
    parser.add_argument("--precision", default="exact", choices=["exact", "fast"], help="exact results are compared")
    parser.add_argument("--mpirun", default=MPIRUN, help="the launcher, with its options")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    print(f"{'command':10}{'frames':>8}{'ranks':>7}{'seconds':>9}{'efficiency':>12}{'ceiling':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_topology(folder)
        write_trajectory(folder)
        for name in options.commands.split(","):
            few, more = (measure(options, folder, COMMANDS[name], 1, frames)[0] for frames in (1, 17))
            frames = max(32, round(options.seconds * 16 / max(more - few, 0.016)))
            alone, expected = measure(options, folder, COMMANDS[name], 1, frames)
            print(f"{name:10}{frames:8}{1:7}{alone:9.2f}", flush=True)
            for ranks in map(int, options.ranks.split(",")):
                seconds, results = measure(options, folder, COMMANDS[name], ranks, frames)
                shares = [program(options, COMMANDS[name], frames // ranks, f"{rank}.csv") for rank in range(ranks)]
                efficiency, ceiling = (alone / (ranks * taken) for taken in (seconds, time_together(folder, shares)))
                print(f"{name:10}{frames:8}{ranks:7}{seconds:9.2f}{efficiency:12.1%}{ceiling:9.1%}", flush=True)
                if options.precision == "exact" and results != expected:
                    sys.exit(f"{name} gives other results on {ranks} ranks than on one")


if __name__ == "__main__":
    main()
