"""Sets up and runs GROMACS on a box of water, and reads what it writes."""

import math
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from processes import BenchmarkError, Command, Environment, run
from systems import KJ_PER_KCAL, Floats, Settings, System
from water_files import KELVIN, write_g96, write_top

ORDER = 4
# A period in steps that only step 0 of a run meets.
NEVER_AGAIN = 1_000_000


@dataclass(frozen=True)
class Gromacs:
    """A build of `gmx`, and the folder in which it works."""

    program: Path
    folder: Path
    settings: Settings
    on_gpu: bool

    def command(self, tool: str, *options: object) -> Command:
        return [self.program, "-quiet", "-nobackup", tool, *options]

    def write_water(self, water: System) -> None:
        write_top(water, self.folder / "water.top")
        write_g96(water, self.folder / "water.g96")

    def grompp(self, name: str, **parameters: object) -> None:
        """Makes NAME.tpr for dynamics at 2 fs from exactly the given positions, with plainly cut potentials."""
        settings = self.settings
        mdp = {
            "integrator": "md",
            "dt": 0.002,
            "continuation": "yes",
            "nstcalcenergy": 1000,
            "nstenergy": 1000,
            "nstcomm": 1000,
            "nstlog": 0,
            "coulombtype": "pme",
            "coulomb-modifier": "none",
            "vdw-modifier": "none",
            "rcoulomb": settings.cutoff / 10,
            "rvdw": settings.cutoff / 10,
            "ewald-rtol": math.erfc(settings.alpha * settings.cutoff),
            **{f"fourier-n{axis}": size for axis, size in zip("xyz", settings.grid, strict=True)},
            "pme-order": settings.order,
            "tcoupl": "v-rescale",
            "nsttcouple": 100,
            "tc-grps": "System",
            "tau-t": 1,
            "ref-t": KELVIN,
            "ld-seed": 1,
            **{key.replace("_", "-"): value for key, value in parameters.items()},
        }
        (self.folder / f"{name}.mdp").write_text("".join(f"{key} = {value}\n" for key, value in mdp.items()))
        files = ["-f", f"{name}.mdp", "-c", "water.g96", "-p", "water.top", "-o", f"{name}.tpr"]
        run(self.command("grompp", *files), self.folder)

    def mdrun_command(self, name: str, *options: object) -> Command:
        """Tuning would change the cutoff and the grid."""
        threads = ["-ntmpi", 1, "-ntomp", self.settings.threads]
        where = "gpu" if self.on_gpu else "cpu"
        return self.command("mdrun", "-deffnm", name, *threads, "-nb", where, "-notunepme", "-noconfout", *options)

    def run_dynamics(self, name: str, steps: int, *options: object, environment: Environment | None = None) -> str:
        """Keeps the whole step on the GPU or on the CPU, and returns the log."""
        where = "gpu" if self.on_gpu else "cpu"
        command = self.mdrun_command(name, "-pme", where, "-update", where, "-nsteps", steps, *options)
        run(command, self.folder, environment)
        return (self.folder / f"{name}.log").read_text()


def describe(log: str) -> str:
    """The version and the instruction set."""
    version, simd = (re.search(rf"^{key}:\s+(\S+)", log, re.M) for key in ["GROMACS version", "SIMD instructions"])
    if not (version and simd):
        raise BenchmarkError("GROMACS's log names no version or no instruction set")
    return f"GROMACS {version[1]} with {simd[1]}"


def time_accounting(log: str) -> dict[str, tuple[int, float]]:
    """The calls and the seconds of each activity in the table at the end of a log."""
    rows = re.findall(r"^ (\S.*?) +\d+ +\d+ +(\d+) +(\d+\.\d+) +\d+\.\d+ +\d+\.\d+$", log, re.M)
    return {activity: (int(calls), float(seconds)) for activity, calls, seconds in rows}


def read_first_forces(path: Path, atoms: int) -> Floats:
    """In kcal/mol/Å, from a .trr file in single precision."""
    data = path.read_bytes()
    # After the magic number and the title come the byte counts of ten blocks, the last of them forces, and the atoms.
    sizes_at, blocks_at = 24, 84
    sizes = struct.unpack_from(">11i", data, sizes_at) if len(data) > blocks_at else ()
    if sizes[9:] != (12 * atoms, atoms):
        raise BenchmarkError(f"{path} does not start with the forces on {atoms} atoms in single precision")
    forces = np.frombuffer(data, ">f4", 3 * atoms, blocks_at + sum(sizes[:9]))
    return forces.reshape(-1, 3).astype(np.float64) / (10 * KJ_PER_KCAL)
