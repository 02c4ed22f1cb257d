//! One pass over the frames.

use anyhow::Result;
use molkern::io::{Run, Snapshot};
use molkern::{Cell, Potential, PotentialMap};
use molkern_core::vector::{norm, sub};

use crate::members::Members;
use crate::stream::{Progress, Stream};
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

/// `plan` has a charge for each of the run's atoms. Those that a frame does not select are set to zero.
///
/// `dropped_cell` is that of the files, if the system is open all the same.
pub fn over(
    stream: Stream,
    mut plan: Potential,
    run: &Run,
    charges: &[f64],
    mut members: Members,
    mut dropped_cell: Option<Cell>,
) -> Result<Average> {
    let (first_cell, mut has_warned) = (stream.first().cell, false);
    let (mut chosen, mut net_charge, mut has_charges) = (vec![0.0; charges.len()], 0.0, false);
    let add = |frame: &Snapshot, progress: &Progress| {
        let (was_settled, locate) = (members.is_settled, |error| input::locate(run.atoms(), frame.index, error));
        members.advance(frame)?;
        if !was_settled {
            chosen.fill(0.0);
            members.current.iter().for_each(|&atom| chosen[atom] = charges[atom]);
            has_charges |= chosen.iter().any(|&charge| charge != 0.0);
            plan.set_charges(&chosen).map_err(locate)?;
        }
        if let Some(notice) = cautions::split(frame, dropped_cell, run.atoms(), &members.current) {
            progress.notice(notice);
            dropped_cell = None;
        }
        net_charge += chosen.iter().sum::<f64>();
        plan.add(&frame.positions, frame.cell.as_ref()).map_err(locate)?;
        if !has_warned && first_cell.zip(frame.cell).is_some_and(|(first, own)| differ_much(&first, &own)) {
            has_warned = true;
            progress.notice(format_args!(
                "the cell of frame {} differs from the first by more than {}%; frames are averaged at equal fractional \
                 coordinates, which blurs a molecule that does not move with the cell",
                frame.index,
                100.0 * USUAL_STRAIN
            ));
        }
        Ok(())
    };
    let frames = stream.for_each(add)?;
    let selected = members.finish(frames)?;
    if !has_charges {
        console::notice("every selected atom has a charge of zero, so the potential is zero");
    }
    Ok(Average { map: plan.result()?, selected, net_charge: net_charge / frames as f64 })
}

fn differ_much(first: &Cell, other: &Cell) -> bool {
    first.vectors().into_iter().zip(other.vectors()).any(|(was, is)| norm(sub(is, was)) > USUAL_STRAIN * norm(was))
}
