"""Compares every PDB, PQR, mmCIF, GRO and XYZ file and LAMMPS dump of MDAnalysisTests and OpenMM with their readers.

MDAnalysis needs gemmi for mmCIF.
"""

import gzip
import itertools
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import MDAnalysis
import numpy as np
import openmm.app
from MDAnalysis import AtomGroup
from MDAnalysis.lib.mdamath import triclinic_vectors
from numpy.typing import ArrayLike, NDArray
from reading import Array, Reading, read
from report import Difference, Report, arguments, differences, unpacked
from text_expected import EXPECTED

FORMATS = {
    ".pdb": "PDB",
    ".ent": "PDB",
    ".pdbqt": "PDBQT",
    ".pqr": "PQR",
    ".cif": "MMCIF",
    ".pdbx": "MMCIF",
    ".gro": "GRO",
    ".xyz": "XYZ",
    ".dump": "LAMMPSDUMP",
    ".lammpstrj": "LAMMPSDUMP",
    ".lammpstrj_long": "LAMMPSDUMP",
}
# Text in other formats, which must not pass for one of these. DL_POLY's files have no extension.
FOREIGN = {".arc", ".data", ".data2", ".fasta", ".gms", ".in", ".inp", ".itp", ".mol2", ".sdf", ".trc", ".txyz", ""}
# MDAnalysis's attribute for each label.
LABELS = {
    "name": "names",
    "residue_name": "resnames",
    "residue_number": "resids",
    "insertion_code": "icodes",
    "chain": "chainIDs",
}
COLUMNS = {"b_factors": "tempfactors", "charges": "charges", "radii": "radii"}
# MDAnalysis keeps single precision.
SINGLE = {"atol": 1e-5, "rtol": 3e-7}


def extension(file: Path) -> str:
    return Path(file.name.removesuffix(".gz").removesuffix(".bz2")).suffix


def first_locations(atoms: AtomGroup) -> AtomGroup:
    """MDAnalysis keeps every alternate location, and molkern only the first."""
    if not hasattr(atoms, "altLocs"):
        return atoms
    first: dict[object, str] = {}
    sites = zip(atoms.resindices, atoms.names, atoms.altLocs, strict=True)
    return atoms[[first.setdefault((residue, name), label) == label for residue, name, label in sites]]


def starts(indices: ArrayLike) -> NDArray[np.bool_]:
    """Whether each atom but the first starts a residue."""
    return np.diff(indices).astype(bool)


def compare_labels(ours: Reading, atoms: AtomGroup, kind: str) -> Iterator[Difference]:
    def own(label: str) -> list[str]:
        return ["" if value is None else str(value) for value in ours.atoms[label]]

    if kind == "LAMMPSDUMP":
        yield from differences("type", own("type_name"), atoms.types.astype(str))
    elif kind == "XYZ":
        yield from differences("name", own("type_name"), atoms.names)
    else:
        for label, attribute in LABELS.items():
            if hasattr(atoms, attribute):
                yield from differences(label, own(label), getattr(atoms, attribute).astype(str))
        yield from differences("residues", starts(ours.atoms["residue_index"]), starts(atoms.resindices))
    if kind == "PDBQT":
        # AutoDock's types are elements, but for aromatic carbons and a second letter on acceptors and donors.
        symbols = [{"A": "C", "HD": "H", "NA": "N", "OA": "O", "SA": "S"}.get(name, name) for name in atoms.types]
        yield from differences("element", own("element"), symbols)
    if kind == "PDB":
        # Where there is no segment, MDAnalysis makes one up.
        is_made_up = (atoms.segids == atoms.chainIDs) | (atoms.segids == "SYSTEM")
        is_compared = ~is_made_up | (np.array(own("segment")) != "")
        yield from differences("segment", np.array(own("segment"))[is_compared], atoms.segids[is_compared])
    if hasattr(atoms, "elements"):
        is_stated = atoms.elements != ""
        stated = np.char.capitalize(atoms.elements[is_stated].astype(str))
        yield from differences("element", np.array(own("element"))[is_stated], stated)
    for column, attribute in COLUMNS.items():
        if column in ours.columns:
            yield from differences(column, ours.columns[column], getattr(atoms, attribute), **SINGLE)


def compare_cells(ours: Array | None, theirs: Array | None) -> Iterator[Difference]:
    if ours is not None and theirs is not None:
        yield from differences("cell", ours, theirs, atol=1e-6 * np.abs(ours).max())
    elif ours is not None or theirs is not None:
        yield "cell", "there is none" if ours is None else "there should be none"


