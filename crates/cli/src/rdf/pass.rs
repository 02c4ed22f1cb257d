//! One device's frames, for all the RDFs.

use anyhow::{Context, Result, bail};
use molkern::io::{Frame, Run};
use molkern::{Rdf, RdfPairs};
use molkern_core::rdf::Weight;
use molkern_core::vector::Matrix;
use serde::{Deserialize, Serialize};

use super::pairing::Exclude;
use crate::input;
use crate::members::Members;
use crate::progress::Progress;
use crate::sharing::Worker;

/// What all devices count.
pub struct Task<'a> {
    pub run: &'a Run,
    pub members: Vec<Members<'a>>,
    /// The places of each RDF's two selections.
    pub sides: &'a [[usize; 2]],
    /// The kind of group, and the group of each of the run's atoms.
    pub exclude: Option<(Exclude, Vec<usize>)>,
    pub range: f64,
}

/// One frame of one RDF, for a tally to record.
#[derive(Serialize, Deserialize)]
pub struct Counted {
    pub cell: Option<Matrix>,
    pub numbers: [u64; 4],
    pub slots: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// The atoms of each selection in the frame, if there was one.
    pub sizes: Vec<usize>,
    /// For each RDF whose plan keeps its frames, those that the device has finished since the last outcome.
    pub counted: Vec<Vec<Counted>>,
}

/// One RDF in the making.
struct Tally {
    plan: Rdf,
    /// The latest frame's pairs, if they hold for every frame that has the run's atoms.
    settled: Option<RdfPairs>,
}

pub struct Pass<'a> {
    task: &'a Task<'a>,
    members: Vec<Members<'a>>,
    tallies: Vec<Tally>,
}

impl<'a> Pass<'a> {
    pub fn new(task: &'a Task, plan: impl Fn() -> molkern::Result<Rdf>) -> Result<Self> {
        let tallies = task.sides.iter().map(|_| Ok(Tally { plan: plan()?, settled: None })).collect::<Result<_>>()?;
        Ok(Self { task, members: task.members.clone(), tallies })
    }

    pub fn plans(&mut self) -> impl Iterator<Item = &mut Rdf> {
        self.tallies.iter_mut().map(|tally| &mut tally.plan)
    }

    fn counted(&mut self, waits: bool) -> Result<Vec<Vec<Counted>>> {
        let portable = |(weight, slots): (Weight, _)| Counted {
            cell: weight.periodic.as_ref().map(|periodic| periodic.cell.vectors()),
            numbers: weight.numbers(),
            slots,
        };
        self.plans().map(|plan| Ok(plan.take_frames(waits)?.into_iter().map(portable).collect())).collect()
    }

    fn add(&mut self, frame: &Frame) -> Result<()> {
        let Task { run, sides, exclude, .. } = self.task;
        self.members.iter_mut().try_for_each(|members| members.advance(frame))?;
        let own_groups = exclude.as_ref().zip(frame.atoms.as_ref()).map(|(exclude, own)| exclude.0.groups(own));
        let own_groups = own_groups.transpose().with_context(|| format!("frame {}", frame.index))?;
        let groups = own_groups.as_ref().or(exclude.as_ref().map(|exclude| &exclude.1));
        let locate = |error| input::locate(frame.atoms.as_deref().unwrap_or(run.atoms()), frame.index, error);

        for (tally, sides) in self.tallies.iter_mut().zip(*sides) {
            let [a, b] = sides.map(|side| &self.members[side]);
            let is_settled = a.is_settled && b.is_settled;
            let pairs = match (tally.settled.take().filter(|_| is_settled), groups) {
                (Some(pairs), _) => pairs,
                (None, Some(groups)) => RdfPairs::excluding(&a.current, &b.current, groups)?,
                (None, None) => RdfPairs::new(&a.current, &b.current)?,
            };
            if is_settled && pairs.is_empty() && !run.may_relabel() {
                let reason = match exclude {
                    Some((kind, _)) => format!("all their atoms are in one {}", kind.name()),
                    None => "they are the same single atom".into(),
                };
                bail!("`{}` and `{}` form no pair: {reason}", a.selection, b.selection);
            }
            tally.plan.add(&frame.positions, frame.cell.as_ref(), &pairs).map_err(locate)?;
            tally.settled = is_settled.then_some(pairs);
        }
        Ok(())
    }
}

impl Worker for Pass<'_> {
    type Outcome = Outcome;
    type Carry = ();

    fn compute(&mut self, frame: &Frame, progress: &Progress) -> Result<Outcome> {
        progress.once("long range", || long_range(self.task.range, frame));
        self.add(frame)?;
        let sizes = self.members.iter().map(|members| members.current.len()).collect();
        Ok(Outcome { sizes, counted: self.counted(false)? })
    }

    fn flush(&mut self) -> Result<Option<Outcome>> {
        Ok(Some(Outcome { sizes: Vec::new(), counted: self.counted(true)? }))
    }
}

fn long_range(range: f64, frame: &Frame) -> Option<String> {
    let half = frame.cell?.max_cutoff();
    (range > half * (1.0 + 1e-9)).then(|| {
        format!(
            "the range passes half the cell's least width, {half:.2} Å in frame {}; beyond that only nearest images \
             count, and g(r) is corrected for it",
            frame.index
        )
    })
}
