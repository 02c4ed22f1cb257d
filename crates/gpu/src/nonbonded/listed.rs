//! 1-4 pairs and other exclusions on the device. `kernels/shared/nonbonded/listed.cuh` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::nonbonded::listed::{ListedPairs, ListedShare};

use crate::gpu::{Address, Buffer, Gpu};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ListedView {
    atoms: Address,
    one_four: Address,
    charges: Address,
    alpha: f64,
    pub pairs: u32,
    one_four_pairs: u32,
}

pub struct Listed {
    atoms: Buffer<[u32; 2]>,
    one_four: Buffer<[f64; 3]>,
}

impl Listed {
    pub fn new(gpu: &Gpu, listed: &ListedPairs) -> Result<Self> {
        Ok(Self {
            atoms: gpu.upload(&listed.atoms, "exclusions")?,
            one_four: gpu.upload(&listed.one_four, "1-4 pairs")?,
        })
    }

    /// `charges` are times √k.
    pub fn view(&self, share: ListedShare, charges: &Buffer<f64>) -> ListedView {
        ListedView {
            atoms: self.atoms.address(),
            one_four: self.one_four.address(),
            charges: charges.address(),
            alpha: share.alpha,
            pairs: share.pairs as u32,
            one_four_pairs: share.one_four as u32,
        }
    }
}
