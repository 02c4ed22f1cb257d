//! Reads blank-separated words and numbers from the lines of a frame, in one pass.

use super::decimal;
use crate::fields::real;

/// A place in a text. Only [`Words::next_line`] leaves the line.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// The next byte. The text's end counts as a line's.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    #[inline(always)]
    fn skip_blanks(&mut self) {
        // One blank is usual, and a branch passes it sooner than a count would.
        if self.byte(self.at) == b' ' {
            self.at += 1;
        }
        while matches!(self.byte(self.at), b' ' | b'\t') {
            self.at += 1;
            let others = decimal::load(self.text.as_bytes(), self.at) ^ u64::from_ne_bytes([b' '; 8]);
            self.at += others.trailing_zeros() as usize / 8;
        }
    }

    #[inline(always)]
    fn ends_word(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\t' | b'\n')
    }

    /// The next word, which is empty at the end of the line.
    #[inline(always)]
    pub fn word(&mut self) -> &'a str {
        self.skip_blanks();
        let start = self.at;
        while !self.ends_word(self.at) {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    /// The next word as a finite number. The error is the word.
    #[inline(always)]
    pub fn real(&mut self) -> Result<f64, &'a str> {
        self.skip_blanks();
        let bytes = self.text.as_bytes();
        match decimal::number(bytes, self.at) {
            Some((value, end)) if self.ends_word(end) => {
                self.at = end;
                Ok(value)
            }
            _ => {
                let word = self.word();
                real(word).ok_or(word)
            }
        }
    }

    /// The next word as an integer. The error is the word.
    #[inline(always)]
    pub fn integer(&mut self) -> Result<i64, &'a str> {
        self.skip_blanks();
        let (value, end) = decimal::digits(self.text.as_bytes(), self.at, 0);
        if (1..19).contains(&(end - self.at)) && self.ends_word(end) {
            self.at = end;
            return Ok(value as i64);
        }
        // Programs that keep every column as floating-point numbers write 12.0.
        let word = self.word();
        let whole = || real(word).filter(|value| value.fract() == 0.0 && value.abs() < 1e15).map(|value| value as i64);
        word.parse().ok().or_else(whole).ok_or(word)
    }

    /// An empty slice at this place, for an error to point at.
    #[inline(always)]
    pub fn here(&self) -> &'a str {
        &self.text[self.at..self.at]
    }

    /// Goes to the start of the next line, and gives the rest of this one.
    #[inline(always)]
    pub fn next_line(&mut self) -> &'a str {
        let rest = &self.text[self.at..];
        let length = match self.byte(self.at) {
            b'\n' => 0,
            _ => memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len()),
        };
        self.at = (self.at + length + 1).min(self.text.len());
        &rest[..length]
    }

    pub fn is_finished(&self) -> bool {
        self.at == self.text.len()
    }
}
