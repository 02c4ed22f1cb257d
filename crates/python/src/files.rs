//! The files of a simulation. Each call also returns the notices that it gave rise to.

use std::path::PathBuf;

use molkern::io::{self, Atom, Selection};
use numpy::{PyArray1, PyArray2};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{CellArray, Truncation, cell_of, rows_to_numpy, truncation_of};
use crate::arrays::Array;
use crate::engine::on_cpu;
use crate::errors::{Result, invalid};
use crate::topology::{indices_to_numpy, parts};

/// The threads that decode frames ahead of the caller.
const MOST_READERS: usize = 4;

type Column<'py, T> = Bound<'py, PyArray1<T>>;
type Rows<'py> = Bound<'py, PyArray2<f64>>;
/// The index, the positions, the cell and whether the frame has atoms of its own.
type Frame<'py> = (usize, Rows<'py>, Option<Rows<'py>>, bool);

#[pyclass(frozen, module = "molkern._native")]
pub struct Run(io::Run);

#[pymethods]
impl Run {
    #[new]
    fn new(py: Python<'_>, paths: Vec<PathBuf>, replaces_cell: bool, cell: CellArray<'_>) -> Result<Self> {
        let (cell, mut run) = (cell_of(cell)?, on_cpu(py, || Ok(io::open(paths)?))?);
        if replaces_cell {
            run.set_cell(cell);
        }
        Ok(Self(run))
    }

    #[getter]
    fn notices(&self) -> Vec<String> {
        self.0.notices().to_vec()
    }

    #[getter]
    fn atoms(&self) -> usize {
        self.0.atoms().len()
    }

    fn words(&self, column: &str) -> Result<Vec<&str>> {
        let word: fn(&Atom) -> &str = match column {
            "names" => |atom| &atom.name,
            "residue_names" => |atom| &atom.residue_name,
            "elements" => |atom| atom.element.map_or("", io::Element::symbol),
            _ => return Err(invalid("column", column)),
        };
        Ok(self.0.atoms().iter().map(word).collect())
    }

    /// NaN stands for an unknown value.
    fn numbers<'py>(&self, py: Python<'py>, column: &str) -> Result<Column<'py, f64>> {
        let (given, of_atom): (_, fn(&Atom) -> Option<f64>) = match column {
            "charges" => (self.0.charges(), |_| None),
            "radii" => (self.0.radii(), |atom| atom.element?.radius()),
            "masses" => (None, |atom| atom.mass),
            "residues" => (None, |atom| Some(atom.residue_index? as f64)),
            "molecules" => (None, |atom| Some(atom.molecule_index? as f64)),
            _ => return Err(invalid("column", column)),
        };
        let derived = || self.0.atoms().iter().map(|atom| of_atom(atom).unwrap_or(f64::NAN)).collect();
        Ok(PyArray1::from_vec(py, given.map_or_else(derived, <[_]>::to_vec)))
    }

    fn select<'py>(
        &self,
        py: Python<'py>,
        text: &str,
        positions: &Bound<'py, PyAny>,
        cell: CellArray<'py>,
    ) -> Result<(Column<'py, i64>, Vec<String>)> {
        let (positions, cell) = (Array::vectors("positions", positions)?, cell_of(cell)?);
        let (atoms, notices) = on_cpu(py, || {
            let selection = Selection::parse(text)?;
            let selector = selection.resolve(self.0.atoms())?;
            if selector.is_always_empty() {
                return Err(selection.why_empty(self.0.atoms()).into());
            }
            Ok((selector.select(&positions.rows()?, cell.as_ref())?, selector.notices().to_vec()))
        })?;
        Ok((indices_to_numpy(py, atoms), notices))
    }

    fn count_frames(&self, py: Python<'_>) -> Result<usize> {
        on_cpu(py, || Ok(self.0.count_frames()?))
    }

    fn frames(&self, slice: &str, reads_ahead: bool) -> Result<Frames> {
        let slice = slice.parse().map_err(|reason| invalid("frames", reason))?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let stream = self.0.frames(slice, if reads_ahead { cores.min(MOST_READERS) } else { 0 });
        Ok(Frames { stream: Some(stream.into()), process: std::process::id() })
    }
}

#[pyclass(module = "molkern._native")]
pub struct Frames {
    /// It is taken only in `drop`. The lock is for `Sync` alone.
    stream: Option<std::sync::Mutex<io::Frames>>,
    /// The one that has the stream's threads.
    process: u32,
}

impl Frames {
    fn stream(&mut self) -> Result<&mut io::Frames> {
        let stream = self.stream.as_mut().filter(|_| self.process == std::process::id());
        let forked = || PyRuntimeError::new_err("these frames were started in another process; call frames() again");
        Ok(stream.and_then(|stream| stream.get_mut().ok()).ok_or_else(forked)?)
    }
}

#[pymethods]
impl Frames {
    fn next<'py>(&mut self, py: Python<'py>) -> Result<Option<Frame<'py>>> {
        let stream = self.stream()?;
        let Some(frame) = py.detach(|| stream.next()).transpose()? else { return Ok(None) };
        let cell = frame.cell.map(|cell| rows_to_numpy(py, cell.vectors().into())).transpose()?;
        Ok(Some((frame.index, rows_to_numpy(py, frame.positions)?, cell, frame.atoms.is_some())))
    }

    fn take_notices(&mut self) -> Result<Vec<String>> {
        Ok(self.stream()?.take_notices())
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        // A forked child would wait for threads that it does not have.
        if self.process != std::process::id() {
            std::mem::forget(self.stream.take());
        }
    }
}

/// The topology's parts, the force field's usual settings for such a cell, and the notices.
#[pyfunction]
pub fn read_force_field<'py>(
    py: Python<'py>,
    paths: Vec<PathBuf>,
    cell: CellArray<'py>,
) -> Result<(Bound<'py, PyTuple>, Truncation, Vec<String>)> {
    let system = on_cpu(py, || Ok(io::open_with_force_field(paths)?))?;
    let usual = truncation_of(&system.force_field.default_settings(cell_of(cell)?.as_ref()).resolve(None)?);
    Ok((parts(py, &system.topology)?, usual, system.run.notices().to_vec()))
}
