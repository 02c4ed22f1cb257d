"""Times molkern and OpenMM on the same systems and settings, and checks that their forces agree."""

import argparse
import json
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from peer_openmm import OpenMM
from systems import CATALOGUE, Settings, System, Timing

EWALD_TOLERANCE = 5e-4
# Well under the error of the mesh, so that another α or grid would show.
FORCE_TOLERANCE = 5e-5
HEADER = (
    f"{'':34}{'list reused, µs':^28}{'list rebuilt, µs':^28}{'force':>9}\n"
    f"{'system':9}{'atoms':>8}{'Å':>4}{'grid':>13}" + 2 * f"{'OpenMM':>10}{'molkern':>10}{'ratio':>8}" + f"{'diff.':>9}"
)

# Each worker process holds one peer.
prepared: list[OpenMM] = []


def choose_settings(system: System, cutoff: float, threads: int) -> Settings:
    """α and the grid that OpenMM would choose for itself."""

    def is_smooth(size: int) -> bool:
        return (2 * 3 * 5 * 7) ** 12 % size == 0

    alpha = math.sqrt(-math.log(2 * EWALD_TOLERANCE)) / cutoff
    least = [math.ceil(2 * alpha * length / (3 * EWALD_TOLERANCE**0.2)) for length in np.diag(system.cell)]
    grid = tuple(next(filter(is_smooth, range(size, 2 * size))) for size in least)
    return Settings(cutoff, alpha, grid, order=5, threads=threads)


def prepare_peer(options: argparse.Namespace, name: str, settings: Settings) -> str:
    prepared.append(OpenMM(System.load(options.data, name), settings, options.platform, options.openmm_precision))
    return prepared[0].version


def time_peer(seconds: float) -> Timing:
    return prepared[0].time(seconds)


def time_molkern(options: argparse.Namespace, file: Path, settings: Settings) -> tuple[Timing, dict[str, Any]]:
    forces = file.with_suffix(".npy")
    values = {
        **vars(settings),
        "grid": ",".join(map(str, settings.grid)),
        "backend": options.platform.lower(),
        "precision": options.precision,
        "seconds": 2 * options.seconds,
        "forces": forces,
    }
    command = [options.molkern, "bench", file, "--json", *(f"--{key}={value}" for key, value in values.items())]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode:
        sys.exit(f"molkern bench failed on {file.stem}")
    report = json.loads(finished.stdout)
    micros = {row["stage"]: row["micros"] for row in report["rows"]}
    return Timing(micros["whole"], micros["whole_rebuilt"], np.load(forces)), report


def compare(options: argparse.Namespace, scratch: Path) -> list[dict[str, Any]]:
    """Sets up all peers at once, which is slow, then times one program at a time."""
    cases = []
    for name in options.systems:
        system = System.load(options.data, name)
        system.save(scratch / f"{name}.npz", compressed=False)
        for cutoff in options.cutoffs:
            settings = choose_settings(system, cutoff, options.threads)
            worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            cases.append((name, settings, worker, worker.submit(prepare_peer, options, name, settings)))
    versions = {ready.result() for *_, ready in cases}
    print(*versions, f"on {options.platform}, {options.threads} CPU threads; a ratio above 1 means molkern is faster")
    print(HEADER, flush=True)
    results = []
    for name, settings, worker, _ in cases:
        with worker:
            theirs = worker.submit(time_peer, options.seconds).result()
        ours, report = time_molkern(options, scratch / f"{name}.npz", settings)
        difference = float(np.linalg.norm(ours.forces - theirs.forces) / np.linalg.norm(theirs.forces))
        times = (theirs.reused, ours.reused), (theirs.rebuilt, ours.rebuilt)
        print(
            f"{name:9}{len(ours.forces):8}{settings.cutoff:4g}{'x'.join(map(str, settings.grid)):>13}"
            + "".join(f"{peer:10.1f}{own:10.1f}{peer / own:8.2f}" for peer, own in times)
            + f"{difference:9.1e}",
            flush=True,
        )
        openmm = {"whole": theirs.reused, "whole_rebuilt": theirs.rebuilt}
        results.append({"system": name, "force_difference": difference, "openmm": openmm, "molkern": report})
    return results


def print_stages(results: list[dict[str, Any]]) -> None:
    print(f"\nmolkern on {results[0]['molkern']['device']}, µs")
    for result in results:
        report = result["molkern"]
        (system,) = report["systems"]
        stages = ", ".join(f"{row['stage']} {row['micros']:.0f}" for row in report["rows"])
        memory = f"; {system['bytes_per_atom']:.0f} bytes per atom" if system["bytes_per_atom"] else ""
        print(f"{result['system']} at {system['settings']['cutoff']:g} Å: {stages}{memory}")


def parse_options() -> argparse.Namespace:
    def numbers(text: str) -> list[float]:
        return [float(part) for part in text.split(",")]

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", choices=list(CATALOGUE))
    parser.add_argument("--platform", required=True, choices=["CUDA", "CPU"])
    parser.add_argument("--molkern", required=True, type=Path, help="a release build of the program")
    parser.add_argument("--cutoffs", type=numbers, default=[9.0], help="in Å, separated by commas")
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=0.5, help="for each program's two whole timings of a case")
    parser.add_argument("--precision", choices=["fast", "exact"], default="fast", help="molkern's")
    parser.add_argument("--openmm-precision", choices=["mixed", "single"], default="mixed", help="on a GPU")
    parser.add_argument("--json", type=Path, help="also write every number to this file")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if not os.access(options.molkern, os.X_OK):
        sys.exit(f"{options.molkern} is not a program")
    options.molkern = options.molkern.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        results = compare(options, Path(scratch))
    print_stages(results)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if not all(result["force_difference"] < FORCE_TOLERANCE for result in results):
        sys.exit(f"The forces differ by more than {FORCE_TOLERANCE} (relative RMS), so the times are not comparable.")


if __name__ == "__main__":
    main()
