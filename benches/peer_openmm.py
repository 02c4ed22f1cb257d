"""Times OpenMM: whole steps by the clock, and on a GPU kernel by kernel.

Each job has a process of its own (openmm_steps.py), so that contexts are built in parallel and only some are traced.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jobs import Job, Measurement
from kernel_trace import Launch, by_stage, last_serial, mean_micros, read_trace, split_after, tracing
from processes import BenchmarkError, Environment
from systems import Settings

ORDER = 5
KERNEL_STAGES = {
    "list": "list:.*",
    "pairs": "computeNonbonded",
    "listed": "computeBondedForces",
    "pme": ".*(sortShort|computeRange|Bucket|findAtomGridIndex|SpreadCharge|reciprocalConvolution|gridInterpolateForce"
    "|fft|FFT|process_kernel|packR2C|packC2R).*",
    # Clearing and integrating, which count in no row.
    "other": ".*",
}
# Even, because PME may sort its atoms at every other step.
TRACED_STEPS = 40
SETTLING_STEPS = 4


@dataclass
class OpenMMJob(Job):
    system_file: Path
    settings: Settings
    platform: str
    precision: str
    environment: Environment
    folder: Path

    def __post_init__(self) -> None:
        self.process: subprocess.Popen[str] | None = None

    def start(self, properties: dict[str, str], environment: Environment) -> None:
        threads = str(self.settings.threads)
        # The CPU's PME plugin takes its thread count from the environment.
        variables = {**os.environ, **self.environment, **environment, "OPENMM_CPU_THREADS": threads}
        command = [sys.executable, "-B", str(Path(__file__).with_name("openmm_steps.py"))]
        with (self.folder / "errors.txt").open("w") as errors:
            self.process = subprocess.Popen(
                command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
            )
        usual = {"CUDA": {"Precision": self.precision, "UseBlockingSync": "false"}, "CPU": {"Threads": threads}}
        self.version = self.ask(
            system=str(self.system_file),
            settings=vars(self.settings),
            platform=self.platform,
            properties=usual[self.platform] | properties,
            forces=str(self.folder / "forces.npy"),
        )

    def ask(self, **request: object) -> float | str | None:
        assert self.process and self.process.stdin and self.process.stdout
        if self.process.poll() is None:
            print(json.dumps(request), file=self.process.stdin, flush=True)
        if line := self.process.stdout.readline():
            answer: float | str | None = json.loads(line)
            return answer
        status, errors = self.process.wait(), (self.folder / "errors.txt").read_text()
        raise BenchmarkError(f"OpenMM ended with status {status}:\n{errors[-1500:]}")

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


@dataclass
class OpenMMTimes(OpenMMJob):
    """Wall times, with PME on its own stream, and forces."""

    seconds: float

    def prepare(self) -> None:
        self.start({}, {})

    def measure(self) -> Measurement:
        micros = {
            name: float(str(self.ask(call="step_micros", sliding=sliding, seconds=self.seconds / 4)))
            for name, sliding in [("whole", False), ("whole_rebuilt", True)]
        }
        return Measurement(micros, {"version": f"OpenMM {self.version}"}, np.load(self.folder / "forces.npy"))


@dataclass
class OpenMMKernels(OpenMMJob):
    """Stage times, with all kernels on one stream."""

    tracer: Path

    def prepare(self) -> None:
        self.start({"DisablePmeStream": "true"}, tracing(self.tracer, self.folder / "trace.tsv"))

    def measure(self) -> Measurement:
        reused, rebuilt = (self.kernel_micros(sliding) for sliding in [False, True])
        micros = by_stage(reused, KERNEL_STAGES, ["list", "pairs", "pme"])
        micros["idle_build"] = micros["list"]
        micros["list"] = by_stage(rebuilt, KERNEL_STAGES, ["list"])["list"]
        return Measurement(micros, {"kernels_reused": reused, "kernels_rebuilt": rebuilt})

    def kernel_micros(self, sliding: bool) -> dict[str, float]:
        self.ask(call="trace", sliding=sliding, steps=SETTLING_STEPS + TRACED_STEPS)
        launches = list(mark_list_kernels(read_trace(self.folder / "trace.tsv")))
        return mean_micros(last_serial(split_after(launches, KERNEL_STAGES["pairs"]), TRACED_STEPS))


def mark_list_kernels(launches: Sequence[Launch]) -> Iterator[Launch]:
    """The list and PME sort with the same kernels, which only their place in a step tells apart."""
    inside = False
    for launch in launches:
        inside |= launch.kernel == "findBlockBounds"
        yield launch._replace(kernel=f"list:{launch.kernel}") if inside else launch
        inside &= launch.kernel != "findBlocksWithInteractions"
