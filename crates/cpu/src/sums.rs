//! The fixed-point forces that plans add to, in the caller's atom order, and the totals beside them.

use std::sync::Arc;
use std::time::Instant;

use molkern_core::backend::{Integers, Overflow, RawTotals, Stage, SumStore};
use molkern_core::fixed::{Ledger, SCALE, TENSOR_ELEMENTS, TOTAL_EXTRA_BITS, Term, add_units, from_fixed};
use molkern_core::tally::Tally;
use molkern_core::vector::Vector;
use molkern_core::{Result, Want};
use rayon::prelude::*;

use crate::frame::COPY_CHUNK;
use crate::host::Host;
use crate::memory::{Account, filled, held};

pub struct Sums {
    pub want: Want,
    /// What the `fast` pair kernel adds up in floats, in a fixed order.
    pub totals: RawTotals,
    /// What is added up in integers.
    pub ledger: Ledger,
    pub tallies: Vec<Tally>,
    forces: Vec<[i64; 3]>,
    /// Whether `forces` still holds an earlier evaluation. The first plan clears each chunk as it gets there.
    stale: bool,
    /// When the current stage began, if stages are timed.
    clock: Option<Instant>,
    pub host: Arc<Host>,
    _account: Account,
}

/// The forces of consecutive atoms, which one task adds to.
pub struct ForceChunk<'a> {
    /// The index of the chunk.
    pub index: usize,
    /// Its first atom.
    pub first: usize,
    /// This task's own, which joins the others afterwards.
    pub ledger: Ledger,
    forces: &'a mut [[i64; 3]],
}

impl ForceChunk<'_> {
    pub fn atoms(&self) -> usize {
        self.forces.len()
    }

    /// Adds to the force of atom `first + offset`.
    #[inline(always)]
    pub fn add(&mut self, offset: usize, force: Vector) {
        self.ledger.add_force(&mut self.forces[offset], self.first + offset, force);
    }

    /// The same for a force that has been weighed and rounded already.
    #[inline(always)]
    pub fn add_units(&mut self, offset: usize, units: [i64; 3]) {
        add_units(&mut self.forces[offset], units);
    }
}

impl Sums {
    pub fn new(host: &Arc<Host>, atoms: usize) -> Result<Self> {
        let forces = filled(atoms, [0; 3], "forces")?;
        Ok(Self {
            want: Want::FORCES,
            totals: RawTotals::default(),
            stale: false,
            ledger: Ledger::default(),
            tallies: Vec::new(),
            clock: None,
            host: host.clone(),
            _account: host.ledger.open(held(&forces)),
            forces,
        })
    }

    /// Runs `add` on every chunk of `atoms` atoms in parallel.
    pub fn add_forces(&mut self, atoms: usize, add: impl Fn(&mut ForceChunk) + Sync) {
        let stale = std::mem::take(&mut self.stale);
        let chunks = self.forces.par_chunks_mut(atoms).enumerate().map(|(index, forces)| {
            if stale {
                forces.as_flattened_mut().fill(0);
            }
            let mut chunk = ForceChunk { index, first: index * atoms, forces, ledger: Ledger::default() };
            add(&mut chunk);
            chunk.ledger
        });
        chunks.collect::<Vec<_>>().iter().for_each(|ledger| self.ledger.merge(ledger));
    }

    /// The sums in the caller's order, for a few scattered forces. They come after some [`Self::add_forces`].
    pub fn scattered(&mut self) -> (&mut [[i64; 3]], &mut Ledger) {
        debug_assert!(!self.stale);
        (&mut self.forces, &mut self.ledger)
    }

    /// Whether the energy or the virial is asked for. What goes through the ledger computes both or neither.
    pub fn has_totals(&self) -> bool {
        self.want.has_totals()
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

impl SumStore for Sums {
    fn set_tallies(&mut self, count: usize) -> Result<()> {
        self.tallies.resize(count, Tally::default());
        Ok(())
    }

    fn begin(&mut self, want: Want, timed: bool) -> Result<()> {
        (self.want, self.totals, self.stale, self.ledger) = (want, RawTotals::default(), true, Ledger::default());
        self.tallies.fill(Tally::default());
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
        let (mut totals, floats) = (self.ledger.raw_totals(), &self.totals);
        totals.energy.lj_pairs += floats.energy.lj_pairs;
        totals.energy.direct += floats.energy.direct;
        totals.virial.iter_mut().zip(floats.virial).for_each(|(sum, part)| *sum += part);
        (totals.times, totals.tallies) = (floats.times.clone(), self.tallies.iter().map(Tally::value).collect());
        if !(totals.energy.total().is_finite() && totals.virial.iter().all(|element| element.is_finite())) {
            totals.overflow.get_or_insert(Overflow { atom: self.ledger.worst_atom() });
        }
        Ok(totals)
    }

    fn read_integers(&self, forces: &mut [[i64; 3]]) -> Result<Integers> {
        forces.copy_from_slice(&self.forces);
        let (mut ledger, RawTotals { energy, virial, .. }) = (self.ledger, &self.totals);
        let energies = [(Term::LjPairs as usize, energy.lj_pairs), (Term::Direct as usize, energy.direct)];
        for (word, value) in virial.iter().copied().enumerate().chain(energies) {
            let units = (value * SCALE * f64::from(1 << TOTAL_EXTRA_BITS)) as i128;
            ledger.totals[word] = ledger.totals[word].wrapping_add(units);
        }
        Ok(Integers { ledger, tallies: self.tallies.clone() })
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
