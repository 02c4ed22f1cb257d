"""Compares every frame of every DCD, XTC, TRR and NetCDF file in the corpus with what MDAnalysis reads.

It also reads back what MDAnalysis, OpenMM and cpptraj write. molkern keeps no times, so none are compared.
"""

import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import MDAnalysis
import numpy as np
from MDAnalysis.coordinates.core import get_reader_for
from MDAnalysis.lib.mdamath import triclinic_vectors
from openmm import Vec3, app, unit
from reading import Array, Frame, read
from report import Difference, Report, arguments, differences

# Each format's extensions, and the magic numbers that show it under any other name.
FORMATS = {
    "DCD": ([".dcd"], [b"T\0\0\0CORD", b"\0\0\0TCORD"]),
    "XTC": ([".xtc"], [(1995).to_bytes(4), (2023).to_bytes(4)]),
    "TRR": ([".trr"], [(1993).to_bytes(4)]),
    "NCDF": ([".nc", ".ncdf", ".ncrst"], [b"CDF\1", b"CDF\2", b"CDF\5"]),
}
# MDAnalysis rounds to single precision, and again when it converts from nm.
SINGLE = 1.2e-7

EXPECTED = {
    ("*/empty.dcd", "refused: *the file is empty"): "broken on purpose",
    ("*/alanine_dipeptide_legacy*.nc", "refused: *NetCDF-4*"): "NetCDF-4, and not in Amber's convention",
    ("*/adk_dims.dcd", "notice: *announces 500 frame(s), but the file holds 98*"): "the header is wrong",
    ("*/coordinates/test.dcd", "notice: *announces 4 frame(s), but the file holds 5*"): "the header is wrong",
    ("*_test_only_10_frame_10_atoms.*", "notice: *lie exactly at the origin*"): "all atoms of the first frame do",
    ("*/tip125_tric_C36.dcd", "cell vectors: *"): "MDAnalysis turns CHARMM's shape matrix, but not the atoms",
}


def format_of(file: Path) -> str | None:
    with file.open("rb") as stream:
        head = stream.read(8)
    fitting = (name for name, (ends, starts) in FORMATS.items() if file.suffix in ends or head.startswith((*starts,)))
    return next(fitting, None)


def compare_frames(
    ours: list[Frame], positions: list[Array], cells: list[Array | None], atol: float = 0
) -> Iterator[Difference]:
    yield from differences("positions", [frame.positions for frame in ours], positions, rtol=SINGLE, atol=atol)
    own = np.array([np.zeros((3, 3)) if frame.cell is None else frame.cell for frame in ours])
    other = np.array([np.zeros((3, 3)) if cell is None else cell for cell in cells])
    # The vectors' dot products are the lengths and angles, however the cell is turned.
    products = [cell @ cell.transpose(0, 2, 1) for cell in (own, other)]
    size = float(np.abs(other).max())
    yield from differences("lengths and angles", *products, atol=8 * SINGLE * size**2)
    yield from differences("cell vectors", own, other, atol=4 * SINGLE * size)


def peer_frames(file: Path, format_name: str, scratch: Path) -> tuple[list[Array], list[Array | None]]:
    """Each frame's positions and cell. Only OpenMM reads NetCDF restarts."""
    if b"AMBERRESTART" in file.read_bytes()[:4096]:
        restart = app.AmberInpcrdFile(str(file))
        cell = None if restart.boxVectors is None else np.array([row / unit.angstrom for row in restart.boxVectors])
        return [np.array(restart.getPositions(asNumpy=True) / unit.angstrom)], [cell]
    # MDAnalysis leaves an index beside the file that it reads.
    link = Path(tempfile.mkdtemp(dir=scratch), file.name)
    link.symlink_to(file.resolve())
    positions, cells = [], []
    with get_reader_for(str(link), format=format_name)(str(link)) as reader:
        for step in filter(lambda step: step.has_positions, reader):
            positions.append(step.positions.astype(float))
            cells.append(None if step.dimensions is None else triclinic_vectors(step.dimensions, dtype=np.float64))
    return positions, cells


