"""Runs the suite's CUDA tests under compute-sanitizer, and fails unless they are clean and launch every kernel.

It needs the card, CUDA 13 and the suite's program, whose path `cargo test --test suite --no-run` prints.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "benches"))

from kernel_trace import compile_tracer, tracing  # noqa: E402

# Without blocking launches, racecheck now and then stalls on batches that overlap.
TOOLS = {"memcheck": [], "racecheck": ["--force-blocking-launches"], "synccheck": []}
# Starting a process under a sanitiser takes longer than most tests do.
TESTS_PER_PROCESS = 5


class Suite:
    def __init__(self, program: Path, chosen: str, seconds: float) -> None:
        self.program, self.seconds = program.absolute(), seconds
        listing = subprocess.run([self.program, "--list"], capture_output=True, text=True, check=True).stdout
        self.names = re.findall(r"^(\S+): test$", listing, re.MULTILINE)
        self.tests = [name for name in self.names if name.startswith("cuda::") and re.search(chosen, name[6:])]
        count = -(-len(self.tests) // TESTS_PER_PROCESS)
        self.batches = [self.tests[first::count] for first in range(count)]

    def run(self, batch: Sequence[str], prefix: Sequence[str], environment: Mapping[str, str]) -> str | None:
        """Returns what went wrong. The suite takes one filter only, so every other test is skipped by name."""
        skips = [f"--skip={name}" for name in self.names if name not in batch]
        command = ["timeout", "-k5", str(self.seconds), *prefix, str(self.program), "--exact", "--test-threads=1"]
        variables = {**os.environ, "MOLKERN_REQUIRE": "cuda", **environment}
        ended = subprocess.run([*command, *skips], env=variables, capture_output=True, text=True)
        if ended.returncode == 0 and f" {len(batch)} passed" in ended.stdout:
            return None
        return f"status {ended.returncode} from {' '.join(batch)}:\n{ended.stdout[:1500]}\n…{ended.stdout[-500:]}"


def launched_kernels(suite: Suite, pool: ThreadPoolExecutor) -> set[str]:
    """A sanitiser does not say what it saw, so the same tests also run under a tracer."""
    with tempfile.TemporaryDirectory() as folder:
        tracer = compile_tracer(Path(folder))

        def trace(index: int) -> set[str]:
            file = Path(folder, f"{index}.tsv")
            if fault := suite.run(suite.batches[index], [], tracing(tracer, file)):
                sys.exit(fault)
            return {line.partition("\t")[0] for line in file.read_text().splitlines()}

        return set().union(*pool.map(trace, range(len(suite.batches))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("checks", nargs="*", default=["kernels", *TOOLS], help="of kernels, " + ", ".join(TOOLS))
    parser.add_argument("--tests", default="^(?!data_|alone_|.*large_)", help="a regular expression")
    parser.add_argument("--seconds", type=float, default=600, help="the limit for each process")
    options = parser.parse_args()
    suite, is_clean = Suite(options.suite, options.tests, options.seconds), True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for check in options.checks:
            if check == "kernels":
                sources = "".join(file.read_text() for file in ROOT.glob("kernels/shared/*/*"))
                kernels = set(re.findall(r"^(?:BUDGETED_)?KERNEL\((\w+)", sources, re.MULTILINE))
                faults = [f"no test launches {name}" for name in sorted(kernels - launched_kernels(suite, pool))]
                faults += [] if kernels else ["the sources have no kernels"]
                summary = f"{len(kernels) - len(faults)} of {len(kernels)} are launched"
            else:
                prefix = ["compute-sanitizer", "--error-exitcode=1", f"--tool={check}", *TOOLS[check]]
                runs = [pool.submit(suite.run, batch, prefix, {}) for batch in suite.batches]
                faults = [fault for run in runs if (fault := run.result())]
                summary = f"{len(runs) - len(faults)} of {len(runs)} processes are clean"
            print(*faults, f"{check}: {summary}, in {len(suite.tests)} tests", sep="\n", flush=True)
            is_clean &= bool(suite.tests) and not faults
    sys.exit(not is_clean)


if __name__ == "__main__":
    main()
