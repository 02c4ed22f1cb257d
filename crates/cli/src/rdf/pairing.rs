//! The options that say which pairs of atoms count.

use anyhow::{Context, Result};
use clap::ValueEnum;
use molkern::RdfBins;
use molkern::io::{Atom, Selection};

use crate::console::with_commas;
use crate::{members, usage};

/// In all RDFs together. It is what the library allows one.
const MAX_BINS: usize = 4_000_000;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Atoms")]
pub struct Options {
    /// The atoms at the centre, such as "name OW"; repeat it for several RDFs
    #[arg(long, value_name = "SELECTION", default_value = "all")]
    a: Vec<String>,
    /// The atoms around them; give one, several around one --a, or one for each --a [default: the same as --a]
    #[arg(long, value_name = "SELECTION")]
    b: Vec<String>,
    /// Leave out the pairs within each molecule or residue [default: all pairs count]
    #[arg(long, value_enum, value_name = "GROUP")]
    pub exclude: Option<Exclude>,
}

/// The distinct selections, and how they are paired.
pub struct Pairing {
    /// Each has the name of the option that first gave it.
    pub selections: Vec<(&'static str, Selection)>,
    /// The places of each RDF's two selections.
    pub pairs: Vec<[usize; 2]>,
}

impl Pairing {
    pub fn check_size(&self, bins: &RdfBins) -> Result<()> {
        if self.pairs.len() * bins.count() > MAX_BINS {
            let [rdfs, bins, most] = [self.pairs.len(), bins.count(), MAX_BINS].map(with_commas);
            return Err(usage(format!("{rdfs} RDFs of {bins} bins each are above the limit of {most} bins in all")));
        }
        Ok(())
    }
}

impl Options {
    pub fn pairing(&self) -> Result<Pairing> {
        let (a, b) = (&self.a, if self.b.is_empty() { &self.a } else { &self.b });
        if a.len() != b.len() && a.len() > 1 && b.len() > 1 {
            let counts = format!("{} --a cannot be paired with {} --b", a.len(), b.len());
            return Err(usage(format!("{counts}: give one of either, or as many of each")));
        }
        members::check_count(a.len().max(b.len()), "RDFs (--a and --b)")?;
        let (mut texts, mut selections) = (Vec::new(), Vec::new());
        let mut place = |option: &'static str, text: &String| -> Result<usize> {
            if let Some(place) = texts.iter().position(|known| known == text) {
                return Ok(place);
            }
            selections.push((option, members::parse(option, text)?));
            texts.push(text.clone());
            Ok(texts.len() - 1)
        };
        let pair = |n: usize| Ok([place("--a", &a[n % a.len()])?, place("--b", &b[n % b.len()])?]);
        let pairs = (0..a.len().max(b.len())).map(pair).collect::<Result<_>>()?;
        Ok(Pairing { selections, pairs })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Exclude {
    Molecule,
    Residue,
}

impl Exclude {
    pub fn name(self) -> &'static str {
        if self == Self::Molecule { "molecule" } else { "residue" }
    }

    /// Each atom's group.
    pub fn groups(self, atoms: &[Atom]) -> Result<Vec<usize>> {
        let group = |atom: &Atom| if self == Self::Molecule { atom.molecule_index } else { atom.residue_index };
        let name = self.name();
        let missing = || format!("--exclude {name}: the files give no {name}s; add a topology or a PDB or GRO file");
        atoms.iter().map(group).collect::<Option<_>>().with_context(missing)
    }
}
