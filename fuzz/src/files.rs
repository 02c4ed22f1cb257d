//! Reads any bytes as the files of a run, and checks that each way of reading them gives the same sound frames.

#![no_main]

use std::path::PathBuf;

use libfuzzer_sys::Corpus;
use molkern_core::lattice::check_positions;
use molkern_fuzz::write;
use molkern_io::{Error, Frame, Run};

/// Stands between the files of one input.
const SEPARATOR: &[u8] = b"\n====\n";
const MOST_FILES: usize = 4;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    molkern_fuzz::mutate(data, size, max_size, seed)
});

// Only inputs that are read whole are mutated further. Refused ones would crowd them out, and reach no deep check.
libfuzzer_sys::fuzz_target!(|input: &[u8]| -> Corpus {
    let files = split(input);
    let paths = write(&files);
    let has_bad_force_field = files.len() > 1 && !check_force_field(&paths);
    match molkern_io::open(&paths).and_then(|run| Ok((read(&run, ":")?, run))) {
        Ok((frames, run)) => {
            check_labels(&run);
            check_skipping(&run, &frames);
            check_as_stream(&files, &frames);
            if has_bad_force_field { Corpus::Reject } else { Corpus::Keep }
        }
        Err(error) => {
            check_error(&error, &paths);
            Corpus::Reject
        }
    }
});

fn split(mut input: &[u8]) -> Vec<&[u8]> {
    let mut files = Vec::new();
    while files.len() + 1 < MOST_FILES
        && let Some(at) = memchr::memmem::find(input, SEPARATOR)
    {
        files.push(&input[..at]);
        input = &input[at + SEPARATOR.len()..];
    }
    files.push(input);
    files
}

fn read(run: &Run, slice: &str) -> Result<Vec<Frame>, Error> {
    let check = |frame: &Frame| {
        check_positions(&frame.positions).unwrap();
        assert_eq!(frame.positions.len(), frame.atoms.as_deref().unwrap_or(run.atoms()).len());
        assert!(frame.cell.is_none_or(|cell| cell.max_cutoff() > 0.0));
    };
    run.frames(slice.parse().unwrap(), 0).map(|frame| frame.inspect(check)).collect()
}

fn check_error(error: &Error, paths: &[PathBuf]) {
    let message = error.to_string();
    let names_file = paths.iter().any(|path| message.contains(path.to_str().unwrap()));
    assert!(names_file || matches!(error, Error::Inputs { .. }), "{message}");
}

/// Returns whether the files have a sound force field, or none.
fn check_force_field(paths: &[PathBuf]) -> bool {
    match molkern_io::open_with_force_field(paths) {
        Ok(system) => {
            assert_eq!(system.topology.charges().len(), system.run.atoms().len());
            true
        }
        Err(error) => {
            check_error(&error, paths);
            matches!(error, Error::Inputs { .. })
        }
    }
}

fn check_labels(run: &Run) {
    let atoms = run.atoms();
    for column in [run.radii(), run.charges(), run.b_factors()].into_iter().flatten() {
        assert_eq!(column.len(), atoms.len());
    }
    assert!([run.radii(), run.charges()].into_iter().flatten().flatten().all(|value| value.is_finite()));
    // Selections make a table as long as the largest of these.
    let places = atoms.iter().flat_map(|atom| [atom.residue_index, atom.molecule_index]);
    assert!(places.flatten().all(|place| place < atoms.len()));
}

fn check_skipping(run: &Run, frames: &[Frame]) {
    assert_eq!(run.count_frames().unwrap(), frames.len());
    if frames.len() > 1 {
        assert!(read(run, "::-2").unwrap().iter().eq(frames.iter().rev().step_by(2)));
    }
}

/// Compressed data takes the path of a pipe, in which nothing can be read out of order.
fn check_as_stream(files: &[&[u8]], frames: &[Frame]) {
    let [file] = files else { return };
    if file.len() > u16::MAX.into() || file.starts_with(b"\x1f\x8b") || file.starts_with(b"BZh") {
        return;
    }
    match molkern_io::open(write(&[gzip(file)])).and_then(|run| read(&run, ":")) {
        Ok(again) => assert_eq!(again, frames),
        Err(error) => assert!(error.to_string().contains("it is not in order"), "{error}"),
    }
}

/// One stored block, since starting an instrumented compressor takes far longer than reading a file does.
fn gzip(bytes: &[u8]) -> Vec<u8> {
    let (length, mut crc) = (bytes.len() as u16, flate2::Crc::new());
    crc.update(bytes);
    let header = b"\x1f\x8b\x08\0\0\0\0\0\0\xff\x01";
    let trailer = [crc.sum(), crc.amount()].map(u32::to_le_bytes);
    [header, [length, !length].map(u16::to_le_bytes).as_flattened(), bytes, trailer.as_flattened()].concat()
}
