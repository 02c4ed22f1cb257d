//! The mean over the frames.

use anyhow::Result;
use molkern::io::{Frame, Run};
use molkern::{Cell, Potential, PotentialMap, SolvedFrame};
use molkern_core::vector::{Matrix, norm, sub};
use serde::{Deserialize, Serialize};

use crate::backend::Backend;
use crate::members::Members;
use crate::progress::Progress;
use crate::sharing::{self, Worker};
use crate::stream::Stream;
use crate::surface::cautions;
use crate::{console, input};

/// A barostat seldom moves a cell vector by more than this share of its length.
const USUAL_STRAIN: f64 = 0.05;

pub struct Average {
    pub map: PotentialMap,
    /// The means over the frames of the selected atoms' number, and of their charge.
    pub selected: f64,
    pub net_charge: f64,
}

/// The charges that make the potential.
#[derive(Clone)]
pub struct Sources<'a> {
    pub run: &'a Run,
    /// One for each of the run's atoms. Those that a frame does not select count as zero.
    pub charges: &'a [f64],
    pub members: Members<'a>,
    /// That of the files, if the system is open all the same.
    pub dropped_cell: Option<Cell>,
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    #[serde(with = "Solved")]
    solved: SolvedFrame,
    selected: usize,
    net_charge: f64,
    has_charges: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SolvedFrame")]
struct Solved {
    mesh: Vec<f32>,
    direct: Vec<f64>,
    cell: Matrix,
}

/// One device's frames.
struct Pass<'a> {
    plan: Potential,
    sources: Sources<'a>,
    first_cell: Option<Cell>,
    /// The charges that the plan has.
    chosen: Vec<f64>,
}

impl Worker for Pass<'_> {
    type Outcome = Outcome;
    type Carry = ();

    fn compute(&mut self, frame: &Frame, progress: &Progress) -> Result<Outcome> {
        let Self { plan, sources: Sources { run, charges, members, dropped_cell }, first_cell, chosen } = self;
        let (was_settled, locate) = (members.is_settled, |error| input::locate(run.atoms(), frame.index, error));
        members.advance(frame)?;
        if !was_settled {
            chosen.fill(0.0);
            members.current.iter().for_each(|&atom| chosen[atom] = charges[atom]);
            plan.set_charges(chosen).map_err(locate)?;
        }
        progress.once("split", || cautions::split(frame, *dropped_cell, run.atoms(), &members.current));
        let solved = plan.solve(&frame.positions, frame.cell.as_ref()).map_err(locate)?;
        progress.once("strain", || {
            differ_much(&(*first_cell)?, &frame.cell?).then(|| format!(
                "the cell of frame {} differs from the first by more than {}%; frames are averaged at equal fractional \
                 coordinates, which blurs a molecule that does not move with the cell",
                frame.index,
                100.0 * USUAL_STRAIN
            ))
        });
        let (net_charge, has_charges) = (chosen.iter().sum(), chosen.iter().any(|&charge| charge != 0.0));
        Ok(Outcome { solved, selected: members.current.len(), net_charge, has_charges })
    }
}

/// There is a plan for each device. Only the leader gets the mean.
pub fn over(stream: Stream, backend: &Backend, plans: Vec<Potential>, sources: Sources) -> Result<Option<Average>> {
    let (first_cell, mut sum) = (stream.first().cell, plans[0].empty_sum()?);
    let pass = |plan| Pass { plan, sources: sources.clone(), first_cell, chosen: vec![0.0; sources.charges.len()] };
    let mut passes: Vec<_> = plans.into_iter().map(pass).collect();
    let (mut members, mut net_charge, mut has_charges) = (sources.members, 0.0, false);
    let collect = |outcome: Outcome| {
        sum.add(&outcome.solved);
        members.count(outcome.selected);
        (net_charge, has_charges) = (net_charge + outcome.net_charge, has_charges | outcome.has_charges);
        Ok(())
    };
    let Some(done) = sharing::share(stream, backend, &mut passes, collect)? else { return Ok(None) };
    let selected = members.finish(done.frames)?;
    if !has_charges {
        console::notice("every selected atom has a charge of zero, so the potential is zero");
    }
    Ok(Some(Average { map: sum.mean()?, selected, net_charge: net_charge / done.frames as f64 }))
}

fn differ_much(first: &Cell, other: &Cell) -> bool {
    first.vectors().into_iter().zip(other.vectors()).any(|(was, is)| norm(sub(is, was)) > USUAL_STRAIN * norm(was))
}
