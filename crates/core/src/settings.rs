//! What to compute, and how accurately.

use crate::clusters::ListGeometry;
use crate::error::shown;
use crate::lattice::Images;
use crate::pme::accuracy;
use crate::{Cell, Error, Result};

/// The default Coulomb constant, in kcal·Å/(mol·e²), from CODATA 2018.
pub const COULOMB_CONSTANT: f64 = 332.063_713_299_192_1;

/// The version of [`Precision::Exact`]'s arithmetic. It rises whenever any result's bits change.
pub const NUMERICS_VERSION: u32 = 1;

const DEFAULT_SKIN_PER_CUTOFF: f64 = 0.08;
/// How far an outer list reaches past the inner one.
const DEFAULT_OUTER_SKIN_PER_CUTOFF: f64 = 0.15;
const MIN_CUTOFF: f64 = 1e-3;

/// Which results have the same bits. The forces of both precisions are about equally accurate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum Precision {
    /// Those of the same calls on the same device and build; on the CPU, for any number of threads.
    #[default]
    Fast,
    /// Those of the same [`NUMERICS_VERSION`], on any backend and for any number of threads, atom order or skin.
    Exact,
}

/// How Lennard-Jones reaches the cutoff c. The value is the distance a, in Å, at which the switch starts.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub enum Switch {
    /// Cut at c, and not shifted.
    #[default]
    None,
    /// The potential switch of CHARMM and NAMD: times (c²−r²)²(c²+2r²−3a²)/(c²−a²)³.
    Charmm(f64),
    /// CHARMM's force switch, which leaves the force unchanged below a.
    Force(f64),
    /// OpenMM's potential switch: times 1 − 10t³ + 15t⁴ − 6t⁵, with t = (r−a)/(c−a).
    Quintic(f64),
}

impl Switch {
    /// Where the switch starts, if there is one.
    pub fn distance(self) -> Option<f64> {
        match self {
            Self::None => None,
            Self::Charmm(start) | Self::Force(start) | Self::Quintic(start) => Some(start),
        }
    }
}

/// The settings of a nonbonded calculation. They are checked when a plan is made.
///
/// A periodic system gets Ewald electrostatics with smooth PME. An open one gets plain Coulomb, cut at the cutoff.
/// Either can have a [reaction field](Self::reaction_field) instead.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Settings {
    cutoff: f64,
    switch: Switch,
    skin: Option<f64>,
    inner_skin: Option<f64>,
    reaction_field: Option<f64>,
    tail_correction: bool,
    coulomb_constant: f64,
    ewald_tolerance: f64,
    alpha: Option<f64>,
    grid: Option<[usize; 3]>,
    order: usize,
    precision: Precision,
}

impl Settings {
    /// The Ewald tolerance that [`Self::new`] starts from.
    #[doc(hidden)]
    pub const DEFAULT_EWALD_TOLERANCE: f64 = 5e-4;

    /// Starts from a cutoff in Å. An open system also takes `f64::INFINITY`, for all pairs.
    pub fn new(cutoff: f64) -> Self {
        Self {
            cutoff,
            switch: Switch::None,
            skin: None,
            inner_skin: None,
            reaction_field: None,
            tail_correction: false,
            coulomb_constant: COULOMB_CONSTANT,
            ewald_tolerance: Self::DEFAULT_EWALD_TOLERANCE,
            alpha: None,
            grid: None,
            order: 5,
            precision: Precision::Fast,
        }
    }

    /// Sets how Lennard-Jones reaches the cutoff. Electrostatics is never switched.
    pub fn switch(self, switch: Switch) -> Self {
        Self { switch, ..self }
    }

    /// Sets how far past the cutoff the neighbour list reaches, in Å. The default is 8% of the cutoff.
    pub fn skin(self, skin: f64) -> Self {
        Self { skin: Some(skin), ..self }
    }

    /// Turns on pruning: forces come from an inner list with this skin, in Å, which is cut from the outer one whenever
    /// an atom has used up half of it. The outer skin's default is then longer than this by 15% of the cutoff.
    pub fn inner_skin(self, inner_skin: f64) -> Self {
        Self { inner_skin: Some(inner_skin), ..self }
    }

    /// Replaces PME or plain Coulomb by the field of a medium past the cutoff, with this relative permittivity.
    ///
    /// It may be infinite. Excluded and 1-4 pairs feel no reaction field, as in OpenMM.
    pub fn reaction_field(self, permittivity: f64) -> Self {
        Self { reaction_field: Some(permittivity), ..self }
    }

    /// Adds the energy and the virial of the Lennard-Jones that the cutoff and the switch leave out, taking the atoms
    /// to be spread evenly. It needs a cell.
    pub fn tail_correction(self, tail_correction: bool) -> Self {
        Self { tail_correction, ..self }
    }

    /// Replaces [`COULOMB_CONSTANT`].
    pub fn coulomb_constant(self, coulomb_constant: f64) -> Self {
        Self { coulomb_constant, ..self }
    }

    /// Sets the relative RMS force error to aim for, from which α and the grid are derived unless given. The default is
    /// 5e-4.
    pub fn ewald_tolerance(self, ewald_tolerance: f64) -> Self {
        Self { ewald_tolerance, ..self }
    }

