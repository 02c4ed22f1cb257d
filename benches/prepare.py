"""Writes the benchmark systems as plain arrays. Needs OpenMM, NumPy and, to fetch the proteins, micromamba."""

import argparse
import os
import subprocess
from pathlib import Path

import numpy as np
import openmm as mm
from openmm import app, unit

from systems import Floats, System
from water import equilibrate

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "molkern-peers"
PROTEINS = {
    "dhfr": ("5dfr_solv-cube_equil.pdb", ["amber99sb.xml", "tip3p.xml"]),
    "apoa1": ("apoa1.pdb", ["amber14/protein.ff14SB.xml", "amber14/lipid17.xml", "amber14/tip3p.xml"]),
}
# 0.997 g/cm³. Tiled four times along each axis, it has 96,000 atoms.
WATERS, WATER_EDGE = 500, 24.663


def fetch_structures() -> Path:
    """Only conda-forge's package of OpenMM holds both of its benchmark structures."""
    prefix = CACHE / "openmm-conda"
    if not prefix.exists():
        command = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge", "--no-deps", "openmm=8.6.1"]
        subprocess.run(command, check=True, env={**os.environ, "CONDA_OVERRIDE_CUDA": "13.0"})
    return prefix / "share/openmm/examples/benchmarks"


def to_arrays(system: mm.System, positions: Floats) -> System:
    """Takes the nonbonded part of an OpenMM system."""
    force = next(force for force in system.getForces() if isinstance(force, mm.NonbondedForce))

    def in_our_units(charge: unit.Quantity, sigma: unit.Quantity, epsilon: unit.Quantity) -> tuple[float, ...]:
        charge = charge.value_in_unit_system(unit.md_unit_system)
        return charge, sigma.value_in_unit(unit.angstrom), epsilon.value_in_unit(unit.kilocalorie_per_mole)

    atoms = np.array([in_our_units(*force.getParticleParameters(i)) for i in range(force.getNumParticles())])
    exceptions = [force.getExceptionParameters(i) for i in range(force.getNumExceptions())]
    pairs = np.array([exception[:2] for exception in exceptions], dtype=np.int64)
    product, sigma, epsilon = np.array([in_our_units(*exception[2:]) for exception in exceptions]).T
    live = (product != 0) | (epsilon != 0)
    unscaled = atoms[pairs[live], 0].prod(axis=1)
    types, lj_types = np.unique(atoms[:, 1:], axis=0, return_inverse=True)
    return System(
        positions=np.ascontiguousarray(positions),
        cell=np.array([vector.value_in_unit(unit.angstrom) for vector in system.getDefaultPeriodicBoxVectors()]),
        charges=atoms[:, 0],
        lj_types=lj_types.ravel().astype(np.int64),
        lj_sigma=types[:, 0],
        lj_epsilon=types[:, 1],
        exclusions=pairs[~live],
        one_four=pairs[live],
        one_four_coulomb_scale=product[live] / np.where(unscaled == 0, 1, unscaled),
        one_four_sigma=sigma[live],
        one_four_epsilon=epsilon[live],
    )


def build(name: str) -> System:
    if name == "water":
        return to_arrays(*equilibrate(WATERS, ion_pairs=0, edge=WATER_EDGE, picoseconds=8))
    file, force_fields = PROTEINS[name]
    pdb = app.PDBFile(str(fetch_structures() / file))
    system = app.ForceField(*force_fields).createSystem(pdb.topology, nonbondedMethod=app.PME)
    return to_arrays(system, np.array(pdb.getPositions(asNumpy=True).value_in_unit(unit.angstrom)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the .npz files go; those already there are kept")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in [*PROTEINS, "water"]:
        path = folder / f"{name}.npz"
        if not path.exists():
            build(name).save(path, compressed=True)
        print(path, flush=True)


if __name__ == "__main__":
    main()
