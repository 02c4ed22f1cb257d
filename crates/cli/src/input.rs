//! The system that a command works on.

use std::path::PathBuf;

use anyhow::{Result, bail};
use molkern::demo::SaltWater;
use molkern::io::Atom;
use molkern::{Cell, Error, Settings, Topology};

use crate::console;
use crate::frames::FrameSlice;
use crate::parse::{self, CellChoice};

/// The cutoff of systems that name no force field, in Å.
const PLAIN_CUTOFF: f64 = 9.0;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Input")]
pub struct Options {
    /// The frames to use, as a Python slice or one index [default: all]
    #[arg(long, value_name = "START:STOP:STEP", allow_hyphen_values = true, requires = "files")]
    frames: Option<FrameSlice>,
    /// Supply or override the cell, in Å and degrees; `none` makes the system open
    #[arg(long, value_name = "a,b,c[,alpha,beta,gamma]", value_parser = parse::cell, requires = "files")]
    cell: Option<CellChoice>,
}

pub struct Frame {
    /// Its place in the input, from zero.
    pub index: usize,
    pub positions: Vec<[f64; 3]>,
    pub cell: Option<Cell>,
}

pub struct Input {
    pub topology: Topology,
    /// At least one. Either all have a cell or none has.
    pub frames: Vec<Frame>,
    /// What the force field is usually run with.
    pub defaults: Settings,
    /// Empty if the atoms have no names.
    atoms: Vec<Atom>,
}

impl Options {
    /// Reads a topology, coordinates and parameters.
    pub fn load(&self, files: &[PathBuf]) -> Result<Input> {
        let system = molkern::io::load(files)?;
        system.notices.iter().for_each(console::notice);
        let frames = system.frames.into_iter().enumerate();
        let frames = frames.map(|(index, frame)| Frame { index, positions: frame.positions, cell: frame.cell });
        let defaults = system.force_field.default_settings();
        self.apply(Input { topology: system.topology, frames: frames.collect(), defaults, atoms: system.atoms })
    }

    /// Keeps the chosen frames, and gives them the chosen cell.
    pub fn apply(&self, mut input: Input) -> Result<Input> {
        let mut all: Vec<_> = input.frames.drain(..).map(Some).collect();
        input.frames = self.slice().indices(all.len()).into_iter().filter_map(|index| all[index].take()).collect();
        if input.frames.is_empty() {
            bail!("--frames {} selects none of the input's {} frame(s)", self.slice(), all.len());
        }
        if let Some(CellChoice(cell)) = self.cell {
            input.frames.iter_mut().for_each(|frame| frame.cell = cell);
        }
        let first_that = |periodic: bool| input.frames.iter().find(|frame| frame.cell.is_some() == periodic);
        if let (Some(with), Some(without)) = (first_that(true), first_that(false)) {
            bail!(
                "frame {} has a cell, but frame {} has none; choose with --cell or --frames",
                with.index,
                without.index
            );
        }
        Ok(input)
    }

    pub fn slice(&self) -> FrameSlice {
        self.frames.unwrap_or(FrameSlice::ALL)
    }
}

impl Input {
    /// One frame of nameless atoms.
    pub fn plain(topology: Topology, positions: Vec<[f64; 3]>, cell: Cell) -> Self {
        let frames = vec![Frame { index: 0, positions, cell: Some(cell) }];
        Self { topology, frames, defaults: Settings::new(PLAIN_CUTOFF), atoms: Vec::new() }
    }

    pub fn first(&self) -> &Frame {
        &self.frames[0]
    }

    /// Adds the frame, and the names of any atoms at fault, to an error.
    pub fn locate(&self, frame: &Frame, error: Error) -> anyhow::Error {
        let culprits = match &error {
            Error::Clash { atoms, .. } => &atoms[..],
            Error::BadAtom { atom, .. } => std::slice::from_ref(atom),
            _ => &[],
        };
        let names: Vec<_> = culprits.iter().filter_map(|&atom| self.atoms.get(atom)).map(Atom::to_string).collect();
        let separator = if names.is_empty() { "" } else { ", " };
        anyhow::Error::new(error).context(format!("frame {}{separator}{}", frame.index, names.join(" and ")))
    }
}

impl From<SaltWater> for Input {
    fn from(system: SaltWater) -> Self {
        Self::plain(system.topology, system.positions, system.cell)
    }
}
