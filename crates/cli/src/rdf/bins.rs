//! The options that lay out the bins, and their defaults.

use anyhow::Result;
use molkern::{Cell, RdfBins};

use crate::backend::blame_options;
use crate::{console, parse, usage};

/// In Å.
const DEFAULT_REACH: f64 = 10.0;
const DEFAULT_WIDTH: f64 = 0.05;
/// A range that would need more bins of the default width gets wider ones.
const MOST_DEFAULT_BINS: f64 = 100_000.0;

#[derive(clap::Args, Default)]
#[group(skip)]
#[command(next_help_heading = "Bins")]
pub struct Options {
    /// Where the first bin starts, in Å
    #[arg(long, value_name = "DISTANCE", default_value_t = 0.0, value_parser = parse::not_negative)]
    r_min: f64,
    /// Where the last bin ends, in Å [default: 10, or less to fit half the cell]
    #[arg(long, value_name = "DISTANCE", value_parser = parse::positive)]
    r_max: Option<f64>,
    /// The number of bins [default: enough to make each 0.05 Å wide]
    #[arg(long, value_name = "N", value_parser = parse::count)]
    bins: Option<usize>,
    /// The width of each bin, in Å, in place of their number
    #[arg(long, value_name = "DISTANCE", value_parser = parse::positive, conflicts_with = "bins")]
    bin_width: Option<f64>,
}

impl Options {
    /// Completes the options for the first frame's cell.
    pub fn bins(&self, cell: Option<&Cell>) -> Result<RdfBins> {
        let (r_min, width) = (self.r_min, self.bin_width.unwrap_or(DEFAULT_WIDTH));
        let reach = self.r_max.unwrap_or(cell.map_or(DEFAULT_REACH, |cell| cell.max_cutoff().min(DEFAULT_REACH)));
        if reach <= r_min {
            let origin = if self.r_max.is_none() { " by default" } else { "" };
            return Err(usage(format!("--r-min {r_min} must be below --r-max, which is {}{origin}", tidy(reach))));
        }
        let fitting = tidy((reach - r_min) / width);
        let whole_bins_end = tidy(r_min + fitting.floor() * width);
        let (r_max, count) = match (self.bins, self.bin_width) {
            (_, Some(_)) if fitting < 1.0 => {
                return Err(usage(format!("--bin-width {width} is wider than the range, {r_min} to {reach} Å")));
            }
            (_, Some(_)) => (if fitting.fract() == 0.0 { reach } else { whole_bins_end }, fitting as usize),
            (bins, None) => {
                let r_max = if self.r_max.is_none() && fitting >= 1.0 { whole_bins_end.min(reach) } else { reach };
                (r_max, bins.unwrap_or(((r_max - r_min) / width).round().clamp(1.0, MOST_DEFAULT_BINS) as usize))
            }
        };
        if self.r_max.is_some_and(|asked| asked != r_max) {
            console::notice(format_args!("the range ends at {r_max} Å, after the last whole bin of {width} Å"));
        }
        RdfBins::new(r_min, r_max, count).map_err(blame_options)
    }
}

/// Rounds to twelve figures, so that 173 × 0.05 is 8.65.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value)
}
