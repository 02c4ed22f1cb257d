"""Measures molkern's time and memory per atom on its built-in salt water, from the smallest system to the largest."""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from processes import BenchmarkError, program, run

# Whole cubes of the 1,516 atoms that `molkern bench` tiles: 1, 2, 3, 4, 6, 9, 13 and 19 along each axis.
SIZES = [1516 * copies**3 for copies in [1, 2, 3, 4, 6, 9, 13, 19]]
# Past this, a second set-up takes longer than compiling on the way.
LARGEST_WARMED = 2_000_000


def bench(options: argparse.Namespace, atoms: int, seconds: float) -> dict[str, Any]:
    settings = [f"--{name}={getattr(options, name)}" for name in ["backend", "cutoff", "precision"]]
    report = json.loads(
        run([options.molkern, "bench", "--json", f"--atoms={atoms}", f"--seconds={seconds}", *settings])
    )
    micros = {row["stage"]: row["micros"] for row in report["rows"]}
    return {"device": report["device"], **report["systems"][0], "micros": micros}


def measure(options: argparse.Namespace) -> None:
    if options.backend != "cpu":
        # Each grid has kernels of its own, which compile sooner side by side.
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda atoms: bench(options, atoms, 0), [n for n in options.atoms if n <= LARGEST_WARMED]))
    print(f"{'':10}{'list reused':>24}{'list rebuilt':>24}")
    print(f"{'atoms':>10}" + 2 * f"{'µs':>12}{'ns/atom':>12}" + f"{'bytes/atom':>12}")
    sizes: list[dict[str, Any]] = []
    for atoms in options.atoms:
        sizes.append(size := bench(options, atoms, options.seconds))
        times = (size["micros"][stage] for stage in ["whole", "whole_rebuilt"])
        columns = "".join(f"{micros:12.1f}{1e3 * micros / size['atoms']:12.2f}" for micros in times)
        print(f"{size['atoms']:10}{columns}{size['bytes_per_atom'] or float('nan'):12.0f}", flush=True)
        if options.json:
            options.json.write_text(json.dumps({"cutoff": options.cutoff, "sizes": sizes}, indent=1))
    print(f"{sizes[0]['device']}, {options.cutoff:g} Å, {options.precision}")


def parse_options() -> argparse.Namespace:
    def counts(text: str) -> list[int]:
        return sorted(int(part) for part in text.split(","))

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", required=True)
    parser.add_argument("--molkern", required=True, type=program, help="a release build of the program")
    parser.add_argument("--atoms", type=counts, default=SIZES, help="the least atoms of each size, with commas")
    parser.add_argument("--cutoff", type=float, default=9.0, help="in Å")
    parser.add_argument("--precision", choices=["fast", "exact"], default="fast")
    parser.add_argument("--seconds", type=float, default=0.4, help="for each size")
    parser.add_argument("--json", type=Path, help="also write every number to this file, after each size")
    return parser.parse_args()


def main() -> None:
    try:
        measure(parse_options())
    except (BenchmarkError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
