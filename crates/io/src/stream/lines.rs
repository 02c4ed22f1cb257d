//! The lines of a text file, read a piece at a time.

use std::fmt::Display;

use super::Input;
use crate::error::{Error, Result};
use crate::limits;
use crate::source::Source;

/// How many bytes are decoded at a time.
const PIECE: usize = 1 << 16;

/// A file's text, unzipped and decoded, with `\n` as its only line ending.
///
/// The lines that have been passed are kept until they are taken or discarded.
pub struct Lines {
    input: Input,
    decoder: encoding_rs::Decoder,
    text: String,
    /// `text[start..at]` is passed and kept.
    start: usize,
    at: usize,
    /// The numbers of the lines that begin at `start` and at `at`.
    start_line: usize,
    line: usize,
    /// The length, so far, of the line in which `text` stops.
    unended: usize,
    /// Whether the last piece ended in `\r`, so that a `\n` which starts the next is the same line ending.
    after_return: bool,
    is_drained: bool,
    has_run_out: bool,
}

impl Lines {
    pub fn new(input: Input) -> Self {
        Self {
            input,
            decoder: encoding_rs::UTF_8.new_decoder(),
            text: String::new(),
            start: 0,
            at: 0,
            start_line: 1,
            line: 1,
            unended: 0,
            after_return: false,
            is_drained: false,
            has_run_out: false,
        }
    }

    /// The next line, without its ending and without passing it.
    pub fn peek(&mut self) -> Result<Option<&str>> {
        let length = self.measure()?;
        Ok(length.map(|length| &self.text[self.at..self.at + length]))
    }

    /// Passes the next line, and gives it without its ending.
    pub fn next(&mut self) -> Result<Option<&str>> {
        let Some(length) = self.measure()? else { return Ok(None) };
        let from = self.at;
        self.at = (from + length + 1).min(self.text.len());
        self.line += 1;
        Ok(Some(&self.text[from..from + length]))
    }

    /// Passes `count` lines, much faster than `next` would. Returns how many there were.
    pub fn advance(&mut self, count: usize) -> Result<usize> {
        const BLOCK: usize = 4096;
        let (mut passed, mut searched) = (0, 0);
        while passed < count {
            let rest = &self.text.as_bytes()[self.at + searched..];
            if rest.is_empty() {
                if self.fill()? {
                    continue;
                }
                passed += usize::from(searched > 0);
                (self.at, self.has_run_out) = (self.text.len(), true);
                break;
            }
            let block = &rest[..rest.len().min(BLOCK)];
            let (wanted, mut ends) = (count - passed, memchr::memchr_iter(b'\n', block));
            let found = if wanted > 16 { ends.clone().count() } else { wanted };
            let (found, last) = if found < wanted {
                (found, ends.next_back())
            } else {
                ends.take(wanted).fold((0, None), |(found, _), end| (found + 1, Some(end)))
            };
            passed += found;
            match last {
                Some(end) => (self.at, searched) = (self.at + searched + end + 1, block.len() - end - 1),
                None => searched += block.len(),
            }
        }
        self.line += passed;
        Ok(passed)
    }

    /// Takes back the lines after the one with this number, as far as they are kept.
    pub fn rewind(&mut self, number: usize) {
        while self.number() > number && self.at > self.start {
            let before_ending = &self.text.as_bytes()[self.start..self.at - 1];
            self.at = self.start + memchr::memrchr(b'\n', before_ending).map_or(0, |end| end + 1);
            self.line -= 1;
        }
    }

    /// The text that has been passed and is kept.
    pub fn passed(&self) -> &str {
        &self.text[self.start..self.at]
    }

    /// Whether the last line passed is the file's last and has no ending, which is so in nearly every cut file.
    pub fn is_open_ended(&self) -> bool {
        self.at > self.start && !self.passed().ends_with('\n')
    }

    /// A copy of the text that is kept.
    pub fn source(&self) -> Source {
        Source::new(self.input.path().clone(), self.passed().to_owned(), self.start_line)
    }

    /// Forgets the text that has been passed.
    pub fn discard(&mut self) {
        (self.start, self.start_line) = (self.at, self.line);
    }

    /// Gives the text that has been passed, and forgets it.
    pub fn take(&mut self) -> Result<Source> {
        self.input.check_density(self.line - self.start_line)?;
        // A long frame takes the buffer along, since what follows it is less to copy.
        let source = if self.start == 0 && self.at >= PIECE.max(self.text.len() - self.at) {
            let mut rest = String::with_capacity(if self.is_drained { 0 } else { self.at + 2 * PIECE });
            rest.push_str(&self.text[self.at..]);
            let mut text = std::mem::replace(&mut self.text, rest);
            text.truncate(std::mem::take(&mut self.at));
            Source::new(self.input.path().clone(), text, self.start_line)
        } else {
            self.source()
        };
        self.discard();
        Ok(source)
    }

    /// The whole lines in about the next `bytes`, without passing them, and whether they are all that is left.
    pub fn head(&mut self, bytes: usize) -> Result<(Source, bool)> {
        while self.text.len() - self.at < bytes && self.fill()? {}
        let rest = &self.text[self.at..];
        let text = if self.is_drained { rest } else { rest.rfind('\n').map_or(rest, |end| &rest[..=end]) };
        Ok((Source::new(self.input.path().clone(), text.to_owned(), self.line), self.is_drained))
    }

