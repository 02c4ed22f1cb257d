//! Frames that all ranks evaluate together, each in its own domain of the cell.

use anyhow::{Context, Result};
use molkern::domains::{Distributed, Model};
use molkern::io::Frame;
use molkern::{Error, ResolvedSettings};

use super::pass::{Outcome, Wanted};
use super::planner::Planner;
use super::record::Record;
use crate::backend::Backend;
use crate::input::Input;
use crate::progress::Progress;
use crate::settings::describe_grid;
use crate::stream::Stream;
use crate::team::{self, Network};
use crate::{console, parse, usage};

/// The value of `--domains`.
#[derive(Clone, Copy)]
pub enum Choice {
    None,
    /// Without their numbers along a, b and c, the library chooses.
    Cut(Option<[usize; 3]>),
}

impl Choice {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "auto" => Ok(Self::Cut(None)),
            _ => parse::grid(text)
                .map(|pieces| Self::Cut(Some(pieces)))
                .map_err(|_| "expected auto, none or three whole numbers, such as 2,2,1"),
        }
    }

    /// Settles what the user has left open. `obstacle` names what is wanted that domains cannot give. Every rank calls it.
    pub fn settle(given: Option<Self>, obstacle: Option<&str>, input: &Input, stream: &mut Stream) -> Result<Self> {
        let obstacle = obstacle.or(input.first.cell.is_none().then_some("a system without a cell"));
        let times = |product: usize, &count| product.checked_mul(count);
        match (given, obstacle) {
            (Some(Self::Cut(_)), Some(obstacle)) => Err(usage(format!("--domains cannot be used with {obstacle}"))),
            (Some(Self::Cut(Some(pieces))), _) if pieces.iter().try_fold(1, times) != Some(team::count()) => {
                let (pieces, ranks) = (describe_grid(pieces), console::counted(team::count(), "rank"));
                Err(usage(format!("--domains {pieces} needs one MPI rank for each domain, but the job has {ranks}")))
            }
            (Some(choice), _) => Ok(choice),
            (None, _) if !stream.has_fewer_than(team::count(), input.labels()?)? => Ok(Self::None),
            (None, None) => Ok(Self::Cut(None)),
            (None, Some(obstacle)) => {
                console::notice(format_args!(
                    "there are more ranks than frames, but some stay idle: domains cannot be used with {obstacle}"
                ));
                Ok(Self::None)
            }
        }
    }
}

/// This rank's part in every frame.
pub struct Domain<'a> {
    planner: Planner<'a>,
    network: &'a Network,
    wanted: Wanted,
    model: Model,
    evaluator: Option<Distributed<'a>>,
    /// The domains along a, b and c. The first frame settles them.
    pub pieces: [usize; 3],
    /// The atoms whose positions this rank hands in, and whose forces it gets.
    atoms: Vec<usize>,
}

impl<'a> Domain<'a> {
    /// Every rank calls it.
    pub fn new(
        planner: Planner<'a>,
        (backend, network): (&Backend, &'a Network),
        pieces: Option<[usize; 3]>,
        wanted: Wanted,
    ) -> Result<Self> {
        if backend.roster.len() > team::count() {
            console::notice("a domain has one device, so each rank uses only its first");
        }
        let model = model_of(&planner)?;
        let evaluator = jointly(|| planner.device.plan_over(network, &model, pieces))?;
        let evaluator = evaluator.map_err(|error| with_advice(error.into()))?;
        let (count, team::Place { rank, count: ranks, .. }) = (planner.input.topology.atoms(), team::place());
        // Only the leader can write forces.
        let share_before = |rank: usize| if wanted.forces { count * rank.min(1) } else { count * rank / ranks };
        let (atoms, pieces) = ((share_before(rank)..share_before(rank + 1)).collect(), evaluator.domains());
        Ok(Self { planner, network, wanted, model, evaluator: Some(evaluator), pieces, atoms })
    }

    pub fn settings(&self) -> &ResolvedSettings {
        self.model.settings()
    }

    /// Every rank goes through all frames, and the leader collects them.
    pub fn run(&mut self, stream: Stream, mut collect: impl FnMut(Outcome) -> Result<()>) -> Result<usize> {
        stream.for_each_on_all_ranks(|frame, progress| {
            let outcome = self.compute(frame, progress)?;
            if team::is_leader() { collect(outcome) } else { Ok(()) }
        })
    }

    fn compute(&mut self, frame: &Frame, progress: &Progress) -> Result<Outcome> {
        let input = self.planner.input;
        let locate = |error| with_advice(input.locate(frame.index, error));
        let cell = frame.cell.as_ref().with_context(|| format!("frame {} has no cell", frame.index))?;
        if self.planner.refine(frame, self.model.settings(), progress).map_err(locate)? {
            (self.evaluator, self.model) = (None, model_of(&self.planner)?);
        }
        let step = self.model.step(cell, self.wanted.want).map_err(locate)?;
        let first = self.atoms.first().copied().unwrap_or_default();
        let (positions, mut forces) = (&frame.positions[first..][..self.atoms.len()], vec![[0.0; 3]; self.atoms.len()]);
        let totals = jointly(|| {
            let plan = || self.planner.device.plan_over(self.network, &self.model, Some(self.pieces));
            let evaluator = self.evaluator.take().map_or_else(plan, Ok)?;
            step.totals(&self.evaluator.insert(evaluator).compute(&self.atoms, positions, &step, &mut forces)?)
        })?;
        let totals = totals.map_err(locate)?;
        Ok(Outcome {
            record: Record::from_totals(frame.index, frame.cell, self.settings(), totals.energy, totals.virial)?,
            forces: if self.wanted.forces { forces } else { Vec::new() },
            per_atom: Vec::new(),
            groups: None,
        })
    }
}

fn model_of(planner: &Planner) -> Result<Model> {
    let cell = planner.cell.as_ref().context("domains need a cell")?;
    Ok(Model::new(planner.input.topology.clone(), cell, &planner.settings)?)
}

/// Runs work that fails on all ranks or on none. Those that only heard of a failure leave it to the rank that had it.
fn jointly<T>(work: impl FnOnce() -> molkern::Result<T>) -> Result<molkern::Result<T>> {
    let outcome = team::together(|_| Ok(work()))?;
    if matches!(outcome, Err(Error::Remote { .. })) {
        team::gather(&())?;
    }
    Ok(outcome)
}

/// Adds the way out to an error about domains that do not fit the cell.
fn with_advice(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Error::Invalid { name: "domains", .. }) => {
            usage(format!("{error:#}; --domains none gives each rank whole frames instead"))
        }
        _ => error,
    }
}
