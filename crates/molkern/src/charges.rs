//! A plan's charges, which came from the host or from its device.

use std::borrow::Cow;

use molkern_core::backend::ForcePlan;
use molkern_core::charges::ChargeReader;
use molkern_core::pme::ChargeSum;

use crate::{Device, DeviceVectors, Error, Result, Stream};

/// Where charges on a GPU lie, as the first components of some vectors, and the stream whose work makes them.
pub(crate) type Resident = (DeviceVectors, Stream);

/// Brings charges that lie on the device to its plans.
#[derive(Default)]
pub(crate) struct ChargeInlet(Option<Box<dyn ChargeReader>>);

impl ChargeInlet {
    /// No work of the plans may be running. Charges that are refused change nothing.
    pub fn fill<'a>(
        &mut self,
        (device, atoms): (&Device, usize),
        (charges, stream): Resident,
        plans: impl IntoIterator<Item = &'a mut dyn ForcePlan>,
    ) -> Result<ChargeSum> {
        Error::check_count("charges", atoms, charges.atoms())?;
        let reader = match &mut self.0 {
            Some(reader) => reader,
            none => none.insert(device.backend.charge_reader(atoms)?),
        };
        let (sum, largest) = reader.survey(charges, stream)?;
        let arrays = plans.into_iter().map(|plan| plan.prepare_for_charges(largest)).collect::<Result<Vec<_>>>()?;
        reader.copy(charges, &arrays.concat()).map(|()| sum)
    }
}

/// What the host knows of them.
pub(crate) struct Charges {
    host: Vec<f64>,
    inlet: ChargeInlet,
    /// Whether the inlet has later ones than `host`.
    are_resident: bool,
}

impl Charges {
    pub fn new(charges: &[f64]) -> Self {
        Self { host: charges.to_vec(), inlet: ChargeInlet::default(), are_resident: false }
    }

    pub fn len(&self) -> usize {
        self.host.len()
    }

    pub fn set(&mut self, charges: &[f64]) {
        self.host.copy_from_slice(charges);
        self.are_resident = false;
    }

    /// As [`ChargeInlet::fill`].
    pub fn fill<'a>(
        &mut self,
        device: &Device,
        charges: Resident,
        plans: impl IntoIterator<Item = &'a mut dyn ForcePlan>,
    ) -> Result<ChargeSum> {
        self.inlet.fill((device, self.host.len()), charges, plans).inspect(|_| self.are_resident = true)
    }

    pub fn on_host(&self) -> Result<Cow<'_, [f64]>> {
        match self.inlet.0.as_ref().filter(|_| self.are_resident) {
            Some(reader) => reader.download().map(Cow::Owned),
            None => Ok(Cow::Borrowed(&self.host)),
        }
    }
}
