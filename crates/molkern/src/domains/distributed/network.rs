//! What a distributed evaluation needs of the ranks.

use std::sync::mpsc::{Receiver, Sender, channel};

use crate::messages::Messages;
use crate::{Error, Result};

/// Messages between ranks. Those from one rank to another arrive in order.
pub trait Network {
    /// This one's number.
    fn rank(&self) -> usize;
    /// How many there are.
    fn count(&self) -> usize;
    /// Sends one message to each of some ranks, and adds one from each of `from` to `inbox`.
    fn exchange(&self, sends: &[(usize, &[u8])], from: &[usize], inbox: &mut Messages) -> Result<()>;
}

#[cfg(feature = "mpi")]
impl Network for crate::Ranks {
    fn rank(&self) -> usize {
        Self::rank(self)
    }

    fn count(&self) -> usize {
        Self::count(self)
    }

    fn exchange(&self, sends: &[(usize, &[u8])], from: &[usize], inbox: &mut Messages) -> Result<()> {
        Self::exchange(self, sends, from, inbox)
    }
}

struct Thread {
    rank: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Vec<Receiver<Vec<u8>>>,
}

impl Network for Thread {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.to.len()
    }

    fn exchange(&self, sends: &[(usize, &[u8])], from: &[usize], inbox: &mut Messages) -> Result<()> {
        let gone = |rank| Error::remote(rank, "it has ended".into());
        sends.iter().try_for_each(|&(rank, bytes)| self.to[rank].send(bytes.to_vec()).map_err(|_| gone(rank)))?;
        for &rank in from {
            let message = self.from[rank].recv().map_err(|_| gone(rank))?;
            inbox.push(message.len()).copy_from_slice(&message);
        }
        Ok(())
    }
}

/// Runs `work` as so many ranks on threads, which lets checks do without MPI. Returns the result of each.
pub fn on_threads<T: Send>(count: usize, work: impl Fn(&dyn Network) -> T + Sync) -> Vec<T> {
    let mut ranks: Vec<_> = (0..count).map(|rank| Thread { rank, to: Vec::new(), from: Vec::new() }).collect();
    for (source, target) in (0..count * count).map(|both| (both / count, both % count)) {
        let (sender, receiver) = channel();
        ranks[source].to.push(sender);
        ranks[target].from.push(receiver);
    }
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = ranks.into_iter().map(|rank| scope.spawn(move || work(&rank))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
