"""Times the stages of GROMACS in real dynamics of water, so that its pruning counts. Forces are those of step 0."""

import re
from dataclasses import dataclass
from pathlib import Path

from gromacs import NEVER_AGAIN, Gromacs, describe, read_first_forces, time_accounting
from jobs import Job, Measurement
from kernel_trace import by_stage, last_serial, mean_micros, read_trace, split_after, tracing
from processes import BenchmarkError, Environment
from systems import System

KERNEL_STAGES = {
    "pairs": ".*nbnxn_kernel_Elec.*",
    # A fresh list is sorted after its first pruning.
    "prune": ".*(nbnxn_kernel_prune|BucketSciSort|DeviceScan).*",
    "pme": ".*(pme_|fft|FFT|process_kernel|packR2C|packC2R).*",
    # Converting positions, merging forces and integrating, which count in no row.
    "other": ".*",
}
# Steps between two builds of the list. Beside a GPU the build is on the CPU, so GROMACS prefers it rare.
GPU_LIST_STEPS, CPU_LIST_STEPS = 100, 20
TRACED_LISTS = 2
# The log's table counts whole milliseconds, so more threads need more steps.
LEAST_TIMED_LISTS, MOST_TIMED_LISTS = 3, 20


@dataclass
class GromacsJob(Job):
    gromacs: Gromacs
    water: System

    def prepare(self) -> None:
        self.gromacs.write_water(self.water)
        self.gromacs.grompp("run", nstfout=NEVER_AGAIN)

    def measurement(self, micros: dict[str, float], log: str, **details: object) -> Measurement:
        forces = read_first_forces(self.gromacs.folder / "run.trr", len(self.water.charges))
        lists = [" ".join(line.split()) for line in re.findall(r"^.*updated every.*rlist.*$", log, re.M)[:2]]
        return Measurement(micros, {"version": describe(log), "lists": lists, **details}, forces)


@dataclass
class GromacsKernels(GromacsJob):
    """On a GPU."""

    tracer: Path

    def measure(self) -> Measurement:
        file = self.gromacs.folder / "trace.tsv"
        environment = {**tracing(self.tracer, file), "CUDA_LAUNCH_BLOCKING": "1"}
        steps = (1 + TRACED_LISTS) * GPU_LIST_STEPS
        log = self.gromacs.run_dynamics("run", steps, "-nstlist", GPU_LIST_STEPS, environment=environment)
        # The first list's steps are a warm-up, and the last step computes energies.
        traced = split_after(read_trace(file), KERNEL_STAGES["pairs"])[:-1]
        kernels = mean_micros(last_serial(traced, TRACED_LISTS * GPU_LIST_STEPS))
        return self.measurement(by_stage(kernels, KERNEL_STAGES, ["pairs", "prune", "pme"]), log, kernels=kernels)


@dataclass
class GromacsStages(GromacsJob):
    """On the CPU, from the log's own accounting."""

    environment: Environment

    def measure(self) -> Measurement:
        lists = min(max(self.gromacs.settings.threads, LEAST_TIMED_LISTS), MOST_TIMED_LISTS)
        options = ["-nstlist", CPU_LIST_STEPS, "-resetstep", CPU_LIST_STEPS]
        log = self.gromacs.run_dynamics("run", (1 + lists) * CPU_LIST_STEPS, *options, environment=self.environment)
        table = time_accounting(log)
        if missing := {"Force", "NB X/F buffer ops.", "PME mesh", "Neighbor search"} - table.keys():
            raise BenchmarkError(f"GROMACS's log has no time for {', '.join(sorted(missing))}")
        steps, (builds, building) = table["Force"][0], table["Neighbor search"]
        # Its Force holds the pruning and the exclusion correction, and its buffer operations both refresh and reduce.
        activities = {"pairs": "Force", "reduce": "NB X/F buffer ops.", "pme": "PME mesh"}
        micros = {stage: 1e6 * table[activity][1] / steps for stage, activity in activities.items()}
        micros["list"] = 1e6 * building / builds
        # Even on one rank, this is where it sorts the atoms, and also renumbers its topology.
        micros["partition"] = 1e6 * table.get("Domain decomp.", (0, 0.0))[1] / builds
        return self.measurement(micros, log, calls_and_seconds=table)
