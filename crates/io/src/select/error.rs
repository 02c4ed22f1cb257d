//! Messages that point into the text of a selection.

use std::fmt;
use std::ops::Range;

pub(super) type Result<T> = std::result::Result<T, SelectionError>;

/// A range of bytes in the text.
pub(super) type Span = Range<usize>;

/// The most characters shown on each side of a mistake, and of the mistake itself.
const CONTEXT: usize = 60;

/// Why a selection cannot be parsed or used. It displays as a reason, the text, and carets under the part at fault.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SelectionError {
    reason: String,
    text: String,
    span: Span,
}

impl SelectionError {
    pub(super) fn new(text: &str, span: &Span, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), text: text.to_owned(), span: span.clone() }
    }

    /// What is wrong, without the text.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The bytes of the text that are at fault. The range is empty where something is missing.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }
}

impl fmt::Display for SelectionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Tabs and line breaks would move the text away from the carets.
        let flat = |text: &str| text.replace(char::is_control, " ");
        let before = flat(&self.text[..self.span.start]);
        let before = match before.char_indices().nth_back(CONTEXT) {
            Some((start, _)) => format!("…{}", &before[start..]),
            None => before,
        };
        let [culprit, after] = [&self.text[self.span.clone()], &self.text[self.span.end..]].map(|s| shorten(&flat(s)));
        let (indent, carets) = (" ".repeat(before.chars().count()), "^".repeat(culprit.chars().count().max(1)));
        write!(f, "{}\n    {before}{culprit}{after}\n    {indent}{carets}", self.reason)
    }
}

impl std::error::Error for SelectionError {}

/// Keeps the start of a long text.
pub(super) fn shorten(text: &str) -> String {
    text.char_indices().nth(CONTEXT).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The candidate that `word` could be a slip for.
pub(super) fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word).to_lowercase();
    let allowed = (word.chars().count() / 3).min(2);
    let distance = |candidate: &str| strsim::osa_distance(&word, &candidate.to_lowercase());
    let scored = candidates.into_iter().map(|candidate| (distance(candidate), candidate));
    scored.filter(|&(distance, _)| distance <= allowed).min_by_key(|pair| pair.0).map(|pair| pair.1)
}
