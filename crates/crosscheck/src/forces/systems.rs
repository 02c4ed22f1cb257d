//! The built-in systems. Their bits come from integers and IEEE's basic operations, so they are the same everywhere.
//!
//! Each Lennard-Jones form, αr, order and grid is another GPU kernel to compile. So there are few, and most are those
//! of the test suite.

use molkern::demo::{self, SaltWater};
use molkern::{Cell, LennardJones, LjTable, OneFour, Result, Settings, Switch, Topology, Want};
use molkern_core::lattice::snap;
use molkern_core::vector::{Vector, combine, norm, sub};

use crate::random::Random;

const LJ_TYPES: usize = 70;
/// In kcal/mol/Å. All take `exact`'s slow path, and the last two count towards the load.
const CLOSE_FORCES: [f64; 4] = [1e3, 4e3, 2e4, 1e5];

pub struct System {
    pub name: &'static str,
    pub topology: Topology,
    pub settings: Settings,
    /// One plan goes through them in turn.
    pub frames: Vec<Frame>,
    /// If set, this joins what is asked for. The mesh is then not checked alone, and steps on a caller's memory are.
    pub part: Option<Want>,
}

pub struct Frame {
    pub positions: Vec<Vector>,
    pub cell: Option<Cell>,
}

pub fn all() -> Result<Vec<System>> {
    let plain = [salt_water("salt_water", 3000, liquid_settings())?, triclinic()?, sparse()?, heap()?];
    Ok(plain.into_iter().chain(super::options::all()?).collect())
}

fn liquid_settings() -> Settings {
    Settings::new(9.0).alpha(1.0 / 3.0).grid([45, 24, 35])
}

/// Enough atoms and grid points that a GPU of up to 343 multiprocessors takes its long chunks and large bricks.
pub fn large() -> Result<System> {
    salt_water("large", 150_000, liquid_settings().grid([168; 3]))
}

fn salt_water(name: &'static str, least_atoms: usize, settings: Settings) -> Result<System> {
    let (SaltWater { topology, positions, cell, .. }, mut random) = (demo::salt_water(least_atoms)?, Random::new(1));
    // Otherwise an atom could stand in for its copy in another tile.
    let positions = positions.into_iter().map(|position| random.near(position, 0.02)).collect();
    let frames = vec![Frame { positions, cell: Some(cell) }];
    Ok(System { name, topology, settings, frames, part: None })
}

/// Unwrapped atoms in a skewed cell, on a grid that needs every radix.
///
/// Frame 1 reuses the list. Frame 2 outdates it by its positions, which have close pairs, and frame 3 by its cell.
fn triclinic() -> Result<System> {
    const VECTORS: [Vector; 3] = [[24.3, 0.7, -0.4], [-7.1, 23.9, 1.1], [5.3, -6.2, 26.1]];
    let mut random = Random::new(2);
    let atoms = Atoms::new(&mut random, 541)?;
    let fractions = (0..541).map(|n| [(n % 8) as f64 / 8.0, (n / 8 % 8) as f64 / 8.0, (n / 64) as f64 / 9.0]);
    let first: Vec<_> = fractions.map(|at| random.near(combine(at, &VECTORS), 0.4)).collect();
    let nudged: Vec<_> = first.iter().map(|&site| random.near(site, 0.13)).collect();
    let crowded = atoms.with_close_pairs(&nudged);
    let mut frames = Vec::new();
    for (sites, scale) in [(&first, 1.0), (&nudged, 1.0), (&crowded, 1.0), (&first, 0.97)] {
        let unwrapped = |&site: &Vector| {
            let cells = [(); 3].map(|()| random.below(5) as f64 - 2.0);
            sub(site, combine(cells, &VECTORS)).map(|v| scale * v)
        };
        let cell = Cell::new(VECTORS.map(|row| row.map(|v| scale * v)))?;
        frames.push(atoms.frame(&sites.iter().map(unwrapped).collect::<Vec<_>>(), Some(cell)));
    }
    let settings = Settings::new(6.0).switch(Switch::Force(4.5)).alpha(0.65).grid([30, 35, 32]).order(8);
    Ok(System { name: "triclinic", topology: atoms.topology, settings, frames, part: None })
}

/// All pairs of scattered clumps, too far from the origin for 32 bits of lattice steps. Frame 1 has close pairs.
fn sparse() -> Result<System> {
    let mut random = Random::new(3);
    let atoms = Atoms::new(&mut random, 203)?;
    let site = |n: usize| {
        let (clump, within) = ([n / 12 % 3, n / 36 % 3, n / 108], [n % 2, n / 2 % 2, n / 4 % 3]);
        random.near([0, 1, 2].map(|axis| 5000.0 + 45.0 * clump[axis] as f64 + 3.0 * within[axis] as f64), 0.4)
    };
    let first: Vec<_> = (0..203).map(site).collect();
    let frames = vec![atoms.frame(&first, None), atoms.frame(&atoms.with_close_pairs(&first), None)];
    Ok(System { name: "sparse", topology: atoms.topology, settings: Settings::new(f64::INFINITY), frames, part: None })
}

