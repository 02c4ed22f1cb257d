"""Measures how near each of molkern's long kernels comes to the limits of an NVIDIA card, with Nsight Compute."""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

from molkern_bench import settings_options
from processes import BenchmarkError, program, run
from systems import CATALOGUE, Settings, System

DURATION = "gpu__time_duration.sum"
# Each in per cent of what the card can sustain.
SHARES = {
    "issue": "sm__issue_active",
    "L1": "l1tex__throughput",
    "L2": "lts__throughput",
    "DRAM": "gpu__dram_throughput",
}
OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
# The operations in each f32 instruction.
FLOPS = {
    f"smsp__sass_thread_inst_executed_op_{name}_pred_on.sum": n for name, n in [("ffma", 2), ("fadd", 1), ("fmul", 1)]
}
# The first evaluation only sizes the list, and the second builds it.
LAUNCHES = "1|2|3"
SHORTEST_MICROS = 10

Profile = dict[str, float]


def profile(options: argparse.Namespace, folder: Path) -> dict[str, Profile]:
    """By kernel. Of its launches that did not return at once, the last counts."""
    system, file, log = System.load(options.data, options.system), folder / "system.npz", folder / "ncu.csv"
    system.save(file, compressed=False)
    settings = settings_options(Settings.choose(system, options.cutoff, options.order, threads=1))
    bench = [options.molkern, "bench", file, "--backend=cuda", "--seconds=0", f"--precision={options.precision}"]
    metrics = ",".join([DURATION, *FLOPS, *(name + OF_PEAK for name in SHARES.values())])
    ncu = [options.ncu, "--clock-control=none", "--graph-profiling=node", f"--kernel-id=:::{LAUNCHES}"]
    run(
        [
            *ncu,
            f"--metrics={metrics}",
            "--page=raw",
            "--csv",
            "--print-units=base",
            f"--log-file={log}",
            *bench,
            *settings,
        ]
    )
    rows = csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"'))
    launches: dict[str, list[Profile]] = {}
    # The row of units names no kernel.
    for row in filter(lambda row: row["Kernel Name"], rows):
        launches.setdefault(row["Kernel Name"], []).append(digest(row))
    if not launches:
        raise BenchmarkError(f"Nsight Compute profiled no kernel:\n{log.read_text()[-1500:]}")
    longest = {kernel: max(one["µs"] for one in own) for kernel, own in launches.items()}
    return {kernel: [one for one in own if one["µs"] >= longest[kernel] / 2][-1] for kernel, own in launches.items()}


def digest(row: dict[str, str]) -> Profile:
    def value(metric: str) -> float:
        return float(row[metric].replace(",", ""))

    nanoseconds, flops = value(DURATION), sum(value(metric) * count for metric, count in FLOPS.items())
    shares = {f"{title} %": value(name + OF_PEAK) for title, name in SHARES.items()}
    return {"µs": nanoseconds / 1e3, "TFLOP/s": flops / nanoseconds / 1e3, **shares}


def print_table(kernels: dict[str, Profile]) -> None:
    print(f"{'':24}" + "".join(f"{title:>9}" for title in next(iter(kernels.values()))))
    for kernel, own in kernels.items():
        if own["µs"] >= SHORTEST_MICROS:
            print(f"{kernel:24}" + "".join(f"{value:9.1f}" for value in own.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", nargs="?", choices=list(CATALOGUE), default="water1m")
    parser.add_argument("--molkern", required=True, type=program, help="a release build of the program")
    parser.add_argument("--ncu", type=program, default="ncu", help="it must be allowed to read the card's counters")
    parser.add_argument("--cutoff", type=float, default=9.0, help="in Å")
    parser.add_argument("--order", type=int, default=5, help="of PME")
    parser.add_argument("--precision", choices=["fast", "exact"], default="fast")
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    parser.add_argument("--json", type=Path, help="also write every kernel's numbers to this file")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            kernels = profile(options, Path(folder))
        print_table(kernels)
        if options.json:
            options.json.write_text(json.dumps(kernels, indent=1))
    except (BenchmarkError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
