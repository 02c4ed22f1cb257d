//! One process's part: its place in the files, and a thread for each of its workers.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{Builder, Scope};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use molkern::io::{Frame, Frames};

use super::Worker;
use super::batch::{Batch, Desk, Unread};
use super::messages::{Reply, Ticket};
use crate::stream::Stream;
use crate::team::PATIENCE;

type Outbox<W> = Sender<Result<Reply<<W as Worker>::Outcome>>>;

pub struct Station<W: Worker> {
    frames: Frames,
    /// The frames that the stream had read, while they may still be dealt to this process.
    ahead: VecDeque<(usize, Frame)>,
    /// The place among the chosen frames of the one that `frames` has next.
    place: usize,
    inboxes: Vec<Sender<(Ticket, Option<Unread>)>>,
    replies: Receiver<Result<Reply<W::Outcome>>>,
    /// The tickets of each worker that it has not replied to, by number.
    unanswered: Vec<Vec<usize>>,
    stop: Arc<AtomicBool>,
}

impl<W: Worker> Station<W> {
    pub fn open<'s>(scope: &'s Scope<'s, '_>, stream: Stream, workers: &'s mut [W]) -> Result<Self> {
        let Stream { frames, ahead, cells, threads, .. } = stream;
        let ((outbox, replies), stop) = (channel(), Arc::<AtomicBool>::default());
        let (mut inboxes, unanswered) = (Vec::new(), vec![Vec::new(); workers.len()]);
        for worker in workers {
            let ((inbox, tickets), stop) = (channel::<(Ticket, Option<Unread>)>(), stop.clone());
            let mut desk = Desk::new(worker, cells, threads);
            inboxes.push(inbox);
            if threads == 1 {
                spawn::<W>(scope, &outbox, move |outbox| {
                    for (ticket, unread) in tickets {
                        let _ = outbox.send(desk.serve(&ticket, || Some(unread?.decode(false)), &stop));
                    }
                })?;
                continue;
            }
            // The next batch is decoded while the device works.
            let (feed, batches) = channel::<(Ticket, Option<Batch>)>();
            spawn::<W>(scope, &outbox, move |_| {
                for (ticket, unread) in tickets {
                    let _ = feed.send((ticket, unread.map(|unread| unread.decode(true))));
                }
            })?;
            spawn::<W>(scope, &outbox, move |outbox| {
                for (ticket, batch) in batches {
                    let _ = outbox.send(desk.serve(&ticket, || batch, &stop));
                }
            })?;
        }
        let (place, ahead) = (ahead.len(), ahead.into_iter().enumerate().collect());
        Ok(Self { frames, ahead, place, inboxes, replies, unanswered, stop })
    }

    /// Whether it is known how much of the run is left.
    pub fn has_end(&self) -> bool {
        self.frames.progress().is_some()
    }

    /// Keeps those notices of reading whose kind is new.
    pub fn sift(&mut self, notices: Vec<String>) -> Vec<String> {
        self.frames.sift(notices)
    }

    /// Finds a ticket's frames, and passes them to its worker. New batches must come in the frames' order.
    pub fn accept(&mut self, ticket: Ticket) {
        let unread = ticket.places.clone().map(|places| {
            let passed = self.ahead.iter().take_while(|(place, _)| *place < places.end).count();
            let ahead = self.ahead.drain(..passed).filter(|(place, _)| places.contains(place)).map(|(_, frame)| frame);
            let [first, end] = [places.start, places.end].map(|place| place.max(self.place));
            let picked = self.frames.pick(first - self.place, end - first);
            self.place = end;
            Unread(ahead.collect(), picked)
        });
        self.unanswered[ticket.device].push(ticket.number);
        // A thread that has gone has said why among the replies.
        let _ = self.inboxes[ticket.device].send((ticket, unread));
    }

    /// How long a ticket can be left waiting. Looking for one less often leaves more of a core to the workers.
    pub fn patience(&self) -> Duration {
        if self.unanswered.iter().any(Vec::is_empty) { PATIENCE } else { 4 * PATIENCE }
    }

    /// The next reply of any worker, unless none comes within the `limit`.
    pub fn wait(&mut self, limit: Option<Duration>) -> Result<Option<Reply<W::Outcome>>> {
        let reply = match self.replies.recv_timeout(limit.unwrap_or(Duration::MAX)) {
            Ok(reply) => reply?,
            Err(RecvTimeoutError::Timeout) => return Ok(None),
            Err(RecvTimeoutError::Disconnected) => bail!("every worker has stopped"),
        };
        self.unanswered.iter_mut().for_each(|numbers| numbers.retain(|&number| number != reply.number));
        Ok(Some(reply))
    }
}

impl<W: Worker> Drop for Station<W> {
    /// The threads then end after the frames that they are at.
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

/// A panic becomes an error, or the leader would wait for that thread's batches for ever.
fn spawn<'s, W: Worker<Outcome: 's>>(
    scope: &'s Scope<'s, '_>,
    outbox: &Outbox<W>,
    work: impl FnOnce(&Outbox<W>) + Send + 's,
) -> Result<()> {
    let outbox = outbox.clone();
    Builder::new().name("molkern-worker".into()).spawn_scoped(scope, move || {
        if catch_unwind(AssertUnwindSafe(|| work(&outbox))).is_err() {
            let _ = outbox.send(Err(anyhow!("a worker panicked, which is a bug in molkern")));
        }
    })?;
    Ok(())
}
