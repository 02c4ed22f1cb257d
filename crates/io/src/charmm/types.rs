//! Matches the atom types of a PSF with their parameters.

use std::collections::{HashMap, HashSet};

use molkern_core::LennardJones;

use super::parameters::{Entry, Mass, Parameters, Well};
use super::psf::Psf;
use super::script::Block;
use crate::error::{Error, Result};
use crate::lj_types::Classes;
use crate::source::Source;

const WILDCARDS: [char; 4] = ['*', '%', '#', '+'];
/// Force fields round the masses of the elements differently, but by less than this.
const MASS_TOLERANCE: f64 = 0.1;
/// The most mass that repartitioning or an isotope adds to a hydrogen.
const MAX_HYDROGEN_GAIN: f64 = 3.1;
/// The characters that wildcards may compare and the pairs that they may set. One `X X` line fits the most types.
const MAX_WILDCARD_STEPS: usize = 20_000_000;

/// The types in use.
pub struct Types<'a> {
    pub classes: Classes,
    own: Vec<&'a Entry<'a>>,
    /// The NBFIX line of a pair of types, the lower first.
    fixed: HashMap<[usize; 2], &'a Entry<'a>>,
    is_geometric: bool,
}

pub struct Potential {
    pub ordinary: LennardJones,
    pub one_four: LennardJones,
}

impl Types<'_> {
    pub fn potential(&self, i: usize, j: usize) -> Potential {
        let mix = |a: Well, b: Well| Well {
            energy: (a.energy * b.energy).sqrt(),
            radius: if self.is_geometric { 2.0 * (a.radius * b.radius).sqrt() } else { a.radius + b.radius },
        };
        let wells = match self.fixed.get(&[i.min(j), i.max(j)]) {
            Some(entry) => entry.wells,
            None => [0, 1].map(|k| mix(self.own[i].wells[k], self.own[j].wells[k])),
        };
        let [ordinary, one_four] = wells.map(|well| LennardJones::from_rmin_epsilon(well.radius, well.energy.abs()));
        Potential { ordinary, one_four }
    }
}

/// Finds the parameters of every type, and replaces the atoms' type numbers with names.
pub fn resolve<'a>(
    source: &Source,
    psf: &mut Psf,
    parameters: &'a Parameters<'a>,
    notices: &mut Vec<String>,
) -> Result<Types<'a>> {
    let classes = name_types(source, psf, parameters)?;
    let names: Vec<String> = classes.first.iter().map(|&atom| psf.atoms[atom].type_name.to_ascii_uppercase()).collect();
    let kinds: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    // A name such as C* or NA+ that some type really has is not a pattern.
    let real_names: HashSet<&str> = kinds.keys().copied().chain(parameters.masses.iter().map(Mass::name)).collect();
    let is_pattern = |word: &str, any: bool| (any || word.contains(WILDCARDS)) && !real_names.contains(word);
    check_wildcard_steps(parameters, &names, is_pattern)?;
    let matching = |word: &str, any: bool| -> Vec<usize> {
        match is_pattern(word, any) {
            true => (0..names.len()).filter(|&kind| any || matches(word, &names[kind])).collect(),
            false => kinds.get(word).copied().into_iter().collect(),
        }
    };

    let mut own = vec![None; names.len()];
    for entry in &parameters.nonbonded {
        for kind in matching(entry.statement.word(0), false) {
            notices.extend(replacement_notice(own[kind].replace(entry), entry, || names[kind].clone()));
        }
    }
    let lacking: Vec<usize> = (0..names.len()).filter(|&kind| own[kind].is_none()).collect();
    if let [first, ref others @ ..] = lacking[..] {
        let atom = classes.first[first];
        let mut reason =
            format!("no parameter file has a NONBONDED line for type {} ({})", names[first], psf.atoms[atom]);
        if !others.is_empty() {
            let shown: Vec<&str> = others.iter().take(8).map(|&kind| names[kind].as_str()).collect();
            reason += &format!(", nor for {}{}", shown.join(", "), if others.len() > 8 { " and more" } else { "" });
        }
        return Err(missing(source, psf.types[atom], reason));
    }
    let own: Vec<&Entry> = own.into_iter().flatten().collect();

    let mut fixed = HashMap::new();
    for entry in &parameters.nbfix {
        let [rows, columns] = [0, 1].map(|k| entry.statement.word(k)).map(|pattern| matching(pattern, pattern == "X"));
        for (i, j) in rows.iter().flat_map(|&i| columns.iter().map(move |&j| (i, j))) {
            let earlier = fixed.insert([i.min(j), i.max(j)], entry);
            notices.extend(replacement_notice(earlier, entry, || format!("{} with {}", names[i], names[j])));
        }
    }
    let used: HashSet<*const Entry> = own.iter().chain(fixed.values()).copied().map(std::ptr::from_ref).collect();
    let is_used = |entry: &&Entry| used.contains(&std::ptr::from_ref(*entry));
    parameters.nonbonded.iter().chain(&parameters.nbfix).filter(is_used).try_for_each(check)?;
    Ok(Types { classes, own, fixed, is_geometric: parameters.is_geometric })
}

