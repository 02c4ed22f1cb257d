//! Exchanges that end on every rank, even if one has failed.
//!
//! A rank that fails skips its work but keeps to the pattern of messages, and sends a mark in the place of each. A rank
//! that receives one does the same. At the next [`Link::agree`], all learn the first error.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};

use super::Network;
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

/// The values of a message.
pub fn decode<T: Pod>(bytes: &[u8]) -> impl ExactSizeIterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned)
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

    /// Sends a payload to each rank of `to`, and returns a message from each of `from`. After a failure, the payloads do
    /// not matter and no messages are returned. An error is the network's own.
    pub fn exchange<T: Pod>(
        &mut self,
        kind: Kind,
        [to, from]: [&[usize]; 2],
        payloads: &[impl AsRef<[T]>],
    ) -> Result<Vec<Vec<u8>>> {
        let bytes_for = |at: usize| if self.is_spoiled { MARK } else { cast_slice(payloads[at].as_ref()) };
        let sends: Vec<_> = to.iter().enumerate().map(|(at, &rank)| (rank, bytes_for(at))).collect();
        let messages = self.send(kind, &sends, from)?;
        self.is_spoiled |= messages.iter().any(|message| message == MARK);
        Ok(if self.is_spoiled { Vec::new() } else { messages })
    }

    /// The same between all ranks.
    pub fn exchange_all<T: Pod>(&mut self, payloads: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let everyone = self.everyone();
        let messages = self.exchange(CONTROL, [&everyone; 2].map(Vec::as_slice), payloads)?;
        Ok(messages.iter().map(|message| decode(message).collect()).collect())
    }

    fn send(&mut self, kind: Kind, sends: &[(usize, &[u8])], from: &[usize]) -> Result<Vec<Vec<u8>>> {
        let [bytes, messages] = kind(&mut self.traffic);
        for (_, message) in sends.iter().filter(|send| send.0 != self.network.rank()) {
            (*bytes, *messages) = (*bytes + message.len() as u64, *messages + 1);
        }
        self.network.exchange(sends, from)
    }

    /// Merges the words of all ranks one by one, and gives each rank the result. It fails on all if any has failed.
    pub fn agree(&mut self, words: &mut [i64], merge: fn(i64, i64) -> i64) -> Result<()> {
        let (rank, count) = (self.network.rank(), self.network.count());
        let mut message = [&[if self.failure.is_some() { rank as i64 } else { NOBODY }], &*words].concat();
        // A rank's parent in the tree has its number without the lowest bit.
        let lowest_bit = if rank == 0 { count.next_power_of_two() } else { 1 << rank.trailing_zeros() };
        let children: Vec<_> =
            (0..lowest_bit.ilog2()).map(|bit| rank + (1 << bit)).filter(|&child| child < count).collect();
        for part in self.send(CONTROL, &[], &children)? {
            for (at, (word, other)) in message.iter_mut().zip(decode::<i64>(&part)).enumerate() {
                *word = if at == 0 { other.min(*word) } else { merge(*word, other) };
            }
        }
        if rank != 0 {
            let parent = rank - lowest_bit;
            message = decode(&self.send(CONTROL, &[(parent, cast_slice(&message))], &[parent])?[0]).collect();
        }
        self.send(CONTROL, &children.iter().map(|&child| (child, cast_slice(&message))).collect::<Vec<_>>(), &[])?;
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
        let (message, to) = ([cast_slice(&head), text.as_bytes()].concat(), self.everyone());
        let sends: Vec<_> =
            to.into_iter().filter(|_| first == self.network.rank()).map(|to| (to, &message[..])).collect();
        let message = self.send(CONTROL, &sends, &[first])?.remove(0);
        let (head, text) = message.split_at(size_of_val(&head));
        let [i, j, distance] = pod_read_unaligned::<[f64; 3]>(head);
        Ok(match own {
            _ if text.is_empty() => Error::clash([i as usize, j as usize], distance),
            Some(own) => own,
            None => Error::remote(first, String::from_utf8_lossy(text).into_owned()),
        })
    }
}
