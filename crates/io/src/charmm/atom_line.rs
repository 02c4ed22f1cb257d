//! The fields of an atom's line in a PSF, which writers part by columns or by blanks, and may leave blank.

use crate::fields::{columns, is_integer, real};

/// The widths of the atom's number and of each label, in the standard and the EXT layout.
const LAYOUTS: [(usize, usize); 2] = [(8, 4), (10, 8)];

/// The atom's number, its segment, its residue's number and name, its name, type, charge and mass.
pub fn split(line: &str) -> Option<[&str; 8]> {
    let mut words = line.split_ascii_whitespace();
    let [first, words @ ..]: [&str; 9] = std::array::from_fn(|_| words.next().unwrap_or_default());
    let [segment, id, residue, name, type_name, charge, mass, flag] = words;
    let in_full = Some([first, segment, id, residue, name, type_name, charge, mass]).filter(|_| !mass.is_empty());
    // An integer follows the mass, so in its own place it shows that no label is blank.
    if is_integer(flag) {
        return in_full;
    }
    let lacks_segment = is_integer(mass) && real(type_name).is_some() && !(is_integer(type_name) && is_integer(id));
    let without_segment = lacks_segment.then_some([first, "", segment, id, residue, name, type_name, charge]);
    LAYOUTS.into_iter().find_map(|layout| by_columns(line, layout)).or(without_segment).or(in_full)
}

/// Only columns tell which labels are blank. A PSF made from a LAMMPS data file has no segments and no residue names.
fn by_columns(line: &str, (number_width, width): (usize, usize)) -> Option<[&str; 8]> {
    let start = |label: usize| number_width + label * (width + 1);
    let label = |at: usize| {
        let field = columns(line, start(at)..start(at + 1));
        (field.starts_with(' ') && !field.trim().contains(char::is_whitespace)).then(|| field.trim())
    };
    let number = Some(columns(line, 0..number_width).trim_start()).filter(|number| is_integer(number))?;
    let id = label(1).filter(|id| id.starts_with(|c: char| c.is_ascii_digit() || c == '-'))?;
    let mut rest = columns(line, start(4)..line.len()).strip_prefix(' ')?.split_ascii_whitespace();
    let fields = [number, label(0)?, id, label(2)?, label(3)?, rest.next()?, rest.next()?, rest.next()?];
    fields[6..].iter().all(|word| word.contains('.') && real(word).is_some()).then_some(fields)
}
