"""Times `molkern energy` and `molkern rdf` from start to exit, beside GROMACS on the same XTC file of water."""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gromacs import ORDER, Gromacs, describe
from molkern_bench import settings_options
from processes import BenchmarkError, Command, compile_helper, program, run, seconds_to_run, working_folder
from systems import KJ_PER_KCAL, WATERS, Floats, Settings, System
from water_files import write_prm, write_psf

# Relative, in any frame. GROMACS sums energies in f32: on one thread it is off by 1e-4 at 12k atoms, and 5e-4 at 96k.
ENERGY_TOLERANCE = 1e-3
# Of g, in any bin.
RDF_TOLERANCE = 2e-3
BIN_WIDTH = 0.05
START_UP_TARGET_SECONDS = 0.3


class Trial:
    """Both programs work in one folder."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.water = System.load(options.data, options.system)
        self.settings = Settings.choose(self.water, options.cutoff, ORDER, options.threads)
        self.gromacs = Gromacs(options.gmx, folder, self.settings, on_gpu=options.platform == "CUDA")
        self.backend = f"--backend={options.platform.lower()}"

    def write_inputs(self) -> str:
        """Returns GROMACS's version."""
        write_psf(self.water.charges, self.folder / "water.psf")
        write_prm(self.water, self.folder / "water.prm")
        self.gromacs.write_water(self.water)
        self.gromacs.grompp("frames", nstxout_compressed=self.options.stride)
        # A rerun searches in every frame, so it is fastest with no buffer.
        self.gromacs.grompp("rerun", nstlist=1, nstcalcenergy=1, nstenergy=1)
        return describe(self.gromacs.run_dynamics("frames", (self.options.frames - 1) * self.options.stride))

    def median_seconds(self, command: Command) -> float:
        """A first run, which may compile kernels, is not counted."""
        run(command, self.folder)
        return statistics.median(seconds_to_run(command, self.folder) for _ in range(self.options.repeats))

    def energy_command(self, *options: str) -> Command:
        files, settings = ["water.psf", "water.prm", "frames.xtc"], settings_options(self.settings)
        return [self.options.molkern, "energy", *files, self.backend, "--switch=none", *settings, *options]

    def start_up(self) -> dict[str, Any]:
        commands = {
            "one_frame": self.energy_command("--frames=0"),
            "devices": [self.options.molkern, "devices", self.backend],
        }
        if self.gromacs.on_gpu:
            commands["open_device"] = [compile_helper("open_device.c", self.folder / "open_device", "-ldl")]
        seconds = {name: self.median_seconds(command) for name, command in commands.items()}
        line = (
            f"start-up: energy of one frame {seconds['one_frame']:.3f} s, `molkern devices` {seconds['devices']:.3f} s"
        )
        if self.gromacs.on_gpu:
            added = seconds["added"] = seconds["one_frame"] - seconds["open_device"]
            line += f", opening the device {seconds['open_device']:.3f} s; molkern adds {added:.3f} s"
            line += f" (target {START_UP_TARGET_SECONDS}){'  MISSED' * (added >= START_UP_TARGET_SECONDS)}"
        print(line, flush=True)
        return seconds

    def energy(self) -> dict[str, Any]:
        ours = self.median_seconds(self.energy_command("-o", "energy.json"))
        rerun = self.gromacs.mdrun_command("rerun", "-rerun", "frames.xtc")
        theirs = seconds_to_run(rerun, self.folder)
        extract = self.gromacs.command("energy", "-f", "rerun.edr", "-o", "energy.xvg", "-xvg", "none")
        run(extract, self.folder, stdin="Potential\n")
        expected = np.loadtxt(self.folder / "energy.xvg", ndmin=2)[:, 1] / KJ_PER_KCAL
        report = json.loads((self.folder / "energy.json").read_text())
        found = np.array([frame["total"] for frame in report["frames"]])
        if not len(found) == len(expected) == self.options.frames:
            raise BenchmarkError(f"of {self.options.frames} frames, molkern read {len(found)}, GROMACS {len(expected)}")
        result = compared("energy", theirs, ours, found / expected - 1, ENERGY_TOLERANCE)
        return result | {"device": report["device"], "energy_spread": float(np.std(found) / abs(np.mean(found)))}

    def rdf(self) -> dict[str, Any]:
        """GROMACS centres its bins on multiples of their width, so molkern's start half a bin out."""
        bins = round(self.options.rdf_range / BIN_WIDTH) - 1
        edges = [f"--r-min={BIN_WIDTH / 2}", f"--r-max={(bins + 0.5) * BIN_WIDTH}", f"--bins={bins}"]
        common = [self.backend, f"--threads={self.options.threads}", "-o", "rdf.json"]
        command = [self.options.molkern, "rdf", "water.psf", "frames.xtc", "--a=name OW", *edges, *common]
        ours = self.median_seconds(command)
        files = ["-f", "frames.xtc", "-s", "frames.tpr", "-o", "rdf.xvg", "-xvg", "none", "-normpbc"]
        choice = ["-ref", "name OW", "-sel", "name OW", "-bin", BIN_WIDTH / 10, "-rmax", (bins + 1) * BIN_WIDTH / 10]
        theirs = seconds_to_run(self.gromacs.command("rdf", *files, *choice), self.folder)
        expected = np.loadtxt(self.folder / "rdf.xvg")[1 : 1 + bins, 1]
        (rdf,) = json.loads((self.folder / "rdf.json").read_text())["rdfs"]
        # GROMACS divides by N² pairs, and molkern by N(N − 1).
        found = np.array(rdf["g"]) * (1 - 1 / rdf["atoms_a"])
        return compared("rdf", theirs, ours, found - expected, RDF_TOLERANCE)


