//! Faults of alchemy, and of the energies by group and by atom. Each shows in every system of its kind.

use std::ops::Range;
use std::sync::Arc;

use molkern_core::Result;
use molkern_core::alchemy::State;
use molkern_core::alchemy::totals::place;
use molkern_core::backend::{ForcePlan, FrameStore, Outcome, SumStore};
use molkern_core::breakdown::BreakdownPlan;
use molkern_core::fixed::SCALE;

use crate::planted::Plan;

/// The atom that [`EnergyFault::WrongCharge`] changes.
pub const CHARGED_ATOM: usize = 0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EnergyFault {
    /// One unit too many in the vanishing partition's slope of Lennard-Jones.
    SlopeUnit,
    /// At the foreign λ alone, the soft core is 1% too deep.
    ForeignSoftCore,
    /// The grids' forces take electrostatic weights that are 1% too small.
    GridWeights,
    /// One unit too many in the Lennard-Jones of each batch's first sum.
    ShareUnit,
    /// Groups and atoms get one charge 0.1% too large.
    WrongCharge,
}

impl EnergyFault {
    pub fn change_tallies(self, tallies: &mut [f64]) {
        if let (Self::SlopeUnit, Some(slope)) = (self, tallies.get_mut(place::LJ_SLOPE + 1)) {
            *slope += 1.0 / SCALE;
        }
    }

    pub fn changed_states(self, states: &[State]) -> Arc<[State]> {
        let mut states = states.to_vec();
        match self {
            Self::ForeignSoftCore => states[1..].iter_mut().flatten().for_each(|weights| weights.shift *= 1.01),
            Self::GridWeights => states.iter_mut().flatten().for_each(|weights| weights.electrostatic *= 0.99),
            _ => {}
        }
        states.into()
    }
}

/// It has [`EnergyFault::ShareUnit`] if its plan has a fault.
pub struct Breakdown {
    pub plan: Plan<dyn BreakdownPlan>,
    pub sums: Vec<[i64; 2]>,
}

impl ForcePlan for Breakdown {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.plan.set_charges(charges)
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        self.plan.enqueue(frame, sums)
    }

    fn settle(&mut self) -> Result<Outcome> {
        self.plan.settle()
    }
}

impl BreakdownPlan for Breakdown {
    fn set_sources(&mut self, sources: Range<usize>) {
        self.plan.inner.set_sources(sources);
    }

    fn sums(&mut self) -> Result<&[[i64; 2]]> {
        self.sums = self.plan.inner.sums()?.to_vec();
        self.sums[0][0] += i64::from(self.plan.fault.is_some());
        Ok(&self.sums)
    }
}
