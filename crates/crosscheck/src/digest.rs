//! Short names for the bits of the reference's results. `digests.txt` pins them.

use molkern::NUMERICS_VERSION;
use sha2::{Digest as _, Sha256};

use crate::checks::Finding;

const PINNED: &str = include_str!("digests.txt");

/// Stands for every bit of one system's results.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Digest {
    /// The built-in system.
    pub system: &'static str,
    /// The first 16 hexadecimal digits of the SHA-256 of the results, as little-endian f64.
    pub value: String,
}

impl Digest {
    pub(crate) fn new(system: &'static str, results: impl Iterator<Item = f64>) -> Self {
        let hash = results.fold(Sha256::new(), |hash, value| hash.chain_update(value.to_le_bytes())).finalize();
        Self { system, value: hash[..8].iter().map(|byte| format!("{byte:02x}")).collect() }
    }

    /// Its line of `digests.txt`.
    pub fn line(&self) -> String {
        self.key() + &self.value
    }

    fn key(&self) -> String {
        format!("{NUMERICS_VERSION} {} ", self.system)
    }

    pub(crate) fn compare_with_pinned(&self) -> Finding {
        match PINNED.lines().find_map(|line| line.strip_prefix(&self.key())) {
            Some(pinned) if pinned == self.value => Ok(format!("{pinned}, as pinned")),
            pinned => Err(format!(
                "the reference gives {}, but numerics version {NUMERICS_VERSION} pins {}. Either this machine computes \
                 differently, or the arithmetic was changed, and changed bits need a new NUMERICS_VERSION",
                self.value,
                pinned.unwrap_or("nothing"),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_counts_and_another_result_fails() {
        let [one, next] = [1.0, 1f64.next_up()].map(|last| Digest::new("salt_water", [2.0, last].into_iter()));
        assert_ne!(one, next);
        assert!(one.compare_with_pinned().unwrap_err().contains("need a new NUMERICS_VERSION"));
    }
}
