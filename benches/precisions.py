"""Times molkern's `exact` against its `fast`, on the same systems and settings."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from systems import CATALOGUE, System

STAGES = {
    "whole": "list reused",
    "whole_rebuilt": "list rebuilt",
    "whole_energy_virial": "with totals",
    "pairs": "pairs",
}


def time_stages(options: argparse.Namespace, file: Path, cutoff: float, precision: str) -> dict[str, float]:
    values = {"backend": options.backend, "cutoff": cutoff, "precision": precision, "seconds": options.seconds}
    command = [
        options.molkern.resolve(),
        "bench",
        file,
        "--json",
        *(f"--{key}={value}" for key, value in values.items()),
    ]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode:
        sys.exit(f"molkern bench failed on {file.stem}")
    return {row["stage"]: row["micros"] for row in json.loads(finished.stdout)["rows"]}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", choices=list(CATALOGUE))
    parser.add_argument("--backend", required=True)
    parser.add_argument("--molkern", required=True, type=Path, help="a release build of the program")
    parser.add_argument("--cutoffs", default="9", help="in Å, separated by commas")
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each precision of a case")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    print(f"{'µs':13}" + "".join(f"{title:^27}" for title in STAGES.values()))
    print(f"{'system':9}{'Å':>4}" + len(STAGES) * f"{'fast':>10}{'exact':>10}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.systems:
            file = Path(scratch) / f"{name}.npz"
            System.load(options.data, name).save(file, compressed=False)
            for cutoff in map(float, options.cutoffs.split(",")):
                fast, exact = (time_stages(options, file, cutoff, precision) for precision in ["fast", "exact"])
                columns = (f"{fast[key]:10.1f}{exact[key]:10.1f}{exact[key] / fast[key]:7.2f}" for key in STAGES)
                print(f"{name:9}{cutoff:4g}{''.join(columns)}", flush=True)


if __name__ == "__main__":
    main()
