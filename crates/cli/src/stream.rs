//! The chosen frames of a run, with their notices and a progress bar.

use std::fmt::Display;

use anyhow::{Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use molkern::io::{Error, FrameSlice, Frames, Run, Snapshot};

use crate::console;

/// The bar's length, since only the fraction done is known.
const STEPS: u64 = 10_000;

/// At least one frame. Either all have a cell or none has, unless a mix is allowed.
pub struct Stream {
    frames: Frames,
    first: Snapshot,
    /// The frame after it, if that has been read ahead.
    second: Option<Snapshot>,
    allows_mixed_cells: bool,
}

impl Stream {
    /// Shows the run's notices, and reads the first chosen frame.
    pub fn start(run: &Run, slice: FrameSlice, threads: usize) -> Result<Self> {
        run.notices().iter().for_each(console::notice);
        // One thread means one: the caller's.
        let mut frames = run.frames(slice, if threads == 1 { 0 } else { threads });
        let Some(first) = next_frame(&mut frames, &Progress(ProgressBar::hidden()))? else {
            return Err(no_frames(slice, run.count_frames().ok()));
        };
        Ok(Self { frames, first, second: None, allows_mixed_cells: false })
    }

    pub fn allow_mixed_cells(&mut self) {
        self.allows_mixed_cells = true;
    }

    pub fn first(&self) -> &Snapshot {
        &self.first
    }

    /// Whether a frame follows the first. It reads ahead to find out.
    pub fn has_several(&mut self) -> Result<bool> {
        if self.second.is_none() {
            self.second = next_frame(&mut self.frames, &Progress(ProgressBar::hidden()))?;
        }
        Ok(self.second.is_some())
    }

    /// Visits every frame, the first included, and returns their number.
    pub fn for_each(self, mut visit: impl FnMut(&Snapshot, &Progress) -> Result<()>) -> Result<usize> {
        let Self { mut frames, first, mut second, allows_mixed_cells } = self;
        let repeats = |frame: &Snapshot| frame.cell.is_some() || frame.partial_box.is_some();
        let (first_index, periodic) = (first.index, repeats(&first));
        let progress = Progress::new(frames.progress().is_some());
        let (mut next, mut count) = (Some(first), 0);
        while let Some(frame) = next {
            if repeats(&frame) != periodic && !allows_mixed_cells {
                let (with, without) = if periodic { (first_index, frame.index) } else { (frame.index, first_index) };
                bail!("frame {with} has a cell, but frame {without} has none; choose with --cell or --frames");
            }
            visit(&frame, &progress)?;
            count += 1;
            progress.update(count, frames.progress());
            frames.recycle(frame);
            next = if second.is_some() { second.take() } else { next_frame(&mut frames, &progress)? };
        }
        Ok(count)
    }
}

fn next_frame(frames: &mut Frames, progress: &Progress) -> Result<Option<Snapshot>> {
    let next = frames.next();
    frames.take_notices().iter().for_each(|notice| progress.notice(notice));
    next.transpose().map_err(|error| match error {
        // A crash often leaves rubbish at the end of a file that is otherwise good.
        Error::Malformed { frame: Some(index @ 1..), .. } => {
            anyhow!("{error}; --frames :{index} stops before this frame")
        }
        error => error.into(),
    })
}

/// The frames of a pipe cannot be counted afterwards.
pub fn no_frames(slice: FrameSlice, count: Option<usize>) -> anyhow::Error {
    let frames = count.map_or("frames".into(), |count| console::counted(count, "frame"));
    anyhow!("--frames {slice} selects none of the input's {frames}")
}

/// A bar on standard error, if that is a terminal.
pub struct Progress(ProgressBar);

impl Progress {
    fn new(has_end: bool) -> Self {
        let template =
            if has_end { "{wide_bar} {percent:>3}%  {msg}, {eta} left" } else { "{spinner} {msg}, {elapsed}" };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(ProgressBar::new(STEPS).with_style(style).with_message("0 frames").with_finish(ProgressFinish::AndClear))
    }

    fn update(&self, frames: usize, fraction: Option<f64>) {
        if !self.0.is_hidden() {
            self.0.set_message(console::counted(frames, "frame"));
            self.0.set_position((fraction.unwrap_or(0.0) * STEPS as f64) as u64);
        }
    }

    /// Shows a notice without tearing the bar.
    pub fn notice(&self, message: impl Display) {
        self.0.suspend(|| console::notice(message));
    }
}
