//! A built-in system for the demo, benchmarks and examples.

use molkern_core::check_atom_count;

use crate::{Cell, LjTable, Result, Topology};

/// One cube at 300 K, from `benches/make_demo_box.py`: x, y and z of each atom as little-endian i16, in 0.001 Å.
/// Whole waters (O, H, H) come first, then Na⁺, then Cl⁻.
const TILE: &[u8; 6 * TILE_ATOMS] = include_bytes!("salt_water.bin");
const TILE_EDGE: f64 = 24.85;
const TILE_WATERS: usize = 502;
const TILE_ION_PAIRS: usize = 5;
const TILE_ATOMS: usize = 3 * TILE_WATERS + 2 * TILE_ION_PAIRS;

struct Species {
    mass: f64,
    charge: f64,
    sigma: f64,
    epsilon: f64,
}

/// TIP3P's oxygen and hydrogen, and Joung and Cheatham's Na⁺ and Cl⁻ for it.
const SPECIES: [Species; 4] = [
    Species { mass: 15.9994, charge: -0.834, sigma: 3.15075, epsilon: 0.152 },
    Species { mass: 1.008, charge: 0.417, sigma: 1.0, epsilon: 0.0 },
    Species { mass: 22.9898, charge: 1.0, sigma: 2.43928, epsilon: 0.0874393 },
    Species { mass: 35.453, charge: -1.0, sigma: 4.47766, epsilon: 0.035591 },
];

/// Equilibrated TIP3P water with 0.54 mol/L of NaCl.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SaltWater {
    /// Charges, Lennard-Jones types, and the exclusions within each water.
    pub topology: Topology,
    /// In Å. No molecule is split across the boundary.
    pub positions: Vec<[f64; 3]>,
    /// A rectangular cell.
    pub cell: Cell,
    /// In g/mol.
    pub masses: Vec<f64>,
    /// The oxygen and the two hydrogens of each water.
    pub waters: Vec<[usize; 3]>,
}

/// Repeats a cube of 1,516 atoms, keeping the shape compact, until there are at least `atoms`.
pub fn salt_water(atoms: usize) -> Result<SaltWater> {
    let [nx, ny, nz] = copies_for(check_atom_count(atoms)?);
    let tiles = nx * ny * nz;
    let positions = (0..tiles).flat_map(|n| tile_at([n / (ny * nz), n / nz % ny, n % nz])).collect();
    let oxygens = (0..tiles).flat_map(|n| (0..TILE_WATERS).map(move |water| n * TILE_ATOMS + 3 * water));
    let waters: Vec<_> = oxygens.map(|oxygen| [oxygen, oxygen + 1, oxygen + 2]).collect();

    let kinds = [[0, 1, 1].repeat(TILE_WATERS), vec![2; TILE_ION_PAIRS], vec![3; TILE_ION_PAIRS]];
    let kinds = kinds.concat().repeat(tiles);
    let masses = kinds.iter().map(|&kind: &usize| SPECIES[kind].mass).collect();
    let topology = Topology::builder(kinds.iter().map(|&kind| SPECIES[kind].charge).collect::<Vec<_>>())
        .lennard_jones(kinds, LjTable::lorentz_berthelot(&SPECIES.map(|kind| (kind.sigma, kind.epsilon)))?)
        .exclusions(waters.iter().flat_map(|&[o, h1, h2]| [[o, h1], [o, h2], [h1, h2]]))
        .build()?;
    let cell = Cell::orthorhombic([nx, ny, nz].map(|copies| copies as f64 * TILE_EDGE))?;
    Ok(SaltWater { topology, positions, cell, masses, waters })
}

fn copies_for(atoms: usize) -> [usize; 3] {
    let (mut copies, mut axis) = ([1; 3], 0);
    while copies.iter().product::<usize>() * TILE_ATOMS < atoms {
        copies[axis] += 1;
        axis = (axis + 1) % 3;
    }
    copies
}

fn tile_at(place: [usize; 3]) -> impl Iterator<Item = [f64; 3]> {
    TILE.chunks_exact(6).map(move |atom| {
        std::array::from_fn(|axis| {
            f64::from(i16::from_le_bytes([atom[2 * axis], atom[2 * axis + 1]])) / 1e3 + place[axis] as f64 * TILE_EDGE
        })
    })
}

#[cfg(test)]
mod tests {
    use molkern_core::vector::{norm, sub};

    use super::*;

    #[test]
    fn tiles_are_neutral_and_their_waters_are_whole() {
        let system = salt_water(3 * TILE_ATOMS).unwrap();
        assert_eq!(system.positions.len(), 4 * TILE_ATOMS);
        assert_eq!(system.cell.lengths(), [2.0 * TILE_EDGE, 2.0 * TILE_EDGE, TILE_EDGE]);
        assert!(system.topology.charges().iter().sum::<f64>().abs() < 1e-9);
        for &[oxygen, first, second] in &system.waters {
            for hydrogen in [first, second] {
                assert!((norm(sub(system.positions[oxygen], system.positions[hydrogen])) - 0.9572).abs() < 2e-3);
            }
        }
    }
}
