//! Each atom's radius: the user's, or else the input's own, or else its element's.

use std::fs;
use std::hash::Hasher;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use molkern::io::{Atom, Element, Run, Selection, unknown_elements};
use serde_json::{Value, json};

use crate::console::{self, counted};
use crate::{parse, usage};

const EXAMPLES_SHOWN: usize = 5;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Atoms")]
pub struct Options {
    /// Where radii come from [default: the input's own if it has any, as a PQR file does, or else Bondi's]
    #[arg(long, value_enum, value_name = "SOURCE")]
    radii_source: Option<Source>,
    /// Radii of your own, in Å, for an element, a selection, or the atoms that have none: C=1.9,Zn=1.2 or
    /// "name CA=2.5" or unknown=1.5; repeatable, and the last to match wins
    #[arg(long, value_name = "ATOMS=R")]
    radius: Vec<String>,
    /// A file of such radii, one to a line, as in `C 1.9` or `name CA 2.5`; --radius overrides it
    #[arg(long, value_name = "FILE")]
    pub radii_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Source {
    /// By element
    Bondi,
    /// From a PQR file
    #[value(alias = "pqr")]
    Input,
}

enum Target {
    Element(Element),
    Selection(Selection),
    /// The atoms that nothing else gives a radius.
    Unknown,
}

struct Rule {
    /// As it would be given to `--radius`.
    text: String,
    target: Target,
    radius: f64,
    /// A file may serve many systems, so its rules need not match.
    is_from_file: bool,
}

impl Rule {
    fn parse(text: &str, is_from_file: bool) -> Result<Self> {
        // Without the sign, a forgotten radius would take the last number of `resid 1 2 3`.
        let parts = text.trim().rsplit_once(|c: char| c == '=' || (is_from_file && c.is_whitespace()));
        let (atoms, radius) = parts.context("expected atoms and a radius, such as C=1.9 or \"name CA=2.5\"")?;
        let radius =
            parse::not_negative(radius.trim()).map_err(|expected| anyhow!("the radius is `{radius}`; {expected}"))?;
        let atoms = atoms.trim_end_matches(|c: char| c == '=' || c.is_whitespace());
        let target = match Element::from_symbol(atoms) {
            Some(element) if element.symbol() == atoms => Target::Element(element),
            Some(element) => bail!("write `{element}` for the element, or `name {atoms}` for the atoms of that name"),
            None if atoms == "unknown" => Target::Unknown,
            None => {
                let is_word = !atoms.contains(char::is_whitespace);
                let as_name = || anyhow!("`{atoms}` is no element; for the atoms of that name, write `name {atoms}`");
                let selection =
                    Selection::parse(atoms).map_err(|error| if is_word { as_name() } else { error.into() })?;
                ensure!(!selection.is_dynamic(), "a radius cannot depend on distances");
                Target::Selection(selection)
            }
        };
        Ok(Self { text: format!("{atoms}={radius}"), target, radius, is_from_file })
    }

    fn matches(&self, atoms: &[Atom]) -> Result<Vec<usize>> {
        Ok(match &self.target {
            Target::Element(element) => (0..atoms.len()).filter(|&n| atoms[n].element == Some(*element)).collect(),
            Target::Selection(selection) => selection.resolve(atoms)?.select(&[], None)?,
            Target::Unknown => Vec::new(),
        })
    }
}

pub struct Rules {
    source: Option<Source>,
    rules: Vec<Rule>,
}

impl Options {
    pub fn rules(&self) -> Result<Rules> {
        let mut rules = Vec::new();
        if let Some(path) = &self.radii_file {
            let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            crate::team::check_same_input(|hasher| hasher.write(&bytes))?;
            ensure!(!bytes.contains(&0), "{} is not plain text: it may be compressed, or UTF-16", path.display());
            let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
            let lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or(line));
            for (line, number) in lines.zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
                rules.push(Rule::parse(line, true).with_context(|| format!("{}, line {number}", path.display()))?);
            }
            ensure!(!rules.is_empty(), "{} has no radii", path.display());
        }
        for text in self.radius.iter().flat_map(|list| list.split(',')) {
            rules.push(Rule::parse(text, false).map_err(|error| usage(format!("--radius {text}: {error}")))?);
        }
        Ok(Rules { source: self.radii_source, rules })
    }
}

