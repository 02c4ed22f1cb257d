//! Undoes the tabs that an editor or `unexpand` has put for runs of blanks in a format of fixed columns.

use std::borrow::Cow;

use crate::source::Source;
use crate::stream::Lines;

const STOP: usize = 8;

/// The line as a terminal shows it.
pub fn expand(line: &str) -> String {
    let mut expanded = String::with_capacity(line.len());
    for piece in line.split_inclusive('\t') {
        let text = piece.trim_end_matches('\t');
        expanded += text;
        if piece.ends_with('\t') {
            expanded.extend(std::iter::repeat_n(' ', STOP - text.chars().count() % STOP));
        }
    }
    expanded
}

/// Whether three numbers of one width start at `x_column`, each with four columns before its point.
pub fn is_aligned(line: &str, x_column: usize) -> bool {
    let mut points = line.chars().enumerate().skip(x_column).filter(|&(_, c)| c == '.').map(|(column, _)| column);
    matches!([(); 3].map(|()| points.next()), [Some(x), Some(y), Some(z)] if x == x_column + 4 && y - x == z - y)
}

/// The line without its tabs, if that puts an atom's coordinates in their columns. Other tabs merely part words.
pub fn restore_line(line: &str, x_column: usize) -> Cow<'_, str> {
    let expanded = line.contains('\t').then(|| expand(line));
    expanded.filter(|expanded| is_aligned(expanded, x_column)).map_or(line.into(), Cow::Owned)
}

/// A copy of the text that has been passed, with every line restored.
pub fn restore(lines: &Lines, x_column: usize) -> Source {
    let mut source = lines.source();
    source.text = source.text.split_inclusive('\n').map(|line| restore_line(line, x_column)).collect();
    source
}
