//! What holds for every binary format when its file is cut or damaged.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;

/// Reads one file after another at the same path, without threads.
fn reader() -> impl Fn(&[u8], &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    move |file, slice| {
        let paths = write(&folder, &[file]);
        let outcome = read_paths(&paths, slice, 0);
        std::fs::remove_file(&paths[0]).unwrap();
        outcome
    }
}

#[test]
fn a_block_of_zeros_among_the_positions_gets_a_notice() {
    let mut file = trr::file(&frames(3, 500));
    let in_second_frame = file.len() / 3 + 400;
    file[in_second_frame..][..512].fill(0);
    assert_eq!(read(&file).noting(&["in frame 1, many atoms in a row"]).frames.len(), 3);
}

#[test]
fn a_cut_anywhere_gives_the_whole_frames_and_a_notice_or_else_an_error() {
    let read = reader();
    for frames in [frames(3, 4), frames(3, 12)] {
        let ends = [1, 2, 3].map(|count| in_every_format(&frames[..count]).map(|file| file.len()));
        for (format, file) in in_every_format(&frames).iter().enumerate() {
            for length in 0..file.len() {
                let whole = ends.iter().filter(|ends| ends[format] <= length).count();
                let outcome = read(&file[..length], ":");
                assert_eq!(outcome.positions(), frames[..whole], "format {format}, length {length}");
                assert_eq!(outcome.error.is_some(), whole == 0, "{outcome:?}");
                if whole > 0 {
                    let is_reported = outcome.notices.iter().any(|notice| notice.contains("cut short"));
                    assert_eq!(is_reported, ends[whole - 1][format] < length, "{outcome:?}");
                    assert_eq!(read(&file[..length], "-1").positions(), frames[whole - 1..whole]);
                }
            }
        }
    }
}

#[test]
fn cut_gzip_data_gives_whole_frames_and_a_notice_and_a_wrong_checksum_is_an_error() {
    let (read, frames) = (reader(), frames(40, 30));
    for file in in_every_format(&frames) {
        let zipped = gzip(&file);
        assert_eq!(read(&zipped, ":").clean().positions(), frames);
        for length in (2..zipped.len()).rev().step_by(97) {
            let outcome = read(&zipped[..length], ":");
            assert_eq!(outcome.positions(), frames[..outcome.frames.len()]);
            assert_eq!(outcome.error.is_some(), outcome.frames.is_empty(), "{outcome:?}");
            assert!(outcome.notices.iter().chain(&outcome.error).any(|text| text.contains("cut short")), "{outcome:?}");
        }
        let checksum = zipped.len() - 8;
        let error = read(&patched(&zipped, checksum, [!zipped[checksum]]), ":").error;
        assert!(error.as_ref().is_some_and(|error| error.contains("gzip data is damaged")), "{error:?}");
    }
}

#[test]
fn random_damage_gives_finite_frames_or_an_error_that_names_the_file() {
    let (read, frames) = (reader(), frames(3, 14));
    let mut files = in_every_format(&frames).to_vec();
    files.push(dcd::Dcd { free: Some(vec![1, 5]), marker: 8, big_endian: true, ..Default::default() }.file(&frames));
    files.push(netcdf::NetCdf { version: 5, layout: netcdf::Layout::Fixed, ..Default::default() }.file(&frames));
    files.push(netcdf::NetCdf { version: 5, ..Default::default() }.file(&frames));
    let rounds = std::env::var("MOLKERN_FUZZ_ROUNDS").map_or(1000, |rounds| rounds.parse().unwrap());
    let mut random = SmallRng::seed_from_u64(2);
    for (round, file) in files.iter().cycle().take(rounds * files.len()).enumerate() {
        let mut file = file.clone();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..file.len() - 8);
            let word = [0, 1, 9, 10, 73, 1 << 24, 1 << 31, u32::MAX >> 1, u32::MAX][random.random_range(0..9)];
            match random.random_range(0..6) {
                0 => file[at] = random.random(),
                1 | 2 => file[at] ^= 1 << random.random_range(0..8),
                3 => file = patched(&file, at & !3, words([word])),
                4 => file = patched(&file, at & !3, words([word; 2])),
                _ => drop(file.remove(at)),
            }
        }
        let outcome = read(&if round % 16 == 0 { gzip(&file) } else { file }, [":", "::-1", "1:"][round % 3]);
        assert!(outcome.positions().iter().flatten().flatten().all(|value| value.abs() <= 1e8), "round {round}");
        assert!(outcome.error.as_ref().is_none_or(|error| error.contains(std::path::MAIN_SEPARATOR)), "{outcome:?}");
    }
}

/// The files are nearly all holes, which Windows would fill.
#[cfg(unix)]
#[test]
fn files_past_4_gib_are_read() {
    use std::fs::File;
    use std::io::{Seek, SeekFrom};

    const ATOMS: usize = 6000;
    let frames = frames(2, ATOMS);
    let firsts = in_every_format(&frames[..1]);
    for (format, (first, both)) in firsts.iter().zip(in_every_format(&frames)).enumerate() {
        let last = &both[first.len()..];
        // XTC and TRR need the header of every frame, so the frames between, which are skipped, are few and huge.
        let many = words([1 << 27]);
        let (filler, size) = match format {
            0 => {
                (patched(&patched(&patched(&last[..92], 4, &many), 52, &many), 88, words([12 << 27])), 92 + (12 << 27))
            }
            1 => (patched(&last[..76], 52, words([0, 12 << 27, 0, 1 << 27])), 156 + (12 << 27)),
            _ => (Vec::new(), last.len()),
        };
        let (size, folder) = (size as u64, tempfile::tempdir().unwrap());
        let between = (1_u64 << 32).div_ceil(size);
        let first = if format == 3 { patched(first, 4, words([between as u32 + 2])) } else { first.clone() };
        let paths = write(&folder, &[&first]);
        let mut file = File::options().write(true).open(&paths[0]).unwrap();
        let mut put = |frame: u64, bytes: &[u8]| {
            file.seek(SeekFrom::Start(first.len() as u64 + frame * size)).and_then(|_| file.write_all(bytes)).unwrap();
        };
        (0..between).filter(|_| !filler.is_empty()).for_each(|frame| put(frame, &filler));
        put(between, last);
        let outcome = read_paths(&paths, "-1", 1);
        assert_eq!(outcome.error, None);
        assert_eq!(outcome.frames[0].index as u64, if format == 1 { 1 } else { between + 1 });
        assert!(outcome.positions() == frames[1..], "format {format}");
    }
}
