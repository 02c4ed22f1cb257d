//! The reference's one-dimensional transform, against rustfft in f64.

use molkern::{Precision, Result};
use molkern_cpu::reference::Fft;
use rustfft::FftPlannerScalar;
use rustfft::num_complex::Complex64;

use crate::Algorithm;
use crate::checks::Checks;
use crate::random::Random;

const LONGEST: usize = 2048;
/// Relative RMS: four units in the last place of an f32.
const TOLERANCE: f64 = 5e-7;

struct Lines;

pub fn prepare() -> Result<Box<dyn Algorithm>> {
    Ok(Box::new(Lines))
}

fn has_small_factors(length: usize) -> bool {
    length == 1
        || [2, 3, 5, 7].iter().find(|&&p| length.is_multiple_of(p)).is_some_and(|p| has_small_factors(length / p))
}

fn error_at(length: usize, planner: &mut FftPlannerScalar<f64>) -> f64 {
    let mut random = Random::new(length as u64);
    let line: Vec<[f32; 2]> = (0..length).map(|_| [(); 2].map(|()| random.between(-1.0, 1.0) as f32)).collect();
    let widened = |line: &[[f32; 2]]| line.iter().map(|&[re, im]| Complex64::new(re.into(), im.into())).collect();
    let [got, mut expected]: [Vec<_>; 2] = [&Fft::new(length).of_pairs(&line)[..], &line].map(widened);
    planner.plan_fft_forward(length).process(&mut expected);
    let squared_error: f64 = got.iter().zip(&expected).map(|(got, expected)| (got - expected).norm_sqr()).sum();
    (squared_error / expected.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt()
}

impl Algorithm for Lines {
    fn check_reference(&self, checks: &mut Checks) {
        checks.about("fft", Precision::Exact);
        checks.add("rustfft", &[], || {
            let (mut planner, mut worst, mut lengths) = (FftPlannerScalar::new(), 0f64, 0);
            for length in (1..=LONGEST).filter(|&length| has_small_factors(length)) {
                let error = error_at(length, &mut planner);
                if error.is_nan() || error > TOLERANCE {
                    return Err(format!("length {length} is off by {error:.1e}, where {TOLERANCE:e} is allowed"));
                }
                (worst, lengths) = (worst.max(error), lengths + 1);
            }
            Ok(format!("{lengths} lengths up to {LONGEST}, within {worst:.1e}"))
        });
    }
}