/// Two heaps of like charges, which overfill a density of 32 bits. The pairs within each are excluded.
fn heap() -> Result<System> {
    const EACH: usize = 130;
    let mut random = Random::new(4);
    let charges: Vec<_> = (0..2 * EACH).map(|atom| [1.0, -1.0][atom / EACH] * random.between(0.09, 0.1)).collect();
    let centres = [[0.3, 0.4, 0.3], [3.0, 2.0, -1.0]];
    let positions = (0..2 * EACH).map(|atom| random.near(centres[atom / EACH], 0.2)).collect();
    let within = (0..2 * EACH).flat_map(|j| (j / EACH * EACH..j).map(move |i| [i, j]));
    let topology = Topology::builder(charges).exclusions(within).build()?;
    let frames = vec![Frame { positions, cell: Some(Cell::orthorhombic([31.0, 19.0, 23.0])?) }];
    Ok(System { name: "heap", topology, settings: liquid_settings(), frames, part: None })
}

/// Random atoms, dealt in random order to a row of sites, of which each lies near the next.
pub struct Atoms {
    pub topology: Topology,
    pub atom_at: Vec<usize>,
}

impl Atoms {
    /// Of each four sites, the first is excluded from the second, and forms 1-4 pairs with the other two.
    pub fn new(random: &mut Random, count: usize) -> Result<Self> {
        let atom_at = random.permutation(count);
        // Some atoms have no charge, and one type has no well.
        let charges = (0..count).map(|atom| if atom % 37 == 36 { 0.0 } else { random.between(-0.9, 0.9) });
        let topology = Topology::builder(charges.collect::<Vec<_>>());
        let wells: Vec<_> = (0..LJ_TYPES).map(|kind| (random.between(1.7, 2.5), 0.004 * kind as f64)).collect();
        let types: Vec<_> = (0..count).map(|_| random.below(LJ_TYPES)).collect();
        let scaled = |atoms| OneFour::new(atoms, 1.0 / 1.2, LennardJones::from_sigma_epsilon(2.1, 0.08));
        let topology = topology
            .lennard_jones(types, LjTable::lorentz_berthelot(&wells)?)
            .exclusions(atom_at.chunks_exact(4).map(|four| [four[0], four[1]]))
            .one_four(atom_at.chunks_exact(4).flat_map(|four| [[four[0], four[2]], [four[0], four[3]]].map(scaled)))
            .build()?;
        Ok(Self { topology, atom_at })
    }

    pub fn frame(&self, sites: &[Vector], cell: Option<Cell>) -> Frame {
        let mut positions = sites.to_vec();
        self.atom_at.iter().zip(sites).for_each(|(&atom, &site)| positions[atom] = site);
        Frame { positions, cell }
    }

    /// Moves a few sites towards the one before, until the repulsions reach [`CLOSE_FORCES`].
    fn with_close_pairs(&self, sites: &[Vector]) -> Vec<Vector> {
        let repulsion = |site: usize| {
            let [i, j] = [site - 1, site].map(|site| self.topology.lj_types()[self.atom_at[site]]);
            self.topology.lj_table().get(i, j).map_or(0.0, |lj| 12.0 * lj.a)
        };
        let mut sites = sites.to_vec();
        for (site, force) in (75..sites.len()).step_by(16).filter(|&site| repulsion(site) > 0.0).zip(CLOSE_FORCES) {
            let mut apart = sub(sites[site - 1], sites[site]);
            while repulsion(site) < force * [norm(apart); 13].iter().product::<f64>() {
                apart = apart.map(|v| 0.99 * v);
            }
            // On the lattice, so that snapping, which so steep a force would magnify, moves both atoms alike.
            sites[site] = sub(sites[site - 1], apart.map(snap));
        }
        sites
    }
}

#[cfg(test)]
mod tests {
    use molkern::{Device, Precision};

    use super::super::observe::{Run, WANTS};
    use super::*;

    #[test]
    fn the_frames_reuse_and_outdate_the_list() {
        let (system, device) = (triclinic().unwrap(), Device::cpu());
        let observed = Run { system: &system, device: &device, precision: Precision::Fast, wants: &WANTS }.pairs();
        assert_eq!(observed.unwrap().iter().map(|frame| frame.builds).collect::<Vec<_>>(), [1, 1, 2, 3]);
    }

    #[test]
    fn the_heap_overfills_32_bits() {
        let (system, device) = (heap().unwrap(), Device::cpu());
        let mesh = Run { system: &system, device: &device, precision: Precision::Fast, wants: &[] }.mesh().unwrap();
        let peak = mesh[0].grids.density.iter().copied().fold(0.0, f64::max);
        assert!(peak * f64::from(molkern_core::pme::units_per_charge(&[0.1])) > f64::from(i32::MAX), "{peak}");
    }

    #[test]
    fn only_one_frame_has_large_forces() {
        for (system, crowded) in [(triclinic().unwrap(), 2), (sparse().unwrap(), 1)] {
            let run = Run { system: &system, device: &Device::cpu(), precision: Precision::Fast, wants: &WANTS };
            for (frame, results) in run.whole().unwrap().iter().enumerate() {
                let above = |least: f64| results[0].forces.iter().filter(|&&force| norm(force) > least).count();
                assert_eq!([above(5e2), above(9e4)], if frame == crowded { [8, 2] } else { [0, 0] }, "{frame}");
            }
        }
    }
}
