//! The checks of maps of the smoothed potential.

use molkern::{Cell, Device, PotentialMap, PotentialSettings, Precision, Result};
use molkern_core::vector::Vector;

use super::compare::same_values;
use super::expected::reference;
use crate::checks::{Checks, Finding, attempt};
use crate::oracle::smoothed_potential;
use crate::random::Random;
use crate::{Algorithm, Digest};

/// Of the largest value.
const TOLERANCE: f64 = 1e-5;
/// The oracle takes one point in so many.
const STRIDE: usize = 37;
/// They hold the atoms, and are those of the open system's grid.
const CORNERS: [Vector; 2] = [[100.0, -7.0, 3.0], [119.0, 7.0, 24.0]];

/// Charges that do not add up to zero.
struct Cloud {
    name: &'static str,
    charges: Vec<f64>,
    positions: Vec<Vector>,
    cell: Option<Cell>,
}

struct Potential {
    cloud: Cloud,
    reference: Vec<f64>,
    oracle: Vec<f64>,
}

pub fn prepare_periodic() -> Result<Box<dyn Algorithm>> {
    prepare("map", Some(Cell::from_lengths_and_angles([29.5, 24.7, 32.2], [75.0, 100.0, 115.0])?))
}

pub fn prepare_open() -> Result<Box<dyn Algorithm>> {
    prepare("map_open", None)
}

fn prepare(name: &'static str, cell: Option<Cell>) -> Result<Box<dyn Algorithm>> {
    let mut random = Random::new(71);
    let charges = (0..40).map(|_| random.between(-0.7, 0.9)).collect();
    let positions = (0..40).map(|_| [0, 1, 2].map(|k| random.between(CORNERS[0][k], CORNERS[1][k]))).collect();
    let cloud = Cloud { name, charges, positions, cell };
    let map = cloud.map(&reference(), Precision::Exact)?;
    let exact = smoothed_potential(&cloud.charges, &cloud.positions, cell.as_ref(), PotentialSettings::DEFAULT_ALPHA);
    let oracle = (0..map.grid().points()).step_by(STRIDE).map(|at| map.grid().position(at)).map(exact).collect();
    Ok(Box::new(Potential { cloud, reference: values_of(&map)?, oracle }))
}

fn values_of(map: &PotentialMap) -> Result<Vec<f64>> {
    Ok(map.values()?.into_iter().map(f64::from).collect())
}

impl Cloud {
    fn map(&self, device: &Device, precision: Precision) -> Result<PotentialMap> {
        let settings = PotentialSettings::new().spacing(if self.cell.is_some() { 2.0 } else { 1.0 }).padding(0.0);
        let mut plan =
            device.plan_potential(&self.charges, &CORNERS, self.cell.as_ref(), &settings.precision(precision))?;
        plan.add(&self.positions, self.cell.as_ref())?;
        plan.result()
    }
}

impl Potential {
    fn near_oracle(&self, values: &[f64]) -> Finding {
        let (largest, mut worst) = (self.reference.iter().fold(0.0, |most: f64, value| most.max(value.abs())), 0.0f64);
        for (at, expected) in (0..).step_by(STRIDE).zip(&self.oracle) {
            let error = (values[at] - expected).abs() / largest;
            if error.is_nan() || error > TOLERANCE {
                return Err(format!("point {at} is {:e}, but should be {expected:e}", values[at]));
            }
            worst = worst.max(error);
        }
        Ok(format!("within {worst:.1e} of the largest value"))
    }
}

impl Algorithm for Potential {
    fn check_reference(&self, checks: &mut Checks) {
        checks.about(self.cloud.name, Precision::Exact);
        checks.add("oracle", &[], || self.near_oracle(&self.reference));
    }

    fn check_device(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        checks.about(self.cloud.name, precision);
        let got = attempt(|| self.cloud.map(device, precision).and_then(|map| values_of(&map)));
        if precision == Precision::Exact {
            let same_bits = || same_values(got.as_ref()?, &self.reference, |at| format!("point {at}"));
            checks.add("whole", &[], || same_bits().map(|()| "the same bits".into()));
        }
        checks.add("oracle", &["whole"], || self.near_oracle(got.as_ref()?));
    }

    fn digests(&self) -> Vec<Digest> {
        vec![Digest::new(self.cloud.name, self.reference.iter().copied())]
    }
}
