//! Small files that ask for too much.

use molkern_io::{Error, FrameSlice, System};

use crate::files::bzip2;
use crate::fixtures::*;

const MIB: usize = 1 << 20;
const FRAME: &[u8] = b"1\n\nAr 0.0 0.0 0.0\n";
const GROWS: &str = "compressed data that grows past 64 MiB and 250 times its size";

fn count_frames(file: &[u8]) -> Result<usize, Error> {
    let folder = tempfile::tempdir().unwrap();
    let run = molkern_io::open(write(&folder, &[file]))?;
    run.frames(FrameSlice::ALL, 0).try_fold(0, |count, frame| frame.map(|_| count + 1))
}

#[track_caller]
fn assert_past_limit<T: std::fmt::Debug>(result: Result<T, Error>, limit: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }) && error.to_string().contains(limit), "{error}");
}

/// The start of an XTC frame whose packed positions take `bytes`.
fn xtc_header(atoms: u32, bytes: u32) -> Vec<u8> {
    let mut words = [0; 23];
    (words[0], words[1], words[13], words[22]) = (1995, atoms, atoms, bytes);
    words.into_iter().flat_map(u32::to_be_bytes).collect()
}

/// Loads a system whose compressed parameters are followed by `mib` MiB of remarks, and then by the streams in `rest`.
fn load_with_remarks(mib: usize, rest: &[u8]) -> Result<System, Error> {
    let remarks = bzip2(format!("!{}\n", "-".repeat(MIB - 2)).as_bytes()).repeat(mib);
    load(&[chain_psf().into(), inpcrd(6, &[]).into(), [&bzip2(PARAMETERS.as_bytes()), &remarks, rest].concat()])
}

#[test]
fn compressed_data_may_not_grow_without_end() {
    assert_past_limit(load_with_remarks(66, &[]), GROWS);
}

#[test]
fn what_a_compressed_file_may_grow_to_depends_on_its_whole_size() {
    load_with_remarks(66, &bzip2(b"").repeat(600)).unwrap();
}

#[test]
fn endless_blanks_are_refused_without_regard_to_the_rest_of_the_file() {
    let blanks = bzip2(format!("{}\n", " ".repeat(1023)).repeat(1024).as_bytes());
    // The rest would make up for the blanks, and reading it would give another error.
    assert_past_limit(count_frames(&[bzip2(FRAME), blanks.repeat(70), vec![0; MIB]].concat()), GROWS);
}

#[test]
fn a_small_compressed_file_may_not_hold_millions_of_atoms() {
    let binary = [bzip2(&xtc_header(1 << 21, 1 << 19)), bzip2(&vec![0; 1 << 19])];
    let text = [bzip2(b"2000000\n\n"), bzip2(&b"C 0 0 0\n".repeat(10_000)).repeat(200)];
    for file in [binary, text] {
        assert_past_limit(count_frames(&file.concat()), "more than 1000000 atoms or lines and 4 for each byte");
    }
}

#[test]
fn a_line_may_have_32_mib() {
    let with_comment = |length| [FRAME, b"1\n", &vec![b'x'; length], &FRAME[2..]].concat();
    assert_eq!(count_frames(&with_comment(32 * MIB)).unwrap(), 2);
    assert_past_limit(
        count_frames(&with_comment(32 * MIB + 1)),
        "frame 1, line 5: molkern does not support lines longer",
    );
}

#[test]
fn too_many_atoms_are_refused_before_they_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let paths = write(&folder, &[xtc_header(250_000_001, 64 << 20)]);
    std::fs::File::options().append(true).open(&paths[0]).unwrap().set_len(65 << 20).unwrap();
    assert_past_limit(molkern_io::open(paths), "more than 250000000 atoms: there are 250000001");
}
