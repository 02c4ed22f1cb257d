"""Times `molkern rdf` on XTC files of water that differ tenfold in length, and reports its peak memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from systems import System

DISTINCT_FRAMES = 5


def write_water(data: Path) -> None:
    """Writes 96,000 atoms, shaken and with a breathing cell. Only this step needs MDAnalysis."""
    import MDAnalysis

    water, random = System.load(data, "water96k"), np.random.default_rng(1)
    molecules = len(water.charges) // 3
    residue_of = np.arange(3 * molecules) // 3
    universe = MDAnalysis.Universe.empty(3 * molecules, molecules, atom_resindex=residue_of, trajectory=True)
    universe.add_TopologyAttr("names", molecules * ["OW", "HW1", "HW2"])
    universe.add_TopologyAttr("resnames", molecules * ["SOL"])
    universe.add_TopologyAttr("resids", 1 + np.arange(molecules))
    with MDAnalysis.Writer(str(data / "water96k.xtc"), 3 * molecules) as writer:
        for frame in range(DISTINCT_FRAMES):
            scale, shake = 1 + 1e-3 * frame, np.repeat(random.normal(0, 0.1, (molecules, 3)), 3, axis=0)
            universe.atoms.positions = scale * (water.positions + shake)
            universe.dimensions = [*(scale * np.diag(water.cell)), 90, 90, 90]
            writer.write(universe.atoms)
    universe.atoms.write(str(data / "water96k.gro"))


def measure(command: list[str | Path]) -> tuple[float, float]:
    """The seconds and the peak MiB. A child inherits its parent's peak, so that is read from the running child."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith(("VmHWM", "VmRSS")))])
        time.sleep(0.002)
    if process.returncode:
        sys.exit(process.communicate()[1])
    return time.perf_counter() - start, peak / 1024


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--molkern", required=True, type=Path, help="a release build of the program")
    parser.add_argument("--backends", default="cpu", help="separated by commas")
    parser.add_argument("--frames", default="100,1000", help="separated by commas; 1,000 take 350 MB")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if not (options.data / "water96k.xtc").exists():
        write_water(options.data)
    piece = (options.data / "water96k.xtc").read_bytes()
    print(f"{'backend':8}{'frames':>8}{'O-O, s':>10}{'MiB':>8}{'one pair, s':>14}")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "run.xtc"
        for frames in map(int, options.frames.split(",")):
            with file.open("wb") as output:
                output.writelines(frames // DISTINCT_FRAMES * [piece])
            for backend in options.backends.split(","):
                files = [options.data / "water96k.gro", file]
                command = [
                    options.molkern.resolve(),
                    "rdf",
                    *files,
                    f"--backend={backend}",
                    f"--threads={options.threads}",
                ]
                # Two atoms leave only the reading. The median of three leaves out a first run's compiling.
                (seconds, peak), (reading, _) = (
                    sorted(measure([*command, "--a", atoms]) for _ in range(3))[1] for atoms in ["name OW", "index 0 3"]
                )
                print(f"{backend:8}{frames:8}{seconds:10.3f}{peak:8.0f}{reading:14.3f}", flush=True)


if __name__ == "__main__":
    main()
