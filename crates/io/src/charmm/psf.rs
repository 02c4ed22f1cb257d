//! The protein structure file, as CHARMM, X-PLOR, NAMD and VMD write it.

use super::atom_line;
use crate::error::Result;
use crate::fields::{self, is_integer, real};
use crate::labels::{self, molecules};
use crate::source::Source;
use crate::system::{Atom, virtual_site_notice};

pub struct Psf<'a> {
    pub atoms: Vec<Atom>,
    pub charges: Vec<f64>,
    pub masses: Vec<f64>,
    /// Each atom's type, as a slice of the file.
    pub types: Vec<&'a str>,
    pub bonds: Vec<[usize; 2]>,
    /// The pairs that the file excludes by itself, whatever the bonds.
    pub exclusions: Vec<[usize; 2]>,
    /// Each lone pair, and the atom that carries it.
    pub lone_pairs: Vec<[usize; 2]>,
}

/// A heading such as `12 !NBOND: bonds`, and the lines up to the next.
struct Section<'a> {
    source: &'a Source,
    heading: &'a str,
    name: String,
    count: usize,
    body: &'a str,
    /// The width of an integer field.
    width: usize,
}

/// The sections of a file.
struct Sections<'a> {
    source: &'a Source,
    header: &'a str,
    list: Vec<Section<'a>>,
}

impl<'a> Sections<'a> {
    fn new(source: &'a Source) -> Self {
        let header = fields::lines(&source.text).next().unwrap_or(&source.text);
        Self { source, header, list: split(source, if has_flag(header, "EXT") { 10 } else { 8 }) }
    }

    fn get(&self, name: &str) -> Option<&Section<'a>> {
        self.list.iter().find(|section| section.name == name)
    }

    fn require(&self, name: &str) -> Result<&Section<'a>> {
        self.get(name).ok_or_else(|| self.source.malformed(format!("!{name} is missing: the file may be cut short")))
    }

    /// Reads the atoms, and checks that the file does not stop inside a section.
    fn atoms(&self) -> Result<Psf<'a>> {
        let psf = read_atoms(self.require("NATOM")?)?;
        if let Some(last) = self.list.last().filter(|last| last.name != "NATOM") {
            last.check_end(psf.atoms.len())?;
        }
        Ok(psf)
    }

    /// Reads the bonds between the atoms of `psf`, and the molecules that they make.
    fn connect(&self, psf: &mut Psf) -> Result<()> {
        let bonds = self.require("NBOND")?;
        psf.bonds = bonds.atom_indices(bonds.body, 2 * bonds.count, psf.atoms.len())?.as_chunks().0.to_vec();
        if let Some(&[atom, _]) = psf.bonds.iter().find(|[i, j]| i == j) {
            return Err(self.source.malformed_at(bonds.heading, format!("atom {} is bonded to itself", atom + 1)));
        }
        molecules::from_bonds(&mut psf.atoms, &psf.bonds);
        Ok(())
    }
}

fn has_flag(header: &str, flag: &str) -> bool {
    header.split_whitespace().any(|word| word.eq_ignore_ascii_case(flag))
}

/// Reads only the atoms and their charges, which need no parameters and may belong to any kind of force field.
pub fn labels(source: &Source) -> Result<(Vec<Atom>, Vec<f64>)> {
    let sections = Sections::new(source);
    let mut psf = sections.atoms()?;
    match sections.get("NBOND") {
        Some(_) => sections.connect(&mut psf)?,
        None => molecules::guess(&mut psf.atoms, &[]),
    }
    Ok((psf.atoms, psf.charges))
}

