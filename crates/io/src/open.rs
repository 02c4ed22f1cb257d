//! Puts the files together into one run.

use std::path::Path;

use molkern_core::Topology;

use crate::coordinates::{self, Labels};
use crate::error::{Error, Result};
use crate::format::{Format, identify};
use crate::run::Run;
use crate::source::Source;
use crate::stream::Origin;
use crate::system::{ForceField, Periodicity, Structure};
use crate::{amber, charmm};

/// A run, with everything that its nonbonded energy depends on.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunWithForceField {
    /// Charges, Lennard-Jones parameters, exclusions and 1-4 pairs.
    pub topology: Topology,
    /// The family of the force field.
    pub force_field: ForceField,
    /// The atoms and the frames.
    pub run: Run,
}

/// Opens any mix of topology, structure and trajectory files, and reads the atoms' labels but not yet the frames.
///
/// The files are recognised by their content, plain or compressed with gzip or bzip2, and may come in any order. No
/// force field is needed.
pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> std::result::Result<Run, Error> {
    let files = Files::sort(paths)?;
    files.check(false)?;
    let mut notices = Vec::new();
    let labels = files.topologies.first().map(|(format, origin)| {
        let source = read(origin)?;
        let (atoms, charges, periodicity) = match format {
            Format::Prmtop => amber::prmtop::labels(&source, &mut notices)?,
            _ => charmm::labels(&source).map(|(atoms, charges)| (atoms, charges, Periodicity::Unstated))?,
        };
        Ok((Labels { path: origin.path().clone(), atoms, periodicity }, charges))
    });
    let labels = labels.transpose()?;
    coordinates::survey(files.coordinates, labels, notices)
}

/// Opens files as [`open`] does, but needs a topology among them, with its parameter files if it is a PSF.
///
/// Where parameter files disagree the later one wins, and a notice says so.
pub fn open_with_force_field(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
) -> std::result::Result<RunWithForceField, Error> {
    let files = Files::sort(paths)?;
    files.check(true)?;
    let (format, origin) = &files.topologies[0];
    let source = read(origin)?;
    let mut notices = Vec::new();
    let Structure { topology, atoms, force_field, periodicity } = if *format == Format::Prmtop {
        amber::prmtop::read(&source, &mut notices)?
    } else {
        let parameters = files.parameters.iter().map(read).collect::<Result<Vec<_>>>()?;
        charmm::read(&source, &parameters, &mut notices).map_err(|error| explain(error, &notices))?
    };
    drop(source);
    let labels = Labels { path: origin.path().clone(), atoms, periodicity };
    let run = coordinates::survey(files.coordinates, Some((labels, topology.charges().to_vec())), notices)?;
    Ok(RunWithForceField { topology, force_field, run })
}

fn read(origin: &Origin) -> Result<Source> {
    Source::read(origin.open()?)
}

/// A parameter is often missing because a stream file names another file that was not given, as a notice says.
fn explain(mut error: Error, notices: &[String]) -> Error {
    if let Error::MissingParameter { reason, .. } = &mut error {
        notices.iter().for_each(|notice| *reason += &format!("\nnote: {notice}"));
    }
    error
}

/// The files by their roles, each role in the order given.
#[derive(Default)]
struct Files {
    topologies: Vec<(Format, Origin)>,
    parameters: Vec<Origin>,
    coordinates: Vec<(Format, Origin)>,
}

impl Files {
    fn sort(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut files = Self::default();
        for path in paths {
            let origin = Origin::new(path.as_ref())?;
            match identify(&origin)? {
                format @ (Format::Prmtop | Format::Psf) => files.topologies.push((format, origin)),
                Format::Parameters => files.parameters.push(origin),
                format => files.coordinates.push((format, origin)),
            }
        }
        Ok(files)
    }

    /// Checks that the files make one system.
    fn check(&self, needs_force_field: bool) -> Result<()> {
        const COORDINATES: &str = "add an inpcrd, rst7, PDB, mmCIF, PQR, CRD, GRO or XYZ file, or a trajectory";
        let name = |origin: &Origin| origin.path().display().to_string();
        let reason = match (&self.topologies[..], &self.parameters[..]) {
            ([], _) if needs_force_field => {
                "no topology was given: add an Amber prmtop, or a PSF with its CHARMM parameter files".to_owned()
            }
            ([(_, one), (_, other), ..], _) => {
                format!("two topologies were given, {} and {}: give only one", name(one), name(other))
            }
            ([(Format::Psf, psf)], []) if needs_force_field => {
                format!("no parameters were given: {} needs its CHARMM parameter files (.prm, .str)", name(psf))
            }
            ([(Format::Prmtop, prmtop)], [extra, ..]) => {
                format!("{} holds CHARMM parameters, but {} has its own: leave it out", name(extra), name(prmtop))
            }
            _ if !self.coordinates.is_empty() => return Ok(()),
            ([(_, only)], _) => format!("no coordinates were given for {}: {COORDINATES}", name(only)),
            ([], _) => format!("no coordinates were given: {COORDINATES}"),
        };
        Err(Error::Inputs { reason })
    }
}
