//! Runs of several files, slices, threads and pipes.

use molkern_io::FrameSlice;

use super::*;
use crate::fixtures::{CRYST1, Prmtop, chain_psf, pdb_atoms};

#[test]
fn any_slice_of_files_in_any_formats_is_the_same_on_any_number_of_threads() {
    let (frames, folder) = (frames(20, 12), tempfile::tempdir().unwrap());
    let part = |(at, range): (usize, std::ops::Range<usize>)| in_every_format(&frames[range])[at % 4].clone();
    let mut files: Vec<_> = [0..5, 5..6, 6..10, 10..13, 13..20].into_iter().enumerate().map(part).collect();
    files[4] = gzip(&files[4]);
    let paths = write(&folder, &files);
    assert_eq!(molkern_io::open(&paths).unwrap().count_frames().unwrap(), 20);
    let ends = ["", "0", "5", "6", "19", "20", "99", "-1", "-7", "-20", "-99", "-9223372036854775808"];
    let steps = ["", "3", "7", "-1", "-4", "9223372036854775807", "-9223372036854775808"];
    for case in 0..ends.len().pow(2) * steps.len() {
        let slice = format!("{}:{}:{}", ends[case % 12], ends[case / 12 % 12], steps[case / 144]);
        let found = read_paths(&paths, &slice, case % 5).clean().frames;
        let expected = slice.parse::<FrameSlice>().unwrap().indices(20).map(|index| (index, &frames[index]));
        assert!(found.iter().map(|frame| (frame.index, &frame.positions)).eq(expected), "{slice}");
    }
}

/// Enough frames for many batches, and large enough to be read by the threads that decode them.
fn long_run() -> (Vec<Positions>, Vec<u8>) {
    let (frames, dcd) = (frames(3, 6000), dcd::Dcd { announced: Some(0), cell: None, ..Default::default() });
    let body: Vec<u8> = frames.iter().flat_map(|frame| dcd.frame(frame)).collect();
    (frames, [dcd.header(0, 6000), body.repeat(50)].concat())
}

#[test]
fn frames_come_in_order_with_rising_progress_and_the_first_error_follows_the_good_ones() {
    let ((frames, file), folder) = (long_run(), tempfile::tempdir().unwrap());
    let size = (file.len() - 276) / 150;
    let paths = write(&folder, &[&file, &patched(&patched(&file, 276 + 100 * size, [1]), 276 + 107 * size, [1])]);
    let mut stream = molkern_io::open(&paths).unwrap().frames(FrameSlice::ALL, 4);
    for index in 0..250 {
        let (before, frame) = (stream.progress(), stream.next().unwrap().unwrap());
        assert!(frame.index == index && frame.positions == frames[index % 3] && frame.atoms.is_none());
        assert!(stream.progress() > before && (stream.progress().unwrap() - index as f64 / 300.0).abs() < 0.01);
        stream.recycle(frame);
    }
    let error = stream.next().unwrap().unwrap_err().to_string();
    assert!(error.starts_with(&format!("{}, frame 250: ", paths[1].display())), "{error}");
    assert!(stream.next().is_none());
    assert_eq!(read_paths(&paths, "246::3", 2).clean().frames.len(), 18);
}

#[test]
fn hundreds_of_files_are_not_held_open() {
    let (frames, folder) = (frames(1, 12), tempfile::tempdir().unwrap());
    let paths = write(&folder, &vec![xtc::file(&frames); 1500]);
    let mut stream = molkern_io::open(&paths).unwrap().frames(FrameSlice::ALL, 2);
    assert_eq!(stream.next().unwrap().unwrap().positions, frames[0]);
    #[cfg(target_os = "linux")]
    assert!(open_files(folder.path()) <= 1);
    assert_eq!(stream.map(|frame| frame.unwrap().index).last(), Some(1499));
}

#[cfg(target_os = "linux")]
fn open_files(folder: &Path) -> usize {
    let targets = std::fs::read_dir("/proc/self/fd").unwrap().filter_map(|link| link.ok()?.path().read_link().ok());
    targets.filter(|target| target.starts_with(folder)).count()
}

#[cfg(target_os = "linux")]
#[test]
fn dropping_a_stream_ends_its_threads_and_closes_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut stream = molkern_io::open(write(&folder, &[long_run().1])).unwrap().frames(FrameSlice::ALL, 3);
    stream.next().unwrap().unwrap();
    assert_eq!(open_files(folder.path()), 1);
    drop(stream);
    assert_eq!(open_files(folder.path()), 0);
}

