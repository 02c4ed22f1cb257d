//! The options that define a potential and its unit, for maps and surfaces alike.

use anyhow::{Context, Result};
use molkern::io::Run;
use molkern::{COULOMB_CONSTANT, PotentialSettings, Precision};
use serde_json::{Value, json};

use crate::units::{DEFAULT_TEMPERATURE, FARADAY_CONSTANT, GAS_CONSTANT, JOULES_PER_KCAL, KJ_PER_KCAL};
use crate::{parse, usage};

#[derive(clap::Args, Default, PartialEq)]
#[group(skip)]
#[command(next_help_heading = "Potential")]
pub struct Options {
    /// The sharpness, in 1/Å: each charge is spread as exp(−α²r²) [default: 0.25]
    #[arg(long, value_parser = parse::positive)]
    alpha: Option<f64>,
    /// The unit of the potential [default: kcal/mol/e]
    #[arg(long, value_enum, value_name = "UNIT")]
    units: Option<Unit>,
    /// The temperature, in K, of --units kT/e [default: 300]
    #[arg(long, value_name = "T", value_parser = parse::temperature)]
    temperature: Option<f64>,
    /// The Coulomb constant, in kcal·Å/(mol·e²) [default: 332.0637132991921]
    #[arg(long, value_name = "K", value_parser = parse::positive)]
    coulomb_constant: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Unit {
    #[default]
    #[value(name = "kcal/mol/e", aliases = ["kcal", "kcal/mol"])]
    Kcal,
    #[value(name = "kJ/mol/e", aliases = ["kJ", "kJ/mol"])]
    Kilojoule,
    #[value(name = "kT/e", alias = "kT")]
    Thermal,
    #[value(name = "V", aliases = ["volt", "volts"])]
    Volt,
    #[value(name = "mV")]
    Millivolt,
}

impl Options {
    pub fn settings(&self, precision: Precision) -> Result<PotentialSettings> {
        if self.temperature.is_some() && self.units != Some(Unit::Thermal) {
            return Err(usage("--temperature needs --units kT/e"));
        }
        let settings =
            PotentialSettings::new().alpha(self.alpha()).coulomb_constant(self.coulomb_constant()).precision(precision);
        settings.check().map_err(usage).map(|()| settings)
    }

    pub fn alpha(&self) -> f64 {
        self.alpha.unwrap_or(PotentialSettings::DEFAULT_ALPHA)
    }

    fn coulomb_constant(&self) -> f64 {
        self.coulomb_constant.unwrap_or(COULOMB_CONSTANT)
    }

    /// What turns kcal/mol/e into the chosen unit.
    pub fn scale(&self) -> f64 {
        match self.units.unwrap_or_default() {
            Unit::Kcal => 1.0,
            Unit::Kilojoule => KJ_PER_KCAL,
            Unit::Thermal => 1.0 / (GAS_CONSTANT / JOULES_PER_KCAL * self.temperature.unwrap_or(DEFAULT_TEMPERATURE)),
            Unit::Volt => JOULES_PER_KCAL / FARADAY_CONSTANT,
            Unit::Millivolt => 1e3 * JOULES_PER_KCAL / FARADAY_CONSTANT,
        }
    }

    fn symbol(&self) -> String {
        let value = clap::ValueEnum::to_possible_value(&self.units.unwrap_or_default());
        value.map_or_else(String::new, |value| value.get_name().to_owned())
    }

    fn used_temperature(&self) -> Option<f64> {
        (self.units == Some(Unit::Thermal)).then(|| self.temperature.unwrap_or(DEFAULT_TEMPERATURE))
    }

    /// The symbol, with any temperature. It is short enough for a file's title.
    pub fn unit(&self) -> String {
        let temperature = self.used_temperature().map(|kelvins| format!(" at {} K", kelvins as f32));
        self.symbol() + &temperature.unwrap_or_default()
    }

    pub fn record(&self, used: &mut Value) {
        used["alpha"] = json!(self.alpha());
        used["units"] = json!(self.symbol());
        used["temperature"] = json!(self.used_temperature());
        used["coulomb_constant"] = json!(self.coulomb_constant());
    }
}

pub fn charges_of(run: &Run) -> Result<&[f64]> {
    run.charges().context(
        "the files give no charges that can be used; these come only from a PSF, a prmtop that is not polarisable, or a \
         PQR file, as PDB2PQR makes",
    )
}

/// Rounds to a few significant digits, for people.
pub fn rounded(value: f64, digits: usize) -> f64 {
    // Adding zero turns −0 into 0.
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0
}
