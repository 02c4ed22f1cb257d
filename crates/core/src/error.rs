//! The errors of every computation.

/// The result of a computation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a computation was refused or failed. Atom indices start at zero.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument is outside its domain.
    #[error("invalid {name}: {reason}")]
    #[non_exhaustive]
    Invalid {
        /// What was wrong, such as `"cutoff"`.
        name: &'static str,
        /// Its value, and what would be accepted.
        reason: String,
    },
    /// A coordinate, a charge or a radius is not finite, or is too large.
    #[error("atom index {atom} has an unusable {quantity} ({value:e}): it must be finite and within ±{limit:e}")]
    #[non_exhaustive]
    BadAtom {
        /// The atom's index.
        atom: usize,
        /// `"coordinate"`, `"charge"` or `"radius"`.
        quantity: &'static str,
        /// The value given.
        value: f64,
        /// The largest magnitude accepted.
        limit: f64,
    },
    /// An array does not have one entry per atom.
    #[error("expected {what} for {expected} atoms, but got {found}")]
    #[non_exhaustive]
    AtomCount {
        /// What the array holds.
        what: &'static str,
        /// The number of atoms planned for.
        expected: usize,
        /// The number given.
        found: usize,
    },
    /// An atom could reach two images of another.
    #[error(
        "the cutoff of {} Å is too long for the cell: it can be at most {limit:.4} Å, half the cell's least width",
        shown(*cutoff)
    )]
    #[non_exhaustive]
    CutoffTooLong {
        /// The cutoff, in Å.
        cutoff: f64,
        /// The longest cutoff that the cell allows, in Å.
        limit: f64,
    },
    /// Two atoms are so close that their force cannot be summed.
    #[error("atom indices {} and {} clash: they are {distance:.4} Å apart, and their force is too large to sum", atoms[0], atoms[1])]
    #[non_exhaustive]
    Clash {
        /// The two atoms, lower index first.
        atoms: [usize; 2],
        /// Their distance, in Å.
        distance: f64,
    },
    /// Two atoms are closer than the first distance of their tabulated potential.
    #[error("atom indices {} and {} are {distance:.6} Å apart, but their tabulated potential starts at {start:.6} Å", atoms[0], atoms[1])]
    #[non_exhaustive]
    BelowTable {
        /// The two atoms, lower index first.
        atoms: [usize; 2],
        /// Their distance, in Å.
        distance: f64,
        /// The table's start, in Å.
        start: f64,
    },
    /// In a step that nobody waited for, the atoms crowded together faster than storage could be grown for them.
    #[error(
        "the atoms crowded together too suddenly for a step that does not wait, so its forces and all later ones are \
         NaN; the next step makes room"
    )]
    #[non_exhaustive]
    Outgrown {},
    /// A sum left the range of its accumulator, and no pair of atoms is to blame.
    #[error("overflow: {reason}")]
    #[non_exhaustive]
    Overflow {
        /// Which sum overflowed.
        reason: String,
    },
    /// The host or the device lacks memory.
    #[error("out of memory: could not allocate {} for {what}", amount(*bytes))]
    #[non_exhaustive]
    OutOfMemory {
        /// What the memory was for.
        what: &'static str,
        /// The size of the request, or zero if a driver made it and does not tell.
        bytes: u64,
    },
    /// A density or a surface cannot be computed on a grid of this size, even in slabs.
    #[error("{reason}")]
    #[non_exhaustive]
    GridTooLarge {
        /// The grid, what it needs, and what would fit.
        reason: String,
        /// The memory that it needs.
        bytes: u64,
        /// A spacing that would fit, in Å, if there is one.
        spacing: Option<f64>,
    },
    /// A backend is not built in, or its device, driver or compiler is missing.
    #[error("the {backend} backend is unavailable: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The name asked for, such as `"cuda:0"`.
        backend: String,
        /// What is missing, and how to get it.
        reason: String,
    },
    /// Another rank of a distributed evaluation failed, and has the error itself.
    #[error("rank {rank} failed: {reason}")]
    #[non_exhaustive]
    Remote {
        /// The lowest rank that did.
        rank: usize,
        /// Its message.
        reason: String,
    },
    /// A driver or compiler call failed.
    #[error("device failure: {reason}")]
    #[non_exhaustive]
    Device {
        /// The call and its message.
        reason: String,
    },
}

fn amount(bytes: u64) -> String {
    if bytes == 0 { "room".into() } else { format!("{:.1} MiB", bytes as f64 / 1048576.0) }
}

/// A value for a message. Plain formatting would give 1e300 all its digits.
pub(crate) fn shown(value: f64) -> String {
    if value == 0.0 || (1e-5..1e10).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

#[doc(hidden)]
impl Error {
    pub fn invalid(name: &'static str, reason: impl Into<String>) -> Self {
        Self::Invalid { name, reason: reason.into() }
    }

    pub fn bad_atom(atom: usize, quantity: &'static str, value: f64, limit: f64) -> Self {
        Self::BadAtom { atom, quantity, value, limit }
    }

    pub fn clash(atoms: [usize; 2], distance: f64) -> Self {
        Self::Clash { atoms, distance }
    }

    pub fn remote(rank: usize, reason: String) -> Self {
        Self::Remote { rank, reason }
    }

    /// Replaces the indices of the atoms at fault.
    pub fn renumbered(mut self, new_index: impl Fn(usize) -> usize) -> Self {
        match &mut self {
            Self::BadAtom { atom, .. } => *atom = new_index(*atom),
            Self::Clash { atoms, .. } | Self::BelowTable { atoms, .. } => {
                *atoms = atoms.map(new_index);
                atoms.sort_unstable();
            }
            _ => {}
        }
        self
    }

    pub fn outgrown() -> Self {
        Self::Outgrown {}
    }

    pub fn overflow(reason: impl Into<String>) -> Self {
        Self::Overflow { reason: reason.into() }
    }

    pub fn out_of_memory(what: &'static str, bytes: u64) -> Self {
        Self::OutOfMemory { what, bytes }
    }

    /// For a driver's call that is no allocation, such as making a stream or loading a kernel.
    pub fn driver_out_of_memory() -> Self {
        Self::out_of_memory("the driver's streams and kernels", 0)
    }

    pub fn unavailable(backend: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Unavailable { backend: backend.into(), reason: reason.into() }
    }

    pub fn device(reason: impl Into<String>) -> Self {
        Self::Device { reason: reason.into() }
    }

    /// Fails unless an array has one entry per atom.
    pub fn check_count(what: &'static str, expected: usize, found: usize) -> Result<()> {
        if expected == found { Ok(()) } else { Err(Self::AtomCount { what, expected, found }) }
    }

    /// Fails unless an atom's value is finite and within `±limit`.
    #[inline]
    pub fn check_atom(atom: usize, quantity: &'static str, value: f64, limit: f64) -> Result<()> {
        if value.abs() <= limit { Ok(()) } else { Err(Self::BadAtom { atom, quantity, value, limit }) }
    }
}
