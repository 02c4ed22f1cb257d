//! Takes the groups through one device's frames.

use anyhow::Result;
use molkern::io::{Frame, Run};
use serde::{Deserialize, Serialize};

use super::solver::{Energies, Solver};
use crate::energy::planner::Planner;
use crate::members::{self, Members};
use crate::progress::Progress;

/// The groups, and the atoms of each residue if those are wanted.
#[derive(Clone)]
pub struct Cast<'a> {
    pub run: &'a Run,
    pub members: Vec<Members<'a>>,
    pub residues: Option<Vec<Vec<usize>>>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// The number of atoms in each group, and then in the rest if there is one.
    pub sizes: Vec<usize>,
    /// The net charge of each.
    pub charges: Vec<f64>,
    pub energies: Energies,
    /// Each group and residue that share atoms. It is empty unless the groups are new to the pass.
    pub overlaps: Vec<[usize; 2]>,
}

pub struct Pass<'a> {
    cast: Cast<'a>,
    plans: Option<Plans>,
}

struct Plans {
    /// The atoms of each group, and then those of the rest if there are any.
    groups: Vec<Vec<usize>>,
    charges: Vec<f64>,
    overlaps: Vec<[usize; 2]>,
    solver: Solver,
}

impl<'a> Pass<'a> {
    pub fn new(cast: Cast<'a>) -> Self {
        Self { cast, plans: None }
    }

    pub fn forget_plans(&mut self) {
        self.plans = None;
    }

    pub fn compute(&mut self, frame: &Frame, planner: &Planner, progress: &Progress) -> Result<Outcome> {
        let members = &mut self.cast.members;
        members.iter_mut().try_for_each(|members| members.advance(frame))?;
        let is_current =
            |plans: &Plans| members.iter().zip(&plans.groups).all(|(members, group)| members.current == *group);
        let plans = self.plans.take().filter(is_current);
        let plans = plans.map_or_else(|| self.cast.plan(frame.index, planner, progress), Ok)?;
        let plans = self.plans.insert(plans);
        Ok(Outcome {
            energies: plans.solver.solve(frame).map_err(|error| planner.input.locate(frame.index, error))?,
            sizes: plans.groups.iter().map(Vec::len).collect(),
            charges: plans.charges.clone(),
            overlaps: std::mem::take(&mut plans.overlaps),
        })
    }
}

impl Cast<'_> {
    fn plan(&self, frame: usize, planner: &Planner, progress: &Progress) -> Result<Plans> {
        let owners = &members::owners(&self.members, self.run.atoms(), frame)?;
        progress.once("cut residue", || self.cut_residue(owners, frame));
        let mut groups: Vec<_> = self.members.iter().map(|members| members.current.clone()).collect();
        let residues = self.residues.iter().flatten().enumerate();
        let mut overlaps: Vec<_> = residues
            .flat_map(|(residue, atoms)| atoms.iter().filter_map(move |&atom| Some([owners[atom]?, residue])))
            .collect();
        overlaps.dedup();
        let rest: Vec<_> = (0..owners.len()).filter(|&atom| owners[atom].is_none()).collect();
        if !rest.is_empty() {
            groups.push(rest);
        }
        let of_atoms = planner.input.topology.charges();
        let charges = groups.iter().map(|atoms| atoms.iter().map(|&atom| of_atoms[atom]).sum()).collect();
        let solver = Solver::new(planner, &groups, self.residues.as_deref());
        Ok(Plans { groups, charges, overlaps, solver: solver.map_err(|error| planner.input.locate(frame, error))? })
    }

    /// A selection by distance cuts neutral molecules into charged pieces, whose energies dwarf what was asked for.
    fn cut_residue(&self, owners: &[Option<usize>], frame: usize) -> Option<String> {
        let atoms = self.run.atoms();
        (1..atoms.len()).filter(|&at| owners[at] != owners[at - 1]).find_map(|at| {
            atoms[at].residue_index.filter(|&residue| atoms[at - 1].residue_index == Some(residue))?;
            let mut sides =
                [owners[at - 1], owners[at]].into_iter().flatten().map(|group| self.members[group].selection);
            let moving = sides.find(|selection| selection.is_dynamic())?;
            Some(format!(
                "in frame {frame}, --group `{moving}` cuts a residue in two, before {}; such pieces are charged, and \
                 `same residue as (…)` keeps residues whole",
                atoms[at]
            ))
        })
    }
}
