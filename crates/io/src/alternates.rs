//! Keeps one location of each atom in a model. PDB and mmCIF share the rule.

use std::collections::HashMap;
use std::hash::Hash;

use crate::source::Source;
use crate::stream::Draft;

/// What an atom's record says of its identity.
pub struct Site<'a, R> {
    /// Tells residues apart without their names, since the alternatives may be different amino acids.
    pub residue: R,
    pub residue_name: &'a str,
    pub name: &'a str,
    /// The label of the alternate location, which is empty if there is none.
    pub label: &'a str,
    /// A slice of the source, for a notice to point at.
    pub record: &'a str,
}

/// Removes from a frame all but the first location of each atom, and renumbers `breaks` to match.
///
/// `labelled` lists, in order, the atoms that have a label. `site` is asked only about their residues.
pub fn keep_first<'a, R: Copy + Eq + Hash>(
    source: &Source,
    frame: &mut Draft,
    breaks: &mut [usize],
    labelled: &[usize],
    site: impl Fn(usize) -> Site<'a, R>,
) {
    let surplus = surplus(frame.positions.len(), labelled, &site);
    let Some(&first) = surplus.first() else { return };
    frame
        .notices
        .push(source.notice_at(site(first).record, "of an atom's alternate locations, only the first is kept"));
    breaks.iter_mut().for_each(|at| *at -= surplus.partition_point(|index| index < at));
    // It covers the surplus too, which may differ between models of the same atoms.
    frame.identity = None;
    remove(&mut frame.positions, &surplus);
    remove(&mut frame.columns.b_factors, &surplus);
    frame.atoms.iter_mut().for_each(|atoms| remove(atoms, &surplus));
}

fn surplus<'a, R: Copy + Eq + Hash>(
    count: usize,
    labelled: &[usize],
    site: impl Fn(usize) -> Site<'a, R>,
) -> Vec<usize> {
    // Labelled records compete wherever they are, since some files list several residues of one conformer in a row.
    let (mut residues, mut atoms) = (HashMap::new(), HashMap::new());
    // One without a label competes only within its run of records, since residue numbers can come round again.
    let mut in_run = HashMap::new();
    let (mut surplus, mut end) = (Vec::new(), 0);
    for &index in labelled {
        if index < end {
            continue;
        }
        let residue = site(index).residue;
        let start = index - (end..index).rev().take_while(|&at| site(at).residue == residue).count();
        in_run.clear();
        end = start;
        for Site { residue_name, name, label, .. } in (start..count).map(&site).take_while(|s| s.residue == residue) {
            let is_first_labelled = label.is_empty() || {
                let (first_label, first_name) = *residues.entry(residue).or_insert((label, residue_name));
                (label == first_label || residue_name == first_name)
                    && *atoms.entry((residue, name)).or_insert(label) == label
            };
            if !(is_first_labelled && *in_run.entry(name).or_insert(label) == label) {
                surplus.push(end);
            }
            end += 1;
        }
    }
    surplus
}

/// `indices` are in order.
fn remove<T>(items: &mut Vec<T>, indices: &[usize]) {
    let (mut indices, mut count) = (indices.iter().peekable(), 0);
    items.retain(|_| {
        count += 1;
        indices.next_if_eq(&&(count - 1)).is_none()
    });
}
