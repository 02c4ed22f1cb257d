"""A process that steps an OpenMM system which holds nothing but the nonbonded force. peer_openmm.py drives it.

The time step is so short that forces move nothing. At rest the neighbour list is reused; with one common velocity the
system slides past the list's padding at each step, so the list is rebuilt on an unchanged geometry.
"""

import ctypes
import json
import os
import statistics
import sys
import time
from typing import Any

import numpy as np
import openmm as mm

from peer_openmm import ORDER
from systems import KJ_PER_KCAL, Settings, System

STEP_PS = 1e-6
# OpenMM pads its list by about 8% of the cutoff on a GPU and 25% on the CPU, and rebuilds at half of that.
SLIDE_PER_CUTOFF = {"CUDA": 0.08, "CPU": 0.2}
# Each call of `step` has a fixed cost, which a GPU's short steps must share.
STEPS_PER_SAMPLE = {"CUDA": 50, "CPU": 1}
MIN_SAMPLES = 5


class Stepper:
    def __init__(self, system: System, settings: Settings, platform: str, properties: dict[str, str]) -> None:
        available = [mm.Platform.getPlatform(i).getName() for i in range(mm.Platform.getNumPlatforms())]
        if platform not in available:
            sys.exit(f"OpenMM has no {platform} platform: {mm.Platform.getPluginLoadFailures()}")
        self.atoms = len(system.charges)
        self.steps = STEPS_PER_SAMPLE[platform]
        self.slide_speed = SLIDE_PER_CUTOFF[platform] * settings.cutoff / 10 / STEP_PS
        self.integrator = mm.VerletIntegrator(STEP_PS)
        built = build_system(system, settings)
        self.context = mm.Context(built, self.integrator, mm.Platform.getPlatformByName(platform), properties)
        self.context.setPositions(system.positions / 10)
        forces = self.context.getState(getForces=True).getForces(asNumpy=True)
        self.forces = np.array(forces.value_in_unit(mm.unit.kilocalorie_per_mole / mm.unit.angstrom))
        # On a GPU, 250 steps bring the host's sort of the molecules, which makes all later steps faster.
        self.integrator.step(300 if platform == "CUDA" else 2)
        self.wait()

    def wait(self) -> None:
        self.context.getState(getPositions=True)

    def slide(self, sliding: bool) -> None:
        self.context.setVelocities(np.tile([self.slide_speed * sliding, 0.0, 0.0], (self.atoms, 1)))

    def step_micros(self, sliding: bool, seconds: float) -> float:
        """The median leaves out the occasional sort on the host, in OpenMM's favour.

        OpenMM waits for the device once a step, so the host cannot run ahead of it.
        """
        self.slide(sliding)
        self.integrator.step(self.steps)
        marks = [time.perf_counter()]
        while len(marks) <= MIN_SAMPLES or marks[-1] - marks[0] < seconds:
            self.integrator.step(self.steps)
            marks.append(time.perf_counter())
        return 1e6 * statistics.median(np.diff(marks).tolist()) / self.steps

    def trace(self, sliding: bool, steps: int) -> None:
        self.slide(sliding)
        self.integrator.step(steps)
        self.wait()
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).flush_kernel_trace()


def build_system(system: System, settings: Settings) -> mm.System:
    """Converts to nm and kJ/mol."""
    if settings.order != ORDER:
        raise ValueError(f"OpenMM's PME is always of order {ORDER}")
    built, force = mm.System(), mm.NonbondedForce()
    built.setDefaultPeriodicBoxVectors(*system.cell / 10)
    sigma, epsilon = system.lj_sigma[system.lj_types] / 10, system.lj_epsilon[system.lj_types] * KJ_PER_KCAL
    for parameters in np.column_stack([system.charges, sigma, epsilon]).tolist():
        built.addParticle(12.0)
        force.addParticle(*parameters)
    for i, j in system.exclusions.tolist():
        force.addException(i, j, 0.0, 0.1, 0.0)
    product = system.charges[system.one_four].prod(axis=1) * system.one_four_coulomb_scale
    one_four = np.column_stack([product, system.one_four_sigma / 10, system.one_four_epsilon * KJ_PER_KCAL])
    for pair, parameters in zip(system.one_four.tolist(), one_four.tolist(), strict=True):
        force.addException(*pair, *parameters)
    force.setNonbondedMethod(force.PME)
    force.setCutoffDistance(settings.cutoff / 10)
    force.setPMEParameters(10 * settings.alpha, *settings.grid)
    force.setUseDispersionCorrection(False)
    built.addForce(force)
    return built


def serve() -> None:
    """Answers each line of JSON with one. The first describes the context, and the others call its methods."""

    def answer(value: object) -> None:
        print(json.dumps(value), flush=True)

    first: dict[str, Any] = json.loads(sys.stdin.readline())
    with np.load(first["system"]) as arrays:
        stepper = Stepper(System(**arrays), Settings(**first["settings"]), first["platform"], first["properties"])
    np.save(first["forces"], stepper.forces)
    answer(mm.__version__)
    for request in map(json.loads, sys.stdin):
        answer(getattr(stepper, request.pop("call"))(**request))


if __name__ == "__main__":
    serve()
