//! Walks through the files of a run, and yields the frames that a slice chooses.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Notices, Split, Splitter, Undecoded};
use crate::coordinates::Contents;
use crate::error::{Error, Result};
use crate::slice::{Chosen, FrameSlice};

/// How much of a file is held in order to go through it backward. A file that needs more is read several times.
const WINDOW_BYTES: usize = if cfg!(test) { 2000 } else { 128 << 20 };

/// A chosen frame.
pub struct Item {
    pub index: usize,
    /// Which of the run's files it is in.
    pub part: usize,
    pub frame: Undecoded,
    /// How much of the work is done with it, from zero to one.
    pub progress: Option<f64>,
}

pub fn count(contents: &Arc<Contents>) -> Result<usize> {
    Ok(Walk::new(contents.clone(), Arc::default()).count()?.last().copied().unwrap_or(0))
}

pub struct Cursor {
    walk: Walk,
    slice: FrameSlice,
    /// Settled at the first call.
    chosen: Option<Chosen>,
    /// If the frames were counted: the index at which each file starts, and then their number.
    starts: Vec<usize>,
    /// Going backward: the frames that come next, the soonest last.
    window: VecDeque<Item>,
    /// How many frames the slice chooses, if it has an end, and how many have been yielded.
    total: Option<usize>,
    yielded: usize,
    /// How many chosen frames the next call passes over first.
    skipped: usize,
}

impl Cursor {
    /// Once `stop` is set, the cursor acts as if the run had ended.
    pub fn new(contents: Arc<Contents>, slice: FrameSlice, stop: Arc<AtomicBool>) -> Self {
        let walk = Walk::new(contents, stop);
        Self {
            walk,
            slice,
            chosen: None,
            starts: Vec::new(),
            window: VecDeque::new(),
            total: None,
            yielded: 0,
            skipped: 0,
        }
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.walk.notices)
    }

    /// Leaves out the next `count` chosen frames.
    pub fn skip(&mut self, count: usize) {
        self.skipped += count;
    }

    /// It is not called again after an error or the end.
    pub fn next(&mut self) -> Result<Option<Item>> {
        let chosen = match self.chosen {
            Some(chosen) => chosen,
            None => self.choose()?,
        };
        let skipped = std::mem::take(&mut self.skipped);
        self.yielded += skipped;
        self.window.truncate(self.window.len().saturating_sub(skipped));
        let first = chosen.first.saturating_add(self.yielded.saturating_mul(chosen.step));
        let item = if chosen.backward { self.previous(chosen)? } else { self.walk.next(Chosen { first, ..chosen })? };
        self.yielded += 1;
        let by_frames = self.total.map(|total| self.yielded as f64 / total as f64);
        // The slice or the files may end first.
        let by_bytes = self.walk.progress().filter(|_| self.starts.is_empty());
        let progress = [by_frames, by_bytes].into_iter().flatten().reduce(f64::max);
        Ok(item.map(|item| Item { progress, ..item }))
    }

    fn choose(&mut self) -> Result<Chosen> {
        let mut count = isize::MAX as usize;
        if self.slice.needs_count() {
            self.starts = self.walk.count()?;
            count = self.starts.last().copied().unwrap_or(0);
        }
        let chosen = self.slice.choose(count);
        self.total = (chosen.end < isize::MAX as usize).then(|| chosen.len());
        if !self.starts.is_empty() {
            self.move_to_file_of(chosen.first);
        }
        Ok(*self.chosen.insert(chosen))
    }

    /// Returns the index of that file's first frame.
    fn move_to_file_of(&mut self, index: usize) -> usize {
        let part = self.starts.partition_point(|&start| start <= index) - 1;
        self.walk.move_to(part, self.starts[part]);
        self.starts[part]
    }

    fn previous(&mut self, chosen: Chosen) -> Result<Option<Item>> {
        let left = chosen.len().saturating_sub(self.yielded);
        if self.window.is_empty() && left > 0 {
            let last = chosen.first + (left - 1) * chosen.step;
            self.move_to_file_of(last);
            let mut size = 0;
            while let Some(item) = self.walk.next(Chosen { end: last + 1, ..chosen })? {
                size += item.frame.size();
                self.window.push_back(item);
                while size > WINDOW_BYTES && self.window.len() > 1 {
                    size -= self.window.pop_front().map_or(0, |item| item.frame.size());
                }
            }
            if self.window.back().is_none_or(|item| item.index != last) {
                return Err(Error::Inputs { reason: "a file changed while it was being read".to_owned() });
            }
        }
        Ok(self.window.pop_back())
    }
}

