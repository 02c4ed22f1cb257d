//! A fixed pattern in which positions go out and forces come back.

use bytemuck::Pod;

use super::link::{Kind, Link, decode};
use crate::Result;

/// The ranks at the other end, and for each the places of its atoms in this rank's array.
#[derive(Default)]
pub struct End {
    ranks: Vec<usize>,
    places: Vec<Vec<u32>>,
}

impl End {
    /// Takes the places for every rank.
    pub fn new(places: Vec<Vec<u32>>) -> Self {
        let (ranks, places) = places.into_iter().enumerate().filter(|(_, places)| !places.is_empty()).unzip();
        Self { ranks, places }
    }

    fn pick<T: Copy>(&self, values: &[T]) -> Vec<Vec<T>> {
        self.places.iter().map(|places| places.iter().map(|&place| values[place as usize]).collect()).collect()
    }

    fn put<T: Pod>(&self, messages: &[Vec<u8>], values: &mut [T], merge: impl Fn(&mut T, T)) {
        for (places, message) in self.places.iter().zip(messages) {
            places.iter().zip(decode(message)).for_each(|(&place, value)| merge(&mut values[place as usize], value));
        }
    }
}

pub struct Route {
    pub kind: Kind,
    pub sources: End,
    pub targets: End,
}

/// Messages that have arrived, and wait to be put in their places.
pub struct Arrivals<'a>(&'a End, Vec<Vec<u8>>);

impl Route {
    /// Sends the values at the sources' places.
    pub fn forward<T: Pod>(&self, link: &mut Link, values: &[T]) -> Result<Arrivals<'_>> {
        self.send(link, [&self.sources, &self.targets], values)
    }

    /// Sends those at the targets' places.
    pub fn back<T: Pod>(&self, link: &mut Link, values: &[T]) -> Result<Arrivals<'_>> {
        self.send(link, [&self.targets, &self.sources], values)
    }

    fn send<'a, T: Pod>(&self, link: &mut Link, [from, to]: [&'a End; 2], values: &[T]) -> Result<Arrivals<'a>> {
        let payloads = link.attempt(|| Ok(from.pick(values))).unwrap_or_default();
        Ok(Arrivals(to, link.exchange(self.kind, [&from.ranks, &to.ranks], &payloads)?))
    }
}

impl Arrivals<'_> {
    pub fn overwrite<T: Pod>(self, values: &mut [T]) {
        self.0.put(&self.1, values, |kept, value| *kept = value);
    }

    pub fn add_to(self, forces: &mut [[i64; 3]]) {
        self.0.put(&self.1, forces, molkern_core::fixed::add_units);
    }
}