/// Fails, before any is tried, if the lines with wildcards could take too long to apply to these types.
fn check_wildcard_steps(
    parameters: &Parameters,
    names: &[String],
    is_pattern: impl Fn(&str, bool) -> bool,
) -> Result<()> {
    let name_bytes: usize = names.iter().map(String::len).sum();
    let mut steps = 0_usize;
    for (entries, types) in [(&parameters.nonbonded, 1), (&parameters.nbfix, 2)] {
        for Entry { statement, .. } in entries {
            let words = &statement.words[..types];
            let patterns = words.iter().filter(|&word| is_pattern(word, types == 2 && word == "X")).count();
            if patterns > 0 {
                let compared = name_bytes.saturating_mul(words.iter().map(String::len).sum());
                steps = steps.saturating_add(compared).saturating_add(names.len().saturating_pow(patterns as u32));
            }
            if steps > MAX_WILDCARD_STEPS {
                let what = format!("wildcards that take more than {MAX_WILDCARD_STEPS} steps to match");
                return Err(statement.unsupported(format!("{what} with the PSF's types: write the names out")));
            }
        }
    }
    Ok(())
}

fn check(Entry { statement, wells }: &Entry) -> Result<()> {
    if wells.iter().any(|well| well.energy > 0.0) {
        let what =
            "a positive well depth, which in NONBONDED asks for the Slater-Kirkwood formula: Emin must be negative";
        return Err(statement.unsupported(what));
    }
    if wells.iter().any(|well| well.radius < 0.0) {
        return Err(statement.malformed("Rmin must not be negative"));
    }
    statement.check_certain()
}

/// Reports a change of values, except where a line refines an earlier pattern, as it is meant to.
fn replacement_notice(earlier: Option<&Entry>, later: &Entry, what: impl Fn() -> String) -> Option<String> {
    let is_pattern =
        |entry: &Entry| entry.statement.words.iter().take(2).any(|word| word == "X" || word.contains(WILDCARDS));
    let earlier = earlier.filter(|earlier| earlier.wells != later.wells && !is_pattern(earlier))?;
    Some(later.statement.notice(format!("the parameters of {} replace those of {}", what(), earlier.statement.place())))
}

fn missing(source: &Source, type_name: &str, reason: String) -> Error {
    let (path, line) = (source.path.clone(), source.line(type_name));
    Error::MissingParameter { path: path.to_path_buf(), line, type_name: type_name.to_owned(), reason }
}

