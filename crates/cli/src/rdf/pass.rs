//! One pass over the frames, for all the RDFs.

use anyhow::{Context, Result, bail};
use molkern::io::{Run, Snapshot};
use molkern::{Device, Rdf, RdfBins, RdfPairs};

use super::curve::{Curve, Side};
use super::pairing::{Exclude, Pairing};
use crate::members::Members;
use crate::stream::{Progress, Stream};
use crate::{console, input};

/// One RDF in the making.
struct Tally {
    /// The places of its selections.
    sides: [usize; 2],
    plan: Rdf,
    /// The latest frame's pairs, if they hold for every frame that has the run's atoms.
    settled: Option<RdfPairs>,
}

pub struct Pass<'a> {
    run: &'a Run,
    members: Vec<Members<'a>>,
    tallies: Vec<Tally>,
    /// The kind of group, and the group of each of the run's atoms.
    exclude: Option<(Exclude, Vec<usize>)>,
    /// The range, until a frame has been too small for it.
    unnoticed_range: Option<f64>,
}

impl<'a> Pass<'a> {
    pub fn new(
        device: &Device,
        run: &'a Run,
        pairing: &'a Pairing,
        exclude: Option<Exclude>,
        bins: &RdfBins,
    ) -> Result<Self> {
        let members = pairing.selections.iter().map(|(option, selection)| Members::new(option, selection, run));
        let members = members.collect::<Result<_>>()?;
        if exclude == Some(Exclude::Molecule) && run.atoms().iter().any(|atom| atom.molecule_is_guessed) {
            console::notice("--exclude: the files have no bonds, so molecules are guessed from residues and chains");
        }
        let exclude = exclude.map(|kind| kind.groups(run.atoms()).map(|groups| (kind, groups))).transpose()?;
        let tally = |&sides: &[usize; 2]| Ok(Tally { sides, plan: device.plan_rdf(bins)?, settled: None });
        let tallies = pairing.pairs.iter().map(tally).collect::<Result<_>>()?;
        Ok(Self { run, members, tallies, exclude, unnoticed_range: bins.edges().last().copied() })
    }

    pub fn run(mut self, stream: Stream) -> Result<Vec<Curve>> {
        let periodic = stream.first().cell.is_some();
        let frames = stream.for_each(|frame, progress| self.add(frame, progress))?;
        let side = |members: &Members| Ok(Side { text: members.selection.to_string(), atoms: members.finish(frames)? });
        let sides = self.members.iter().map(side).collect::<Result<Vec<_>>>()?;
        let curve = |mut tally: Tally| {
            let [a, b] = tally.sides.map(|side| sides[side].clone());
            let name = format!("`{}` and `{}`", a.text, b.text);
            tally.plan.result().and_then(|result| Curve::new(a, b, &result, periodic)).context(name)
        };
        self.tallies.into_iter().map(curve).collect()
    }

    fn add(&mut self, frame: &Snapshot, progress: &Progress) -> Result<()> {
        self.check_range(frame, progress);
        self.members.iter_mut().try_for_each(|members| members.advance(frame))?;
        let own_groups = self.exclude.as_ref().zip(frame.atoms.as_ref()).map(|(exclude, own)| exclude.0.groups(own));
        let own_groups = own_groups.transpose().with_context(|| format!("frame {}", frame.index))?;
        let groups = own_groups.as_ref().or(self.exclude.as_ref().map(|exclude| &exclude.1));
        let locate = |error| input::locate(frame.atoms.as_deref().unwrap_or(self.run.atoms()), frame.index, error);

        for tally in &mut self.tallies {
            let [a, b] = tally.sides.map(|side| &self.members[side]);
            let is_settled = a.is_settled && b.is_settled;
            let pairs = match (tally.settled.take().filter(|_| is_settled), groups) {
                (Some(pairs), _) => pairs,
                (None, Some(groups)) => RdfPairs::excluding(&a.current, &b.current, groups)?,
                (None, None) => RdfPairs::new(&a.current, &b.current)?,
            };
            if is_settled && pairs.is_empty() && !self.run.may_relabel() {
                let reason = match &self.exclude {
                    Some((kind, _)) => format!("all their atoms are in one {}", kind.name()),
                    None => "they are the same single atom".into(),
                };
                bail!("`{}` and `{}` form no pair: {reason}", a.selection, b.selection);
            }
            tally.plan.add(&frame.positions, frame.cell.as_ref(), &pairs).map_err(locate)?;
            tally.settled = is_settled.then_some(pairs);
        }
        Ok(())
    }

    fn check_range(&mut self, frame: &Snapshot, progress: &Progress) {
        let Some((range, cell)) = self.unnoticed_range.zip(frame.cell) else { return };
        let half = cell.max_cutoff();
        if range > half * (1.0 + 1e-9) {
            progress.notice(format_args!(
                "the range passes half the cell's least width, {half:.2} Å in frame {}; beyond that only nearest \
                 images count, and g(r) is corrected for it",
                frame.index
            ));
            self.unnoticed_range = None;
        }
    }
}