    /// Sets the Ewald splitting parameter, in 1/Å.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha: Some(alpha), ..self }
    }

    /// Sets the PME grid along a, b and c. No size may have a prime factor above 7.
    pub fn grid(self, grid: [usize; 3]) -> Self {
        Self { grid: Some(grid), ..self }
    }

    /// Sets the number of grid points per axis that a charge is spread over, from 4 to 8. The default is 5.
    pub fn order(self, order: usize) -> Self {
        Self { order, ..self }
    }

    /// Sets which results have the same bits. The default is [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Checks the settings against a cell, and derives whatever was left open.
    pub fn resolve(&self, cell: Option<&Cell>) -> Result<ResolvedSettings> {
        let Self { cutoff, switch, coulomb_constant, ewald_tolerance, order, precision, .. } = *self;
        require("cutoff", cutoff, cutoff >= MIN_CUTOFF, "at least 0.001 Å")?;
        let images = Images::new(cell);
        images.check_cutoff(cutoff)?;
        if let Some(start) = switch.distance() {
            require("cutoff", cutoff, cutoff <= 1e3, "at most 1,000 Å with a switch")?;
            let expected = format!("below the cutoff of {cutoff} Å, and at least a hundredth of it");
            require("switch distance", start, start >= 0.01 * cutoff && start < cutoff * (1.0 - 1e-6), &expected)?;
        }
        let skin = self.checked_skin()?;
        let usable = coulomb_constant > 0.0 && coulomb_constant <= 1e6;
        require("Coulomb constant", coulomb_constant, usable, "positive and at most 1e6")?;
        require("Ewald tolerance", ewald_tolerance, (1e-9..=0.1).contains(&ewald_tolerance), "from 1e-9 to 0.1")?;
        require("PME order", order as f64, (4..=8).contains(&order), "from 4 to 8")?;
        let (Self { reaction_field, tail_correction, .. }, sets_mesh) =
            (*self, self.alpha.is_some() || self.grid.is_some());
        if let Some(permittivity) = reaction_field {
            require("reaction field", permittivity, permittivity >= 1.0, "a relative permittivity of 1 or more")?;
            if sets_mesh {
                return Err(Error::invalid(
                    "reaction field",
                    "it replaces PME, but an Ewald alpha or a grid was given",
                ));
            }
        }
        if cell.is_none() && sets_mesh {
            return Err(Error::invalid("cell", "an Ewald alpha or a PME grid was given, but the system has no cell"));
        }
        if cell.is_none() && tail_correction {
            return Err(Error::invalid("cell", "a tail correction needs a volume, but the system has no cell"));
        }
        let mesh = cell.filter(|_| reaction_field.is_none()).map(|cell| self.mesh(cell)).transpose()?;
        let skin = ListGeometry::new(images, cutoff, skin).skin;
        // A list of all pairs has nothing to prune.
        let inner_skin = self.inner_skin.filter(|_| cutoff.is_finite()).map(|inner| inner.min(skin));
        Ok(ResolvedSettings {
            cutoff,
            switch,
            skin,
            inner_skin,
            coulomb_constant,
            mesh,
            reaction_field,
            tail_correction,
            precision,
        })
    }

    fn checked_skin(&self) -> Result<f64> {
        let (length, inner) = (if self.cutoff.is_finite() { self.cutoff } else { 0.0 }, self.inner_skin.unwrap_or(0.0));
        require("inner skin", inner, inner >= 0.0 && inner.is_finite(), "finite and not negative")?;
        let share = if self.inner_skin.is_some() { DEFAULT_OUTER_SKIN_PER_CUTOFF } else { DEFAULT_SKIN_PER_CUTOFF };
        let skin = self.skin.unwrap_or(inner + share * length);
        require("skin", skin, skin >= 0.0 && skin.is_finite(), "finite and not negative")?;
        require("inner skin", inner, inner <= skin, &format!("at most the skin of {skin} Å"))?;
        Ok(skin)
    }

    fn mesh(&self, cell: &Cell) -> Result<PmeMesh> {
        let alpha = self.alpha.unwrap_or_else(|| accuracy::alpha_for(self.cutoff, self.ewald_tolerance));
        require("Ewald alpha", alpha, (1e-6..=1e3).contains(&alpha), "from 1e-6 to 1,000 per Å")?;
        let grid = match self.grid {
            Some(grid) => grid,
            None => accuracy::grid_for(cell, alpha, self.order, self.ewald_tolerance)?,
        };
        accuracy::check_grid(grid, self.order)?;
        Ok(PmeMesh { alpha, grid, order: self.order })
    }
}

/// Refuses a setting unless its condition `holds`.
pub fn require(name: &'static str, value: f64, holds: bool, expected: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(name, format!("it is {}, but must be {expected}", shown(value)))) }
}

/// Every value that a plan uses: [`Settings`], checked and completed for one cell.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct ResolvedSettings {
    /// The cutoff, in Å.
    pub cutoff: f64,
    /// How Lennard-Jones reaches the cutoff.
    pub switch: Switch,
    /// The skin, in Å: less than was asked for if the cell has no room for it, and less again if the cell shrinks.
    pub skin: f64,
    /// The inner list's skin, in Å, if there is pruning.
    pub inner_skin: Option<f64>,
    /// The Coulomb constant, in kcal·Å/(mol·e²).
    pub coulomb_constant: f64,
    /// The Ewald parameters, or `None` for an open system or a reaction field.
    pub mesh: Option<PmeMesh>,
    /// The relative permittivity past the cutoff, if there is a reaction field.
    pub reaction_field: Option<f64>,
    /// Whether the Lennard-Jones tail is added.
    pub tail_correction: bool,
    /// Which results have the same bits.
    pub precision: Precision,
}

/// The parameters of smooth PME.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct PmeMesh {
    /// The splitting parameter, in 1/Å.
    pub alpha: f64,
    /// The grid points along a, b and c.
    pub grid: [usize; 3],
    /// The grid points per axis that a charge is spread over.
    pub order: usize,
}
