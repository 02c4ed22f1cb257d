//! Energies and virials before they are rounded.

use molkern_core::backend::{Integers, RawTotals};
use molkern_core::fixed::{Ledger, MAX_LOAD, from_halves, to_halves};
use molkern_core::tally::{self, Tally};

use crate::{Error, Result};

/// The halves of each total, and then the load.
const LEDGER_WORDS: usize = 25;

/// What some parts of an evaluation add to its energies and its virial, as integers.
///
/// [`Step::subtotals`](super::Step::subtotals) makes one, and [`Step::totals`](super::Step::totals) reads it.
#[derive(Debug, Clone)]
pub struct Subtotals {
    words: Vec<i64>,
    /// As [`Ledger::worst`], of this rank's parts and with the atom's index in the topology.
    pub(super) worst: u64,
}

impl Subtotals {
    pub(super) fn new(tallies: usize) -> Self {
        Self { words: vec![0; LEDGER_WORDS + tallies * tally::WORDS], worst: 0 }
    }

    /// To sum those of all ranks, add their words one by one, as `MPI_SUM` does. What each word means may change between
    /// versions.
    pub fn words_mut(&mut self) -> &mut [i64] {
        &mut self.words
    }

    pub(super) fn check(&self, tallies: usize) -> Result<()> {
        match self.words.len() == LEDGER_WORDS + tallies * tally::WORDS {
            true => Ok(()),
            false => Err(Error::invalid("subtotals", "they were made for another step")),
        }
    }

    /// They have passed [`Self::check`]. `atoms` are the indices of the part's atoms in the topology.
    pub(super) fn add(&mut self, Integers { ledger, tallies }: &Integers, atoms: &[usize]) {
        let worst = ledger.worst_atom().map(|atom| ledger.worst >> 32 << 32 | (atoms[atom] as u64 + 1));
        self.worst = self.worst.max(worst.unwrap_or(0));
        let words = ledger.totals.into_iter().flat_map(to_halves).chain([ledger.load.min(MAX_LOAD) as i64]);
        let words = words.chain(tallies.iter().flat_map(Tally::to_words));
        self.words.iter_mut().zip(words).for_each(|(sum, word)| *sum = sum.wrapping_add(word));
    }

    pub(super) fn round(&self, tallies: usize) -> Result<RawTotals> {
        self.check(tallies)?;
        let (own, tallies) = self.words.split_at(LEDGER_WORDS);
        let totals = std::array::from_fn(|word| from_halves([own[2 * word], own[2 * word + 1]]));
        let raw = Ledger { totals, load: own[LEDGER_WORDS - 1] as u64, worst: 0 }.raw_totals();
        if raw.overflow.is_some() {
            return Err(Error::overflow(
                "the forces or energies of all parts together are too large to sum; atoms may clash",
            ));
        }
        let tallies = tallies.as_chunks().0.iter().map(|&words| Tally::from_words(words).value());
        Ok(RawTotals { tallies: tallies.collect(), ..raw })
    }
}
