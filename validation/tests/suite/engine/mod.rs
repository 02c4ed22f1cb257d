//! What an MD engine needs beyond plain forces.

pub mod corrections;
pub mod failures;
pub mod fixed;
pub mod parts;
pub mod pruning;
pub mod steps;
pub mod streams;
pub mod tables;
pub mod transfers;

use molkern::{LennardJones, Settings, TabulatedPotential, TopologyBuilder};

use crate::system::*;

/// With [`with_table`], they take the GPU kernels that `molkern validate` has compiled.
pub fn switched() -> Settings {
    smooth(SWITCHES[2])
}

/// The same with no PME.
pub fn switched_without_mesh() -> Settings {
    Settings::new(CUTOFF).switch(SWITCHES[2])
}

/// Samples a function that gives U and −dU/dr.
fn sampled(start: f64, end: f64, points: usize, potential: impl Fn(f64) -> (f64, f64)) -> TabulatedPotential {
    let distances = (0..points).map(|point| start + (end - start) * point as f64 / (points - 1) as f64);
    let (energies, forces): (Vec<_>, Vec<_>) = distances.map(potential).unzip();
    TabulatedPotential::new(start, end, energies, forces).unwrap()
}

fn lennard_jones(LennardJones { a, b, .. }: LennardJones) -> impl Fn(f64) -> (f64, f64) {
    move |r| (a / r.powi(12) - b / r.powi(6), 12.0 * a / r.powi(13) - 6.0 * b / r.powi(7))
}

/// A repulsion that reaches zero smoothly at the cutoff, from 1 Å on.
fn soft_table() -> TabulatedPotential {
    sampled(1.0, CUTOFF, 40, |r| (0.02 * (CUTOFF - r).powi(4), 0.08 * (CUTOFF - r).powi(3)))
}

pub fn changed(system: &System, change: impl FnOnce(TopologyBuilder) -> TopologyBuilder) -> System {
    System::new(change(system.topology.clone().into_builder()), system.positions.clone(), system.cell)
}

/// Gives types 1 and 3, of which the second has no Lennard-Jones, the soft table.
pub fn with_table(system: &System) -> System {
    changed(system, |topology| topology.tabulated([3, 1], soft_table()))
}