def dump_shifts(dump: Path) -> list[Array]:
    """MDAnalysis subtracts the corner of each frame's box, even from scaled coordinates, which already lack it."""
    found = []
    for text in dump.read_text().split("ITEM: BOX BOUNDS")[1:]:
        _, *bounds, heading, _ = text.split("\n", 5)
        rows, times = np.loadtxt(bounds), 1 if {"x", "xu"} & set(heading.split()) else 2
        xy, xz, yz = rows[:, 2] if rows.shape[1] == 3 else np.zeros(3)
        found.append(times * (rows[:, 0] - [min(0, xy, xz, xy + xz), min(0, yz), 0]))
    return found


def compare_frames(ours: Reading, atoms: AtomGroup, shifts: Iterable[Array | float]) -> Iterator[Difference]:
    trajectory = atoms.universe.trajectory
    yield from differences("frames", len(ours.frames), len(trajectory))
    for frame, step, shift in zip(ours.frames, trajectory, shifts, strict=False):
        found = [
            *differences("positions", frame.positions - shift, atoms.positions, **SINGLE),
            *compare_cells(frame.cell, None if step.dimensions is None else triclinic_vectors(step.dimensions)),
        ]
        if found:
            yield from ((what, f"in frame {step.frame}, {how}") for what, how in found)
            return


def against_mdanalysis(program: Path, file: Path, kind: str, scratch: Path) -> Iterator[Difference]:
    plain = unpacked(file, scratch)
    ours = read(program, file)
    if ours.error:
        yield "refused", ours.error.removeprefix(str(file)).lstrip(":, ")
        return
    try:
        universe = MDAnalysis.Universe(str(plain), format=kind, topology_format=kind, to_guess=())
    except Exception as error:
        yield "read", f"MDAnalysis refuses it: {error!r:.200}"
        return
    atoms = first_locations(universe.atoms)
    if len(atoms) != len(ours.atoms["name"]):
        yield "atoms", f"there are {len(ours.atoms['name'])}, not {len(atoms)}"
        return
    yield from compare_labels(ours, atoms, kind)
    yield from compare_frames(ours, atoms, dump_shifts(plain) if kind == "LAMMPSDUMP" else itertools.repeat(0.0))


def against_openmm(program: Path, file: Path) -> Iterator[Difference]:
    """OpenMM renames the atoms and residues that it knows, so its names are not compared."""
    ours, theirs = read(program, file), openmm.app.PDBFile(str(file))
    if ours.error:
        yield "refused", ours.error
        return
    atoms, (frame,) = list(theirs.topology.atoms()), ours.frames
    yield from differences("element", ours.atoms["element"], [atom.element and atom.element.symbol for atom in atoms])
    yield from differences("residues", ours.atoms["residue_index"], [atom.residue.index for atom in atoms])
    yield from differences("chain", ours.atoms["chain"], [atom.residue.chain.id.strip() for atom in atoms])
    yield from differences("positions", frame.positions, 10 * theirs.getPositions(asNumpy=True)._value, atol=1e-9)
    vectors = theirs.topology.getPeriodicBoxVectors()
    yield from compare_cells(frame.cell, vectors and 10 * np.array(vectors._value))


def guessed_elements(program: Path, file: Path, scratch: Path) -> Iterator[Difference]:
    """Takes the elements out of a PDB file, and compares the guesses with them."""
    plain, bare = unpacked(file, scratch), scratch / "bare.pdb"
    data = plain.read_bytes()
    lines = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).splitlines()
    bare.write_bytes(b"".join(line[:72] + b"\n" for line in lines))
    if stated := read(program, plain).atoms.get("element"):
        yield from differences("guessed element", read(program, bare).atoms.get("element", []), stated)


def refusal(program: Path, file: Path) -> Iterator[Difference]:
    if not read(program, file).error:
        yield "read", "it is in another format"


def main() -> None:
    options = arguments(__doc__)
    warnings.simplefilter("ignore")
    report = Report(EXPECTED, options.only)
    folders = {"": options.data, "openmm/": Path(openmm.app.__file__).parent / "data"}
    with tempfile.TemporaryDirectory() as scratch:
        for prefix, folder in folders.items():
            for file in sorted(folder.rglob("*")):
                case = prefix + file.relative_to(folder).as_posix()
                if extension(file) in FOREIGN and file.is_file():
                    report.check(case, refusal(options.program, file))
                if not (kind := FORMATS.get(extension(file))):
                    continue
                found = [against_mdanalysis(options.program, file, kind, Path(scratch))]
                if prefix:
                    found.append(against_openmm(options.program, file))
                if kind == "PDB":
                    found.append(guessed_elements(options.program, file, Path(scratch)))
                report.check(case, (difference for each in found for difference in each))
    report.finish()


if __name__ == "__main__":
    main()