def trajectory(program: Path, file: Path, format_name: str, scratch: Path) -> Iterator[Difference]:
    ours = read(program, file)
    yield from (("notice", notice) for notice in ours.notices)
    if ours.error:
        yield "refused", ours.error
    else:
        yield from compare_frames(ours.frames, *peer_frames(file, format_name, scratch))


def converted(program: Path, data: Path, output: str, scratch: Path) -> Iterator[Difference]:
    """A truncated octahedron in what cpptraj writes, against the NetCDF file that it came from."""
    source = data / "Amber" / "tz2.truncoct.nc"
    script = f"parm {source.resolve().with_suffix('.parm7.bz2')}\ntrajin {source.resolve()}\ntrajout {output}\n"
    subprocess.run(["cpptraj"], input=script, text=True, cwd=scratch, stdout=subprocess.DEVNULL, check=True)
    ours = read(program, scratch / output.split()[0])
    if ours.error:
        yield "refused", ours.error
    else:
        # An XTC file rounds to 0.01 Å, and a TRR file converts to nm.
        atol = 0.0051 if output.endswith(".xtc") else 1e-5
        yield from compare_frames(ours.frames, *peer_frames(source, "NCDF", scratch), atol=atol)


def write_with_mdanalysis(file: Path, positions: Array, cell: Array | None) -> None:
    universe = MDAnalysis.Universe.empty(positions.shape[1], trajectory=True)
    universe.trajectory.ts.triclinic_dimensions = cell
    with MDAnalysis.Writer(str(file), positions.shape[1]) as writer:
        for frame in positions:
            universe.atoms.positions = frame
            writer.write(universe)


def write_with_openmm(file: Path, positions: Array, cell: Array | None) -> None:
    topology = app.Topology()
    residue = topology.addResidue("AR", topology.addChain())
    for _ in positions[0]:
        topology.addAtom("AR", app.element.argon, residue)
    if cell is not None:
        # The XTC writer takes the numbers for nm, whatever their unit.
        topology.setPeriodicBoxVectors([Vec3(*row) for row in cell / 10] * unit.nanometer)
    with file.open("wb") as stream:
        writer = app.DCDFile(stream, topology, 1) if file.suffix == ".dcd" else app.XTCFile(str(file), topology, 1)
        for frame in positions:
            writer.writeModel(frame * unit.angstrom)


def written(program: Path, file: Path, atoms: int, cell: Array | None) -> Iterator[Difference]:
    # These lie on the grid of an XTC file.
    positions = np.random.default_rng(1).integers(-4000, 4000, size=(3, atoms, 3)) / 100
    (write_with_openmm if file.stem == "OpenMM" else write_with_mdanalysis)(file, positions, cell)
    ours = read(program, file)
    if ours.error:
        yield "refused", ours.error
        return
    yield from compare_frames(ours.frames, list(positions), [cell] * len(positions), atol=1e-5)


def main() -> None:
    options = arguments(__doc__)
    report = Report(EXPECTED, options.only)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for file in sorted(filter(Path.is_file, options.corpus.rglob("*"))):
            if format_name := format_of(file):
                name = file.relative_to(options.corpus).as_posix()
                report.check(name, trajectory(options.program, file, format_name, scratch))
        print(f"Files: {report.cases}")
        skewed = np.array([[40.0, 0, 0], [5, 50, 0], [-10, 15, 60]])
        for name in ["OpenMM.dcd", "OpenMM.xtc", *(f"MDAnalysis.{end}" for end in ("dcd", "xtc", "trr", "nc"))]:
            for atoms, cell in [(9, skewed), (1000, skewed), (1000, None)]:
                case = f"{name} of {atoms} atoms and {'no' if cell is None else 'a'} cell"
                report.check(case, written(options.program, scratch / name, atoms, cell))
        if shutil.which("cpptraj"):
            for output in ["c.dcd", "c.dcd x64", "c.dcd namdcell", "c.xtc", "c.trr", "c.nc"]:
                report.check(f"cpptraj's {output}", converted(options.program, options.data, output, scratch))
        else:
            print("Not run: cpptraj's files, since it is not on the PATH")
    report.finish()


if __name__ == "__main__":
    main()
