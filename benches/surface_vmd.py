"""Times molkern's surfaces against VMD's QuickSurf on the CPU, and checks that their meshes have the same area."""

import argparse
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from systems import Floats, System

# Name: (system of the catalogue, its first atoms).
CASES = {"dhfr": ("dhfr", 2489), "apoa1": ("apoa1", 27850), "water96k": ("water96k", 96000)}
RADII = {"H": 1.2, "C": 1.7, "N": 1.55, "O": 1.52}
# VMD cuts its Gaussians off in another shape. Only at its highest quality do both programs make the same surface.
CUTOFF, QUALITY = 4, 3
# The two grids have different origins.
MOST_AREA_DIFFERENCE = 0.02


@dataclass(frozen=True)
class Setting:
    spacing: float
    is_colored: bool


@dataclass(frozen=True)
class Outcome:
    millis: float
    area: float


def elements_of(system: System, atoms: int) -> list[str]:
    """Goes by the Lennard-Jones size. Sulphur and phosphorus count as carbon."""
    sigma = np.where(system.lj_epsilon > 0, system.lj_sigma, 0)[system.lj_types[:atoms]]
    return ["HONC"[kind] for kind in np.digitize(sigma, [2.8, 3.2, 3.3])]


def area_of_obj(path: Path) -> float:
    """A face may count its vertices back from the last one so far."""
    vertices: list[list[float]] = []
    faces = []
    for kind, *words in filter(None, map(str.split, path.read_text().splitlines())):
        if kind == "v":
            vertices.append([float(word) for word in words[:3]])
        elif kind == "f":
            indices = (int(word.split("/")[0]) for word in words)
            faces.append([index - 1 if index > 0 else len(vertices) + index for index in indices])
    a, b, c = np.array(vertices)[np.array(faces).T]
    return float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)


def time_vmd(options: argparse.Namespace, folder: Path, setting: Setting) -> Outcome:
    """Takes the time that QuickSurf reports for itself, which leaves out loading and drawing."""
    style = f"QuickSurf 1.0 0.5 {setting.spacing} {QUALITY}"
    script = [
        "mol new atoms.xyz autobonds off waitfor all",
        "axes location off",
        *(f'[atomselect top "name {name}"] set radius {radius}' for name, radius in RADII.items()),
        f"mol modcolor 0 top {'Name' if setting.is_colored else 'ColorID 1'}",
        *(options.repeats + 1) * [f"mol modstyle 0 top {style}; display update"],
        # The file is in the coordinates of the view.
        "molinfo top set scale_matrix [list [transidentity]]",
        "render Wavefront mesh.obj",
        "exit\n",
    ]
    (folder / "job.tcl").write_text("\n".join(script))
    environment = os.environ | {"VMDFORCECPUCOUNT": str(options.threads), "VMDNOCUDA": "1", "VMDQUICKSURFVERBOSE": "1"}
    command = [options.vmd, "-dispdev", "text", "-e", "job.tcl"]
    log = subprocess.run(command, input="", capture_output=True, text=True, cwd=folder, env=environment, check=True)
    seconds = [float(found) for found in re.findall(r"QuickSurf: ([\d.]+) \[", log.stdout)]
    if len(seconds) <= options.repeats:
        sys.exit(f"VMD made too few surfaces:\n{log.stdout}")
    return Outcome(1e3 * statistics.median(seconds[1:]), area_of_obj(folder / "mesh.obj"))


def time_molkern(options: argparse.Namespace, folder: Path, setting: Setting) -> Outcome:
    command = [options.timer, "--atoms", folder / "atoms.f64", *(["--colors"] if setting.is_colored else [])]
    command += [f"--spacing={setting.spacing}", f"--cutoff={CUTOFF}", f"--precision={options.precision}"]
    command += [f"--threads={options.threads}", f"--repeats={options.repeats}"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return Outcome(result["micros"]["compute"] / 1e3, result["area"])


def write_atoms(folder: Path, elements: list[str], positions: Floats) -> None:
    np.column_stack([positions, [RADII[name] for name in elements]]).astype("<f8").tofile(folder / "atoms.f64")
    rows = (f"{name} {x:.5f} {y:.5f} {z:.5f}" for name, (x, y, z) in zip(elements, positions.tolist(), strict=True))
    (folder / "atoms.xyz").write_text("\n".join([str(len(elements)), "", *rows, ""]))


def compare(options: argparse.Namespace, folder: Path, name: str, setting: Setting) -> None:
    theirs, ours = time_vmd(options, folder, setting), time_molkern(options, folder, setting)
    difference = ours.area / theirs.area - 1
    cells = [name, f"{setting.spacing:g} Å", "yes" if setting.is_colored else "no"]
    cells += [f"{theirs.millis:.0f}", f"{ours.millis:.1f}", f"{theirs.millis / ours.millis:.1f}×", f"{difference:+.1%}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    if abs(difference) > MOST_AREA_DIFFERENCE:
        sys.exit(f"the areas differ: {ours.area:.0f} against VMD's {theirs.area:.0f} Å²")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of {', '.join(CASES)}")
    parser.add_argument("--timer", required=True, type=Path, help="a release build of the example surface_speed")
    parser.add_argument("--vmd", default="vmd", help="its name on the PATH, or its absolute path")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--spacings", type=float, nargs="+", default=[1.0, 0.5])
    parser.add_argument("--precision", default="fast", choices=["fast", "exact"])
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data", help="prepare.py's folder")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    print(f"{options.threads} threads; load average {os.getloadavg()[0]:.1f}\n")
    print("| Atoms | Spacing | Colours | VMD, ms | molkern, ms | Ratio | Area against VMD's |")
    print(7 * "|---" + "|")
    for name in options.cases:
        source, atoms = CASES[name]
        system = System.load(options.data, source)
        with tempfile.TemporaryDirectory() as scratch:
            write_atoms(Path(scratch), elements_of(system, atoms), system.positions[:atoms])
            for spacing, is_colored in itertools.product(options.spacings, [False, True]):
                compare(options, Path(scratch), name, Setting(spacing, is_colored))


if __name__ == "__main__":
    main()
