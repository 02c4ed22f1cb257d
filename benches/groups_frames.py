"""Times `molkern energy` for each frame of a trajectory, plain and with groups. It needs only the standard library.

The trajectory repeats a restart file's frame, moved each time so that the neighbour list is built anew. A frame's time
is the difference between a long and a short run, so starting up does not count.
"""

import argparse
import gzip
import struct
import subprocess
import tempfile
import time
from array import array
from pathlib import Path

VARIANTS = {
    "plain": [],
    "protein against water": ["--group", "protein", "--group", "water"],
    "protein against every residue": ["--group", "protein", "--per-residue"],
}
JUMP = 2.0
REPEATS = 3


def record(payload: bytes) -> bytes:
    size = struct.pack("<i", len(payload))
    return size + payload + size


def dcd_header(frames: int, atoms: int) -> bytes:
    control = record(b"CORD" + struct.pack("<9if10i", frames, 0, 1, frames, *[0] * 5, 1.0, 1, *[0] * 8, 24))
    return control + record(struct.pack("<i80s", 1, b"benchmark")) + record(struct.pack("<i", atoms))


def write_trajectory(restart: Path, frames: int, path: Path) -> None:
    """Writes a DCD file from a text restart that has a rectangular cell and no velocities."""
    lines = (gzip.decompress(restart.read_bytes()) if restart.suffix == ".gz" else restart.read_bytes()).splitlines()
    atoms = int(lines[1].split()[0])
    numbers = [float(line[at : at + 12]) for line in lines[2:] for at in range(0, len(line), 12)]
    a, b, c = numbers[-6:-3]
    both = [
        record(struct.pack("<6d", a, 90, b, 90, 90, c))
        + b"".join(record(array("f", [v + jump for v in numbers[axis : 3 * atoms : 3]]).tobytes()) for axis in range(3))
        for jump in (0.0, JUMP)
    ]
    with path.open("wb") as file:
        file.write(dcd_header(frames, atoms))
        for frame in range(frames):
            file.write(both[frame % 2])


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prmtop")
    parser.add_argument("restart", type=Path)
    parser.add_argument("--molkern", default="target/release/molkern")
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--frames", type=int, default=6000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trajectory = Path(folder, "run.dcd")
        write_trajectory(options.restart, options.frames, trajectory)
        base, short = None, options.frames // 10
        for name, extra in VARIANTS.items():
            command = [options.molkern, "energy", options.prmtop, str(trajectory), "--backend", options.backend, *extra]
            few = min(seconds([*command, "--frames", f":{short}"]) for _ in range(REPEATS))
            micros = 1e6 * (min(seconds(command) for _ in range(REPEATS)) - few) / (options.frames - short)
            base = base or micros
            print(f"{name:32}{micros:10.0f} µs a frame{micros / base:8.2f}x")


if __name__ == "__main__":
    main()
