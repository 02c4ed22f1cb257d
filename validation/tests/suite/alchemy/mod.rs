//! Alchemy.
//!
//! The emulators see three of its pair kernels, all with the force switch: both precisions with PME, and `exact`
//! without.

pub mod overlaps;
pub mod plans;
pub mod refusals;
pub mod schedules;
pub mod systems;

use molkern::{AlchemicalEvaluator, AlchemicalTotals, Device, Precision, Result, Settings, Want};
use molkern_core::vector::{Vector, norm, sub};
use molkern_validation::oracle::{Alchemical, AlchemicalAnswer, Answer, Lattice, Pair, Perturbation};

use crate::compare::{assert_matches_rounded, assert_same_bits, pairs_in_range, with_input};
use crate::engine::{changed, switched};
use crate::exact::reference;
use crate::rig::everything;
use crate::system::*;
use crate::targets::{Kind, Target};

/// One evaluation.
#[derive(Debug)]
struct Outcome {
    forces: Vec<Vector>,
    totals: AlchemicalTotals,
}

impl Outcome {
    /// What was not asked for is zero.
    fn answer(&self) -> Answer {
        let (energy, virial) = (self.totals.energy.unwrap_or_default(), self.totals.virial.unwrap_or_default());
        Answer { forces: self.forces.clone(), energy, virial, ..Answer::default() }
    }

    fn energy(&self) -> f64 {
        self.totals.energy.unwrap().total()
    }

    fn slopes(&self) -> [f64; 4] {
        AlchemicalAnswer::parts(self.totals.du_dlambda.as_ref().unwrap())
    }

    /// Compares all that it has. `exact` rounds the force of each pair, and so is given those.
    #[track_caller]
    fn assert_near(&self, expected: &AlchemicalAnswer, rounded: &[Pair], context: &str) {
        let (whole, AlchemicalTotals { energy, virial, .. }) = (&expected.at_lambda, &self.totals);
        let (energy, virial) = (energy.unwrap_or(whole.energy), virial.unwrap_or(whole.virial));
        assert_matches_rounded(&Answer { energy, virial, ..self.answer() }, whole, rounded, context);
        assert_eq!(expected.compare(&self.totals), Ok(()), "{context}");
    }

    #[track_caller]
    fn assert_same_bits(&self, expected: &Self, context: &str) {
        assert_same_bits(&self.answer(), &expected.answer(), context);
        assert_eq!(format!("{:?}", self.totals), format!("{:?}", expected.totals), "{context}");
    }
}

/// All that an alchemical evaluation needs but λ.
#[derive(Debug, Clone)]
struct Mutation {
    system: System,
    perturbation: Perturbation,
    settings: Settings,
    foreign: Vec<f64>,
    /// It joins what each evaluation asks for.
    part: Want,
}

impl Mutation {
    fn of(system: System, partitions: [Vec<usize>; 2], decouple: bool) -> Self {
        let (perturbation, foreign) = (Perturbation::new(partitions, decouple), vec![0.0, 0.2, 0.5, 0.65, 1.0]);
        Self { system, perturbation, settings: switched(), foreign, part: Want::FORCES }
    }

    /// Partitions of these sizes, mingled about the first atom.
    ///
    /// Each has an exclusion and a 1-4 pair with the environment, with the other one and inside itself.
    fn about_first_atom(system: &System, sizes: [usize; 2], decouple: bool) -> Self {
        let (lattice, mut atoms) = (Lattice::new(system.cell.as_ref()), (0..system.atoms()).collect::<Vec<_>>());
        let distance = |&atom: &usize| norm(lattice.nearest_image(sub(system.positions[atom], system.positions[0])));
        atoms.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let partitions = [0, 1].map(|first| atoms[first..].iter().copied().step_by(3).take(sizes[first]).collect());
        Self::of(system.clone(), partitions, decouple).bonded()
    }

    /// The usual one: 150 atoms in a triclinic cell.
    fn in_fluid(seed: u64, sizes: [usize; 2], decouple: bool) -> Self {
        Self::about_first_atom(&System::fluid(seed, 150, triclinic()), sizes, decouple)
    }

    fn bonded(self) -> Self {
        let (partitions, pairs) = (&self.perturbation.partitions, pairs_in_range(&self.system, 1.3 * CUTOFF));
        let label = |atom: usize| partitions.iter().position(|atoms| atoms.contains(&atom)).unwrap_or(2);
        let mut system = self.system.clone();
        for [a, b] in [[0, 0], [0, 1], [0, 2], [1, 1], [1, 2]] {
            if [a, b].iter().all(|&label| partitions.get(label).is_none_or(|atoms| !atoms.is_empty())) {
                let between = |atoms: &[usize; 2]| [[a, b], [b, a]].contains(&atoms.map(label));
                let mut free = pairs.iter().map(|pair| pair.atoms).filter(between);
                let [plain, scaled] = [(); 2].map(|()| free.next().expect("near pairs of each kind"));
                system = changed(&system, |topology| topology.exclusions([plain]).one_four([one_four(scaled)]));
            }
        }
        Self { system, ..self }
    }

