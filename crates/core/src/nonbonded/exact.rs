//! What `exact` pair forces add to the formulas. `kernels/shared/nonbonded/exact.cuh` has the same operations.

/// A pair's force is rounded to 2⁻²⁰ kcal/mol/Å. That costs less than the lattice does, and ordinary forces still add up
/// in 32 bits.
pub const FORCE_BITS: u32 = 20;
/// Those units per kcal/mol/Å.
pub const FORCE_SCALE: f32 = (1 << FORCE_BITS) as f32;

/// Half of x's bits, taken from this, are a float near 0.79/√x.
pub const ROOT_GUESS: u32 = 0x5f0b_3892;
/// With it, one step of three operations brings that guess within 9e-4 of 1/√x.
pub const ROOT_STEP: f32 = 1.890_990_1;

/// 1/√x to a relative error of 9e-8, from operations that every processor rounds alike. It is 4e19 for zero.
#[inline(always)]
pub fn inverse_root(x: f32) -> f32 {
    let guess = f32::from_bits(ROOT_GUESS.wrapping_sub(x.to_bits() >> 1));
    let rough = guess * (-(x * guess)).mul_add(guess, ROOT_STEP);
    // 1/√(1 − e) = 1 + e/2 + 3e²/8 + …
    let e = (-(x * rough)).mul_add(rough, 1.0);
    (rough * e).mul_add(e.mul_add(0.375, 0.5), rough)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The error repeats with every factor of four.
    #[test]
    fn the_inverse_root_keeps_its_bound_and_is_unbiased() {
        let (bits, mut sum) = (1f32.to_bits()..4f32.to_bits(), 0.0);
        for x in bits.clone().map(f32::from_bits) {
            let (got, expected) = (f64::from(inverse_root(x)), 1.0 / f64::from(x).sqrt());
            assert!((got / expected - 1.0).abs() < 9e-8, "{x}");
            sum += got / expected - 1.0;
        }
        assert!((sum / bits.len() as f64).abs() < 1e-9, "{sum}");
    }
}