pub fn read<'a>(source: &'a Source, notices: &mut Vec<String>) -> Result<Psf<'a>> {
    let sections = Sections::new(source);
    let mut psf = sections.atoms()?;
    let drude_type = psf.types.iter().find(|name| fields::starts_with(name, "DRUD")).copied();
    let anisotropy = sections.get("NUMANISO").filter(|section| section.count > 0).map(|section| section.heading);
    if let Some(part) = drude_type.or(anisotropy).or(has_flag(sections.header, "DRUDE").then_some(sections.header)) {
        return Err(source.unsupported_at(part, "the Drude polarisable force field"));
    }
    sections.connect(&mut psf)?;
    let atoms = psf.atoms.len();
    match sections.get("NNB") {
        Some(section) => psf.exclusions = read_exclusions(section, atoms)?,
        None => notices.push(source.notice("there is no !NNB section: check that the file is not cut short")),
    }
    if let Some(section) = sections.get("NUMLP").filter(|section| section.count > 0) {
        psf.lone_pairs = read_lone_pairs(section, atoms)?;
        notices.push(source.notice(virtual_site_notice(section.count, "lone pairs")));
    } else if let Some(atom) = (0..atoms).find(|&i| psf.masses[i] == 0.0 && fields::starts_with(psf.types[i], "LP")) {
        let mut bonded = psf.bonds.as_flattened().iter();
        if !bonded.any(|&end| end == atom) {
            let reason = format!("{} is a lone pair, but neither !NUMLP nor a bond gives its host", psf.atoms[atom]);
            return Err(source.malformed_at(psf.types[atom], reason));
        }
    }
    Ok(psf)
}

fn split(source: &Source, width: usize) -> Vec<Section<'_>> {
    let text = source.text.as_str();
    let mut sections: Vec<Section> = Vec::new();
    for line in text.lines() {
        let Some((counts, label)) = line.split_once('!') else { continue };
        let Some(Ok(count)) = counts.split_whitespace().next().map(str::parse::<u32>) else { continue };
        if !counts.split_whitespace().all(is_integer) {
            continue;
        }
        if let Some(previous) = sections.last_mut() {
            previous.body = &text[source.offset(previous.body)..source.offset(line)];
        }
        let name = label.trim_start().split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        let (name, count, body) = (name.to_ascii_uppercase(), count as usize, source.after(line));
        sections.push(Section { source, heading: line, name, count, body, width });
    }
    sections
}

impl Section<'_> {
    fn check_count(&self, what: &str, found: usize, expected: usize) -> Result<()> {
        if found == expected {
            return Ok(());
        }
        let cause =
            if found < expected { "the file is cut short, or the count is wrong" } else { "the count is wrong" };
        let reason = format!("!{} has {found} {what}, but should have {expected}: {cause}", self.name);
        Err(self.source.malformed_at(self.heading, reason))
    }

    fn integer(&self, word: &str, least: usize, most: usize) -> Result<usize> {
        let value = word.parse().ok().filter(|value| (least..=most).contains(value));
        value.ok_or_else(|| self.source.expected(format!("an integer from {least} to {most} in !{}", self.name), word))
    }

    /// Reads `count` atom numbers from a part of the section, as indices from zero.
    fn atom_indices(&self, text: &str, count: usize, atoms: usize) -> Result<Vec<usize>> {
        let index = |word| self.integer(word, 1, atoms).map(|number| number - 1);
        let indices = fields::numbers(text, self.width).map(index).collect::<Result<Vec<_>>>()?;
        self.check_count("numbers", indices.len(), count).map(|()| indices)
    }

    /// Fails if the file stops inside this section, its last: exclusions or lone pairs could have followed.
    fn check_end(&self, atoms: usize) -> Result<()> {
        let found = fields::numbers(self.body, self.width).count();
        let expected = match self.name.as_str() {
            "NBOND" | "NDON" | "NACC" => 2 * self.count,
            "NTHETA" | "NGRP" => 3 * self.count,
            "NPHI" | "NIMPHI" => 4 * self.count,
            "NCRTERM" => 8 * self.count,
            "NNB" if found == 0 => self.count,
            "NNB" => self.count + atoms,
            "MOLNT" => atoms,
            "NUMLP" | "NUMANISO" => 0,
            _ if self.body.is_empty() => {
                return Err(self.source.malformed_at(self.heading, "the file is cut short in a section's heading"));
            }
            _ => 0,
        };
        let has_free_length = expected == 0 && self.count > 0;
        let is_aligned = fields::columns(self.heading, self.width - 1..self.width + 1).trim_end().len() == 1
            && self.heading.starts_with(' ');
        if is_aligned && !self.body.is_empty() {
            self.source.check_last_field(self.width)?;
        }
        // A surplus on an unfinished line is the count of a heading that lost its name.
        let has_stray_count = found > expected && !has_free_length && !self.source.open_line().is_empty();
        if found < expected || has_stray_count { self.check_count("numbers", found, expected) } else { Ok(()) }
    }
}

