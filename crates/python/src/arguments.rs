//! Cells and settings, between Python's forms and the library's.

use molkern::{Cell, Precision, ResolvedSettings, Settings, Switch};
use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{Result, invalid};

pub type CellArray<'py> = Option<PyReadonlyArrayDyn<'py, f64>>;

/// Takes three rows, three lengths, or lengths and angles.
pub fn cell_of(array: CellArray<'_>) -> Result<Option<Cell>> {
    let Some(array) = array else { return Ok(None) };
    let view = array.as_array();
    let three = |first: usize| [0, 1, 2].map(|at| view[[first + at]]);
    Ok(Some(match array.shape() {
        [3, 3] => Cell::new([0, 1, 2].map(|row| [0, 1, 2].map(|column| view[[row, column]])))?,
        [3] => Cell::orthorhombic(three(0))?,
        [6] => Cell::from_lengths_and_angles(three(0), three(3))?,
        shape => {
            let forms = "three vectors as rows, three lengths, or three lengths and three angles";
            return Err(invalid("cell", format!("its shape is {}, but it must be {forms}", shape_text(shape))));
        }
    }))
}

/// The rows of a cell in any of those forms.
#[pyfunction]
pub fn cell_vectors(cell: PyReadonlyArrayDyn<'_, f64>) -> Result<Option<[[f64; 3]; 3]>> {
    Ok(cell_of(Some(cell))?.map(|cell| cell.vectors()))
}

/// As Python prints it.
pub fn shape_text(shape: &[usize]) -> String {
    let sizes: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", sizes.join(", "), if sizes.len() == 1 { "," } else { "" })
}

pub fn values_of<T: numpy::Element + Clone>(array: &PyReadonlyArray1<'_, T>) -> Vec<T> {
    array.as_array().to_vec()
}

/// Python has checked the number of columns.
pub fn rows_of<T: numpy::Element + Copy, const N: usize>(array: &PyReadonlyArray2<'_, T>) -> Vec<[T; N]> {
    array.as_array().rows().into_iter().map(|row| std::array::from_fn(|column| row[column])).collect()
}

/// Hands rows to NumPy without a copy.
pub fn rows_to_numpy<T: numpy::Element, const N: usize>(
    py: Python<'_>,
    rows: Vec<[T; N]>,
) -> PyResult<Bound<'_, PyArray2<T>>> {
    let count = rows.len();
    PyArray1::from_vec(py, rows.into_flattened()).reshape([count, N])
}

pub fn precision_of(name: &str) -> Result<Precision> {
    match name {
        "fast" => Ok(Precision::Fast),
        "exact" => Ok(Precision::Exact),
        _ => Err(invalid("precision", format!("{name:?} is not fast or exact"))),
    }
}

fn switches(start: f64) -> [(&'static str, Switch); 3] {
    [("charmm", Switch::Charmm(start)), ("force", Switch::Force(start)), ("quintic", Switch::Quintic(start))]
}

/// The cutoff, and the name and the start of any switch.
pub type Truncation = (f64, Option<&'static str>, Option<f64>);

pub fn truncation_of(settings: &ResolvedSettings) -> Truncation {
    let start = settings.switch.distance();
    let named = start.into_iter().flat_map(switches).find(|known| known.1 == settings.switch);
    (settings.cutoff, named.map(|known| known.0), start)
}

/// The attributes of `molkern.Settings`.
#[derive(FromPyObject)]
pub struct GivenSettings {
    cutoff: f64,
    switch: Option<String>,
    switch_distance: Option<f64>,
    ewald_tolerance: f64,
    alpha: Option<f64>,
    grid: Option<[usize; 3]>,
    order: usize,
    reaction_field: Option<f64>,
    tail_correction: bool,
    coulomb_constant: f64,
    skin: Option<f64>,
    inner_skin: Option<f64>,
    precision: String,
}

impl GivenSettings {
    pub fn build(&self) -> Result<Settings> {
        let switch = match (self.switch.as_deref(), self.switch_distance) {
            (None, None) => Switch::None,
            (Some(name), Some(start)) => {
                let unknown = || invalid("switch", format!("{name:?} is not charmm, force or quintic"));
                switches(start).into_iter().find(|known| known.0 == name).ok_or_else(unknown)?.1
            }
            _ => return Err(invalid("switch", "give both `switch` and `switch_distance`, or neither")),
        };
        let mut settings = Settings::new(self.cutoff)
            .switch(switch)
            .ewald_tolerance(self.ewald_tolerance)
            .order(self.order)
            .tail_correction(self.tail_correction)
            .coulomb_constant(self.coulomb_constant)
            .precision(precision_of(&self.precision)?);
        settings = self.alpha.into_iter().fold(settings, Settings::alpha);
        settings = self.grid.into_iter().fold(settings, Settings::grid);
        settings = self.reaction_field.into_iter().fold(settings, Settings::reaction_field);
        settings = self.skin.into_iter().fold(settings, Settings::skin);
        Ok(self.inner_skin.into_iter().fold(settings, Settings::inner_skin))
    }
}

/// The attributes of `molkern.Settings` that planning derives.
pub fn derived<'py>(py: Python<'py>, settings: &ResolvedSettings) -> PyResult<Bound<'py, PyDict>> {
    let values = PyDict::new(py);
    values.set_item("skin", settings.skin)?;
    values.set_item("inner_skin", settings.inner_skin)?;
    values.set_item("alpha", settings.mesh.map(|mesh| mesh.alpha))?;
    values.set_item("grid", settings.mesh.map(|mesh| <(usize, usize, usize)>::from(mesh.grid)))?;
    Ok(values)
}
