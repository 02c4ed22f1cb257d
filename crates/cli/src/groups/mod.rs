//! The energies between groups of atoms, and between groups and residues, for `molkern energy`.

mod files;
mod heat_map;
mod json;
mod matrix;
mod pass;
mod residues;
mod solver;
mod sums;
mod table;
mod time_plot;

use std::path::PathBuf;

use anyhow::Result;
use molkern::io::Selection;
use serde_json::{Value, json};

use crate::output::Outputs;
use crate::{members, parse};
pub use pass::{Cast, Outcome, Pass};
pub use sums::Groups;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Groups")]
pub struct Options {
    /// Give the energies within and between groups, PME included; repeatable. Other atoms form a last group
    #[arg(long, value_name = "SELECTION")]
    group: Vec<String>,
    /// Give each --group's energy with each residue; files and pictures then hold that matrix
    #[arg(long, requires = "group")]
    per_residue: bool,
    /// How many residues the table and the heat map show for each group
    #[arg(long, value_name = "N", default_value_t = 20, requires = "per_residue")]
    #[arg(value_parser = parse::count_within(1..=10_000))]
    strongest: usize,
    /// Write the matrix's mean and standard deviation over the frames
    #[arg(long, value_name = "FILE.csv", requires = "group")]
    averages: Option<PathBuf>,
    /// Plot the strongest interactions against the frame
    #[arg(long, value_name = "FILE.svg", requires = "group")]
    time_plot: Option<PathBuf>,
}

impl Options {
    pub fn selections(&self) -> Result<Vec<Selection>> {
        members::check_count(self.group.len(), "groups (--group)")?;
        self.group.iter().map(|text| members::parse("--group", text)).collect()
    }

    pub fn record(&self, used: &mut Value) {
        (used["groups"], used["per_residue"]) = (json!(self.group), json!(self.per_residue));
        used["strongest"] = json!(self.per_residue.then_some(self.strongest));
    }

    /// The extensions of `-o` that hold the matrix.
    pub fn formats(&self) -> &'static [&'static str] {
        if self.group.is_empty() { &[] } else { &["csv", "svg"] }
    }

    pub fn reserve(&self, outputs: &mut Outputs) -> Result<()> {
        self.averages.iter().try_for_each(|path| outputs.reserve(path, "csv", "averages"))?;
        self.time_plot.iter().try_for_each(|path| outputs.reserve(path, "svg", "a time plot"))
    }
}
