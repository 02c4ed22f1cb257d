//! The spread and the gather on a part of the grid.

use std::sync::Arc;

use molkern_core::alchemy::{Partitions, State};
use molkern_core::backend::{FrameStore, Integers, SumStore};
use molkern_core::pme::parts::{PatchPlan, PatchSpec};
use molkern_core::vector::Vector;
use molkern_core::{Cell, Result, Want};

use super::mesh::Mesh;
use super::{WHAT, cell_of};
use crate::frame::Frame;
use crate::host::Host;
use crate::memory::{Account, filled, held};
use crate::sums::Sums;

pub struct Patch {
    mesh: Mesh,
    partitions: Option<Arc<Partitions>>,
    /// The members and the weight of each layer of the last spread.
    layers: Vec<(u32, f64)>,
    frame: Frame,
    sums: Sums,
    density: Vec<i64>,
    host: Arc<Host>,
    account: Account,
}

impl Patch {
    pub fn new(host: &Arc<Host>, spec: &PatchSpec) -> Result<Self> {
        let (atoms, points) = (spec.charges.len(), spec.layers() * spec.region.points());
        let mut mesh = Mesh::new(host.level, &spec.pme, spec.region, atoms, 8 * points as u64)?;
        (mesh.charges, mesh.units) = (spec.charges.clone(), spec.units_per_charge);
        Ok(Self {
            mesh,
            partitions: spec.partitions.clone(),
            layers: Vec::new(),
            frame: Frame::new(host, atoms)?,
            sums: Sums::new(host, atoms)?,
            density: filled(points, 0, WHAT)?,
            host: host.clone(),
            account: host.ledger.open(0),
        })
    }

    fn choose(&mut self, members: u32) -> Result<()> {
        let (positions, cell) = (&self.frame.positions, cell_of(&self.frame)?);
        match &self.partitions {
            Some(all) => self.mesh.choose(positions, cell, Some(&|atom| members >> all.labels[atom] & 1 != 0)),
            None => self.mesh.choose(positions, cell, None),
        }
        Ok(())
    }

    fn spread_layers(&mut self) -> Result<()> {
        let points: usize = self.mesh.layout.grid.iter().product();
        for layer in 0..self.layers.len() {
            self.choose(self.layers[layer].0)?;
            self.mesh.spread().copy_to(&mut self.density[layer * points..][..points]);
        }
        Ok(())
    }

    fn gather_layers(&mut self, potential: &[f32]) -> Result<()> {
        let [size_a, size_b, size_c] = self.mesh.layout.grid;
        // The atoms of the last layer are still chosen.
        for (layer, (members, weight)) in self.layers.clone().into_iter().enumerate().rev() {
            if weight != 0.0 {
                if layer + 1 < self.layers.len() {
                    self.choose(members)?;
                }
                let row_at = |a, b| &potential[((layer * size_a + a) * size_b + b) * size_c..][..size_c];
                self.mesh.gather(cell_of(&self.frame)?, weight, &row_at, &mut self.sums)?;
            }
        }
        Ok(())
    }
}

impl PatchPlan for Patch {
    fn spread(&mut self, positions: &[Vector], cell: &Cell, state: &State, want: Want) -> Result<()> {
        self.frame.set(positions, Some(cell))?;
        self.layers = self.partitions.as_ref().map_or(vec![(1, 1.0)], |all| all.layers(state, want.has_totals()));
        self.host.clone().run(|| self.spread_layers())
    }

    fn density(&mut self) -> Result<&[i64]> {
        Ok(&self.density)
    }

    fn gather(&mut self, potential: &[f32], forces: &mut [[i64; 3]]) -> Result<Integers> {
        self.sums.begin(Want::FORCES, false)?;
        self.host.clone().run(|| self.gather_layers(potential))?;
        self.account.set(self.mesh.bytes() + held(&self.density));
        self.sums.submit()?;
        self.sums.read_integers(forces)
    }
}
