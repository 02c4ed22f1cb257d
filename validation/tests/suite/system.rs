//! Made-up systems, all from seeds.

use molkern::{Cell, LennardJones, LjTable, OneFour, Settings, Switch, Topology, TopologyBuilder};
use molkern_core::lattice::snap;
use molkern_core::vector::{Matrix, Vector, combine, norm, sub};
use molkern_validation::oracle::{Lattice, pairs_within};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

pub const CUTOFF: f64 = 6.0;
/// Odd sizes have no wave of doubtful direction, so the oracle's mesh applies to any cell.
pub const GRID: [usize; 3] = [25, 21, 27];
pub const SWITCH_START: f64 = 4.5;
pub const SWITCHES: [Switch; 3] =
    [Switch::Charmm(SWITCH_START), Switch::Quintic(SWITCH_START), Switch::Force(SWITCH_START)];
/// No two atoms come closer, so that no single pair decides a relative error.
const LEAST_DISTANCE: f64 = 2.0;

/// Settings for a periodic system. They share αr and the grid, and so the GPU kernels, which take seconds to compile.
pub fn ewald(cutoff: f64) -> Settings {
    Settings::new(cutoff).alpha(3.0 / cutoff).grid(GRID)
}

/// The same, with α lowered until the grid resolves it in a wide cell.
///
/// On a grid far too coarse for its α, the mesh sum means nothing, and undoing the splines magnifies every rounding.
pub fn ewald_in(cell: &Cell, cutoff: f64) -> Settings {
    let spacing = (0..3).map(|axis| cell.lengths()[axis] / GRID[axis] as f64).fold(0.0, f64::max);
    ewald(cutoff).alpha((3.0 / cutoff).min(0.7 / spacing))
}

/// Settings under which the energy has no visible step at the cutoff.
pub fn smooth(switch: Switch) -> Settings {
    ewald(CUTOFF).alpha(0.65).switch(switch)
}

pub fn seeded(seed: u64) -> SmallRng {
    SmallRng::seed_from_u64(seed)
}

pub fn cube(edge: f64) -> Cell {
    Cell::orthorhombic([edge; 3]).unwrap()
}

pub fn triclinic() -> Cell {
    Cell::from_lengths_and_angles([19.0, 21.0, 23.0], [75.0, 100.0, 115.0]).unwrap()
}

pub fn add(a: Vector, b: Vector) -> Vector {
    sub(a, b.map(|v| -v))
}

pub fn scaling(factors: Vector) -> Matrix {
    [[factors[0], 0.0, 0.0], [0.0, factors[1], 0.0], [0.0, 0.0, factors[2]]]
}

pub fn in_ball(rng: &mut SmallRng, radius: f64) -> Vector {
    let mut points = std::iter::repeat_with(|| [(); 3].map(|()| rng.random_range(-1.0..1.0)));
    points.find(|&point| norm(point) < 1.0).unwrap().map(|v| v * radius)
}

pub fn of_length(rng: &mut SmallRng, length: f64) -> Vector {
    let point = in_ball(rng, 1.0);
    point.map(|v| v * length / norm(point))
}

fn is_clear<'a>(lattice: &Lattice, point: Vector, mut others: impl Iterator<Item = &'a Vector>) -> bool {
    others.all(|&other| {
        let mut clear = true;
        lattice.for_each_image(sub(other, point), LEAST_DISTANCE, |_| clear = false);
        clear
    })
}

/// Draws positions until `atoms` of them keep their distance.
pub fn scatter(atoms: usize, cell: Option<&Cell>, draw: impl FnMut() -> Vector) -> Vec<Vector> {
    let (lattice, mut positions) = (Lattice::new(cell), Vec::new());
    let mut points = std::iter::repeat_with(draw).take(1000 * atoms);
    while positions.len() < atoms {
        let point = points.find(|&point| is_clear(&lattice, point, positions.iter()));
        positions.push(point.expect("room for the atoms"));
    }
    positions
}

/// Random charges, with a net charge, and four Lennard-Jones types, one of which has no well.
pub fn random_atoms(rng: &mut SmallRng, atoms: usize) -> TopologyBuilder {
    let table = LjTable::lorentz_berthelot(&[(2.3, 0.15), (1.9, 0.3), (1.5, 0.05), (1.0, 0.0)]).unwrap();
    let types: Vec<usize> = (0..atoms).map(|_| rng.random_range(0..4)).collect();
    Topology::builder(random_charges(rng, atoms)).lennard_jones(types, table)
}

pub fn random_charges(rng: &mut SmallRng, atoms: usize) -> Vec<f64> {
    (0..atoms).map(|_| rng.random_range(-0.9..0.9)).collect()
}

