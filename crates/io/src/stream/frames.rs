//! The consumer's end of a stream.

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use super::workers::{Batch, Decoded, Ending, Ticket, Work};
use super::{Notices, Picked};
use crate::coordinates::Contents;
use crate::error::Error;
use crate::frame::Frame;
use crate::slice::FrameSlice;

/// More threads than this would only wait for the file or for the consumer.
const MOST_THREADS: usize = 32;

/// The chosen frames of a run, in order.
///
/// An error comes after the good frames before it, and ends the stream. Dropping the stream stops its threads.
pub struct Frames {
    work: Arc<Work>,
    threads: Vec<JoinHandle<()>>,
    /// `None` if there are no threads.
    tickets: Option<Receiver<Ticket>>,
    /// A thread that waits for a pipe cannot be woken, and so is not waited for.
    reads_a_pipe: bool,
    batch: std::vec::IntoIter<Decoded>,
    ending: Option<Ending>,
    has_ended: bool,
    spare: Vec<Vec<[f64; 3]>>,
    /// How many frames are out and may come back to be recycled.
    lent: usize,
    scratch: Vec<u8>,
    notices: Vec<String>,
    given: Notices,
    progress: Option<f64>,
}

impl Frames {
    pub(crate) fn start(contents: Arc<Contents>, slice: FrameSlice, threads: usize, earlier: &[String]) -> Self {
        let reads_a_pipe = contents.parts.iter().any(|part| part.origin.length().is_none());
        let work = Arc::new(Work::new(contents, slice));
        let threads = threads.min(MOST_THREADS);
        let (sender, tickets) = sync_channel(threads + 1);
        // If the system refuses a thread, the others or the caller do its share.
        let spawn = |_| {
            let (work, sender) = (work.clone(), sender.clone());
            thread::Builder::new().name("molkern-read".to_owned()).spawn(move || work.serve(&sender)).ok()
        };
        let threads: Vec<_> = (0..threads).map_while(spawn).collect();
        let mut given = Notices::default();
        given.sift(earlier.to_vec());
        Self {
            work,
            tickets: (!threads.is_empty()).then_some(tickets),
            threads,
            reads_a_pipe,
            batch: Vec::new().into_iter(),
            ending: None,
            has_ended: false,
            spare: Vec::new(),
            lent: 0,
            scratch: Vec::new(),
            notices: Vec::new(),
            given,
            progress: (!reads_a_pipe).then_some(0.0),
        }
    }

    /// The notices that have arisen since the last call. Call it once more after the stream has ended.
    ///
    /// Each kind is given once for each file, however many frames it holds for.
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// About how much of the stream has been yielded, from zero to one. The length of a pipe is not known.
    pub fn progress(&self) -> Option<f64> {
        self.progress
    }

    /// Hands back a frame's memory for a later frame, which is faster than dropping it.
    pub fn recycle(&mut self, frame: Frame) {
        if self.lent > 0 && !self.has_ended {
            self.lent -= 1;
            self.spare.push(frame.positions);
        }
    }

    /// Passes over `skipped` frames, and takes the next `count` without decoding them. The stream must have no threads.
    #[doc(hidden)]
    pub fn pick(&mut self, skipped: usize, count: usize) -> Picked {
        debug_assert!(self.threads.is_empty(), "threads would take the frames first");
        let ended =
            || Batch { frames: Vec::new(), ending: Some(Ending { notices: Vec::new(), error: None }), weight: 0 };
        Picked { work: self.work.clone(), taken: self.work.pick(skipped, count).unwrap_or_else(ended) }
    }

    /// Keeps those notices of picked frames whose kind has not been given.
    #[doc(hidden)]
    pub fn sift(&mut self, notices: Vec<String>) -> Vec<String> {
        self.given.sift(notices)
    }

    fn receive(&mut self) -> Option<Batch<Decoded>> {
        self.work.recycle(&mut self.spare);
        let Some(tickets) = &self.tickets else { return self.work.read_one(&mut self.scratch) };
        let batch = tickets.recv().and_then(|ticket| ticket.recv()).ok()?;
        self.work.release(batch.weight);
        Some(batch)
    }

    fn note(&mut self, notices: Vec<String>) {
        self.notices.extend(self.given.sift(notices));
    }

    fn finish(&mut self) {
        self.has_ended = true;
        self.work.stop();
        self.tickets = None;
        for thread in self.threads.drain(..).filter(|_| !self.reads_a_pipe) {
            // A thread's panic has already been printed, and has ended the stream with an error.
            let _ = thread.join();
        }
    }
}

impl Iterator for Frames {
    type Item = Result<Frame, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_ended {
            if let Some(Decoded { frame, notices, progress }) = self.batch.next() {
                self.note(notices);
                (self.progress, self.lent) = (progress, self.lent + 1);
                return Some(Ok(frame));
            }
            if let Some(Ending { notices, error }) = self.ending.take() {
                self.note(notices);
                self.finish();
                self.progress = if error.is_none() { Some(1.0) } else { self.progress };
                return error.map(Err);
            }
            match self.receive() {
                Some(batch) => (self.batch, self.ending) = (batch.frames.into_iter(), batch.ending),
                None => {
                    let reason = "a thread that was reading frames has failed".to_owned();
                    self.ending = Some(Ending { notices: Vec::new(), error: Some(Error::Inputs { reason }) });
                }
            }
        }
        None
    }
}

impl FusedIterator for Frames {}

impl Drop for Frames {
    fn drop(&mut self) {
        self.finish();
    }
}

impl fmt::Debug for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frames").field("progress", &self.progress).finish_non_exhaustive()
    }
}
