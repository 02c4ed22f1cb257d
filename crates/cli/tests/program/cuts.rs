//! Runs whose results must not depend on how the work is cut, and all that such a run leaves.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use molkern::Cell;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::Value;

use crate::sandbox::{Sandbox, expect_status};
use crate::trajectories::{self, Frame};

pub const CUBIC: [f64; 3] = [90.0; 3];
pub const TRICLINIC: [f64; 3] = [75.0, 100.0, 65.0];
/// Eight ranks still share frames, and not the pairs of each.
pub const FRAMES: usize = 36;
pub const ATOMS: usize = 64;

pub const ENERGY: &str = "energy salt prm run --cutoff 6 --virial --forces out_forces.npy --per-atom out_atoms.npy \
    --group 'resname LIG' --group 'resname ARG and within 4.6 of resname TIP3' --per-residue -o out.csv --averages out_mean.csv";
/// It asks for nothing that domains cannot give. The cell outgrows the grid in its third frame.
pub const FORCES: &str = "energy salt prm run --cutoff 5 --frames 5:10 --virial --forces out.npy -o out.csv";
pub const ALCHEMY: &str = "alchemy salt prm run --cutoff 6 --vanish 'resid 1' --lambda 0.7 --foreign-lambdas 0:1:3 --virial \
    --forces out.npy -o out.xvg --temperature 300";
pub const NEIGHBORS: &str = "neighbors salt run --cutoff 6 --select 'within 7 of resid 1' -o out.npz -o out.csv";
pub const RDF: &str =
    "rdf salt run --a all --b all --b 'within 4.6 of resid 1 and name A' --r-max 9.5 --exclude residue -o out.csv";
pub const SURFACE: &str =
    "surface salt run --select 'name A' --radius unknown=1.5 --color residue -o out.ply -o out.mrc";
/// The first frames select nothing, so a later one settles the camera and the colours.
pub const PICTURES: &str = "surface salt run --frames :12 --select 'name A and within 3.1 of name B' \
    --radius unknown=1.5 --color potential --size 24 -o out.ply -o out.png";
pub const POTENTIAL: &str = "potential salt run --select 'within 9 of resid 1' --spacing 2 -o out.dx";

/// Atoms near the points of a lattice, ever more shaken. The cell wavers, and twice outgrows the PME grid.
pub fn frames(angles: [f64; 3]) -> Vec<Frame> {
    let mut random = SmallRng::seed_from_u64(11);
    let mut frame = |index: usize| {
        let edge = 19.0 + 0.1 * (index % 5) as f64 + if [7, 8, 23].contains(&index) { 0.4 * index as f64 } else { 0.0 };
        let (cell, shake) =
            (Cell::from_lengths_and_angles([edge; 3], angles).unwrap(), if index < 2 { 0.0 } else { 0.5 });
        let mut place = |steps: usize| ((steps % 4) as f64 + shake * random.random::<f64>()) / 4.0;
        ((0..ATOMS).map(|atom| cell.cartesian([atom, atom / 4, atom / 16].map(&mut place))).collect(), edge)
    };
    (0..FRAMES).map(&mut frame).collect()
}

/// Adds `salt`, a PSF for `prm`, and `run`, a DCD file that is cut short in one more frame.
pub fn sandbox_with(frames: &[Frame], angles: [f64; 3]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("salt", crate::salt::psf(frames[0].0.len()));
    let file = trajectories::skewed_dcd(&[frames, &frames[..1]].concat(), angles);
    sandbox.write("run", &file[..file.len() - 20]);
    sandbox
}

pub fn sandbox(angles: [f64; 3]) -> Sandbox {
    sandbox_with(&frames(angles), angles)
}

/// Frames 13 and 14 have two atoms on one point.
pub fn with_clashes() -> Sandbox {
    let mut frames = frames(CUBIC);
    frames[13..=14].iter_mut().for_each(|(positions, _)| positions[5] = positions[9]);
    sandbox_with(&frames, CUBIC)
}

/// The options that make a line's results comparable.
pub fn exactly(line: &str, backend: &str) -> String {
    format!("{line} --precision exact --json --backend {backend}")
}

pub struct Results {
    /// The keys of the JSON that say where it ran.
    pub place: Value,
    /// As text, in which the sign of a zero and the order of the keys count.
    json: String,
    pub notices: String,
    files: BTreeMap<String, Vec<u8>>,
}

impl Results {
    /// Runs a command that prints JSON, and takes its new files out of the sandbox.
    #[track_caller]
    pub fn of(sandbox: &Sandbox, mut command: Command) -> Self {
        let before = sandbox.file_names();
        let (stdout, notices) = expect_status(&mut command, 0);
        let mut json: Value = serde_json::from_str(&stdout).unwrap();
        json["settings"]["threads"].take();
        let place = ["backend", "device", "ranks", "workers", "domains"]
            .map(|key| (key, json[key].take()))
            .into_iter()
            .collect();
        let mut files = BTreeMap::new();
        for name in sandbox.file_names().into_iter().filter(|name| !before.contains(name)) {
            let bytes = sandbox.bytes(&name);
            fs::remove_file(sandbox.path(&name)).unwrap();
            files.insert(name, bytes);
        }
        assert!(!files.is_empty(), "{command:?} wrote nothing");
        Self { place, json: json.to_string(), notices, files }
    }

    #[track_caller]
    pub fn on_one_device(sandbox: &Sandbox, line: &str) -> Self {
        Self::of(sandbox, sandbox.command(&exactly(line, "cpu --threads 1")))
    }

    #[track_caller]
    pub fn assert_same_as(&self, expected: &Self, context: &str) {
        assert_eq!(self.notices, expected.notices, "{context}");
        assert!(self.files.keys().eq(expected.files.keys()), "{context}: {:?}", self.files.keys());
        self.files
            .iter()
            .for_each(|(name, bytes)| assert!(*bytes == expected.files[name], "{context}: {name} differs"));
        assert!(self.json == expected.json, "{context}: the JSON differs");
    }
}
