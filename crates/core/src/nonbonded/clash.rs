//! Finds the pair behind an overflow, so that the kernels need only remember one atom.

use super::NonbondedSpec;
use super::listed::one_four;
use crate::Error;
use crate::fixed::LARGE;
use crate::lattice::Images;
use crate::vector::{Vector, dot, sub};

/// Names the partner that pushes hardest on `atom`, if any does so hard enough to count as a clash.
pub fn find_clash(
    spec: &NonbondedSpec,
    charges: &[f64],
    positions: &[Vector],
    images: &Images,
    atom: usize,
) -> Option<Error> {
    let row = &spec.lj_table[spec.lj_types[atom] as usize * spec.type_count..];
    let excluded = spec.exclusions.of(atom);
    let ordinary = (0..positions.len())
        .filter(|&other| other != atom && excluded.binary_search(&(other as u32)).is_err())
        .map(|other| {
            let [a, b] = row[spec.lj_types[other] as usize].map(f64::from);
            (other, [1.0, a / 12.0, b / 6.0])
        });
    let scaled = (spec.listed.atoms.iter().zip(&spec.listed.one_four))
        .filter(|(pair, _)| pair.contains(&(atom as u32)))
        .map(|([i, j], &parameters)| ((i + j) as usize - atom, parameters));
    let strengths = ordinary.chain(scaled).map(|(other, parameters)| {
        let d = images.nearest_image(sub(positions[other], positions[atom]));
        let r2 = dot(d, d);
        let [lj, coulomb] = one_four(parameters, spec.settings.coulomb_constant * charges[atom] * charges[other], r2);
        // This close, powers of 1/r overflow f32 whatever multiplies them.
        let force = if r2 < 1e-8 { f64::INFINITY } else { (lj.force_over_r + coulomb.force_over_r).abs() * r2.sqrt() };
        (force, other, r2.sqrt())
    });
    let (force, other, distance) = strengths.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (force >= f64::from(LARGE) / 8.0).then_some(Error::Clash { atoms: [atom.min(other), atom.max(other)], distance })
}
