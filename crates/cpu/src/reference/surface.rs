//! Gaussian densities, one atom after another on the whole grid.

use std::sync::Arc;

use molkern_core::bounds::Bounds;
use molkern_core::lattice::check_positions;
use molkern_core::surface::colors::{COLOR_STEP, Gamut};
use molkern_core::surface::gaussians::{exact_term, factor, from_units};
use molkern_core::surface::{
    Density, Gaussians, Grid, Measures, MeshAddresses, Positions, Slabs, Source, SurfacePlan, Times, TriangleMesh,
};
use molkern_core::vector::Vector;
use molkern_core::{Error, Result};

use super::isosurface::{Field, Paint};

#[derive(Default)]
pub struct Surface {
    atoms: Option<Arc<Gaussians>>,
    mesh: TriangleMesh,
}

impl Surface {
    fn atoms(&self) -> Result<&Gaussians> {
        self.atoms.as_deref().ok_or_else(|| Error::invalid("plan", "it has no atoms"))
    }

    fn field(&self, positions: Positions<'_>, grid: Grid) -> Result<Field> {
        let (atoms, positions) = (self.atoms()?, on_host(positions)?);
        let paint = atoms.palette.as_ref().map(|palette| Paint {
            channels: [0, 1, 2].map(|k| sum(atoms, &positions, &grid, |atom| palette.weight(atom, k))),
            gamut: palette.gamut,
            is_weighted: true,
        });
        Ok(Field { grid, values: sum(atoms, &positions, &grid, |_| 1.0), paint })
    }
}

fn on_host(positions: Positions<'_>) -> Result<Vec<Vector>> {
    match positions {
        Positions::Host(positions) => check_positions(positions).map(|()| positions.to_vec()),
        Positions::Frame(frame) => frame.positions(),
    }
}

fn sum(atoms: &Gaussians, positions: &[Vector], grid: &Grid, weight: impl Fn(usize) -> f32) -> Vec<f32> {
    let (shape, mut sums) = (grid.shape(), vec![0; grid.points()]);
    for (atom, &position) in positions.iter().enumerate() {
        let placed = atoms.place(atom, position, grid);
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let factors = (0..shape[axis]).map(|index| (index, factor(&placed, axis, index)));
            factors.filter(|&(_, factor)| factor > 0.0).collect::<Vec<_>>()
        });
        for &(k, z) in &zs {
            for &(j, y) in &ys {
                for &(i, x) in &xs {
                    sums[(k * shape[1] + j) * shape[0] + i] += u64::from(exact_term([x, y, z], weight(atom)));
                }
            }
        }
    }
    sums.into_iter().map(from_units).collect()
}

impl SurfacePlan for Surface {
    fn set_atoms(&mut self, atoms: &Arc<Gaussians>) -> Result<()> {
        self.atoms = Some(atoms.clone());
        Ok(())
    }

    fn load(&mut self, positions: Positions<'_>, _: &mut Times) -> Result<Bounds> {
        Ok(self.atoms()?.padded_bounds(0, &on_host(positions)?))
    }

    fn available_memory(&self) -> Result<u64> {
        Ok(u64::MAX)
    }

    fn ample_memory(&self) -> u64 {
        u64::MAX
    }

    fn density(&mut self, positions: Positions<'_>, slabs: &Slabs, into: &mut Density, _: &mut Times) -> Result<()> {
        let Field { values, paint, .. } = self.field(positions, slabs.grid)?;
        into.colors = paint.map(|Paint { channels: [red, green, blue], gamut, .. }| {
            (0..values.len()).map(|at| gamut.mean([red[at], green[at], blue[at]], values[at])).collect()
        });
        into.values = values;
        Ok(())
    }

    fn mesh(&mut self, source: Source<'_>, slabs: &Slabs, isovalue: f32, _: &mut Times) -> Result<Measures> {
        let field = match source {
            Source::Atoms(positions) => self.field(positions, slabs.grid)?,
            Source::Samples(values, colors) => {
                let paint = colors.map(|colors| Paint {
                    channels: [0, 1, 2].map(|k| colors.iter().map(|color| f32::from(color[k]) * COLOR_STEP).collect()),
                    gamut: Gamut::FULL,
                    is_weighted: false,
                });
                Field { grid: slabs.grid, values: values.to_vec(), paint }
            }
        };
        Ok(field.march(isovalue, &mut self.mesh))
    }

    fn download(&self, into: &mut TriangleMesh) -> Result<()> {
        into.clone_from(&self.mesh);
        Ok(())
    }

    fn addresses(&self) -> MeshAddresses {
        MeshAddresses::of(&self.mesh)
    }
}
