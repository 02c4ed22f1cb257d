//! The options that say what to compute, and their defaults.

use anyhow::Result;
use clap::ValueEnum;
use molkern::{COULOMB_CONSTANT, Error, ResolvedSettings, Settings, Switch};
use serde_json::{Value, json};

use crate::backend::blame_options;
use crate::input::Input;
use crate::{console, parse, usage};

/// How far before the cutoff a switch starts unless told otherwise, in Å.
const SWITCH_WIDTH: f64 = 2.0;

#[derive(clap::Args, Default)]
#[group(skip)]
#[command(next_help_heading = "Interactions")]
pub struct Options {
    /// How far pairs interact directly, in Å [default: 9 for Amber, 12 for CHARMM, none for an open system]
    #[arg(long, value_name = "DISTANCE", value_parser = parse::reach(), hide_possible_values = true)]
    cutoff: Option<f64>,
    /// How Lennard-Jones reaches the cutoff [default: none for Amber, force for CHARMM]
    #[arg(long, value_enum, value_name = "FORM")]
    switch: Option<Form>,
    /// Where the switch starts, in Å [default: 2 Å before the cutoff]
    #[arg(long, value_name = "DISTANCE", value_parser = parse::positive)]
    switch_distance: Option<f64>,
    /// The relative force error from which alpha and the grid are derived [default: 5e-4]
    #[arg(long, value_name = "ERROR", value_parser = parse::positive, conflicts_with_all = ["alpha", "grid"])]
    ewald_tolerance: Option<f64>,
    /// The Ewald splitting parameter, in 1/Å [default: from the tolerance]
    #[arg(long, value_parser = parse::positive)]
    alpha: Option<f64>,
    /// The PME grid; no size may have a prime factor above 7 [default: from the tolerance]
    #[arg(long, value_name = "nx,ny,nz", value_parser = parse::grid)]
    grid: Option<[usize; 3]>,
    /// The PME order, from 4 to 8 [default: 5]
    #[arg(long, value_name = "N", value_parser = parse::count_within(4..=8))]
    order: Option<usize>,
    /// Use a reaction field with this relative permittivity, which may be inf, in place of PME
    #[arg(long, value_name = "PERMITTIVITY", value_parser = parse::positive_or_infinite)]
    #[arg(conflicts_with_all = ["ewald_tolerance", "alpha", "grid", "order"])]
    reaction_field: Option<f64>,
    /// Add the Lennard-Jones energy and virial that the cutoff and the switch leave out
    #[arg(long)]
    tail_correction: bool,
    /// The Coulomb constant, in kcal·Å/(mol·e²) [default: 332.0637132991921]
    #[arg(long, value_name = "K", value_parser = parse::positive)]
    coulomb_constant: Option<f64>,
    /// How far past the cutoff the neighbour list reaches, in Å [default: 8% of the cutoff]
    #[arg(long, value_name = "DISTANCE", value_parser = parse::not_negative)]
    skin: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Form {
    /// It is cut off
    None,
    /// CHARMM's switch of the potential
    Charmm,
    /// CHARMM's switch of the force
    Force,
    /// OpenMM's switch
    Quintic,
}

impl Form {
    fn of(switch: Switch) -> Self {
        match switch {
            Switch::Charmm(_) => Self::Charmm,
            Switch::Force(_) => Self::Force,
            Switch::Quintic(_) => Self::Quintic,
            _ => Self::None,
        }
    }

