//! The binary trajectory formats, and the stream that reads them.

mod damage;
mod dcd;
mod netcdf;
mod reference;
mod stream;
mod trr;
mod xtc;

use std::io::Write;
use std::path::Path;

use molkern_io::{Error, Frame};

use crate::fixtures::write;

type Positions = Vec<[f64; 3]>;

/// All that reading some files gave.
#[derive(Debug, Default)]
struct Outcome {
    frames: Vec<Frame>,
    notices: Vec<String>,
    error: Option<String>,
}

fn read_paths(paths: &[impl AsRef<Path>], slice: &str, threads: usize) -> Outcome {
    let mut outcome = Outcome::default();
    let mut attempt = || -> Result<(), Error> {
        let run = molkern_io::open(paths)?;
        let mut stream = run.frames(slice.parse().unwrap(), threads);
        let result = stream.by_ref().try_for_each(|frame| frame.map(|frame| outcome.frames.push(frame)));
        assert!(stream.next().is_none());
        outcome.notices = [run.notices(), &stream.take_notices()].concat();
        result
    };
    outcome.error = attempt().err().map(|error| error.to_string());
    outcome
}

fn read_slice(files: &[impl AsRef<[u8]>], slice: &str) -> Outcome {
    read_paths(&write(&tempfile::tempdir().unwrap(), files), slice, 2)
}

fn read(file: &[u8]) -> Outcome {
    read_slice(&[file], ":")
}

impl Outcome {
    fn positions(&self) -> Vec<Positions> {
        self.frames.iter().map(|frame| frame.positions.clone()).collect()
    }

    /// Asserts that there is no error, and one notice for each of the texts.
    #[track_caller]
    fn noting(self, texts: &[&str]) -> Self {
        assert_eq!(self.error, None);
        let agree = self.notices.iter().zip(texts).all(|(notice, text)| notice.contains(text));
        assert!(agree && self.notices.len() == texts.len(), "{:?} is not {texts:?}", self.notices);
        self
    }

    #[track_caller]
    fn clean(self) -> Self {
        self.noting(&[])
    }

    #[track_caller]
    fn fails_after(self, frames: usize, cause: &str) {
        assert!(self.error.as_ref().is_some_and(|error| error.contains(cause)), "{:?} lacks {cause:?}", self.error);
        assert_eq!(self.frames.len(), frames);
    }
}

/// Frames of distinct positions, in Å, that every format stores exactly.
fn frames(count: usize, atoms: usize) -> Vec<Positions> {
    let position =
        |frame: usize, atom: usize| [frame + atom, 2 * atom + 1, atom * atom % 29].map(|n| n as f64 * 1.25 - 5.0);
    (0..count).map(|frame| (0..atoms).map(|atom| position(frame, atom)).collect()).collect()
}

/// The same frames in each format, with a cube of 40 Å. A longer run starts with the same bytes, but for its count.
fn in_every_format(frames: &[Positions]) -> [Vec<u8>; 4] {
    [xtc::file(frames), trr::file(frames), dcd::Dcd::default().file(frames), netcdf::NetCdf::default().file(frames)]
}

fn words(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_be_bytes).collect()
}

/// Big-endian numbers of four or eight bytes.
fn reals(values: impl IntoIterator<Item = f64>, size: usize) -> Vec<u8> {
    let bytes =
        |value: f64| if size == 4 { (value as f32).to_be_bytes().to_vec() } else { value.to_be_bytes().to_vec() };
    values.into_iter().flat_map(bytes).collect()
}

fn patched(file: &[u8], at: usize, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&file[..at], bytes.as_ref(), &file[at + bytes.as_ref().len()..]].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A GROMACS box in nm, and its vectors in Å.
const CUBE: [f64; 9] = [4.0, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 0.0, 4.0];
const SKEWED: [f64; 9] = [4.0, 0.0, 0.0, 0.5, 5.0, 0.0, -1.0, 1.5, 6.0];
const SKEWED_VECTORS: [[f64; 3]; 3] = [[40.0, 0.0, 0.0], [5.0, 50.0, 0.0], [-10.0, 15.0, 60.0]];
