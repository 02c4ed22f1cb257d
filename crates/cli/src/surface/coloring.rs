//! The colours of atoms.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use clap::builder::PossibleValue;
use molkern::io::{Atom, Element, ResidueKind, Run};
use serde_json::{Value, json};

use crate::console::counted;
use crate::picture::color::{self, BLUE, BROWN, CYAN, GREEN, GREY, ORANGE, PINK, PURPLE, RED, Rgb, WHITE, YELLOW, rgb};
use crate::progress::Progress;
use crate::{parse, usage};

pub const OFF_WHITE: Rgb = rgb(0xf0f0f0);
/// Neighbours in this order differ most. They repeat after the twelfth chain.
const CHAINS: [u32; 12] = [
    0x5a96dc, 0xf5a04b, 0x69be73, 0xe66469, 0xa582d7, 0xf0d25f, 0x5fc8cd, 0xf09bc8, 0xaf825f, 0xb4cd5f, 0x6469b4,
    0xb4b4b4,
];
/// The default range of B-factors leaves out this share of the atoms at each end, lest a few take all the colours.
const OUTLIERS: f64 = 0.05;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Colour")]
pub struct Options {
    /// element, chain, residue (acidic, basic, polar and so on), sequence (a rainbow along each chain), bfactor,
    /// potential (electrostatic), none, or one colour, by name or as #rrggbb
    #[arg(long, alias = "colour", value_name = "SCHEME", default_value = "element", hide_possible_values = true)]
    #[arg(value_parser = parse::with_words(scheme, scheme_words()))]
    color: Scheme,
    /// The B-factors that are blue and red [default: the 5th and the 95th percentile], or the potentials that are red
    /// and blue, where one number R means -R,R [default: about zero, wide enough for 95% of the surface]
    #[arg(long, alias = "colour-range", value_name = "FROM,TO", value_parser = range)]
    pub color_range: Option<[f64; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Element,
    Chain,
    Residue,
    Sequence,
    BFactor,
    Potential,
    None,
    Fixed(Rgb),
}

/// The first name of each is the one that is reported.
const SCHEMES: [(Scheme, &[&str]); 7] = [
    (Scheme::Element, &["element", "elements", "cpk"]),
    (Scheme::Chain, &["chain", "chains"]),
    (Scheme::Residue, &["residue", "residues", "residuetype", "restype"]),
    (Scheme::Sequence, &["sequence", "rainbow"]),
    (Scheme::BFactor, &["bfactor", "bfactors", "b", "beta", "tempfactor"]),
    (Scheme::Potential, &["potential", "electrostatic", "electrostatics", "esp"]),
    (Scheme::None, &["none"]),
];

fn scheme_words() -> impl Iterator<Item = PossibleValue> {
    SCHEMES.map(|(_, names)| PossibleValue::new(names[0]).aliases(&names[1..])).into_iter().chain(color::words())
}

fn scheme(text: &str) -> Result<Scheme, String> {
    let word = text.to_ascii_lowercase().replace(['-', '_', ' '], "");
    let named = SCHEMES.iter().find(|(_, names)| names.contains(&word.as_str())).map(|&(scheme, _)| scheme);
    named.or(color::parse(text).map(Scheme::Fixed)).ok_or_else(|| {
        format!("expected {}, or a colour: {}", SCHEMES.map(|(_, names)| names[0]).join(", "), color::choices())
    })
}

fn range(text: &str) -> Result<[f64; 2], &'static str> {
    let ends = parse::finite(text).or(parse::finite(text).map(|[limit]: [f64; 1]| [-limit, limit]));
    ends.filter(|[from, to]| (to - from).is_normal())
        .ok_or("expected two different numbers, such as 10,60, or R for -R,R")
}

impl Options {
    pub fn check(&self) -> Result<()> {
        if self.color_range.is_some() && !matches!(self.color, Scheme::BFactor | Scheme::Potential) {
            return Err(usage("--color-range needs --color bfactor or --color potential"));
        }
        Ok(())
    }

    /// The potential colours vertices, not atoms, so a painter leaves it to a [`Shader`](super::electrostatics::Shader).
    pub fn is_potential(&self) -> bool {
        self.color == Scheme::Potential
    }