/// Sorts the atoms by their types' names. A PSF in CHARMM's own format has numbers, which MASS lines translate.
fn name_types(source: &Source, psf: &mut Psf, parameters: &Parameters) -> Result<Classes> {
    let classes = Classes::new(&psf.types);
    let known: HashSet<&str> = parameters.nonbonded.iter().map(|entry| entry.statement.word(0)).collect();
    let numbers = Numbers::new(&parameters.masses);
    let mut definitions = Vec::new();
    for &atom in &classes.first {
        let label = psf.types[atom];
        definitions.push(match label.parse() {
            Ok(number) if !known.contains(label) => Some(numbers.definition(number)?.ok_or_else(|| {
                let reason = format!(
                    "{} has the numeric type {label}, but no MASS line has that number: add the topology (.rtf) \
                     that the PSF was made with, or use a PSF with type names (XPLOR)",
                    psf.atoms[atom]
                );
                missing(source, label, reason)
            })?),
            _ => None,
        });
    }

    // Releases of a force field number their types differently, and only the masses can give that away.
    let numbered = || classes.of.iter().enumerate().filter_map(|(atom, &kind)| Some((atom, definitions[kind]?)));
    let gain = |atom: usize, line: &Mass| psf.masses[atom] - line.mass;
    let is_hydrogen = |line: &Mass| line.mass.round() == 1.0;
    let gains = numbered().filter(|(_, line)| is_hydrogen(line)).map(|(atom, line)| gain(atom, line));
    let moved = gains.filter(|&gain| gain <= MAX_HYDROGEN_GAIN).fold(0.0, f64::max);
    for (atom, line) in numbered() {
        let (least, most) = if is_hydrogen(line) { (0.0, moved) } else { (-4.0 * moved, 0.0) };
        if !(least - MASS_TOLERANCE..=most + MASS_TOLERANCE).contains(&gain(atom, line)) {
            let reason = format!(
                "{} has mass {}, but its type {} is {} of mass {} in {}: the PSF was made with other topology files",
                psf.atoms[atom],
                psf.masses[atom],
                line.number,
                line.name(),
                line.mass,
                line.statement.place()
            );
            return Err(missing(source, psf.types[atom], reason));
        }
    }
    numbered().for_each(|(atom, line)| line.name().clone_into(&mut psf.atoms[atom].type_name));
    // Several numbers or spellings may stand for one name.
    let named = Classes::new(classes.first.iter().map(|&atom| psf.atoms[atom].type_name.to_ascii_uppercase()));
    Ok(Classes {
        of: classes.of.iter().map(|&label| named.of[label]).collect(),
        first: named.first.iter().map(|&label| classes.first[label]).collect(),
    })
}

/// For each number and kind of block, the first MASS line, and the first that gives another name.
struct Numbers<'a>(HashMap<(i64, Block), (&'a Mass<'a>, Option<&'a Mass<'a>>)>);

impl<'a> Numbers<'a> {
    fn new(masses: &'a [Mass<'a>]) -> Self {
        let mut lines = HashMap::new();
        for line in masses {
            let (first, other) = lines.entry((line.number, line.block)).or_insert((line, None));
            if line.name() != first.name() {
                other.get_or_insert(line);
            }
        }
        Self(lines)
    }

    /// The line with this number. CHARMM numbers a PSF by its topology files, so theirs outrank a parameter file's.
    fn definition(&self, number: i64) -> Result<Option<&'a Mass<'a>>> {
        let lines = [Block::Topology, Block::Parameters].into_iter().find_map(|block| self.0.get(&(number, block)));
        if let Some((first, Some(other))) = lines {
            let (name, place) = (first.name(), first.statement.place());
            let reason = format!("type number {number} is {} here, but {name} in {place}", other.name());
            return Err(other.statement.malformed(reason));
        }
        Ok(lines.map(|&(first, _)| first))
    }
}

/// CHARMM's wildcards: `*` is any characters, `%` is one, `#` is any digits, and `+` is one.
fn matches(pattern: &str, name: &str) -> bool {
    let name = name.as_bytes();
    // `fits[n]` says whether the pattern so far matches the first n characters.
    let mut fits: Vec<bool> = (0..=name.len()).map(|n| n == 0).collect();
    for symbol in pattern.bytes() {
        let accepts = |character: u8| match symbol {
            b'*' | b'%' => true,
            b'#' | b'+' => character.is_ascii_digit(),
            _ => character == symbol,
        };
        if matches!(symbol, b'*' | b'#') {
            (0..name.len()).for_each(|n| fits[n + 1] |= fits[n] && accepts(name[n]));
        } else {
            (0..name.len()).rev().for_each(|n| fits[n + 1] = fits[n] && accepts(name[n]));
            fits[0] = false;
        }
    }
    fits[name.len()]
}