impl Rules {
    fn of_input<'a>(&self, run: &'a Run) -> Option<&'a [f64]> {
        run.radii().filter(|_| self.source != Some(Source::Bondi))
    }

    /// The radius of each of the run's atoms, or of a frame's own. It is NaN where there is none.
    pub fn assign(&self, run: &Run, own: Option<&[Atom]>) -> Result<Vec<f64>> {
        let (atoms, given) = (own.unwrap_or(run.atoms()), self.of_input(run));
        ensure!(given.is_some() || self.source != Some(Source::Input), "--radii-source input: the files give no radii");
        let of_element = |atom: &Atom| atom.element.and_then(Element::radius).unwrap_or(f64::NAN);
        let mut radii = given.map_or_else(|| atoms.iter().map(of_element).collect(), <[f64]>::to_vec);
        let (mut fallback, mut file_matches) = (f64::NAN, None);
        for rule in &self.rules {
            let matches = rule.matches(atoms).with_context(|| format!("the radius {}", rule.text))?;
            if matches!(rule.target, Target::Unknown) {
                fallback = rule.radius;
            } else if matches.is_empty() && !rule.is_from_file && own.is_none() {
                console::notice(format_args!("--radius {} matches no atom", rule.text));
            }
            if rule.is_from_file {
                *file_matches.get_or_insert(false) |= !matches.is_empty() || matches!(rule.target, Target::Unknown);
            }
            matches.into_iter().for_each(|atom| radii[atom] = rule.radius);
        }
        if file_matches == Some(false) && own.is_none() {
            console::notice("no line of --radii-file matches an atom; letter case matters in names");
        }
        for (radius, atom) in radii.iter_mut().zip(atoms).filter(|(radius, _)| radius.is_nan()) {
            *radius = if is_virtual_site(atom) { 0.0 } else { fallback };
        }
        Ok(radii)
    }

    pub fn record(&self, used: &mut Value, run: &Run) {
        used["radii_source"] = json!(if self.of_input(run).is_some() { "input" } else { "bondi" });
        used["radius_rules"] = self.rules.iter().map(|rule| rule.text.as_str()).collect();
    }

    pub fn describe(&self, run: &Run) -> String {
        let source = if self.of_input(run).is_some() { "the input's own radii" } else { "Bondi's radii" };
        match &self.rules[..] {
            [] => source.into(),
            [rule] => format!("{source}, and {}", rule.text),
            rules => format!("{source}, and {} of your own", rules.len()),
        }
    }
}

/// Such a site lacks an element by nature.
pub fn is_virtual_site(atom: &Atom) -> bool {
    atom.element.is_none() && unknown_elements(std::slice::from_ref(atom)).is_none()
}

/// Picks the selected atoms' radii, and fails if any has none.
pub fn gather(radii: &[f64], atoms: &[Atom], selected: &[usize]) -> Result<Vec<f64>> {
    let lacking: Vec<_> = selected.iter().filter(|&&atom| radii[atom].is_nan()).map(|&atom| &atoms[atom]).collect();
    let Some(first) = lacking.first() else { return Ok(selected.iter().map(|&atom| radii[atom]).collect()) };
    let mut examples: Vec<&Atom> = Vec::new();
    for atom in &lacking {
        let is_new = examples.iter().all(|other| (&other.name, &other.type_name) != (&atom.name, &atom.type_name));
        examples.extend((is_new && examples.len() <= EXAMPLES_SHOWN).then_some(atom));
    }
    let describe = |atom: &&Atom| match atom.element {
        Some(element) => format!("{atom} ({element} has no tabulated radius)"),
        None => format!("{atom} (element unknown)"),
    };
    let mut list: Vec<_> = examples.iter().take(EXAMPLES_SHOWN).map(describe).collect();
    list.extend((examples.len() > EXAMPLES_SHOWN).then(|| "...".into()));
    let target = match (first.element, &first.name, &first.type_name) {
        (Some(element), ..) => element.to_string(),
        (_, name, _) if !name.is_empty() => format!("name {name}"),
        (.., type_name) if !type_name.is_empty() => format!("type {type_name}"),
        _ => "all".into(),
    };
    bail!(
        "no radius is known for {}: {}; give one in Å, as in --radius \"{target}=1.5\" or --radius unknown=1.5, or \
         leave them out with --select",
        counted(lacking.len(), "selected atom"),
        list.join(", ")
    )
}
