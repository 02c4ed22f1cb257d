//! Recognises a file by its content.

use crate::binary::Binary;
use crate::error::{Error, Result};
use crate::fields::{self, is_integer, real, starts_with};
use crate::source::Source;
use crate::stream::{Lines, Origin};
use crate::text::{dump, gro, xyz};
use crate::{charmm, cif, pdb};

/// A format that has a reader.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Prmtop,
    Psf,
    /// A CHARMM parameter, topology or stream file.
    Parameters,
    Inpcrd,
    Pdb,
    Pqr,
    /// mmCIF, or another kind of CIF, which its reader refuses.
    Cif,
    Crd,
    Gro,
    Xyz,
    /// A LAMMPS text dump.
    Dump,
    Binary(Binary),
}

impl Format {
    /// Whether a file in this format is a trajectory even if it has only one frame.
    pub fn is_trajectory(self) -> bool {
        self == Self::Dump
    }

    /// Whether the frames of one file may differ in their atoms.
    pub fn has_changing_atoms(self) -> bool {
        matches!(self, Self::Xyz | Self::Dump)
    }
}

const MAGIC_BYTES: usize = 64;
/// A tar archive has its mark after the name and the attributes of its first file.
const TAR_BYTES: usize = 262;
const HEAD_BYTES: usize = 1 << 16;
const MOST_HEAD_BYTES: usize = 1 << 24;

/// A MessagePack map, whose three keys may come in any order.
const BINARY_CIF: &str = "BinaryCIF files: give the mmCIF text, which may be compressed";

/// The offset, the bytes found there, and the name of each binary format that has no reader.
const BINARY_FORMATS: &[(usize, &[u8], &str)] = &[
    (0, b"\x89HDF", "HDF5 and NetCDF-4 files: convert an Amber trajectory with `nccopy -k 64-bit-offset`"),
    (8, b"VERSION", "GROMACS TPR files: give a GRO or PDB file, which `gmx editconf -f run.tpr -o system.gro` makes"),
    (40, b"GENERAL INFO", "GROMACS TNG files: convert them to XTC with `gmx trjconv`"),
    (0, b"\xdf\x65\xdf\x65\xdf\x65\xdf\x65", "HOOMD-blue GSD files"),
    (0, b"\x83\xa7encoder", BINARY_CIF),
    (0, b"\x83\xa7version", BINARY_CIF),
    (0, b"\x83\xaadataBlocks", BINARY_CIF),
    (0, b"\xfd7zXZ", "xz compression: unpack the file, or use gzip or bzip2"),
    (0, b"\x28\xb5\x2f\xfd", "zstd compression: unpack the file, or use gzip or bzip2"),
    (0, b"PK\x03\x04", "zip archives: unpack the file, or use gzip or bzip2"),
    (TAR_BYTES - 5, b"ustar", "tar archives: unpack the files"),
];

/// How a line starts in each text format that has no reader, and the format's name.
const TEXT_FORMATS: &[(&str, &str)] = &[
    ("@<TRIPOS>", "MOL2 files"),
    ("M  END", "SDF and MOL files"),
    ("[ ", "GROMACS topologies"),
    ("#include", "GROMACS topologies"),
    ("<?xml", "XML files"),
    ("!CRYSTAL PARAMETERS", "CHARMM restart files"),
    ("!NATOM,NPRIV", "CHARMM restart files"),
    ("# NAMD extended system", "NAMD XSC files"),
    ("version https://git-lfs", "Git LFS pointers: fetch the file that this one stands for"),
];

/// Names the binary format that starts with these bytes.
fn binary_name(head: &[u8]) -> Option<&'static str> {
    let found = |offset: usize, magic: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    // A title may hold such letters by chance, but the record markers before them are never text.
    let marked = |offset: usize| offset == 0 || head[..offset].contains(&0);
    BINARY_FORMATS.iter().find(|&&(offset, magic, _)| found(offset, magic) && marked(offset)).map(|format| format.2)
}

/// Recognises a file from its head.
pub fn identify(origin: &Origin) -> Result<Format> {
    let mut input = origin.preview()?;
    if let Some(binary) = Binary::recognise(input.peek(MAGIC_BYTES)?) {
        return Ok(Format::Binary(binary));
    }
    if let Some(name) = binary_name(input.peek(TAR_BYTES)?) {
        return Err(Error::unsupported(origin.path(), None, name));
    }
    let mut lines = Lines::new(input);
    let mut limit = HEAD_BYTES;
    loop {
        let (head, is_whole) = lines.head(limit)?;
        let outcome =
            if head.text.trim().is_empty() { Err(head.malformed("the file is empty")) } else { recognise(&head) };
        match outcome {
            // The remarks of a PDB file can put off its first atom for long.
            Err(Error::Malformed { .. }) if !is_whole && limit < MOST_HEAD_BYTES => limit *= 16,
            Err(Error::Malformed { .. }) if is_whole => return lines.check_not_cut().and(outcome),
            _ => return outcome,
        }
    }
}