    /// Fails if the files lack what the scheme goes by.
    pub fn painter<'a>(&self, run: &'a Run) -> Result<Painter<'a>> {
        let (atoms, b_factors) = (run.atoms(), run.b_factors().unwrap_or_default());
        match self.color {
            Scheme::BFactor => ensure!(
                b_factors.iter().any(|value| value.is_finite()),
                "--color bfactor: the files give no B-factors; PDB and mmCIF files have them"
            ),
            Scheme::Residue if atoms.iter().all(|atom| atom.residue_name.is_empty()) => {
                bail!("--color residue: the files name no residues")
            }
            Scheme::Chain if atoms.iter().all(|atom| Strand::of(atom) == Strand::Molecule(None)) => {
                bail!("--color chain: the files give no chains, segments or molecules")
            }
            Scheme::Sequence if !atoms.iter().any(is_polymer) => {
                bail!("--color sequence: the files have no protein or nucleic acid")
            }
            _ => {}
        }
        Ok(Painter { scheme: self.color, b_factors, range: self.color_range })
    }
}

#[derive(Clone)]
pub struct Painter<'a> {
    scheme: Scheme,
    b_factors: &'a [f64],
    /// The B-factors that are blue and red. The first selected atoms settle it, so that colours stay put over a run.
    pub range: Option<[f64; 2]>,
}

impl Painter<'_> {
    /// The one colour of the whole surface, which needs no field of colours.
    pub fn fixed(&self) -> Option<Rgb> {
        if let Scheme::Fixed(color) = self.scheme { Some(color) } else { None }
    }

    /// The selected atoms' colours, if they have their own.
    pub fn paint(&mut self, atoms: &[Atom], selected: &[usize], progress: &Progress) -> Option<Vec<Rgb>> {
        let chosen = selected.iter().map(|&atom| &atoms[atom]);
        Some(match self.scheme {
            Scheme::None | Scheme::Fixed(_) | Scheme::Potential => return None,
            Scheme::Element => chosen.map(|atom| of_element(atom.element)).collect(),
            Scheme::Residue => chosen.map(of_residue).collect(),
            Scheme::Chain => {
                let strands = strands(atoms.iter());
                chosen.map(|atom| rgb(CHAINS[strands[&Strand::of(atom)].place % CHAINS.len()])).collect()
            }
            Scheme::Sequence => {
                let strands = strands(atoms.iter().filter(|atom| is_polymer(atom)));
                let along = |atom: &Atom| {
                    let Span { first, last, .. } = strands[&Strand::of(atom)];
                    (atom.residue_index.unwrap_or(first) - first) as f64 / (last - first).max(1) as f64
                };
                let rainbow = [BLUE, CYAN, GREEN, YELLOW, ORANGE, RED];
                chosen.map(|atom| if is_polymer(atom) { gradient(&rainbow, along(atom)) } else { GREY }).collect()
            }
            Scheme::BFactor => self.by_b_factor(selected.iter().map(|&atom| self.b_factors[atom]).collect(), progress),
        })
    }

    fn by_b_factor(&mut self, values: Vec<f64>, progress: &Progress) -> Vec<Rgb> {
        if self.range.is_none() {
            let mut sorted: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
            sorted.sort_by(f64::total_cmp);
            let without = |count: usize| Some([*sorted.get(count)?, sorted[sorted.len() - 1 - count]]);
            let central = without((OUTLIERS * sorted.len() as f64) as usize).filter(|[low, high]| low < high);
            self.range = central.or(without(0));
            if let Some([value, _]) = self.range.filter(|[low, high]| low == high) {
                progress.notice(format_args!("every selected atom has a B-factor of {value}, so all are white"));
            }
            if sorted.len() < values.len() {
                let lacking = counted(values.len() - sorted.len(), "selected atom");
                progress.once("grey", || Some(format!("grey stands for the {lacking} without a B-factor")));
            }
        }
        let paint = |value: f64| match self.range.filter(|_| value.is_finite()) {
            None => GREY,
            Some([blue, red]) if blue == red => OFF_WHITE,
            Some([blue, red]) => gradient(&[BLUE, OFF_WHITE, RED], (value - blue) / (red - blue)),
        };
        values.into_iter().map(paint).collect()
    }

    pub fn record(&self, used: &mut Value) {
        let name = SCHEMES.iter().find(|(scheme, _)| *scheme == self.scheme).map(|(_, names)| names[0].to_owned());
        used["color"] = json!(name.or(self.fixed().map(color::hex)));
        used["color_range"] = json!(self.range);
    }

    pub fn legend(&self) -> Option<String> {
        Some(match self.scheme {
            Scheme::Element => "by element: C grey, H white, N blue, O red, S yellow, P orange".into(),
            Scheme::Chain => "by chain".into(),
            Scheme::Residue => {
                "by residue: acidic red, basic blue, polar green, nonpolar white, nucleic orange, ligands yellow".into()
            }
            Scheme::Sequence => "along each chain, from blue at its start to red at its end".into(),
            Scheme::BFactor => {
                self.range.map(|[blue, red]| format!("by B-factor, from blue at {blue} to red at {red}"))?
            }
            Scheme::None | Scheme::Fixed(_) | Scheme::Potential => return None,
        })
    }
}