    /// The number of the line last passed.
    pub fn number(&self) -> usize {
        self.line - 1
    }

    /// An error on the line last passed.
    pub fn malformed(&self, reason: impl Display) -> Error {
        Error::malformed(self.input.path(), Some(self.number()), reason)
    }

    /// Fails if the text has stopped because its compressed data did.
    pub fn check_not_cut(&self) -> Result<()> {
        if self.input.is_cut() { Err(self.input.no_whole_frame(true)) } else { Ok(()) }
    }

    /// Whether a line, or the ending of one, was asked for and was not there.
    pub fn has_run_out(&self) -> bool {
        self.has_run_out
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The length of the next line.
    fn measure(&mut self) -> Result<Option<usize>> {
        let mut searched = 0;
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            if let Some(end) = memchr::memchr(b'\n', &rest[searched..]) {
                return Ok(Some(searched + end));
            }
            searched = rest.len();
            if !self.fill()? {
                self.has_run_out = true;
                return Ok((searched > 0).then_some(searched));
            }
        }
    }

    /// Decodes another piece, unless the file has ended.
    fn fill(&mut self) -> Result<bool> {
        if self.is_drained {
            return Ok(false);
        }
        if self.start > 0 {
            self.text.drain(..self.start);
            (self.start, self.at) = (0, self.at - self.start);
        }
        self.input.check_passed(self.text.len())?;
        let bytes = self.input.peek_some(PIECE)?;
        self.is_drained = bytes.is_empty();
        // Nearly every piece is ASCII, which needs no decoding.
        let is_ascii = !self.is_drained && self.decoder.latin1_byte_compatible_up_to(bytes) == Some(bytes.len());
        let mut decoded = String::new();
        let (piece, read) = match is_ascii.then(|| str::from_utf8(bytes)) {
            Some(Ok(text)) => (text, bytes.len()),
            _ => {
                decoded.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(4 * PIECE));
                let (_, read, _) = self.decoder.decode_to_string(bytes, &mut decoded, self.is_drained);
                // Joined files have a byte-order mark each, which would hide the record that it stands before.
                decoded.retain(|character| character != '\u{feff}');
                (decoded.as_str(), read)
            }
        };
        let rest = if self.after_return { piece.strip_prefix('\n').unwrap_or(piece) } else { piece };
        if !piece.is_empty() {
            self.after_return = piece.ends_with('\r');
        }
        let known = self.text.len();
        if let Err(cause) = limits::hold(known + rest.len(), || self.text.try_reserve(rest.len())) {
            return Err(Error::unreadable(self.input.path(), cause));
        }
        let mut from = 0;
        for end in memchr::memchr_iter(b'\r', rest.as_bytes()) {
            self.text.push_str(&rest[from..end]);
            from = end + 1;
            if !rest[from..].starts_with('\n') {
                self.text.push('\n');
            }
        }
        self.text.push_str(&rest[from..]);
        self.input.consume(read);
        self.check_length(known).map(|()| true)
    }

    /// Checks the line that the piece after `known` bytes goes on with. A piece's other lines are shorter than it.
    fn check_length(&mut self, known: usize) -> Result<()> {
        let (earlier, piece) = self.text.as_bytes().split_at(known);
        let length = self.unended + memchr::memchr(b'\n', piece).unwrap_or(piece.len());
        self.unended = memchr::memrchr(b'\n', piece).map_or(length, |end| piece.len() - end - 1);
        let number = || self.line + memchr::memchr_iter(b'\n', &earlier[self.at..]).count();
        limits::check_line(self.input.path(), length, number)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Read};
    use std::path::Path;

    use super::*;

    /// Gives at most so many bytes at a time, as a pipe may.
    struct Trickle(Cursor<Vec<u8>>, usize);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.by_ref().take(self.1 as u64).read(buffer)
        }
    }

    #[test]
    fn lines_and_their_numbers_do_not_depend_on_encoding_or_on_where_reads_end() {
        let expected: Vec<String> =
            (0..400).map(|at| "Å€x".repeat(if at == 77 { 2000 } else { (at + 1) % 7 })).collect();
        let utf16 = |text: String| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
        let files: [Vec<u8>; 4] = [
            (expected.join("\n") + "\n").into(),
            format!("\u{feff}{}", expected.join("\r\n")).into(),
            expected.join("\r").into(),
            utf16(expected.join("\r\n") + "\r\n"),
        ];
        for (file, piece) in files.iter().flat_map(|file| [1, 3, 1000, PIECE].map(|piece| (file, piece))) {
            let pipe = Box::new(Trickle(Cursor::new(file.clone()), piece));
            let mut lines = Lines::new(Input::from_pipe(Path::new("file").into(), pipe).unwrap());
            let mut at = 0;
            for count in [0, 1, 16, 17, 100, 200] {
                assert_eq!(lines.peek().unwrap(), Some(&*expected[at]));
                assert_eq!(lines.next().unwrap(), Some(&*expected[at]));
                assert_eq!(lines.advance(count).unwrap(), count);
                let source = lines.take().unwrap();
                assert_eq!((source.first_line, source.text), (at + 1, expected[at..=at + count].join("\n") + "\n"));
                at += count + 1;
            }
            assert!(!lines.has_run_out());
            assert_eq!(lines.advance(usize::MAX).unwrap(), expected.len() - at);
            assert!(lines.has_run_out() && lines.next().unwrap().is_none());
        }
    }
}