#[test]
fn labels_come_from_a_topology_or_a_structure_and_atom_counts_must_agree() {
    let (frames, folder) = (frames(2, 6), tempfile::tempdir().unwrap());
    let (xtc, pdb) = (xtc::file(&frames), format!("{CRYST1}{}", pdb_atoms(6)).into_bytes());
    let bare = molkern_io::open(write(&folder, &[&xtc])).unwrap();
    assert!(bare.atoms().len() == 6 && bare.atoms()[0].name.is_empty());
    for labels in [chain_psf().into_bytes(), Prmtop::new().periodic(1, 90.0).text().into_bytes(), pdb.clone()] {
        let run = molkern_io::open(write(&folder, &[&xtc, &labels])).unwrap();
        assert!(!run.may_relabel() && !run.atoms()[5].name.is_empty());
        assert_eq!(run.count_frames().unwrap(), 2);
        let other = xtc::file(&super::frames(1, 7));
        read_slice(&[&labels, &other], ":").fails_after(0, "the coordinates have 7 atoms, but ");
        read_slice(&[&labels, &[xtc.clone(), other].concat()], ":").fails_after(2, "frame 2: the coordinates have 7");
    }
    let open = dcd::Dcd { cell: None, ..Default::default() }.file(&frames);
    let outcome = read_slice(&[&pdb, &open], ":").noting(&["gives only the atoms' labels", "no cell, so that of"]);
    assert_eq!(outcome.positions(), frames);
    assert_eq!(outcome.frames[1].cell.unwrap().lengths()[0], 30.0);
}

#[test]
fn a_dump_of_one_frame_names_the_atoms_of_another_trajectory() {
    let head = "ITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp pp\n0 9\n0 9\n0 9\n";
    let dump = format!("ITEM: TIMESTEP\n0\n{head}ITEM: ATOMS id type x y z\n1 1 0 0 0\n2 2 1 1 1\n").into_bytes();
    let frames = frames(3, 2);
    let dcd = dcd::Dcd::default().file(&frames);
    for files in [[&dump, &dcd], [&dcd, &dump]] {
        assert_eq!(read_slice(&files, ":").noting(&["gives only the atoms' labels"]).positions(), frames);
    }
    assert_eq!(read_slice(&[&dump.repeat(2), &dcd], ":").noting(&["its frames count too"]).frames.len(), 5);
    assert_eq!(read_slice(&[&dump, &dump, &dcd], ":").noting(&["its frames count too"]).frames.len(), 5);
    assert_eq!(read_slice(&[&dump, &dump.repeat(2)], ":").clean().frames.len(), 3);
}

#[test]
fn each_file_has_its_own_notice_and_frames_are_numbered_past_a_cut() {
    let file = xtc::file(&frames(3, 12));
    let outcome = read_slice(&[&file[..file.len() - 1]; 2], ":").noting(&["0: the file is cut", "1: the file is cut"]);
    assert_eq!(outcome.frames.iter().map(|frame| frame.index).collect::<Vec<_>>(), [0, 1, 2, 3]);
}

#[cfg(target_os = "linux")]
mod pipes {
    use std::io::PipeReader;
    use std::os::fd::AsRawFd;
    use std::thread::JoinHandle;

    use super::*;

    /// A pipe with its path, and the thread that fills it, which returns how many copies of `body` went in.
    fn pipe(head: Vec<u8>, body: Vec<u8>, copies: usize) -> (PipeReader, [String; 1], JoinHandle<usize>) {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let path = format!("/dev/fd/{}", reader.as_raw_fd());
        let fill = move || {
            let _ = writer.write_all(&head);
            (0..copies).take_while(|_| writer.write_all(&body).is_ok()).count()
        };
        (reader, [path], std::thread::spawn(fill))
    }

    #[test]
    fn a_pipe_is_read_forward_once() {
        let frames = frames(60, 500);
        for file in in_every_format(&frames) {
            for file in [gzip(&file), file] {
                let (_pipe, path, _) = pipe(file, Vec::new(), 0);
                let expected: Vec<_> = frames.iter().skip(5).step_by(9).cloned().collect();
                assert!(read_paths(&path, "5::9", 2).clean().positions() == expected);
            }
        }
        let (_pipe, path, _) = pipe(long_run().1, Vec::new(), 0);
        let run = molkern_io::open(path).unwrap();
        let first =
            |slice: &str| run.frames(slice.parse().unwrap(), 0).next().unwrap().map_err(|error| error.to_string());
        assert!(first("-5:").unwrap_err().contains("cannot be counted"));
        assert_eq!(first("7:").unwrap().index, 7);
        assert!(first(":").unwrap_err().contains("only once"));
    }

    #[test]
    fn reading_stays_only_a_little_ahead_and_stops_with_the_stream() {
        let body = trr::file(&frames(1, 4000));
        let (reader, path, writer) = pipe(Vec::new(), body, 100_000);
        let mut stream = molkern_io::open(path).unwrap().frames(FrameSlice::ALL, 2);
        assert_eq!(stream.nth(199).unwrap().unwrap().index, 199);
        assert_eq!(stream.progress(), None);
        drop((stream, reader));
        // Two threads have at most six batches of 1 MiB in hand, and each frame weighs 144 kB.
        assert!((200..260).contains(&writer.join().unwrap()));
    }
}
