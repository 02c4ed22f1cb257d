//! The words of CIF 1.1.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::fields::{real, starts_with};
use crate::stream::Lines;
use crate::text::decimal;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Value,
    Tag,
    Loop,
    /// `data_`, which starts a block.
    Block,
}

/// A word's place in a text.
#[derive(Clone)]
pub struct Token {
    pub kind: Kind,
    /// Without any quotes. It is empty for the values `?` and `.`.
    pub text: Range<usize>,
    /// Where the search for the next word starts.
    pub end: usize,
}

/// The first token from `at` on.
#[inline(always)]
pub fn token(text: &str, mut at: usize) -> Option<Token> {
    let bytes = text.as_bytes();
    loop {
        match *bytes.get(at)? {
            ..=b' ' => at += 1,
            b'#' => at = line_end(bytes, at),
            b'\'' | b'"' => return Some(quoted(bytes, at)),
            b';' if at == 0 || bytes[at - 1] == b'\n' => {
                let close = memchr::memmem::find(&bytes[at..], b"\n;").map_or(bytes.len(), |length| at + length);
                let inner = &text[at + 1..close];
                let start = close - inner.trim_start().len();
                let text = start..start + inner.trim().len();
                return Some(Token { kind: Kind::Value, text, end: bytes.len().min(close + 2) });
            }
            first => {
                let end = word_end(bytes, at);
                let kind = match first {
                    b'_' => Kind::Tag,
                    _ if end - at < 5 || bytes[at + 4] != b'_' => Kind::Value,
                    _ if text[at..end].eq_ignore_ascii_case("loop_") => Kind::Loop,
                    _ if starts_with(&text[at..end], "data_") => Kind::Block,
                    _ => Kind::Value,
                };
                let is_null = end == at + 1 && matches!(first, b'?' | b'.');
                return Some(Token { kind, text: at + usize::from(is_null)..end, end });
            }
        }
    }
}

fn line_end(bytes: &[u8], at: usize) -> usize {
    memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |length| at + length)
}

#[inline(always)]
fn word_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let length = decimal::word_length(decimal::load(bytes, at));
        at += length as usize;
        if length < 8 {
            return at;
        }
    }
}

/// A quote closes its value only where a blank follows, so `'O5''` is `O5'`. One that is left open ends with its line.
fn quoted(bytes: &[u8], at: usize) -> Token {
    let is_close = |end: usize| bytes[end] == bytes[at] && bytes.get(end + 1).is_none_or(|&next| next <= b' ');
    let close = (at + 1..bytes.len()).find(|&end| bytes[end] == b'\n' || is_close(end)).unwrap_or(bytes.len());
    Token { kind: Kind::Value, text: at + 1..close, end: bytes.len().min(close + 1) }
}

/// A finite number, which its uncertainty may follow in brackets.
#[inline]
pub fn number(value: &str) -> Option<f64> {
    real(value).or_else(|| real(value.strip_suffix(')')?.split_once('(')?.0))
}

/// How many values a line has, if it is only values with blanks between them.
#[inline]
pub fn count_plain_values(line: &str) -> Option<usize> {
    // Counts of one byte let the compiler use whole vectors.
    let bytes = line.as_bytes();
    let (&first, rest) = bytes.split_first().filter(|_| bytes.len() < 500)?;
    let is_special = |byte: u8| (byte == b'\'') | (byte == b'"') | (byte == b'#') | (byte == b'_') | (byte == b';');
    let (starts, special) = bytes.iter().zip(rest).fold((0_u8, 0_u8), |(starts, special), (&before, &byte)| {
        (starts.wrapping_add(u8::from((before <= b' ') & (byte > b' '))), special | u8::from(is_special(byte)))
    });
    (special == 0 && !is_special(first)).then(|| usize::from(starts) + usize::from(first > b' '))
}

/// Takes tokens from a file, passing its lines as they are needed. Places are those in [`Lines::passed`].
pub struct Scanner<'a> {
    pub lines: &'a mut Lines,
    /// Where the next token is looked for.
    pub at: usize,
    /// Whether lines are kept once their tokens are used up.
    pub keeps_lines: bool,
}

impl Scanner<'_> {
    /// The next token, which stays the next until `at` is moved to its end.
    pub fn peek(&mut self) -> Result<Option<Token>> {
        loop {
            if let Some(token) = token(self.lines.passed(), self.at) {
                return Ok(Some(token));
            }
            if !self.keeps_lines {
                self.lines.discard();
            }
            self.at = self.lines.passed().len();
            match self.lines.next()? {
                None => return Ok(None),
                Some(line) if line.starts_with(';') => self.pass_text_field()?,
                Some(_) => {}
            }
        }
    }

    /// Takes the next token if it is of this kind.
    pub fn next_if(&mut self, kind: Kind) -> Result<Option<&str>> {
        let Some(token) = self.peek()?.filter(|token| token.kind == kind) else { return Ok(None) };
        self.at = token.end;
        Ok(Some(&self.lines.passed()[token.text]))
    }

    /// Passes the lines that can hold only values, if the present one is used up.
    pub fn skip_value_lines(&mut self) -> Result<()> {
        let has_only_values = |line: &str| !line.contains('_') && !line.starts_with(';');
        while self.is_at_line_end() && self.lines.peek()?.is_some_and(has_only_values) {
            self.lines.next()?;
            if !self.keeps_lines {
                self.lines.discard();
            }
            self.at = self.lines.passed().len();
        }
        Ok(())
    }

    /// Whether no token is left in the lines that have been passed.
    #[inline]
    pub fn is_at_line_end(&self) -> bool {
        token(self.lines.passed(), self.at).is_none()
    }

    /// Goes back to the end of a line that has been kept.
    pub fn rewind_to_line(&mut self, number: usize) {
        self.lines.rewind(number);
        self.at = self.lines.passed().len();
    }

    fn pass_text_field(&mut self) -> Result<()> {
        let first = self.lines.number();
        while let Some(line) = self.lines.next()? {
            if line.starts_with(';') {
                return Ok(());
            }
        }
        let reason = "no line that starts with ; closes this text field: the file may be cut short";
        Err(Error::malformed(self.lines.input().path(), Some(first), reason))
    }
}