/// The usual hues of molecular models.
pub fn of_element(element: Option<Element>) -> Rgb {
    match element.map_or("", Element::symbol) {
        "H" => WHITE,
        "C" => rgb(0xd2d2d2),
        "N" => BLUE,
        "O" => RED,
        "S" => YELLOW,
        "P" | "Se" => ORANGE,
        "F" | "Cl" => GREEN,
        "Br" | "Fe" | "Cu" => BROWN,
        "I" | "Li" | "Na" | "K" | "Rb" | "Cs" => PURPLE,
        "Be" | "Mg" | "Ca" | "Sr" | "Ba" => rgb(0x28823c),
        "He" | "Ne" | "Ar" | "Kr" | "Xe" => CYAN,
        "" => rgb(0xe632c8),
        _ => PINK,
    }
}

fn of_residue(atom: &Atom) -> Rgb {
    // A fourth letter is Amber's mark of an end, before the name, or else a state of protonation, after it.
    let of_amino_acid = |name: Option<&str>| match name? {
        "ASP" | "GLU" | "ASH" | "GLH" | "AS4" | "GL4" | "SEP" | "TPO" | "PTR" => Some(RED),
        "LYS" | "ARG" | "HIS" | "LYN" | "LYP" | "LSN" | "HID" | "HIE" | "HIP" | "HSD" | "HSE" | "HSP" | "ORN" => {
            Some(BLUE)
        }
        "SER" | "THR" | "ASN" | "GLN" | "TYR" | "CYS" | "CYX" | "CYM" | "SEC" | "HYP" => Some(GREEN),
        "GLY" | "ALA" | "VAL" | "LEU" | "ILE" | "PRO" | "PHE" | "MET" | "TRP" | "MSE" | "NLE" | "AIB" => {
            Some(OFF_WHITE)
        }
        _ => None,
    };
    match atom.residue_kind {
        ResidueKind::Protein => {
            let name = atom.residue_name.to_ascii_uppercase();
            of_amino_acid(name.get(..3)).or(of_amino_acid(name.get(1..))).unwrap_or(GREY)
        }
        ResidueKind::Nucleic => ORANGE,
        ResidueKind::Water => CYAN,
        ResidueKind::Ion => PURPLE,
        _ => YELLOW,
    }
}

fn is_polymer(atom: &Atom) -> bool {
    matches!(atom.residue_kind, ResidueKind::Protein | ResidueKind::Nucleic)
}

/// A chain, or what stands for one in files that name none.
#[derive(PartialEq, Eq, Hash)]
enum Strand<'a> {
    Named(&'a str),
    Molecule(Option<usize>),
}

impl<'a> Strand<'a> {
    fn of(atom: &'a Atom) -> Self {
        let name = [&atom.chain, &atom.segment].into_iter().find(|name| !name.is_empty());
        name.map_or(Self::Molecule(atom.molecule_index), |name| Self::Named(name))
    }
}

/// A strand's place among all, and the indices of its first and last residue.
#[derive(Clone, Copy)]
struct Span {
    place: usize,
    first: usize,
    last: usize,
}

fn strands<'a>(atoms: impl Iterator<Item = &'a Atom>) -> HashMap<Strand<'a>, Span> {
    let mut strands = HashMap::new();
    for atom in atoms {
        let (place, residue) = (strands.len(), atom.residue_index.unwrap_or(0));
        let span = strands.entry(Strand::of(atom)).or_insert(Span { place, first: residue, last: residue });
        (span.first, span.last) = (span.first.min(residue), span.last.max(residue));
    }
    strands
}

/// Blends evenly spaced colours. `along` is held between 0 and 1.
pub fn gradient(stops: &[Rgb], along: f64) -> Rgb {
    let at = along.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
    let before = (at as usize).min(stops.len() - 2);
    let (from, to) = (stops[before].map(f64::from), stops[before + 1].map(f64::from));
    [0, 1, 2].map(|k| (from[k] + (to[k] - from[k]) * (at - before as f64)).round() as u8)
}
