"""Times what a call from Python adds to the same call from Rust, and `NeighborList` beside vesin's.

python benches/python_calls.py --backend cuda --timer target/release/examples/calls_speed torch cupy jax
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import molkern

SPELL = 0.2
BURST = 10
Call = Callable[[], object]


def median_micros(call: Call, wait: Call) -> float:
    """As in the Rust timer: the first burst warms up, and the waits between bursts are not timed."""

    def burst() -> list[float]:
        times = []
        for _ in range(BURST):
            begun = time.perf_counter()
            call()
            times.append(1e6 * (time.perf_counter() - begun))
        wait()
        return times

    burst()
    samples, start = [], time.perf_counter()
    while time.perf_counter() - start < SPELL:
        samples += burst()
    return statistics.median(samples)


def on_device(library: str, backend: str, values: Any) -> tuple[Any, Call]:
    """The values in a library, and the way to wait for its device."""
    module = importlib.import_module(library)
    if library == "jax":
        module.config.update("jax_enable_x64", True)
        return module.device_put(values, module.devices(backend)[0]), lambda: None
    if library == "torch":
        return module.from_numpy(values).to(backend), getattr(module, backend).synchronize
    return module.asarray(values), module.cuda.runtime.deviceSynchronize if library == "cupy" else lambda: None


def calls(library: str, backend: str, water: molkern.SaltWater) -> dict[str, tuple[Call, Call]]:
    """Each call, and its wait. Every call that has arrays to return allocates them."""
    (positions, wait), cell = on_device(library, backend, water.positions), water.cell
    plans = [molkern.Evaluator(water.topology, cell, molkern.Settings(9.0), device=backend) for _ in range(2)]
    search, rdf = molkern.NeighborList(5.0, False), molkern.Rdf(10.0, 200, device=backend)
    surface = molkern.Surface(np.full(len(positions), 1.5), device=backend)

    def count() -> object:
        rdf.add(positions, cell)
        return rdf.result()

    return {
        "compute": (lambda: plans[0].compute(positions, cell).energy.total, wait),
        "enqueue": (lambda: plans[1].enqueue(positions, cell), plans[1].finish),
        "pairs": (lambda: search.compute(positions, cell, True, "ijS"), wait),
        "rdf": (count, wait),
        "surface": (lambda: surface.measure(positions), wait),
    }


def overheads(options: argparse.Namespace, water: molkern.SaltWater) -> None:
    of_libraries = {library: calls(library, options.backend, water) for library in options.libraries}
    command = [options.timer, "--backend", options.backend, "--atoms", str(water.topology.atoms)]
    rounds = []
    for _ in range(options.rounds):
        times = {"rust": json.loads(subprocess.run(command, check=True, capture_output=True).stdout)}
        for library, each in of_libraries.items():
            times[library] = {name: median_micros(*call) for name, call in each.items()}
        rounds.append(times)
    print(f"\n{water.topology.atoms} atoms, µs: Rust's time, and what each library adds (least to most of the rounds)")
    for name in rounds[0]["rust"]:
        line = f"{name:8} {statistics.median(times['rust'][name] for times in rounds):8.1f}"
        for library in options.libraries:
            added = [times[library][name] - times["rust"][name] for times in rounds]
            line += f"  {library} {statistics.median(added):+.1f} ({min(added):+.1f} to {max(added):+.1f})"
        print(line, flush=True)


def against_vesin(options: argparse.Namespace, water: molkern.SaltWater) -> None:
    def finished(search: Any, points: Any, box: Any, wait: Call, copy: bool) -> int:
        pairs = len(search.compute(points, box, True, "ijS", copy)[0])
        wait()
        return pairs

    print(f"\n{water.topology.atoms} atoms, a full list of i, j and S at 5 Å, µs until it is complete")
    modules = [importlib.import_module("vesin"), molkern]
    for library in (name for name in options.libraries if name != "jax"):
        (points, wait), (box, _) = (on_device(library, options.backend, x) for x in (water.positions, water.cell))
        for copy in (True, False):
            searches = [module.NeighborList(cutoff=5.0, full_list=True) for module in modules]
            both = [partial(finished, search, points, box, wait, copy) for search in searches]
            if both[0]() != both[1]():
                raise SystemExit("the lists differ in length")
            rounds = [[median_micros(call, wait) for call in both] for _ in range(options.rounds)]
            theirs, ours = np.median(rounds, axis=0)
            print(f"{library:6} copy={copy!s:5}  vesin {theirs:.0f}  molkern {ours:.0f}  ratio {theirs / ours:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+", choices=["numpy", "torch", "cupy", "jax"])
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--timer", help="the example calls_speed; without it, the comparison is with vesin")
    parser.add_argument("--atoms", type=int, default=1, help="the least number of atoms of salt water")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print(molkern.Device(options.backend).description)
    (overheads if options.timer else against_vesin)(options, molkern.salt_water(options.atoms))


if __name__ == "__main__":
    main()
