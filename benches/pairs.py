"""Times molkern's explicit pairs against vesin's, on the same water, and checks that their counts agree."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from vesin import NeighborList

from systems import Floats, System

BATCH_SYSTEMS, BATCH_WATERS = 512, 64
SPELL_SECONDS, WARM_UPS, LEAST_SAMPLES = 0.2, 3, 5
# A cell, and positions inside it.
Box = tuple[Floats, Floats]


@dataclass(frozen=True)
class Kind:
    """Every kind of list has indices and shifts. Those with vectors have distances too."""

    full: bool = False
    vectors: bool = False
    skin: float = 0.0
    new_cells: bool = False

    def for_timer(self, cutoff: float) -> str:
        return ",".join([f"{cutoff},skin={self.skin}", *(name for name, value in vars(self).items() if value is True)])


KINDS = {
    "half": Kind(),
    "full": Kind(full=True),
    "vectors": Kind(full=True, vectors=True),
    "reused": Kind(skin=1.0),
    "cells": Kind(new_cells=True),
}


def small_cubes(water: System) -> list[Box]:
    """Cuts out the molecules nearest to random points. Each cube gets a cell of its own, within 1% of its volume."""
    random, molecules = np.random.default_rng(1), water.positions.reshape(-1, 3, 3)
    edge = water.cell[0, 0] * np.cbrt(BATCH_WATERS / len(molecules))
    boxes = []
    for centre in random.uniform(edge, water.cell[0, 0] - edge, (BATCH_SYSTEMS, 3)):
        nearest = np.argpartition(np.abs(molecules[:, 0] - centre).max(axis=1), BATCH_WATERS)[:BATCH_WATERS]
        own_edge = edge * np.cbrt(random.uniform(0.99, 1.01))
        boxes.append((own_edge * np.eye(3), (molecules[np.sort(nearest)] - centre).reshape(-1, 3) % own_edge))
    return boxes


def load(folder: Path, name: str) -> list[Box]:
    if name == "batch":
        return small_cubes(System.load(folder, "water96k"))
    water = System.load(folder, name)
    return [(water.cell, water.positions % water.cell.diagonal())]


def time_vesin(options: argparse.Namespace, boxes: list[Box], cutoff: float, kind: Kind) -> tuple[int, float]:
    """Returns the pairs and the median microseconds."""
    on_gpu = options.backend == "cuda"
    given: list[Any] = boxes
    if on_gpu:
        import torch

        given = [(torch.tensor(cell, device="cuda"), torch.tensor(points, device="cuda")) for cell, points in boxes]
    search = NeighborList(cutoff=cutoff, full_list=kind.full, skin=kind.skin, n_threads=options.threads)
    quantities = "PSdD" if kind.vectors else "PS"
    samples: list[float] = []
    while len(samples) < WARM_UPS + LEAST_SAMPLES or sum(samples[WARM_UPS:]) < SPELL_SECONDS:
        start = time.perf_counter()
        pairs = sum(len(search.compute(points, cell, True, quantities, copy=False)[0]) for cell, points in given)
        if on_gpu:
            torch.cuda.synchronize()
        samples.append(time.perf_counter() - start)
    return pairs, 1e6 * statistics.median(samples[WARM_UPS:])


def time_molkern(options: argparse.Namespace, boxes: list[Box], searches: list[str]) -> list[tuple[int, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "systems.f64"
        np.concatenate([rows for box in boxes for rows in box]).astype("<f8").tofile(file)
        command = [options.timer.resolve(), "--backend", options.backend, "--systems", str(len(boxes)), file, *searches]
        environment = os.environ | {"RAYON_NUM_THREADS": str(options.threads)}
        lines = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout.splitlines()
    return [(record["pairs"], record["micros"]) for record in map(json.loads, lines)]


def compare(options: argparse.Namespace, name: str) -> None:
    boxes = load(options.data, name)
    # One vesin list can keep the candidates of only one system.
    kinds = [kind for kind in options.kinds.split(",") if len(boxes) == 1 or not KINDS[kind].skin]
    cases = [(float(cutoff), kind) for cutoff in options.cutoffs.split(",") for kind in kinds]
    ours = time_molkern(options, boxes, [KINDS[kind].for_timer(cutoff) for cutoff, kind in cases]) if cases else []
    for (cutoff, kind), (pairs, micros) in zip(cases, ours, strict=True):
        peer_pairs, peer_micros = time_vesin(options, boxes, cutoff, KINDS[kind])
        if pairs != peer_pairs:
            sys.exit(f"{name} at {cutoff:g} Å, {kind}: molkern lists {pairs} pairs, but vesin {peer_pairs}")
        times = f"{micros:12,.0f}{peer_micros:12,.0f}{peer_micros / micros:8.2f}"
        print(f"{name:10}{cutoff:6g}  {kind:8}{pairs:13,}{times}", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", choices=["water96k", "water1m", "batch"])
    parser.add_argument("--backend", required=True, choices=["cpu", "cuda"], help="on a GPU, vesin needs PyTorch")
    parser.add_argument("--timer", required=True, type=Path, help="a release build of the example pairs_speed")
    parser.add_argument("--cutoffs", default="5,10", help="in Å")
    parser.add_argument("--kinds", default="half", help=f"any of {','.join(KINDS)}")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    options = parser.parse_args()
    if unknown := set(options.kinds.split(",")) - set(KINDS):
        parser.error(f"no kind of list is called {min(unknown)!r}")
    return options


def main() -> None:
    options = parse_options()
    print(f"{'system':10}{'cutoff':>6}  {'list':8}{'pairs':>13}{'molkern µs':>12}{'vesin µs':>12}{'ratio':>8}")
    for name in options.systems:
        compare(options, name)


if __name__ == "__main__":
    main()
