//! The atoms of one selection, frame by frame.

use anyhow::{Context, Result, bail};
use molkern::Cell;
use molkern::io::{Atom, Frame, Run, Selection, Selector};

use crate::console::{self, with_commas};
use crate::usage;

/// Each group or RDF has a plan of its own, and pairs of groups have a matrix.
const MAX_SELECTIONS: usize = 1024;

pub fn check_count(count: usize, what: &str) -> Result<()> {
    if count > MAX_SELECTIONS {
        return Err(usage(format!(
            "there are {} {what}, above the limit of {}",
            with_commas(count),
            with_commas(MAX_SELECTIONS)
        )));
    }
    Ok(())
}

/// Counts a selection that cannot be read as wrong usage of its option.
pub fn parse(option: &str, text: &str) -> Result<Selection> {
    Selection::parse(text).map_err(|error| usage(format!("{option}: {error}")))
}

/// Each atom's place in `sets`, if it has one. Fails if it has two.
pub fn owners(sets: &[Members], atoms: &[Atom], frame: usize) -> Result<Vec<Option<usize>>> {
    let mut owners = vec![None; atoms.len()];
    for (place, set) in sets.iter().enumerate() {
        for &atom in &set.current {
            let Some(earlier) = owners[atom].replace(place) else { continue };
            let [first, second] = [&sets[earlier], set].map(|set| format!("{} `{}`", set.option, set.selection));
            let moves = set.selection.is_dynamic() || sets[earlier].selection.is_dynamic();
            let when = if moves { format!(" in frame {frame}") } else { String::new() };
            bail!("{first} and {second} overlap{when}: both have atom {atom}, {}", atoms[atom]);
        }
    }
    Ok(owners)
}

/// A clone selects for a worker, while the original counts the frames of all.
#[derive(Clone)]
pub struct Members<'a> {
    /// The option that gave the selection.
    pub option: &'static str,
    pub selection: &'a Selection,
    run_atoms: &'a [Atom],
    /// For frames that have the run's atoms.
    selector: Selector,
    /// The indices in the latest frame.
    pub current: Vec<usize>,
    /// Whether `current` holds for every frame that has the run's atoms.
    pub is_settled: bool,
    total: u64,
    empty_frames: usize,
}

impl<'a> Members<'a> {
    /// Fails at once on a selection that no frame could fill.
    pub fn new(option: &'static str, selection: &'a Selection, run: &'a Run) -> Result<Self> {
        let selector = selection.resolve(run.atoms()).context(option)?;
        if selector.is_always_empty() && !run.may_relabel() {
            return Err(selection.why_empty(run.atoms())).context(option);
        }
        let scope = if run.may_relabel() { ", in the first frame" } else { "" };
        selector.notices().iter().for_each(|notice| console::notice(format_args!("{option}{scope}: {notice}")));
        let (run_atoms, current) = (run.atoms(), Vec::new());
        Ok(Self { option, selection, run_atoms, selector, current, is_settled: false, total: 0, empty_frames: 0 })
    }

    pub fn advance(&mut self, frame: &Frame) -> Result<()> {
        self.advance_in(frame, frame.cell.as_ref())
    }

    /// The same, with distances measured in another cell than the frame's.
    pub fn advance_in(&mut self, frame: &Frame, cell: Option<&Cell>) -> Result<()> {
        if !self.is_settled || frame.atoms.is_some() {
            let select = |selector: &Selector| selector.select(&frame.positions, cell);
            let selected = match &frame.atoms {
                Some(own) => self.selection.resolve(own).and_then(|selector| select(&selector)),
                None => select(&self.selector),
            };
            self.current = selected.with_context(|| format!("frame {}, {}", frame.index, self.option))?;
            self.is_settled = frame.atoms.is_none() && !self.selection.is_dynamic();
        }
        Ok(())
    }

    /// Notes a frame that had this many.
    pub fn count(&mut self, atoms: usize) {
        self.total += atoms as u64;
        self.empty_frames += usize::from(atoms == 0);
    }

    /// The mean number of atoms. Fails if every frame was empty.
    pub fn finish(&self, frames: usize) -> Result<f64> {
        let (option, text) = (self.option, self.selection);
        if self.empty_frames == frames {
            return Err(self.selection.why_empty(self.run_atoms)).context(format!("{option} is empty in every frame"));
        }
        if self.empty_frames > 0 {
            let (empty, frames) = (with_commas(self.empty_frames), with_commas(frames));
            console::notice(format_args!("{option}: `{text}` is empty in {empty} of {frames} frames"));
        }
        Ok(self.total as f64 / frames as f64)
    }
}
