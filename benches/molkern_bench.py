"""Times molkern through `molkern bench`: by its own clock, and on a GPU kernel by kernel."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jobs import Job, Measurement
from kernel_trace import Evaluation, Launch, by_stage, mean_micros, overlaps, read_trace, split_after, tracing
from processes import BenchmarkError, Environment, run
from systems import Settings

# The kernels of an evaluation of forces alone. Any other is an error, so that none goes uncounted.
KERNEL_STAGES = {
    "refresh": "refresh_positions",
    "build": "count_bins|lay_out_columns|fill_bins|place_atoms|search_neighbors",
    "prune": "prune_list",
    "pairs": "(wide_)?(exact_)?pair_forces",
    "listed": "listed_forces",
    "pme": r"bin_charges|spread_charges|transform_\w+|convolve_x|pencil_\w+|gather_forces",
    "reduce": "collect_pair_forces|finish_sums",
}
LAST_KERNEL = "finish_sums"
SEARCH_KERNEL = "search_neighbors"
# `molkern bench` times the stages after its last evaluation of the energy.
ENERGY_KERNELS = r"\w+_(totals|virials|energies)"
# The search returns at once unless the list is stale. One that works takes over ten times as long.
WORKING_SEARCH_FACTOR = 4
TRACED_SECONDS = 0.3

# The rows of `molkern bench` on the CPU.
CPU_STAGES = {
    "refresh": ["refresh"],
    "list": ["sort", "search"],
    "prune": ["prune"],
    "pairs": ["pairs"],
    "listed": ["listed_pairs"],
    "pme": ["spread", "transform", "gather"],
    "reduce": ["reduce"],
}


@dataclass(frozen=True)
class Bench:
    """`molkern bench` on one system, with one choice of settings."""

    program: Path
    system_file: Path
    settings: Settings
    backend: str
    precision: str
    environment: Environment

    def run(self, seconds: float, *options: str, environment: Environment | None = None) -> dict[str, Any]:
        command = [self.program, "bench", self.system_file, "--json", f"--seconds={seconds}", *options]
        command += [f"--backend={self.backend}", f"--precision={self.precision}", *settings_options(self.settings)]
        report: dict[str, Any] = json.loads(run(command, environment={**self.environment, **(environment or {})}))
        return report


def settings_options(settings: Settings) -> list[str]:
    values = {**vars(settings), "grid": ",".join(map(str, settings.grid))}
    return [f"--{key}={value}" for key, value in values.items()]


@dataclass
class MolkernTimes(Job):
    """Wall times and forces, and on the CPU the stages too."""

    bench: Bench
    seconds: float
    folder: Path

    def prepare(self) -> None:
        if self.bench.backend != "cpu":
            # Fills the cache of compiled kernels.
            self.bench.run(0)

    def measure(self) -> Measurement:
        forces = self.folder / "forces.npy"
        report = self.bench.run(self.seconds, f"--forces={forces}")
        rows = {row["stage"]: row["micros"] for row in report["rows"]}
        micros = {name: rows[name] for name in ["whole", "whole_rebuilt", "whole_energy_virial"]}
        if self.bench.backend == "cpu":
            micros |= {stage: sum(rows.get(part, 0.0) for part in parts) for stage, parts in CPU_STAGES.items()}
        details = {"version": f"molkern {report['version']} on {report['device']}", "rows": rows}
        return Measurement(micros, details | report["systems"][0], np.load(forces))


@dataclass
class MolkernKernels(Job):
    bench: Bench
    tracer: Path
    folder: Path

    def measure(self) -> Measurement:
        file = self.folder / "trace.tsv"
        self.bench.run(TRACED_SECONDS, environment=tracing(self.tracer, file))
        return stages_of_trace(read_trace(file))


def stages_of_trace(launches: Sequence[Launch]) -> Measurement:
    reused, rebuilt = (mean_micros(evaluations) for evaluations in serial_evaluations(launches))
    micros = by_stage(reused, KERNEL_STAGES, ["pairs", "pme"])
    building = by_stage(rebuilt, KERNEL_STAGES, ["build"])
    micros["idle_build"] = micros.pop("build", 0.0)
    # A forced rebuild skips the check of the displacements, with which a real one begins.
    refresh = max(micros.get("refresh", 0.0), building.get("refresh", 0.0))
    micros["list"] = refresh + building["build"] + building.get("prune", 0.0)
    return Measurement(micros, {"kernels_reused": reused, "kernels_rebuilt": rebuilt})


def serial_evaluations(launches: Sequence[Launch]) -> tuple[list[Evaluation], list[Evaluation]]:
    """The evaluations of forces alone in which no kernels overlap: those that reused the list, and the others."""
    serial: list[Evaluation] = []
    for evaluation in split_after(launches, LAST_KERNEL):
        if any(re.fullmatch(ENERGY_KERNELS, launch.kernel) for launch in evaluation):
            serial.clear()
        elif not overlaps(evaluation):
            serial.append(evaluation)
    searches = [mean_micros([evaluation]).get(SEARCH_KERNEL, 0.0) for evaluation in serial]
    threshold = WORKING_SEARCH_FACTOR * min(searches, default=0.0)
    reused = [evaluation for evaluation, search in zip(serial, searches, strict=True) if search <= threshold]
    rebuilt = [evaluation for evaluation, search in zip(serial, searches, strict=True) if search > threshold]
    if not (reused and rebuilt):
        raise BenchmarkError(
            f"of the evaluations that end with {LAST_KERNEL} and have no overlap, {len(reused)} reused the list and "
            f"{len(rebuilt)} rebuilt it in {SEARCH_KERNEL}; both kinds are needed"
        )
    return reused, rebuilt
