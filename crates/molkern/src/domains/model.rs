//! What all parts of a decomposed evaluation have in common.

use std::sync::Arc;

use molkern_core::Part;
use molkern_core::alchemy::totals::{HostTerms, Sources, place};
use molkern_core::alchemy::{Partitions, State};
use molkern_core::backend::RawTotals;
use molkern_core::lattice::Images;
use molkern_core::nonbonded::tail::Tail;
use molkern_core::pme::{ChargeTerms, PmeSpec, units_per_charge};

use super::Subtotals;
use crate::alchemy::foreign_states;
use crate::{
    AlchemicalTotals, Alchemy, Cell, Error, Precision, ResolvedSettings, Result, Settings, Topology, Totals, Want,
};

/// A periodic system and its settings, from which every part is planned. It holds nothing on a device, and clones are
/// cheap.
#[derive(Clone)]
pub struct Model(pub(super) Arc<Whole>);

pub(super) struct Whole {
    pub topology: Arc<Topology>,
    pub settings: ResolvedSettings,
    /// The cell that the settings were resolved for.
    pub cell: Cell,
    /// Those of the PME density.
    pub units_per_charge: f32,
    terms: Terms,
}

/// What needs no device, and is added once to the sum of all parts.
enum Terms {
    Plain(Option<Tail>, Option<ChargeTerms>),
    Alchemical(Arc<Partitions>, HostTerms),
}

impl Model {
    /// Checks the settings. α and the grid are derived for `cell`, as in [`Device::plan_energy`](crate::Device::plan_energy).
    pub fn new(topology: impl Into<Arc<Topology>>, cell: &Cell, settings: &Settings) -> Result<Self> {
        let (topology, settings) = (topology.into(), settings.resolve(Some(cell))?);
        let tail = settings.tail_correction.then(|| Tail::new(&topology, &settings));
        let terms = Terms::Plain(tail, PmeSpec::of(&settings).map(|spec| ChargeTerms::new(&spec, topology.charges())));
        Ok(Self::with_terms(topology, cell, settings, terms))
    }

    /// The same along an alchemical path.
    pub fn with_alchemy(
        topology: impl Into<Arc<Topology>>,
        cell: &Cell,
        settings: &Settings,
        alchemy: &Alchemy,
    ) -> Result<Self> {
        let (topology, settings) = (topology.into(), settings.resolve(Some(cell))?);
        let partitions = alchemy.resolve(&topology)?;
        let host = HostTerms::new(&topology, &settings, &partitions);
        Ok(Self::with_terms(topology, cell, settings, Terms::Alchemical(Arc::new(partitions), host)))
    }

    fn with_terms(topology: Arc<Topology>, cell: &Cell, settings: ResolvedSettings, terms: Terms) -> Self {
        let largest = topology.charges().iter().fold(0.0f64, |largest, charge| largest.max(charge.abs()));
        let units_per_charge = units_per_charge(&[largest as f32]);
        Self(Arc::new(Whole { topology, settings, cell: *cell, units_per_charge, terms }))
    }

    /// Every value that the parts use, α and the grid among them.
    pub fn settings(&self) -> &ResolvedSettings {
        &self.0.settings
    }

    /// Describes one evaluation.
    pub fn step(&self, cell: &Cell, want: Want) -> Result<Step> {
        if self.partitions().is_some() {
            return Err(Error::invalid("step", "the model is alchemical, so it needs a lambda; use `step_at`"));
        }
        self.step_with(cell, want, 0.0, [State::default()].into())
    }

    /// The same for an alchemical model, at a λ and with the energy at up to 4,096 `foreign` ones.
    pub fn step_at(&self, cell: &Cell, want: Want, lambda: f64, foreign: &[f64]) -> Result<Step> {
        let partitions = self.partitions().ok_or_else(|| Error::invalid("lambda", "the model is not alchemical"))?;
        let states = [partitions.state("lambda", lambda)?].into_iter().chain(foreign_states(partitions, foreign)?);
        self.step_with(cell, want, lambda, states.collect())
    }

    fn step_with(&self, cell: &Cell, want: Want, lambda: f64, states: Arc<[State]>) -> Result<Step> {
        Images::new(Some(cell)).check_cutoff(self.settings().cutoff)?;
        Ok(Step { model: self.clone(), cell: *cell, want, lambda, states })
    }

