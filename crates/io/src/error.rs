//! The errors of every reader and writer.

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why files could not be loaded or written. Lines count from one, and frames from zero through the whole run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be opened or read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// What the operating system reported, or that too much of the file would have to be in memory.
        cause: std::io::Error,
    },
    /// A file is empty, cut short or damaged, or is in no known format.
    #[error("{}: {reason}", place_in_run(path, *frame, *line))]
    #[non_exhaustive]
    Malformed {
        /// The file.
        path: PathBuf,
        /// The frame, where one is to blame.
        frame: Option<usize>,
        /// The line, where one is to blame.
        line: Option<usize>,
        /// What is wrong.
        reason: String,
    },
    /// A file is in a format, or asks for physics, that molkern lacks, or it is past a limit of size.
    #[error("{}: molkern does not support {what}", place_in_run(path, *frame, *line))]
    #[non_exhaustive]
    Unsupported {
        /// The file.
        path: PathBuf,
        /// The frame, where one is to blame.
        frame: Option<usize>,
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
        place_in_run(path, *frame, *line),
        topology.display()
    )]
    #[non_exhaustive]
    AtomCount {
        /// The coordinate file.
        path: PathBuf,
        /// The frame, unless the file is refused as a whole.
        frame: Option<usize>,
        /// The line on which the frame starts, in a text file.
        line: Option<usize>,
        /// The number of atoms in the frame.
        found: usize,
        /// The file that gave the atoms.
        topology: PathBuf,
        /// The number of atoms in that file.
        expected: usize,
    },
    /// The files do not add up to one system: one is missing, or there is one too many.
    #[error("{reason}")]
    #[non_exhaustive]
    Inputs {
        /// What is missing or left over.
        reason: String,
    },
    /// A mesh or a grid is inconsistent, or too large for a format. Nothing was written.
    #[error("{reason}")]
    #[non_exhaustive]
    Unwritable {
        /// What is wrong.
        reason: String,
    },
    /// The destination of a mesh or a grid failed.
    #[error("{cause}")]
    #[non_exhaustive]
    Write {
        /// What it reported.
        cause: std::io::Error,
    },
}

impl Error {
    pub(crate) fn unreadable(path: &Path, cause: std::io::Error) -> Self {
        Self::Read { path: path.to_owned(), cause }
    }

    pub(crate) fn malformed(path: &Path, line: Option<usize>, reason: impl Display) -> Self {
        Self::Malformed { path: path.to_owned(), frame: None, line, reason: reason.to_string() }
    }

    pub(crate) fn unsupported(path: &Path, line: Option<usize>, what: impl Display) -> Self {
        Self::Unsupported { path: path.to_owned(), frame: None, line, what: what.to_string() }
    }

    /// Blames a frame. Readers do not know a frame's place in the run, so the stream adds it.
    pub(crate) fn in_frame(mut self, index: usize) -> Self {
        if let Self::Malformed { frame, .. } | Self::Unsupported { frame, .. } | Self::AtomCount { frame, .. } =
            &mut self
        {
            *frame = Some(index);
        }
        self
    }
}

/// Names a file, and a line of it.
pub(crate) fn place(path: &Path, line: Option<usize>) -> String {
    place_in_run(path, None, line)
}

fn place_in_run(path: &Path, frame: Option<usize>, line: Option<usize>) -> String {
    let part = |name: &str, number: Option<usize>| number.map(|n| format!(", {name} {n}")).unwrap_or_default();
    format!("{}{}{}", path.display(), part("frame", frame), part("line", line))
}
