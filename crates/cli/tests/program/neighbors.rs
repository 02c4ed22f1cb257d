//! `molkern neighbors`.

use std::fs::File;

use molkern::{Boundary, NeighborSettings, NeighborSystem};
use molkern_crosscheck::oracle::explicit_pairs;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const SKEWED: [[f64; 3]; 3] = [[6.0, 0.5, 0.0], [8.0, 7.0, 0.0], [1.0, -2.0, 3.5]];

struct Npz(zip::ZipArchive<File>);

impl Npz {
    fn open(sandbox: &Sandbox, name: &str) -> Self {
        Self(zip::ZipArchive::new(File::open(sandbox.path(name)).unwrap()).unwrap())
    }

    fn shaped<T: npyz::Deserialize>(&mut self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(self.0.by_name(&format!("{name}.npy")).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    fn values<T: npyz::Deserialize>(&mut self, name: &str) -> Vec<T> {
        self.shaped(name).1
    }

    fn pairs(&mut self) -> Vec<[i64; 2]> {
        self.values("i").into_iter().zip(self.values("j")).map(|(i, j)| [i, j]).collect()
    }
}

/// A frame of extended XYZ. Every third atom is oxygen.
fn xyz(positions: &[[f64; 3]], rows: [[f64; 3]; 3], periodic: [bool; 3]) -> String {
    let lattice = rows.as_flattened().iter().map(f64::to_string).collect::<Vec<_>>().join(" ");
    let pbc = periodic.map(|flag| if flag { "T" } else { "F" }).join(" ");
    let line = |(atom, [x, y, z]): (usize, &[f64; 3])| format!("{} {x} {y} {z}\n", ["O", "H", "H"][atom % 3]);
    let lines: String = positions.iter().enumerate().map(line).collect();
    format!("{}\nLattice=\"{lattice}\" pbc=\"{pbc}\"\n{lines}", positions.len())
}

fn gas(atoms: usize) -> Vec<[f64; 3]> {
    let mut rng = SmallRng::seed_from_u64(atoms as u64);
    (0..atoms).map(|_| [(); 3].map(|()| rng.random_range(-6.0..6.0))).collect()
}

fn counts(report: &Value) -> Vec<u64> {
    report["frames"].as_array().unwrap().iter().map(|frame| frame["pairs"].as_u64().unwrap()).collect()
}

#[test]
fn a_collection_of_structures_gives_the_oracles_arrays() {
    let frames = [(30, [true; 3]), (1, [true; 3]), (25, [true, false, true]), (1, [false; 3]), (40, [false; 3])];
    let sandbox = Sandbox::new();
    sandbox.write("set", frames.map(|(atoms, periodic)| xyz(&gas(atoms), SKEWED, periodic)).concat());
    let positions = frames.map(|(atoms, _)| gas(atoms)).concat();
    let systems = frames.map(|(atoms, periodic)| NeighborSystem::new(atoms, Boundary::new(SKEWED, periodic).unwrap()));
    let in_frame: Vec<i64> = frames.iter().flat_map(|&(atoms, _)| 0..atoms as i64).collect();
    for (option, full) in [("", false), ("--full", true)] {
        let report = sandbox.json(&format!("neighbors set --cutoff 4.5 {option} -o pairs.npz"));
        let settings = NeighborSettings::new(4.5).full(full).distances(true).vectors(true);
        let (expected, starts) = explicit_pairs(&positions, &systems, &[], &settings);
        let (mut npz, count) = (Npz::open(&sandbox, "pairs.npz"), expected.indices.len() as u64);
        let indices = expected.indices.iter().map(|pair| pair.map(|atom| in_frame[atom as usize]));
        assert_eq!(npz.pairs(), indices.collect::<Vec<_>>());
        assert_eq!(npz.shaped("S"), (vec![count, 3], expected.shifts.unwrap().into_flattened()));
        assert_eq!(npz.shaped("d"), (vec![count], expected.distances.unwrap()));
        assert_eq!(npz.shaped("D"), (vec![count, 3], expected.vectors.unwrap().into_flattened()));
        assert_eq!(npz.values::<i64>("starts"), starts.iter().map(|&start| start as i64).collect::<Vec<_>>());
        assert_eq!(npz.shaped("pbc"), (vec![5, 3], frames.map(|frame| frame.1).concat()));
        let cells = systems.map(|system| *system.boundary.vectors()).concat().into_flattened();
        assert_eq!(npz.shaped("cell"), (vec![5, 3, 3], cells));
        assert_eq!(counts(&report), starts.windows(2).map(|ends| (ends[1] - ends[0]) as u64).collect::<Vec<_>>());
        assert!(report["settings"]["full"] == full && report["frames"][2]["periodic"] == json!([true, false, true]));
    }
}

#[test]
fn a_selection_keeps_the_files_indices_and_follows_the_periodicity() {
    let (sandbox, cube) = (Sandbox::new(), [[10.0, 0.0, 0.0], [0.0, 10.0, 0.0], [0.0, 0.0, 10.0]]);
    // Oxygen 3 is near oxygen 0 across a, and oxygen 6 across c.
    let mut positions = [[5.0; 3]; 7];
    (positions[0], positions[3], positions[6]) = ([1.0, 1.0, 1.0], [9.0, 1.0, 1.0], [1.0, 1.0, 9.0]);
    sandbox.write("bulk", xyz(&positions, cube, [true; 3]));
    sandbox.write("slab", xyz(&positions, cube, [true, true, false]));
    let pairs = |options: &str| {
        sandbox.succeed(&format!("neighbors --cutoff 2.5 -o pairs.npz {options}"));
        Npz::open(&sandbox, "pairs.npz").pairs()
    };
    assert_eq!(pairs("bulk --select 'element O'"), [[0, 3], [0, 6]]);
    assert_eq!(pairs("slab --select 'element O'"), [[0, 3]]);
    assert_eq!(pairs("bulk --select 'element O' --periodic c"), [[0, 6]]);
    assert_eq!(pairs("slab --select 'element O' --cell 20,20,10 --periodic b,c"), [[0, 6]]);
    assert_eq!(pairs("bulk --select 'element O' --periodic none"), [[0; 2]; 0]);
    for slab in ["slab", "bulk --periodic ab"] {
        let near = format!("{slab} --select 'within 2.5 of index 0'");
        assert_eq!(pairs(&near), [[0, 3]]);
        assert_eq!(sandbox.json(&format!("neighbors --cutoff 2.5 {near}"))["frames"][0]["atoms"], 2);
    }
    sandbox.fail("neighbors slab --cutoff 3 --periodic abc", 1, &["--periodic names c", "frame 0", "--cell"]);
}

#[test]
fn exclusions_come_from_the_topology_on_request() {
    let sandbox = Sandbox::new();
    let bonded = sandbox.read("psf").replace("0 !NBOND: bonds", "1 !NBOND: bonds\n       1       2");
    sandbox.write("bonded", bonded);
    sandbox.write_frames("boxed", &[([3.0, 0.0, 0.0], Some(8.0))]);
    let distances = |options: &str| {
        sandbox.succeed(&format!("neighbors bonded prm boxed --cutoff 6 -o pairs.npz {options}"));
        Npz::open(&sandbox, "pairs.npz").values::<f64>("d")
    };
    assert_eq!(distances(""), [5.0, 3.0]);
    assert_eq!(distances("--exclusions"), [5.0]);
    assert_eq!(distances("--exclusions --select 'index 1'"), [0.0; 0]);
    sandbox.fail("neighbors boxed --cutoff 6 --exclusions", 1, &["--exclusions", "no topology"]);
}

#[test]
fn neither_a_skin_nor_threads_nor_the_precision_changes_a_byte() {
    let (sandbox, start) = (Sandbox::new(), gas(200));
    let frame = |step: f64| start.iter().map(|&[x, y, z]| [x + step * (7.0 * y).sin(), y, z]).collect::<Vec<_>>();
    sandbox.write("run", [0.0, 0.2, 0.4, 0.9, 1.0].map(|step| xyz(&frame(step), SKEWED, [true; 3])).concat());
    let run = |options: &str| {
        let report = sandbox.json(&format!("neighbors run --cutoff 2 -o pairs.npz {options}"));
        (report["builds"].as_u64().unwrap(), sandbox.bytes("pairs.npz"))
    };
    let (plain, skinned) = (run("--threads 1"), run("--threads 3 --skin 1 --precision exact"));
    assert!((plain.0, skinned.0) == (5, 2) && plain.1 == skinned.1);
}

#[test]
fn outputs_hold_what_was_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write_frames("three", &[([4.0, 0.0, 0.0], None), ([6.0, 0.0, 0.0], None), ([0.0, 3.0, 0.0], None)]);
    let (table, _) =
        sandbox.succeed("neighbors three --cutoff 5 --frames 1: --quantities Dj -o a.npz -o b.npz -o n.csv");
    assert!(table.contains("a half list within 5 Å") && table.contains("Neighbours per atom"), "{table}");
    assert_eq!(sandbox.read("n.csv"), "frame,atoms,pairs\n1,2,0\n2,2,1\n");
    assert_eq!(sandbox.bytes("a.npz"), sandbox.bytes("b.npz"));
    let mut npz = Npz::open(&sandbox, "a.npz");
    assert!(npz.0.len() == 6 && npz.0.by_name("i.npy").is_err());
    assert_eq!((npz.values::<i64>("j"), npz.values::<f64>("D")), (vec![1], vec![0.0, 3.0, 0.0]));
    assert_eq!((npz.values::<i64>("frames"), npz.values::<i64>("starts")), (vec![1, 2], vec![0, 0, 1]));

    sandbox.succeed("neighbors near --cutoff 4 -o none.npz");
    let mut npz = Npz::open(&sandbox, "none.npz");
    assert_eq!((npz.shaped::<i32>("S").0, npz.shaped::<f64>("cell").0), (vec![0, 3], vec![1, 3, 3]));
}

#[test]
fn mistakes_are_named_and_leave_no_file() {
    let sandbox = Sandbox::new();
    for (options, word) in [
        ("", "--cutoff"),
        ("--cutoff -1", "--cutoff"),
        ("--cutoff 1e30", "cutoff"),
        ("--cutoff 3 --skin nan", "--skin"),
        ("--cutoff 3 --periodic xy", "--periodic"),
        ("--cutoff 3 --quantities iji", "--quantities"),
        ("--cutoff 3 --select 'name ('", "--select"),
        ("--cutoff 3 -o pairs.npy", ".npz"),
    ] {
        sandbox.fail(&format!("neighbors near {options}"), 2, &[word]);
    }
    sandbox.fail("neighbors near --cutoff 3 --select 'name XX' -o pairs.npz", 1, &["--select"]);
    sandbox.fail("neighbors near --cutoff 50 --cell 0.01,0.01,0.01 -o pairs.npz", 1, &["frame 0", "images"]);
    let (fine, wire) = ([[0.01, 0.0, 0.0], [0.0; 3], [0.0; 3]], [true, false, false]);
    let far = [[0.0; 3], [0.0; 3], [0.0; 3], [9e7, 0.0, 0.0]];
    sandbox.write("far", xyz(&far[..3], fine, wire) + &xyz(&far, fine, wire));
    sandbox.fail("neighbors far --cutoff 1 --select 'element O' -o pairs.npz", 1, &["frame 1", "atom index 3"]);
    sandbox.write("flat", xyz(&far, fine, [true, true, false]));
    sandbox.fail("neighbors flat --cutoff 1", 1, &["line 2", "flat"]);
}

#[test]
fn a_slab_never_loses_its_box_in_silence() {
    let sandbox = Sandbox::new();
    let atoms = "    1SOL     OW    1   0.050   0.500   0.500\n    2SOL     OW    2   0.950   0.500   0.500\n";
    sandbox.write("slab", format!("a slab\n2\n{atoms}   1.0 1.0 0.0\n"));
    sandbox.write("slab_then_none", format!("a slab\n2\n{atoms}   1.0 1.0 0.0\nnone\n2\n{atoms}   0.0 0.0 0.0\n"));
    let bare = "2\n\nO 0.5 5 5\nO 9.5 5 5\n";
    sandbox.write("bare", bare.repeat(2));
    assert_eq!(counts(&sandbox.json("neighbors slab bare --cutoff 3")), [1, 1]);
    assert!(sandbox.succeed("neighbors slab bare --cutoff 3").1.contains("the box of slab is used"));
    sandbox.fail("rdf slab bare --a all --r-max 3", 1, &["slab", "partly periodic", "bare has no cell"]);
    sandbox.fail("neighbors slab_then_none --cutoff 3", 1, &["frame 0 has a cell, but frame 1 has none"]);

    let cube = [[10.0, 0.0, 0.0], [0.0, 10.0, 0.0], [0.0, 0.0, 10.0]];
    sandbox.write("mixed", xyz(&[[0.5, 5.0, 5.0], [9.5, 5.0, 5.0]], cube, [true; 3]) + bare);
    let (table, notices) = sandbox.succeed("neighbors mixed --cutoff 3");
    assert!(table.contains("varies by frame") && notices.contains("frames 0 and 1 differ"), "{table}{notices}");
}
