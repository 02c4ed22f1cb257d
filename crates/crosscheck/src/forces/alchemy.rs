//! The checks of alchemy, with each number of PME grids.

use molkern::{AlchemicalTotals, Device, Precision, Result, Want};
use rayon::prelude::*;

use super::compare::{Comparison, force_error_if_near, same_results, same_values};
use super::expected::{reference, with_input};
use super::observe::Results;
use super::systems::{Frame, System};
use super::{each_frame, options, same_bits, within};
use crate::checks::{Checks, Finding, attempt};
use crate::oracle::{Alchemical, AlchemicalAnswer, Perturbation};
use crate::{Algorithm, Digest};

/// One is the last call's λ. At the others, each partition is before, at and past each kink.
const FOREIGN: [f64; 7] = [0.0, 0.1, 0.25, 0.4, 0.75, 0.9, 1.0];

struct Alchemy(Vec<Expected>);

/// Each list has an entry per frame.
struct Expected {
    system: System,
    perturbation: Perturbation,
    calls: [(f64, Want); 2],
    reference: Vec<Outcome>,
    oracle: Vec<AlchemicalAnswer>,
}

struct Outcome {
    results: Results,
    totals: AlchemicalTotals,
}

pub fn prepare() -> Result<Box<dyn Algorithm>> {
    let layouts = [
        ("alchemy_2", [true, false], false),
        ("alchemy_3", [true, true], false),
        ("alchemy_3d", [false, true], true),
        ("alchemy_5", [true, true], true),
    ];
    let expected = layouts.into_par_iter().map(|(name, present, decouple)| Expected::new(name, present, decouple));
    Ok(Box::new(Alchemy(expected.collect::<Result<_>>()?)))
}

impl Algorithm for Alchemy {
    fn check_reference(&self, checks: &mut Checks) {
        for expected in &self.0 {
            checks.about(expected.system.name, Precision::Exact);
            checks.add("oracle", &[], || expected.near_oracle(&expected.reference));
        }
    }

    fn check_device(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        for expected in &self.0 {
            checks.about(expected.system.name, precision);
            let got = attempt(|| expected.run(device, precision));
            if precision == Precision::Exact {
                checks.add("whole", &[], || same_bits(&got, |frame, got| got.same_as(&expected.reference[frame])));
            }
            checks.add("oracle", &["whole"], || expected.near_oracle(got.as_ref()?));
        }
    }

    fn digests(&self) -> Vec<Digest> {
        let digest = |expected: &Expected| {
            let numbers = expected.reference.iter().flat_map(|outcome| {
                let (forces, totals) = (outcome.results.forces.iter().flatten(), outcome.results.totals());
                let others = outcome.slopes().into_iter().chain(outcome.totals.foreign.iter().copied());
                forces.copied().chain(totals.map(|(_, value)| value)).chain(others)
            });
            Digest::new(expected.system.name, numbers)
        };
        self.0.iter().map(digest).collect()
    }
}

impl Expected {
    /// The partitions alternate with the environment along a row of sites, and so have listed pairs of every kind.
    fn new(name: &'static str, present: [bool; 2], decouple: bool) -> Result<Self> {
        let (mut system, atom_at) = options::smaller(name, false)?;
        // A foreign energy is one number, in which the rounding of full charges would hide a wrong soft core.
        system.settings = system.settings.coulomb_constant(10.0);
        let sites = [[0, 1, 2, 5, 6, 8, 12, 16, 19, 30, 31, 77], [3, 9, 10, 20, 21, 22, 24, 26, 29, 32, 36, 101]];
        let atoms = |partition: usize| sites[partition].iter().filter(move |_| present[partition]);
        let partitions = [0, 1].map(|partition| atoms(partition).map(|&site| atom_at[site]).collect());
        let perturbation =
            Perturbation { electrostatic_start: 0.25, lj_end: 0.9, ..Perturbation::new(partitions, decouple) };
        // With forces alone at λ = 0.8, some grids have no weight.
        let calls = [(0.8, Want::FORCES), (0.4, Want::ENERGY | Want::VIRIAL)];
        let mut expected = Self { system, perturbation, calls, reference: Vec::new(), oracle: Vec::new() };
        expected.reference = expected.run(&reference(), Precision::Exact)?;
        let ask = |(frame, &(lambda, _)): (&Frame, &(f64, Want))| {
            with_input(&expected.system, frame, |input| {
                Alchemical::new(input, &expected.perturbation).answer(lambda, &FOREIGN)
            })
        };
        expected.oracle = expected.system.frames.iter().zip(&calls).map(ask).collect::<Result<_>>()?;
        Ok(expected)
    }

    fn run(&self, device: &Device, precision: Precision) -> Result<Vec<Outcome>> {
        let (System { topology, settings, frames, .. }, alchemy) = (&self.system, self.perturbation.alchemy());
        let mut plan =
            device.plan_alchemy(topology, frames[0].cell.as_ref(), &settings.precision(precision), &alchemy)?;
        plan.set_foreign_lambdas(&FOREIGN)?;
        let call = |(frame, &(lambda, want)): (&Frame, &(f64, Want))| {
            // NaNs show any row that is left unwritten.
            let mut forces = vec![[f64::NAN; 3]; topology.atoms()];
            let totals = plan.compute_into(&frame.positions, frame.cell.as_ref(), lambda, want, &mut forces)?;
            Ok(Outcome { results: Results { forces, energy: totals.energy, virial: totals.virial }, totals })
        };
        frames.iter().zip(&self.calls).map(call).collect()
    }

    fn near_oracle(&self, got: &[Outcome]) -> Finding {
        let errors = each_frame(got, |frame, got| {
            let expected = &self.oracle[frame];
            let error = force_error_if_near(&got.results, &expected.at_lambda)?;
            expected.compare(&got.totals).map(|()| error)
        });
        Ok(within("forces", errors?))
    }
}

impl Outcome {
    fn slopes(&self) -> Vec<f64> {
        self.totals.du_dlambda.iter().flat_map(AlchemicalAnswer::parts).collect()
    }

    fn same_as(&self, expected: &Self) -> Comparison {
        same_results(&self.results, &expected.results)?;
        same_values(&self.slopes(), &expected.slopes(), |part| AlchemicalAnswer::PARTS[part].into())?;
        same_values(&self.totals.foreign, &expected.totals.foreign, |at| format!("the energy at λ = {}", FOREIGN[at]))
    }
}
