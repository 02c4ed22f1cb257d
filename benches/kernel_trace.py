"""Times the kernels of a CUDA program through kernel_trace.cpp, and sums them by stage."""

import re
import shutil
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from processes import BenchmarkError, Environment, compile_helper

# Kernels that follow one another closely may be stamped as if they overlapped by this much.
STAMP_SLACK_NS = 500


class Launch(NamedTuple):
    """Times are in ns."""

    start: int
    end: int
    kernel: str


Evaluation = Sequence[Launch]


def compile_tracer(folder: Path) -> Path:
    """Takes CUPTI from NVIDIA's wheels or from the toolkit."""
    nvcc = shutil.which("nvcc")
    toolkit = Path(nvcc).parent.parent if nvcc else Path("/usr/local/cuda")
    roots = [Path(sysconfig.get_path("purelib")) / "nvidia/cu13", toolkit / "extras/CUPTI", toolkit]
    library = next((file for root in roots for file in root.glob("lib*/libcupti.so.13")), None)
    if not library:
        raise BenchmarkError("CUPTI 13 is neither in the CUDA toolkit nor among Python's packages (nvidia-cuda-cupti)")
    includes = [f"-I{root}/include" for root in [toolkit, *roots]]
    flags = ["-shared", "-fPIC", *includes, library, f"-Wl,-rpath,{library.parent}"]
    return compile_helper("kernel_trace.cpp", folder / "kernel_trace.so", *flags)


def tracing(tracer: Path, file: Path) -> Environment:
    """The variables that make a program write its trace to `file`."""
    file.unlink(missing_ok=True)
    return {"CUDA_INJECTION64_PATH": str(tracer), "KERNEL_TRACE_FILE": str(file)}


def read_trace(file: Path) -> list[Launch]:
    """The finished launches in the order of their starts, named without parameters or template arguments."""
    launches = []
    for line in file.read_text().splitlines() if file.exists() else []:
        signature, start, end = line.split("\t")
        name = signature.removeprefix("void ").replace("(anonymous namespace)::", "")
        if 0 < int(start) <= int(end):
            launches.append(Launch(int(start), int(end), re.split("[<(]", name)[0]))
    if not launches:
        raise BenchmarkError(f"the tracer recorded no kernel in {file}")
    return sorted(launches)


def split_after(launches: Sequence[Launch], pattern: str) -> list[Evaluation]:
    """Cuts after each launch of a kernel that runs once in an evaluation, and drops what follows the last."""
    ends = [index + 1 for index, launch in enumerate(launches) if re.fullmatch(pattern, launch.kernel)]
    return [launches[start:end] for start, end in pairwise([0, *ends])]


def overlaps(evaluation: Evaluation) -> bool:
    return any(later.start + STAMP_SLACK_NS < earlier.end for earlier, later in pairwise(evaluation))


def last_serial(evaluations: Sequence[Evaluation], count: int) -> list[Evaluation]:
    """For a program that was told to run its kernels one after another."""
    serial = [evaluation for evaluation in evaluations[-count:] if not overlaps(evaluation)]
    if len(serial) < 0.9 * count:
        raise BenchmarkError(f"only {len(serial)} of the last {count} steps were traced without overlap")
    return serial


def mean_micros(evaluations: Sequence[Evaluation]) -> dict[str, float]:
    """Each kernel's time for one evaluation. A mean counts those that do not run in every one."""
    nanos: dict[str, int] = defaultdict(int)
    for evaluation in evaluations:
        for launch in evaluation:
            nanos[launch.kernel] += launch.end - launch.start
    return {kernel: total / 1e3 / len(evaluations) for kernel, total in nanos.items()}


def by_stage(kernels: Mapping[str, float], stages: Mapping[str, str], required: Iterable[str]) -> dict[str, float]:
    """A kernel belongs to the first stage whose pattern matches its whole name."""
    micros: dict[str, float] = defaultdict(float)
    unknown = []
    for kernel, time in kernels.items():
        if stage := next((stage for stage, pattern in stages.items() if re.fullmatch(pattern, kernel)), None):
            micros[stage] += time
        else:
            unknown.append(kernel)
    if unknown:
        raise BenchmarkError(f"the table of stages lacks {', '.join(unknown)}; the kernels took {dict(kernels)} µs")
    if missing := [stage for stage in required if stage not in micros]:
        raise BenchmarkError(f"no kernel was traced for {', '.join(missing)}; the kernels took {dict(kernels)} µs")
    return dict(micros)
