//! What holds for every format: recognition, compression, and files that are cut, damaged or saved in other ways.

use std::io::Write;

use molkern_io::System;

use crate::fixtures::*;

/// Whole systems, which between them use every reader.
fn systems() -> [Vec<String>; 3] {
    let stream =
        format!("* title\n*\nread para card\n{PARAMETERS}read para card append\nNBFIX\nA B -0.5 3.25\nEND\nreturn\n");
    [
        vec![Prmtop::new().periodic(1, 90.0).text(), inpcrd(6, &[&[0.25; 18], &BOX])],
        vec![chain_psf(), PARAMETERS.to_owned(), format!("REMARK title\n{CRYST1}{}END\n", pdb_atoms(6))],
        vec![chain_psf(), stream, crd(6, true)],
    ]
}

/// Calls `check` with each whole system, one of its files, and a way to load it with that file replaced.
fn for_each_file(check: impl Fn(&System, &str, &dyn Fn(&[u8]) -> Result<System, molkern_io::Error>)) {
    for files in systems() {
        let folder = tempfile::tempdir().unwrap();
        let paths = write(&folder, &files);
        let whole = molkern_io::load(&paths).unwrap();
        for (path, file) in paths.iter().zip(&files) {
            let load_with = |content: &[u8]| {
                // Some file systems flush a file that is overwritten in place, which is slow.
                std::fs::remove_file(path).and_then(|()| std::fs::write(path, content)).unwrap();
                molkern_io::load(&paths)
            };
            check(&whole, file, &load_with);
            assert_eq!(load_with(file.as_bytes()).unwrap(), whole);
        }
    }
}

