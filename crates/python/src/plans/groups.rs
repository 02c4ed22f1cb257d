//! Energies by group.

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arguments::{CellArray, GivenSettings, cell_of, derived};
use crate::arrays::{Array, Order};
use crate::device::Device;
use crate::engine::Planned;
use crate::errors::Result;
use crate::topology::{Topology, indices_of};

#[pyclass(frozen, module = "molkern._native")]
pub struct GroupEnergies(Planned<molkern::GroupEnergies>);

#[pymethods]
impl GroupEnergies {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        topology: &Topology,
        cell: CellArray<'_>,
        settings: GivenSettings,
        rows: Vec<PyReadonlyArray1<'_, i64>>,
        columns: Vec<PyReadonlyArray1<'_, i64>>,
    ) -> Result<Self> {
        let (topology, cell, settings) = (&topology.0, cell_of(cell)?, settings.build()?);
        let [rows, columns] = [rows, columns].map(|groups| groups.iter().map(indices_of).collect::<Vec<_>>());
        let plan = |device: &Device| {
            Ok(device.inner.plan_group_energies(topology, cell.as_ref(), &settings, &rows, &columns)?)
        };
        Planned::new(py, device, plan).map(Self)
    }

    fn derived_settings<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        Ok(derived(py, self.0.lock()?.settings())?)
    }

    /// They must be on the host.
    #[pyo3(signature = (charges, _stream, /))]
    fn set_charges(&self, charges: &Bound<'_, PyAny>, _stream: Option<usize>) -> Result<()> {
        let (py, charges) = (charges.py(), Array::charges(charges)?);
        self.0.run(py, |plan| Ok(plan.set_charges(&charges.values()?)?))
    }

    /// The fields of `molkern.EnergyMatrix`.
    fn compute<'py>(
        &self,
        positions: &Bound<'py, PyAny>,
        stream: Option<usize>,
        cell: CellArray<'py>,
    ) -> Result<Bound<'py, PyTuple>> {
        let (py, positions, cell) = (positions.py(), Array::vectors("positions", positions)?, cell_of(cell)?);
        self.0.engine.check_reach(&positions)?;
        let matrix = self.0.run(py, |plan| {
            Ok(match positions.is_on_host() {
                true => plan.compute(&*positions.rows()?, cell.as_ref())?,
                false => {
                    plan.compute_on_device(positions.readable_on_device()?, cell.as_ref(), Order::new(stream).stream)?
                }
            })
        })?;
        let shaped = |values| PyArray1::from_vec(py, values).reshape([matrix.rows, matrix.columns]);
        Ok((shaped(matrix.lj)?, shaped(matrix.electrostatic)?, matrix.numerics_version).into_pyobject(py)?)
    }
}
