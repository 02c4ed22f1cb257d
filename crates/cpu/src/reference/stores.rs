//! The reference's positions and sums.

use molkern_core::backend::{FrameStore, RawTotals, SumStore};
use molkern_core::fixed::{Ledger, from_fixed};
use molkern_core::tally::Tally;
use molkern_core::vector::Vector;
use molkern_core::{Cell, Result, Want};

pub struct Frame {
    pub positions: Vec<Vector>,
    pub cell: Option<Cell>,
}

impl FrameStore for Frame {
    fn set(&mut self, positions: &[Vector], cell: Option<&Cell>) -> Result<()> {
        (self.positions, self.cell) = (positions.to_vec(), cell.copied());
        Ok(())
    }

    fn positions(&self) -> Result<Vec<Vector>> {
        Ok(self.positions.clone())
    }
}

pub struct Sums {
    /// In units of 2⁻³² kcal/mol/Å.
    pub forces: Vec<[i64; 3]>,
    pub ledger: Ledger,
    pub tallies: Vec<Tally>,
    /// The energies and the virial are computed together, so that either overflows alike whichever is asked for.
    pub want: Want,
}

impl Sums {
    pub fn new(atoms: usize) -> Self {
        Self { forces: vec![[0; 3]; atoms], ledger: Ledger::default(), tallies: Vec::new(), want: Want::FORCES }
    }
}

impl SumStore for Sums {
    fn set_tallies(&mut self, count: usize) -> Result<()> {
        self.tallies.resize(count, Tally::default());
        Ok(())
    }

    fn begin(&mut self, want: Want, _timed: bool) -> Result<()> {
        self.forces.fill([0; 3]);
        self.tallies.fill(Tally::default());
        (self.ledger, self.want) = (Ledger::default(), want);
        Ok(())
    }

    fn submit(&mut self) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self) -> Result<RawTotals> {
        Ok(RawTotals { tallies: self.tallies.iter().map(Tally::value).collect(), ..self.ledger.raw_totals() })
    }

    fn read_forces(&self, forces: &mut [Vector]) -> Result<()> {
        forces.iter_mut().zip(&self.forces).for_each(|(force, sum)| *force = sum.map(from_fixed));
        Ok(())
    }
}
