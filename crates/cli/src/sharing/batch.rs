//! One worker's way through its batches.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use molkern::io::{Frame, Picked, Picks};

use super::Worker;
use super::messages::{End, Pace, Reply, Step, Ticket};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::stream::{self, CellRule};
use crate::wire;

/// Long beside a message's way, and short beside a run, since workers may finish this far apart.
const BATCH_TIME: Duration = Duration::from_millis(20);
/// A worker whose batches take longer gets no second in reserve, which another might have finished sooner.
const SLOW_BATCH: Duration = Duration::from_millis(100);
const MOST_GROWTH: usize = 4;
/// The most bytes in a batch, for each thread that decodes it and in all.
const BYTES_PER_THREAD: usize = 8 << 20;
const MOST_BYTES: usize = 128 << 20;
/// About what a frame takes beside its positions and its outcome.
const FRAME_BYTES: usize = 256;

/// The frames of a batch: any that the stream had read already, and the rest.
pub struct Unread(pub Vec<Frame>, pub Picked);

pub struct Batch {
    ahead: Vec<Frame>,
    picks: Picks,
    /// The notices after the last frame, and how the run ends there.
    ending: Option<(Vec<String>, End)>,
}

impl Unread {
    pub fn decode(self, in_parallel: bool) -> Batch {
        let mut picks = self.1.decode(in_parallel);
        let failed = |error| End::Failed(Failure::of(&stream::explain(error)));
        let ending = picks.ending.take().map(|ending| (ending.notices, ending.error.map_or(End::Finished, failed)));
        Batch { ahead: self.0, picks, ending }
    }
}

impl Batch {
    /// Each with the notices of its reading.
    fn frames(&self) -> impl Iterator<Item = (&Frame, &[String])> {
        let picked = self.picks.frames.iter().map(|decoded| (&decoded.frame, &decoded.notices[..]));
        self.ahead.iter().map(|frame| (frame, &[][..])).chain(picked)
    }
}

pub struct Desk<'a, W> {
    worker: &'a mut W,
    cells: CellRule,
    /// Those that decode for it.
    threads: usize,
    /// The batches that may have to be done again, by number.
    kept: Vec<(usize, Batch)>,
    has_failed: bool,
}

impl<'a, W: Worker> Desk<'a, W> {
    const HAS_CARRY: bool = size_of::<W::Carry>() > 0;

    pub fn new(worker: &'a mut W, cells: CellRule, threads: usize) -> Self {
        Self { worker, cells, threads, kept: Vec::new(), has_failed: false }
    }

    /// `read` gives the frames of a new batch. Once `stop` is set, the reply is of no use.
    pub fn serve(
        &mut self,
        ticket: &Ticket,
        read: impl FnOnce() -> Option<Batch>,
        stop: &AtomicBool,
    ) -> Result<Reply<W::Outcome>> {
        self.kept.retain(|&(number, _)| Self::HAS_CARRY && number >= ticket.collected);
        let start = Instant::now();
        self.kept.extend(read().map(|batch| (ticket.number, batch)));
        let place = self.kept.iter().position(|&(number, _)| number == ticket.number);
        let (_, batch) = self.kept.swap_remove(place.ok_or_else(|| anyhow::anyhow!("a batch of frames was lost"))?);

        let (progress, mut steps, mut frames) = (Progress::default(), Vec::new(), 0);
        let mut step = |read: &[String], outcome: Result<Option<W::Outcome>>| {
            let (outcome, result) = outcome.map_or_else(|error| (None, Err(error)), |outcome| (outcome, Ok(())));
            steps.push(Step { read: read.to_vec(), notices: progress.take_kept(), outcome });
            result
        };
        let mut work = || {
            if ticket.places.is_none() || self.has_failed || wire::encode(&self.worker.carry())? != ticket.carry {
                self.worker.resume(wire::decode(&ticket.carry)?)?;
            }
            for (frame, read) in batch.frames() {
                ensure!(!stop.load(Ordering::Relaxed), "the run has ended");
                step(read, self.cells.check(frame).and_then(|()| self.worker.compute(frame, &progress).map(Some)))?;
                frames += 1;
            }
            step(batch.ending.as_ref().map_or(&[], |(notices, _)| notices), self.worker.flush())
        };
        let failure = work().err().map(|error| End::Failed(Failure::of(&error)));
        self.has_failed = failure.is_some();
        let reply = Reply {
            number: ticket.number,
            pace: self.pace(&batch, wire::size(&steps), start.elapsed()),
            steps,
            frames,
            fraction: batch.picks.frames.last().and_then(|frame| frame.progress),
            carry: wire::encode(&self.worker.carry())?,
            end: failure.or_else(|| batch.ending.as_ref().map(|(_, end)| end.clone())),
        };
        self.kept.push((ticket.number, batch));
        Ok(reply)
    }

    fn pace(&self, batch: &Batch, outcome_bytes: usize, time: Duration) -> Pace {
        let frames = batch.frames().count().max(1);
        let position_bytes = batch.frames().map(|(frame, _)| size_of_val(&frame.positions[..])).sum::<usize>() / frames;
        let other_bytes = outcome_bytes / frames + FRAME_BYTES;
        let by_memory = MOST_BYTES.min(self.threads * BYTES_PER_THREAD) / (position_bytes + other_bytes);
        let by_time = (frames as f64 * BATCH_TIME.div_duration_f64(time)) as usize;
        Pace {
            frames: by_time.min(by_memory).min(MOST_GROWTH * frames).max(1),
            batches: if time < SLOW_BATCH { 2 } else { 1 },
            bytes_per_frame: other_bytes + if Self::HAS_CARRY { position_bytes } else { 0 },
        }
    }
}
