//! The grid of charges, summed in integers so that the order of the atoms changes no bit.
//!
//! 32 bits hold a liquid, and shared memory has fast atomics only for those. If charges pile up so that a sum might
//! have wrapped, the plan moves to a 64-bit grid with the same units. That is slower, and gives the same sums.

use molkern_core::Result;
use molkern_core::backend::Outcome;
use molkern_core::pme::units_per_charge;

use crate::gpu::{Address, Buffer, Gpu};

const WHAT: &str = "the PME grid";
/// Four of the largest charges. A sum that wrapped reads as more, unless it is 28 or more, which the binning rules out.
pub const SUSPECT: u32 = 1 << 29;

pub struct Density {
    gpu: Gpu,
    /// Both are zero between evaluations.
    narrow: Buffer<i32>,
    wide: Option<Buffer<i64>>,
    alarm: Buffer<u32>,
    pub units_per_charge: f32,
}

impl Density {
    pub fn new(gpu: &Gpu, points: usize) -> Result<Self> {
        let narrow = gpu.zeros(points, WHAT)?;
        Ok(Self { gpu: gpu.clone(), narrow, wide: None, alarm: gpu.report()?, units_per_charge: 1.0 })
    }

    pub fn scale_for(&mut self, charges: &[f32]) {
        self.units_per_charge = units_per_charge(charges);
    }

    /// The 32-bit grid, and the 64-bit one or null.
    pub fn addresses(&self) -> [Address; 2] {
        [self.narrow.address(), self.wide.as_ref().map_or(0, Buffer::address)]
    }

    /// The word that a kernel sets if a 32-bit sum is suspect.
    pub fn alarm(&self) -> Address {
        self.alarm.address()
    }

    pub fn is_wide(&self) -> bool {
        self.wide.is_some()
    }

    /// The sums in e, after a spread that nothing has transformed.
    pub fn read(&self) -> Result<Vec<f64>> {
        let sums = match &self.wide {
            Some(wide) => wide.to_vec()?,
            None => self.narrow.to_vec()?.into_iter().map(i64::from).collect(),
        };
        Ok(sums.into_iter().map(|sum| sum as f64 / f64::from(self.units_per_charge)).collect())
    }

    pub fn settle(&mut self) -> Result<Outcome> {
        if self.alarm.first()? == 0 {
            return Ok(Outcome::Done);
        }
        self.alarm.clear()?;
        self.wide = Some(self.gpu.zeros(self.narrow.len(), WHAT)?);
        Ok(Outcome::Retry)
    }

    pub fn clear(&mut self) -> Result<()> {
        self.wide = None;
        self.alarm.clear()?;
        self.narrow.clear()
    }
}
