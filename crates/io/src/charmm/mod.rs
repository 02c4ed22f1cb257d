//! CHARMM's structure, parameter and coordinate files.

mod atom_line;
pub mod crd;
mod exclusions;
mod parameters;
mod psf;
pub mod script;
mod types;

use molkern_core::{OneFour, Topology};

pub use self::psf::labels;
use crate::error::Result;
use crate::lj_types;
use crate::source::Source;
use crate::system::{ForceField, Periodicity, Structure};

/// Reads a PSF, and gives its atoms the parameters in `files`.
pub fn read(source: &Source, files: &[Source], notices: &mut Vec<String>) -> Result<Structure> {
    let mut psf = psf::read(source, notices)?;
    let parameters = parameters::read(files, notices)?;
    let types = types::resolve(source, &mut psf, &parameters, notices)?;
    let pairs = exclusions::find(source, &psf, parameters.nbxmod())?;
    let one_four = pairs.one_four.into_iter().map(|atoms| {
        let [i, j] = atoms.map(|atom| types.classes.of[atom]);
        OneFour::new(atoms, parameters.e14fac(), types.potential(i, j).one_four)
    });
    let builder = Topology::builder(psf.charges).exclusions(pairs.excluded).one_four(one_four);
    let topology = lj_types::assign(builder, &types.classes, |i, j| types.potential(i, j).ordinary)
        .and_then(|builder| builder.build())
        .map_err(|error| source.malformed(error))?;
    Ok(Structure { topology, atoms: psf.atoms, force_field: ForceField::Charmm, periodicity: Periodicity::Unstated })
}
