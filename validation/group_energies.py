"""Computes with OpenMM the group energies that the suite's `data_` tests compare with.

    python validation/group_energies.py DATA > validation/tests/suite/data/group_energies.json

An element is E(A+B) − E(A) − E(B), or E(A) on the diagonal. E is the nonbonded energy of those atoms alone in the cell,
from the Reference platform. The script stops unless the energy of all atoms is the one in the case's `expected.json`.
"""

import gzip
import json
import math
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import openmm as mm
from openmm import app, unit


@dataclass(frozen=True)
class Case:
    """Lengths are in Å. Each group is a range of atom indices, and OpenMM's PME is always of order 5."""

    cutoff: float
    switch: float | None
    alpha: float
    grid: int
    groups: dict[str, tuple[int, int]]


# At cutoffs of 12 Å and more, the Reference platform misses pairs in the truncated octahedron.
CASES = {
    "amber_tz2_truncoct": Case(
        9.0,
        None,
        0.4444,
        180,
        {"Glu5": (75, 90), "Lys8": (111, 133), "Trp9 to NHE13": (133, 220), "water": (220, 5827)},
    ),
    "charmm_ala3_nbfix": Case(
        12.0, 10.0, 0.3333, 120, {"Ala3": (0, 33), "water": (33, 2736), "K+": (2736, 2756), "Cl-": (2756, 2776)}
    ),
}


def energy_of(system: mm.System, positions: unit.Quantity) -> float:
    context = mm.Context(system, mm.VerletIntegrator(1.0), mm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    return float(context.getState(getEnergy=True).getPotentialEnergy().value_in_unit(unit.kilocalorie_per_mole))


def check_background() -> None:
    """Older versions leave out the background that neutralises a charged cell, and so depend on α."""
    system, force = mm.System(), mm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors((1, 0, 0), (0, 1, 0), (0, 0, 1))
    system.addParticle(1.0)
    force.addParticle(1.0, 0.1, 0.0)
    force.setNonbondedMethod(force.PME)
    force.setCutoffDistance(0.5)
    force.setPMEParameters(5.0, 48, 48, 48)
    system.addForce(force)
    if abs(energy_of(system, [(0, 0, 0)] * unit.nanometer) + 47.108) > 1e-3:
        sys.exit(f"OpenMM {mm.__version__} does not give a unit charge in a cube of 10 Å its −47.108 kcal/mol")


def load(folder: Path, expected: dict[str, Any], case: Case) -> tuple[mm.System, unit.Quantity]:
    inputs, cell = expected["inputs"], [mm.Vec3(*row) / 10 for row in expected["box_vectors"]] * unit.nanometer
    options = {"nonbondedMethod": app.PME, "nonbondedCutoff": case.cutoff * unit.angstrom, "rigidWater": False}
    with tempfile.TemporaryDirectory() as scratch:

        def unpacked(name: str) -> str:
            path = Path(scratch) / name.removesuffix(".gz")
            path.write_bytes(gzip.decompress((folder / name).read_bytes()))
            return str(path)

        topology, coordinates = unpacked(inputs["topology"]), unpacked(inputs["coordinates"])
        if case.switch is None:
            system = app.AmberPrmtopFile(topology, periodicBoxVectors=cell).createSystem(**options)
            return system, app.AmberInpcrdFile(coordinates).positions
        parameters = app.CharmmParameterSet(*map(unpacked, inputs["parameters"]))
        psf = app.CharmmPsfFile(topology, periodicBoxVectors=cell)
        system = psf.createSystem(parameters, switchDistance=case.switch * unit.angstrom, **options)
        return system, app.PDBFile(coordinates).positions


def restricted(whole: mm.System, case: Case, atoms: set[int], term: str) -> mm.System:
    """The system with only these atoms' Lennard-Jones, or only their electrostatics."""
    system = mm.XmlSerializer.clone(whole)
    has_lj, has_charges = term == "lj", term == "electrostatic"
    for index, force in reversed(list(enumerate(system.getForces()))):
        if isinstance(force, mm.NonbondedForce):
            force.setUseDispersionCorrection(False)
            force.setPMEParameters(10 * case.alpha, *[case.grid if has_charges else 8] * 3)
            for atom in range(force.getNumParticles()):
                charge, sigma, epsilon = force.getParticleParameters(atom)
                weight = float(atom in atoms)
                force.setParticleParameters(atom, charge * weight * has_charges, sigma, epsilon * weight * has_lj)
            for pair in range(force.getNumExceptions()):
                i, j, product, sigma, epsilon = force.getExceptionParameters(pair)
                weight = float({i, j} <= atoms)
                force.setExceptionParameters(
                    pair, i, j, product * weight * has_charges, sigma, epsilon * weight * has_lj
                )
        elif isinstance(force, mm.CustomNonbondedForce) and has_lj:
            # With NBFIX, Lennard-Jones is a force of its own.
            force.setUseLongRangeCorrection(False)
            force.addInteractionGroup(atoms, atoms)
        else:
            system.removeForce(index)
    return system


def upper_triangle(groups: list[set[int]], energy: Callable[[set[int]], float]) -> list[float]:
    alone = [energy(group) for group in groups]
    pairs = combinations_with_replacement(range(len(groups)), 2)
    elements = (alone[a] if a == b else energy(groups[a] | groups[b]) - alone[a] - alone[b] for a, b in pairs)
    return [round(element, 5) for element in elements]


def compute(folder: Path, case: Case) -> dict[str, Any]:
    expected = json.loads((folder / "expected.json").read_text())
    system, positions = load(folder, expected, case)
    totals = {
        "lj": expected["lj"]["truncated" if case.switch is None else "switch_quintic"]["total"],
        "electrostatic": expected["elec_converged"]["exact_ewald_total"],
    }
    result = asdict(case) | {"groups": list(case.groups.values()), "names": list(case.groups)}
    for term, total in totals.items():

        def energy(atoms: set[int], term: str = term) -> float:
            return energy_of(restricted(system, case, atoms, term), positions)

        whole = energy(set(range(system.getNumParticles())))
        if not math.isclose(whole, total, rel_tol=0, abs_tol=2e-3):
            sys.exit(f"{folder.name}: all atoms have {whole} kcal/mol of {term}, but should have {total}")
        result[term] = upper_triangle([set(range(*ends)) for ends in case.groups.values()], energy)
    return result


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    check_background()
    method = (
        f"validation/group_energies.py with OpenMM {mm.__version__}, Reference platform: E(A+B) - E(A) - E(B) in "
        "kcal/mol, background included, as the rows of the upper triangle. A switch is the quintic one."
    )
    entries = [f'  "method": {json.dumps(method)}']
    for name, case in CASES.items():
        lines = (f'    "{key}": {json.dumps(value)}' for key, value in compute(Path(sys.argv[1]) / name, case).items())
        entries.append(f'  "{name}": {{\n' + ",\n".join(lines) + "\n  }")
    print("{\n" + ",\n".join(entries) + "\n}")


if __name__ == "__main__":
    main()
