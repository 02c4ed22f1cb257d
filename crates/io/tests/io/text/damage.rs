//! What holds for every text trajectory that is cut or damaged.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::fixtures::{edit, pdb_atoms, psf};

/// Files of three frames. The numbers that end their lines have fixed decimals in some, and not in others.
fn trajectories() -> Vec<String> {
    let nine = edit(gro::WATER, "2.02065", "2.02065   0.00000   0.00000   0.50000   0.00000   0.25000   0.12345");
    let bounds = "xy xz yz pp pp pp\n0 10.5 0.5\n0 20 0\n0 30.25 0\n";
    let frames = [
        gro::WATER.into(),
        nine,
        "2\nplain\nO   1.125   2.250   3.375\nH   4.500   5.625  -6.755\n".into(),
        "2\nLattice=\"9 0 0 0 9 0 0 0 9\" Properties=pos:R:3:species:S:1\n1.5 2.5 3.5 Na\n4.5 5.5 6.5 Cl\n".into(),
        dump::frame(bounds, "id type x y z\n2 1 1.5 2.25 3.125\n1 2 4.5 5 6.0625e-05\n"),
        format!("ITEM: TIME\n0.5\n{}", dump::frame(bounds, "xs ys zs id q\n0.5 0.25 0.125 12 1\n0.1 0.2 0.3 11 -1\n")),
    ];
    frames.iter().map(|frame| frame.repeat(3)).chain(pdb::trajectories()).collect()
}

/// Those, and the structure formats, whose cuts have tests of their own.
pub fn samples() -> impl Iterator<Item = String> {
    trajectories().into_iter().chain([cif::ENTRY.into(), cif::models(), pqr::models()])
}

#[test]
fn every_cut_gives_the_whole_frames_and_a_notice() {
    for text in trajectories() {
        let whole = read(&text);
        let (period, is_pdb) = (text.len() / 3, text.contains("CRYST1"));
        for length in 1..2 * period + 10 {
            let (kept, complete) = (&text[..length], length / period);
            let Ok(run) = read_with(&[kept], 0, None) else {
                assert_eq!(complete, 0, "{kept}");
                continue;
            };
            // A PDB file announces no count and needs no END, so one that stops between records can be valid.
            if is_pdb && complete == 0 {
                continue;
            }
            let found = run.frames.len();
            let is_doubted = complete == 0 && run.notices.iter().any(|notice| notice.contains("no ending"));
            assert!(found == complete || found == complete + 1, "{kept}");
            assert!(is_doubted || run.frames == whole.frames[..found], "{kept}");
            if length > found * period {
                run.assert_notice(&format!("cut short after {found} whole frame"));
            }
        }
    }
}

#[test]
fn a_pqr_file_cut_in_a_later_model_gives_its_whole_models_and_a_notice() {
    let text = pqr::models();
    let whole = read(&text);
    for length in text.rfind("CRYST1").unwrap() + 1..text.rfind("10.5000").unwrap() + 7 {
        let run = read(&text[..length]);
        assert_eq!(run.frames, whole.frames[..2]);
        run.assert_notice("cut short after 2 whole frame");
    }
}

#[test]
fn another_count_than_the_topologys_gives_both_numbers() {
    for text in samples() {
        let count = read(&text).atoms.len();
        let message = read_with(&[psf(&["A"; 7], &[]), text], 0, None).unwrap_err().to_string();
        assert!(message.contains(&format!("have {count} atoms")) && message.ends_with("has 7"), "{message}");
    }
}

#[test]
fn atoms_lost_to_a_block_of_zeros_are_missed() {
    let rows = cif::atom_loop("Cartn_x Cartn_y Cartn_z", &"1.000 2.000 3.000\n".repeat(4));
    for (text, line) in [(pdb_atoms(4), 2), ("ATOM 1 N MET 1 1.0 2.0 3.0 -0.3 1.85\n".repeat(4), 2), (rows, 7)] {
        let lose = |(at, row): (usize, &str)| if at + 1 == line { "\0".repeat(row.len()) } else { row.to_owned() };
        let damaged: String = text.split_inclusive('\n').enumerate().map(lose).collect();
        assert_error(&damaged, &format!("line {line}: a block of zero bytes"));
    }
}

#[test]
fn a_tar_archive_is_not_taken_for_the_files_in_it() {
    let header = format!("{:\0<257}{:\0<255}", "water.pdb", "ustar");
    assert_error(&(header + &pdb_atoms(3)), "tar archives");
    assert_eq!(read(&format!("{:257}ustar\n{}", "REMARK", pdb_atoms(3))).atoms.len(), 3);
}

#[test]
fn random_damage_gives_finite_frames_or_an_error_that_names_the_file() {
    const STRAYS: [&str; 14] = ["", " ", "\n", "\t", "\0", "-", ".", "e", "9", "99999999999", "é", "*", "\"", "nan"];
    let mut random = SmallRng::seed_from_u64(4);
    for text in samples() {
        for _ in 0..250 {
            let mut bytes = text.clone().into_bytes();
            for _ in 0..random.random_range(1..4) {
                let start = random.random_range(0..bytes.len());
                let end = bytes.len().min(start + [0, 1, 1, 30][random.random_range(0..4)]);
                bytes.splice(start..end, STRAYS[random.random_range(0..STRAYS.len())].bytes());
            }
            match read_with(&[&bytes], 0, None) {
                Ok(run) => run.frames.iter().for_each(|frame| {
                    assert_eq!(frame.positions.len(), frame.atoms.as_ref().unwrap_or(&run.atoms).len());
                    assert!(frame.positions.as_flattened().iter().all(|value| value.abs() <= 1e8));
                }),
                Err(error) => {
                    assert!(error.to_string().contains(std::path::MAIN_SEPARATOR), "{error}\n{}", bytes.escape_ascii())
                }
            }
        }
    }
}
