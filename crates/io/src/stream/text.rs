//! How a text format plugs into the stream.

use super::{Draft, Input, Lines, Split, Splitter, Undecoded};
use crate::error::Result;
use crate::source::Source;

/// The reader of one text file.
pub trait TextFormat: Send + 'static {
    /// What `split` learns of a frame, or carries over from earlier ones, and `decode` needs.
    type Head: Send + 'static;

    /// Advances past one frame, doing as little as it can: this is sequential, and runs for skipped frames too.
    ///
    /// The lines that it passes, since it began or last called [`Lines::discard`], are the frame's text.
    fn split(&mut self, lines: &mut Lines, notices: &mut Vec<String>) -> Result<Split<Self::Head>>;

    /// Reads a frame from its text, on any thread.
    fn decode(head: Self::Head, source: &Source, frame: &mut Draft) -> Result<()>;
}

pub fn text_splitter(input: Input, format: impl TextFormat) -> Box<dyn Splitter> {
    Box::new(Text { lines: Lines::new(input), format })
}

struct Text<F> {
    lines: Lines,
    format: F,
}

impl<F: TextFormat> Text<F> {
    fn split(&mut self, notices: &mut Vec<String>) -> Result<Split<F::Head>> {
        self.lines.discard();
        let split = self.format.split(&mut self.lines, notices);
        // Where compressed data stops early, a frame that ran into that end may only look whole.
        if self.lines.has_run_out() && self.lines.input().is_cut() { Ok(Split::Cut) } else { split }
    }
}

impl<F: TextFormat> Splitter for Text<F> {
    fn next(&mut self, notices: &mut Vec<String>) -> Result<Split<Undecoded>> {
        let head = match self.split(notices)? {
            Split::Frame(head) => head,
            Split::End => return Ok(Split::End),
            Split::Cut => return Ok(Split::Cut),
        };
        let source = self.lines.take()?;
        Ok(Split::Frame(Undecoded::new(source.text.len(), None, move |frame| {
            frame.line = Some(source.first_line);
            F::decode(head, &source, frame)
        })))
    }

    fn skip(&mut self, notices: &mut Vec<String>) -> Result<Split<()>> {
        Ok(self.split(notices)?.map(drop))
    }

    fn input(&self) -> &Input {
        self.lines.input()
    }
}
