//! One device's frames.

use anyhow::{Context, Result};
use molkern::io::{Atom, Frame, Run};
use molkern::{Error, Surface, TriangleMesh};
use serde::{Deserialize, Serialize};

use super::cautions;
use super::coloring::Painter;
use super::electrostatics::Shader;
use super::formats::{Encoded, Formats};
use super::radii::{self, Rules};
use super::record::{Record, Stopwatch};
use crate::input;
use crate::members::Members;
use crate::picture::Camera;
use crate::picture::color::Rgb;
use crate::progress::Progress;
use crate::sharing::Worker;

/// Atoms outside the grid and a mesh that reaches its faces are one kind of notice.
const OUTSIDE_GRID: &str = "outside the grid";

/// All that a pass needs beside its plan.
#[derive(Clone)]
pub struct Task<'a> {
    pub run: &'a Run,
    pub members: Members<'a>,
    pub rules: &'a Rules,
    /// Those of the run's atoms.
    pub radii: &'a [f64],
    pub painter: Painter<'a>,
    pub shader: Option<Shader<'a>>,
    pub formats: Formats<'a>,
}

/// What the first frames that have a surface settle for the whole run.
#[derive(Default, Serialize, Deserialize)]
pub struct Look {
    camera: Option<Camera>,
    b_factors: Option<[f64; 2]>,
    potentials: Option<[f64; 2]>,
}

impl Task<'_> {
    pub fn adopt(&mut self, look: Look) {
        (self.formats.studio.camera, self.painter.range) = (look.camera, look.b_factors);
        self.shader.iter_mut().for_each(|shader| shader.range = look.potentials);
    }
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub record: Record,
    pub files: Vec<Encoded>,
    /// The atoms whose charges have coloured it, if any have.
    pub sources: Option<usize>,
    pub stopwatch: Stopwatch,
}

pub struct Pass<'a> {
    surface: Surface,
    task: Task<'a>,
    /// Those of the selected atoms, if a file shows them.
    colors: Option<Vec<Rgb>>,
}

impl<'a> Pass<'a> {
    pub fn new(surface: Surface, task: Task<'a>) -> Self {
        Self { surface, task, colors: None }
    }

    /// Gives the plan the atoms that a frame selects, unless it has them already.
    fn select(&mut self, frame: &Frame, atoms: &[Atom], progress: &Progress) -> Result<()> {
        let Task { run, members, rules, radii, painter, formats, .. } = &mut self.task;
        let is_current = members.is_settled && frame.atoms.is_none();
        members.advance(frame)?;
        if is_current {
            return Ok(());
        }
        let (selected, in_frame) = (&members.current, || format!("frame {}", frame.index));
        let own = frame.atoms.as_deref().map(|own| rules.assign(run, Some(own)));
        let own = own.transpose().with_context(in_frame)?;
        let radii = radii::gather(own.as_deref().unwrap_or(radii), atoms, selected);
        let radii = if members.is_settled { radii? } else { radii.with_context(in_frame)? };
        self.surface.set_radii(&radii).map_err(|error| locate(error, frame, atoms, selected))?;
        progress.once("sites", || cautions::sites(atoms, selected, &radii));
        progress.once("wide", || cautions::wide(&radii, self.surface.settings()));
        if formats.shows_colors() {
            self.colors = painter.paint(atoms, selected, progress);
            self.surface.set_colors(self.colors.as_deref())?;
        }
        Ok(())
    }

    fn write(
        &mut self,
        mut mesh: TriangleMesh,
        positions: &[[f64; 3]],
        outcome: &mut Outcome,
        progress: &Progress,
    ) -> Result<()> {
        let (Task { painter, formats, .. }, Outcome { record, files, stopwatch, .. }) = (&mut self.task, outcome);
        progress.once("distant", || cautions::distant(&record.grid));
        if let Some(color) = painter.fixed() {
            mesh.colors = Some(vec![color; mesh.vertices.len()]);
        }
        if formats.has_mesh() {
            stopwatch.time("write_mesh", || formats.write_mesh(record.frame, &mesh, files))?;
        }
        let has_picture = formats.has_picture();
        let draw = || {
            let picture = formats.studio.take(&mesh, record.grid.spacing(), positions);
            formats.write_picture(record.frame, &picture, files).map(|()| picture.is_cropped)
        };
        if has_picture && stopwatch.time("picture", draw)? {
            progress.once("cropped", || Some(cautions::cropped(record.frame)));
        }
        Ok(())
    }
}