def compared(task: str, theirs: float, ours: float, differences: Floats, tolerance: float) -> dict[str, Any]:
    difference = float(np.abs(differences).max())
    times = f"GROMACS {theirs:.2f} s, molkern {ours:.2f} s, ratio {theirs / ours:.1f}"
    print(f"{task}: {times}; the results differ by {difference:.1e} at most", flush=True)
    result: dict[str, Any] = {"gromacs": theirs, "molkern": ours, "ratio": theirs / ours, "difference": difference}
    return result if difference < tolerance else result | {"error": f"the results differ by more than {tolerance}"}


def measure(options: argparse.Namespace, folder: Path) -> list[str]:
    """Returns the errors. One task's failure leaves the others their turn."""
    trial = Trial(options, folder)
    results: dict[str, Any] = {"system": options.system, "frames": options.frames, "settings": vars(trial.settings)}
    results["peer"] = trial.write_inputs()
    print(
        f"{options.frames} frames of {options.system} on {options.platform}, {options.threads} threads, beside", end=" "
    )
    print(results["peer"], flush=True)
    tasks: dict[str, Callable[[], dict[str, Any]]] = {
        "start_up": trial.start_up,
        "energy": trial.energy,
        "rdf": trial.rdf,
    }
    for name, task in tasks.items():
        try:
            results[name] = task()
        except BenchmarkError as error:
            results[name] = {"error": str(error)}
        if options.json:
            options.json.write_text(json.dumps(results, indent=1))
    return [f"{name}: {results[name]['error']}" for name in tasks if "error" in results[name]]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", nargs="?", choices=WATERS, default="water12k")
    parser.add_argument("--platform", required=True, choices=["CUDA", "CPU"])
    parser.add_argument("--molkern", required=True, type=program, help="a release build of the program")
    parser.add_argument("--gmx", type=program, default="gmx", help="a build of GROMACS without MPI")
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--stride", type=int, default=10, help="steps of 2 fs between two frames")
    parser.add_argument("--cutoff", type=float, default=9.0, help="of the energy, in Å")
    parser.add_argument("--rdf-range", type=float, default=10.0, help="in Å")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each of molkern's commands")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    parser.add_argument("--json", type=Path, help="also write every number to this file")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the inputs and logs there")
    options = parser.parse_args()
    if min(options.frames, options.stride, options.cutoff, options.rdf_range, options.repeats, options.threads) <= 0:
        parser.error("all numbers must be positive")
    return options


def main() -> None:
    options = parse_options()
    with working_folder(options.keep) as folder:
        errors = measure(options, folder)
    if errors:
        sys.exit("\n".join(errors))


if __name__ == "__main__":
    main()