    pub(super) fn partitions(&self) -> Option<&Arc<Partitions>> {
        if let Terms::Alchemical(partitions, _) = &self.0.terms { Some(partitions) } else { None }
    }

    /// Those of some atoms, in their order.
    pub(super) fn partitions_of(&self, atoms: &[usize]) -> Option<Arc<Partitions>> {
        let Partitions { ref labels, present, decouple, schedule } = **self.partitions()?;
        Some(Arc::new(Partitions {
            labels: atoms.iter().map(|&atom| labels[atom]).collect(),
            present,
            decouple,
            schedule,
        }))
    }

    pub(super) fn pme(&self) -> Result<PmeSpec> {
        let spec = PmeSpec::of(self.settings());
        spec.ok_or_else(|| Error::invalid("reaction field", "it replaces PME, so there is none to plan"))
    }

    /// Sorts some atoms, each with its place among them. It fails on one that is out of range or repeated.
    pub(super) fn index(&self, name: &'static str, atoms: &[usize]) -> Result<Vec<(usize, usize)>> {
        let (mut sorted, count): (Vec<_>, _) = (atoms.iter().copied().zip(0..).collect(), self.0.topology.atoms());
        sorted.sort();
        if let Some((atom, _)) = sorted.last().filter(|last| last.0 >= count) {
            return Err(Error::invalid(name, format!("atom index {atom} is out of range for {count} atoms")));
        }
        match sorted.windows(2).find(|two| two[0].0 == two[1].0) {
            Some(two) => Err(Error::invalid(name, format!("atom index {} is given twice", two[0].0))),
            None => Ok(sorted),
        }
    }

    pub(super) fn check_step(&self, step: &Step) -> Result<()> {
        if Arc::ptr_eq(&self.0, &step.model.0) { Ok(()) } else { Err(Error::invalid("step", "it is of another model")) }
    }
}

/// The cell, the results wanted and any λ of one evaluation. All its parts, on all ranks, must get equal steps.
#[derive(Clone)]
pub struct Step {
    pub(super) model: Model,
    pub(super) cell: Cell,
    pub(super) want: Want,
    pub(super) lambda: f64,
    /// That of `lambda`, then the foreign ones.
    pub(super) states: Arc<[State]>,
}

impl Step {
    /// Zeros, for the parts to add to.
    pub fn subtotals(&self) -> Subtotals {
        Subtotals::new(self.tallies())
    }

    /// Turns the sum of all parts on all ranks into the energy and the virial.
    ///
    /// Call it even for forces alone: it fails if they were too large to sum.
    pub fn totals(&self, subtotals: &Subtotals) -> Result<Totals> {
        let Terms::Plain(tail, charge_terms) = &self.model.0.terms else {
            return Err(Error::invalid("step", "it is alchemical; use `alchemical_totals`"));
        };
        let (mut raw, part) = (subtotals.round(self.tallies())?, self.want.part());
        tail.iter().filter(|_| part != Part::Slow).for_each(|tail| tail.add_to(&self.cell, &mut raw));
        charge_terms.iter().filter(|_| part != Part::Fast).for_each(|terms| terms.add_to(&self.cell, &mut raw));
        Ok(self.select(&raw))
    }

    /// The same for a step from [`Model::step_at`].
    pub fn alchemical_totals(&self, subtotals: &Subtotals) -> Result<AlchemicalTotals> {
        let Terms::Alchemical(partitions, host) = &self.model.0.terms else {
            return Err(Error::invalid("step", "it is not alchemical; use `totals`"));
        };
        let (raw, cell, part) = (subtotals.round(self.tallies())?, Some(&self.cell), self.want.part());
        let sources = Sources { plain: self.select(&raw), tallies: &raw.tallies, host, cell, part };
        Ok(sources.combine(partitions, self.lambda, &self.states))
    }

    fn select(&self, raw: &RawTotals) -> Totals {
        Totals::select(self.want, raw.energy, raw.virial, self.model.settings().precision == Precision::Exact)
    }

    pub(super) fn tallies(&self) -> usize {
        self.model.partitions().map_or(0, |_| place::lj(self.states.len()))
    }

    /// How many PME grids it solves.
    pub(super) fn layers(&self) -> usize {
        match self.model.partitions() {
            _ if self.want.part() == Part::Fast => 0,
            Some(partitions) => partitions.layers(&self.states[0], self.want.has_totals()).len(),
            None => 1,
        }
    }
}
