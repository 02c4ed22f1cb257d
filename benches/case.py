"""One system at one cutoff: runs the jobs of all programs on it, and checks that they computed the same forces."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from jobs import Job
from systems import Floats, Settings
from targets import Times

# Relative RMS: above the peers' rounding, and under what another α, grid or order makes. README.md has the figures.
FORCE_TOLERANCE = 5e-5
SAME_FORCES = [("openmm", "molkern"), ("openmm", "molkern_exact"), ("gromacs", "molkern_order4")]


class Case:
    """A job that fails is recorded and dropped, so that the others still give their numbers."""

    def __init__(self, system: str, atoms: int, settings: Settings, jobs: list[tuple[str, Job]]) -> None:
        self.system, self.atoms, self.settings = system, atoms, settings
        self.contestants = {job_name(contestant, job): contestant for contestant, job in jobs}
        self.jobs = {job_name(contestant, job): job for contestant, job in jobs}
        self.samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.details: dict[str, dict[str, Any]] = defaultdict(dict)
        self.seconds: dict[str, float] = defaultdict(float)
        self.forces: dict[str, Floats] = {}
        self.force_differences: dict[str, float] = {}
        self.errors: dict[str, str] = {}

    def __str__(self) -> str:
        grid = "x".join(map(str, self.settings.grid))
        return f"{self.system} at {self.settings.cutoff:g} Å ({self.atoms} atoms, grid {grid})"

    def attempt(self, name: str, phase: str, action: Callable[[str], None]) -> None:
        if name in self.errors:
            return
        start = time.perf_counter()
        try:
            action(name)
        except Exception as error:
            self.errors[name] = f"{type(error).__name__}: {error}"
        self.seconds[f"{name}: {phase}"] += time.perf_counter() - start

    def prepare(self, name: str) -> None:
        self.attempt(name, "prepare", lambda name: self.jobs[name].prepare())

    def measure(self, rounds: int) -> None:
        """The programs take turns, so that a slow spell of the machine falls on all."""
        for _ in range(rounds):
            for name in self.jobs:
                self.attempt(name, "measure", self.measure_once)
        self.close()
        self.compare_forces()

    def measure_once(self, name: str) -> None:
        contestant, measurement = self.contestants[name], self.jobs[name].measure()
        for part, micros in measurement.micros.items():
            self.samples[contestant][part].append(micros)
        self.details[contestant] |= measurement.details
        if measurement.forces is not None:
            self.forces[contestant] = measurement.forces

    def close(self) -> None:
        for job in self.jobs.values():
            job.close()

    def compare_forces(self) -> None:
        for peer, own in SAME_FORCES:
            if peer in self.forces and own in self.forces:
                name, theirs = f"{own} against {peer}", self.forces[peer]
                difference = float(np.linalg.norm(self.forces[own] - theirs) / np.linalg.norm(theirs))
                self.force_differences[name] = difference
                if not difference < FORCE_TOLERANCE:
                    self.errors[name] = f"the forces differ by {difference:.1e}, so the times are not comparable"
        self.forces.clear()

    def medians(self) -> Times:
        return {
            contestant: {part: statistics.median(values) for part, values in parts.items()}
            for contestant, parts in self.samples.items()
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "system": self.system,
            "atoms": self.atoms,
            "cutoff": self.settings.cutoff,
            "alpha": self.settings.alpha,
            "grid": self.settings.grid,
            "errors": self.errors,
            "force_differences": self.force_differences,
            "micros": self.medians(),
            "micros_by_round": self.samples,
            "details": self.details,
            "seconds_spent": self.seconds,
        }


def job_name(contestant: str, job: Job) -> str:
    return f"{contestant} ({type(job).__name__})"
