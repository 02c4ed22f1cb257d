//! Passes over a frame's atoms, one to a line, and tells whether the file was cut among them.

use crate::error::{Error, Result, place};
use crate::stream::{Lines, Split};

/// Passes blank lines, and tells whether another line follows.
pub fn skip_blank_lines(lines: &mut Lines) -> Result<bool> {
    loop {
        match lines.peek()? {
            None => return Ok(false),
            Some(line) if !line.trim().is_empty() => return Ok(true),
            Some(_) => {
                lines.next()?;
                lines.discard();
            }
        }
    }
}

/// The outcome when the line last passed is not what it should be: a cut if the file stops in it, or else an error.
pub fn unexpected<T>(lines: &Lines, what: &str) -> Result<Split<T>> {
    if lines.is_open_ended() {
        return Ok(Split::Cut);
    }
    let shown: String = last_line(lines).trim().chars().take(40).collect();
    Err(lines.malformed(format!("expected {what}, but found {shown:?}")))
}

pub fn last_line(lines: &Lines) -> &str {
    lines.passed().lines().next_back().unwrap_or_default()
}

/// A notice on the line last passed.
pub fn notice(lines: &Lines, text: &str) -> String {
    format!("{}: {text}", place(lines.input().path(), Some(lines.number())))
}

pub const MAY_BE_CUT: &str = "the last line has no ending: check that the file is not cut short";

/// The counted lines of one file's frames.
#[derive(Default)]
pub struct Rows {
    previous_count: Option<usize>,
    is_past_first: bool,
    /// Where the latest frame's rows start in the text that has been passed.
    start: usize,
}

impl Rows {
    /// Passes `count` rows, and tells whether the file had them all.
    ///
    /// A count that is too large must not pass for a cut, nor draw the whole file into memory. So in those cases the
    /// lines are checked for one that `is_header` takes for the start of another frame.
    pub fn pass(&mut self, lines: &mut Lines, count: usize, is_header: fn(&str) -> bool) -> Result<bool> {
        const UNCHECKED: usize = 1 << 20;
        let step = UNCHECKED.max(self.previous_count.map_or(0, |previous| 2 * previous));
        self.is_past_first = self.previous_count.replace(count).is_some();
        self.start = lines.passed().len();
        let mut left = count;
        while left > 0 {
            let (from, first_line, wanted) = (lines.passed().len(), lines.number() + 1, left.min(step));
            let passed = lines.advance(wanted)?;
            left -= passed;
            if left == 0 {
                break;
            }
            let mut whole_lines = lines.passed()[from..].split_inclusive('\n').filter(|line| line.ends_with('\n'));
            if let Some(at) = whole_lines.position(is_header) {
                let reason = format!("the frame announces {count} atoms, but this line belongs to the next frame");
                return Err(Error::malformed(lines.input().path(), Some(first_line + at), reason));
            }
            if passed < wanted {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the last row is whole, of which the first `used` words are read.
    ///
    /// With no line ending, its last number is whole if the numbers beside and above it all have as many decimals.
    /// Where they vary, a trajectory is taken to be cut, and a lone frame, which may have been typed, gets a notice.
    pub fn ends_whole(&self, lines: &Lines, used: usize, notices: &mut Vec<String>) -> bool {
        let Some(last) = lines.passed()[self.start..].lines().next_back().filter(|_| lines.is_open_ended()) else {
            return true;
        };
        let words: Vec<&str> = last.split_ascii_whitespace().collect();
        if words.len() != used || last.ends_with([' ', '\t']) {
            return words.len() >= used;
        }
        let decimals = |word: &str| word.split_once('.').map(|(_, rest)| rest.len());
        let above = lines.passed()[self.start..].lines().rev().skip(1);
        let above = above.map(|row| row.split_ascii_whitespace().nth(used - 1).and_then(decimals));
        let mut others = above.chain([decimals(words[used - 2])]);
        match others.next().flatten().filter(|&usual| others.all(|other| other == Some(usual))) {
            Some(usual) => decimals(words[used - 1]).is_some_and(|own| own >= usual),
            None if self.is_past_first => false,
            None => {
                notices.push(notice(lines, MAY_BE_CUT));
                true
            }
        }
    }
}
