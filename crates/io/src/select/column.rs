//! One field of all the atoms.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use super::error::shorten;
use super::plan::{group_count, indices};
use super::syntax::Field;
use super::values::{Number, Test};
use crate::{Atom, Element};

/// The most values that a message lists.
const MAX_LISTED: usize = 30;

/// Atoms with the same value form a group, so that each value is tested once.
pub(super) struct Column<'a> {
    field: Field,
    /// Each atom's group.
    pub groups: Arc<[usize]>,
    pub values: Values<'a>,
}

/// The value of each group.
pub(super) enum Values<'a> {
    /// The group's own place, of which there are this many.
    Places(usize),
    Names(Vec<&'a str>),
    /// In ascending order, so that a range of numbers is a range of groups.
    ResidueNumbers(Vec<Option<Number>>),
}

impl<'a> Column<'a> {
    /// `None` if the files do not give this field.
    pub fn new(field: Field, atoms: &'a [Atom]) -> Option<Self> {
        let places = |groups: Option<Vec<usize>>| {
            groups.map(|groups| Self { field, values: Values::Places(group_count(&groups)), groups: groups.into() })
        };
        let name: fn(&'a Atom) -> &'a str = match field {
            Field::Index => return places(Some((0..atoms.len()).collect())),
            Field::Serial => return places(Some((1..=atoms.len()).collect())),
            Field::Residue => return places(atoms.iter().map(|atom| atom.residue_index).collect()),
            Field::Molecule => return places(atoms.iter().map(|atom| atom.molecule_index).collect()),
            Field::ResidueId => {
                let number = |atom: &Atom| Some(Number { value: atom.residue_number?, insertion: atom.insertion_code });
                let (groups, as_found) = group(atoms.iter().map(number));
                let mut numbers = as_found.clone();
                numbers.sort_unstable();
                let sorted: Vec<_> = as_found.iter().map(|own| numbers.partition_point(|other| other < own)).collect();
                let groups = groups.into_iter().map(|group| sorted[group]).collect();
                return (numbers != [None]).then_some(Self { field, groups, values: Values::ResidueNumbers(numbers) });
            }
            Field::Name => |atom| &atom.name,
            Field::Type => |atom| &atom.type_name,
            Field::Element => |atom| atom.element.map_or("", Element::symbol),
            Field::ResidueName => |atom| &atom.residue_name,
            Field::Chain => |atom| &atom.chain,
            Field::Segment => |atom| &atom.segment,
        };
        let (groups, names) = group(atoms.iter().map(name));
        (names != [""]).then_some(Self { field, groups: groups.into(), values: Values::Names(names) })
    }

    /// The groups whose value passes, in ranges that are not empty.
    pub fn passing(&self, test: &Test) -> Vec<Range<usize>> {
        let range = match (&self.values, test.ends()) {
            (Values::Names(names), _) => {
                let groups = (0..names.len()).filter(|&group| test.accepts_name(self.field, names[group]));
                return groups.map(|group| group..group + 1).collect();
            }
            (Values::ResidueNumbers(numbers), Some([low, high])) => {
                numbers.partition_point(|&n| n < Some(low))..numbers.partition_point(|&n| n <= Some(high))
            }
            (&Values::Places(count), Some([low, high])) => {
                let first = i64::from(self.field == Field::Serial);
                let place = |value: i64| value.clamp(0, count as i64) as usize;
                place(low.value.max(first))..place(high.value.saturating_add(1))
            }
            (_, None) => 0..0,
        };
        Vec::from_iter((!range.is_empty()).then_some(range))
    }

    /// The values that some atoms have, for a message. A long list starts with those that resemble `wanted`.
    pub fn describe(&self, among: &[bool], wanted: &str) -> String {
        let mut is_present = vec![false; group_count(&self.groups)];
        indices(among).for_each(|atom| is_present[self.groups[atom]] = true);
        let groups = indices(&is_present);
        list(match &self.values {
            Values::Places(_) => runs(groups.map(|group| group as i64).collect()),
            Values::ResidueNumbers(numbers) => runs(groups.filter_map(|group| Some(numbers[group]?.value)).collect()),
            Values::Names(names) => {
                let mut names: Vec<_> = groups.map(|group| shorten(names[group])).filter(|n| !n.is_empty()).collect();
                if names.len() > MAX_LISTED {
                    let wanted = shorten(wanted).to_lowercase();
                    // Among equals, the last come first: files end with the solvent and the ions.
                    names.reverse();
                    names.sort_by_cached_key(|name| strsim::osa_distance(&wanted, &name.to_lowercase()).min(2));
                }
                names
            }
        })
    }
}

/// Joins the first few values.
pub(super) fn list(mut values: Vec<String>) -> String {
    let unlisted = values.split_off(values.len().min(MAX_LISTED)).len();
    let more = if unlisted > 0 { format!(" and {unlisted} more") } else { String::new() };
    if values.is_empty() { "blank".into() } else { values.join(", ") + &more }
}

/// Returns each value's place among the distinct values, and those.
fn group<T: Copy + Eq + Hash>(values: impl Iterator<Item = T>) -> (Vec<usize>, Vec<T>) {
    let (mut distinct, mut places) = (Vec::new(), HashMap::new());
    let place = |value| {
        *places.entry(value).or_insert_with(|| {
            distinct.push(value);
            distinct.len() - 1
        })
    };
    (values.map(place).collect(), distinct)
}

/// Writes 1, 2, 3, 7 as `1 to 3` and `7`.
fn runs(mut numbers: Vec<i64>) -> Vec<String> {
    numbers.sort_unstable();
    numbers.dedup();
    let describe = |run: &[i64]| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(describe).collect()
}
