//! The processes of an MPI job, and messages of bytes between them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::rc::{Rc, Weak};

use mpi::environment::{self, Universe};
use mpi::point_to_point::{Message, Status};
use mpi::request::{self, LocalScope, Request};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Equivalence, Source};
use mpi::{Tag, Threading};

use crate::messages::Messages;
use crate::{Error, Result};

/// MPI counts bytes in an i32, so a message travels in pieces. The first that is shorter than this is its last.
const PIECE: usize = 1 << 30;
const EXCHANGED: Tag = 0;
const POSTED: Tag = 1;

thread_local! {
    /// MPI, if this crate started it. It ends with the last [`Ranks`].
    static STARTED: RefCell<Weak<Universe>> = const { RefCell::new(Weak::new()) };
}

/// The processes that `mpirun` started together. Clones are cheap, and stay on the thread that made them.
///
/// ```no_run
/// let ranks = molkern::Ranks::world()?;
/// println!("rank {} of {}", ranks.rank(), ranks.count());
/// # Ok::<(), molkern::Error>(())
/// ```
#[derive(Clone)]
pub struct Ranks(Rc<World>);

struct World {
    /// A duplicate, so that no message meets one of the program's own.
    communicator: SimpleCommunicator,
    /// Posted messages that arrived while this rank was sending, with their senders.
    inbox: RefCell<VecDeque<(usize, Vec<u8>)>>,
    /// It must be dropped after the communicator.
    _started: Option<Rc<Universe>>,
}

impl Ranks {
    /// All the ranks of the job, each of which must make this call.
    ///
    /// It starts MPI unless the program has, and then MPI ends when the last `Ranks` is dropped. A program that starts
    /// MPI itself must ask for `MPI_THREAD_FUNNELED` or more, and drop every `Ranks` before it ends MPI.
    pub fn world() -> Result<Self> {
        if environment::is_finalized() {
            return Err(Error::unavailable("mpi", "MPI has been finalised, and cannot start again"));
        }
        let fresh = environment::initialize_with_threading(Threading::Funneled).map(|(universe, _)| Rc::new(universe));
        fresh.iter().for_each(|universe| STARTED.set(Rc::downgrade(universe)));
        let (communicator, inbox) = (SimpleCommunicator::world().duplicate(), RefCell::default());
        Ok(Self(Rc::new(World { communicator, inbox, _started: STARTED.with_borrow(Weak::upgrade) })))
    }

    /// This process's place among them, from zero.
    pub fn rank(&self) -> usize {
        self.0.communicator.rank() as usize
    }

    /// Their number.
    pub fn count(&self) -> usize {
        self.0.communicator.size() as usize
    }

    /// Ends every rank of the job with this exit status. A rank that cannot go on must call it, or the others may wait.
    pub fn abort(&self, code: i32) -> ! {
        SimpleCommunicator::world().abort(code)
    }
}

#[doc(hidden)]
impl Ranks {
    /// The name of this rank's machine.
    pub fn host(&self) -> String {
        environment::processor_name().unwrap_or_default()
    }

    /// Sends each message to its rank, and adds one from each of `from` to `inbox`, in that order.
    ///
    /// A rank may name itself, or another several times. All sends start before any receive, so no order deadlocks.
    pub fn exchange(&self, sends: &[(usize, &[u8])], from: &[usize], inbox: &mut Messages) -> Result<()> {
        sends.iter().map(|(to, _)| to).chain(from).try_for_each(|&rank| self.check(rank))?;
        request::scope(|scope| {
            let started: Vec<_> =
                sends.iter().flat_map(|&(to, bytes)| self.start(scope, to, EXCHANGED, bytes)).collect();
            for &rank in from {
                inbox.push::<u8>(0);
                self.receive(self.first_piece(rank as i32, EXCHANGED), |piece, length| {
                    piece.matched_receive_into(inbox.lengthen(length))
                });
            }
            started.into_iter().for_each(Request::wait_without_status);
        });
        Ok(())
    }

    /// Sends a message for [`Self::poll`] to find. Two ranks may post to each other at once.
    pub fn post(&self, to: usize, bytes: &[u8]) -> Result<()> {
        self.check(to)?;
        request::scope(|scope| {
            for mut piece in self.start(scope, to, POSTED, bytes) {
                while let Err(unfinished) = piece.test() {
                    piece = unfinished;
                    self.0.inbox.borrow_mut().extend(self.take_posted(None));
                }
            }
        });
        Ok(())
    }

    /// The next message that one rank, or any, has posted, with its sender. It does not wait for one.
    pub fn poll(&self, from: Option<usize>) -> Result<Option<(usize, Vec<u8>)>> {
        from.map_or(Ok(()), |rank| self.check(rank))?;
        let mut inbox = self.0.inbox.borrow_mut();
        let waiting = inbox.iter().position(|&(sender, _)| from.is_none_or(|rank| rank == sender));
        // Open MPI looks for a match before it reads what has arrived, so only a second probe finds that.
        Ok(waiting
            .and_then(|at| inbox.remove(at))
            .or_else(|| self.take_posted(from))
            .or_else(|| self.take_posted(from)))
    }

    fn check(&self, rank: usize) -> Result<()> {
        if rank < self.count() {
            return Ok(());
        }
        Err(Error::invalid("rank", format!("it is {rank}, but the job has {} ranks", self.count())))
    }

    fn start<'a, 's>(
        &self,
        scope: &'s LocalScope<'a>,
        to: usize,
        tag: Tag,
        bytes: &'a [u8],
    ) -> Vec<Request<'a, [u8], &'s LocalScope<'a>>> {
        let (whole, last) = bytes.split_at(bytes.len() / PIECE * PIECE);
        let receiver = self.0.communicator.process_at_rank(to as i32);
        whole.chunks(PIECE).chain([last]).map(|piece| receiver.immediate_send_with_tag(scope, piece, tag)).collect()
    }

    fn first_piece(&self, from: i32, tag: Tag) -> (Message, Status) {
        self.0.communicator.process_at_rank(from).matched_probe_with_tag(tag)
    }

    fn take_posted(&self, from: Option<usize>) -> Option<(usize, Vec<u8>)> {
        let piece = match from {
            Some(rank) => self.0.communicator.process_at_rank(rank as i32).immediate_matched_probe_with_tag(POSTED),
            None => self.0.communicator.any_process().immediate_matched_probe_with_tag(POSTED),
        }?;
        let (sender, mut bytes) = (piece.1.source_rank() as usize, Vec::new());
        self.receive(piece, |piece, length| {
            let start = bytes.len();
            bytes.resize(start + length, 0);
            piece.matched_receive_into(&mut bytes[start..])
        });
        Some((sender, bytes))
    }

    /// Has `take` receive each piece, given its length, of the message that starts with this one.
    fn receive(&self, (mut piece, mut status): (Message, Status), mut take: impl FnMut(Message, usize) -> Status) {
        loop {
            let length = status.count(u8::equivalent_datatype()) as usize;
            take(piece, length);
            if length < PIECE {
                return;
            }
            (piece, status) = self.first_piece(status.source_rank(), status.tag());
        }
    }
}

impl Drop for Ranks {
    /// Ending MPI waits for the other ranks, which may be waiting for this one. Exiting without it ends the job.
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::mem::forget(Rc::clone(&self.0));
        }
    }
}

impl fmt::Debug for Ranks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Ranks({} of {})", self.rank(), self.count())
    }
}
