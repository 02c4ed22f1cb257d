//! Counts all frames on all devices: by frames if there are enough, and otherwise by blocks of each frame's pairs.

use anyhow::{Context, Result};
use molkern::io::Run;
use molkern::{Cell, Distribution, Rdf, RdfBins};
use molkern_core::rdf::Tally;

use super::curve::{Curve, Side};
use super::pairing::{Exclude, Pairing};
use super::pass::{Counted, Outcome, Pass, Task};
use crate::backend::Backend;
use crate::members::Members;
use crate::sharing::{self, Worker};
use crate::stream::Stream;
use crate::{console, team};

pub fn task<'a>(run: &'a Run, pairing: &'a Pairing, exclude: Option<Exclude>, bins: &RdfBins) -> Result<Task<'a>> {
    let members = pairing.selections.iter().map(|(option, selection)| Members::new(option, selection, run));
    let members = members.collect::<Result<_>>()?;
    if exclude == Some(Exclude::Molecule) && run.atoms().iter().any(|atom| atom.molecule_is_guessed) {
        console::notice("--exclude: the files have no bonds, so molecules are guessed from residues and chains");
    }
    let exclude = exclude.map(|kind| kind.groups(run.atoms()).map(|groups| (kind, groups))).transpose()?;
    Ok(Task { run, members, sides: &pairing.pairs, exclude, range: bins.r_max() })
}

/// The sums over the frames.
struct Sums<'a> {
    members: Vec<Members<'a>>,
    tallies: Vec<Tally>,
}

impl Sums<'_> {
    fn add(&mut self, Outcome { sizes, counted }: Outcome) -> Result<()> {
        self.members.iter_mut().zip(sizes).for_each(|(members, size)| members.count(size));
        for (tally, frames) in self.tallies.iter_mut().zip(counted) {
            for Counted { cell, numbers, slots } in frames {
                let weight = tally.weigh_numbers(cell.map(Cell::new).transpose()?.as_ref(), numbers);
                tally.record(&weight, &slots);
            }
        }
        Ok(())
    }

    fn distributions(&self) -> Vec<molkern::Result<Distribution>> {
        self.tallies.iter().map(Tally::distribution).collect()
    }
}

/// Only the leader gets the curves.
pub fn curves(mut stream: Stream, backend: &Backend, task: &Task, bins: &RdfBins) -> Result<Option<Vec<Curve>>> {
    let periodic = stream.first().cell.is_some();
    let mut sums = Sums { members: task.members.clone(), tallies: Vec::new() };
    let by_frames = sharing::has_enough_frames(&mut stream, backend, task.run)?;
    let (frames, distributions) = if by_frames || team::count() > 1 {
        sums.tallies = task.sides.iter().map(|_| Tally::new(bins)).collect();
        let share = if by_frames { share_frames } else { share_pairs };
        (share(stream, backend, (task, bins), &mut sums)?, sums.distributions())
    } else {
        let mut pass = Pass::new(task, || Rdf::shared(&backend.devices, bins))?;
        let done = sharing::alone(stream, &mut pass, |outcome| sums.add(outcome))?;
        (Some(done.frames), pass.plans().map(Rdf::result).collect())
    };
    let Some(frames) = frames else { return Ok(None) };

    let side = |members: &Members| Ok(Side { text: members.selection.to_string(), atoms: members.finish(frames)? });
    let sides = sums.members.iter().map(side).collect::<Result<Vec<_>>>()?;
    let curve = |(places, distribution): (&[usize; 2], molkern::Result<Distribution>)| {
        let [a, b] = places.map(|side| sides[side].clone());
        let name = format!("`{}` and `{}`", a.text, b.text);
        distribution.and_then(|result| Curve::new(a, b, &result, periodic)).context(name)
    };
    task.sides.iter().zip(distributions).map(curve).collect::<Result<_>>().map(Some)
}

fn keeping<'a>(task: &'a Task, plan: impl Fn() -> molkern::Result<Rdf>) -> Result<Pass<'a>> {
    let mut pass = Pass::new(task, plan)?;
    pass.plans().for_each(Rdf::keep_frames);
    Ok(pass)
}

fn share_frames(
    stream: Stream,
    backend: &Backend,
    (task, bins): (&Task, &RdfBins),
    sums: &mut Sums,
) -> Result<Option<usize>> {
    let mut passes = backend.on_each(|device| keeping(task, || device.plan_rdf(bins)))?;
    Ok(sharing::share(stream, backend, &mut passes, |outcome| sums.add(outcome))?.map(|done| done.frames))
}

/// Every rank reads every frame, and counts its own part of the pairs.
fn share_pairs(
    stream: Stream,
    backend: &Backend,
    (task, bins): (&Task, &RdfBins),
    sums: &mut Sums,
) -> Result<Option<usize>> {
    let share = [team::place().rank, team::count()];
    let mut pass = keeping(task, || Rdf::shared_from(&backend.devices, bins, 0.0, share))?;
    let frames = stream.for_each_on_all_ranks(|frame, progress| {
        let whole = team::gather(&pass.compute(frame, progress)?)?.into_iter().reduce(|mut whole, part| {
            for (whole, part) in whole.counted.iter_mut().flatten().zip(part.counted.iter().flatten()) {
                whole.slots.iter_mut().zip(&part.slots).for_each(|(sum, count)| *sum = sum.wrapping_add(*count));
            }
            whole
        });
        whole.map_or(Ok(()), |whole| sums.add(whole))
    })?;
    Ok(team::is_leader().then_some(frames))
}