/// Recognises a text file from its first lines.
fn recognise(source: &Source) -> Result<Format> {
    let lines = || fields::lines(&source.text).map(str::trim);
    let head: Vec<&str> = lines().take(200).collect();
    let line = |index: usize| head.get(index).copied().unwrap_or_default();
    if starts_with(line(0), "%VERSION") || head.iter().take(5).any(|line| starts_with(line, "%FLAG")) {
        return Ok(Format::Prmtop);
    }
    let first_lines = [0, 1, 2].map(|index| source.text.lines().nth(index).unwrap_or_default());
    // The title of an inpcrd is free text, so this comes before the formats that a first word gives away.
    if inpcrd_header(source).is_some() {
        // The box of a GRO file whose only atom is blank would pass for a position.
        return Ok(if matches!(first_lines.map(str::trim), [_, "1", ""]) { Format::Gro } else { Format::Inpcrd });
    }
    // So are the title of a GRO file and the comment of an XYZ file.
    if gro::starts(&source.text) && !charmm::crd::starts(source) {
        return Ok(Format::Gro);
    }
    if xyz::starts(&source.text) {
        return Ok(Format::Xyz);
    }
    if dump::starts(&source.text) {
        return Ok(Format::Dump);
    }
    if line(0).split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case("PSF")) {
        return Ok(Format::Psf);
    }
    if cif::starts(&source.text) {
        return Ok(Format::Cif);
    }
    let foreign = |line: &&str| TEXT_FORMATS.iter().find(|(start, _)| line.starts_with(start));
    if let Some((_, name)) = head.iter().find_map(foreign) {
        return Err(source.unsupported(name));
    }
    if head.iter().any(|line| line.ends_with("xlo xhi")) {
        return Err(source.unsupported("LAMMPS data files: a dump of one frame can name the atoms (`write_dump`)"));
    }
    if charmm::crd::starts(source) {
        return Ok(Format::Crd);
    }
    if charmm::script::starts(source) {
        return Ok(Format::Parameters);
    }
    if let Some(name) = name_by_layout(first_lines) {
        return Err(source.unsupported(name));
    }
    let is_atom = |line: &&str| ["ATOM ", "ATOM\t", "HETATM"].iter().any(|record| starts_with(line, record));
    match lines().find(is_atom) {
        Some(_) if pdb::is_pqr(&source.text, pdb::is_named_pqr(&source.path)) => return Ok(Format::Pqr),
        Some(_) => return Ok(Format::Pdb),
        None if lines().any(|line| starts_with(line, "CRYST1")) => return Ok(Format::Pdb),
        None => {}
    }
    // These are damaged in their first atom, and their readers say how.
    match first_lines.map(str::trim) {
        [count, _, atom] if is_integer(count) && atom.split_whitespace().count() >= 3 => Ok(Format::Xyz),
        [_, count, atom] if is_integer(count) && (atom.len() > 30 || atom.contains('\t')) && atom.contains('.') => {
            Ok(Format::Gro)
        }
        _ => Err(source.malformed(
            "the format is not recognised, or the file is cut short: expected an Amber prmtop, inpcrd or rst7, a PSF, \
             a CHARMM parameter, topology, stream or CRD file, a PDB, mmCIF, PQR, GRO or XYZ file, a LAMMPS dump, \
             or an XTC, TRR, DCD or NetCDF trajectory",
        )),
    }
}

/// The line of an inpcrd that holds the atom count: it follows the title, which may be blank, and numbers follow it.
pub fn inpcrd_header(source: &Source) -> Option<&str> {
    let head: Vec<&str> = fields::lines(&source.text).take(3).collect();
    let is_count = |line: &str| {
        let mut words = line.split_whitespace();
        source.offset(line) > 0 && words.next().is_some_and(is_integer) && words.all(|word| real(word).is_some())
    };
    let is_coordinate =
        |word: &str| real(word).is_some() || word.parse::<f64>().is_ok() || word.bytes().all(|byte| byte == b'*');
    let is_row = |line: &str| {
        let mut words = fields::numbers(line, 12).take(3).peekable();
        words.peek().is_some_and(|word| !is_integer(word)) && line.trim() != "*" && words.all(is_coordinate)
    };
    head.windows(2).rev().find(|pair| is_count(pair[0]) && is_row(pair[1])).map(|pair| pair[0])
}

/// Names the formats that have no keyword, from their first three lines.
fn name_by_layout([first, second, third]: [&str; 3]) -> Option<&'static str> {
    let words = |line: &str| line.split_whitespace().count();
    let is_numbered = |line: &str| line.split_whitespace().next() == Some("1") && words(line) >= 6;
    if first.split_whitespace().next().is_some_and(is_integer) && (is_numbered(second) || is_numbered(third)) {
        Some("Tinker XYZ files")
    } else if words(second) >= 10 && second.split_whitespace().all(is_integer) {
        Some("the prmtop format from before Amber 7: convert it with ParmEd")
    } else if words(second) >= 3 && fields::numbers(second, 8).all(|word| word.contains('.') && real(word).is_some()) {
        Some("Amber mdcrd trajectories: convert them to NetCDF with cpptraj")
    } else {
        None
    }
}
