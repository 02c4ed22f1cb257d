//! Radial distribution functions.

use molkern::RdfBins;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{CellArray, cell_of};
use crate::arrays::{Array, Order};
use crate::device::Device;
use crate::engine::Planned;
use crate::errors::Result;
use crate::topology::indices_of;

#[pyclass(frozen, module = "molkern._native")]
pub struct RdfPairs(molkern::RdfPairs);

#[pymethods]
impl RdfPairs {
    #[new]
    fn new(
        py: Python<'_>,
        a: PyReadonlyArray1<'_, i64>,
        b: PyReadonlyArray1<'_, i64>,
        groups: Option<PyReadonlyArray1<'_, i64>>,
    ) -> Result<Self> {
        let (a, b, groups) = (indices_of(&a), indices_of(&b), groups.as_ref().map(indices_of));
        Ok(Self(py.detach(|| match groups {
            Some(groups) => molkern::RdfPairs::excluding(&a, &b, &groups),
            None => molkern::RdfPairs::new(&a, &b),
        })?))
    }
}

#[pyclass(frozen, module = "molkern._native")]
pub struct Rdf(Planned<molkern::Rdf>);

#[pymethods]
impl Rdf {
    #[new]
    fn new(py: Python<'_>, device: &Device, r_min: f64, r_max: f64, bins: usize) -> Result<Self> {
        Planned::new(py, device, |device| Ok(device.inner.plan_rdf(&RdfBins::new(r_min, r_max, bins)?)?)).map(Self)
    }

    fn add(
        &self,
        positions: &Bound<'_, PyAny>,
        stream: Option<usize>,
        cell: CellArray<'_>,
        pairs: &RdfPairs,
    ) -> Result<()> {
        let (py, positions, cell) = (positions.py(), Array::vectors("positions", positions)?, cell_of(cell)?);
        self.0.engine.check_reach(&positions)?;
        self.0.run(py, |rdf| match positions.is_on_host() {
            true => Ok(rdf.add(&*positions.rows()?, cell.as_ref(), &pairs.0)?),
            false => Ok(rdf.add_on_device(
                positions.readable_on_device()?,
                cell.as_ref(),
                &pairs.0,
                Order::new(stream).stream,
            )?),
        })
    }

    /// The edges, the counts, the coordination numbers, the frames, and g or else why there is none.
    fn result<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        let result = self.0.run(py, |rdf| Ok(rdf.result()?))?;
        let g = match result.g() {
            Ok(g) => PyArray1::from_slice(py, g).into_any(),
            Err(error) => pyo3::types::PyString::new(py, &error.to_string()).into_any(),
        };
        let [edges, coordination] =
            [result.edges(), result.coordination()].map(|values| PyArray1::from_slice(py, values));
        let counts = PyArray1::from_iter(py, result.counts().iter().map(|&count| count as i64));
        Ok((edges, counts, coordination, result.frames(), g).into_pyobject(py)?)
    }

    fn reset(&self, py: Python<'_>) -> Result<()> {
        self.0.run(py, |rdf| Ok(rdf.reset()?))
    }
}
