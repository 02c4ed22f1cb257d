//! Tabulated potentials, as kernels read them. `kernels/shared/nonbonded/table.cuh` has the same operations.
//!
//! A tabulated pair of types has ([`MARK`], the number of its first row) in place of its Lennard-Jones coefficients.
//! That row is a header: (scale, offset, last, start²). At t = r·scale + offset, the interval is the whole number k
//! nearest to t, from 0 to `last`. The rows that follow are the intervals' cubics in t − k, lowest power first.

use super::PairTerm;
use crate::{Error, Result, TabulatedPotential};

/// No Lennard-Jones coefficient is this large.
pub const MARK: f32 = f32::MAX;
/// In the sum with this, the last bit of an f32 is one.
pub const ROUNDER: f32 = (3 << 22) as f32;
/// An f32 holds the number of each row.
const MAX_ROWS: usize = 1 << 24;
/// In kcal/mol. A table whose last energy is smaller has ended.
const NO_ENERGY: f64 = 1e-9;

/// A header or a cubic.
pub type Row = [f32; 4];

/// Adds a table's rows, and returns what stands for it among the Lennard-Jones coefficients.
pub fn append(rows: &mut Vec<Row>, table: &TabulatedPotential, types: [usize; 2], cutoff: f64) -> Result<[f32; 2]> {
    let (energies, spacing, first) = (table.energies(), table.spacing(), rows.len());
    let (ends_early, last_energy) = (table.end() < cutoff * (1.0 - 1e-9), energies[energies.len() - 1]);
    if ends_early && last_energy.abs() > NO_ENERGY {
        let end = format!("ends at {} Å with an energy of {last_energy:e}", table.end());
        let reason = format!("that of types {types:?} {end}, but must reach the cutoff of {cutoff} Å or end at zero");
        return Err(Error::invalid("tabulated potential", reason));
    }
    if first + energies.len() + 1 > MAX_ROWS {
        return Err(Error::invalid("tabulated potential", format!("together they have over {MAX_ROWS} points")));
    }
    let last = energies.len() - if ends_early { 1 } else { 2 };
    let header = [1.0 / spacing, -table.start() / spacing - 0.5, last as f64, table.start() * table.start()];
    rows.push(header.map(|value| value as f32));
    for (u, f) in energies.windows(2).zip(table.forces().windows(2)) {
        let (rise, mean_slope, bend) = (u[1] - u[0], -0.5 * spacing * (f[0] + f[1]), -0.5 * spacing * (f[1] - f[0]));
        let cubic = 2.0 * (mean_slope - rise);
        rows.push([0.5 * (u[0] + u[1]) - 0.25 * bend, rise - 0.25 * cubic, bend, cubic].map(|value| value as f32));
    }
    rows.extend(ends_early.then_some([0.0; 4]));
    Ok([MARK, first as f32])
}

/// One pair inside the cutoff. Below the table's start the force is infinite, which fails the evaluation.
#[inline(always)]
pub fn tabulated(rows: &[Row], first: f32, r2: f32, inv_r: f32) -> PairTerm<f32> {
    let [scale, offset, last, start2] = rows[first as usize];
    let t = (r2 * inv_r).mul_add(scale, offset);
    let interval = (t + ROUNDER - ROUNDER).max(0.0).min(last);
    let ([c0, c1, c2, c3], u) = (rows[first as usize + 1 + interval as usize], t - interval);
    let fall = (c3 * -3.0).mul_add(u, c2 * -2.0).mul_add(u, -c1);
    PairTerm {
        force_over_r: if r2 < start2 { f32::INFINITY } else { fall * (scale * inv_r) },
        energy: c3.mul_add(u, c2).mul_add(u, c1).mul_add(u, c0),
    }
}
