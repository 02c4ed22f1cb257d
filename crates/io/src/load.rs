//! Puts the files together into one system.

use std::path::Path;

use crate::error::{Error, Result};
use crate::format::{Format, recognise};
use crate::source::Source;
use crate::system::{Atom, Boundary, Snapshot, Structure, System};
use crate::{amber, charmm, pdb};

/// One frame of a coordinate file, not yet compared with the topology.
pub(crate) struct Model<'a> {
    /// The line on which the frame starts.
    pub start: &'a str,
    /// The atoms' names, or nothing.
    pub names: Vec<&'a str>,
    pub snapshot: Snapshot,
}

/// Reads one topology, its parameter files if it is a PSF, and one or more coordinate files.
///
/// The files are recognised by their content, gzipped or not, and may come in any order. Where parameter files
/// disagree the later one wins, and a notice says so.
pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> std::result::Result<System, Error> {
    let (mut topologies, mut parameters, mut coordinates) = (Vec::new(), Vec::new(), Vec::new());
    for path in paths {
        let source = Source::read(path.as_ref())?;
        match recognise(&source)? {
            format @ (Format::Prmtop | Format::Psf) => topologies.push((format, source)),
            Format::Parameters => parameters.push(source),
            format @ (Format::Inpcrd | Format::Pdb | Format::Crd) => coordinates.push((format, source)),
        }
    }
    let (format, topology_file) = the_topology(&topologies, &parameters, !coordinates.is_empty())?;
    let mut notices = Vec::new();
    let Structure { topology, atoms, force_field, boundary } = match format {
        Format::Prmtop => amber::prmtop::read(topology_file, &mut notices)?,
        _ => charmm::read(topology_file, &parameters, &mut notices).map_err(|error| explain(error, &notices))?,
    };
    let mut frames = Vec::new();
    for (format, source) in coordinates {
        let models = match format {
            Format::Inpcrd => vec![amber::inpcrd::read(&source, boundary, &mut notices)?],
            Format::Crd => vec![charmm::crd::read(&source)?],
            _ => pdb::read(&source, &mut notices)?,
        };
        let earlier = frames.len();
        for Model { start, names, snapshot } in models {
            if snapshot.positions.len() != atoms.len() {
                return Err(Error::AtomCount {
                    path: source.path.clone(),
                    line: source.line(start),
                    found: snapshot.positions.len(),
                    topology: topology_file.path.clone(),
                    expected: atoms.len(),
                });
            }
            notices.extend(compare_names(&source, &names, &atoms));
            frames.push(snapshot);
        }
        notices.extend(settle_cells(&mut frames[earlier..], boundary).map(|text| source.notice(text)));
    }
    Ok(System { topology, atoms, frames, force_field, notices })
}

/// A parameter is often missing because a stream file names another file that was not given, as a notice says.
fn explain(mut error: Error, notices: &[String]) -> Error {
    if let Error::MissingParameter { reason, .. } = &mut error {
        notices.iter().for_each(|notice| *reason += &format!("\nnote: {notice}"));
    }
    error
}

/// Checks that the files make one system, and returns its topology.
fn the_topology<'a>(
    topologies: &'a [(Format, Source)],
    parameters: &[Source],
    has_coordinates: bool,
) -> Result<&'a (Format, Source)> {
    let name = |source: &Source| source.path.display().to_string();
    let reason = match (topologies, parameters) {
        ([], _) => "no topology was given: add an Amber prmtop, or a PSF with its CHARMM parameter files".to_owned(),
        ([(_, one), (_, other), ..], _) => {
            format!("two topologies were given, {} and {}: give only one", name(one), name(other))
        }
        ([(Format::Psf, psf)], []) => {
            format!("no parameters were given: {} needs its CHARMM parameter files (.prm, .str)", name(psf))
        }
        ([(Format::Prmtop, prmtop)], [extra, ..]) => {
            format!("{} holds CHARMM parameters, but {} has its own: leave it out", name(extra), name(prmtop))
        }
        ([(_, only)], _) if !has_coordinates => {
            format!("no coordinates were given for {}: add an inpcrd, rst7, PDB or CRD file", name(only))
        }
        ([only], _) => return Ok(only),
    };
    Err(Error::Inputs { reason })
}

/// Warns of atoms in another order. Programs rename atoms (HN, H; 1HB, HB1), so only the first letters are compared.
fn compare_names(source: &Source, names: &[&str], atoms: &[Atom]) -> Option<String> {
    let initial = |name: &str| name.bytes().find(u8::is_ascii_alphabetic).map(|letter| letter.to_ascii_uppercase());
    let mut different = names.iter().zip(atoms).filter(|(name, atom)| initial(name) != initial(&atom.name));
    let (name, atom) = different.next()?;
    let count = 1 + different.count();
    let text = format!(
        "atom {name} is {atom} in the topology; atoms are matched by their order, so check it (names unlike the \
         topology's: {count})"
    );
    Some(source.notice_at(name, text))
}

/// Gives the topology's cell to the frames that lack one, and says where the two disagree.
fn settle_cells(frames: &mut [Snapshot], boundary: Boundary) -> Option<&'static str> {
    let periodic = frames.iter().filter(|frame| frame.cell.is_some()).count();
    match boundary {
        Boundary::Open if periodic > 0 => Some("this file's cell is used, though the prmtop is not periodic"),
        Boundary::Periodic(cell) if periodic < frames.len() => {
            frames.iter_mut().for_each(|frame| frame.cell = frame.cell.or(cell));
            Some(match cell {
                Some(_) => "there is no cell, so the prmtop's is used; it is out of date after constant-pressure runs",
                None => "there is no cell, and the prmtop is periodic but does not determine one",
            })
        }
        _ => None,
    }
}
