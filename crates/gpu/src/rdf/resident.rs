//! Frames that lie on the device already. The host sees only their bounds and a sample, from which it lays out the grid.

use molkern_core::bounds::Bounds;
use molkern_core::rdf::{RdfPairs, sample_of};
use molkern_core::shipment::{Conversion, Shipment};
use molkern_core::vector::Vector;
use molkern_core::{DeviceVectors, Result, Stream};

use super::layout::DeviceLayout;
use super::tray::{BYTES_PER_ATOM, Tray};
use crate::gpu::{Address, Buffer, Gpu};
use crate::transfer::{Intake, Picks, Shipper};

const WHAT: &str = "a selection";

pub struct Resident {
    intake: Intake,
    shipper: Shipper,
    /// That of the last frame.
    selection: Option<Selection>,
}

struct Selection {
    pairs: RdfPairs,
    atoms: Buffer<u32>,
    groups: Buffer<u32>,
    sampled_atoms: Buffer<u32>,
    sample: Buffer<Vector>,
}

impl Selection {
    fn new(gpu: &Gpu, pairs: &RdfPairs) -> Result<Self> {
        let sampled = sample_of(pairs);
        Ok(Self {
            pairs: pairs.clone(),
            atoms: gpu.upload(pairs.atoms(), WHAT)?,
            groups: gpu.upload(pairs.groups(), WHAT)?,
            sampled_atoms: gpu.upload(&sampled, WHAT)?,
            sample: gpu.mapped(sampled.len(), WHAT)?,
        })
    }
}

fn words(from: Address, to: Address, count: usize) -> [Shipment; 1] {
    let count = count as u64;
    [Shipment { from, to, step: 1, count, padded_count: count, padding: 0, conversion: Conversion::Word }]
}

impl Resident {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { intake: Intake::new(gpu)?, shipper: Shipper::new(gpu)?, selection: None })
    }

    /// Puts a frame's positions and groups in the tray's next place, and returns their bounds and their sample.
    pub fn gather(
        &mut self,
        gpu: &Gpu,
        tray: &mut Tray,
        positions: (DeviceVectors, Stream),
        pairs: &RdfPairs,
    ) -> Result<(Bounds, &[Vector])> {
        self.selection.take_if(|selection| selection.pairs != *pairs);
        let Selection { atoms, groups, sampled_atoms, sample, .. } = match &mut self.selection {
            Some(selection) => selection,
            none => none.insert(Selection::new(gpu, pairs)?),
        };
        let to = tray.frames.address() + (tray.next_offset() + size_of::<DeviceLayout>()) as u64;
        let mut before =
            vec![self.intake.launch(positions.0.into(), sampled_atoms.address(), sample.len(), sample.address())];
        if groups.len() > 0 {
            let past_positions = to + (atoms.len() * BYTES_PER_ATOM) as u64;
            before.push(self.shipper.launch(&words(groups.address(), past_positions, groups.len())));
        }
        let picks = Picks { atoms: pairs.atoms(), address: atoms.address() };
        let bounds = self.intake.take(tray.queue.as_mut(), positions, Some(picks), to, before)?;
        Ok((bounds, sample.on_host()?))
    }

    /// Sends the layout that has been staged in the tray's next place.
    pub fn send_layout(&self, tray: &mut Tray) -> Result<()> {
        let [from, to] = [&tray.staged, &tray.frames].map(|buffer| buffer.address() + tray.next_offset() as u64);
        tray.queue.append(&[self.shipper.launch(&words(from, to, size_of::<DeviceLayout>() / 4))])
    }
}
