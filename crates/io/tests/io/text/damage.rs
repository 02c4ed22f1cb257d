//! What holds for every text trajectory that is cut, damaged or saved in another way.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::fixtures::edit;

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
fn samples() -> impl Iterator<Item = String> {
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
fn files_as_people_save_them_read_like_clean_ones() {
    for text in samples() {
        let whole = read(&text);
        let variants = [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', "  \n"),
            format!("\u{feff}{text}"),
            format!("\n{text}\n \n"),
        ];
        for variant in variants {
            let run = read(&variant);
            assert_eq!((&run.atoms, &run.frames, run.notices.len()), (&whole.atoms, &whole.frames, 0), "{variant}");
        }
    }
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
