"""Compares every prmtop, PSF, inpcrd and CRD file in the corpus with what MDAnalysis and OpenMM read.

Labels are compared with MDAnalysis, and force fields with OpenMM. Each PSF is tried with the CHARMM parameter files of
each folder that has some. molkern keeps no bonds, so they are compared through the molecules and exclusions they make.
"""

import bz2
import gzip
import re
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import MDAnalysis
import numpy as np
import openmm
from MDAnalysis.lib.mdamath import triclinic_vectors
from numpy.typing import ArrayLike
from openmm import app, unit
from reading import Array, Indices, Reading, read
from report import Difference, Report, arguments, differences

KJ_PER_KCAL = 4.184
# OpenMM divides a CHAMBER file's charges by Amber's unit. Only CHARMM's gives back the force field's round numbers.
CHAMBER_CORRECTION = 18.2223 / 332.0716**0.5

# How each kind of file starts. Names are no guide: `.top` and `.crd` each stand for two formats.
KINDS = {
    "prmtop": re.compile(rb"%.*\n%FLAG|.*\n([ \d]{5}\d){12}\n"),
    "psf": re.compile(rb"PSF\b"),
    "inpcrd": re.compile(rb".*\n *\d+( +[-+.\dEe]+)*\s*\n[ \d-]{4}\.\d{7}[ \d-]{4}\."),
    "crd": re.compile(rb"(\*.*\n)+ *\d+( +EXT)?\s*\n +1 +1 "),
    "parameters": re.compile(rb"(?is)\*.*\n(MASS|BONDS?)\s"),
}

BROKEN = "broken on purpose"
EXPECTED = {
    ("*.error[12].parm7 *", "both refuse: *%FLAG POINTERS is missing*"): BROKEN,
    ("*.error3.parm7 *", "both refuse: *%FLAG ATOM_NAME has 7 values, but should have 6*"): BROKEN,
    ("*.error4.parm7 *", "*refuse*expected %FORMAT or %COMMENT after %FLAG*"): BROKEN,
    ("*/adk_notop_BAD.psf *", "both refuse: *!NATOM has 3327 atoms, but should have 3341*"): BROKEN,
    ("*/adk_notop.psf with *", "*refuse*!NBOND is missing*"): "without bonds there are no exclusions",
    ("*/trpzip2.prmtop *", "both refuse: *from before Amber 7*"): "none of the three reads that format",
    ("*/watbox216.crd", "refused: *invalid cell: the angles*"): "its angles of 90° were converted from radians",
    ("*.psf* with *", "both refuse: *no parameter file has a NONBONDED line*"): "the parameters are for other types",
    ("*.psf* with *", "both refuse: *but no MASS line has that number*"): "the parameters are for other types",
    ("*.psf* with *", "both refuse: *made with other topology files*"): "the parameters number the types otherwise",
    ("*/1a2c_ins_code.psf with *", "only the peer refuses: *Missing bond type*"): "molkern needs no bonded parameters",
    ("*/parmed_fad.prmtop labels", "only the peer refuses: *"): "MDAnalysis reads no CHAMBER files",
    ("*/1a2c_ins_code.psf labels", "residue_index: *"): "MDAnalysis joins LEU 14F and LEU 14G",
    ("*/ala2_charmmgui.psf labels", "mass: *'14.007', not '1.0'"): "MDAnalysis takes the wrong columns; OpenMM agrees",
    ("*/namd_cgenff.psf labels", "type_name: *'CG2O1', not 'CG2O'"): "MDAnalysis cuts types to four letters",
}


def content(file: Path) -> bytes:
    data = file.read_bytes()
    if data.startswith(b"BZh"):
        return bz2.decompress(data)
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def collect(corpus: Path, scratch: Path) -> dict[str, dict[str, Path]]:
    """Plain copies of the files of each kind, by their names in the corpus."""
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    for file in sorted(filter(Path.is_file, corpus.rglob("*"))):
        # The PDB files are many, and not all of them unpack.
        data = b"" if ".pdb" in file.suffixes else content(file)
        if kind := next((kind for kind, start in KINDS.items() if start.match(data[:1_000_000])), None):
            name = file.relative_to(corpus).as_posix()
            found[kind][name] = scratch / re.sub(r"\.(gz|bz2)$", "", name.replace("/", "-"))
            found[kind][name].write_bytes(data)
    return found


def placeholder(atoms: int, scratch: Path) -> Path:
    """Coordinates, without which molkern opens no topology."""
    file = scratch / "placeholder.rst7"
    file.write_text(f"title\n{atoms}\n" + "1.0 2.0 3.0\n" * atoms)
    return file


