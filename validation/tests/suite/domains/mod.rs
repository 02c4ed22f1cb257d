//! Zones, pencil PME and the distributed evaluation. In `exact` they give the bits of one whole evaluation.

pub mod failures;
pub mod pencils;
pub mod ranks;
pub mod zones;

use molkern::domains::{FORCE_UNIT, Model, on_threads};
use molkern::{Cell, Device, Precision, Result, Settings, Totals, Want};
use molkern_validation::oracle::Answer;

use crate::exact::reference;
use crate::rig::{Parts, Rig};
use crate::system::{System, ewald};

/// The cells of these tests hold three domains of it along some axis, and two along all.
pub const SHORT_CUTOFF: f64 = 5.5;
/// Two sizes have waves that are their own mirrors, and one leaves a row without a partner. All tests share its kernels.
pub const MIXED_GRID: [usize; 3] = [24, 21, 20];

pub fn exact() -> Settings {
    ewald(SHORT_CUTOFF).grid(MIXED_GRID).precision(Precision::Exact)
}

pub fn cell_of(system: &System) -> &Cell {
    system.cell.as_ref().unwrap()
}

pub fn model_of(system: &System, settings: Settings) -> Model {
    Model::new(system.topology.clone(), cell_of(system), &settings).unwrap()
}

/// What the scalar reference gives for the undivided system.
pub fn whole(parts: Parts, system: &System, settings: Settings, want: Want) -> Answer {
    Rig::of(parts, &reference(), system, settings).run(system, want).unwrap()
}

pub fn answer(forces: Vec<[f64; 3]>, totals: Totals) -> Answer {
    let (energy, virial) = (totals.energy.unwrap_or_default(), totals.virial.unwrap_or_default());
    Answer { forces, energy, virial, ..Answer::default() }
}

/// Force sums for a whole system, which parts add to.
pub struct ForceSums(Vec<[i64; 3]>);

impl ForceSums {
    pub fn new(system: &System) -> Self {
        Self(vec![[0; 3]; system.atoms()])
    }

    pub fn add(&mut self, atoms: &[usize], finish: impl FnOnce(&mut [[i64; 3]]) -> Result<()>) {
        // A part must overwrite all of it.
        let mut forces = vec![[12345; 3]; atoms.len()];
        finish(&mut forces).unwrap();
        atoms.iter().zip(forces).for_each(|(&atom, force)| molkern_core::fixed::add_units(&mut self.0[atom], force));
    }

    pub fn forces(&self) -> Vec<[f64; 3]> {
        self.0.iter().map(|force| force.map(|units| units as f64 * FORCE_UNIT)).collect()
    }
}

/// Takes one distributed evaluator through some frames, with the atoms given by all ranks in turn. Returns each frame's
/// results, and how often the atoms were dealt out.
pub fn distribute(
    device: &Device,
    model: &Model,
    (ranks, domains): (usize, Option<[usize; 3]>),
    frames: &[(&System, Want)],
) -> (Vec<Answer>, u64) {
    let mut by_rank = on_threads(ranks, |network| {
        let mut evaluator = device.plan_over(network, model, domains).unwrap();
        let results = frames.iter().map(|&(system, want)| {
            let atoms: Vec<_> = (network.rank()..system.atoms()).step_by(ranks).collect();
            let positions: Vec<_> = atoms.iter().map(|&atom| system.positions[atom]).collect();
            let (step, mut forces) = (model.step(cell_of(system), want).unwrap(), vec![[f64::NAN; 3]; atoms.len()]);
            let subtotals = evaluator.compute(&atoms, &positions, &step, &mut forces).unwrap();
            (forces, step.totals(&subtotals).unwrap())
        });
        (results.collect::<Vec<_>>(), evaluator.history().0)
    });
    let collect = |(frame, (system, _)): (usize, &(&System, Want))| {
        let totals = by_rank[0].0[frame].1;
        assert!(by_rank.iter().all(|rank| rank.0[frame].1 == totals));
        answer((0..system.atoms()).map(|atom| by_rank[atom % ranks].0[frame].0[atom / ranks]).collect(), totals)
    };
    (frames.iter().enumerate().map(collect).collect(), by_rank.remove(0).1)
}
