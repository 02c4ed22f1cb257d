"""Runs the suite's CUDA tests under compute-sanitizer. Each tool must find nothing, and must see every kernel.

It needs the card, CUDA 13 and the suite's program, whose path `cargo test --test suite --no-run` prints. racecheck is
too slow for all the tests, so each tool takes first the quickest test of each kernel, and then others while time lasts.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "benches"))

from kernel_trace import compile_tracer, tracing  # noqa: E402

# Without blocking launches, racecheck now and then stalls on batches that overlap.
TOOLS = {"memcheck": [], "synccheck": [], "racecheck": ["--force-blocking-launches"]}
# That of `timeout`.
OUT_OF_TIME = 124


@dataclass
class Test:
    name: str
    kernels: set[str]
    nanoseconds: int


def run(suite: Path, name: str, prefix: Sequence[str], environment: Mapping[str, str]) -> tuple[int, str]:
    """The status is zero only if the test has run and passed."""
    command = [*prefix, str(suite), "--exact", name]
    variables = {**os.environ, "MOLKERN_REQUIRE": "cuda", **environment}
    ended = subprocess.run(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return ended.returncode or int(" 1 passed" not in ended.stdout), ended.stdout


def trace(suite: Path, tracer: Path, name: str) -> Test:
    """A sanitiser does not say what it saw, so each test runs under a tracer first."""
    file = tracer.with_name(f"{name}.tsv")
    status, output = run(suite, name, [], tracing(tracer, file))
    if status:
        sys.exit(f"{name} fails without a sanitiser:\n{output}")
    launches = [line.split("\t") for line in file.read_text().splitlines()]
    return Test(name, {launch[0] for launch in launches}, sum(int(end) - int(start) for _, start, end in launches))


def in_order(tests: list[Test]) -> list[Test]:
    by_time = sorted(tests, key=lambda test: test.nanoseconds)
    quickest = {kernel: test.name for test in reversed(by_time) for kernel in test.kernels}
    return sorted(by_time, key=lambda test: test.name not in quickest.values())


def sanitize(suite: Path, tool: str, deadline: float, test: Test) -> int:
    seconds = int(deadline - time.monotonic())
    if seconds < 1:
        return OUT_OF_TIME
    sanitizer = ["compute-sanitizer", "--error-exitcode=1", f"--tool={tool}", *TOOLS[tool]]
    status, output = run(suite, test.name, ["timeout", "--kill-after=5", str(seconds), *sanitizer], {})
    if status in (-9, 137) and time.monotonic() > deadline:
        status = OUT_OF_TIME
    # What it found before the time ran out counts.
    if status not in (0, OUT_OF_TIME) or re.search(r"^=+ (Error|Warning|Invalid|Barrier)", output, re.MULTILINE):
        print(f"{tool}, {test.name}:\n{output[:2000]}", flush=True)
        return 1
    return status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=lambda path: Path(path).absolute())
    parser.add_argument("tools", nargs="*", default=list(TOOLS), help="of " + ", ".join(TOOLS))
    parser.add_argument("--seconds", type=float, default=300, help="the time for each tool")
    options = parser.parse_args()
    sources = "".join(file.read_text() for file in ROOT.glob("kernels/shared/*/*"))
    kernels = set(re.findall(r"^(?:BUDGETED_)?KERNEL\((\w+)", sources, re.MULTILINE))
    listing = subprocess.run([options.suite, "--list"], capture_output=True, text=True, check=True).stdout
    names = re.findall(r"^(cuda::(?!data_|alone_|.*large_)\S+): test$", listing, re.MULTILINE)
    is_clean = bool(kernels)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool, tempfile.TemporaryDirectory() as folder:
        tests = in_order(list(pool.map(partial(trace, options.suite, compile_tracer(Path(folder))), names)))
        for tool in options.tools:
            statuses = list(pool.map(partial(sanitize, options.suite, tool, time.monotonic() + options.seconds), tests))
            clean = [test for test, status in zip(tests, statuses, strict=True) if status == 0]
            unseen, faults = kernels.difference(*(test.kernels for test in clean)), statuses.count(1)
            print(f"{tool}: {len(clean)} of {len(tests)} tests are clean, {faults} are not, and the rest had no time")
            print(f"  the clean ones launch {len(kernels - unseen)} of {len(kernels)} kernels", *unseen, flush=True)
            is_clean &= not unseen and not faults
    sys.exit(not is_clean)


if __name__ == "__main__":
    main()
