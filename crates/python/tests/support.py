"""What the tests share. MOLKERN_REQUIRE names what must not be skipped: `packages`, `data` or `cuda`."""

import importlib
import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import molkern

REPOSITORY = Path(__file__).resolve().parents[3]
TRICLINIC = np.array([[17.0, 0.0, 0.0], [3.0, 16.0, 0.0], [-2.0, 4.0, 18.0]])
EXACT = molkern.Settings(7.0, precision="exact")

# Otherwise JAX takes most of a GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def absent(what, reason):
    if what in os.environ.get("MOLKERN_REQUIRE", "").split(","):
        pytest.fail(f"{what} is required, but {reason}")
    pytest.skip(reason, allow_module_level=True)


def package(name, requirement="packages"):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        absent(requirement, str(error))


def need_cuda():
    try:
        molkern.Device("cuda")
    except RuntimeError as error:
        absent("cuda", str(error))


def data(case):
    if not os.environ.get("MOLKERN_TEST_DATA"):
        absent("data", "MOLKERN_TEST_DATA is not set")
    return Path(os.environ["MOLKERN_TEST_DATA"], case)


def python(script, **options):
    """Runs a script in an interpreter of its own, and returns what it printed."""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def relative_rms(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def dimers(cell=TRICLINIC, seed=1):
    """A charged fluid of 64 dimers, with exclusions and 1-4 pairs. Some atoms lie outside the cell."""
    rng = np.random.default_rng(seed)
    centres = (np.stack(np.meshgrid(*[np.arange(4)] * 3), -1).reshape(-1, 3) + 0.15 * rng.random((64, 3))) / 4
    centres = (centres + rng.integers(-1, 2, (64, 3))) @ cell
    bonds = rng.normal(size=(64, 3))
    bonds *= 0.6 / np.linalg.norm(bonds, axis=1, keepdims=True)
    positions = np.stack([centres - bonds, centres + bonds], 1).reshape(-1, 3)
    pairs = np.arange(128).reshape(-1, 2)
    topology = molkern.Topology(
        rng.uniform(-0.5, 0.55, 128),
        molkern.LennardJones.lorentz_berthelot(np.tile([2.8, 2.2], 64), np.tile([0.15, 0.05], 64)),
        exclusions=pairs[::2],
        one_four=molkern.OneFour(pairs[1::2], 0.5, 3.0, 2.0),
    )
    return topology, positions


def direct_sum(topology, positions):
    """The energy of an open system with no cutoff, and its forces."""
    d = positions[None] - positions[:, None]
    r2 = np.square(d).sum(-1) + np.eye(len(d))
    types = topology.lj.types
    a, b = (table[types][:, types] for table in (topology.lj.a, topology.lj.b))
    qq = molkern.COULOMB_CONSTANT * np.outer(topology.charges, topology.charges)
    one_four = topology.one_four
    for pairs, values in (
        (topology.exclusions, (0, 0, 0)),
        (one_four.pairs, (one_four.a, one_four.b, one_four.coulomb_scale)),
    ):
        for i, j in (pairs.T, pairs.T[::-1]):
            a[i, j], b[i, j] = values[:2]
            qq[i, j] *= values[2]
    for table in (a, b, qq):
        np.fill_diagonal(table, 0)
    energy = 0.5 * (a / r2**6 - b / r2**3 + qq / np.sqrt(r2)).sum()
    return energy, -((12 * a / r2**7 - 6 * b / r2**4 + qq / r2**1.5)[..., None] * d).sum(1)


class Library:
    """Makes one library's arrays in one place, for plans on one device."""

    NAMES = ("numpy", "torch", "jax", "numpy-cuda", "torch-cuda", "cupy-cuda", "jax-cuda")

    def __init__(self, name):
        self.name, _, gpu = name.partition("-")
        self.device = gpu or "cpu"
        if gpu:
            need_cuda()
        self.module = package(self.name, gpu or "packages")
        if self.name == "jax":
            self.module.config.update("jax_enable_x64", True)

    def __call__(self, values):
        values = np.array(values)
        if self.name == "torch":
            return self.module.from_numpy(values).to(self.device)
        if self.name == "jax":
            return self.module.device_put(values, self.module.devices(self.device)[0])
        return self.module.asarray(values)

    def host(self, array):
        """Checks that it is of this library and in its place."""
        example = self(np.zeros(1))
        assert type(array) is type(example)
        assert getattr(array, "device", None) == getattr(example, "device", None)
        return {"torch": lambda: array.cpu().numpy(), "cupy": lambda: array.get()}.get(
            self.name, lambda: np.asarray(array)
        )()

    def stream(self):
        """A context with a stream that is not the default, and that does not wait for the default."""
        if self.name == "torch" and self.device == "cuda":
            return self.module.cuda.stream(self.module.cuda.Stream())
        return self.module.cuda.Stream(non_blocking=True) if self.name == "cupy" else nullcontext()
