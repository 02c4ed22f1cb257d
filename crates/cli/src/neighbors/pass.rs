//! One device's frames.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use molkern::io::{Frame, Run};
use molkern::{Error, NeighborList};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::archive::{Archive, Quantities};
use super::periodicity::{self, Axes};
use super::record::Record;
use crate::input;
use crate::members::Members;
use crate::progress::Progress;
use crate::sharing::Worker;

/// Where the pairs go.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// The only worker needs no copy of them.
    Archive(&'a Mutex<Archive>),
    Outcome(&'a Quantities),
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub record: Record,
    /// One, or none if the skin has saved the search.
    pub builds: u64,
    pub arrays: Vec<ByteBuf>,
}

pub struct Pass<'a> {
    pub list: NeighborList,
    pub run: &'a Run,
    pub members: Members<'a>,
    /// Among the run's atoms.
    pub exclusions: &'a [[usize; 2]],
    pub axes: Option<Axes>,
    pub destination: Option<Destination<'a>>,
}

impl Worker for Pass<'_> {
    type Outcome = Outcome;
    type Carry = ();

    fn compute(&mut self, frame: &Frame, _: &Progress) -> Result<Outcome> {
        let boundary = periodicity::boundary_of(frame, self.axes)?;
        let (was_settled, is_dynamic) = (self.members.is_settled, self.members.selection.is_dynamic());
        let cell = if is_dynamic { periodicity::cell_for_selections(frame, &boundary)? } else { None };
        self.members.advance_in(frame, cell.as_ref())?;
        let selected = &self.members.current;
        if !was_settled && !self.exclusions.is_empty() {
            let place = |atom: usize| selected.binary_search(&atom).ok();
            let among_selected = self.exclusions.iter().filter_map(|&[i, j]| Some([place(i)?, place(j)?]));
            self.list.set_exclusions(selected.len(), among_selected)?;
        }

        let locate = |error: Error| {
            // The library counts only the selected atoms, so one that is too far out is found again by its own index.
            let too_far = selected.iter().find_map(|&atom| boundary.home(atom, frame.positions[atom]).err());
            input::locate(frame.atoms.as_deref().unwrap_or(self.run.atoms()), frame.index, too_far.unwrap_or(error))
        };
        let positions: Vec<_> = selected.iter().map(|&atom| frame.positions[atom]).collect();
        let earlier = self.list.builds();
        let found = self.list.compute(&positions, &boundary).map_err(locate)?;
        let arrays = match self.destination {
            Some(Destination::Archive(archive)) => {
                let mut archive = archive.lock().unwrap_or_else(PoisonError::into_inner);
                archive.add(&*found.to_host().map_err(locate)?, selected).map(|()| Vec::new())?
            }
            Some(Destination::Outcome(quantities)) => {
                quantities.encode(&*found.to_host().map_err(locate)?, selected)?
            }
            None => Vec::new(),
        };
        let (cell, periodic) = (*boundary.vectors(), boundary.periodic());
        let record = Record { frame: frame.index, atoms: selected.len(), pairs: found.count(), cell, periodic };
        Ok(Outcome { record, builds: self.list.builds() - earlier, arrays })
    }
}
