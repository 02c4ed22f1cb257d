//! A file that can be opened again and again, or a pipe made to look like one for as long as that is possible.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::bytes::make_room;
use super::{Input, lock};
use crate::error::{Error, Result};

/// Where bytes come from. A file is not held open, so that a run may have any number of them.
#[derive(Clone)]
pub struct Origin {
    path: Arc<Path>,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    File { length: u64 },
    Pipe(Arc<Mutex<Tape>>),
}

/// A pipe, with a recording of its start.
struct Tape {
    recorded: Vec<u8>,
    rest: Rest,
}

enum Rest {
    Unread(File),
    /// The recording is the whole.
    Nothing,
    /// A reader has taken the pipe and the recording.
    Taken,
}

impl Origin {
    pub fn new(path: &Path) -> Result<Self> {
        let unreadable = |cause| Error::unreadable(path, cause);
        let file = File::open(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        let kind = if metadata.is_file() {
            Kind::File { length: metadata.len() }
        } else {
            Kind::Pipe(Arc::new(Mutex::new(Tape { recorded: Vec::new(), rest: Rest::Unread(file) })))
        };
        Ok(Self { path: path.into(), kind })
    }

    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    /// A file's length when it was first opened. What a running simulation adds later is ignored, so that every pass
    /// finds the same frames.
    pub fn length(&self) -> Option<u64> {
        match self.kind {
            Kind::File { length } => Some(length),
            Kind::Pipe(_) => None,
        }
    }

    /// Whether `open` will work more than once.
    pub fn can_repeat(&self) -> bool {
        match &self.kind {
            Kind::File { .. } => true,
            Kind::Pipe(tape) => matches!(lock(tape).rest, Rest::Nothing),
        }
    }

    /// Opens it to read a little. What is read from a pipe stays in memory for the next reader.
    pub fn preview(&self) -> Result<Input> {
        match &self.kind {
            Kind::File { length } => {
                let file = File::open(&self.path).map_err(|cause| Error::unreadable(&self.path, cause));
                Input::from_file(self.path.clone(), file?, *length)
            }
            Kind::Pipe(tape) => Input::from_pipe(self.path.clone(), Box::new(Replay { tape: tape.clone(), at: 0 })),
        }
    }

    /// Opens it to read all of it.
    pub fn open(&self) -> Result<Input> {
        let tape = match &self.kind {
            Kind::Pipe(tape) if !self.can_repeat() => tape,
            _ => return self.preview(),
        };
        let taken = std::mem::replace(&mut *lock(tape), Tape { recorded: Vec::new(), rest: Rest::Taken });
        match taken.rest {
            Rest::Unread(pipe) => {
                Input::from_pipe(self.path.clone(), Box::new(Cursor::new(taken.recorded).chain(pipe)))
            }
            _ => Err(Error::Inputs { reason: format!("{} is a pipe, and can be read only once", self.path.display()) }),
        }
    }
}

/// Reads a pipe's recording, and extends it.
struct Replay {
    tape: Arc<Mutex<Tape>>,
    at: usize,
}

impl Read for Replay {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Tape { recorded, rest } = &mut *lock(&self.tape);
        let count = match rest {
            Rest::Unread(pipe) if self.at == recorded.len() && !buffer.is_empty() => {
                make_room(recorded, self.at + buffer.len())?;
                let count = pipe.read(buffer)?;
                recorded.extend_from_slice(&buffer[..count]);
                if count == 0 {
                    *rest = Rest::Nothing;
                }
                count
            }
            _ => recorded.get(self.at..).unwrap_or_default().read(buffer)?,
        };
        self.at += count;
        Ok(count)
    }
}
