//! The keywords, and the tree that a selection is parsed into.

use super::error::Span;
use super::values::Value;

#[derive(Debug, Clone)]
pub(super) struct Node {
    pub kind: NodeKind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub(super) enum NodeKind {
    Class(Class),
    /// The atoms whose field has any of the values.
    Match(Field, Vec<Value>),
    Not(Box<Node>),
    /// Chains are flat, so that only nesting, which is limited, makes the tree deep.
    And(Vec<Node>),
    Or(Vec<Node>),
    Within {
        distance: f64,
        keep_sources: bool,
        sources: Box<Node>,
    },
    Same(Field, Box<Node>),
}

impl Node {
    pub fn is_dynamic(&self) -> bool {
        match &self.kind {
            NodeKind::Class(_) | NodeKind::Match(..) => false,
            NodeKind::Not(inner) | NodeKind::Same(_, inner) => inner.is_dynamic(),
            NodeKind::And(parts) | NodeKind::Or(parts) => parts.iter().any(Self::is_dynamic),
            NodeKind::Within { .. } => true,
        }
    }
}

/// A keyword that stands alone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Class {
    All,
    None,
    Protein,
    Backbone,
    Nucleic,
    Water,
    Ion,
    Hydrogen,
    NotHydrogen,
}

/// A keyword that takes values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Field {
    Name,
    Type,
    Element,
    ResidueName,
    Chain,
    Segment,
    ResidueId,
    Index,
    Serial,
    Residue,
    Molecule,
}

impl Field {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::ResidueId | Self::Index | Self::Serial | Self::Residue | Self::Molecule)
    }

    /// What its values are called in messages.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Name => "atom names",
            Self::Type => "atom types",
            Self::Element => "elements",
            Self::ResidueName => "residue names",
            Self::Chain => "chains",
            Self::Segment => "segments",
            Self::ResidueId => "residue numbers",
            Self::Index => "indices",
            Self::Serial => "serial numbers",
            Self::Residue => "residues",
            Self::Molecule => "molecules",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Keyword {
    Class(Class),
    Field(Field),
    Not,
    /// `within R of`, or `exwithin R of`.
    Within {
        keep_sources: bool,
    },
    Around,
    Same,
    ByResidue,
    And,
    Or,
    /// `to`, `of` and `as`.
    Particle,
}

pub(super) const KEYWORDS: &[(&str, Keyword)] = &[
    ("name", Keyword::Field(Field::Name)),
    ("type", Keyword::Field(Field::Type)),
    ("element", Keyword::Field(Field::Element)),
    ("resname", Keyword::Field(Field::ResidueName)),
    ("resid", Keyword::Field(Field::ResidueId)),
    ("resnum", Keyword::Field(Field::ResidueId)),
    ("index", Keyword::Field(Field::Index)),
    ("serial", Keyword::Field(Field::Serial)),
    ("bynum", Keyword::Field(Field::Serial)),
    ("chain", Keyword::Field(Field::Chain)),
    ("chainID", Keyword::Field(Field::Chain)),
    ("segid", Keyword::Field(Field::Segment)),
    ("segname", Keyword::Field(Field::Segment)),
    ("segment", Keyword::Field(Field::Segment)),
    ("residue", Keyword::Field(Field::Residue)),
    ("resindex", Keyword::Field(Field::Residue)),
    ("molecule", Keyword::Field(Field::Molecule)),
    ("fragment", Keyword::Field(Field::Molecule)),
    ("all", Keyword::Class(Class::All)),
    ("none", Keyword::Class(Class::None)),
    ("protein", Keyword::Class(Class::Protein)),
    ("backbone", Keyword::Class(Class::Backbone)),
    ("nucleic", Keyword::Class(Class::Nucleic)),
    ("water", Keyword::Class(Class::Water)),
    ("waters", Keyword::Class(Class::Water)),
    ("ion", Keyword::Class(Class::Ion)),
    ("ions", Keyword::Class(Class::Ion)),
    ("hydrogen", Keyword::Class(Class::Hydrogen)),
    ("noh", Keyword::Class(Class::NotHydrogen)),
    ("not", Keyword::Not),
    ("within", Keyword::Within { keep_sources: true }),
    ("pbwithin", Keyword::Within { keep_sources: true }),
    ("exwithin", Keyword::Within { keep_sources: false }),
    ("around", Keyword::Around),
    ("same", Keyword::Same),
    ("byres", Keyword::ByResidue),
    ("and", Keyword::And),
    ("or", Keyword::Or),
    ("to", Keyword::Particle),
    ("of", Keyword::Particle),
    ("as", Keyword::Particle),
];

/// Keywords of VMD and MDAnalysis that molkern lacks. They must not pass for names in a list.
pub(super) const FOREIGN: &[&str] = &[
    "altloc",
    "altLoc",
    "atom",
    "beta",
    "bonded",
    "charge",
    "cylayer",
    "cyzone",
    "global",
    "group",
    "hetero",
    "icode",
    "insertion",
    "lipid",
    "mass",
    "moltype",
    "occupancy",
    "point",
    "prop",
    "sidechain",
    "smarts",
    "sphlayer",
    "sphzone",
];

pub(super) fn keyword(word: &str) -> Option<Keyword> {
    KEYWORDS.iter().find(|entry| entry.0 == word).map(|entry| entry.1)
}