def peer_refusal(program: Path, files: list[Path], error: Exception, force_field: bool) -> Difference:
    """What molkern makes of files that the other program cannot read."""
    ours = str(read(program, *files, placeholder(1, files[0].parent), force_field=force_field).error)
    # A topology that molkern accepts fails only on the number of the placeholder's atoms.
    if "the coordinates have 1 atoms" in ours:
        return "only the peer refuses", " ".join(str(error).split())[:100]
    return "both refuse", ours.splitlines()[0]


def by_first_atom(groups: ArrayLike) -> Indices:
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(firsts[inverse])


def compare_labels(ours: Reading, atoms: MDAnalysis.AtomGroup) -> Iterator[Difference]:
    names = {"name": "names", "residue_name": "resnames", "residue_number": "resids", "residue_index": "resindices"}
    for own, other in (names | {"type_name": "types", "mass": "masses", "chain": "chainIDs"}).items():
        if hasattr(atoms, other):
            yield from differences(own, ours.atoms[own], getattr(atoms, other))
    # MDAnalysis calls a missing segment SYSTEM, and makes segments of a prmtop's chains.
    if not hasattr(atoms, "chainIDs"):
        yield from differences("segment", [name or "SYSTEM" for name in ours.atoms["segment"]], atoms.segids)
    if hasattr(atoms, "elements"):
        known = atoms.elements != ""
        yield from differences("element", np.array(ours.atoms["element"])[known], atoms.elements[known])
    if hasattr(atoms, "charges"):
        yield from differences("charges", ours.columns["charges"], atoms.charges, rtol=2e-7)
    if hasattr(atoms, "bonds") and len(atoms.bonds):
        molecules = atoms.fragindices
        yield from differences("molecules", by_first_atom(ours.atoms["molecule_index"]), by_first_atom(molecules))


def labels(program: Path, file: Path, format_name: str) -> Iterator[Difference]:
    try:
        atoms = MDAnalysis.Universe(file, topology_format=format_name, to_guess=()).atoms
    except (IndexError, OSError, ValueError) as error:
        yield peer_refusal(program, [file], error, force_field=False)
        return
    ours = read(program, file, placeholder(len(atoms), file.parent))
    yield from [("refused", ours.error)] if ours.error else compare_labels(ours, atoms)


@dataclass
class Nonbonded:
    """What OpenMM computes with, in kcal/mol and Å. `exceptions` has two atoms, a product of charges, A and B."""

    masses: Array
    charges: Array
    lj_types: Indices
    lj_table: Array
    exceptions: Array

    @staticmethod
    def of(system: openmm.System) -> "Nonbonded":
        # The serialised form is far quicker to go through than the forces' own methods.
        forces = ElementTree.fromstring(openmm.XmlSerializer.serialize(system))

        def numbers(path: str, *names: str) -> Array:
            rows = [[float(item.attrib[name]) for name in names] for item in forces.iterfind(f"Forces/Force{path}")]
            return np.array(rows).reshape(-1, len(names))

        def coefficients(sigma: Array, epsilon: Array) -> Array:
            return np.stack([4 * epsilon / KJ_PER_KCAL * (10 * sigma) ** power for power in (12, 6)], axis=-1)

        particles = numbers("[@type='NonbondedForce']/Particles/*", "q", "sig", "eps")
        pairs = numbers("[@type='NonbondedForce']/Exceptions/*", "p1", "p2", "q", "sig", "eps")
        pairs[:, :2].sort(axis=1)
        pairs[:, 3:] = coefficients(pairs[:, 3], pairs[:, 4])
        custom = "[@type='CustomNonbondedForce']"
        if len(types := numbers(f"{custom}/Particles/*", "param1")[:, 0].astype(np.int64)):
            root_a, b = (numbers(f"{custom}/Functions/*[@name='{name}coef']/Values/*", "v") for name in "ab")
            table = np.hstack([root_a**2 * 1e12, b * 1e6]).reshape(types.max() + 1, -1, 2) / KJ_PER_KCAL
        else:
            distinct, types = np.unique(particles[:, 1:], axis=0, return_inverse=True)
            sigma, epsilon = distinct.T
            table = coefficients(np.add.outer(sigma, sigma) / 2, np.sqrt(np.outer(epsilon, epsilon)))
        masses = np.array([float(particle.attrib["mass"]) for particle in forces.iterfind("Particles/*")])
        return Nonbonded(masses, particles[:, 0], types, table, pairs[np.lexsort(pairs[:, 1::-1].T)])


