//! Built-in systems for tables, fixed atoms, pruning, the tail, a reaction field, and the fast and the slow forces.

use molkern::{Cell, Result, Settings, Switch, TabulatedPotential, TopologyBuilder, Want};
use molkern_core::vector::combine;

use super::systems::{Atoms, Frame, System};
use crate::random::Random;

const ATOMS: usize = 216;
const VECTORS: [[f64; 3]; 3] = [[18.3, 0.5, -0.4], [-4.1, 18.9, 0.9], [3.3, -4.2, 19.1]];

pub fn all() -> Result<Vec<System>> {
    let common = Settings::new(6.0).switch(Switch::Force(4.5)).tail_correction(true).skin(1.6).inner_skin(0.3);
    let ewald = common.alpha(0.65).grid([30, 35, 32]).order(8);
    let choices = [
        ("options", ewald, Want::FORCES),
        ("options_fast", ewald, Want::FAST_PART),
        ("options_slow", ewald, Want::SLOW_PART),
        ("options_field", common.reaction_field(78.5), Want::FORCES),
    ];
    choices.into_iter().map(|(name, settings, part)| system(name, settings, part)).collect()
}

/// Frame 1 reuses the inner list, frame 2 outdates it, and frame 3 the outer list too.
fn system(name: &'static str, settings: Settings, part: Want) -> Result<System> {
    let (atoms, frames) = shaken(ATOMS, &[(0.0, 1.0), (0.05, 1.0), (0.2, 0.999), (0.2, 0.96)])?;
    // A slab, and single atoms in the rest.
    let fixed = (0..ATOMS).filter(|site| site % 7 == 0 || *site < 72).map(|site| atoms.atom_at[site]);
    let topology = with_tables(atoms.topology.clone().into_builder().fixed(fixed))?.build()?;
    Ok(System { name, topology, settings, frames, part: Some(part) })
}

/// For alchemy, groups and domains, which solve several grids or lists: fewer atoms, a smaller grid, and two frames of different cells.
///
/// It comes with the atom at each site.
pub fn smaller(name: &'static str, has_tables: bool) -> Result<(System, Vec<usize>)> {
    let (Atoms { topology, atom_at }, frames) = shaken(150, &[(0.0, 1.0), (0.2, 0.96)])?;
    let topology = if has_tables { with_tables(topology.into_builder())?.build()? } else { topology };
    let settings = Settings::new(6.0).switch(Switch::Force(4.5)).tail_correction(true).alpha(0.65).grid([25, 21, 27]);
    Ok((System { name, topology, settings, frames, part: None }, atom_at))
}

/// Atoms near the first sites of a lattice. Each frame shakes them by so much, and then scales them with the cell.
fn shaken(count: usize, changes: &[(f64, f64)]) -> Result<(Atoms, Vec<Frame>)> {
    let mut random = Random::new(5);
    let atoms = Atoms::new(&mut random, count)?;
    let fractions = (0..count).map(|n| [n % 6, n / 6 % 6, n / 36].map(|index| index as f64 / 6.0));
    let first: Vec<_> = fractions.map(|at| random.near(combine(at, &VECTORS), 0.3)).collect();
    let mut frames = Vec::new();
    for &(shake, scale) in changes {
        let sites: Vec<_> = first.iter().map(|&site| random.near(site, shake).map(|v| scale * v)).collect();
        frames.push(atoms.frame(&sites, Some(Cell::new(VECTORS.map(|row| row.map(|v| scale * v)))?)));
    }
    Ok((atoms, frames))
}

fn with_tables(mut topology: TopologyBuilder) -> Result<TopologyBuilder> {
    for pair in (0..40).flat_map(|a| (a..70).step_by(3).map(move |b| [a, b])) {
        topology = topology.tabulated(pair, bump(if pair[0] % 2 == 0 { 6.0 } else { 4.5 }, 20 + pair[1])?);
    }
    Ok(topology)
}

/// A repulsion that falls to zero at `end`.
fn bump(end: f64, points: usize) -> Result<TabulatedPotential> {
    let energy = |point: usize| {
        let rest = 1.0 - point as f64 / (points - 1) as f64;
        9.0 * rest * rest * rest
    };
    TabulatedPotential::from_energies(1.0, end, (0..points).map(energy).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use molkern::Device;

    use super::*;

    #[test]
    fn the_frames_outdate_the_inner_list_and_then_the_outer() {
        let System { topology, settings, frames, .. } = &all().unwrap()[0];
        let mut evaluator = Device::cpu().plan_energy(topology, frames[0].cell.as_ref(), settings).unwrap();
        let counts = frames.iter().map(|frame| {
            evaluator.compute(&frame.positions, frame.cell.as_ref(), Want::FORCES).unwrap();
            evaluator.list_statistics().map(|list| [list.builds, list.prunings]).unwrap()
        });
        assert_eq!(counts.collect::<Vec<_>>(), [[1, 1], [1, 1], [1, 2], [2, 3]]);
    }
}