    /// Takes each partition's net charge from it, evenly.
    fn neutral(self) -> Self {
        let mut charges = self.system.topology.charges().to_vec();
        for atoms in &self.perturbation.partitions {
            let mean = atoms.iter().map(|&atom| charges[atom]).sum::<f64>() / atoms.len() as f64;
            atoms.iter().for_each(|&atom| charges[atom] -= mean);
        }
        Self { system: self.system.with_charges(&charges), ..self }
    }

    fn with(&self, settings: Settings) -> Self {
        Self { settings, ..self.clone() }
    }

    /// λ_e, λ_v and δ.
    fn scheduled(mut self, electrostatic_start: f64, lj_end: f64, soft_core: f64) -> Self {
        self.perturbation = Perturbation { electrostatic_start, lj_end, soft_core, ..self.perturbation };
        self
    }

    fn plan(&self, device: &Device, precision: Precision) -> AlchemicalEvaluator {
        let (System { topology, cell, .. }, alchemy) = (&self.system, self.perturbation.alchemy());
        let mut plan =
            device.plan_alchemy(topology, cell.as_ref(), &self.settings.precision(precision), &alchemy).unwrap();
        assert_eq!(plan.grids(), if plan.settings().mesh.is_some() { self.perturbation.grids() } else { 0 });
        plan.set_foreign_lambdas(&self.foreign).unwrap();
        plan
    }

    /// Also asserts that the totals have what was asked for, and agree with each other.
    #[track_caller]
    fn run(&self, plan: &mut AlchemicalEvaluator, lambda: f64, want: Want) -> Result<Outcome> {
        // NaNs show any row that is left unwritten.
        let mut forces = vec![[f64::NAN; 3]; self.system.atoms()];
        let System { positions, cell, .. } = &self.system;
        let totals = plan.compute_into(positions, cell.as_ref(), lambda, want | self.part, &mut forces)?;
        let has = [totals.energy.is_some(), totals.du_dlambda.is_some(), totals.virial.is_some()];
        assert_eq!(has, [want.energy(), want.energy(), want.virial()]);
        assert_eq!(totals.foreign.len(), if want.energy() { self.foreign.len() } else { 0 });
        let is_exact = plan.settings().precision == Precision::Exact;
        assert_eq!(totals.numerics_version, is_exact.then_some(molkern::NUMERICS_VERSION));
        let outcome = Outcome { forces, totals };
        for (energy, _) in outcome.totals.foreign.iter().zip(&self.foreign).filter(|(_, other)| **other == lambda) {
            assert_eq!(*energy, outcome.energy(), "the foreign energy at λ = {lambda} itself");
        }
        Ok(outcome)
    }

    /// Plans afresh, and asks for everything.
    #[track_caller]
    fn once(&self, device: &Device, precision: Precision, lambda: f64) -> Outcome {
        self.run(&mut self.plan(device, precision), lambda, everything()).unwrap()
    }

    fn precisions(&self, target: &Target) -> &'static [Precision] {
        let has_mesh = self.settings.resolve(self.system.cell.as_ref()).unwrap().mesh.is_some();
        match target.kind == Kind::Emulator && !(has_mesh && self.part == Want::FORCES) {
            true => &[Precision::Exact],
            false => &[Precision::Fast, Precision::Exact],
        }
    }

    /// Asks for everything at each λ. See [`Self::check_each`].
    #[track_caller]
    fn check(&self, target: &Target, lambdas: &[f64], context: &str) -> Vec<Outcome> {
        self.check_each(target, &lambdas.iter().map(|&lambda| (lambda, everything())).collect::<Vec<_>>(), context)
    }

    /// Holds each precision to the oracle, and `exact` to the reference's bits. Returns the outcomes of `exact`.
    #[track_caller]
    fn check_each(&self, target: &Target, calls: &[(f64, Want)], context: &str) -> Vec<Outcome> {
        with_input(&self.system, self.settings, self.part, |input| {
            let (oracle, mut exact) = (Alchemical::new(input, &self.perturbation), Vec::new());
            let answers: Vec<_> = calls.iter().map(|&(lambda, _)| oracle.answer(lambda, &self.foreign)).collect();
            let mut twin = self.plan(&reference(), Precision::Exact);
            for &precision in self.precisions(target) {
                let mut plan = self.plan(target.device(), precision);
                for (&(lambda, want), expected) in calls.iter().zip(&answers) {
                    let context = format!("{context}, {precision:?}, λ = {lambda}, {want:?}");
                    let got = self.run(&mut plan, lambda, want).unwrap_or_else(|error| panic!("{context}: {error}"));
                    got.assert_near(expected, if precision == Precision::Exact { input.pairs } else { &[] }, &context);
                    if precision == Precision::Exact {
                        got.assert_same_bits(&self.run(&mut twin, lambda, want).unwrap(), &context);
                        exact.push(got);
                    }
                }
            }
            exact
        })
    }
}