def compare_force_field(reading: Reading, theirs: Nonbonded) -> Iterator[Difference]:
    ours, charges = reading.force_field, reading.columns["charges"]
    assert ours
    yield from differences("mass", reading.atoms["mass"], theirs.masses)
    yield from differences("charges", charges, theirs.charges, rtol=1e-12)
    # Where a prmtop's table follows the mixing rule within 1e-6, OpenMM takes the rule for the table.
    own, other = np.unique([ours.lj_types, theirs.lj_types], axis=1)
    tables = ours.lj_table[np.ix_(own, own)], theirs.lj_table[np.ix_(other, other)]
    yield from differences("Lennard-Jones", *tables, rtol=1e-6)
    yield from differences("exclusions", ours.exclusions, theirs.exceptions[:, :2])
    if len(ours.exclusions) == len(theirs.exceptions):
        terms = np.zeros((len(ours.exclusions), 3))
        key = np.array([len(charges), 1])
        terms[np.searchsorted(ours.exclusions @ key, ours.one_four @ key)] = ours.one_four_terms
        terms[:, 0] *= charges[ours.exclusions].prod(axis=1)
        yield from differences("1-4 pairs", terms, theirs.exceptions[:, 2:], rtol=1e-12)


def force_field(program: Path, file: Path, parameters: list[Path]) -> Iterator[Difference]:
    try:
        if parameters:
            # OpenMM needs the topology files first, and molkern takes any order.
            ordered = sorted(parameters, key=lambda parameter: (parameter.suffix != ".rtf", parameter.suffix == ".str"))
            system = app.CharmmPsfFile(str(file)).createSystem(app.CharmmParameterSet(*map(str, ordered)))
        else:
            system = app.AmberPrmtopFile(str(file)).createSystem()
    except Exception as error:
        yield peer_refusal(program, [file, *parameters], error, force_field=True)
        return
    ours = read(program, file, *parameters, placeholder(system.getNumParticles(), file.parent), force_field=True)
    if ours.error:
        yield "refused", ours.error
        return
    theirs = Nonbonded.of(system)
    if "%FLAG CTITLE" in file.read_text():
        theirs.charges *= CHAMBER_CORRECTION
        theirs.exceptions[:, 2] *= CHAMBER_CORRECTION**2
    yield from compare_force_field(ours, theirs)


def inpcrd(program: Path, file: Path) -> Iterator[Difference]:
    ours, theirs = read(program, file), app.AmberInpcrdFile(str(file))
    if ours.error:
        yield "refused", ours.error
        return
    (frame,) = ours.frames
    yield from differences("positions", frame.positions, theirs.getPositions(True) / unit.angstrom, rtol=1e-14)
    # OpenMM reduces the vectors, so it only says whether there is a box.
    box = [float(word) for word in file.read_text().split()[-6:]]
    cell = [] if theirs.boxVectors is None else triclinic_vectors(np.array(box), dtype=np.float64)
    yield from differences("cell", [] if frame.cell is None else frame.cell, cell, atol=1e-10)


def crd(program: Path, file: Path) -> Iterator[Difference]:
    ours, theirs = read(program, file), app.CharmmCrdFile(str(file))
    if ours.error:
        yield "refused", ours.error
        return
    yield from differences("positions", ours.frames[0].positions, theirs.positions / unit.angstrom, rtol=1e-14)
    yield from compare_labels(ours, MDAnalysis.Universe(file, format="CRD", to_guess=()).atoms)


def main() -> None:
    options = arguments(__doc__)
    program, report = options.program, Report(EXPECTED, options.only)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        files = collect(options.corpus, Path(scratch))
        folders: dict[str, list[Path]] = defaultdict(list)
        for name, file in files["parameters"].items():
            folders[name.rpartition("/")[0]].append(file)
        for name, file in files["prmtop"].items():
            report.check(f"{name} labels", labels(program, file, "PRMTOP"))
            report.check(f"{name} force field", force_field(program, file, []))
        for name, file in files["psf"].items():
            report.check(f"{name} labels", labels(program, file, "PSF"))
            for folder, parameters in folders.items():
                report.check(f"{name} with {folder}", force_field(program, file, parameters))
        for kind, compare in [("inpcrd", inpcrd), ("crd", crd)]:
            for name, file in files[kind].items():
                report.check(name, compare(program, file))
        print("Files:", ", ".join(f"{len(files[kind])} {kind}" for kind in KINDS))
    report.finish()


if __name__ == "__main__":
    main()