fn read_atoms<'a>(section: &Section<'a>) -> Result<Psf<'a>> {
    let source = section.source;
    let found = fields::lines(section.body).count();
    section.check_count("atoms", found, section.count)?;
    if found == 0 {
        return Err(source.malformed_at(section.heading, "the file has no atoms"));
    }
    let (mut atoms, mut charges, mut types) = (Vec::<Atom>::with_capacity(found), Vec::new(), Vec::new());
    let mut masses = Vec::new();
    for line in fields::lines(section.body) {
        let fields = atom_line::split(line).filter(|&[.., mass]| !source.after(mass).is_empty());
        let Some([serial, segment, residue_id, residue_name, name, type_name, charge, mass]) = fields else {
            let reason = "the line is cut short: an atom needs a number, a segment, a residue's number and name, a \
                          name, a type, a charge and a mass";
            return Err(source.malformed_at(line, reason));
        };
        if serial.parse() != Ok(atoms.len() + 1) {
            return Err(source.expected(format!("atom number {}", atoms.len() + 1), serial));
        }
        charges.push(real(charge).ok_or_else(|| source.expected("a finite charge", charge))?);
        types.push(type_name);
        masses.push(real(mass).ok_or_else(|| source.expected("a finite mass", mass))?);
        let atom = Atom {
            name: name.to_owned(),
            type_name: type_name.to_owned(),
            residue_name: residue_name.to_owned(),
            segment: segment.to_owned(),
            mass: masses.last().copied(),
            ..Atom::default()
        };
        atoms.push(atom.with_residue_id(residue_id));
    }
    labels::number_residues(&mut atoms, &[]);
    labels::identify(&mut atoms);
    Ok(Psf { atoms, charges, masses, types, bonds: Vec::new(), exclusions: Vec::new(), lone_pairs: Vec::new() })
}

/// The section lists the partners, and then for each atom how many of them belong to it and to the atoms before it.
fn read_exclusions(section: &Section, atoms: usize) -> Result<Vec<[usize; 2]>> {
    let mut pairs = Vec::new();
    if section.count == 0 {
        return Ok(pairs);
    }
    let words: Vec<&str> = fields::numbers(section.body, section.width).collect();
    section.check_count("numbers", words.len(), section.count + atoms)?;
    let (partners, ends) = words.split_at(section.count);
    let mut start = 0;
    for (atom, end) in ends.iter().enumerate() {
        let end = section.integer(end, if atom + 1 == atoms { section.count } else { start }, section.count)?;
        for partner in &partners[start..end] {
            pairs.extend(section.integer(partner, 0, atoms)?.checked_sub(1).map(|partner| [atom, partner]));
        }
        start = end;
    }
    Ok(pairs)
}

/// A line per lone pair gives its number of hosts and a place in the list that follows: there, it precedes its hosts.
fn read_lone_pairs(section: &Section, atoms: usize) -> Result<Vec<[usize; 2]>> {
    let source = section.source;
    let lines: Vec<&str> = fields::lines(section.body).take(section.count).collect();
    section.check_count("lone pairs", lines.len(), section.count)?;
    let length = section.heading.split_whitespace().nth(1).unwrap_or(section.heading);
    let length = section.integer(length, 2, u32::MAX as usize)?;
    let last = lines[lines.len() - 1];
    let list = &section.body[source.offset(last) + last.len() - source.offset(section.body)..];
    let list = section.atom_indices(list, length, atoms)?;
    let read = |line: &str| {
        let mut words = line.split_whitespace();
        if !matches!(words.next(), Some("2" | "3")) {
            return Err(source.unsupported_at(line, "lone pairs that are not placed by two or three atoms"));
        }
        let at = section.integer(words.next().unwrap_or(line), 1, length - 1)?;
        Ok([list[at - 1], list[at]])
    };
    lines.into_iter().map(read).collect()
}
