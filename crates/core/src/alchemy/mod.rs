//! Free energy by FEP and TI: which atoms appear and vanish, on what schedule, and what that does to each term.

pub mod listed;
pub mod pairs;
mod partitions;
mod schedule;
pub mod totals;

pub use partitions::{MAX_GRIDS, Pairing, Partitions};
pub use schedule::{Schedule, State, Weights};

use crate::settings::require;
use crate::{Error, Result, Topology};

/// The most foreign λ of one evaluation.
pub const MAX_FOREIGN: usize = 4096;

/// An alchemical transformation, as NAMD defines it. It is checked when a plan is made.
///
/// The appearing atoms have the progress p = λ, and the vanishing ones p = 1 − λ. The two never see each other. A
/// partition's electrostatics is weighted by e = max(0, (p − λₑ)/(1 − λₑ)). Its Lennard-Jones is v·U(r² + δ(1 − v)), with
/// v = min(1, p/λᵥ).
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Alchemy {
    atoms: [Vec<usize>; 2],
    decouple: bool,
    schedule: Schedule,
}

impl Alchemy {
    /// λₑ, unless it is set.
    #[doc(hidden)]
    pub const DEFAULT_ELECTROSTATIC_START: f64 = 0.5;
    /// λᵥ, unless it is set.
    #[doc(hidden)]
    pub const DEFAULT_LJ_END: f64 = 1.0;
    /// δ in Å², unless it is set.
    #[doc(hidden)]
    pub const DEFAULT_SOFT_CORE: f64 = 5.0;

    /// Starts with no perturbed atom.
    pub fn new() -> Self {
        let schedule = Schedule {
            electrostatic_start: Self::DEFAULT_ELECTROSTATIC_START,
            lj_end: Self::DEFAULT_LJ_END,
            soft_core: Self::DEFAULT_SOFT_CORE,
        };
        Self { atoms: Default::default(), decouple: false, schedule }
    }

    /// Adds atoms that are absent at λ = 0 and present at λ = 1. Order and repeats do not matter.
    pub fn appearing(mut self, atoms: impl IntoIterator<Item = usize>) -> Self {
        self.atoms[0].extend(atoms);
        self
    }

    /// Adds atoms that are present at λ = 0 and absent at λ = 1.
    pub fn vanishing(mut self, atoms: impl IntoIterator<Item = usize>) -> Self {
        self.atoms[1].extend(atoms);
        self
    }

    /// Leaves what a partition does to itself, and to its own periodic images, unscaled. It is off by default.
    pub fn decouple(self, decouple: bool) -> Self {
        Self { decouple, ..self }
    }

    /// Sets λₑ, the progress at which electrostatics starts: from 0 to under 1. The default is 0.5.
    pub fn electrostatic_start(mut self, progress: f64) -> Self {
        self.schedule.electrostatic_start = progress;
        self
    }

    /// Sets λᵥ, the progress at which Lennard-Jones is complete: above 0 and up to 1. The default is 1.
    pub fn lj_end(mut self, progress: f64) -> Self {
        self.schedule.lj_end = progress;
        self
    }

    /// Sets δ, in Å²: from 0, for no soft core, to 100. The default is 5.
    pub fn soft_core(mut self, shift: f64) -> Self {
        self.schedule.soft_core = shift;
        self
    }

    /// Checks every value, and labels the atoms.
    #[doc(hidden)]
    pub fn resolve(&self, topology: &Topology) -> Result<Partitions> {
        // Nearer to the ends, a ramp would be no wider than its kinks.
        const MARGIN: f64 = 1e-9;
        let Schedule { electrostatic_start: start, lj_end: end, soft_core } = self.schedule;
        require("start of electrostatics", start, (0.0..=1.0 - MARGIN).contains(&start), "from 0 to 1 − 1e-9")?;
        require("end of Lennard-Jones", end, (MARGIN..=1.0).contains(&end), "from 1e-9 to 1")?;
        require("soft core", soft_core, (0.0..=100.0).contains(&soft_core), "from 0 to 100 Å²")?;
        let refuse = |reason: String| Err(Error::invalid("alchemy", reason));
        let (mut labels, types) = (vec![0; topology.atoms()], topology.lj_table().types());
        let mut types_seen = vec![false; types];
        for (label, atom) in (1..).zip(&self.atoms).flat_map(|(label, atoms)| atoms.iter().map(move |&at| (label, at)))
        {
            let Some(&kind) = topology.lj_types().get(atom) else {
                return refuse(format!("atom index {atom} is out of range for {} atoms", labels.len()));
            };
            if std::mem::replace(&mut labels[atom], label) + label == 3 {
                return refuse(format!("atom index {atom} is both appearing and vanishing"));
            } else if topology.fixed().binary_search(&atom).is_ok() {
                return refuse(format!("atom index {atom} is perturbed and fixed, which would skip some of its pairs"));
            } else if !std::mem::replace(&mut types_seen[kind], true)
                && (0..types).any(|other| topology.tabulated([kind, other]).is_some())
            {
                return refuse(format!("atom index {atom} has a tabulated potential, for which there is no soft core"));
            }
        }
        if self.atoms.iter().all(Vec::is_empty) {
            return refuse("no atom appears or vanishes".into());
        }
        let present = self.atoms.each_ref().map(|atoms| !atoms.is_empty());
        Ok(Partitions { labels, present, decouple: self.decouple, schedule: self.schedule })
    }
}

impl Default for Alchemy {
    fn default() -> Self {
        Self::new()
    }
}
