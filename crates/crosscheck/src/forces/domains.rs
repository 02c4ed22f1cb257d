//! The check of zones and pencil PME: four ranks on threads share the device, and give the bits of a whole evaluation.

use molkern::domains::{Model, Network, on_threads};
use molkern::{Device, Error, Precision, Result, Want};

use super::compare::same_results;
use super::expected::reference;
use super::observe::{Results, Run};
use super::systems::{Frame, System};
use super::{options, same_bits};
use crate::Algorithm;
use crate::checks::{Checks, attempt};

const PIECES: [usize; 3] = [2, 2, 1];

struct Domains {
    system: System,
    whole: Vec<Vec<Results>>,
}

pub fn prepare() -> Result<Box<dyn Algorithm>> {
    let (system, _) = options::smaller("domains", true)?;
    let whole =
        Run { system: &system, device: &reference(), precision: Precision::Exact, wants: &[[true; 2]] }.whole()?;
    Ok(Box::new(Domains { system, whole }))
}

impl Domains {
    /// Rank 0 gives all atoms, and so gets all forces.
    fn on_rank(&self, device: &Device, network: &dyn Network) -> Result<Vec<Results>> {
        let System { topology, settings, frames, .. } = &self.system;
        let cell_of = |frame: &Frame| frame.cell.ok_or_else(|| Error::invalid("cell", "there is none"));
        let model = Model::new(topology.clone(), &cell_of(&frames[0])?, &settings.precision(Precision::Exact))?;
        let mut evaluator = device.plan_over(network, &model, Some(PIECES))?;
        let atoms = Vec::from_iter(0..if network.rank() == 0 { topology.atoms() } else { 0 });
        let evaluate = |frame: &Frame| {
            let step = model.step(&cell_of(frame)?, Want::ENERGY | Want::VIRIAL)?;
            let mut forces = vec![[f64::NAN; 3]; atoms.len()];
            let totals =
                step.totals(&evaluator.compute(&atoms, &frame.positions[..atoms.len()], &step, &mut forces)?)?;
            Ok(Results { forces, energy: totals.energy, virial: totals.virial })
        };
        frames.iter().map(evaluate).collect()
    }
}

impl Algorithm for Domains {
    /// The reference is never divided.
    fn check_reference(&self, _: &mut Checks) {}

    fn check_device(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        if precision == Precision::Exact {
            let got =
                attempt(|| on_threads(PIECES.iter().product(), |network| self.on_rank(device, network)).remove(0));
            checks.about(self.system.name, precision);
            checks.add("whole", &[], || same_bits(&got, |frame, got| same_results(got, &self.whole[frame][0])));
        }
    }
}
