//! Explicit pairs.

use molkern::{Boundary, Error, NeighborSettings, NeighborSystem, PairAddresses, Pairs};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::arrays::{Array, Delivery, Element, Order, Source};
use crate::device::Device;
use crate::engine::Planned;
use crate::errors::{Result, invalid};

/// Each system's atom count, its three vectors, and whether each repeats. Python has checked their shapes.
#[derive(FromPyObject)]
enum GivenSystems<'py> {
    One(PyReadonlyArray2<'py, f64>, [bool; 3]),
    Batch(PyReadonlyArray1<'py, i64>, PyReadonlyArray3<'py, f64>, PyReadonlyArray2<'py, bool>),
}

impl GivenSystems<'_> {
    fn build(&self, atoms: usize) -> Result<Vec<NeighborSystem>> {
        let three = [0, 1, 2];
        match self {
            Self::One(vectors, periodic) => {
                let vectors = vectors.as_array();
                let boundary = Boundary::new(three.map(|row| three.map(|k| vectors[[row, k]])), *periodic)?;
                Ok(vec![NeighborSystem::new(atoms, boundary)])
            }
            Self::Batch(counts, vectors, periodic) => {
                let (vectors, periodic) = (vectors.as_array(), periodic.as_array());
                let system = |(at, &count): (usize, &i64)| {
                    let rows = three.map(|row| three.map(|k| vectors[[at, row, k]]));
                    match Boundary::new(rows, three.map(|row| periodic[[at, row]])) {
                        Err(Error::Invalid { name, reason, .. }) => {
                            Err(invalid(name, format!("in system {at}, {reason}")))
                        }
                        boundary => Ok(NeighborSystem::new(count as usize, boundary?)),
                    }
                };
                counts.as_array().iter().enumerate().map(system).collect()
            }
        }
    }
}

/// The array that one of vesin's letters names.
fn source(letter: char, lists: PairAddresses, count: usize) -> Option<Source> {
    match letter {
        'i' => Some(Source::indices(lists.indices, 2, count)),
        'j' => Some(Source::indices(lists.indices + 4, 2, count)),
        'P' => Some(Source::indices(lists.indices, 1, 2 * count)),
        'S' => Some(Source::values(lists.shifts?, Element::I32, 3 * count)),
        'd' => Some(Source::values(lists.distances?, Element::F64, count)),
        'D' => Some(Source::values(lists.vectors?, Element::F64, 3 * count)),
        _ => None,
    }
}

#[pyclass(frozen, module = "molkern._native")]
pub struct NeighborList(Planned<(Delivery, molkern::NeighborList)>);

#[pymethods]
impl NeighborList {
    /// It serves the `letters` alone.
    #[new]
    fn new(py: Python<'_>, device: &Device, cutoff: f64, full: bool, skin: f64, letters: &str) -> Result<Self> {
        let settings = NeighborSettings::new(cutoff).full(full).skin(skin).shifts(letters.contains('S'));
        let settings = settings.distances(letters.contains('d')).vectors(letters.contains('D'));
        Planned::new(py, device, |device| Ok((Delivery::new(device), device.inner.plan_neighbors(&settings)?)))
            .map(Self)
    }

    /// Finds the pairs, and fills the array of each letter. It returns where each system's pairs start, and their count.
    ///
    /// `allocate` takes that count. It returns how many pairs to copy, and arrays that hold at least so many.
    fn find(
        &self,
        positions: &Bound<'_, PyAny>,
        stream: Option<usize>,
        systems: GivenSystems<'_>,
        letters: &str,
        allocate: &Bound<'_, PyAny>,
    ) -> Result<Vec<usize>> {
        let (py, positions, order) = (positions.py(), Array::vectors("points", positions)?, Order::new(stream));
        let (engine, systems) = (&self.0.engine, systems.build(positions.atoms())?);
        engine.check_reach(&positions)?;
        let (delivery, search) = &mut *self.0.lock()?;
        let (starts, lists, downloaded): (_, _, Option<Pairs>) = engine.run(py, || {
            delivery.wait()?;
            let found = match positions.is_on_host() {
                true => search.compute_batch(&*positions.rows()?, &systems)?,
                false => search.compute_on_device(positions.readable_on_device()?, &systems, order.stream)?,
            };
            let downloaded = (positions.place != engine.device.place).then(|| found.download()).transpose()?;
            Ok((found.system_starts().to_vec(), found.addresses(), downloaded))
        })?;

        let (count, lists) = (starts[starts.len() - 1], downloaded.as_ref().map_or(lists, Pairs::addresses));
        let (copied, arrays): (usize, Vec<Bound<'_, PyAny>>) = allocate.call1((count,))?.extract()?;
        let load = |(letter, array)| {
            let source = source(letter, lists, copied.min(count)).ok_or_else(|| invalid("quantities", letter))?;
            Ok((source, Array::new("a list of pairs", array)?))
        };
        let loads = letters.chars().zip(&arrays).map(load).collect::<Result<Vec<_>>>()?;
        match positions.is_on_host() {
            true => Delivery::send_on_host(py, engine, &loads)?,
            false => engine.run(py, || delivery.send(&loads, order))?,
        }
        Ok(starts)
    }
}
