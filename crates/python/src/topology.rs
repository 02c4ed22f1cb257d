//! Topologies, from and to the arrays of `molkern.Topology`.

use std::collections::HashMap;

use molkern::demo::SaltWater;
use molkern::{LennardJones, LjTable, OneFour, TabulatedPotential};
use molkern_core::nonbonded::tail::Tail;
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{CellArray, GivenSettings, cell_of, rows_of, rows_to_numpy, values_of};
use crate::errors::{Result, invalid};

/// The Python classes of the same names have checked the shapes of these.
#[derive(FromPyObject)]
struct GivenTopology<'py> {
    charges: PyReadonlyArray1<'py, f64>,
    lj: Option<GivenLennardJones<'py>>,
    exclusions: PyReadonlyArray2<'py, i64>,
    one_four: Option<GivenOneFour<'py>>,
    fixed: PyReadonlyArray1<'py, i64>,
}

#[derive(FromPyObject)]
struct GivenLennardJones<'py> {
    types: PyReadonlyArray1<'py, i64>,
    a: PyReadonlyArray2<'py, f64>,
    b: PyReadonlyArray2<'py, f64>,
}

#[derive(FromPyObject)]
struct GivenOneFour<'py> {
    pairs: PyReadonlyArray2<'py, i64>,
    coulomb_scale: PyReadonlyArray1<'py, f64>,
    a: PyReadonlyArray1<'py, f64>,
    b: PyReadonlyArray1<'py, f64>,
}

#[derive(FromPyObject)]
struct GivenTable<'py> {
    start: f64,
    end: f64,
    energies: PyReadonlyArray1<'py, f64>,
    forces: Option<PyReadonlyArray1<'py, f64>>,
}

/// Python has refused negative ones.
pub fn indices_of(array: &PyReadonlyArray1<'_, i64>) -> Vec<usize> {
    array.as_array().iter().map(|&index| index as usize).collect()
}

fn pairs_of(array: &PyReadonlyArray2<'_, i64>) -> Vec<[usize; 2]> {
    rows_of(array).into_iter().map(|pair| pair.map(|atom| atom as usize)).collect()
}

pub fn indices_to_numpy(py: Python<'_>, indices: impl IntoIterator<Item = usize>) -> Bound<'_, PyArray1<i64>> {
    PyArray1::from_iter(py, indices.into_iter().map(|index| index as i64))
}

#[pyclass(frozen, module = "molkern._native")]
pub struct Topology(pub molkern::Topology);

#[pymethods]
impl Topology {
    #[new]
    fn new(py: Python<'_>, given: GivenTopology<'_>, tables: HashMap<(usize, usize), GivenTable<'_>>) -> Result<Self> {
        let mut builder = molkern::Topology::builder(values_of(&given.charges))
            .exclusions(pairs_of(&given.exclusions))
            .fixed(indices_of(&given.fixed));
        if let Some(lj) = &given.lj {
            let (a, b) = (lj.a.as_array(), lj.b.as_array());
            let table = LjTable::from_fn(a.nrows(), |i, j| LennardJones::new(a[[i, j]], b[[i, j]]))?;
            builder = builder.lennard_jones(indices_of(&lj.types), table);
        }
        if let Some(GivenOneFour { pairs, coulomb_scale, a, b }) = &given.one_four {
            let [scale, a, b] = [coulomb_scale, a, b].map(|values| values.as_array());
            let pair = |(at, atoms)| OneFour::new(atoms, scale[at], LennardJones::new(a[at], b[at]));
            builder = builder.one_four(pairs_of(pairs).into_iter().enumerate().map(pair));
        }
        for (&(a, b), GivenTable { start, end, energies, forces }) in &tables {
            if a < b && tables.contains_key(&(b, a)) {
                return Err(invalid("tabulated potential", format!("types {a} and {b} have two, one in each order")));
            }
            let table = match forces {
                Some(forces) => TabulatedPotential::new(*start, *end, values_of(energies), values_of(forces)),
                None => TabulatedPotential::from_energies(*start, *end, values_of(energies)),
            };
            builder = builder.tabulated([a, b], table?);
        }
        Ok(Self(py.detach(|| builder.build())?))
    }

    /// The tail correction's energy and each diagonal element of its virial, both times the volume.
    fn tail(&self, cell: CellArray<'_>, settings: GivenSettings) -> Result<(f64, f64)> {
        let settings = settings.build()?.resolve(cell_of(cell)?.as_ref())?;
        let tail = if settings.tail_correction { Tail::new(&self.0, &settings) } else { Tail::default() };
        Ok((tail.energy, tail.virial))
    }
}

/// The charges, the arguments of `LennardJones`, the exclusions and the arguments of `OneFour`. No file has more.
pub fn parts<'py>(py: Python<'py>, topology: &molkern::Topology) -> PyResult<Bound<'py, PyTuple>> {
    let pairs = |pairs: &mut dyn Iterator<Item = [usize; 2]>| {
        rows_to_numpy(py, pairs.map(|pair| pair.map(|atom| atom as i64)).collect())
    };
    let (table, one_four) = (topology.lj_table(), topology.one_four());
    let square = |value: fn(&LennardJones) -> f64| {
        PyArray1::from_iter(py, table.as_slice().iter().map(value)).reshape([table.types(); 2])
    };
    let lj = (indices_to_numpy(py, topology.lj_types().iter().copied()), square(|lj| lj.a)?, square(|lj| lj.b)?);
    let column = |value: fn(&OneFour) -> f64| PyArray1::from_iter(py, one_four.iter().map(value));
    let scaled = (
        pairs(&mut one_four.iter().map(|pair| pair.atoms))?,
        column(|pair| pair.coulomb_scale),
        column(|pair| pair.lj.a),
        column(|pair| pair.lj.b),
    );
    let exclusions = pairs(&mut topology.exclusions().iter().copied())?;
    (PyArray1::from_slice(py, topology.charges()), lj, exclusions, scaled).into_pyobject(py)
}

/// The topology's parts, the positions, the cell, the masses and the waters.
#[pyfunction]
pub fn salt_water(py: Python<'_>, atoms: usize) -> Result<Bound<'_, PyTuple>> {
    let SaltWater { topology, positions, cell, masses, waters, .. } = py.detach(|| molkern::demo::salt_water(atoms))?;
    let waters = rows_to_numpy(py, waters.into_iter().map(|water| water.map(|atom| atom as i64)).collect())?;
    let (positions, cell) = (rows_to_numpy(py, positions)?, rows_to_numpy(py, cell.vectors().into())?);
    Ok((parts(py, &topology)?, positions, cell, PyArray1::from_vec(py, masses), waters).into_pyobject(py)?)
}