impl Worker for Pass<'_> {
    type Outcome = Outcome;
    type Carry = Look;

    fn compute(&mut self, frame: &Frame, progress: &Progress) -> Result<Outcome> {
        let atoms = frame.atoms.as_deref().unwrap_or(self.task.run.atoms());
        self.select(frame, atoms, progress)?;
        let Self { surface, task: Task { members, shader, formats, .. }, colors } = self;
        let (selected, settings) = (&members.current, *surface.settings());
        let locate = |error| locate(error, frame, atoms, selected);
        let positions: Vec<_> = selected.iter().map(|&atom| frame.positions[atom]).collect();
        progress.once("unplaced", || cautions::unplaced(frame, atoms, selected));
        progress.once("split", || cautions::split(frame, frame.cell, atoms, selected));
        progress.once(OUTSIDE_GRID, || cautions::outside_grid(frame.index, &positions, &settings));

        let (mut files, mut stopwatch) = (Vec::new(), Stopwatch::default());
        // The whole density needs the most memory, so it is the first to be tried.
        if formats.has_density() {
            surface.set_colors(None)?;
            let density = stopwatch.time("whole_density", || surface.density(&positions)).map_err(locate)?;
            stopwatch.time("write_density", || formats.write_density(frame.index, &density, &mut files))?;
            surface.set_colors(colors.as_deref())?;
        }
        let on_device = stopwatch.time("whole_mesh", || surface.compute(&positions)).map_err(locate)?;
        let record = Record::new(frame.index, selected.len(), &on_device);
        let may_be_capped = settings.grid.is_some() && !progress.is_given(OUTSIDE_GRID);
        let is_written = formats.has_mesh() || formats.has_picture();
        let mesh = (is_written || may_be_capped)
            .then(|| stopwatch.time("download", || on_device.download()))
            .transpose()
            .map_err(locate)?;
        surface.timings().into_iter().for_each(|(stage, time)| stopwatch.add(stage, time));
        progress.once("empty", || cautions::empty(&record, &settings));
        if may_be_capped {
            progress.once(OUTSIDE_GRID, || cautions::capped(mesh.as_ref()?, &record));
        }
        let mut outcome = Outcome { record, files, sources: None, stopwatch };
        if let Some(mut mesh) = mesh.filter(|_| is_written) {
            if let Some(shader) = shader.as_mut().filter(|_| formats.shows_colors()) {
                let paint = || shader.paint(&mut mesh, frame, selected, progress);
                outcome.sources = Some(outcome.stopwatch.time("potential", paint)?);
                formats.title = shader.title();
            }
            self.write(mesh, &positions, &mut outcome, progress)?;
        }
        Ok(outcome)
    }

    fn carry(&self) -> Look {
        let Task { painter, shader, formats, .. } = &self.task;
        let potentials = shader.as_ref().and_then(|shader| shader.range);
        Look { camera: formats.studio.camera, b_factors: painter.range, potentials }
    }

    fn resume(&mut self, look: Look) -> Result<()> {
        self.task.adopt(look);
        // The atoms are then painted again.
        self.task.members.is_settled = false;
        Ok(())
    }
}

/// The library counts only the selected atoms.
fn locate(mut error: Error, frame: &Frame, atoms: &[Atom], selected: &[usize]) -> anyhow::Error {
    if let Error::BadAtom { atom, .. } = &mut error {
        *atom = selected[*atom];
    }
    input::locate(atoms, frame.index, error)
}
