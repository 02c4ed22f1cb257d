//! The selection language.

mod column;
mod error;
mod explain;
mod parse;
mod plan;
mod resolve;
mod syntax;
mod tokens;
mod values;
mod within;

use std::fmt;
use std::str::FromStr;

use molkern_core::Cell;
use molkern_core::lattice::check_positions;

use crate::Atom;
use error::Result;
pub use error::SelectionError;
use plan::{Plan, indices};
use resolve::Resolver;
use syntax::Node;

/// A choice of atoms in the language that VMD and MDAnalysis share, such as `name OW and within 3.5 of resname NA`.
///
/// It displays as its text. `docs/selections.md` describes the language.
///
/// ```
/// use molkern_io::Selection;
///
/// assert!(Selection::parse("water and within 3.5 of protein")?.is_dynamic());
/// let mistake = Selection::parse("name OW and resnme SOL").unwrap_err();
/// assert_eq!(mistake.reason(), "`resnme` is not a keyword; did you mean `resname`?");
/// # Ok::<(), molkern_io::SelectionError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Selection {
    text: String,
    root: Node,
    /// Notices of how the text is grouped.
    groupings: Vec<String>,
}

impl Selection {
    /// Checks the text, which needs no atoms.
    pub fn parse(text: &str) -> Result<Self> {
        let (root, groupings) = parse::parse(text)?;
        Ok(Self { text: text.to_owned(), root, groupings })
    }

    /// Whether it measures distances, and so can change from frame to frame.
    pub fn is_dynamic(&self) -> bool {
        self.root.is_dynamic()
    }

    /// The indices of the selected atoms, ascending. Selecting none is an error, which points at the part at fault.
    ///
    /// Only a dynamic selection reads `positions` and `cell`. For many frames, use [`Self::resolve`].
    pub fn select(&self, atoms: &[Atom], positions: &[[f64; 3]], cell: Option<&Cell>) -> Result<Vec<usize>> {
        let selected = self.resolve(atoms)?.select(positions, cell)?;
        if selected.is_empty() { Err(self.why_empty(atoms)) } else { Ok(selected) }
    }

    /// Matches the labels once, which leaves only distances to measure in each frame.
    ///
    /// Fails if a keyword asks for labels that the atoms lack.
    pub fn resolve(&self, atoms: &[Atom]) -> Result<Selector> {
        let mut resolver = Resolver::new(&self.text, atoms);
        resolver.notices.clone_from(&self.groupings);
        let plan = resolver.plan(&self.root)?;
        Ok(Selector { text: self.text.clone(), atoms: atoms.len(), plan, notices: resolver.notices })
    }

    /// For a selection that came out empty: points at the part at fault, and says which values the atoms have.
    #[doc(hidden)]
    pub fn why_empty(&self, atoms: &[Atom]) -> SelectionError {
        Resolver::new(&self.text, atoms).why_empty(&self.root, &self.groupings)
    }
}

impl FromStr for Selection {
    type Err = SelectionError;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// A [`Selection`] that has been matched against one set of atoms.
#[derive(Debug, Clone)]
pub struct Selector {
    text: String,
    atoms: usize,
    plan: Plan,
    notices: Vec<String>,
}

impl Selector {
    /// The indices of the atoms selected in one frame, ascending. There may be none.
    ///
    /// Many distances are measured in parallel, in the caller's rayon pool.
    pub fn select(&self, positions: &[[f64; 3]], cell: Option<&Cell>) -> Result<Vec<usize>> {
        if let Plan::Fixed(mask) = &self.plan {
            return Ok(indices(mask).collect());
        }
        let error = |reason| SelectionError::new(&self.text, &(0..self.text.len()), reason);
        if positions.len() != self.atoms {
            return Err(error(format!("there are {} positions for {} atoms", positions.len(), self.atoms)));
        }
        check_positions(positions).map_err(|cause| error(cause.to_string()))?;
        Ok(indices(&self.plan.filter(vec![true; self.atoms], positions, cell)).collect())
    }

    /// Whether the labels leave it empty whatever the positions are, so that no frame need be read.
    #[doc(hidden)]
    pub fn is_always_empty(&self) -> bool {
        self.plan.is_always_empty()
    }

    /// Where the selection may not mean what its writer thinks, as with a name that no atom has. Show these to the user.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}
