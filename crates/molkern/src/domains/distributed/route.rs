//! A fixed pattern in which positions go out and forces come back.

use bytemuck::Pod;

use super::link::{Kind, Link};
use crate::Result;
use crate::messages::Messages;

/// The other ranks at the other end, and for each the places of its atoms in this rank's array.
#[derive(Default)]
struct End {
    ranks: Vec<usize>,
    places: Vec<Vec<u32>>,
    /// The places of the atoms that stay on this rank.
    own: Vec<u32>,
}

impl End {
    fn new(rank: usize, mut places: Vec<Vec<u32>>) -> Self {
        let own = places.get_mut(rank).map(std::mem::take).unwrap_or_default();
        let (ranks, places) = places.into_iter().enumerate().filter(|(_, places)| !places.is_empty()).unzip();
        Self { ranks, places, own }
    }
}

pub struct Route {
    kind: Kind,
    /// The sources and the targets.
    ends: [End; 2],
    outbox: Messages,
    inbox: Messages,
}

/// Messages that have arrived, and wait to be put in their places.
pub struct Arrivals<'a> {
    from: &'a End,
    to: &'a End,
    messages: &'a Messages,
}

impl Route {
    /// Takes the places of the sources and of the targets, for every rank.
    pub fn new(link: &Link, kind: Kind, places: [Vec<Vec<u32>>; 2]) -> Self {
        let ends = places.map(|places| End::new(link.network.rank(), places));
        Self { kind, ends, outbox: Messages::default(), inbox: Messages::default() }
    }

    /// Sends the values at the sources' places.
    pub fn forward<T: Pod>(&mut self, link: &mut Link, values: &[T]) -> Result<Arrivals<'_>> {
        self.send(link, 0, values)
    }

    /// Sends those at the targets' places.
    pub fn back<T: Pod>(&mut self, link: &mut Link, values: &[T]) -> Result<Arrivals<'_>> {
        self.send(link, 1, values)
    }

    fn send<T: Pod>(&mut self, link: &mut Link, end: usize, values: &[T]) -> Result<Arrivals<'_>> {
        let (from, to) = (&self.ends[end], &self.ends[1 - end]);
        self.outbox.clear();
        for places in &from.places {
            let message = self.outbox.push(places.len());
            message.iter_mut().zip(places).for_each(|(value, &place)| *value = values[place as usize]);
        }
        link.exchange(self.kind, [&from.ranks, &to.ranks], self.outbox.iter(), &mut self.inbox)?;
        Ok(Arrivals { from, to, messages: &self.inbox })
    }
}

impl Arrivals<'_> {
    /// Merges what the other ranks have sent.
    pub fn merge<T: Pod, U>(&self, values: &mut [U], merge: impl Fn(&mut U, T)) {
        for (places, message) in self.to.places.iter().zip(self.messages.iter()) {
            places.iter().zip(message).for_each(|(&place, &value)| merge(&mut values[place as usize], value));
        }
    }

    /// Converts those and the values that stay on this rank, which come straight from the array that was `sent`.
    pub fn deliver<T: Pod, U>(&self, sent: &[T], values: &mut [U], convert: impl Fn(T) -> U) {
        self.merge(values, |kept, value| *kept = convert(value));
        for (&from, &to) in self.from.own.iter().zip(&self.to.own) {
            values[to as usize] = convert(sent[from as usize]);
        }
    }
}
