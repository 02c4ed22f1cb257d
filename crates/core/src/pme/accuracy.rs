//! Derives α and the grid from a tolerance.
//!
//! At order 5 both follow OpenMM's documented rules, so equal tolerances mean equal work. Another order gets the
//! spacing at which its estimated error equals that of order 5.

use std::f64::consts::PI;

use crate::{Cell, Error, Result};

/// The most points along one axis: a line must fit twice in a GPU block's shared memory.
pub const MAX_GRID_SIZE: usize = 2048;
/// The most points in all: kernels index the grid with 32 bits.
pub const MAX_GRID_POINTS: usize = 1 << 30;

/// The α at which the direct sum's error is about `tolerance`.
pub fn alpha_for(cutoff: f64, tolerance: f64) -> f64 {
    (-libm::log(2.0 * tolerance)).sqrt() / cutoff
}

/// The smallest valid grid whose error is within `tolerance`.
pub fn grid_for(cell: &Cell, alpha: f64, order: usize, tolerance: f64) -> Result<[usize; 3]> {
    let spacing = spacing_times_alpha(order, tolerance) / alpha;
    let points = |length: f64| {
        let usual = length / spacing;
        let floor = if order % 2 == 1 { length * alpha * points_against_odd_orders(usual, tolerance) } else { 0.0 };
        usual.max(floor).ceil().max(order as f64)
    };
    let needed = cell.lengths().map(points);
    if needed.iter().any(|&size| size > MAX_GRID_SIZE as f64) {
        let reason = format!(
            "this cell and tolerance need {needed:?} points, above the limit of {MAX_GRID_SIZE} per axis; \
             use a longer cutoff, a looser tolerance or no cell"
        );
        return Err(Error::invalid("PME grid", reason));
    }
    Ok(needed.map(|size| next_valid_size(size as usize)))
}

/// The points per 1/α that an odd order needs along an axis of about `size` points. It binds only on coarse, long grids.
///
/// An odd spline's modulus vanishes at half the grid, so the waves beside it are magnified by the size squared. Measured
/// on water, they add an error of 1e-4·size²·exp(−(π/2αh)²); this keeps that to half of the tolerance.
fn points_against_odd_orders(size: f64, tolerance: f64) -> f64 {
    libm::log(size * size / (5000.0 * tolerance)).max(0.0).sqrt() * 2.0 / PI
}

/// Fails on a grid that some backend could not transform.
pub fn check_grid(grid: [usize; 3], order: usize) -> Result<()> {
    let refuse = |reason: String| Err(Error::invalid("PME grid", reason));
    for size in grid {
        if size < order {
            return refuse(format!("the size {size} is smaller than the order, {order}"));
        } else if size > MAX_GRID_SIZE {
            return refuse(format!("the size {size} is above the limit of {MAX_GRID_SIZE}"));
        } else if next_valid_size(size) != size {
            let next = next_valid_size(size);
            return refuse(format!("the size {size} has a prime factor above 7; the next valid size is {next}"));
        }
    }
    if grid.iter().map(|&size| size as u64).product::<u64>() > MAX_GRID_POINTS as u64 {
        return refuse(format!("{grid:?} has more than the limit of {MAX_GRID_POINTS} points"));
    }
    Ok(())
}

/// The least size from `size` on with no prime factor above 7, or else [`MAX_GRID_SIZE`].
pub fn next_valid_size(size: usize) -> usize {
    let without = |mut rest: usize, prime: usize| {
        while rest.is_multiple_of(prime) {
            rest /= prime;
        }
        rest
    };
    (size..MAX_GRID_SIZE).find(|&size| [2, 3, 5, 7].into_iter().fold(size, without) == 1).unwrap_or(MAX_GRID_SIZE)
}

fn spacing_times_alpha(order: usize, tolerance: f64) -> f64 {
    let at_order_five = 1.5 * libm::pow(tolerance, 0.2);
    if order == 5 {
        return at_order_five;
    }
    let target = squared_mesh_error(5, at_order_five);
    let (mut fine, mut coarse) = (0.0, 2.0);
    for _ in 0..30 {
        let middle = 0.5 * (fine + coarse);
        if squared_mesh_error(order, middle) < target { fine = middle } else { coarse = middle }
    }
    fine
}

/// The mean squared force error along one axis, up to a constant, for uncorrelated charges and α = 1.
///
/// A wave k leaks into its first alias with the amplitude (k/(2π/h − k))^order, and the gradient takes back one power.
fn squared_mesh_error(order: usize, spacing: f64) -> f64 {
    let term = |k: f64| {
        let leak = if k < PI / spacing { k / (2.0 * PI / spacing - k) } else { 1.0 };
        libm::exp(-0.5 * k * k) * libm::pow(leak, 2.0 * (order - 1) as f64)
    };
    (1..120).map(|step| term(0.1 * f64::from(step))).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_five_gives_the_grids_of_openmm() {
        let cell = Cell::orthorhombic([62.23; 3]).unwrap();
        assert_eq!(grid_for(&cell, alpha_for(9.0, 5e-4), 5, 5e-4).unwrap(), [56; 3]);
        assert_eq!(grid_for(&cell, alpha_for(12.0, 5e-4), 5, 5e-4).unwrap(), [42; 3]);
    }

    #[test]
    fn odd_orders_get_finer_grids_along_long_axes() {
        let cell = Cell::orthorhombic([130.0, 130.0, 1300.0]).unwrap();
        let [short, _, long] = grid_for(&cell, alpha_for(9.0, 5e-3), 7, 5e-3).unwrap();
        assert!(long > 11 * short, "{short} {long}");
    }

    #[test]
    fn higher_orders_get_coarser_grids() {
        let spacings: Vec<f64> = (4..=8).map(|order| spacing_times_alpha(order, 1e-5)).collect();
        assert!(spacings.is_sorted(), "{spacings:?}");
    }
}
