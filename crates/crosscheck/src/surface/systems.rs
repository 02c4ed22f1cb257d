//! The built-in atoms and fields.

use molkern::{Grid, Result, SurfaceSettings};
use molkern_core::vector::Vector;

use super::{Field, Scene};
use crate::random::Random;

fn colors(random: &mut Random, count: usize) -> Option<Vec<[u8; 3]>> {
    Some((0..count).map(|_| [256, 256, 90].map(|shades| (255 - random.below(shades)) as u8)).collect())
}

/// Coloured atoms with the radii of a protein's, in a box about zero.
fn scattered(atoms: usize, half_sides: Vector, settings: SurfaceSettings) -> Scene {
    let mut random = Random::new(atoms as u64);
    Scene {
        positions: (0..atoms).map(|_| half_sides.map(|half| random.between(-half, half))).collect(),
        radii: (0..atoms).map(|_| random.between(1.2, 1.8)).collect(),
        colors: colors(&mut random, atoms),
        settings,
    }
}

pub fn small_scenes() -> Result<Vec<(&'static str, Scene)>> {
    let settings = SurfaceSettings::new();
    let automatic = scattered(41, [7.0, 4.0, 3.0], settings.spacing(1.1).radius_scale(0.8));

    let grid = Grid::new([-14.3, -3.0, -4.1], 0.8, [37, 8, 11])?;
    let mut given = Scene { colors: None, ..scattered(30, [18.0, 6.0, 6.0], settings.grid(grid).isovalue(1.1)) };
    (given.radii[0], given.radii[1], given.radii[2], given.positions[3]) = (0.0, 1e-3, 25.0, [1e6, 0.0, -3e5]);

    let direct = scattered(9, [2.0; 3], settings.spacing(1.7).isovalue(0.02).gaussian_cutoff(f64::INFINITY));
    Ok(vec![("surf_auto", automatic), ("surf_given", given), ("surf_direct", direct)])
}

pub fn large_scenes() -> Result<Vec<(&'static str, Scene)>> {
    let bulk = scattered(30_000, [55.0, 40.0, 32.0], SurfaceSettings::new());
    // Further out, `exact` would round thousands of tiny terms the same way, and be no measure for `fast`.
    let near = Grid::new([-3.0; 3], 1.0, [7; 3])?;
    let crowd = scattered(6000, [0.3; 3], SurfaceSettings::new().grid(near).isovalue(900.0));
    Ok(vec![("surf_large", bulk), ("surf_crowd", crowd)])
}

/// Noise, among samples that equal the isovalue, are subnormal or are as large as they may be.
pub fn field() -> Result<Field> {
    let (grid, mut random) = (Grid::new([5.0, -2.5, 0.3], 0.6, [35, 6, 9])?, Random::new(1));
    let mut value = || match [0.0, -0.0, 1e-45, -1e-41, 1e-39, 1e30, -1e30].get(random.below(20)) {
        Some(&special) => special,
        None => random.between(-1.0, 1.0) as f32,
    };
    let values = (0..grid.points()).map(|_| value()).collect();
    Ok(Field { grid, values, colors: colors(&mut random, grid.points()), isovalue: 0.0 })
}
