"""Times molkern, OpenMM and GROMACS on the same systems and settings, and checks that their forces agree."""

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import gromacs
import peer_openmm
from case import Case
from jobs import Job
from kernel_trace import compile_tracer
from molkern_bench import Bench, MolkernKernels, MolkernTimes
from peer_gromacs import GromacsKernels, GromacsStages
from peer_openmm import OpenMMKernels, OpenMMTimes
from processes import BenchmarkError, Environment, compile_helper, program, run, working_folder
from systems import CATALOGUE, WATERS, Settings, System
from targets import HEADER, Ratio, ratios

PEERS = ["openmm", "gromacs"]
DEFAULTS = {
    "CUDA": {"systems": ["dhfr", "apoa1", "water96k", "water1m"], "peers": PEERS, "rounds": 1, "seconds": 0.6},
    "CPU": {"systems": ["water96k"], "peers": ["gromacs"], "rounds": 5, "seconds": 2.0},
}


class Planner:
    """Chooses the jobs of each case, and gives each a folder."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.tracer = compile_tracer(scratch) if options.platform == "CUDA" else None
        self.environment = hold_to_avx2(options, scratch) if options.avx2 else {}

    def cases(self) -> Iterator[Case]:
        for name in self.options.systems:
            system, file = System.load(self.options.data, name), self.scratch / f"{name}.npz"
            system.save(file, compressed=False)
            for cutoff in self.options.cutoffs:
                settings = Settings.choose(system, cutoff, peer_openmm.ORDER, self.options.threads)
                jobs: list[tuple[str, Job]] = []
                if "openmm" in self.options.peers:
                    jobs += self.openmm_jobs(file, settings)
                    jobs += self.molkern_jobs("molkern", file, settings, "fast")
                    jobs += self.molkern_jobs("molkern_exact", file, settings, "exact")
                if "gromacs" in self.options.peers and name in WATERS:
                    lower = replace(settings, order=gromacs.ORDER)
                    jobs += self.gromacs_jobs(file, system, lower)
                    jobs += self.molkern_jobs("molkern_order4", file, lower, "fast")
                yield Case(name, len(system.charges), settings, jobs)

    def folder(self, file: Path, settings: Settings, job: str) -> Path:
        folder = self.scratch / f"{file.stem}_{settings.cutoff:g}" / job
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def molkern_jobs(self, name: str, file: Path, settings: Settings, precision: str) -> Iterator[tuple[str, Job]]:
        options, folder = self.options, self.folder(file, settings, name)
        bench = Bench(options.molkern, file, settings, options.platform.lower(), precision, self.environment)
        yield name, MolkernTimes(bench, options.seconds, folder)
        if self.tracer and precision == "fast":
            yield name, MolkernKernels(bench, self.tracer, folder)

    def openmm_jobs(self, file: Path, settings: Settings) -> Iterator[tuple[str, Job]]:
        common = file, settings, self.options.platform, self.options.openmm_precision, self.environment
        yield "openmm", OpenMMTimes(*common, self.folder(file, settings, "openmm"), self.options.seconds)
        if self.tracer:
            yield "openmm", OpenMMKernels(*common, self.folder(file, settings, "openmm_traced"), self.tracer)

    def gromacs_jobs(self, file: Path, water: System, settings: Settings) -> Iterator[tuple[str, Job]]:
        gmx = gromacs.Gromacs(self.options.gmx, self.folder(file, settings, "gromacs"), settings, bool(self.tracer))
        if self.tracer:
            yield "gromacs", GromacsKernels(gmx, water, self.tracer)
        else:
            yield "gromacs", GromacsStages(gmx, water, self.environment)


def hold_to_avx2(options: argparse.Namespace, scratch: Path) -> Environment:
    """GROMACS's instructions are fixed when it is built, so they can only be checked."""
    environment = {"LD_PRELOAD": str(compile_helper("hide_avx512.c", scratch / "hide_avx512.so", "-shared", "-fPIC"))}
    device = json.loads(run([options.molkern, "devices", "--backend=cpu", "--json"], None, environment))["device"]
    if "avx2" not in device:
        raise BenchmarkError(f"--avx2: molkern runs on {device}")
    if "gromacs" in options.peers and "AVX2" not in (build := gromacs.describe(run([options.gmx, "--version"]))):
        raise BenchmarkError(f"--avx2: {options.gmx} is {build}; name a build for AVX2 with --gmx")
    return environment


