//! Energies by group and by atom, one source after another. Blocks that do not touch a source skip it.

use std::ops::Range;
use std::sync::Arc;

use molkern_core::backend::{ForcePlan, FrameStore, Stage, SumStore, downcast};
use molkern_core::breakdown::{BreakdownPlan, BreakdownSpec};
use molkern_core::fixed::Ledger;
use molkern_core::pme::PmeSpec;
use molkern_core::{Result, Want};
use rayon::prelude::*;

use super::listed::Listed;
use super::shares::{Slots, share_block};
use super::tiles::Interactions;
use super::types::LjTypes;
use super::{BlockTask, merge_appearances};
use crate::clusters::List;
use crate::clusters::halo::Offsets;
use crate::frame::Frame;
use crate::host::{Host, Scratch};
use crate::memory::{Account, filled, held, resize};
use crate::pme::Pme;
use crate::reference::breakdown::{Source, add_to_pieces};
use crate::simd::dispatch;
use crate::sums::Sums;

const WHAT: &str = "energies by atom";

pub struct Breakdown {
    spec: Arc<BreakdownSpec>,
    charges: Vec<f64>,
    /// Times √k.
    scaled_charges: Vec<f64>,
    sources: Range<usize>,
    types: LjTypes,
    list: List,
    listed: Listed,
    pme: Option<Pme>,
    /// What the source in hand gives to each slot of each block's halo, to each sorted atom, and to each atom.
    halo_sums: Vec<Vec<[i64; 2]>>,
    sorted_sums: Vec<[i64; 2]>,
    atom_sums: Vec<[i64; 2]>,
    /// Its mesh potential at each atom. It is empty without PME.
    mesh: Vec<f32>,
    pieces: Vec<[i64; 2]>,
    workspaces: Scratch<(Offsets, Vec<f32>)>,
    host: Arc<Host>,
    account: Account,
}

impl Breakdown {
    pub fn new(host: &Arc<Host>, spec: &Arc<BreakdownSpec>, charges: &[f64]) -> Result<Self> {
        let (pairs, atoms) = (&spec.pairs, charges.len());
        let (types, atom_types) = LjTypes::new(pairs)?;
        let list = List::new(host.level, pairs, atom_types, types.inert)?;
        let pme = PmeSpec::of(&pairs.settings).map(|pme| Pme::new(host, &pme, charges, None)).transpose()?;
        let mut plan = Self {
            spec: spec.clone(),
            charges: charges.to_vec(),
            scaled_charges: pairs.scaled_charges(charges),
            sources: 0..1,
            types,
            listed: Listed::new(pairs),
            halo_sums: vec![Vec::new(); list.blocks.len()],
            list,
            sorted_sums: filled(atoms, [0; 2], WHAT)?,
            atom_sums: filled(atoms, [0; 2], WHAT)?,
            mesh: filled(if pme.is_some() { atoms } else { 0 }, 0.0, WHAT)?,
            pme,
            pieces: filled(spec.batch * spec.pieces, [0; 2], WHAT)?,
            workspaces: Scratch::default(),
            host: host.clone(),
            account: host.ledger.open(0),
        };
        plan.count_memory();
        Ok(plan)
    }

    fn evaluate(&mut self, frame: &Frame, sums: &mut Sums) -> Result<()> {
        self.list.update(frame, &self.scaled_charges, sums)?;
        for (layer, label) in self.sources.clone().map(|source| source as u16).enumerate() {
            self.share_pairs(label, sums)?;
            let source = Source { spec: &self.spec.pairs, charges: &self.scaled_charges, label };
            for ledger in self.listed.add_shares(self.host.level, source, frame, &mut self.atom_sums) {
                sums.ledger.merge(&ledger);
            }
            sums.end_stage(Stage::Listed);
            if let Some(pme) = &mut self.pme {
                pme.potentials(frame, Some(&|atom| source.has(atom)), sums, &mut self.mesh)?;
            }
            let pieces = &mut self.pieces[layer * self.spec.pieces..][..self.spec.pieces];
            add_to_pieces(&self.spec, (label, &self.charges), (&self.atom_sums, &self.mesh), pieces, &mut sums.ledger);
            sums.end_stage(Stage::Reduce);
        }
        Ok(())
    }

    /// Sets the atoms' sums to what the pairs of the list give them.
    fn share_pairs(&mut self, label: u16, sums: &mut Sums) -> Result<()> {
        self.workspaces.prepare();
        let (List { sorted, images, blocks, .. }, level, want) = (&self.list, self.host.level, Want::ENERGY);
        let source = Source { spec: &self.spec.pairs, charges: &self.scaled_charges, label };
        let interactions = &Interactions::new(source.spec, want.part(), source.charges, &self.types, sorted);
        let ledgers = blocks.par_iter().zip(&mut self.halo_sums).with_max_len(1).map(|(block, sums)| {
            self.host.check_interrupt()?;
            let ((offsets, members), halo) = (&mut *self.workspaces.local(), &block.halo);
            members.clear();
            halo.places(sorted.block_size).for_each(|place| members.push(f32::from(sorted.labels[place] == label)));
            sums.clear();
            if !members.contains(&1.0) {
                return Ok(Ledger::default());
            }
            members.resize(halo.table_len(), 0.0);
            // The slot after the last is padding.
            resize(sums, halo.members.len() + 1, [0; 2], WHAT)?;
            dispatch!(level, |_| halo.localise(&sorted.particles, sorted.block_size, images, offsets));
            let task = BlockTask { level, interactions, images, block, offsets, want };
            Ok(share_block(&task, source, &mut Slots { members, sums }))
        });
        for ledger in ledgers.collect::<Vec<Result<_>>>() {
            sums.ledger.merge(&ledger?);
        }
        sums.end_stage(Stage::Pairs);
        merge_appearances(&self.list, &self.halo_sums, &mut self.sorted_sums, |sum, part| {
            *sum = [sum[0].wrapping_add(part[0]), sum[1].wrapping_add(part[1])];
        });
        let unsorted = sorted.places.par_iter().map(|&place| self.sorted_sums[place as usize]);
        unsorted.collect_into_vec(&mut self.atom_sums);
        sums.end_stage(Stage::Reduce);
        Ok(())
    }

    fn count_memory(&mut self) {
        let sums =
            self.halo_sums.iter().chain([&self.sorted_sums, &self.atom_sums, &self.pieces]).map(held).sum::<usize>();
        let tables = held(&self.charges) + held(&self.scaled_charges) + self.types.bytes() + self.listed.bytes();
        let scratch =
            self.workspaces.bytes(|(offsets, members)| held(&offsets.fine) + held(&offsets.coarse) + held(members));
        self.account.set(sums + tables + scratch + held(&self.mesh) + self.list.bytes());
    }
}

impl ForcePlan for Breakdown {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges.copy_from_slice(charges);
        self.scaled_charges = self.spec.pairs.scaled_charges(charges);
        self.list.sorted.set_charges(&self.scaled_charges);
        self.pme.as_mut().map_or(Ok(()), |pme| pme.set_charges(charges))
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (frame, sums) = downcast(frame, sums)?;
        let result = self.host.clone().run(|| self.evaluate(frame, sums));
        self.count_memory();
        result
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
