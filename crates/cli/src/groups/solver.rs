//! One plan for both matrices, so that each group costs one PME solve a frame.

use molkern::io::Frame;
use molkern::{GroupEnergies, Result};
use serde::{Deserialize, Serialize};

use crate::energy::planner::Planner;

pub struct Solver {
    plan: GroupEnergies,
    /// With residues, each column holds the atoms that one residue and one group share: these are their places.
    pieces: Option<Vec<[usize; 2]>>,
    groups: usize,
    residues: usize,
}

/// The Lennard-Jones and the electrostatic energy of each group with each group, and with each residue.
#[derive(Serialize, Deserialize)]
pub struct Energies {
    pairs: Vec<Vec<[f64; 2]>>,
    residues: Vec<Vec<[f64; 2]>>,
}

impl Solver {
    /// Both the groups and any residues hold every atom once.
    pub fn new(planner: &Planner, groups: &[Vec<usize>], residues: Option<&[Vec<usize>]>) -> Result<Self> {
        let mut group_of = vec![0; planner.input.topology.atoms()];
        groups.iter().enumerate().for_each(|(group, atoms)| atoms.iter().for_each(|&atom| group_of[atom] = group));
        let (mut pieces, mut cut) = (Vec::new(), Vec::new());
        for (residue, atoms) in residues.into_iter().flatten().enumerate() {
            for run in atoms.chunk_by(|&a, &b| group_of[a] == group_of[b]) {
                pieces.push([residue, group_of[run[0]]]);
                cut.push(run);
            }
        }
        let columns = if residues.is_some() { cut } else { groups.iter().map(Vec::as_slice).collect() };
        let plan = planner.plan(|device, topology, cell, settings| {
            device.plan_group_energies(topology, cell, settings, groups, &columns)
        })?;
        Ok(Self {
            plan,
            pieces: residues.map(|_| pieces),
            groups: groups.len(),
            residues: residues.map_or(0, <[_]>::len),
        })
    }

    pub fn solve(&mut self, frame: &Frame) -> Result<Energies> {
        let zeros = |columns: usize| vec![vec![[0.0; 2]; columns]; self.groups];
        let mut solved = Energies { pairs: zeros(self.groups), residues: zeros(self.residues) };
        let matrix = self.plan.compute(&frame.positions, frame.cell.as_ref())?;
        for (row, (pairs, residues)) in solved.pairs.iter_mut().zip(&mut solved.residues).enumerate() {
            let energies = (row * matrix.columns..).map(|at| [matrix.lj[at], matrix.electrostatic[at]]);
            let Some(pieces) = &self.pieces else {
                pairs.iter_mut().zip(energies).for_each(|(pair, energies)| *pair = energies);
                continue;
            };
            for (&[residue, group], [lj, electrostatic]) in pieces.iter().zip(energies) {
                for sum in [&mut pairs[group], &mut residues[residue]] {
                    *sum = [sum[0] + lj, sum[1] + electrostatic];
                }
            }
        }
        Ok(solved)
    }
}

impl Energies {
    /// It is zero for a group past the last, as the rest is in a frame that has none.
    pub fn between_groups(&self, a: usize, b: usize) -> [f64; 2] {
        if a.max(b) >= self.pairs.len() {
            return [0.0; 2];
        }
        [0, 1].map(|term| 0.5 * (self.pairs[a][b][term] + self.pairs[b][a][term]))
    }

    pub fn with_residue(&self, group: usize, residue: usize) -> [f64; 2] {
        self.residues[group][residue]
    }
}