fn same_numbers(a: &System, b: &System) -> bool {
    a.topology == b.topology && a.frames == b.frames
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_order_of_files_does_not_matter() {
    for mut files in systems() {
        let forward = load(&files).unwrap();
        files.reverse();
        assert_eq!(load(&files).unwrap(), forward);
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    for_each_file(|whole, file, load_with| {
        let (head, tail) = file.as_bytes().split_at(file.len() / 2);
        let trimmed: String = file.lines().map(|line| format!("{}\n", line.trim_end())).collect();
        let variants: [(&str, Vec<u8>); 16] = [
            ("gzip", gzip(file.as_bytes())),
            ("two gzip members", [gzip(head), gzip(tail)].concat()),
            ("bzip2", bzip2(file.as_bytes())),
            ("three bzip2 streams", [bzip2(b""), bzip2(head), bzip2(tail)].concat()),
            ("a title that starts as bzip2 data does", file.replacen("title", "BZh91 ligand", 1).into()),
            ("CRLF", file.replace('\n', "\r\n").into()),
            ("CR", file.replace('\n', "\r").into()),
            ("BOM", format!("\u{feff}{file}").into()),
            ("joined files with a BOM each", file.replace('\n', "\n\u{feff}").into()),
            ("UTF-16", format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("Latin-1", file.replace("title", "Ångström").replace("test", "tést").chars().map(|c| c as u8).collect()),
            ("lower case", file.to_lowercase().into()),
            ("blank lines", format!("\n{}", file.replace('\n', "\n\n")).into()),
            ("trailing blanks", file.replace('\n', "     \n").into()),
            ("no trailing blanks", trimmed.into()),
            ("no final newline", file.trim_end().into()),
        ];
        for (name, content) in variants {
            let system = load_with(&content).unwrap_or_else(|error| panic!("{name}: {error}\n{file}"));
            assert!(same_numbers(&system, whole) && system.notices.is_empty(), "{name}: {:?}\n{file}", system.notices);
        }
    });
}

#[test]
fn no_cut_changes_a_number_silently() {
    for_each_file(|whole, file, load_with| {
        for length in 0..file.len() {
            if let Ok(system) = load_with(&file.as_bytes()[..length]) {
                assert!(same_numbers(&system, whole) || !system.notices.is_empty(), "{}", &file[..length]);
            }
        }
    });
}

#[test]
fn a_cut_inside_the_last_number_is_an_error() {
    for_each_file(|_, file, load_with| {
        // Nothing after an atom's coordinates is read.
        let last_number = file.find("-205.125").filter(|_| !file.starts_with("title"));
        let end = last_number.map_or_else(|| file.rfind(|c: char| c.is_ascii_digit()).unwrap(), |at| at + 7);
        assert_refused(load_with(&file.as_bytes()[..end]), "cut short");
    });
}

#[test]
fn cut_and_damaged_gzip_data_and_empty_files_are_errors() {
    for_each_file(|_, file, load_with| {
        let mut zipped = gzip(file.as_bytes());
        for length in [2, 11, zipped.len() / 2, zipped.len() - 8, zipped.len() - 1] {
            match load_with(&zipped[..length]) {
                // A model that has reached its END is a whole frame of what may be a trajectory.
                Ok(system) if file.starts_with("REMARK") => assert_notice(&system, "cut short after 1 whole frame"),
                result => assert_refused(result, "the gzip data is cut short"),
            }
        }
        let checksum = zipped.len() - 8;
        zipped[checksum] ^= 1;
        assert_refused(load_with(&zipped), "the gzip data is damaged");
        for empty in [&b""[..], b" \n\n", &gzip(b"")] {
            assert_refused(load_with(empty), "the file is empty");
        }
    });
}

#[test]
fn cut_and_damaged_bzip2_data_are_errors() {
    for_each_file(|_, file, load_with| {
        let zipped = bzip2(file.as_bytes());
        for length in [10, zipped.len() / 2, zipped.len() - 1] {
            match load_with(&zipped[..length]) {
                Ok(system) if file.starts_with("REMARK") => assert_notice(&system, "cut short after 1 whole frame"),
                result => assert_refused(result, "the bzip2 data is cut short"),
            }
        }
        // The checksums of the block and of the stream.
        for at in [10, zipped.len() - 2] {
            let mut damaged = zipped.clone();
            damaged[at] ^= 1;
            assert_refused(load_with(&damaged), "the bzip2 data is damaged");
        }
        assert_refused(load_with(&bzip2(b"")), "the file is empty");
    });
}

#[test]
fn a_stray_character_anywhere_gives_a_whole_system_or_an_error_that_names_a_file() {
    for_each_file(|_, file, load_with| {
        for (at, stray) in (0..file.len()).zip(["é", "9", "\n", "-", " ", "*", "%"].iter().cycle()) {
            match load_with(format!("{}{stray}{}", &file[..at], &file[at + 1..]).as_bytes()) {
                Ok(system) => assert_eq!((system.atoms.len(), system.frames[0].positions.len()), (6, 6)),
                Err(error) => {
                    let message = error.to_string();
                    assert!(
                        message.contains(std::path::MAIN_SEPARATOR) || message.contains("no topology"),
                        "{message}"
                    );
                }
            }
        }
    });
}

#[test]
fn formats_without_a_reader_are_named() {
    let formats: &[(&[u8], &str)] = &[
        (b"\x89HDF\r\n\x1a\n", "NetCDF-4"),
        (b"\xfd7zXZ", "xz"),
        (b"\x83\xa7encoder\xa3any", "BinaryCIF"),
        (b"1 water\n1 O 0.0 0.0 0.0 34\n", "Tinker XYZ"),
        (b"title\n   1.000   2.000   3.000\n", "mdcrd"),
        (b"; water\n[ moleculetype ]\nSOL 2\n", "GROMACS topologies"),
        (b"title\n2 atoms\n0.0 9.0 xlo xhi\nAtoms\n", "LAMMPS data"),
        (&[&[0; 40][..], b"GENERAL INFO"].concat(), "TNG"),
        (&b"\xdf\x65".repeat(8), "GSD"),
        (b"Dear colleague,\n", "not recognised"),
    ];
    for (content, name) in formats {
        assert_refused(load(&[content]), name);
        assert_refused(load(&[gzip(content)]), name);
    }
}

#[test]
fn missing_and_surplus_files_are_named() {
    let (prmtop, psf, coordinates) = (&Prmtop::new().text(), &chain_psf(), &inpcrd(6, &[]));
    assert_refused(load(&[""; 0]), "no topology");
    assert_refused(load(&[coordinates]), "no topology");
    assert_refused(load(&[prmtop, psf, coordinates]), "two topologies");
    assert_refused(load(&[prmtop]), "no coordinates");
    assert_refused(load(&[psf, coordinates]), "no parameters");
    assert_refused(load(&[prmtop, PARAMETERS, coordinates]), "has its own");
    assert_refused(molkern_io::load(["no such file"]), "cannot read no such file");
    assert_refused(molkern_io::load(["."]), "cannot read .");
}
