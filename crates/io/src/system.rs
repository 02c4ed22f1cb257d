//! What loading gives.

use molkern_core::{Cell, Settings, Switch, Topology};

use crate::frame::Frame;
pub use crate::labels::Atom;

/// A molecular system, with everything that its nonbonded energy depends on.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct System {
    /// Charges, Lennard-Jones parameters, exclusions and 1-4 pairs.
    pub topology: Topology,
    /// The atoms' names and masses, in file order.
    pub atoms: Vec<Atom>,
    /// At least one set of coordinates. Files follow each other in the order given, as do the models of a PDB file.
    pub frames: Vec<Frame>,
    /// The family of the force field.
    pub force_field: ForceField,
    /// Whatever was assumed or left out while reading. Show these to the user.
    pub notices: Vec<String>,
}

/// A family of force fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ForceField {
    /// Read from an Amber prmtop.
    Amber,
    /// Read from a PSF or a CHAMBER prmtop.
    Charmm,
}

impl ForceField {
    /// The family's usual cutoff: 9 Å with no switch for Amber, 12 Å with a force switch from 10 Å for CHARMM.
    ///
    /// An open system has no PME to cover the rest, so there all pairs interact.
    pub fn default_settings(self, cell: Option<&Cell>) -> Settings {
        if cell.is_some() { self.periodic_settings() } else { Settings::new(f64::INFINITY) }
    }

    #[doc(hidden)]
    pub fn periodic_settings(self) -> Settings {
        match self {
            Self::Amber => Settings::new(9.0),
            Self::Charmm => Settings::new(12.0).switch(Switch::Force(10.0)),
        }
    }
}

/// What a topology file gives.
pub(crate) struct Structure {
    pub topology: Topology,
    pub atoms: Vec<Atom>,
    pub force_field: ForceField,
    pub periodicity: Periodicity,
}

/// What a topology file says about periodicity.
#[derive(Clone, Copy)]
pub(crate) enum Periodicity {
    Unstated,
    Open,
    /// The cell is `None` where the file does not determine it.
    Periodic(Option<Cell>),
}

/// The notice for massless sites, which other programs place themselves and pass the forces of to real atoms.
pub(crate) fn virtual_site_notice(count: usize, kind: &str) -> String {
    format!(
        "the {kind} ({count}) count as atoms: they stay where the coordinates put them, and their forces are not \
         passed to the atoms that carry them"
    )
}
