//! The options that say which atoms change, how, and at which λ.

use anyhow::Result;
use molkern::Alchemy;
use molkern::io::Selection;
use serde_json::{Value, json};

use super::lambdas::{self, Lambdas, States};
use crate::units::DEFAULT_TEMPERATURE;
use crate::{members, parse, usage};

pub const APPEAR: &str = "--appear";

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Alchemy", group = clap::ArgGroup::new("partitions").required(true).multiple(true))]
pub struct Options {
    /// The atoms that are absent at λ = 0 and whole at λ = 1
    #[arg(long, value_name = "SELECTION", group = "partitions")]
    appear: Option<String>,
    /// The atoms that are whole at λ = 0 and absent at λ = 1
    #[arg(long, value_name = "SELECTION", group = "partitions")]
    vanish: Option<String>,
    /// The state to evaluate, from 0 to 1: for free energies, the one that the frames were sampled in
    #[arg(long, value_parser = lambdas::one)]
    lambda: f64,
    /// Also give the energy at each of these λ, such as 0,0.5,1; START:STOP:COUNT includes both ends
    #[arg(long, value_name = "LIST", value_parser = lambdas::list)]
    foreign_lambdas: Option<Lambdas>,
    /// Leave the interactions within each partition unscaled
    #[arg(long)]
    decouple: bool,
    /// The progress of a partition, λ or 1 − λ, at which its charges start to grow
    #[arg(long, value_name = "PROGRESS", default_value_t = Alchemy::DEFAULT_ELECTROSTATIC_START, value_parser = lambdas::one)]
    electrostatic_start: f64,
    /// The progress at which its Lennard-Jones is whole
    #[arg(long, value_name = "PROGRESS", default_value_t = Alchemy::DEFAULT_LJ_END, value_parser = parse::positive)]
    lj_end: f64,
    /// The soft core's shift of r², in Å²
    #[arg(long, value_name = "SHIFT", default_value_t = Alchemy::DEFAULT_SOFT_CORE, value_parser = parse::not_negative)]
    soft_core: f64,
    /// The temperature, in K, of -o FILE.npy and -o FILE.xvg [default: 300]
    #[arg(long, value_name = "T", value_parser = parse::temperature)]
    pub temperature: Option<f64>,
    /// The time between the input's frames, in ps, which is not read from the files [default: 1]
    #[arg(long, value_name = "TIME", value_parser = parse::positive)]
    pub frame_time: Option<f64>,
}

impl Options {
    /// Each partition that was given, with its option.
    pub fn selections(&self) -> Result<Vec<(&'static str, Selection)>> {
        let given = [(APPEAR, &self.appear), ("--vanish", &self.vanish)].into_iter();
        let given = given.filter_map(|(option, text)| Some((option, text.as_ref()?)));
        given.map(|(option, text)| Ok((option, members::parse(option, text)?))).collect()
    }

    pub fn states(&self) -> States {
        States::new(self.lambda, self.foreign_lambdas.clone().unwrap_or_default())
    }

    /// It has no atoms yet.
    pub fn schedules(&self) -> Alchemy {
        Alchemy::new()
            .decouple(self.decouple)
            .electrostatic_start(self.electrostatic_start)
            .lj_end(self.lj_end)
            .soft_core(self.soft_core)
    }

    pub fn kelvin(&self) -> f64 {
        self.temperature.unwrap_or(DEFAULT_TEMPERATURE)
    }

    pub fn picoseconds_per_frame(&self) -> f64 {
        self.frame_time.unwrap_or(1.0)
    }

    pub fn describe(&self) -> String {
        let Self { electrostatic_start, lj_end, soft_core, .. } = self;
        let inside = if self.decouple { "decoupled" } else { "not decoupled" };
        format!("charges from {electrostatic_start}, Lennard-Jones until {lj_end}, soft core {soft_core} Å²; {inside}")
    }

    /// Adds every value used to `settings`.
    pub fn record(&self, settings: &mut Value, states: &States) {
        let used = json!({
            "appear": self.appear,
            "vanish": self.vanish,
            "lambda": states.own,
            "foreign_lambdas": states.foreign,
            "decouple": self.decouple,
            "electrostatic_start": self.electrostatic_start,
            "lj_end": self.lj_end,
            "soft_core": self.soft_core,
            "temperature": self.kelvin(),
            "frame_time": self.picoseconds_per_frame(),
        });
        used.as_object().into_iter().flatten().for_each(|(key, value)| settings[key] = value.clone());
    }
}

/// The options of `energy` that split it up. They are taken only to be refused with a reason.
#[derive(clap::Args)]
#[group(skip)]
pub struct Splits {
    #[arg(long, hide = true)]
    group: Vec<String>,
    #[arg(long, hide = true)]
    per_residue: bool,
    #[arg(long, hide = true)]
    per_atom: Option<String>,
}

impl Splits {
    pub fn refuse(&self) -> Result<()> {
        if self.group.is_empty() && !self.per_residue && self.per_atom.is_none() {
            return Ok(());
        }
        Err(usage(
            "--group, --per-residue and --per-atom split the energy of the unscaled system: use `molkern energy`",
        ))
    }
}
