//! Small trajectories of a made-up liquid, and their RDFs by a plain double loop.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::sandbox::Sandbox;

/// Positions, and the edge of a cubic cell.
pub type Frame = (Vec<[f64; 3]>, f64);

pub const WATERS: usize = 40;
pub const IONS: usize = 4;
pub const ATOMS: usize = 3 * WATERS + IONS;
pub const EDGES: [f64; 5] = [16.0, 17.0, 18.0, 16.5, 20.0];

pub fn is_oxygen(atom: usize) -> bool {
    atom < 3 * WATERS && atom.is_multiple_of(3)
}

pub fn is_ion(atom: usize) -> bool {
    atom >= 3 * WATERS
}

pub fn residue(atom: usize) -> usize {
    if is_ion(atom) { atom - 2 * WATERS } else { atom / 3 }
}

/// Writes `system`, a GRO file of waters and sodium ions, and `run`, a DCD file in which they lie at random.
pub fn liquid() -> (Sandbox, Vec<Frame>) {
    let mut random = SmallRng::seed_from_u64(4);
    let mut frame = |edge: f64| {
        let position = |_| random.random::<[f32; 3]>().map(|fraction| f64::from(fraction * edge as f32));
        ((0..ATOMS).map(position).collect(), edge)
    };
    let frames: Vec<Frame> = EDGES.map(&mut frame).to_vec();
    let mut gro = format!("Made up\n{ATOMS}\n");
    for (atom, position) in frames[0].0.iter().enumerate() {
        let (residue_name, name) = if is_ion(atom) { ("NA", "NA") } else { ("SOL", ["OW", "HW1", "HW2"][atom % 3]) };
        let [x, y, z] = position.map(|length| length / 10.0);
        gro += &format!("{:5}{residue_name:<5}{name:>5}{:5}{x:8.3}{y:8.3}{z:8.3}\n", residue(atom) + 1, atom + 1);
    }
    let sandbox = Sandbox::new();
    sandbox.write("system", gro + "   1.60000   1.60000   1.60000\n");
    sandbox.write("run", dcd(&frames));
    (sandbox, frames)
}

pub fn dcd(frames: &[Frame]) -> Vec<u8> {
    skewed_dcd(frames, [90.0; 3])
}

/// The cells have these angles.
pub fn skewed_dcd(frames: &[Frame], [alpha, beta, gamma]: [f64; 3]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut record = |bytes: Vec<u8>| {
        let length = (bytes.len() as u32).to_le_bytes();
        file.extend([&length[..], &bytes, &length].concat());
    };
    let mut control = [0u32; 20];
    // The frames, the flag for a cell, and CHARMM's version.
    (control[0], control[10], control[19]) = (frames.len() as u32, 1, 24);
    record([*b"CORD"].into_iter().chain(control.map(u32::to_le_bytes)).flatten().collect());
    record([&1u32.to_le_bytes()[..], &[b' '; 80]].concat());
    record((frames[0].0.len() as u32).to_le_bytes().into());
    for (positions, edge) in frames {
        record([*edge, gamma, *edge, beta, alpha, *edge].map(f64::to_le_bytes).concat());
        (0..3).for_each(|axis| record(positions.iter().flat_map(|atom| (atom[axis] as f32).to_le_bytes()).collect()));
    }
    file
}

pub fn distance((positions, edge): &Frame, a: usize, b: usize) -> f64 {
    let apart = [0, 1, 2].map(|axis| positions[a][axis] - positions[b][axis]);
    apart.map(|d| (d - edge * (d / edge).round()).powi(2)).iter().sum::<f64>().sqrt()
}

/// The counts and g(r), in bins 1 Å wide up to 8 Å, of the ordered pairs that `counts` accepts.
pub fn expected_rdf(frames: &[Frame], counts: impl Fn(&Frame, usize, usize) -> bool) -> [Vec<f64>; 2] {
    let (mut histogram, mut g, mut eligible) = (vec![0.0; 8], vec![0.0; 8], 0.0);
    for frame in frames {
        let all = (0..frame.0.len()).flat_map(|a| (0..frame.0.len()).map(move |b| (a, b)));
        let pairs: Vec<_> = all.filter(|&(a, b)| a != b && counts(frame, a, b)).collect();
        for bin in pairs.iter().map(|&(a, b)| distance(frame, a, b) as usize).filter(|&bin| bin < 8) {
            let shell = 4.0 / 3.0 * std::f64::consts::PI * ((bin + 1).pow(3) - bin.pow(3)) as f64;
            histogram[bin] += 1.0;
            g[bin] += frame.1.powi(3) / shell;
        }
        eligible += pairs.len() as f64;
    }
    [histogram, g.iter().map(|sum| sum / eligible).collect()]
}