pub fn one_four(atoms: [usize; 2]) -> OneFour {
    OneFour::new(atoms, 1.0 / 1.2, LennardJones::from_sigma_epsilon(2.1, 0.08))
}

#[derive(Debug, Clone)]
pub struct System {
    pub topology: Topology,
    pub positions: Vec<Vector>,
    pub cell: Option<Cell>,
}

impl System {
    pub fn new(topology: TopologyBuilder, positions: impl Into<Vec<Vector>>, cell: Option<Cell>) -> Self {
        Self { topology: topology.build().unwrap(), positions: positions.into(), cell }
    }

    /// Random atoms at these positions. Of the close pairs, a third are excluded and a sixth are 1-4 pairs.
    pub fn at(rng: &mut SmallRng, positions: Vec<Vector>, cell: Option<Cell>) -> Self {
        let mut close: Vec<_> = pairs_within(&positions, cell.as_ref(), &[], 3.2).iter().map(|p| p.atoms).collect();
        close.shuffle(rng);
        let (scaled, plain) = close[..close.len() / 2].split_at(close.len() / 6);
        let topology = random_atoms(rng, positions.len()).exclusions(plain.iter().copied());
        Self::new(topology.one_four(scaled.iter().copied().map(one_four)), positions, cell)
    }

    /// Atoms all over a cell.
    pub fn fluid(seed: u64, atoms: usize, cell: Cell) -> Self {
        let mut rng = seeded(seed);
        let positions = scatter(atoms, Some(&cell), || combine(rng.random(), &cell.vectors()));
        Self::at(&mut rng, positions, Some(cell))
    }

    /// Atoms in a ball about the origin.
    pub fn droplet(seed: u64, atoms: usize, cell: Option<Cell>) -> Self {
        let (mut rng, radius) = (seeded(seed), 1.0 + 1.8 * (atoms as f64).cbrt());
        let positions = scatter(atoms, cell.as_ref(), || in_ball(&mut rng, radius));
        Self::at(&mut rng, positions, cell)
    }

    /// Neutral pairs of atoms all over a cell.
    ///
    /// They suit very long cells, where loose charges would build up a potential too high for an f32 grid to resolve.
    pub fn dipoles(seed: u64, pairs: usize, cell: Cell) -> Self {
        let (mut rng, lattice, mut positions) = (seeded(seed), Lattice::new(Some(&cell)), Vec::new());
        while positions.len() < 2 * pairs {
            let first = combine(rng.random(), &cell.vectors());
            let both = [first, add(first, of_length(&mut rng, 2.2))];
            if both.iter().all(|&point| is_clear(&lattice, point, positions.iter())) {
                positions.extend(both);
            }
        }
        let charges: Vec<f64> = random_charges(&mut rng, pairs).iter().flat_map(|&charge| [charge, -charge]).collect();
        Self::at(&mut rng, positions, Some(cell)).with_charges(&charges)
    }

    /// Any number of atoms in a cube, made in linear time: a shaken cubic crystal, in random order, bonded along rows.
    pub fn bulk(seed: u64, atoms: usize) -> Self {
        let (mut rng, side) = (seeded(seed), (atoms as f64).cbrt().ceil() as usize);
        let mut atom_at: Vec<usize> = (0..atoms).collect();
        atom_at.shuffle(&mut rng);
        let mut positions = vec![[0.0; 3]; atoms];
        for (site, &atom) in atom_at.iter().enumerate() {
            let corner = [site % side, site / side % side, site / side / side].map(|index| 3.0 * index as f64);
            positions[atom] = add(corner, in_ball(&mut rng, 0.5));
        }
        let chains = atom_at.chunks(side).flat_map(|row| row.chunks_exact(3));
        let topology = random_atoms(&mut rng, atoms)
            .exclusions(chains.clone().map(|chain| [chain[0], chain[1]]))
            .one_four(chains.map(|chain| one_four([chain[0], chain[2]])));
        Self::new(topology, positions, Some(cube(3.0 * side as f64)))
    }

    /// Atoms at 0, at L and just below each, in a cube so wide that f32 would wrap the last to L.
    pub fn on_faces(seed: u64) -> Self {
        const EDGE: f64 = 2892.0;
        let faces = [0.0, EDGE, -2.6e-5, EDGE - 2.6e-5, -1e-300, -EDGE];
        let mut positions = vec![[-2.6e-5; 3]];
        for axis in 0..3 {
            for (index, face) in faces.into_iter().enumerate() {
                let mut position = [face; 3];
                position[axis] = 2.5 * (index + 1) as f64;
                positions.push(position);
            }
        }
        Self::at(&mut seeded(seed), positions, Some(cube(EDGE)))
    }

    /// A periodic and an open system of ordinary size.
    pub fn both_kinds(seed: u64) -> [Self; 2] {
        [Self::fluid(seed, 200, triclinic()), Self::droplet(seed, 150, None)]
    }

