//! One pass over the frames.

use anyhow::Result;
use molkern::io::{Run, Selection, Snapshot};
use molkern::{Error, PairSearch};

use super::archive::Archive;
use super::periodicity::{self, Axes};
use super::record::Record;
use crate::input;
use crate::members::Members;

pub struct Pass<'a> {
    search: PairSearch,
    run: &'a Run,
    members: Members<'a>,
    /// Among the run's atoms.
    exclusions: &'a [[usize; 2]],
    axes: Option<Axes>,
}

impl<'a> Pass<'a> {
    pub fn new(
        search: PairSearch,
        run: &'a Run,
        selection: &'a Selection,
        exclusions: &'a [[usize; 2]],
        axes: Option<Axes>,
    ) -> Result<Self> {
        Ok(Self { search, run, members: Members::new("--select", selection, run)?, exclusions, axes })
    }

    pub fn add(&mut self, frame: &Snapshot, archive: Option<&mut Archive>) -> Result<Record> {
        let boundary = periodicity::boundary_of(frame, self.axes)?;
        let (was_settled, is_dynamic) = (self.members.is_settled, self.members.selection.is_dynamic());
        let cell = if is_dynamic { periodicity::cell_for_selections(frame, &boundary)? } else { None };
        self.members.advance_in(frame, cell.as_ref())?;
        let selected = &self.members.current;
        if !was_settled && !self.exclusions.is_empty() {
            let place = |atom: usize| selected.binary_search(&atom).ok();
            let among_selected = self.exclusions.iter().filter_map(|&[i, j]| Some([place(i)?, place(j)?]));
            self.search.set_exclusions(selected.len(), among_selected)?;
        }

        let locate = |error: Error| {
            // The library counts only the selected atoms, so one that is too far out is found again by its own index.
            let too_far = selected.iter().find_map(|&atom| boundary.home(atom, frame.positions[atom]).err());
            input::locate(frame.atoms.as_deref().unwrap_or(self.run.atoms()), frame.index, too_far.unwrap_or(error))
        };
        let positions: Vec<_> = selected.iter().map(|&atom| frame.positions[atom]).collect();
        let found = self.search.find(&positions, &boundary).map_err(locate)?;
        if let Some(archive) = archive {
            archive.add(&*found.to_host().map_err(locate)?, selected)?;
        }
        let (cell, periodic) = (*boundary.vectors(), boundary.periodic());
        Ok(Record { frame: frame.index, atoms: selected.len(), pairs: found.count(), cell, periodic })
    }

    /// Returns how many frames needed a search of their own.
    pub fn finish(self, frames: usize) -> Result<u64> {
        self.members.finish(frames)?;
        Ok(self.search.searches())
    }
}
