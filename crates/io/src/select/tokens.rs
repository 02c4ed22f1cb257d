//! Splits a selection into words, quoted names and parentheses.

use super::error::{Result, SelectionError, Span};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Word,
    SingleQuoted,
    DoubleQuoted,
    Open,
    Close,
    End,
}

#[derive(Debug, Clone)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// Without any quotes.
    pub text: &'a str,
    pub span: Span,
}

impl<'a> Token<'a> {
    /// The text, unless it is quoted or is no word.
    pub fn word(&self) -> Option<&'a str> {
        (self.kind == Kind::Word).then_some(self.text)
    }
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || character == '(' || character == ')'
}

/// The last token is [`Kind::End`].
pub(super) fn split(text: &str) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let (kind, length) = match first {
            '(' => (Kind::Open, 1),
            ')' => (Kind::Close, 1),
            '\'' | '"' => {
                // A quote opens only at the start of a word and closes only at the end of one, because of O5' and H5".
                let closes = |&end: &usize| end > 1 && rest[end..].chars().next().is_none_or(ends_word);
                let end = rest.match_indices(first).map(|(at, _)| at + 1).find(closes);
                let unclosed = || SelectionError::new(text, &(start..start + 1), "this quote is never closed");
                (if first == '"' { Kind::DoubleQuoted } else { Kind::SingleQuoted }, end.ok_or_else(unclosed)?)
            }
            _ => (Kind::Word, rest.find(ends_word).unwrap_or(rest.len())),
        };
        let quote = usize::from(matches!(kind, Kind::SingleQuoted | Kind::DoubleQuoted));
        tokens.push(Token { kind, text: &rest[quote..length - quote], span: start..start + length });
        rest = rest[length..].trim_start();
    }
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::End, text: "", span: end..end });
    Ok(tokens)
}