    /// The usual settings for its kind.
    pub fn settings(&self) -> Settings {
        if self.cell.is_some() { ewald(CUTOFF) } else { Settings::new(CUTOFF) }
    }

    pub fn atoms(&self) -> usize {
        self.positions.len()
    }

    pub fn moved(&self, mut to: impl FnMut(usize, Vector) -> Vector) -> Self {
        let positions = self.positions.iter().enumerate().map(|(atom, &position)| to(atom, position)).collect();
        Self { positions, ..self.clone() }
    }

    /// Moves each atom by `length`, if it finds a direction that keeps its distance from the others.
    pub fn shaken(&self, rng: &mut SmallRng, length: f64) -> Self {
        let (lattice, mut positions) = (Lattice::new(self.cell.as_ref()), self.positions.clone());
        for atom in 0..positions.len() {
            let others = || positions[..atom].iter().chain(&positions[atom + 1..]);
            let mut points = (0..20).map(|_| add(positions[atom], of_length(rng, length)));
            positions[atom] = points.find(|&point| is_clear(&lattice, point, others())).unwrap_or(positions[atom]);
        }
        Self { positions, ..self.clone() }
    }

    /// Moves each atom by up to `most` of each cell vector.
    pub fn rewrapped(&self, rng: &mut SmallRng, most: i32) -> Self {
        let rows = self.cell.map_or([[0.0; 3]; 3], |cell| cell.vectors());
        self.moved(|_, at| add(at, combine([(); 3].map(|()| f64::from(rng.random_range(-most..=most))), &rows)))
    }

    /// All its atoms moved by −2 of each cell vector, all by 1,000, and each by up to 1,000 on its own.
    pub fn in_other_cells(&self) -> [Self; 3] {
        let rows = self.cell.unwrap().vectors();
        let by = |cells: f64| self.moved(|_, at| add(at, combine([cells; 3], &rows)));
        [by(-2.0), by(1000.0), self.rewrapped(&mut seeded(3), 1000)]
    }

    /// Maps the atoms and the cell alike.
    pub fn transformed(&self, matrix: &Matrix) -> Self {
        let cell = self.cell.map(|cell| Cell::new(cell.vectors().map(|row| combine(row, matrix))).unwrap());
        Self { cell, ..self.moved(|_, position| combine(position, matrix)) }
    }

    /// Puts the atoms on the integer lattice, where even the closest pairs lose nothing to it.
    pub fn snapped(&self) -> Self {
        self.moved(|_, position| position.map(snap))
    }

    /// Gives each atom its new index.
    pub fn renumbered(&self, new_index: &[usize]) -> Self {
        let mut old_index = vec![0; self.atoms()];
        new_index.iter().enumerate().for_each(|(old, &new)| old_index[new] = old);
        self.only(&old_index)
    }

    /// These atoms alone, in this order.
    pub fn only(&self, atoms: &[usize]) -> Self {
        let (old, mut new_index) = (&self.topology, vec![None; self.atoms()]);
        atoms.iter().enumerate().for_each(|(new, &old)| new_index[old] = Some(new));
        let pair = |[i, j]: [usize; 2]| Some([new_index[i]?, new_index[j]?]);
        let scaled = |one: &OneFour| Some(OneFour::new(pair(one.atoms)?, one.coulomb_scale, one.lj));
        let types: Vec<usize> = atoms.iter().map(|&atom| old.lj_types()[atom]).collect();
        let topology = Topology::builder(atoms.iter().map(|&atom| old.charges()[atom]).collect::<Vec<_>>())
            .lennard_jones(types, old.lj_table().clone())
            .exclusions(old.exclusions().iter().copied().filter_map(pair))
            .one_four(old.one_four().iter().filter_map(scaled));
        Self::new(topology, atoms.iter().map(|&atom| self.positions[atom]).collect::<Vec<_>>(), self.cell)
    }

    pub fn with_charges(&self, charges: &[f64]) -> Self {
        let topology = Topology::builder(charges)
            .lennard_jones(self.topology.lj_types(), self.topology.lj_table().clone())
            .exclusions(self.topology.exclusions().iter().copied())
            .one_four(self.topology.one_four().iter().copied())
            .fixed(self.topology.fixed().iter().copied());
        let types = self.topology.lj_table().types();
        let pairs = (0..types).flat_map(|a| (a..types).map(move |b| [a, b]));
        let tables = pairs.filter_map(|pair| Some((pair, self.topology.tabulated(pair)?.clone())));
        let topology = tables.fold(topology, |topology, (pair, table)| topology.tabulated(pair, table));
        Self::new(topology, self.positions.clone(), self.cell)
    }
}
