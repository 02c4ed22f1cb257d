//! What `energy` and `alchemy` share: the options, and what their plans are made from.

use std::path::PathBuf;

use anyhow::Result;
use molkern::io::Frame;
use molkern::{Cell, Device, ResolvedSettings, Settings, Topology, Want};
use molkern_core::vector::Matrix;
use serde_json::json;

use crate::Job;
use crate::backend::Backend;
use crate::input::Input;
use crate::progress::Progress;
use crate::report::Report;
use crate::settings::describe_grid;
use crate::stream::Stream;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// A prmtop, or a PSF and CHARMM parameter files, with coordinates or trajectories; in any order, compressed or not
    #[arg(required = true, value_name = "FILE", help_heading = None::<&str>)]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub job: Job,
    /// Also give the virial, Σ r⊗F, in kcal/mol
    #[arg(long, help_heading = "Output")]
    virial: bool,
}

impl Options {
    pub fn want(&self) -> Want {
        if self.virial { Want::ENERGY | Want::VIRIAL } else { Want::ENERGY }
    }

    pub fn open(&self) -> Result<(Backend, Input, Stream)> {
        let backend = self.job.common.backend.open()?;
        let (input, stream) = self.job.input.open_with_force_field(&self.files, self.job.common.backend.readers())?;
        Ok((backend, input, stream))
    }

    pub fn planner<'a>(&self, backend: &'a Backend, input: &'a Input) -> Result<Planner<'a>> {
        let settings = self.job.settings.settings_for(input)?.precision(backend.precision.into());
        Ok(Planner { device: backend.device(), input, settings, cell: input.first.cell })
    }

    /// Describes the system and the settings of its first frame.
    pub fn start_report(&self, backend: &Backend, input: &Input, resolved: &ResolvedSettings) -> Report {
        let mut used = self.job.settings.to_json(resolved);
        self.job.input.record(&mut used, input.first.cell);
        let mut report = Report::new(backend, used);
        report.json["atoms"] = json!(input.topology.atoms());
        report.describe(input, resolved);
        report.labelled("Backend", backend.describe());
        report
    }
}

/// Gives all of a command's plans the same settings and the same grid.
#[derive(Clone)]
pub struct Planner<'a> {
    pub device: &'a Device,
    pub input: &'a Input,
    pub settings: Settings,
    /// The one that the grid is derived from.
    pub cell: Option<Cell>,
}

impl<'a> Planner<'a> {
    pub fn on(&self, device: &'a Device) -> Self {
        Self { device, ..self.clone() }
    }

    /// The cell that the grid is derived from, which is all that later frames take from earlier ones.
    pub fn carry(&self) -> Option<Matrix> {
        self.cell.map(|cell| cell.vectors())
    }

    /// Takes over another planner's cell. Every plan must then be made again.
    pub fn resume(&mut self, cell: Option<Matrix>) -> molkern::Result<()> {
        self.cell = cell.map(Cell::new).transpose()?;
        Ok(())
    }

    pub fn plan<P>(
        &self,
        plan: impl FnOnce(&Device, &Topology, Option<&Cell>, &Settings) -> molkern::Result<P>,
    ) -> molkern::Result<P> {
        plan(self.device, &self.input.topology, self.cell.as_ref(), &self.settings)
    }

    /// Moves on to the frame's cell if that has outgrown the grid, which would cost accuracy. It says whether it did,
    /// since every plan must then be made again.
    pub fn refine(&mut self, frame: &Frame, planned: &ResolvedSettings, progress: &Progress) -> molkern::Result<bool> {
        let meshes = self.settings.resolve(frame.cell.as_ref())?.mesh.zip(planned.mesh);
        let outgrown = meshes.filter(|(needed, planned)| (0..3).any(|axis| needed.grid[axis] > planned.grid[axis]));
        let Some((needed, _)) = outgrown else { return Ok(false) };
        progress.notice(format_args!("from frame {}, the PME grid is {}", frame.index, describe_grid(needed.grid)));
        self.cell = frame.cell;
        Ok(true)
    }
}
