//! Takes the groups through the frames.

use anyhow::Result;
use molkern::io::{Run, Selection, Snapshot};
use serde_json::json;

use super::matrix::Matrix;
use super::residues::Residues;
use super::solver::Solver;
use super::{Options, files, json, table};
use crate::console;
use crate::energy::planner::Planner;
use crate::members::{self, Members};
use crate::output::{self, Outputs};
use crate::report::Report;

/// The name of the atoms that are in no group.
const REST: &str = "rest";

pub struct Groups<'a> {
    options: &'a Options,
    run: &'a Run,
    members: Vec<Members<'a>>,
    /// `None` before the first frame.
    plans: Option<Plans>,
    /// It has a last group for the rest, in case any frame has one.
    pairs: Matrix,
    has_rest: bool,
    /// The sums over the frames of each group's net charge, and of the rest's.
    charges: Vec<f64>,
    /// Whether a group that moves has been seen to take part of a residue.
    has_cut_residue: bool,
    residues: Option<(Residues<'a>, Matrix)>,
}

struct Plans {
    /// The atoms of each group, and then those of the rest if there are any.
    groups: Vec<Vec<usize>>,
    /// The net charge of each.
    charges: Vec<f64>,
    solver: Solver,
}

impl<'a> Groups<'a> {
    /// `None` if there is no `--group`.
    pub fn new(
        options: &'a Options,
        selections: &'a [Selection],
        run: &'a Run,
        outputs: &Outputs,
    ) -> Result<Option<Self>> {
        if selections.is_empty() {
            return Ok(None);
        }
        let members = selections.iter().map(|group| Members::new("--group", group, run)).collect::<Result<_>>()?;
        let has_csv = outputs.own.iter().any(|path| output::extension(path) == "csv");
        let needs_frames = has_csv || outputs.has_json() || options.time_plot.is_some();
        let residues = options.per_residue.then(|| Residues::of(run.atoms())).transpose()?.map(|residues| {
            let folder = needs_frames.then(|| outputs.spool_folder());
            let matrix = Matrix::rectangular(options.group.clone(), residues.labels(), folder);
            (residues, matrix)
        });
        let pairs = Matrix::of_pairs([&options.group[..], &[REST.into()]].concat(), outputs.spool_folder());
        let charges = vec![0.0; selections.len() + 1];
        Ok(Some(Self {
            options,
            run,
            members,
            plans: None,
            pairs,
            has_rest: false,
            charges,
            has_cut_residue: false,
            residues,
        }))
    }

    pub fn add(&mut self, frame: &Snapshot, planner: &Planner, is_refined: bool) -> Result<()> {
        self.members.iter_mut().try_for_each(|members| members.advance(frame))?;
        let is_current = |plans: &Plans| {
            !is_refined && self.members.iter().zip(&plans.groups).all(|(members, group)| members.current == *group)
        };
        let plans = self.plans.take().filter(is_current);
        let plans = plans.map_or_else(|| self.plan(frame.index, planner), Ok)?;
        let plans = self.plans.insert(plans);
        self.charges.iter_mut().zip(&plans.charges).for_each(|(sum, charge)| *sum += charge);

        let solver = &mut plans.solver;
        solver.solve(frame).map_err(|error| planner.input.locate(frame.index, error))?;
        self.pairs.add(frame.index, |entry| solver.between_groups(entry.row, entry.column))?;
        if let Some((_, matrix)) = &mut self.residues {
            matrix.add(frame.index, |entry| solver.with_residue(entry.row, entry.column))?;
        }
        Ok(())
    }

    fn plan(&mut self, frame: usize, planner: &Planner) -> Result<Plans> {
        let owners = members::owners(&self.members, self.run.atoms(), frame)?;
        if !self.has_cut_residue
            && let Some(notice) = self.cut_residue(&owners, frame)
        {
            console::notice(notice);
            self.has_cut_residue = true;
        }
        let mut groups: Vec<_> = self.members.iter().map(|members| members.current.clone()).collect();
        let residues = self.residues.as_mut().map(|(residues, matrix)| {
            for entry in &mut matrix.entries {
                entry.is_internal |= residues.members[entry.column].iter().any(|&atom| owners[atom] == Some(entry.row));
            }
            residues.members.as_slice()
        });
        let rest: Vec<_> = (0..owners.len()).filter(|&atom| owners[atom].is_none()).collect();
        if !rest.is_empty() {
            self.has_rest = true;
            groups.push(rest);
        }
        let of_atoms = planner.input.topology.charges();
        let charges = groups.iter().map(|atoms| atoms.iter().map(|&atom| of_atoms[atom]).sum()).collect();
        let solver = Solver::new(planner, &groups, residues).map_err(|error| planner.input.locate(frame, error))?;
        Ok(Plans { groups, charges, solver })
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

    /// Adds the results to the report, and stages the files that hold them.
    pub fn finish(self, report: &mut Report, outputs: &mut Outputs) -> Result<()> {
        let Self { options, run, members, mut pairs, has_rest, charges, residues, .. } = self;
        let mut sizes = members.iter().map(|members| members.finish(pairs.frames.len())).collect::<Result<Vec<_>>>()?;
        if has_rest {
            sizes.push(run.atoms().len() as f64 - sizes.iter().sum::<f64>());
        } else {
            pairs.remove_last_group();
        }
        report.json["settings"]["groups"] = json!(options.group);
        report.json["settings"]["per_residue"] = json!(options.per_residue);
        table::add_pairs(report, &pairs, &sizes, &charges)?;
        if let Some((residues, matrix)) = &residues {
            table::add_residues(report, matrix, options.strongest);
            report.json["residues"] = residues.to_json();
        }
        let (matrix, residues_shown) = residues.as_ref().map_or((&pairs, None), |(list, matrix)| (matrix, Some(list)));
        files::stage(options, outputs, matrix, residues_shown)?;
        json::add_to(report, pairs, residues.map(|(_, matrix)| matrix));
        Ok(())
    }
}
