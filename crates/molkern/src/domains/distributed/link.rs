//! Exchanges that end on every rank, even if one has failed.
//!
//! A rank that fails skips its work but keeps to the pattern of messages, and sends a mark in the place of each. A rank
//! that receives one does the same. At the next [`Link::agree`], all learn the first error.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};

use super::Network;
use crate::messages::Messages;
use crate::{Error, Result};

/// No payload has an odd length.
const MARK: &[u8] = &[0];
const NOBODY: i64 = i64::MAX;

/// The bytes that a rank has sent to others, and the messages that they came in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Positions on their way to their domains, and forces on the way back.
    pub migration: [u64; 2],
    /// The same between a domain and its neighbours.
    pub halo: [u64; 2],
    /// Density and potential, between patches and pencils.
    pub patches: [u64; 2],
    /// The spectrum, between pencils.
    pub transposes: [u64; 2],
    /// Agreements, totals, and the indices of a new partition.
    pub control: [u64; 2],
}

/// Which count a message goes to.
pub type Kind = fn(&mut Traffic) -> &mut [u64; 2];
pub const CONTROL: Kind = |traffic| &mut traffic.control;

pub struct Link<'a> {
    pub network: &'a dyn Network,
    pub traffic: Traffic,
    failure: Option<Error>,
    /// Whether this rank or another is known to have failed.
    is_spoiled: bool,
}

impl<'a> Link<'a> {
    pub fn new(network: &'a dyn Network) -> Self {
        Self { network, traffic: Traffic::default(), failure: None, is_spoiled: false }
    }

    pub fn everyone(&self) -> Vec<usize> {
        (0..self.network.count()).collect()
    }

    /// Does some work, unless a rank is known to have failed.
    pub fn attempt<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        if self.is_spoiled {
            return None;
        }
        work().map_err(|error| (self.failure, self.is_spoiled) = (Some(error), true)).ok()
    }

    /// Sends a payload to each rank of `to`, and leaves a message from each of `from` in `inbox`. After a failure, the
    /// payloads do not matter and the inbox is empty. An error is the network's own.
    pub fn exchange<'p>(
        &mut self,
        kind: Kind,
        [to, from]: [&[usize]; 2],
        mut payloads: impl Iterator<Item = &'p [u8]>,
        inbox: &mut Messages,
    ) -> Result<()> {
        let mut payload = || payloads.next().filter(|_| !self.is_spoiled).unwrap_or(MARK);
        let sends: Vec<_> = to.iter().map(|&rank| (rank, payload())).collect();
        self.send(kind, &sends, from, inbox)?;
        self.is_spoiled |= inbox.iter::<u8>().any(|message| message == MARK);
        if self.is_spoiled {
            inbox.clear();
        }
        Ok(())
    }

    /// The same between all ranks.
    pub fn exchange_all<T: Pod>(&mut self, payloads: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let (everyone, mut inbox) = (self.everyone(), Messages::default());
        self.exchange(CONTROL, [&everyone, &everyone], payloads.iter().map(|values| cast_slice(values)), &mut inbox)?;
        Ok(inbox.iter().map(<[T]>::to_vec).collect())
    }

    fn send(&mut self, kind: Kind, sends: &[(usize, &[u8])], from: &[usize], inbox: &mut Messages) -> Result<()> {
        let [bytes, messages] = kind(&mut self.traffic);
        for (_, message) in sends.iter().filter(|send| send.0 != self.network.rank()) {
            (*bytes, *messages) = (*bytes + message.len() as u64, *messages + 1);
        }
        inbox.clear();
        self.network.exchange(sends, from, inbox)
    }

    /// Sends the same values to some ranks, whether or not any has failed.
    fn tell<T: Pod>(&mut self, values: &[T], to: &[usize], from: &[usize]) -> Result<Vec<Vec<T>>> {
        let mut inbox = Messages::default();
        self.send(CONTROL, &Vec::from_iter(to.iter().map(|&rank| (rank, cast_slice(values)))), from, &mut inbox)?;
        Ok(inbox.iter().map(<[T]>::to_vec).collect())
    }

    /// Merges the words of all ranks one by one, and gives each rank the result. It fails on all if any has failed.
    pub fn agree(&mut self, words: &mut [i64], merge: fn(i64, i64) -> i64) -> Result<()> {
        let (rank, count) = (self.network.rank(), self.network.count());
        let mut message = [&[if self.failure.is_some() { rank as i64 } else { NOBODY }], &*words].concat();
        // A rank's parent in the tree has its number without the lowest bit.
        let lowest_bit = if rank == 0 { count.next_power_of_two() } else { 1 << rank.trailing_zeros() };
        let children: Vec<_> =
            (0..lowest_bit.ilog2()).map(|bit| rank + (1 << bit)).filter(|&child| child < count).collect();
        for part in self.tell(&message, &[], &children)? {
            for (at, (word, other)) in message.iter_mut().zip(part).enumerate() {
                *word = if at == 0 { other.min(*word) } else { merge(*word, other) };
            }
        }
        if rank != 0 {
            let parent = rank - lowest_bit;
            message = self.tell(&message, &[parent], &[parent])?.remove(0);
        }
        self.tell(&message, &children, &[])?;
        self.is_spoiled = false;
        if message[0] != NOBODY {
            return Err(self.share_failure(message[0] as usize)?);
        }
        words.copy_from_slice(&message[1..]);
        Ok(())
    }

    /// A clash keeps its atoms on every rank, so that whichever reports it can name them.
    fn share_failure(&mut self, first: usize) -> Result<Error> {
        let own = self.failure.take();
        let (head, text) = match &own {
            Some(Error::Clash { atoms: [i, j], distance, .. }) => ([*i as f64, *j as f64, *distance], String::new()),
            _ => ([0.0; 3], own.as_ref().map(Error::to_string).unwrap_or_default()),
        };
        let to = if first == self.network.rank() { self.everyone() } else { Vec::new() };
        let message = self.tell(&[cast_slice(&head), text.as_bytes()].concat(), &to, &[first])?.remove(0);
        let (head, text) = message.split_at(size_of_val(&head));
        let [i, j, distance] = pod_read_unaligned::<[f64; 3]>(head);
        Ok(match own {
            _ if text.is_empty() => Error::clash([i as usize, j as usize], distance),
            Some(own) => own,
            None => Error::remote(first, String::from_utf8_lossy(text).into_owned()),
        })
    }
}
