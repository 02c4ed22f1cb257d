//! The fixed-point forces that plans add to, in the caller's atom order, and the totals beside them.

use std::sync::Arc;
use std::time::Instant;

use molkern_core::backend::{Overflow, RawTotals, Stage, SumStore};
use molkern_core::fixed::{LARGE, MAX_LOAD, SCALE, from_fixed, load_of};
use molkern_core::vector::Vector;
use molkern_core::{Result, Want};
use rayon::prelude::*;

use crate::frame::COPY_CHUNK;
use crate::host::Host;
use crate::memory::{Account, filled, held};

pub struct Sums {
    pub want: Want,
    pub totals: RawTotals,
    forces: Vec<[i64; 3]>,
    /// Whether `forces` still holds an earlier evaluation. The first plan clears each chunk as it gets there.
    stale: bool,
    load: Load,
    /// When the current stage began, if stages are timed.
    clock: Option<Instant>,
    host: Arc<Host>,
    _account: Account,
}

/// The load of [`molkern_core::fixed`], and its largest single part.
#[derive(Default, Clone, Copy)]
struct Load {
    total: u64,
    largest: Option<(u64, usize)>,
}

impl Load {
    fn merge(&mut self, other: Self) {
        self.total = self.total.saturating_add(other.total);
        self.largest = self.largest.max(other.largest);
    }
}

/// The forces of consecutive atoms, which one task adds to.
pub struct ForceChunk<'a> {
    /// The index of the chunk.
    pub index: usize,
    /// Its first atom.
    pub first: usize,
    forces: &'a mut [[i64; 3]],
    load: Load,
}

impl ForceChunk<'_> {
    pub fn atoms(&self) -> usize {
        self.forces.len()
    }

    /// Adds to the force of atom `first + offset`.
    #[inline(always)]
    pub fn add(&mut self, offset: usize, force: Vector) {
        let ordinary = force[0].abs() + force[1].abs() + force[2].abs() < f64::from(LARGE);
        if !ordinary {
            return self.add_large(offset, force[0], force[1], force[2]);
        }
        // In the sum with this number, the last bit of an f64 is one fixed-point unit.
        const ROUNDER: f64 = (3u64 << 51) as f64 / SCALE;
        for (sum, part) in self.forces[offset].iter_mut().zip(force) {
            *sum = sum.wrapping_add((part + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64);
        }
    }

    #[cold]
    fn add_large(&mut self, offset: usize, x: f64, y: f64, z: f64) {
        let mut load = 0;
        for (sum, part) in self.forces[offset].iter_mut().zip([x, y, z]) {
            *sum = sum.wrapping_add((part * SCALE).round_ties_even() as i64);
            load = load.max(load_of(part.abs() as f32));
        }
        self.load.merge(Load { total: load, largest: Some((load, self.first + offset)) });
    }
}

impl Sums {
    pub fn new(host: &Arc<Host>, atoms: usize) -> Result<Self> {
        let forces = filled(atoms, [0; 3], "forces")?;
        Ok(Self {
            want: Want::FORCES,
            totals: RawTotals::default(),
            stale: false,
            load: Load::default(),
            clock: None,
            host: host.clone(),
            _account: host.ledger.open(held(&forces)),
            forces,
        })
    }

    /// Runs `add` on every chunk of `atoms` atoms in parallel, and returns its results in order.
    pub fn add_forces<T: Send>(&mut self, atoms: usize, add: impl Fn(&mut ForceChunk) -> T + Sync) -> Vec<T> {
        let stale = std::mem::take(&mut self.stale);
        let chunks = self.forces.par_chunks_mut(atoms).enumerate().map(|(index, forces)| {
            if stale {
                forces.fill([0; 3]);
            }
            let mut chunk = ForceChunk { index, first: index * atoms, forces, load: Load::default() };
            (add(&mut chunk), chunk.load)
        });
        let results: Vec<(T, Load)> = chunks.collect();
        results.iter().for_each(|result| self.load.merge(result.1));
        results.into_iter().map(|result| result.0).collect()
    }

    pub fn add_virial(&mut self, virial: [f64; 6]) {
        self.totals.virial.iter_mut().zip(virial).for_each(|(sum, part)| *sum += part);
    }

    /// Books the time since the last stage ended.
    pub fn end_stage(&mut self, stage: Stage) {
        if let Some(start) = &mut self.clock {
            let now = Instant::now();
            self.totals.times.push((stage, 1e6 * (now - std::mem::replace(start, now)).as_secs_f64()));
        }
    }
}

/// Adds `factor`·a⊗b to a symmetric tensor, in the order xx, yy, zz, xy, xz, yz.
#[inline(always)]
pub fn add_outer_product(tensor: &mut [f64; 6], factor: f64, a: Vector, b: Vector) {
    for (sum, (row, column)) in tensor.iter_mut().zip(TENSOR_ELEMENTS) {
        *sum += factor * a[row] * b[column];
    }
}

/// The row and the column of each element of a virial.
pub const TENSOR_ELEMENTS: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];

impl SumStore for Sums {
    fn begin(&mut self, want: Want, timed: bool) -> Result<()> {
        (self.want, self.totals, self.stale, self.load) = (want, RawTotals::default(), true, Load::default());
        self.clock = timed.then(Instant::now);
        Ok(())
    }

    fn submit(&mut self) -> Result<()> {
        if std::mem::take(&mut self.stale) {
            self.forces.fill([0; 3]);
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<RawTotals> {
        let mut totals = self.totals.clone();
        let finite = totals.energy.total().is_finite() && totals.virial.iter().all(|element| element.is_finite());
        if self.load.total >= MAX_LOAD || !finite {
            totals.overflow = Some(Overflow { atom: self.load.largest.map(|(_, atom)| atom) });
        }
        Ok(totals)
    }

    fn read_forces(&self, forces: &mut [Vector]) -> Result<()> {
        let chunks = forces.par_chunks_mut(COPY_CHUNK).zip(self.forces.par_chunks(COPY_CHUNK));
        self.host.run(|| {
            chunks.for_each(|(to, from)| {
                to.as_flattened_mut().iter_mut().zip(from.as_flattened()).for_each(|(to, &sum)| *to = from_fixed(sum));
            });
        });
        Ok(())
    }
}
