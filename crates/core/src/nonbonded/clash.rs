//! Finds the pair behind an overflow, so that the kernels need only remember one atom.

use super::NonbondedSpec;
use super::listed::one_four;
use super::table::{MARK, tabulated};
use crate::Error;
use crate::alchemy::pairs::weighted;
use crate::alchemy::{Pairing, State, Weights};
use crate::fixed::LARGE;
use crate::lattice::{Images, STEP};
use crate::vector::{Vector, norm, sub};

/// Names a partner of `atom` that is below the start of their table. Otherwise names the one that pushes hardest, if any
/// does so hard enough to count as a clash. `state` is that of a transformation.
pub fn find_clash(
    spec: &NonbondedSpec,
    charges: &[f64],
    positions: &[Vector],
    images: &Images,
    state: &State,
    atom: usize,
) -> Option<Error> {
    let ordered = |other: usize| [atom.min(other), atom.max(other)];
    let distance = |other: usize| norm(images.nearest_image(sub(positions[other], positions[atom])));
    let ordinary = (0..positions.len()).filter(|&other| other != atom && spec.interact(atom, other));
    let ordinary = ordinary.map(|other| (other, spec.lj_entry(atom, other)));

    let tabulated_pairs = ordinary.clone().filter(|(_, entry)| entry[0] == MARK);
    let starts = tabulated_pairs.map(|(other, [_, first])| (other, distance(other), spec.tables[first as usize][3]));
    let starts = starts.map(|(other, r, start2)| (other, r, f64::from(start2.sqrt())));
    // The kernels decide on the lattice, which moves a distance by a few steps.
    let below = starts.filter(|&(_, r, start)| start > 0.0 && r < start * (1.0 + 1e-6) + 4.0 * STEP);
    if let Some((other, distance, start)) = below.min_by(|a, b| (a.1 - a.2).total_cmp(&(b.1 - b.2))) {
        return Some(Error::BelowTable { atoms: ordered(other), distance, start });
    }

    // `first_row` is that of the pair's table, if it has one.
    let strength = |other: usize, parameters: [f64; 3], first_row: Option<f32>| {
        let r = distance(other);
        let product = spec.settings.coulomb_constant * charges[atom] * charges[other];
        let weights = match spec.perturbation.as_ref().map(|both| both.partitions.pairing([atom, other])) {
            None | Some(Pairing::Plain) => Weights::WHOLE,
            Some(Pairing::Scaled(partition)) => state[partition],
            Some(Pairing::Absent) => Weights::default(),
        };
        let lj = weighted(weights.lj, one_four(parameters, product, r * r + weights.shift)[0].force_over_r);
        let coulomb = weighted(weights.electrostatic * product, one_four(parameters, 1.0, r * r)[1].force_over_r);
        let table = first_row.filter(|_| r < spec.settings.cutoff);
        let table =
            table.map_or(0.0, |row| tabulated(&spec.tables, row, (r * r) as f32, r.recip() as f32).force_over_r);
        let force = (lj + coulomb + f64::from(table)).abs() * r;
        let is_hard = weights == Weights::WHOLE || !force.is_finite();
        // This close, powers of 1/r overflow f32 whatever multiplies them.
        (if r < 1e-4 && is_hard { f64::INFINITY } else { force }, other, r)
    };
    let ordinary = ordinary.map(|(other, entry)| match entry {
        [MARK, first_row] => strength(other, [1.0, 0.0, 0.0], Some(first_row)),
        [a, b] => strength(other, [1.0, f64::from(a) / 12.0, f64::from(b) / 6.0], None),
    });
    let lists = [&spec.listed].into_iter().chain(spec.perturbation.as_ref().map(|perturbation| &perturbation.listed));
    let scaled = (lists.flat_map(|listed| listed.atoms.iter().zip(&listed.one_four)))
        .filter(|(pair, _)| pair.contains(&(atom as u32)))
        .map(|([i, j], &parameters)| strength((i + j) as usize - atom, parameters, None));
    let (force, other, distance) = ordinary.chain(scaled).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (force >= f64::from(LARGE) / 8.0).then_some(Error::Clash { atoms: ordered(other), distance })
}
