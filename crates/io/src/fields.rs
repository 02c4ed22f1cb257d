//! Lines, columns and numbers as Fortran programs write them. Every result is a slice of its input.

use std::ops::Range;

/// The lines that are not blank.
pub fn lines(text: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    text.lines().filter(|line| !line.trim_start().is_empty())
}

/// The characters in a range of columns, from zero. A short line gives what it has.
pub fn columns(line: &str, range: Range<usize>) -> &str {
    let end = range.end.min(line.len());
    if line.as_bytes()[..end].is_ascii() {
        return &line[range.start.min(end)..end];
    }
    let offset = |column| line.char_indices().nth(column).map_or(line.len(), |(at, _)| at);
    &line[offset(range.start)..offset(range.end)]
}

/// Three fields of one width, side by side.
pub fn three_columns(line: &str, start: usize, width: usize) -> [&str; 3] {
    [0, 1, 2].map(|k| columns(line, start + k * width..start + (k + 1) * width))
}

/// Whether `text` starts with `prefix`, in any letter case.
pub fn starts_with(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// A finite number, whose exponent may be marked with D.
pub fn real(word: &str) -> Option<f64> {
    word.parse().or_else(|_| word.replace(['D', 'd'], "E").parse()).ok().filter(|value: &f64| value.is_finite())
}

pub fn is_integer(word: &str) -> bool {
    word.parse::<i64>().is_ok()
}

/// The numbers of a text written in right-aligned fields of `width` columns, or simply with blanks between them.
///
/// Only a field that is full can touch the one before it, so a run of fields splits from its right end.
pub fn numbers(text: &str, width: usize) -> impl Iterator<Item = &str> {
    let mut words = text.split_ascii_whitespace();
    let mut run = "";
    std::iter::from_fn(move || {
        if run.is_empty() {
            let word = words.next()?;
            if word.len() <= width || !word.is_ascii() || (word.contains('.') && real(word).is_some()) {
                return Some(word);
            }
            run = word;
        }
        let field;
        (field, run) = run.split_at((run.len() - 1) % width + 1);
        Some(field)
    })
}
