//! Parses any text as a selection, and evaluates it in any cell, which a second line gives as nine numbers.

#![no_main]

use std::sync::LazyLock;

use molkern_core::Cell;
use molkern_io::{Atom, FrameSlice, Selection, SelectionError};

/// Protein, nucleic acid, water and ions, with insertion codes, negative numbers and awkward names.
static SYSTEM: LazyLock<(Vec<Atom>, Vec<[f64; 3]>)> = LazyLock::new(|| {
    let run = molkern_io::open([concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/pdb/mixed")]).unwrap();
    let mut atoms = run.atoms().to_vec();
    atoms.iter_mut().enumerate().for_each(|(at, atom)| atom.type_name = (at % 12).to_string());
    (atoms, run.frames(FrameSlice::ALL, 0).next().unwrap().unwrap().positions)
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    molkern_fuzz::mutate(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (text, numbers) = input.split_once('\n').unwrap_or((input, ""));
    let (cell, (atoms, positions)) = (cell(numbers), &*SYSTEM);
    let select = |text: &str| Selection::parse(text)?.resolve(atoms)?.select(positions, cell.as_ref());
    let selected = match select(text) {
        Ok(selected) => selected,
        Err(error) => return check_error(text, &error),
    };
    assert!(selected.is_sorted_by(|a, b| a < b));
    let selection = Selection::parse(text).unwrap();
    if selected.is_empty() {
        check_error(text, &selection.why_empty(atoms));
    } else {
        assert!(!selection.resolve(atoms).unwrap().is_always_empty());
    }
    // Beside another term, a selection is evaluated for only some of the atoms.
    match select(&format!("index 3 to 12 and not ({text})")) {
        Ok(others) => assert!(others.into_iter().eq((3..=12).filter(|atom| !selected.contains(atom)))),
        Err(error) => assert!(error.reason().contains("more than"), "{error}"),
    }
    for unlabelled in [&[][..], &[Atom::default()]] {
        if let Err(error) = selection.select(unlabelled, &positions[..unlabelled.len()], cell.as_ref()) {
            check_error(text, &error);
        }
    }
});

fn cell(numbers: &str) -> Option<Cell> {
    let numbers: Vec<f64> = numbers.split_whitespace().map_while(|word| word.parse().ok()).collect();
    Cell::new(*numbers.as_chunks().0.first_chunk()?).ok()
}

fn check_error(text: &str, error: &SelectionError) {
    assert!(text.get(error.span()).is_some() && error.to_string().ends_with('^'), "{error:?}");
}
