//! The groups' energies over all frames.

use anyhow::Result;
use molkern::io::{Run, Selection};

use super::matrix::{Entry, Matrix};
use super::pass::{Cast, Outcome};
use super::residues::Residues;
use super::{Options, files, heat_map, json, table};
use crate::members::Members;
use crate::output::{self, Outputs};
use crate::report::Report;
use crate::room;

/// The name of the atoms that are in no group.
const REST: &str = "rest";

pub struct Groups<'a> {
    options: &'a Options,
    run: &'a Run,
    members: Vec<Members<'a>>,
    /// It has a last group for the rest, in case any frame has one.
    pairs: Matrix,
    has_rest: bool,
    /// The sums over the frames of each group's net charge, and of the rest's.
    charges: Vec<f64>,
    residues: Option<(Residues<'a>, Matrix)>,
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
        let writes = |extension| outputs.own.iter().any(|path| output::extension(path) == extension);
        let needs_frames = writes("csv") || outputs.has_json() || options.time_plot.is_some();
        let residues = options.per_residue.then(|| Residues::of(run.atoms())).transpose()?;
        let (groups, columns) = (selections.len(), residues.as_ref().map(|residues| residues.members.len()));
        if writes("svg") {
            heat_map::check_size(groups, columns.map_or(groups, |all| all.min(groups * options.strongest)))?;
        }
        room::check((groups * columns.unwrap_or(0) * size_of::<Entry>()) as f64, "--per-residue with so many groups")?;
        let residues = residues.map(|residues| {
            let folder = needs_frames.then(|| outputs.spool_folder());
            let matrix = Matrix::rectangular(options.group.clone(), residues.labels(), folder);
            (residues, matrix)
        });
        let pairs = Matrix::of_pairs([&options.group[..], &[REST.into()]].concat(), outputs.spool_folder());
        let charges = vec![0.0; selections.len() + 1];
        Ok(Some(Self { options, run, members, pairs, has_rest: false, charges, residues }))
    }

    pub fn cast(&self) -> Cast<'a> {
        let residues = self.residues.as_ref().map(|(residues, _)| residues.members.clone());
        Cast { run: self.run, members: self.members.clone(), residues }
    }

    pub fn add(&mut self, frame: usize, Outcome { sizes, charges, energies, overlaps }: Outcome) -> Result<()> {
        self.has_rest |= sizes.len() > self.members.len();
        self.members.iter_mut().zip(sizes).for_each(|(members, size)| members.count(size));
        self.charges.iter_mut().zip(charges).for_each(|(sum, charge)| *sum += charge);
        self.pairs.add(frame, |entry| energies.between_groups(entry.row, entry.column))?;
        let Some((_, matrix)) = &mut self.residues else { return Ok(()) };
        for [group, residue] in overlaps {
            matrix.entries[group * matrix.columns.len() + residue].is_internal = true;
        }
        matrix.add(frame, |entry| energies.with_residue(entry.row, entry.column))
    }

    /// Adds the results to the report, and stages the files that hold them.
    pub fn finish(self, report: &mut Report, outputs: &mut Outputs) -> Result<()> {
        let Self { options, run, members, mut pairs, has_rest, charges, residues } = self;
        let mut sizes = members.iter().map(|members| members.finish(pairs.frames.len())).collect::<Result<Vec<_>>>()?;
        if has_rest {
            sizes.push(run.atoms().len() as f64 - sizes.iter().sum::<f64>());
        } else {
            pairs.remove_last_group();
        }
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
