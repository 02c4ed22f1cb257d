//! One pass over the frames.

use anyhow::{Context, Result};
use molkern::io::{Atom, Run, Selection, Snapshot};
use molkern::{Error, Surface, TriangleMesh};

use super::cautions::{self, Caution, Cautions};
use super::coloring::{self, Painter};
use super::electrostatics::Shader;
use super::files::Files;
use super::radii::{self, Rules};
use super::record::{Record, Stopwatch};
use crate::input;
use crate::members::Members;
use crate::picture::color::Rgb;
use crate::stream::{Progress, Stream};

pub struct Outcome<'a> {
    pub records: Vec<Record>,
    pub files: Files,
    pub painter: Painter<'a>,
    pub shader: Option<Shader<'a>>,
    pub stopwatch: Stopwatch,
}

pub struct Pass<'a> {
    surface: Surface,
    run: &'a Run,
    members: Members<'a>,
    rules: &'a Rules,
    /// Those of the run's atoms.
    radii: Vec<f64>,
    /// Those of the selected atoms, if a file shows them.
    colors: Option<Vec<Rgb>>,
    cautions: Cautions,
    outcome: Outcome<'a>,
}

impl<'a> Pass<'a> {
    pub fn new(
        surface: Surface,
        run: &'a Run,
        selection: &'a Selection,
        rules: &'a Rules,
        coloring: &coloring::Options,
        shader: Option<Shader<'a>>,
        files: Files,
    ) -> Result<Self> {
        let (members, radii) = (Members::new("--select", selection, run)?, rules.assign(run, None)?);
        let painter = coloring.painter(run)?;
        let outcome = Outcome { records: Vec::new(), files, painter, shader, stopwatch: Stopwatch::default() };
        Ok(Self { surface, run, members, rules, radii, colors: None, cautions: Cautions::default(), outcome })
    }

    pub fn run(mut self, stream: Stream) -> Result<Outcome<'a>> {
        let frames = stream.for_each(|frame, progress| self.add(frame, progress))?;
        self.members.finish(frames)?;
        self.outcome.shader.iter().try_for_each(Shader::finish)?;
        Ok(self.outcome)
    }

    /// Gives the plan the atoms that a frame selects, unless it has them already.
    fn select(&mut self, frame: &Snapshot, atoms: &[Atom], progress: &Progress) -> Result<()> {
        let is_current = self.members.is_settled && frame.atoms.is_none();
        self.members.advance(frame)?;
        if is_current {
            return Ok(());
        }
        let (selected, in_frame) = (&self.members.current, || format!("frame {}", frame.index));
        let own = frame.atoms.as_deref().map(|own| self.rules.assign(self.run, Some(own)));
        let own = own.transpose().with_context(in_frame)?;
        let radii = radii::gather(own.as_ref().unwrap_or(&self.radii), atoms, selected);
        let radii = if self.members.is_settled { radii? } else { radii.with_context(in_frame)? };
        self.surface.set_radii(&radii).map_err(|error| locate(error, frame, atoms, selected))?;
        self.cautions.check(Caution::Sites, progress, || cautions::sites(atoms, selected, &radii));
        self.cautions.check(Caution::Wide, progress, || cautions::wide(&radii, self.surface.settings()));
        if self.outcome.files.shows_colors() {
            self.colors = self.outcome.painter.paint(atoms, selected, progress);
            self.surface.set_colors(self.colors.as_deref())?;
        }
        Ok(())
    }

    fn add(&mut self, frame: &Snapshot, progress: &Progress) -> Result<()> {
        let atoms = frame.atoms.as_deref().unwrap_or(self.run.atoms());
        self.select(frame, atoms, progress)?;
        let Self { surface, cautions, outcome: Outcome { files, stopwatch, .. }, .. } = self;
        let (selected, settings) = (&self.members.current, *surface.settings());
        let locate = |error| locate(error, frame, atoms, selected);
        let positions: Vec<_> = selected.iter().map(|&atom| frame.positions[atom]).collect();
        cautions.check(Caution::Unplaced, progress, || cautions::unplaced(frame, atoms, selected));
        cautions.check(Caution::Split, progress, || cautions::split(frame, frame.cell, atoms, selected));
        cautions.check(Caution::OutsideGrid, progress, || cautions::outside_grid(frame.index, &positions, &settings));

        // The whole density needs the most memory, so it is the first to be tried.
        if files.has_density() {
            surface.set_colors(None)?;
            let density = stopwatch.time("whole_density", || surface.density(&positions)).map_err(locate)?;
            stopwatch.time("write_density", || files.write_density(frame.index, &density))?;
            surface.set_colors(self.colors.as_deref())?;
        }
        let on_device = stopwatch.time("whole_mesh", || surface.compute(&positions)).map_err(locate)?;
        let record = Record::new(frame.index, selected.len(), &on_device);
        let may_be_capped = settings.grid.is_some() && !cautions.is_given(Caution::OutsideGrid);
        let is_written = files.has_mesh() || files.has_picture();
        let mesh = (is_written || may_be_capped)
            .then(|| stopwatch.time("download", || on_device.download()))
            .transpose()
            .map_err(locate)?;
        surface.timings().into_iter().for_each(|(stage, time)| stopwatch.add(stage, time));
        cautions.check(Caution::Empty, progress, || cautions::empty(&record, &settings));
        if may_be_capped {
            cautions.check(Caution::OutsideGrid, progress, || cautions::capped(mesh.as_ref()?, &record));
        }
        if let Some(mut mesh) = mesh.filter(|_| is_written) {
            if let Some(shader) = self.outcome.shader.as_mut().filter(|_| files.shows_colors()) {
                stopwatch.time("potential", || shader.paint(&mut mesh, frame, selected, cautions, progress))?;
                files.title = shader.title();
            }
            self.write(mesh, &positions, &record, progress)?;
        }
        self.outcome.files.end_frame(frame.index, record.atoms > 0)?;
        self.outcome.records.push(record);
        Ok(())
    }

    fn write(
        &mut self,
        mut mesh: TriangleMesh,
        positions: &[[f64; 3]],
        record: &Record,
        progress: &Progress,
    ) -> Result<()> {
        let (Outcome { files, painter, stopwatch, .. }, frame) = (&mut self.outcome, record.frame);
        let spacing = record.grid.spacing();
        self.cautions.check(Caution::Distant, progress, || cautions::distant(&record.grid));
        if let Some(color) = painter.fixed() {
            mesh.colors = Some(vec![color; mesh.vertices.len()]);
        }
        if files.has_mesh() {
            stopwatch.time("write_mesh", || files.write_mesh(frame, &mesh))?;
        }
        if files.has_picture() && stopwatch.time("picture", || files.write_picture(frame, &mesh, spacing, positions))? {
            self.cautions.check(Caution::Cropped, progress, || Some(cautions::cropped(frame)));
        }
        Ok(())
    }
}

/// The library counts only the selected atoms.
fn locate(mut error: Error, frame: &Snapshot, atoms: &[Atom], selected: &[usize]) -> anyhow::Error {
    if let Error::BadAtom { atom, .. } = &mut error {
        *atom = selected[*atom];
    }
    input::locate(atoms, frame.index, error)
}