/// A place in a run, which moves forward.
struct Walk {
    contents: Arc<Contents>,
    stop: Arc<AtomicBool>,
    part: usize,
    splitter: Option<Box<dyn Splitter>>,
    /// The indices of the file's first frame, and of the next.
    start: usize,
    index: usize,
    /// The stored bytes before each file and then of all, unless one is a pipe.
    offsets: Option<Vec<u64>>,
    notices: Vec<String>,
    given: Notices,
}

impl Walk {
    fn new(contents: Arc<Contents>, stop: Arc<AtomicBool>) -> Self {
        let offsets = contents.parts.iter().try_fold(vec![0], |mut offsets, part| {
            offsets.push(offsets.last()? + part.origin.length()?);
            Some(offsets)
        });
        let (notices, given) = Default::default();
        Self { contents, stop, part: 0, splitter: None, start: 0, index: 0, offsets, notices, given }
    }

    fn move_to(&mut self, part: usize, start: usize) {
        (self.part, self.splitter, self.start, self.index) = (part, None, start, start);
    }

    fn is_over(&self) -> bool {
        self.part >= self.contents.parts.len() || self.stop.load(Ordering::Relaxed)
    }

    /// Passes through the whole run. Returns the index at which each file starts, and then the number of frames.
    fn count(&mut self) -> Result<Vec<usize>> {
        if let Some(pipe) = self.contents.parts.iter().find(|part| !part.origin.can_repeat()) {
            let reason = format!(
                "{} is a pipe, so its frames cannot be counted, as choosing them with negative numbers needs: give a file",
                pipe.origin.path().display()
            );
            return Err(Error::Inputs { reason });
        }
        let mut starts = vec![0];
        while !self.is_over() {
            if self.step(|splitter, notices| splitter.skip(notices))?.is_none() {
                starts.push(self.index);
            }
        }
        Ok(starts)
    }

    fn next(&mut self, chosen: Chosen) -> Result<Option<Item>> {
        let Some(index) = chosen.at_or_after(self.index) else { return Ok(None) };
        while !self.is_over() {
            if self.index < index {
                self.step(|splitter, notices| splitter.skip(notices))?;
            } else if let Some(frame) = self.step(|splitter, notices| splitter.next(notices))? {
                return Ok(Some(Item { index, part: self.part, frame, progress: None }));
            }
        }
        Ok(None)
    }

    /// Moves past one frame, or else to the next file.
    fn step<T>(
        &mut self,
        split: impl FnOnce(&mut dyn Splitter, &mut Vec<String>) -> Result<Split<T>>,
    ) -> Result<Option<T>> {
        let part = &self.contents.parts[self.part];
        let splitter = match &mut self.splitter {
            Some(splitter) => splitter,
            none => none.insert(self.contents.splitter(part, part.origin.open()?)?),
        };
        let mut notices = Vec::new();
        let found = split(splitter.as_mut(), &mut notices).map_err(|error| error.in_frame(self.index))?;
        let frame = match found {
            Split::Frame(frame) => Some(frame),
            _ if self.index == self.start => return Err(splitter.input().no_whole_frame(matches!(found, Split::Cut))),
            Split::End if !splitter.input().is_cut() => None,
            Split::End | Split::Cut => {
                let (path, whole) = (part.origin.path().display(), self.index - self.start);
                notices
                    .push(format!("{path}: the file is cut short after {whole} whole frame(s); the rest is left out"));
                None
            }
        };
        self.notices.extend(self.given.sift(notices));
        match frame {
            Some(_) => self.index += 1,
            None => self.move_to(self.part + 1, self.index),
        }
        Ok(frame)
    }

    /// The share of the files' bytes that is behind.
    fn progress(&self) -> Option<f64> {
        let offsets = self.offsets.as_ref()?;
        let within = self.splitter.as_ref().map_or(0, |splitter| splitter.input().stored_position());
        Some((offsets[self.part] + within) as f64 / (*offsets.last()?).max(1) as f64)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn files_larger_than_the_window_are_read_backward() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [0..70, 70..100].map(|frames| {
            let path = folder.path().join(frames.start.to_string());
            std::fs::write(&path, frames.map(|x| format!("1\n\nAr {x}.0 0.0 0.0\n")).collect::<String>()).unwrap();
            path
        });
        let frames = crate::open(paths).unwrap().frames("97:2:-3".parse().unwrap(), 2).map(Result::unwrap);
        let expected = (3..=97).rev().step_by(3).map(|index| (index, index as f64));
        assert!(frames.map(|frame| (frame.index, frame.positions[0][0])).eq(expected));
    }
}
