//! Positions, as the caller gave them.

use std::sync::Arc;

use molkern_core::backend::FrameStore;
use molkern_core::lattice::{Images, check_positions};
use molkern_core::vector::Vector;
use molkern_core::{Cell, DeviceVectors, Result, Stream};
use rayon::prelude::*;

use crate::host::Host;
use crate::memory::{Account, filled, held};

/// Atoms per task of a plain copy.
pub const COPY_CHUNK: usize = 8192;

pub struct Frame {
    pub positions: Vec<Vector>,
    pub cell: Option<Cell>,
    pub images: Images,
    host: Arc<Host>,
    _account: Account,
}

impl Frame {
    pub fn new(host: &Arc<Host>, atoms: usize) -> Result<Self> {
        let positions = filled(atoms, [0.0; 3], "positions")?;
        let _account = host.ledger.open(held(&positions));
        Ok(Self { positions, cell: None, images: Images::new(None), host: host.clone(), _account })
    }
}

impl FrameStore for Frame {
    fn set(&mut self, positions: &[Vector], cell: Option<&Cell>) -> Result<()> {
        let chunks = self.positions.par_chunks_mut(COPY_CHUNK).zip(positions.par_chunks(COPY_CHUNK));
        self.host.run(|| chunks.for_each(|(to, from)| to.copy_from_slice(from)));
        (self.cell, self.images) = (cell.copied(), Images::new(cell));
        Ok(())
    }

    #[allow(unsafe_code)]
    fn set_on_device(&mut self, positions: DeviceVectors, cell: Option<&Cell>, _: Stream) -> Result<()> {
        // SAFETY: this device is the host, and the facade has checked the vectors of this call.
        let positions = unsafe { positions.rows_on_host() };
        check_positions(&positions)?;
        self.set(&positions, cell)
    }

    fn positions(&self) -> Result<Vec<Vector>> {
        Ok(self.positions.clone())
    }
}
