//! Energies by atom.

use molkern::DeviceFrame;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::load;
use crate::arguments::{CellArray, GivenSettings, cell_of, derived};
use crate::arrays::{Array, Delivery, Element, Order, Source};
use crate::device::Device;
use crate::engine::Planned;
use crate::errors::Result;
use crate::topology::Topology;

struct State {
    delivery: Delivery,
    plan: molkern::AtomEnergies,
    frame: DeviceFrame,
}

#[pyclass(frozen, module = "molkern._native")]
pub struct AtomEnergies(Planned<State>);

#[pymethods]
impl AtomEnergies {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        topology: &Topology,
        cell: CellArray<'_>,
        settings: GivenSettings,
    ) -> Result<Self> {
        let (topology, cell, settings) = (&topology.0, cell_of(cell)?, settings.build()?);
        let plan = |device: &Device| {
            let plan = device.inner.plan_atom_energies(topology, cell.as_ref(), &settings)?;
            Ok(State { delivery: Delivery::new(device), plan, frame: device.inner.frame(topology.atoms())? })
        };
        Planned::new(py, device, plan).map(Self)
    }

    fn derived_settings<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        Ok(derived(py, self.0.lock()?.plan.settings())?)
    }

    #[pyo3(signature = (charges, stream, /))]
    fn set_charges(&self, charges: &Bound<'_, PyAny>, stream: Option<usize>) -> Result<()> {
        let (py, charges) = (charges.py(), Array::charges(charges)?);
        self.0.engine.check_reach(&charges)?;
        self.0.run(py, |State { plan, .. }| match charges.is_on_host() {
            true => Ok(plan.set_charges(&charges.values()?)?),
            false => Ok(plan.set_charges_on_gpu(charges.readable_on_device()?, Order::new(stream).stream)?),
        })
    }

    /// Fills arrays for Lennard-Jones, the electrostatics and the potential, and returns the numerics version.
    fn compute(
        &self,
        positions: &Bound<'_, PyAny>,
        stream: Option<usize>,
        cell: CellArray<'_>,
        arrays: Vec<Bound<'_, PyAny>>,
    ) -> Result<Option<u32>> {
        let (py, positions, cell) = (positions.py(), Array::vectors("positions", positions)?, cell_of(cell)?);
        self.0.engine.check_reach(&positions)?;
        let arrays = arrays.iter().map(|array| Array::new("energies by atom", array)).collect::<Result<Vec<_>>>()?;
        let (order, atoms) = (Order::new(stream), positions.atoms());
        let loads = |addresses: [u64; 3]| {
            addresses.map(|at| Source::values(at, Element::F64, atoms)).into_iter().zip(&arrays).collect::<Vec<_>>()
        };
        if positions.is_on_host() {
            let found = self.0.run(py, |State { plan, .. }| Ok(plan.compute(&*positions.rows()?, cell.as_ref())?))?;
            let addresses = [&found.lj, &found.electrostatic, &found.potential]
                .map(|values| values.as_ptr().expose_provenance() as u64);
            return Delivery::send_on_host(py, &self.0.engine, &loads(addresses)).map(|()| found.numerics_version);
        }
        self.0.run(py, |State { delivery, plan, frame }| {
            delivery.wait()?;
            load(frame, &positions, cell.as_ref(), order)?;
            let (version, first) = plan.compute_on_gpu(frame)?;
            delivery.send(&loads([0, 1, 2].map(|array| first + (8 * array * atoms) as u64)), order).map(|()| version)
        })
    }
}
