"""Writes a box of rigid three-site water, in the order O, H, H, as the input files of GROMACS and of CHARMM."""

from pathlib import Path

import numpy as np

from systems import KJ_PER_KCAL, Floats, System

NAMES, TYPES, MASSES = ["OW", "HW1", "HW2"], ["OW", "HW", "HW"], [15.9994, 1.008, 1.008]
KELVIN = 300
BOLTZMANN_KJ = 0.0083144626


def oxygen_sigma_epsilon(water: System) -> tuple[float, float]:
    """Hydrogens have no Lennard-Jones term."""
    return float(water.lj_sigma[water.lj_types[0]]), float(water.lj_epsilon[water.lj_types[0]])


def write_top(water: System, path: Path) -> None:
    sigma, epsilon = oxygen_sigma_epsilon(water)
    oh, hh = (np.linalg.norm(water.positions[i] - water.positions[i + 1]) / 10 for i in range(2))
    lines = [
        "[ defaults ]\n1 2 no 1 1",
        f"[ atomtypes ]\nOW 8 {MASSES[0]} 0 A {sigma / 10} {epsilon * KJ_PER_KCAL}\nHW 1 {MASSES[1]} 0 A 0 0",
        "[ moleculetype ]\nSOL 2\n[ atoms ]",
        *(f"{i + 1} {TYPES[i]} 1 SOL {NAMES[i]} 1 {water.charges[i]}" for i in range(3)),
        f"[ settles ]\n1 1 {oh:.5f} {hh:.5f}",
        "[ exclusions ]\n1 2 3\n2 1 3\n3 1 2",
        f"[ system ]\nwater\n[ molecules ]\nSOL {len(water.charges) // 3}\n",
    ]
    path.write_text("\n".join(lines))


def write_g96(water: System, path: Path) -> None:
    """Positions and thermal velocities. A .gro file would round the positions to 0.01 Å."""

    def block(title: str, vectors: Floats) -> str:
        rows = (
            f"{(i // 3 + 1) % 100000:5} SOL   {NAMES[i % 3]:5}{i + 1:7}{x:15.9f}{y:15.9f}{z:15.9f}\n"
            for i, (x, y, z) in enumerate(vectors.tolist())
        )
        return f"{title}\n{''.join(rows)}END\n"

    spread = np.sqrt(BOLTZMANN_KJ * KELVIN / np.resize(MASSES, len(water.charges)))
    velocities = spread[:, None] * np.random.default_rng(1).normal(size=water.positions.shape)
    box = "".join(f"{length / 10:15.9f}" for length in np.diag(water.cell))
    blocks = block("POSITION", water.positions / 10) + block("VELOCITY", velocities)
    path.write_text(f"TITLE\nwater\nEND\n{blocks}BOX\n{box}\nEND\n")


def write_psf(charges: Floats, path: Path) -> None:
    count = len(charges)
    atoms = (
        f"{i + 1:10} W        {i // 3 + 1:<8} SOL      {NAMES[i % 3]:8} {TYPES[i % 3]:6} "
        f"{charges[i]:10.6f}{MASSES[i % 3]:14.4f}{0:12}"
        for i in range(count)
    )
    bonds = (f"{o:10}{o + 1:10}{o:10}{o + 2:10}" for o in range(1, count, 3))
    empty = (f"\n{0:10} !{name}\n" for name in ["NTHETA", "NPHI", "NIMPHI", "NDON", "NACC", "NNB"])
    header = f"PSF EXT XPLOR\n\n{1:10} !NTITLE\n* water\n\n{count:10} !NATOM"
    no_exclusions = (f"{0:10}" * 3 for _ in range(count // 3))
    path.write_text("\n".join([header, *atoms, f"\n{count // 3 * 2:10} !NBOND", *bonds, *empty, *no_exclusions, ""]))


def write_prm(water: System, path: Path) -> None:
    sigma, epsilon = oxygen_sigma_epsilon(water)
    path.write_text(f"* water\n*\n\nNONBONDED\nOW 0 {-epsilon} {2 ** (1 / 6) * sigma / 2}\nHW 0 0 0\n\nEND\n")
