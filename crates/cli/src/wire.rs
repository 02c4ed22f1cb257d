//! Values as bytes, for other ranks. Every float keeps its bits.

use anyhow::{Context, Result};
use molkern::{DuDlambda, Energy, Grid};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What can go to another thread or rank.
pub trait Portable: Serialize + DeserializeOwned + Send {}

impl<T: Serialize + DeserializeOwned + Send> Portable for T {}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).context("cannot encode a message for another rank")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).context("a message from another rank makes no sense; all must run the same molkern")
}

/// The length that [`encode`] would give.
pub fn size(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default()).unwrap_or(0)
}

/// Makes a module for `#[serde(with)]`, for a struct of floats that only the library can construct.
macro_rules! floats {
    ($module:ident, $type:ty, $($field:ident),*) => {
        pub mod $module {
            use super::*;

            const _: () = assert!(size_of::<$type>() == 8 * [$(stringify!($field)),*].len(), "a field is not listed");

            pub fn serialize<S: Serializer>(value: &$type, serializer: S) -> Result<S::Ok, S::Error> {
                [$(value.$field),*].serialize(serializer)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<$type, D::Error> {
                let mut value = <$type>::default();
                [$(value.$field),*] = Deserialize::deserialize(deserializer)?;
                Ok(value)
            }
        }
    };
}

floats!(
    energy,
    Energy,
    lj_pairs,
    lj_one_four,
    lj_tail,
    direct,
    coulomb_one_four,
    exclusion,
    reciprocal,
    self_energy,
    background
);
floats!(du_dlambda, DuDlambda, appearing_electrostatic, appearing_lj, vanishing_electrostatic, vanishing_lj);

pub mod grid {
    use super::*;

    pub fn serialize<S: Serializer>(grid: &Grid, serializer: S) -> Result<S::Ok, S::Error> {
        (grid.origin(), grid.spacing(), grid.shape()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Grid, D::Error> {
        let (origin, spacing, shape) = Deserialize::deserialize(deserializer)?;
        Grid::new(origin, spacing, shape).map_err(D::Error::custom)
    }
}
