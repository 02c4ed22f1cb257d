//! The errors of every reader.

use std::path::{Path, PathBuf};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why files could not be loaded. Line numbers start at one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be opened or read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// What the operating system reported.
        cause: std::io::Error,
    },
    /// A file is empty, cut short or damaged, or is in no known format.
    #[error("{}: {reason}", place(path, *line))]
    #[non_exhaustive]
    Malformed {
        /// The file.
        path: PathBuf,
        /// The line, where one is to blame.
        line: Option<usize>,
        /// What is wrong.
        reason: String,
    },
    /// A file is in a format, or asks for physics, that molkern lacks.
    #[error("{}: molkern does not support {what}", place(path, *line))]
    #[non_exhaustive]
    Unsupported {
        /// The file.
        path: PathBuf,
        /// The line, where one is to blame.
        line: Option<usize>,
        /// The name of the format or the feature.
        what: String,
    },
    /// The parameter files do not describe an atom type of the topology.
    #[error("{}: {reason}", place(path, Some(*line)))]
    #[non_exhaustive]
    MissingParameter {
        /// The topology file.
        path: PathBuf,
        /// The line of the first atom of that type.
        line: usize,
        /// The type, as the topology spells it.
        type_name: String,
        /// What is missing.
        reason: String,
    },
    /// The topology and the coordinates differ in their number of atoms.
    #[error(
        "{}: the coordinates have {found} atoms, but {} has {expected}",
        place(path, Some(*line)),
        topology.display()
    )]
    #[non_exhaustive]
    AtomCount {
        /// The coordinate file.
        path: PathBuf,
        /// The line on which the frame starts.
        line: usize,
        /// The number of atoms in the frame.
        found: usize,
        /// The topology file.
        topology: PathBuf,
        /// The number of atoms in the topology.
        expected: usize,
    },
    /// The files do not add up to one system: one is missing, or there is one too many.
    #[error("{reason}")]
    #[non_exhaustive]
    Inputs {
        /// What is missing or left over.
        reason: String,
    },
}

/// Names a file, and a line of it.
pub(crate) fn place(path: &Path, line: Option<usize>) -> String {
    match line {
        Some(line) => format!("{}, line {line}", path.display()),
        None => path.display().to_string(),
    }
}
