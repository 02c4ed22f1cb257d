//! The checks of explicit pairs. They have the same bits in both precisions.

use std::sync::{Arc, OnceLock};

use molkern::{Boundary, Device, NeighborSettings, NeighborSystem, Pairs, Precision, Result};
use molkern_core::vector::{Matrix, Vector, combine};
use molkern_cpu::reference::Reference;
use rayon::prelude::*;

use crate::checks::{Checks, Finding, attempt};
use crate::oracle::{compare_pairs, explicit_pairs};
use crate::random::Random;
use crate::{Algorithm, Digest};

/// A left-handed cell of about unit volume, far from reduced.
const SHAPE: Matrix = [[0.9, 0.1, 0.0], [1.5, 0.2, -1.0], [-0.2, -1.1, 0.3]];

/// For each frame, its pairs and where each member's start.
type Lists = Vec<(Pairs, Vec<usize>)>;

struct System {
    name: &'static str,
    settings: NeighborSettings,
    members: Vec<NeighborSystem>,
    exclusions: Vec<[usize; 2]>,
    frames: Vec<Vec<Vector>>,
}

impl System {
    /// Each member has a number of atoms, the scale of its cell and its periodicity. Atoms lie in and around the cell.
    fn gases(name: &'static str, settings: NeighborSettings, given: &[(usize, f64, [bool; 3])]) -> Result<Self> {
        let (mut random, mut members, mut positions) = (Random::new(given.len() as u64), Vec::new(), Vec::new());
        for &(atoms, scale, periodic) in given {
            let rows = SHAPE.map(|row| row.map(|v| v * scale));
            members.push(NeighborSystem::new(atoms, Boundary::new(rows, periodic)?));
            let spread = periodic.map(|periodic| if periodic { 2.5 } else { 0.5 });
            positions.extend((0..atoms).map(|_| combine(spread.map(|most| random.between(-most, most)), &rows)));
        }
        Ok(Self { name, settings, members, exclusions: Vec::new(), frames: vec![positions] })
    }

    /// Adds a frame that differs from the first by up to this much in each coordinate.
    fn shaken(mut self, most: f64) -> Self {
        let mut random = Random::new(self.frames.len() as u64);
        self.frames.push(self.frames[0].iter().map(|&at| random.near(at, most)).collect());
        self
    }

    fn excluding_neighbours_in_index(self) -> Self {
        let exclusions = (3..self.frames[0].len()).flat_map(|atom| [[atom, atom - 1], [atom - 3, atom]]).collect();
        Self { exclusions, ..self }
    }

    fn run(&self, device: &Device) -> Result<Lists> {
        let mut search = device.plan_neighbors(&self.settings)?;
        search.set_exclusions(self.frames[0].len(), self.exclusions.iter().copied())?;
        let list = |positions| {
            let found = search.compute_batch(positions, &self.members)?;
            Ok((found.download()?, found.system_starts().to_vec()))
        };
        self.frames.iter().map(list).collect()
    }
}

fn all_outputs(cutoff: f64) -> NeighborSettings {
    NeighborSettings::new(cutoff).distances(true).vectors(true)
}

fn small_systems() -> Result<Vec<System>> {
    let liquid = System::gases("pairs_liquid", all_outputs(4.0).skin(1.0), &[(300, 15.0, [true; 3])])?;
    let members = [
        (1, 1.5, [true; 3]),
        (0, 9.0, [true; 3]),
        (7, 3.0, [true; 3]),
        (40, 8.0, [true, false, true]),
        (20, 4.0, [false, true, false]),
        (50, 9.0, [false; 3]),
    ];
    let mut batch = System::gases("pairs_batch", all_outputs(4.5).full(true), &members)?;
    batch.frames[0][100] = [1e6, -3e5, 40.0];
    Ok([liquid.shaken(0.28).shaken(1.0), batch].map(System::excluding_neighbours_in_index).into())
}

fn large_systems() -> Result<Vec<System>> {
    let liquid = System::gases("pairs_large", all_outputs(4.0).skin(1.0), &[(100_000, 100.0, [true; 3])])?;
    let members: Vec<_> = (0..512).map(|n| (192, 12.0 + f64::from(n % 7), [true, true, n % 5 != 0])).collect();
    let batch = System::gases("pairs_large_batch", NeighborSettings::new(5.0).full(true), &members)?;
    Ok(vec![liquid.shaken(0.28).excluding_neighbours_in_index(), batch])
}

/// Systems, each with the lists that every backend must give.
type Expected = Vec<(System, Lists)>;

fn expect(systems: Vec<System>, device: &Device) -> Result<Expected> {
    systems.into_par_iter().map(|system| system.run(device).map(|lists| (system, lists))).collect()
}

struct Neighbors {
    small: Expected,
    /// Computed when the first GPU needs it.
    large: OnceLock<Result<Expected, String>>,
}

pub fn prepare() -> Result<Box<dyn Algorithm>> {
    let reference = Device::from_backend(crate::REFERENCE, Arc::new(Reference));
    Ok(Box::new(Neighbors { small: expect(small_systems()?, &reference)?, large: OnceLock::new() }))
}

impl Algorithm for Neighbors {
    fn check_reference(&self, checks: &mut Checks) {
        for (System { name, settings, members, exclusions, frames }, lists) in &self.small {
            checks.about(name, Precision::Exact);
            let oracle = |positions: &Vec<Vector>| explicit_pairs(positions, members, exclusions, settings);
            checks.add("oracle", &[], || same_lists(lists, &frames.iter().map(oracle).collect()));
        }
    }

    fn check_device(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        check_lists(&self.small, device, precision, checks);
    }

    fn check_large(&self, device: &Device, precision: Precision, cpu: &Device, checks: &mut Checks) {
        match self.large.get_or_init(|| attempt(|| expect(large_systems()?, cpu))) {
            Ok(large) => check_lists(large, device, precision, checks),
            Err(reason) => {
                checks.about("pairs_large", precision);
                checks.add("list", &[], || Err(format!("the CPU gave nothing to compare with: {reason}")));
            }
        }
    }

    fn digests(&self) -> Vec<Digest> {
        let digest = |(system, lists): &(System, Lists)| {
            let values = lists.iter().flat_map(|(Pairs { indices, shifts, distances, vectors, .. }, _)| {
                let indices = indices.as_flattened().iter().map(|&index| f64::from(index));
                let shifts = shifts.iter().flatten().flatten().map(|&multiple| f64::from(multiple));
                indices
                    .chain(shifts)
                    .chain(distances.iter().flatten().chain(vectors.iter().flatten().flatten()).copied())
            });
            Digest::new(system.name, values)
        };
        self.small.iter().map(digest).collect()
    }
}

fn check_lists(expected: &Expected, device: &Device, precision: Precision, checks: &mut Checks) {
    for (system, expected) in expected {
        checks.about(system.name, precision);
        checks.add("list", &[], || same_lists(&attempt(|| system.run(device))?, expected));
    }
}

fn same_lists(got: &Lists, expected: &Lists) -> Finding {
    for (frame, ((pairs, starts), (right_pairs, right_starts))) in got.iter().zip(expected).enumerate() {
        compare_pairs(pairs, right_pairs).map_err(|difference| format!("frame {frame}, {difference}"))?;
        if starts != right_starts {
            return Err(format!("frame {frame}, the pairs are right, but not where each system's are said to start"));
        }
    }
    let count: usize = expected.iter().map(|(pairs, _)| pairs.indices.len()).sum();
    Ok(format!("the same {count} pairs, in order and in every bit"))
}
