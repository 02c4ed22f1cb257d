//! The options that shape a surface.

use anyhow::Result;
use molkern::{Grid, Precision, ResolvedSurfaceSettings, SurfaceSettings};
use serde_json::{Value, json};

use crate::backend::blame_options;
use crate::{console, parse};

/// A dropped term of this share of the isovalue leaves steps that can be seen.
const VISIBLE_STEP: f64 = 0.05;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Surface")]
pub struct Options {
    /// The factor on every radius; less gives a tighter surface with more detail
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = parse::positive)]
    radius_scale: f64,
    /// The density at the surface; an atom's own peaks at 1
    #[arg(long, value_name = "DENSITY", default_value_t = 0.5, value_parser = parse::positive)]
    isovalue: f64,
    /// The grid's spacing, in Å; 0.5 gives better areas, volumes and pictures
    #[arg(long, value_name = "DISTANCE", default_value_t = 1.0, value_parser = parse::positive)]
    spacing: f64,
    /// How far an atom reaches, in scaled radii; `none` sums every atom at every point [default: 4, or more for an
    /// isovalue under 0.05]
    #[arg(long, value_name = "RADII", value_parser = parse::reach(), hide_possible_values = true)]
    gaussian_cutoff: Option<f64>,
    /// The points of a cubic grid of your own for every frame, with --origin [default: around each frame's surface]
    #[arg(long, value_name = "nx,ny,nz", value_parser = parse::grid, requires = "origin")]
    grid: Option<[usize; 3]>,
    /// The position of that grid's first point, in Å
    #[arg(long, value_name = "x,y,z", value_parser = parse::point, requires = "grid")]
    origin: Option<[f64; 3]>,
    /// The most memory for the grid, such as 500MB or 2GiB; a larger one goes through in slabs, with the same result
    /// [default: what suits the device]
    #[arg(long, value_name = "SIZE", value_parser = parse::bytes)]
    pub memory_limit: Option<u64>,
}

impl Options {
    /// Checks the options, and warns of a cutoff that will show.
    pub fn settings(&self, precision: Precision) -> Result<SurfaceSettings> {
        let mut settings = SurfaceSettings::new().radius_scale(self.radius_scale).isovalue(self.isovalue);
        settings = settings.spacing(self.spacing).precision(precision);
        if let Some((origin, shape)) = self.origin.zip(self.grid) {
            settings = settings.grid(Grid::new(origin, self.spacing, shape).map_err(blame_options)?);
        }
        settings = self.gaussian_cutoff.map_or(settings, |radii| settings.gaussian_cutoff(radii));
        let radii = settings.resolve().map_err(blame_options)?.gaussian_cutoff;
        let dropped = (-0.5 * radii * radii).exp();
        if dropped > VISIBLE_STEP * self.isovalue {
            console::notice(format_args!(
                "a Gaussian cutoff of {radii} radii drops terms as large as {dropped:.2e}, against an isovalue of {}, \
                 so the surface will have steps and be too small; the default cutoff avoids that",
                self.isovalue
            ));
        }
        Ok(settings)
    }

    pub fn record(&self, used: &mut Value, resolved: &ResolvedSurfaceSettings) {
        record(used, resolved);
        used["memory_limit"] = json!(self.memory_limit);
    }
}

/// Adds the settings to a JSON object. The direct sum has no cutoff, so that is null.
pub fn record(used: &mut Value, settings: &ResolvedSurfaceSettings) {
    used["radius_scale"] = json!(settings.radius_scale);
    used["isovalue"] = json!(settings.isovalue);
    used["spacing"] = json!(settings.spacing);
    used["gaussian_cutoff"] = json!(Some(settings.gaussian_cutoff).filter(|radii| radii.is_finite()));
    used["grid"] = json!(settings.grid.map(|grid| grid.shape()));
    used["origin"] = json!(settings.grid.map(|grid| grid.origin()));
}

pub fn describe(settings: &ResolvedSurfaceSettings) -> String {
    let ResolvedSurfaceSettings { radius_scale, isovalue, spacing, gaussian_cutoff, .. } = settings;
    let cutoff = match gaussian_cutoff {
        &f64::INFINITY => "no Gaussian cutoff".into(),
        radii => format!("Gaussian cutoff {} radii", (radii * 1e3).round() / 1e3),
    };
    format!("radius scale {radius_scale}, isovalue {isovalue}, spacing {spacing} Å, {cutoff}")
}
