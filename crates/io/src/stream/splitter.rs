//! How a format plugs into the stream.

use molkern_core::{Boundary, Cell};

use super::Input;
use crate::error::{Error, Result};
use crate::system::Atom;
use crate::text::fingerprint::Hash;

/// What comes next in a file.
pub enum Split<T> {
    Frame(T),
    /// The file ends after a whole frame.
    End,
    /// The file ends inside a frame. The stream makes a notice of this, or an error if no frame was whole.
    Cut,
}

impl<T> Split<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Split<U> {
        match self {
            Self::Frame(frame) => Split::Frame(convert(frame)),
            Self::End => Split::End,
            Self::Cut => Split::Cut,
        }
    }
}

/// Walks through the frames of one file. It is not called again after anything but a frame.
pub trait Splitter: Send {
    fn next(&mut self, notices: &mut Vec<String>) -> Result<Split<Undecoded>>;

    /// Passes over a frame. It must find the same frames as `next`.
    fn skip(&mut self, notices: &mut Vec<String>) -> Result<Split<()>>;

    fn input(&self) -> &Input;

    /// Whether the file's header makes it a trajectory, even if it has only one frame.
    fn is_trajectory(&self) -> bool {
        false
    }
}

type Decode = dyn FnOnce(&mut Draft) -> Result<()> + Send;

/// A whole frame that any thread can decode.
pub struct Undecoded {
    /// The bytes of the file that it keeps in memory.
    held: usize,
    atom_count: Option<usize>,
    decode: Box<Decode>,
}

impl Undecoded {
    /// `atom_count` is for formats that have no labels.
    pub fn new(
        held: usize,
        atom_count: Option<usize>,
        decode: impl FnOnce(&mut Draft) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { held, atom_count, decode: Box::new(decode) }
    }

    pub fn atom_count(&self) -> Option<usize> {
        self.atom_count
    }

    /// About how much memory it takes now.
    pub fn size(&self) -> usize {
        self.held.saturating_add(256)
    }

    /// About how much memory it takes at most, before or after decoding.
    pub fn weight(&self) -> usize {
        self.size().saturating_add(self.atom_count.unwrap_or(0).saturating_mul(size_of::<[f64; 3]>()))
    }

    pub fn decode(self, frame: &mut Draft) -> Result<()> {
        (self.decode)(frame)
    }
}

/// Which labels a decoder should put in [`Draft::atoms`], if its format has any.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Nothing,
    /// All of them. This is asked of each file's first frame, once, when the run is opened.
    Labels,
    /// All of them, but only if they differ from these, which came from a file of the same format. A format whose atoms
    /// cannot change ignores this, and another number of atoms is then an error.
    ChangesFrom(&'a [Atom]),
}

/// Numbers that some formats give for each atom. Each list is empty unless the file has it and labels are wanted.
#[derive(Clone, Default)]
pub struct Columns {
    pub radii: Vec<f64>,
    pub charges: Vec<f64>,
    /// NaN for an atom that has none.
    pub b_factors: Vec<f64>,
}

impl Columns {
    /// Takes from a later file the lists that are missing.
    pub fn supplement(&mut self, later: Self) {
        for (own, other) in
            [(&mut self.radii, later.radii), (&mut self.charges, later.charges), (&mut self.b_factors, later.b_factors)]
        {
            if own.is_empty() && other.iter().any(|value| !value.is_nan()) {
                *own = other;
            }
        }
    }
}

/// What a decoder fills in.
pub struct Draft<'a> {
    pub wanted: Wanted<'a>,
    /// In Å. It starts empty, often with room from an earlier frame.
    pub positions: Vec<[f64; 3]>,
    pub cell: Option<Cell>,
    /// Why the frame's box cannot be used. This is no error if the caller supplies a cell.
    pub cell_error: Option<Error>,
    /// A box that repeats along only some of its vectors. It comes with a `cell_error`, for callers that need a cell.
    pub partial_cell: Option<Result<Boundary>>,
    pub atoms: Option<Vec<Atom>>,
    pub columns: Columns,
    /// The names and any radii, in a format whose frames repeat them although they may not change.
    pub identity: Option<Hash>,
    /// The line that a wrong number of atoms is blamed on. In a text file, it starts as the frame's first.
    pub line: Option<usize>,
    /// Notices that differ only in their numbers are shown once for each file.
    pub notices: Vec<String>,
    /// Room to read bytes into, which is kept from frame to frame.
    pub scratch: Vec<u8>,
}

impl<'a> Draft<'a> {
    pub fn new(wanted: Wanted<'a>) -> Self {
        Self {
            wanted,
            positions: Vec::new(),
            cell: None,
            cell_error: None,
            partial_cell: None,
            atoms: None,
            columns: Columns::default(),
            identity: None,
            line: None,
            notices: Vec::new(),
            scratch: Vec::new(),
        }
    }
}
