//! Shares the frames of a run between the devices of all ranks. `docs/sharing.md` gives the method.
//!
//! A command has a [`Worker`] on each device, which turns a frame into an outcome. The leader collects the outcomes in
//! the frames' order, and does all that depends on that order.

mod batch;
mod ledger;
mod messages;
mod station;

use anyhow::Result;
use molkern::io::{Frame, Run};

use crate::backend::Backend;
use crate::progress::Progress;
use crate::stream::Stream;
use crate::team::{self, PATIENCE, Ranks, Verdict};
use crate::wire::{self, Portable};
use ledger::Ledger;
use messages::{End, Reply, Ticket};
use station::Station;

/// With fewer, the workers finish far apart, so a command that can cut a frame does that.
const FRAMES_PER_WORKER: usize = 4;

pub trait Worker: Send {
    type Outcome: Portable;
    /// All that a frame's outcome may take from earlier frames, or `()`. It must seldom change, as a PME grid does.
    type Carry: Portable + Default;

    fn compute(&mut self, frame: &Frame, progress: &Progress) -> Result<Self::Outcome>;

    /// What the outcomes so far still lack, for a device that works through frames in the background.
    fn flush(&mut self) -> Result<Option<Self::Outcome>> {
        Ok(None)
    }

    fn carry(&self) -> Self::Carry {
        Self::Carry::default()
    }

    /// Goes on from frames that another worker may have done. It must forget whatever it has told only once.
    fn resume(&mut self, _: Self::Carry) -> Result<()> {
        Ok(())
    }
}

/// The end of a pass.
pub struct Done<W: Worker> {
    pub frames: usize,
    pub carry: W::Carry,
}

/// Whether other devices or ranks have a part in the frames.
pub fn is_shared(backend: &Backend) -> bool {
    backend.devices.len() > 1 || team::count() > 1
}

/// Whether there are frames to share, and enough of them to keep all workers busy. All ranks get the same answer.
pub fn has_enough_frames(stream: &mut Stream, backend: &Backend, run: &Run) -> Result<bool> {
    let workers = if team::count() > 1 { team::count() } else { backend.devices.len() };
    Ok(workers > 1 && !stream.has_fewer_than(FRAMES_PER_WORKER * workers, run)?)
}

/// Takes every frame through one of the workers, of which each rank has one for each of its devices.
///
/// Only the leader collects. The other ranks get `None`, and have nothing left to do.
pub fn share<W: Worker>(
    stream: Stream,
    backend: &Backend,
    workers: &mut [W],
    collect: impl FnMut(W::Outcome) -> Result<()>,
) -> Result<Option<Done<W>>> {
    if !is_shared(backend) {
        return alone(stream, &mut workers[0], collect).map(Some);
    }
    let carry = wire::encode(&workers[0].carry())?;
    team::together(|ranks| {
        std::thread::scope(|scope| {
            let mut station = Station::open(scope, stream, workers)?;
            match ranks {
                Some(ranks) if !team::is_leader() => follow(&mut station, ranks).map(|()| None),
                _ => lead(&mut station, ranks, Ledger::new(&backend.roster, carry), collect).map(Some),
            }
        })
    })
}

/// Takes every frame through one worker, on this thread.
pub fn alone<W: Worker>(
    stream: Stream,
    worker: &mut W,
    mut collect: impl FnMut(W::Outcome) -> Result<()>,
) -> Result<Done<W>> {
    let frames = stream.for_each(|frame, progress| collect(worker.compute(frame, progress)?))?;
    worker.flush()?.map_or(Ok(()), collect)?;
    Ok(Done { frames, carry: worker.carry() })
}

fn lead<W: Worker>(
    station: &mut Station<W>,
    ranks: Option<&Ranks>,
    mut ledger: Ledger<W::Outcome>,
    mut collect: impl FnMut(W::Outcome) -> Result<()>,
) -> Result<Done<W>> {
    let (progress, mut frames) = (Progress::new(station.has_end()), 0);
    loop {
        while let Some((rank, ticket)) = ledger.deal() {
            match ranks.filter(|_| rank > 0) {
                Some(ranks) => team::send(ranks, rank, &Some(ticket))?,
                None => station.accept(ticket),
            }
        }
        let Some((rank, reply)) = ledger.take_next() else {
            let from_afar = ranks.map(|ranks| ranks.poll(None)).transpose()?.flatten();
            ledger.extend(match from_afar {
                Some((_, bytes)) => wire::decode(&bytes)?,
                None => station.wait(ranks.map(|_| PATIENCE))?,
            });
            continue;
        };
        for step in reply.steps {
            station.sift(step.read).iter().for_each(|notice| progress.notice(notice));
            step.notices.into_iter().for_each(|notice| progress.give(notice));
            step.outcome.map_or(Ok(()), &mut collect)?;
        }
        frames += reply.frames;
        progress.update(frames, reply.fraction);
        match reply.end {
            None => {}
            Some(End::Failed(failure)) if ranks.is_some() => return Err(Verdict(failure.on_rank(rank)).into()),
            Some(End::Failed(failure)) => return Err(failure.into_error()),
            Some(End::Finished) => {
                ranks.map_or(Ok(()), dismiss::<W>)?;
                return Ok(Done { frames, carry: wire::decode(&reply.carry)? });
            }
        }
    }
}

/// No ticket means that the run is over, and no reply that a rank has heard so.
fn dismiss<W: Worker>(ranks: &Ranks) -> Result<()> {
    (1..ranks.count()).try_for_each(|rank| team::send(ranks, rank, &None::<Ticket>))?;
    for rank in 1..ranks.count() {
        while team::receive::<Option<Reply<W::Outcome>>>(ranks, rank)?.is_some() {}
    }
    Ok(())
}

fn follow<W: Worker>(station: &mut Station<W>, ranks: &Ranks) -> Result<()> {
    loop {
        while let Some((_, bytes)) = ranks.poll(Some(0))? {
            match wire::decode(&bytes)? {
                Some(ticket) => station.accept(ticket),
                None => return team::send(ranks, 0, &None::<Reply<W::Outcome>>),
            }
        }
        if let reply @ Some(_) = station.wait(Some(station.patience()))? {
            team::send(ranks, 0, &reply)?;
        }
    }
}
