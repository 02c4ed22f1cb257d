//! The library's errors as Python's exceptions, with the same messages.

use molkern::{Error, io};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyOverflowError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    molkern,
    ClashError,
    PyValueError,
    "Two atoms are too close for their force to be summed. `atoms` has their indices, and `distance` is in Å."
);

/// Anything that can go wrong. It becomes an exception only when it reaches Python, so it needs no interpreter.
pub enum Failure {
    Computing(Error),
    Files(io::Error),
    Python(PyErr),
}

pub type Result<T> = std::result::Result<T, Failure>;

pub fn invalid(name: &'static str, reason: impl Into<String>) -> Failure {
    Error::invalid(name, reason).into()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Computing(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Files(error)
    }
}

impl From<io::SelectionError> for Failure {
    fn from(error: io::SelectionError) -> Self {
        PyValueError::new_err(error.to_string()).into()
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Computing(error) => of_computing(&error),
            Failure::Files(error) => of_files(&error),
            Failure::Python(error) => error,
        }
    }
}

fn of_computing(error: &Error) -> PyErr {
    let message = error.to_string();
    match *error {
        Error::Clash { atoms: [i, j], distance, .. } | Error::BelowTable { atoms: [i, j], distance, .. } => {
            let clash = ClashError::new_err(message);
            let describe = |py: Python<'_>| {
                clash.value(py).setattr("atoms", (i, j))?;
                clash.value(py).setattr("distance", distance)
            };
            Python::attach(describe).err().unwrap_or(clash)
        }
        Error::Invalid { .. } | Error::BadAtom { .. } | Error::AtomCount { .. } | Error::CutoffTooLong { .. } => {
            PyValueError::new_err(message)
        }
        Error::Overflow { .. } => PyOverflowError::new_err(message),
        Error::OutOfMemory { .. } | Error::GridTooLarge { .. } => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

fn of_files(error: &io::Error) -> PyErr {
    match error {
        io::Error::Read { cause, .. } | io::Error::Write { cause, .. } => os_error(cause, error.to_string()),
        // The readers' advice names the program's option.
        _ => PyValueError::new_err(error.to_string().replace("--cell none", "cell=None").replace("--cell", "cell=")),
    }
}

/// Given the cause's number, Python picks the subclass, such as `FileNotFoundError`.
pub fn os_error(cause: &std::io::Error, message: String) -> PyErr {
    match cause.raw_os_error() {
        Some(number) => PyOSError::new_err((number, message)),
        None => PyOSError::new_err(message),
    }
}
