//! What is known of each atom: the names that a file gives, and the residues, elements and molecules that follow.

mod atom;
mod element;
mod guess;
pub(crate) mod molecules;
mod numbering;
mod radii;
mod residues;

pub use atom::Atom;
pub use element::Element;
pub use guess::unknown_elements;
pub(crate) use guess::{fill_elements, from_species};
pub(crate) use numbering::Numbering;
pub use residues::ResidueKind;

/// Completes the atoms of a file that has residues but no bonds. `breaks` lists, in order, those that start a chain.
pub(crate) fn complete_without_bonds(atoms: &mut [Atom], breaks: &[usize]) {
    number_residues(atoms, breaks);
    identify(atoms);
    molecules::guess(atoms, breaks);
}

/// Starts a residue wherever its labels change.
pub(crate) fn number_residues(atoms: &mut [Atom], breaks: &[usize]) {
    let (mut first, mut count) = (0, 0);
    for index in 0..atoms.len() {
        let (start, atom) = (&atoms[first], &atoms[index]);
        let is_same = index > 0
            && (start.residue_number, start.insertion_code) == (atom.residue_number, atom.insertion_code)
            && (&start.residue_name, &start.chain, &start.segment) == (&atom.residue_name, &atom.chain, &atom.segment)
            && !repeats(start, &atoms[index - 1], atom)
            && breaks.binary_search(&index).is_err();
        if !is_same {
            (first, count) = (index, count + 1);
        }
        atoms[index].residue_index = Some(count - 1);
    }
}

/// Where the numbers have overflowed, or waters share one, a residue ends when the name of its first atom returns.
fn repeats(start: &Atom, previous: &Atom, atom: &Atom) -> bool {
    atom.name == start.name
        && !(previous.name == atom.name && atom.name.starts_with('H'))
        && (atom.residue_number.is_none() || residues::is_water(&atom.residue_name))
}

/// Finds the kind of each numbered residue, and the elements that the file left out.
pub(crate) fn identify(atoms: &mut [Atom]) {
    for residue in atoms.chunk_by_mut(|one, next| one.residue_index == next.residue_index) {
        let kind = residues::classify(residue);
        residue.iter_mut().for_each(|atom| atom.residue_kind = kind);
    }
    fill_elements(atoms);
}
