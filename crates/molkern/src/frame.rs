//! Positions on a device.

use molkern_core::backend::FrameStore;
use molkern_core::lattice::{Images, check_positions};

use crate::{Cell, Device, DeviceVectors, Error, Result, Stream, Vectors};

/// Positions and their cell, held on a device and shared by its plans.
pub struct DeviceFrame {
    pub(crate) device: Device,
    pub(crate) store: Box<dyn FrameStore>,
    pub(crate) atoms: usize,
    /// `None` until positions have been set.
    geometry: Option<Geometry>,
}

pub(crate) struct Geometry {
    pub cell: Option<Cell>,
    pub images: Images,
}

impl DeviceFrame {
    pub(crate) fn new(device: &Device, atoms: usize) -> Result<Self> {
        Ok(Self { device: device.clone(), store: device.backend.frame(atoms)?, atoms, geometry: None })
    }

    /// Copies positions, in Å, to the device. Atoms may lie anywhere, inside the cell or not.
    ///
    /// Positions that are refused leave the frame as it was.
    pub fn set(&mut self, positions: &(impl Vectors + ?Sized), cell: Option<&Cell>) -> Result<()> {
        let positions = positions.rows_as_f64()?;
        Error::check_count("positions", self.atoms, positions.len())?;
        check_positions(&positions)?;
        self.fill(cell, |store| store.set(&positions, cell))
    }

    /// The same from memory of the device, once the work so far on `stream` is done. It waits until they are copied.
    ///
    /// After a coordinate has been refused, the frame has no positions.
    pub fn set_on_device(&mut self, positions: DeviceVectors, cell: Option<&Cell>, stream: Stream) -> Result<()> {
        Error::check_count("positions", self.atoms, positions.atoms())?;
        positions.check("positions")?;
        self.fill(cell, |store| store.set_on_device(positions, cell, stream))
    }

    /// Has `write` replace the positions and the cell on the device.
    pub(crate) fn fill(
        &mut self,
        cell: Option<&Cell>,
        write: impl FnOnce(&mut dyn FrameStore) -> Result<()>,
    ) -> Result<()> {
        self.geometry = None;
        write(self.store.as_mut())?;
        self.geometry = Some(Geometry { cell: cell.copied(), images: Images::new(cell) });
        Ok(())
    }

    pub(crate) fn geometry(&self) -> Result<&Geometry> {
        self.geometry.as_ref().ok_or_else(|| Error::invalid("frame", "its positions have not been set"))
    }
}