    fn starting_at(self, distance: f64) -> Switch {
        match self {
            Self::None => Switch::None,
            Self::Charmm => Switch::Charmm(distance),
            Self::Force => Switch::Force(distance),
            Self::Quintic => Switch::Quintic(distance),
        }
    }

    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl Options {
    /// Completes the options with the input's defaults, and checks them against its first frame.
    pub fn settings_for(&self, input: &Input) -> Result<Settings> {
        let cell = input.first.cell;
        let (cutoff, switch) = self.cutoff_and_switch(&input.defaults.resolve(None)?, cell.is_some())?;
        let mut settings = Settings::new(cutoff)
            .switch(switch)
            .coulomb_constant(self.coulomb_constant.unwrap_or(COULOMB_CONSTANT))
            .tail_correction(self.tail_correction)
            .ewald_tolerance(self.tolerance());
        settings = self.reaction_field.map_or(settings, |permittivity| settings.reaction_field(permittivity));
        settings = self.alpha.map_or(settings, |alpha| settings.alpha(alpha));
        settings = self.grid.map_or(settings, |grid| settings.grid(grid));
        settings = self.order.map_or(settings, |order| settings.order(order));
        settings = self.skin.map_or(settings, |skin| settings.skin(skin));
        settings.resolve(cell.as_ref()).map_err(|error| match error {
            Error::CutoffTooLong { .. } => input.locate(input.first.index, error),
            // A derived grid can only be too large, for which the cell is to blame.
            Error::Invalid { name: "PME grid", .. } if self.grid.is_none() => input.locate(input.first.index, error),
            _ => blame_options(error),
        })?;
        if cell.is_some() && self.tolerance() < 1e-6 {
            console::notice(
                "rounding leaves about 3e-6 in the forces at any tolerance; a higher --order needs less grid",
            );
        }
        if cell.is_none() && self.reaction_field.is_none() {
            let reach = match cutoff {
                f64::INFINITY => "all pairs interact, with no cutoff".to_owned(),
                _ => format!("Coulomb is truncated at {cutoff} Å"),
            };
            console::notice(format_args!("the system is open (no cell, so no PME): {reach}; --cell supplies a cell"));
        }
        Ok(settings)
    }

    fn cutoff_and_switch(&self, defaults: &ResolvedSettings, periodic: bool) -> Result<(f64, Switch)> {
        let wants_switch = self.switch.is_some_and(|form| form != Form::None) || self.switch_distance.is_some();
        let needs_cutoff = periodic || wants_switch || self.reaction_field.is_some();
        let cutoff = self.cutoff.unwrap_or(if needs_cutoff { defaults.cutoff } else { f64::INFINITY });
        let form = self.switch.unwrap_or(if cutoff.is_finite() { Form::of(defaults.switch) } else { Form::None });
        if form == Form::None && self.switch_distance.is_some() {
            return Err(usage("--switch-distance needs --switch charmm, force or quintic"));
        }
        Ok((cutoff, form.starting_at(self.switch_distance.unwrap_or(cutoff - SWITCH_WIDTH))))
    }

    fn tolerance(&self) -> f64 {
        self.ewald_tolerance.unwrap_or(Settings::DEFAULT_EWALD_TOLERANCE)
    }

    /// Every value used. One that played no part is null.
    pub fn to_json(&self, resolved: &ResolvedSettings) -> Value {
        let mesh = resolved.mesh;
        let derived = mesh.is_some() && (self.alpha.is_none() || self.grid.is_none());
        json!({
            "cutoff": resolved.cutoff.is_finite().then_some(resolved.cutoff),
            "switch": Form::of(resolved.switch).name(),
            "switch_distance": resolved.switch.distance(),
            "ewald_tolerance": derived.then(|| self.tolerance()),
            "alpha": mesh.map(|mesh| mesh.alpha),
            "grid": mesh.map(|mesh| mesh.grid),
            "order": mesh.map(|mesh| mesh.order),
            // JSON has no infinity.
            "reaction_field": resolved.reaction_field.map(|value| if value.is_finite() { json!(value) } else { json!("inf") }),
            "tail_correction": resolved.tail_correction,
            "coulomb_constant": resolved.coulomb_constant,
            "skin": resolved.skin,
        })
    }
}

/// The settings in one line, for people.
pub fn describe(resolved: &ResolvedSettings) -> String {
    let cutoff =
        if resolved.cutoff.is_finite() { format!("cutoff {} Å", resolved.cutoff) } else { "no cutoff".into() };
    let form = Form::of(resolved.switch).name();
    let switch = resolved.switch.distance().map_or("no switch".into(), |start| format!("{form} switch from {start} Å"));
    let tail = if resolved.tail_correction { ", tail correction" } else { "" };
    let unmeshed =
        resolved.reaction_field.map_or("plain Coulomb".into(), |value| format!("reaction field with ε {value}"));
    let coulomb = resolved.mesh.map_or(unmeshed, |mesh| {
        format!("PME with α {:.4}/Å, grid {}, order {}", mesh.alpha, describe_grid(mesh.grid), mesh.order)
    });
    format!("{cutoff}, {switch}{tail}; {coulomb}")
}

pub fn describe_grid([nx, ny, nz]: [usize; 3]) -> String {
    format!("{nx}×{ny}×{nz}")
}
