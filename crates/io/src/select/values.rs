//! The values in a keyword's list: names, wildcards, numbers and ranges.

use glob::{MatchOptions, Pattern};

use super::error::{Span, shorten};
use super::syntax::Field;
use super::tokens::{Kind, Token};

/// What gives a name in double quotes another meaning in VMD, where it is a regular expression.
const REGEX_CHARACTERS: [char; 10] = ['.', '*', '?', '+', '[', '|', '^', '$', '\\', '('];

/// Operators of other languages, which would otherwise pass for names that no atom has.
const OPERATOR_CHARACTERS: [char; 5] = ['<', '>', '=', '&', '|'];

/// Matching a pattern recurses at each star.
const MAX_PATTERN_CHARACTERS: usize = 256;

#[derive(Debug, Clone)]
pub(super) struct Value {
    pub test: Test,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub(super) enum Test {
    Exact(String),
    /// A name in double quotes that VMD would read as a pattern. It is exact, and an error if no atom has it.
    ExactUnlikeVmd(String),
    Wildcard(Pattern),
    /// Both ends are included.
    Range(Number, Number),
    /// A residue's number in quotes, which takes in no other insertion code.
    Only(Number),
}

/// A whole number and, for a residue, perhaps an insertion code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Number {
    pub value: i64,
    pub insertion: Option<char>,
}

impl Number {
    fn parse(text: &str) -> Option<Self> {
        let insertion = text.chars().next_back().filter(char::is_ascii_alphabetic);
        let digits = &text[..text.len() - usize::from(insertion.is_some())];
        Some(Self { value: digits.parse().ok()?, insertion })
    }
}

impl Test {
    /// A quoted name, or a word that is not part of a range with blanks in it.
    pub fn parse(field: Field, token: &Token) -> Result<Self, String> {
        let text = token.text;
        match token.kind {
            Kind::Word => {}
            _ if field == Field::ResidueId => {
                return Number::parse(text).map(Self::Only).ok_or_else(|| not_a_number(text));
            }
            _ if field.is_numeric() => return Self::numeric(field, text),
            Kind::DoubleQuoted if text.contains(REGEX_CHARACTERS) => return Ok(Self::ExactUnlikeVmd(text.into())),
            _ => return Ok(Self::Exact(text.into())),
        }
        if text.contains(',') {
            Err("values are separated by blanks, not commas; quote a name that holds a comma".into())
        } else if text.contains(OPERATOR_CHARACTERS) || text.starts_with('!') {
            Err("symbols are not operators here: write `and`, `or`, `not`, or a range such as `1 to 5`".into())
        } else if field.is_numeric() {
            Self::numeric(field, text)
        } else if let Some((low, high)) = split_range(field, text).filter(|_| field == Field::Type) {
            Self::range(low, high)
        } else if text.contains(['*', '?', '[']) {
            let mut characters: Vec<_> = text.chars().collect();
            if characters.len() > MAX_PATTERN_CHARACTERS {
                return Err(format!("this name with wildcards is longer than {MAX_PATTERN_CHARACTERS} characters"));
            }
            // To a path pattern, two stars in a row mean something else.
            characters.dedup_by(|a, b| *a == '*' && *b == '*');
            let pattern = Pattern::new(&String::from_iter(characters));
            pattern.map(Self::Wildcard).map_err(|_| "this `[` starts no set such as `[123]`".into())
        } else {
            Ok(Self::Exact(text.into()))
        }
    }

    /// A range that is written as three words, such as `1 to 5`.
    pub fn between(field: Field, low: &str, high: &str) -> Result<Self, String> {
        if !field.is_numeric() && field != Field::Type {
            return Err(format!("{} have no ranges; list them, or use the wildcards * and ?", field.plural()));
        }
        let end = |text| number(field, text).ok_or_else(|| not_a_number(text));
        Self::range(end(low)?, end(high)?)
    }

    fn numeric(field: Field, text: &str) -> Result<Self, String> {
        let ends = number(field, text).map(|number| (number, number)).or_else(|| split_range(field, text));
        let (low, high) = ends.ok_or_else(|| not_a_number(text))?;
        if low.value < 0 && field != Field::ResidueId {
            return Err(format!("{} are never negative", field.plural()));
        }
        Self::range(low, high)
    }

    fn range(low: Number, high: Number) -> Result<Self, String> {
        let range = Self::Range(low, high);
        if range.accepts_number(low) { Ok(range) } else { Err("this range runs backwards".into()) }
    }

    pub fn accepts_name(&self, field: Field, text: &str) -> bool {
        let case_sensitive = field != Field::Element;
        match self {
            Self::Exact(name) | Self::ExactUnlikeVmd(name) => {
                name == text || (!case_sensitive && name.eq_ignore_ascii_case(text))
            }
            Self::Wildcard(pattern) => {
                pattern.matches_with(text, MatchOptions { case_sensitive, ..MatchOptions::new() })
            }
            Self::Range(..) | Self::Only(_) => number(field, text).is_some_and(|number| self.accepts_number(number)),
        }
    }

    fn accepts_number(&self, number: Number) -> bool {
        self.ends().is_some_and(|[low, high]| (low..=high).contains(&number))
    }

    /// The least and the greatest number that pass. An upper end without an insertion code takes in every code.
    pub fn ends(&self) -> Option<[Number; 2]> {
        match *self {
            Self::Range(low, high) => Some([low, Number { insertion: high.insertion.or(Some(char::MAX)), ..high }]),
            Self::Only(only) => Some([only; 2]),
            _ => None,
        }
    }
}

fn number(field: Field, text: &str) -> Option<Number> {
    Number::parse(text).filter(|number| number.insertion.is_none() || field == Field::ResidueId)
}

/// Reads `1:5`, `1-5` and `-5--1`.
fn split_range(field: Field, text: &str) -> Option<(Number, Number)> {
    let (at, _) = text.match_indices([':', '-']).find(|&(at, _)| at > 0)?;
    number(field, &text[..at]).zip(number(field, &text[at + 1..]))
}

fn not_a_number(text: &str) -> String {
    format!("expected a whole number or a range such as `1 to 5`, not `{}`", shorten(text))
}
