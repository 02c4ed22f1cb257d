//! The slots of a halo that a cluster's atoms do not see, because both are fixed or because of their zones.

use molkern_core::zones::{Bars, CLASSES};

use super::halo::Halo;
use super::{CLUSTER, Sorted};
use crate::memory::held;

/// One thread's workspace.
#[derive(Default)]
pub struct SlotBars {
    /// Each slot's class. It is empty if nothing is barred.
    classes: Vec<u8>,
    /// For each class, the atoms of the current cluster that do not see it.
    blind: [u8; CLASSES],
    /// A bit for each class that some of them do not see.
    barred: u16,
    /// For each vector's worth of slots, the lanes of the classes in `closed_for`, and no lanes at all.
    closed: Vec<u32>,
    closed_for: u16,
    open: Vec<u32>,
}

impl SlotBars {
    pub fn start_block(&mut self, lanes: usize, halo: &Halo, sorted: &Sorted, bars: &Bars) {
        self.open.resize(halo.members.len().div_ceil(lanes), 0);
        self.classes.clear();
        self.closed_for = 0;
        if !bars.classes.is_empty() {
            self.classes.extend(halo.places(sorted.block_size).map(|place| bars.classes[sorted.atoms[place] as usize]));
        }
    }

    /// A cluster of fewer than eight atoms repeats its last.
    pub fn start_cluster(&mut self, lanes: usize, first: usize, count: usize, bars: &Bars) {
        if self.classes.is_empty() {
            return;
        }
        (self.blind, self.barred) = ([0; CLASSES], 0);
        for i in 0..CLUSTER {
            let barred = bars.barred[self.class_at(first + i.min(count - 1))];
            self.barred |= barred;
            self.blind.iter_mut().enumerate().for_each(|(class, blind)| *blind |= ((barred >> class & 1) as u8) << i);
        }
        if self.barred != 0 && self.barred != self.closed_for {
            let lanes_of = |classes: &[u8]| {
                classes.iter().rev().fold(0, |lanes, class| lanes << 1 | u32::from(self.barred >> class & 1))
            };
            self.closed.clear();
            self.closed.extend(self.classes.chunks(lanes).map(lanes_of));
            self.closed_for = self.barred;
        }
    }

    #[inline(always)]
    pub fn class_at(&self, slot: usize) -> usize {
        self.classes.get(slot).map_or(0, |&class| class.into())
    }

    /// The atoms of the current cluster that do not see a class.
    #[inline(always)]
    pub fn blind_to(&self, class: usize) -> u8 {
        self.blind[class]
    }

    /// The classes that some of them see, and others do not.
    #[inline(always)]
    pub fn partly_barred(&self) -> impl Iterator<Item = usize> + use<> {
        let (blind, classes) = (self.blind, if self.barred == 0 { 0 } else { CLASSES });
        (0..classes).filter(move |&class| blind[class] != 0 && blind[class] != u8::MAX)
    }

    /// For each vector's worth of slots, the lanes that any of them does not see.
    #[inline(always)]
    pub fn closed_lanes(&self) -> &[u32] {
        if self.barred == 0 { &self.open } else { &self.closed }
    }

    pub fn bytes(&self) -> usize {
        held(&self.classes) + held(&self.closed) + held(&self.open)
    }
}
