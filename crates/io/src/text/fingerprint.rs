//! Tells cheaply that a frame has the same labels as the run.
//!
//! Comparing each label with its atom would draw all the atoms through the cache in every frame. So that is done once
//! for a file, and its later frames need only match a 64-bit hash.

use std::sync::{Arc, OnceLock};

use crate::labels::Atom;
use crate::stream::Wanted;

/// The hash of some labels, in their order.
#[derive(Clone, Copy, PartialEq)]
pub struct Hash(u64);

impl Hash {
    pub const EMPTY: Self = Self(0x243f_6a88_85a3_08d3);

    #[inline(always)]
    pub fn number(self, number: u64) -> Self {
        let product = u128::from(self.0 ^ number) * 0x9e37_79b9_7f4a_7c15;
        Self(product as u64 ^ (product >> 64) as u64)
    }

    #[inline(always)]
    pub fn word(self, word: &str) -> Self {
        word.bytes().fold(self, |hash, byte| hash.number(byte.into())).number(u64::MAX)
    }

    /// Adds the first eight bytes of a name in one step, wherever it stands among blanks.
    #[inline(always)]
    pub fn name(self, field: &[u8]) -> Self {
        const BLANKS: [u8; 8] = [b' '; 8];
        let (mut padded, length) = (BLANKS, field.len().min(8));
        padded[..length].copy_from_slice(&field[..length]);
        let letters = u64::from_le_bytes(padded) ^ u64::from_le_bytes(BLANKS);
        self.number(letters.wrapping_shr(letters.trailing_zeros() & !7))
    }
}

/// The hash of a frame's labels, which does not depend on the order of their lines.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Adds the labels of the atom with this id.
    #[inline(always)]
    pub fn add(&mut self, id: u64, labels: Hash) {
        self.0 = self.0.wrapping_add(labels.number(id).number(0).number(0).0);
    }
}

/// The fingerprint of a file's frames that have the run's labels, once one has been seen.
#[derive(Clone, Default)]
pub struct Unchanged(Arc<OnceLock<Fingerprint>>);

impl Unchanged {
    /// The atoms that `read` gives, if they are wanted.
    pub fn atoms<E>(
        &self,
        wanted: Wanted,
        fingerprint: Fingerprint,
        read: impl FnOnce() -> Result<Vec<Atom>, E>,
    ) -> Result<Option<Vec<Atom>>, E> {
        let known = match wanted {
            Wanted::Labels => return read().map(Some),
            Wanted::ChangesFrom(known) if self.0.get() != Some(&fingerprint) => known,
            _ => return Ok(None),
        };
        let atoms = read()?;
        if atoms != known {
            return Ok(Some(atoms));
        }
        self.0.get_or_init(|| fingerprint);
        Ok(None)
    }
}
