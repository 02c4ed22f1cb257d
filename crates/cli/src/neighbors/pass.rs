//! One device's frames.

use std::f64::consts::PI;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use molkern::io::{Run, Snapshot};
use molkern::{Boundary, Error, PairSearch, PairSettings};
use molkern_core::vector::{cross, dot, norm};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::archive::{Archive, Quantities};
use super::periodicity::{self, Axes};
use super::record::Record;
use crate::members::Members;
use crate::progress::Progress;
use crate::sharing::Worker;
use crate::{input, room};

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
    pub searches: u64,
    pub arrays: Vec<ByteBuf>,
}

pub struct Pass<'a> {
    pub search: PairSearch,
    pub settings: PairSettings,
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

    fn compute(&mut self, frame: &Snapshot, _: &Progress) -> Result<Outcome> {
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
        check_room(&self.settings, &boundary, selected.len()).with_context(|| format!("frame {}", frame.index))?;
        let positions: Vec<_> = selected.iter().map(|&atom| frame.positions[atom]).collect();
        let earlier = self.search.searches();
        let found = self.search.find(&positions, &boundary).map_err(locate)?;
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
        Ok(Outcome { record, searches: self.search.searches() - earlier, arrays })
    }
}

/// Refuses at once a cutoff of so many cells that the search would take minutes to find that its pairs do not fit.
fn check_room(settings: &PairSettings, boundary: &Boundary, atoms: usize) -> Result<()> {
    let &[a, b, c] = boundary.vectors();
    // Every atom has an image in each of the cells that cover a ball of this radius.
    let radius = settings.cutoff - 0.5 * (norm(a) + norm(b) + norm(c));
    if radius <= 0.0 || boundary.periodic() != [true; 3] {
        return Ok(());
    }
    let images = 4.0 / 3.0 * PI * radius.powi(3) / dot(a, cross(b, c)).abs();
    let pairs = if settings.full { 1.0 } else { 0.5 } * images * (atoms as f64).powi(2);
    let what = format_args!("the {pairs:.1e} pairs or more within --cutoff {}", settings.cutoff);
    room::check(pairs * settings.bytes_per_pair() as f64, what)
}
