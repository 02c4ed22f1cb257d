//! The chosen frames of a run, with their notices and a progress bar.

use std::hash::Hash;

use anyhow::{Result, anyhow, bail};
use molkern::io::{Error, Frame, FrameSlice, Frames, Run};

use crate::progress::Progress;
use crate::{console, team};

/// Who decodes the frames.
#[derive(Clone, Copy)]
pub struct Readers {
    pub threads: usize,
    /// Whether there are several devices or ranks. Each then decodes its own frames, so nothing is read ahead.
    pub is_shared: bool,
}

impl Readers {
    pub const ONE: Self = Self { threads: 1, is_shared: false };
}

/// At least one frame. Either all have a cell or none has, unless a mix is allowed.
pub struct Stream {
    pub frames: Frames,
    /// The first frame, and the next if that has been read ahead.
    pub ahead: Vec<Frame>,
    pub cells: CellRule,
    pub threads: usize,
    slice: FrameSlice,
}

/// Holds each frame to the first in having a cell or none.
#[derive(Clone, Copy)]
pub struct CellRule {
    first_index: usize,
    /// `None` if a mix is allowed.
    is_periodic: Option<bool>,
}

impl CellRule {
    pub fn check(self, frame: &Frame) -> Result<()> {
        let Some(periodic) = self.is_periodic.filter(|&periodic| periodic != repeats(frame)) else { return Ok(()) };
        let (with, without) = if periodic { (self.first_index, frame.index) } else { (frame.index, self.first_index) };
        bail!("frame {with} has a cell, but frame {without} has none; choose with --cell or --frames");
    }
}

fn repeats(frame: &Frame) -> bool {
    frame.cell.is_some() || frame.partial_cell.is_some()
}

impl Stream {
    /// Shows the run's notices, and reads the first chosen frame. Every rank calls it.
    pub fn start(run: &Run, slice: FrameSlice, Readers { threads, is_shared }: Readers) -> Result<Self> {
        run.notices().iter().for_each(console::notice);
        // One thread means one: the caller's.
        let mut frames = run.frames(slice, if threads == 1 || is_shared { 0 } else { threads });
        let Some(first) = next_frame(&mut frames, &Progress::without_bar())? else {
            return Err(no_frames(slice, run.count_frames().ok()));
        };
        team::check_same_input(|hasher| {
            team::describe_run(run, hasher);
            team::describe_frame(&first, hasher);
        })?;
        let cells = CellRule { first_index: first.index, is_periodic: Some(repeats(&first)) };
        Ok(Self { frames, ahead: vec![first], cells, threads, slice })
    }

    pub fn allow_mixed_cells(&mut self) {
        self.cells.is_periodic = None;
    }

    pub fn first(&self) -> &Frame {
        &self.ahead[0]
    }

    /// Whether a frame follows the first. It reads ahead to find out.
    pub fn has_several(&mut self) -> Result<bool> {
        if self.ahead.len() == 1 {
            self.ahead.extend(next_frame(&mut self.frames, &Progress::without_bar())?);
        }
        Ok(self.ahead.len() > 1)
    }

    /// Whether fewer frames than this are chosen from its `run`. It decodes none. Every rank calls it.
    ///
    /// A pipe cannot be looked through, so it counts as long unless it has just one.
    pub fn has_fewer_than(&mut self, count: usize, run: &Run) -> Result<bool> {
        let has_fewer = match count {
            ..=1 => false,
            _ if run.file_lengths().contains(&None) => !self.has_several()?,
            _ => run.frames(self.slice, 0).pick(count - 1, 1).count() == 0,
        };
        team::check_same_input(|hasher| has_fewer.hash(hasher)).map(|()| has_fewer)
    }

    /// Visits every frame on this thread, the first included, and returns their number.
    pub fn for_each(self, mut visit: impl FnMut(&Frame, &Progress) -> Result<()>) -> Result<usize> {
        let Self { mut frames, ahead, cells, .. } = self;
        let (progress, mut ahead, mut count) = (Progress::new(frames.progress().is_some()), ahead.into_iter(), 0);
        while let Some(frame) =
            ahead.next().map_or_else(|| next_frame(&mut frames, &progress), |frame| Ok(Some(frame)))?
        {
            cells.check(&frame)?;
            visit(&frame, &progress)?;
            count += 1;
            progress.update(count, frames.progress());
            frames.recycle(frame);
        }
        Ok(count)
    }

    /// The same for ranks that work on each frame together. It makes sure that they have all read the same one.
    ///
    /// It succeeds only if all have come to the end.
    pub fn for_each_on_all_ranks(self, mut visit: impl FnMut(&Frame, &Progress) -> Result<()>) -> Result<usize> {
        let count = self.for_each(|frame, progress| {
            team::check_same_input(|hasher| team::describe_frame(frame, hasher))?;
            visit(frame, progress)
        })?;
        team::check_same_input(|hasher| count.hash(hasher)).map(|()| count)
    }
}

fn next_frame(frames: &mut Frames, progress: &Progress) -> Result<Option<Frame>> {
    let next = frames.next();
    frames.take_notices().iter().for_each(|notice| progress.notice(notice));
    next.transpose().map_err(explain)
}

pub fn explain(error: Error) -> anyhow::Error {
    match error {
        // A crash often leaves rubbish at the end of a file that is otherwise good.
        Error::Malformed { frame: Some(index @ 1..), .. } => {
            anyhow!("{error}; --frames :{index} stops before this frame")
        }
        error => error.into(),
    }
}

/// The frames of a pipe cannot be counted afterwards.
pub fn no_frames(slice: FrameSlice, count: Option<usize>) -> anyhow::Error {
    let frames = count.map_or("frames".into(), |count| console::counted(count, "frame"));
    anyhow!("--frames {slice} selects none of the input's {frames}")
}
