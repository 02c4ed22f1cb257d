//! Gives the files of each frame their names, in the frames' order.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::formats::Encoded;
use crate::output::{self, Outputs};
use crate::report::Report;
use crate::team;

pub struct Files {
    outputs: Outputs,
    /// Whether there are several frames, whose files are numbered.
    is_series: bool,
    /// The index of the first frame written, and of the latest.
    written: Option<[usize; 2]>,
    has_had_atoms: bool,
    held: Option<Held>,
}

/// Under MPI, files wait for the end of the run in one that has no name. So a rank that fails or is killed leaves none.
struct Held {
    spool: File,
    /// The name, the frame and the length of each.
    files: Vec<(usize, usize, u64)>,
}

impl Files {
    pub fn new(outputs: Outputs, is_series: bool) -> Result<Self> {
        let spool =
            outputs.own.first().filter(|_| team::count() > 1).map(|path| output::spool_beside(path)).transpose()?;
        let held = spool.map(|spool| Held { spool, files: Vec::new() });
        Ok(Self { outputs, is_series, written: None, has_had_atoms: false, held })
    }

    /// Writes one frame's file for the name at this place among those that the user gave.
    pub fn stage(
        &mut self,
        place: usize,
        frame: usize,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        self.outputs.stage(&name(&self.outputs.own[place], self.is_series, frame), |file| write(file))
    }

    /// The files of a new series appear frame by frame, so that a run that is stopped keeps what it has done. Those of
    /// empty frames wait for one that has atoms, since a run without any fails.
    pub fn end_frame(&mut self, frame: usize, has_atoms: bool, files: Vec<Encoded>) -> Result<()> {
        for Encoded { name, bytes } in files {
            match &mut self.held {
                Some(held) => {
                    held.spool.write_all(&bytes).with_context(|| output::cannot_write(&self.outputs.own[name]))?;
                    held.files.push((name, frame, bytes.len() as u64));
                }
                None => self.stage(name, frame, |file| Ok(file.write_all(&bytes)?))?,
            }
        }
        self.has_had_atoms |= has_atoms;
        self.written = Some([self.written.map_or(frame, |[first, _]| first), frame]);
        if self.is_series && self.has_had_atoms { self.outputs.publish_if_new() } else { Ok(()) }
    }

    pub fn deliver(mut self, mut report: Report) -> Result<()> {
        if let Some(Held { mut spool, files }) = self.held.take() {
            spool.rewind()?;
            for (place, frame, length) in files {
                let path = name(&self.outputs.own[place], self.is_series, frame);
                self.outputs.stage(&path, |file| Ok(io::copy(&mut (&spool).take(length), file).map(drop)?))?;
            }
        }
        if let Some([first, last]) = self.written.filter(|_| !self.outputs.own.is_empty()) {
            report.line("");
            for (index, path) in self.outputs.own.iter().enumerate() {
                let [first, last] = [first, last].map(|frame| name(path, self.is_series, frame).display().to_string());
                let names = if self.is_series { format!("{first} to {last}") } else { first };
                report.labelled(if index == 0 { "Wrote" } else { "" }, names);
            }
        }
        self.outputs.deliver(&report)
    }
}

/// In a series, frame 12 of `run.png` is `run_000012.png`.
fn name(path: &Path, is_series: bool, frame: usize) -> PathBuf {
    if !is_series {
        return path.to_owned();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("_{frame:06}."));
    name.push(path.extension().unwrap_or_default());
    path.with_file_name(name)
}
