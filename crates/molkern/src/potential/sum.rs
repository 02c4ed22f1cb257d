//! The sum of frames' potentials. Its bits depend on their order, but not on which plan solved each.

use std::array::from_fn;

use molkern_core::vector::Matrix;
use molkern_cpu::{check_room, filled};

use super::layout::Layout;
use super::open::Region;
use super::table::Table;
use super::{PotentialMap, PotentialSettings, WHAT};
use crate::{Cell, Error, NUMERICS_VERSION, Precision, Result};

/// One frame's potential.
pub struct SolvedFrame {
    /// On the PME mesh.
    pub mesh: Vec<f32>,
    /// At the nodes of an open system's region, without the Coulomb constant.
    pub direct: Vec<f64>,
    /// The cell that it was solved in.
    pub cell: Matrix,
}

/// The frames so far.
pub struct PotentialSum {
    pub(super) layout: Layout,
    pub(super) settings: PotentialSettings,
    frames: usize,
    coefficients: Table,
    direct_sums: Table,
    /// The sum of the cells' differences from the planned one, so that a constant cell keeps its bits.
    cell_changes: Matrix,
}

impl PotentialSum {
    pub(super) fn new(layout: Layout, settings: PotentialSettings) -> Result<Self> {
        let coefficients = Table { shape: layout.mesh, entries: filled(layout.mesh.iter().product(), 0.0, WHAT)? };
        Ok(Self {
            layout,
            settings,
            frames: 0,
            coefficients,
            direct_sums: Region::table(),
            cell_changes: [[0.0; 3]; 3],
        })
    }

    pub(super) fn clear(&mut self) {
        self.coefficients.entries.fill(0.0);
        self.direct_sums.entries.fill(0.0);
        (self.frames, self.cell_changes) = (0, [[0.0; 3]; 3]);
    }

    /// Adds the next frame.
    pub fn add(&mut self, SolvedFrame { mesh, direct, cell }: &SolvedFrame) {
        self.coefficients.entries.iter_mut().zip(mesh).for_each(|(sum, &value)| *sum += f64::from(value));
        self.direct_sums.entries.iter_mut().zip(direct).for_each(|(sum, value)| *sum += value);
        let planned = self.layout.cell.vectors();
        self.cell_changes = from_fn(|row| from_fn(|k| self.cell_changes[row][k] + (cell[row][k] - planned[row][k])));
        self.frames += 1;
    }

    /// Fails if there are no frames.
    pub fn mean(&self) -> Result<PotentialMap> {
        if self.frames == 0 {
            return Err(Error::invalid("frames", "none has been added"));
        }
        let (count, planned) = (self.frames as f64, self.layout.cell.vectors());
        check_room(size_of_val(&self.coefficients.entries[..]) as u64, WHAT)?;
        let mut entries = filled(self.coefficients.entries.len(), 0.0, WHAT)?;
        entries.iter_mut().zip(&self.coefficients.entries).for_each(|(mean, sum)| *mean = sum / count);
        let mut map = PotentialMap {
            layout: self.layout,
            cell: Cell::new(from_fn(|row| from_fn(|k| planned[row][k] + self.cell_changes[row][k] / count)))?,
            coefficients: Table { shape: self.layout.mesh, entries },
            correction: Region::table(),
            frames: self.frames,
            numerics_version: (self.settings.precision == Precision::Exact).then_some(NUMERICS_VERSION),
        };
        if let Some(region) = &self.layout.region {
            for (entry, sum) in self.direct_sums.entries.iter().enumerate() {
                let direct = self.settings.coulomb_constant * sum / count;
                map.correction.entries[entry] = direct - map.periodic_at(region.node(entry));
            }
        }
        Ok(map)
    }
}
