//! A small charged system of several residues, and its energies by a plain double loop.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::sandbox::{COULOMB, Sandbox};
use crate::trajectories::{self, Frame};

/// Each residue has two atoms, `A` and `B`.
pub const RESIDUES: [&str; 4] = ["LIG", "ARG", "GLU", "TIP3"];
pub const CHARGES: [f64; 8] = [0.7, -0.2, 0.9, 0.3, -0.8, -0.4, 0.5, 0.1];
/// The last cell needs a finer grid.
const EDGES: [f64; 3] = [20.0, 20.5, 30.0];

/// A PSF for `prm` in which the residues repeat until there are this many atoms.
pub fn psf(atoms: usize) -> String {
    let mut psf = format!("PSF XPLOR\n\n{:8} !NTITLE\n REMARKS salt\n\n{atoms:8} !NATOM\n", 1);
    for (atom, charge) in CHARGES.iter().cycle().take(atoms).enumerate() {
        let (number, residue, name) = (atom / 2 + 1, RESIDUES[atom / 2 % RESIDUES.len()], ["A", "B"][atom % 2]);
        psf += &format!("{:8} SALT {number:<4} {residue:<4} {name:<4} ION  {charge:10.6}       22.9900 0\n", atom + 1);
    }
    psf + "\n       0 !NBOND: bonds\n\n"
}

/// Adds `salt`, a PSF for `prm`, and `run`, a DCD file in which the atoms lie near the corners of a cube of 5 Å.
pub fn salt() -> (Sandbox, Vec<Frame>) {
    let mut random = SmallRng::seed_from_u64(7);
    let mut frame = |edge| {
        let mut coordinate = |bit: usize| f64::from(5.0 * (bit % 2) as f32 + random.random::<f32>());
        ((0..CHARGES.len()).map(|atom| [atom, atom / 2, atom / 4].map(&mut coordinate)).collect(), edge)
    };
    let frames: Vec<Frame> = EDGES.map(&mut frame).to_vec();
    let sandbox = Sandbox::new();
    sandbox.write("salt", psf(CHARGES.len()));
    sandbox.write("run", trajectories::dcd(&frames));
    (sandbox, frames)
}

/// The Lennard-Jones and Coulomb energies of the atoms of `b` with those of `a`, with no cell. A pair inside `a` is
/// shared between its atoms.
pub fn between((positions, _): &Frame, a: &[usize], b: &[usize]) -> [f64; 2] {
    let mut sums = [0.0; 2];
    for (i, j) in a.iter().flat_map(|&i| b.iter().map(move |&j| (i, j))).filter(|(i, j)| i != j) {
        let share = if a.contains(&j) { 0.5 } else { 1.0 };
        let r = (0..3).map(|axis| (positions[i][axis] - positions[j][axis]).powi(2)).sum::<f64>().sqrt();
        let sixth = (4.0 / r).powi(6);
        sums[0] += share * 0.25 * (sixth * sixth - 2.0 * sixth);
        sums[1] += share * COULOMB * CHARGES[i] * CHARGES[j] / r;
    }
    sums
}

#[track_caller]
pub fn assert_within(found: f64, expected: f64, absolute: f64) {
    assert!((found - expected).abs() <= absolute, "{found} is not {expected} within {absolute}");
}
