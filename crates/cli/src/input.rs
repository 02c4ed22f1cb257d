//! The system that a command works on.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use molkern::demo::SaltWater;
use molkern::io::{self, Atom, FrameSlice, Run};
use molkern::{Cell, Error, Settings, Topology};
use serde_json::{Value, json};

use crate::parse::{self, CellChoice};
use crate::stream::{self, Readers, Stream};
use crate::team;

/// The cutoff of systems that name no force field, in Å.
const PLAIN_CUTOFF: f64 = 9.0;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Input")]
pub struct Options {
    /// The frames to use, as a Python slice or one index [default: all]
    #[arg(long, value_name = "START:STOP:STEP", requires = "files")]
    frames: Option<FrameSlice>,
    /// Supply or override the cell, in Å and degrees; `none` makes the system open [default: from the files]
    #[arg(long, value_name = "a,b,c[,alpha,beta,gamma]", requires = "files", hide_possible_values = true)]
    #[arg(value_parser = parse::with_words(parse::cell, ["none"]))]
    cell: Option<CellChoice>,
}

pub struct FirstFrame {
    /// Its place in the input, from zero.
    pub index: usize,
    pub positions: Vec<[f64; 3]>,
    pub cell: Option<Cell>,
}

/// A force field, and the frame to plan for.
pub struct Input {
    pub topology: Arc<Topology>,
    pub first: FirstFrame,
    /// What the force field is usually run with.
    pub defaults: Settings,
    /// `None` if the atoms have no names.
    run: Option<Run>,
}

impl Options {
    /// Reads a topology, its parameters and the first chosen frame.
    pub fn open_with_force_field(&self, files: &[PathBuf], readers: Readers) -> Result<(Input, Stream)> {
        let io::RunWithForceField { topology, force_field, mut run, .. } = io::open_with_force_field(files)?;
        team::check_same_input(|hasher| topology.hash_into(hasher))?;
        let stream = self.stream(&mut run, readers)?;
        let first = stream.first();
        let first = FirstFrame { index: first.index, positions: first.positions.clone(), cell: first.cell };
        let (topology, defaults) = (topology.into(), force_field.periodic_settings());
        Ok((Input { topology, first, defaults, run: Some(run) }, stream))
    }

    pub fn stream(&self, run: &mut Run, readers: Readers) -> Result<Stream> {
        if let Some(CellChoice(cell)) = self.cell {
            run.set_cell(cell);
        }
        Stream::start(run, self.slice(), readers)
    }

    /// The first frame's cell, if `--cell none` is to drop it. Errors are left for the stream to report.
    pub fn dropped_cell(&self, run: &Run) -> Option<Cell> {
        let Some(CellChoice(None)) = self.cell else { return None };
        run.frames(self.slice(), 0).next()?.ok()?.cell
    }

    /// Applies the options to a system that has only its first frame.
    pub fn apply(&self, mut input: Input) -> Result<Input> {
        if self.slice().indices(1).len() == 0 {
            return Err(stream::no_frames(self.slice(), Some(1)));
        }
        input.first.cell = self.cell.map_or(input.first.cell, |choice| choice.0);
        Ok(input)
    }

    /// Adds the first frame's cell and the slice to `settings`.
    pub fn record(&self, settings: &mut Value, cell: Option<Cell>) {
        settings["cell"] = json!(cell.map(|cell| cell.vectors()));
        settings["frames"] = json!(self.slice().to_string());
    }

    fn slice(&self) -> FrameSlice {
        self.frames.unwrap_or(FrameSlice::ALL)
    }
}

impl Input {
    /// One frame of nameless atoms.
    pub fn plain(topology: Topology, positions: Vec<[f64; 3]>, cell: Cell) -> Self {
        let first = FirstFrame { index: 0, positions, cell: Some(cell) };
        Self { topology: topology.into(), first, defaults: Settings::new(PLAIN_CUTOFF), run: None }
    }

    /// The files' labels of the atoms, which selections need.
    pub fn labels(&self) -> Result<&Run> {
        self.run.as_ref().context("the atoms have no names")
    }

    pub fn locate(&self, frame: usize, error: Error) -> anyhow::Error {
        locate(self.run.as_ref().map_or(&[], Run::atoms), frame, error)
    }
}

/// Adds the frame, and the names of any atoms at fault, to an error.
pub fn locate(atoms: &[Atom], frame: usize, error: Error) -> anyhow::Error {
    let culprits = match &error {
        Error::Clash { atoms, .. } => &atoms[..],
        Error::BadAtom { atom, .. } => std::slice::from_ref(atom),
        _ => &[],
    };
    let named = culprits.iter().filter_map(|&atom| atoms.get(atom)).filter(|atom| !atom.name.is_empty());
    let names: Vec<_> = named.map(Atom::to_string).collect();
    let separator = if names.is_empty() { "" } else { ", " };
    anyhow::Error::new(error).context(format!("frame {frame}{separator}{}", names.join(" and ")))
}

impl From<SaltWater> for Input {
    fn from(system: SaltWater) -> Self {
        Self::plain(system.topology, system.positions, system.cell)
    }
}
