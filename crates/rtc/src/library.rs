//! A vendor's shared library.

use std::ffi::c_int;
use std::path::{Path, PathBuf};

/// A library that stays loaded for good: these are large, and some do not survive being unloaded.
///
/// Errors are plain reasons, which the caller puts in context.
#[derive(Clone)]
pub struct Library {
    raw: &'static libloading::Library,
    path: PathBuf,
}

impl Library {
    /// `path` is a file, or a name for the system's loader.
    pub fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the initialisers of the vendors' libraries have no requirements.
        let raw = unsafe { libloading::Library::new(path) }.map_err(describe)?;
        Ok(Self { raw: Box::leak(Box::new(raw)), path: path.into() })
    }

    /// What it was opened as.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Looks up a function.
    ///
    /// # Safety
    /// `Function` is the type of the symbol `name`.
    pub unsafe fn get<Function: Copy>(&self, name: &str) -> Result<Function, String> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        unsafe { self.raw.get::<Function>(name) }.map(|function| *function).map_err(describe)
    }

    /// Looks up a function that returns zero on success, and hands it to `run`.
    ///
    /// # Safety
    /// As for [`Self::get`].
    pub unsafe fn call<Function: Copy>(&self, name: &str, run: impl FnOnce(Function) -> c_int) -> Result<(), String> {
        // SAFETY: the caller vouches for the type.
        match run(unsafe { self.get(name) }?) {
            0 => Ok(()),
            status => Err(format!("{name} failed with status {status}")),
        }
    }
}

/// The system loader's own words, which name the file or the symbol.
fn describe(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
}
