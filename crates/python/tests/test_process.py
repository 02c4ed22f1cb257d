"""Threads, signals and forks. The work that is interrupted would take hours, so no test depends on a time."""

import pytest

from support import python

PRELUDE = """
import math, os, signal, threading
import numpy as np
import molkern
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(1)
"""
# Each defines `long` and `short`, which use one plan, and `fresh`, which does the same as `short` with a new one.
LONG_RUNS = {
    "rdf": """
points = rng.random((6_000_000, 3)) * 100
plan = molkern.Rdf(50, 10, device="cpu")
long = lambda: (plan.add(points, [100] * 3), plan.result())
short = lambda: (plan.add(points[:99], [100] * 3), plan.result().counts)[1]
fresh = lambda: molkern.rdf(points[:99], [100] * 3, 50, 10, device="cpu").counts
""",
    "surface": """
points = rng.random((200_000, 3))
radii, settings = np.full(len(points), 0.1), molkern.SurfaceSettings(gaussian_cutoff=math.inf)
plan = molkern.Surface(radii, settings, device="cpu")
long, short = lambda: plan.measure(3000 * points), lambda: plan.measure(points).area
fresh = lambda: molkern.surface(points, radii, settings, device="cpu").area
""",
    "groups": """
water, settings = molkern.salt_water(60_000), molkern.Settings(9.0, grid=(256, 256, 256))
plan = molkern.GroupEnergies(water.topology, water.cell, settings, np.arange(60_000)[:, None], [[0]], device="cpu")
long = lambda: plan.compute(water.positions, water.cell)
short = fresh = lambda: plan.settings.grid
""",
}


@pytest.mark.parametrize("job", LONG_RUNS)
def test_ctrl_c_ends_a_long_call_and_leaves_its_plan_usable(job):
    # The timer's thread needs the GIL to send the signal.
    script = """
threading.Timer(1.0, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    long()
except KeyboardInterrupt:
    print("interrupted", np.array_equal(short(), fresh()))
"""
    assert python(PRELUDE + LONG_RUNS[job] + script) == "interrupted True\n"


def test_other_threads_work_during_a_call_but_not_with_its_plan():
    script = """
def meanwhile():
    try:
        plan.reset()
    except RuntimeError as error:
        print(error)
    print(len(molkern.NeighborList(2, True, n_threads=1).compute([[0, 0, 0], [1, 0, 0]], None, False)[0]))
    os.kill(os.getpid(), signal.SIGINT)
threading.Timer(2.0, meanwhile).start()
try:
    long()
except KeyboardInterrupt:
    pass
"""
    assert (
        python(PRELUDE + LONG_RUNS["rdf"] + script) == "another call is using this plan; give each thread its own\n2\n"
    )


def test_threads_with_plans_of_their_own_agree():
    script = """
from concurrent.futures import ThreadPoolExecutor
water = molkern.salt_water()
def energy(_):
    return molkern.energy(water.topology, water.positions, water.cell, molkern.Settings(9.0)).energy.total
print(len(set(ThreadPoolExecutor(6).map(energy, range(24)))))
"""
    assert python(PRELUDE + script) == "1\n"


def test_a_forked_worker_goes_on_with_its_parents_plans():
    script = """
import multiprocessing
water, search = molkern.salt_water(), molkern.NeighborList(8.0, True)
plan = molkern.Evaluator(water.topology, water.cell, molkern.Settings(9.0), device="cpu")
def work(_):
    i, _ = search.compute(water.positions, water.cell, True)
    return len(i), plan.compute(water.positions, water.cell).energy.total
expected = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, range(4)) == [expected] * 4)
"""
    assert python(PRELUDE + script) == "True\n"