def compare(options: argparse.Namespace, cases: list[Case]) -> None:
    """Sets up all jobs at once, the largest first, and then times one program at a time."""
    start = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for case in sorted(cases, key=lambda case: -case.atoms):
            for name in case.jobs:
                pool.submit(case.prepare, name)
    print(f"Set up in {time.perf_counter() - start:.0f} s. A ratio above 1 means that molkern is faster.\n{HEADER}")
    for case in cases:
        case.measure(options.rounds)
        differences = ", ".join(f"{value:.1e} ({name})" for name, value in case.force_differences.items())
        print(case, *sound_ratios(options, case), sep="\n")
        print(f"  Forces differ by {differences}" if differences else "  No forces were compared", flush=True)
        for name, error in case.errors.items():
            print(f"  FAILED {name}: {error}", flush=True)
        write_json(options, cases)
    judged = [ratio for case in cases for ratio in sound_ratios(options, case)]
    missed, required = sum(ratio.missed for ratio in judged), sum(ratio.required is not None for ratio in judged)
    print(*versions(cases), f"threads: {options.threads}", f"{time.perf_counter() - start:.0f} s", sep="; ")
    print(f"{missed} of {required} required ratios were missed.")


def sound_ratios(options: argparse.Namespace, case: Case) -> list[Ratio]:
    """A case in which anything failed has none."""
    return [] if case.errors else list(ratios(options.platform, case.system, case.medians()))


def versions(cases: list[Case]) -> list[str]:
    return sorted({details["version"] for case in cases for details in case.details.values() if "version" in details})


def write_json(options: argparse.Namespace, cases: list[Case]) -> None:
    if not options.json:
        return
    entries = [case.to_json() | {"ratios": [vars(ratio) for ratio in sound_ratios(options, case)]} for case in cases]
    document = {"platform": options.platform, "threads": options.threads, "versions": versions(cases), "cases": entries}
    options.json.write_text(json.dumps(document, indent=1))


def parse_options() -> argparse.Namespace:
    def numbers(text: str) -> list[float]:
        return list(dict.fromkeys(float(part) for part in text.split(",")))

    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", help=f"of {', '.join(CATALOGUE)}; by default those that have targets")
    parser.add_argument("--platform", required=True, choices=list(DEFAULTS))
    parser.add_argument("--molkern", required=True, type=program, help="a release build of the program")
    parser.add_argument("--gmx", default="gmx", help="a build of GROMACS in mixed precision, without MPI")
    parser.add_argument("--peers", type=names, help="openmm, gromacs or both, with a comma; on the CPU gromacs alone")
    parser.add_argument("--cutoffs", type=numbers, default=[9.0, 12.0], help="in Å, separated by commas")
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--avx2", action="store_true", help="holds all programs to AVX2 on a CPU that has AVX-512")
    parser.add_argument("--rounds", type=int, help="turns of each program, of which medians count; 5, or 1 on a GPU")
    parser.add_argument("--seconds", type=float, help="for one turn of molkern; OpenMM gets half")
    parser.add_argument("--openmm-precision", choices=["mixed", "single"], default="mixed", help="on a GPU")
    parser.add_argument("--json", type=Path, help="also write every number to this file, after each case")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the inputs, logs and traces there")
    options = parser.parse_args()
    for name, default in DEFAULTS[options.platform].items():
        if getattr(options, name) in (None, []):
            setattr(options, name, default)
    options.systems = list(dict.fromkeys(options.systems))
    if unknown := {*options.systems} - {*CATALOGUE} | {*options.peers} - {*PEERS}:
        parser.error(f"no such system or peer: {', '.join(sorted(unknown))}")
    if "openmm" not in options.peers:
        options.systems = [name for name in options.systems if name in WATERS]
    if not options.systems:
        parser.error("GROMACS runs only the water")
    if min(options.rounds, options.threads, *options.cutoffs) <= 0:
        parser.error("--rounds, --threads and --cutoffs must be positive")
    if options.avx2 and options.platform != "CPU":
        parser.error("--avx2 needs --platform CPU")
    if "gromacs" in options.peers and any(name in WATERS for name in options.systems):
        try:
            options.gmx = program(options.gmx)
        except argparse.ArgumentTypeError as error:
            parser.error(f"{error}: name GROMACS with --gmx, or leave it out with --peers openmm")
    else:
        options.peers = ["openmm"]
    return options


def main() -> None:
    options, cases = parse_options(), []
    with working_folder(options.keep) as scratch:
        try:
            cases = list(Planner(options, scratch).cases())
            write_json(options, cases)
            compare(options, cases)
        finally:
            for case in cases:
                case.close()
    if failed := [f"{name} on {case}" for case in cases for name in case.errors]:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
