//! Energies by group and by atom. What a pair gives to each of its atoms is rounded to integers before any sum.

use std::ops::Range;
use std::sync::Arc;

use molkern_core::Result;
use molkern_core::backend::{ForcePlan, FrameStore, SumStore, downcast};
use molkern_core::breakdown::{BreakdownPlan, BreakdownSpec, NO_PIECE, listed_energies, pair_energies};
use molkern_core::fixed::Ledger;
use molkern_core::lattice::{Images, squared_distance};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::pme::PmeSpec;
use molkern_core::vector::{Vector, dot, sub};

use super::clusters::for_each_pair;
use super::mesh::Mesh;
use super::{Frame, Sums};

/// What one source gives to the atoms.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub spec: &'a NonbondedSpec,
    /// Times √k.
    pub charges: &'a [f64],
    pub label: u16,
}

impl Source<'_> {
    #[inline(always)]
    pub fn has(&self, atom: usize) -> bool {
        self.spec.labels[atom] == self.label
    }

    /// Calls `add(0 or 1, values)` for each atom of a pair within the cutoff whose partner is in the source.
    #[inline(always)]
    pub fn share_pair(&self, atoms: [usize; 2], r2: f32, mut add: impl FnMut(usize, [f64; 2])) {
        for end in (0..2).filter(|end| self.has(atoms[1 - end])) {
            let [lj, unit] = pair_energies(self.spec, atoms, r2);
            add(end, [lj.into(), (self.charges[atoms[1 - end]] as f32 * unit).into()]);
        }
    }

    /// The same for a 1-4 pair or another exclusion, but `add` gets the atom itself.
    #[inline(always)]
    pub fn share_listed(
        &self,
        pair: usize,
        positions: &[Vector],
        images: &Images,
        mut add: impl FnMut(usize, [f64; 2]),
    ) {
        let [i, j] = self.spec.listed.atoms[pair].map(|atom| atom as usize);
        if self.has(i) || self.has(j) {
            let d = images.nearest_image(sub(positions[i], positions[j]));
            let [lj, unit] = listed_energies(self.spec, pair, dot(d, d));
            for (atom, partner) in [(i, j), (j, i)].into_iter().filter(|&(_, partner)| self.has(partner)) {
                add(atom, [lj, self.charges[partner] * unit]);
            }
        }
    }
}

/// Adds each atom's terms to its piece. `mesh` is empty without PME.
pub fn add_to_pieces(
    spec: &BreakdownSpec,
    (label, charges): (u16, &[f64]),
    (sums, mesh): (&[[i64; 2]], &[f32]),
    pieces: &mut [[i64; 2]],
    ledger: &mut Ledger,
) {
    pieces.fill([0; 2]);
    for (atom, &piece) in spec.piece_of.iter().enumerate().filter(|(_, piece)| **piece != NO_PIECE) {
        let (mesh, is_member) = (mesh.get(atom).copied().unwrap_or(0.0), spec.pairs.labels[atom] == label);
        let terms = spec.atom_terms(sums[atom], mesh, charges[atom], is_member);
        ledger.add_shares(&mut pieces[piece as usize], atom, terms);
    }
}

pub(super) struct Breakdown {
    spec: Arc<BreakdownSpec>,
    charges: Vec<f64>,
    sources: Range<usize>,
    pieces: Vec<[i64; 2]>,
}

impl Breakdown {
    pub fn new(spec: &Arc<BreakdownSpec>, charges: &[f64]) -> Self {
        Self {
            spec: spec.clone(),
            charges: charges.to_vec(),
            sources: 0..1,
            pieces: vec![[0; 2]; spec.batch * spec.pieces],
        }
    }
}

impl ForcePlan for Breakdown {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges = charges.to_vec();
        Ok(())
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (Frame { positions, cell }, Sums { ledger, .. }) = downcast(frame, sums)?;
        let (spec, images) = (&*self.spec.pairs, Images::new(cell.as_ref()));
        let (scaled, mut pairs) = (spec.scaled_charges(&self.charges), Vec::new());
        for_each_pair(spec, positions, &images, |atoms, d| pairs.push((atoms, squared_distance(d.map(|v| v as f32)))));
        let mesh = PmeSpec::of(&spec.settings).map(|pme| Mesh::new(&pme, &self.charges, None));
        for (layer, label) in self.sources.clone().map(|source| source as u16).enumerate() {
            let (source, mut sums) = (Source { spec, charges: &scaled, label }, vec![[0; 2]; spec.atoms()]);
            for &(atoms, r2) in &pairs {
                source
                    .share_pair(atoms, r2, |end, values| ledger.add_shares(&mut sums[atoms[end]], atoms[end], values));
            }
            for pair in 0..spec.listed.atoms.len() {
                source.share_listed(pair, positions, &images, |atom, values| {
                    ledger.add_shares(&mut sums[atom], atom, values)
                });
            }
            let potentials =
                mesh.as_ref().zip(*cell).map(|(mesh, cell)| mesh.potentials(positions, &cell, |at| source.has(at)));
            let pieces = &mut self.pieces[layer * self.spec.pieces..][..self.spec.pieces];
            add_to_pieces(&self.spec, (label, &self.charges), (&sums, &potentials.unwrap_or_default()), pieces, ledger);
        }
        Ok(())
    }
}

impl BreakdownPlan for Breakdown {
    fn set_sources(&mut self, sources: Range<usize>) {
        self.sources = sources;
    }

    fn sums(&mut self) -> Result<&[[i64; 2]]> {
        Ok(&self.pieces)
    }
}
