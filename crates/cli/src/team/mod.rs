//! The ranks that run one command together. Without mpirun there is one. Rank 0, the leader, alone prints and writes.
//!
//! Ranks meet at each [`gather`], and once more at the end. One that fails goes straight to the next meeting with its
//! error, so that all leave there and the message comes once. Within [`together`] the others may be waiting for
//! anything, so it aborts the job.

#[cfg(not(feature = "mpi"))]
mod absent;
mod inputs;
mod launch;
mod network;

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
#[cfg(feature = "mpi")]
pub use molkern::Ranks;
use serde::{Deserialize, Serialize};

use crate::console;
use crate::failure::Failure;
use crate::wire::{self, Portable};
#[cfg(not(feature = "mpi"))]
pub use absent::Ranks;
pub use inputs::{check_same_input, describe_frame, describe_run};
use launch::Introduction;
pub use launch::refuse_pipes;
pub use network::Network;

/// The sleep between two looks for a message. MPI's own wait spins, which would take a core from those that compute.
pub const PATIENCE: Duration = Duration::from_micros(250);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    pub rank: usize,
    pub count: usize,
    /// The lower ranks on this host.
    pub on_host: usize,
    /// The ranks that are bound to the same cores, with this one.
    pub sharing_cores: usize,
}

const ALONE: Place = Place { rank: 0, count: 1, on_host: 0, sharing_cores: 1 };
static PLACE: RwLock<Place> = RwLock::new(ALONE);

thread_local! {
    /// Only the main thread talks to other ranks.
    static RANKS: RefCell<Option<Ranks>> = const { RefCell::new(None) };
    static IS_TOGETHER: Cell<bool> = const { Cell::new(false) };
}

/// A failure that already names its rank, and that every rank knows of unless they are [`together`].
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Verdict(pub Failure);

pub fn place() -> Place {
    *PLACE.read().unwrap_or_else(PoisonError::into_inner)
}

fn set_place(place: Place) {
    *PLACE.write().unwrap_or_else(PoisonError::into_inner) = place;
}

pub fn count() -> usize {
    place().count
}

pub fn is_leader() -> bool {
    place().rank == 0
}

/// `None` if this process works alone.
fn ranks() -> Option<Ranks> {
    RANKS.with_borrow(Clone::clone).filter(|_| count() > 1)
}

/// The name of this rank's machine, if there are other ranks.
pub fn host() -> Option<String> {
    ranks().map(|ranks| ranks.host())
}

/// Runs the program on every rank, reports how it ended, and returns the exit status.
pub fn run(program: impl FnOnce() -> Result<()>) -> u8 {
    let failure = match launch::has_several_ranks().then(Ranks::world).transpose() {
        Ok(Some(ranks)) => return run_among(&ranks, program),
        Ok(None) => program().err(),
        Err(error) => Some(error.into()),
    };
    report(failure.as_ref().map(Failure::of))
}

fn report(failure: Option<Failure>) -> u8 {
    failure.iter().filter(|_| is_leader()).for_each(console::error);
    failure.map_or(0, |failure| failure.status())
}

fn run_among(ranks: &Ranks, program: impl FnOnce() -> Result<()>) -> u8 {
    set_place(Place { rank: ranks.rank(), count: ranks.count(), ..ALONE });
    RANKS.set(Some(ranks).cloned());
    // Unwinding first removes any temporary files.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| introduce(ranks).and_then(|()| program())));
    let must_abort = outcome.is_err() || IS_TOGETHER.get();
    let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("it panicked, which is a bug in molkern")));
    RANKS.take();
    let own = match outcome.map_err(anyhow::Error::downcast) {
        Err(Ok(Verdict(failure))) if must_abort => abort(ranks, &failure),
        Err(Ok(Verdict(failure))) => return report(Some(failure)),
        Err(Err(error)) if must_abort => abort(ranks, &Failure::of(&error).on_rank(ranks.rank())),
        Err(Err(error)) => Err(Failure::of(&error)),
        Ok(()) => Ok(Vec::new()),
    };
    match meet(ranks, own) {
        Ok(met) => report(met.err()),
        Err(error) => abort(ranks, &Failure::of(&error).on_rank(ranks.rank())),
    }
}

fn abort(ranks: &Ranks, failure: &Failure) -> ! {
    console::error(failure);
    ranks.abort(failure.status().into())
}

fn introduce(ranks: &Ranks) -> Result<()> {
    let all = gather(&Introduction::new(ranks.host()))?;
    let places = if is_leader() { launch::places(&all)? } else { Vec::new() };
    together(|_| {
        places.iter().skip(1).try_for_each(|place| send(ranks, place.rank, place))?;
        set_place(places.first().map_or_else(|| receive(ranks, 0), |&place| Ok(place))?);
        Ok(())
    })
}

pub fn send(ranks: &Ranks, to: usize, value: &impl Serialize) -> Result<()> {
    Ok(ranks.post(to, &wire::encode(value)?)?)
}

/// Waits for a rank's next message. It looks ever more seldom, at a cost of 1% of the wait.
pub fn receive<T: Portable>(ranks: &Ranks, from: usize) -> Result<T> {
    let start = Instant::now();
    loop {
        match ranks.poll(Some(from))? {
            Some((_, bytes)) => return wire::decode(&bytes),
            None => std::thread::sleep((start.elapsed() / 100).clamp(PATIENCE, 40 * PATIENCE)),
        }
    }
}

/// Gives the leader what each rank has brought, or all the failure of the lowest rank that has one.
fn meet(ranks: &Ranks, own: Result<Vec<u8>, Failure>) -> Result<Result<Vec<Vec<u8>>, Failure>> {
    if ranks.rank() > 0 {
        send(ranks, 0, &own)?;
        return Ok(receive::<Option<Failure>>(ranks, 0)?.map_or(Ok(Vec::new()), Err));
    }
    let others = (1..ranks.count()).map(|rank| receive(ranks, rank));
    let all = [Ok(own)].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
    let verdict = all.iter().enumerate().find_map(|(rank, brought)| {
        let failure = brought.as_ref().err()?.clone();
        Some(if all.iter().all(|other| other == brought) { failure } else { failure.on_rank(rank) })
    });
    (1..ranks.count()).try_for_each(|rank| send(ranks, rank, &verdict))?;
    Ok(verdict.map_or_else(|| Ok(all.into_iter().flatten().collect()), Err))
}

/// Every rank calls it. The leader gets their values in order, and the others get none.
pub fn gather<T: Portable>(own: &T) -> Result<Vec<T>> {
    let own = wire::encode(own)?;
    let all = match ranks() {
        Some(ranks) => meet(&ranks, Ok(own))?.map_err(Verdict)?,
        None => vec![own],
    };
    all.iter().map(|bytes| wire::decode(bytes)).collect()
}

/// Runs `work` on every rank once all have come this far. It gets the ranks, if there are several, and must not gather.
pub fn together<T>(work: impl FnOnce(Option<&Ranks>) -> Result<T>) -> Result<T> {
    gather(&())?;
    IS_TOGETHER.set(true);
    let value = work(ranks().as_ref())?;
    IS_TOGETHER.set(false);
    Ok(value)
}

/// Runs a command that has nothing to share on the leader, as if there were no others.
pub fn leave_to_leader(command: impl FnOnce() -> Result<()>) -> Result<()> {
    if !is_leader() {
        return Ok(());
    }
    if count() > 1 {
        console::notice("this command has nothing to share between ranks, so it runs on rank 0 alone");
    }
    set_place(ALONE);
    command()
}
