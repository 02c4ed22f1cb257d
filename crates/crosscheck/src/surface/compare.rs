//! Finds the first point, vertex or triangle at which two results differ.

use std::fmt::Debug;

use molkern::{Density, DeviceMesh, Grid, Result, Surface, TriangleMesh};

use super::Scene;
use crate::checks::Finding;
use crate::oracle::{Samples, check_closed, check_distinct, check_measures, point_at};

/// Within this many spacings of zero, f32 keeps the vertices around a point of the grid apart.
const RESOLVED_SPACINGS: f64 = 4096.0;

/// How far `fast` may lie from `exact`, relatively above a density of 1. With a few thousand atoms in reach of a point,
/// their roundings walk a tenth as far.
const FAST_TOLERANCE: f32 = 1e-4;

/// Both results of a plan.
#[derive(Debug, Clone)]
pub struct Outcome {
    /// From [`Surface::density`].
    pub density: Density,
    /// From [`Surface::compute`].
    pub meshed: Meshed,
}

impl Outcome {
    /// Runs a plan for these atoms.
    pub fn of(scene: &Scene, surface: &mut Surface) -> Result<Self> {
        Ok(Self { density: scene.density(surface)?, meshed: scene.mesh(surface)? })
    }

    /// Compares every bit.
    pub fn same_as(&self, expected: &Self) -> Result<(), String> {
        same_density(&self.density, &expected.density).and_then(|()| self.meshed.same_as(&expected.meshed))
    }

    /// Holds a density in `fast` to this one in `exact`, where the oracle would take too long.
    pub fn compare_fast(&self, got: &Density) -> Finding {
        same_grid(got.grid, self.density.grid)?;
        let (got, exact, shape, mut worst) = (&got.values, &self.density.values, got.grid.shape(), 0f32);
        for (at, (got, exact)) in got.iter().zip(exact).enumerate() {
            let error = (got - exact).abs() / exact.max(1.0);
            if error > FAST_TOLERANCE || error.is_nan() {
                return Err(format!("the density at {:?} is {got:e}, but {exact:e} in exact", point_at(shape, at)));
            }
            worst = worst.max(error);
        }
        Ok(format!("within {worst:.1e} of exact"))
    }
}

/// A mesh on the host, with what its device said of it.
#[derive(Debug, Clone)]
pub struct Meshed {
    /// The arrays.
    pub mesh: TriangleMesh,
    /// The grid that it came from.
    pub grid: Grid,
    /// In Å².
    pub area: f64,
    /// In Å³.
    pub volume: f64,
    /// How many the grid went through in.
    pub slabs: usize,
}

impl Meshed {
    /// Downloads it.
    pub fn of(mesh: DeviceMesh<'_>) -> Result<Self> {
        Ok(Self {
            mesh: mesh.download()?,
            grid: mesh.grid(),
            area: mesh.area(),
            volume: mesh.volume(),
            slabs: mesh.slabs(),
        })
    }

    /// Runs every check of the oracle.
    pub fn check(&self, samples: &Samples<'_>) -> Result<(), String> {
        check_closed(&self.mesh)?;
        samples.check_vertices(&self.mesh)?;
        let resolved = RESOLVED_SPACINGS * self.grid.spacing();
        if self.mesh.vertices.as_flattened().iter().all(|&v| f64::from(v.abs()) < resolved) {
            check_distinct(&self.mesh)?;
            samples.check_winding(&self.mesh)?;
        }
        check_measures(&self.mesh, self.grid.spacing(), [self.area, self.volume])
    }

    /// Compares every bit.
    pub fn same_as(&self, expected: &Self) -> Result<(), String> {
        same_grid(self.grid, expected.grid)?;
        let (got, right) = (&self.mesh, &expected.mesh);
        let (bits, origin) = (|vector: [f32; 3]| vector.map(f32::to_bits), self.grid.origin());
        let vertex = |at: usize| {
            let steps = |place: &[f32; 3]| [0, 1, 2].map(|k| (f64::from(place[k]) - origin[k]) / self.grid.spacing());
            format!("vertex {at} (at grid point {:.2?})", steps(&right.vertices[at]))
        };
        same_items(&got.vertices, &right.vertices, bits, "vertices", vertex)?;
        same_items(&got.normals, &right.normals, bits, "normals", |at| format!("the normal of {}", vertex(at)))?;
        same_colors(&got.colors, &right.colors, |at| format!("the colour of {}", vertex(at)))?;
        same_items(&got.triangles, &right.triangles, |corners| corners, "triangles", |at| format!("triangle {at}"))?;
        let [got, right] = [self, expected].map(|meshed| [meshed.area, meshed.volume]);
        same_items(&got, &right, f64::to_bits, "measures", |at| ["the area", "the volume"][at].into())
    }
}

/// Compares every bit.
pub fn same_density(got: &Density, expected: &Density) -> Result<(), String> {
    same_grid(got.grid, expected.grid)?;
    let point = |what: &str, at: usize| format!("the {what} at {:?}", point_at(got.grid.shape(), at));
    same_items(&got.values, &expected.values, f32::to_bits, "points", |at| point("density", at))?;
    same_colors(&got.colors, &expected.colors, |at| point("colour", at))
}

fn same_grid(got: Grid, expected: Grid) -> Result<(), String> {
    let is_same = got == expected && got.origin().map(f64::to_bits) == expected.origin().map(f64::to_bits);
    if is_same { Ok(()) } else { Err(format!("the grid is {got:?}, but should be {expected:?}")) }
}

type Colors = Option<Vec<[u8; 3]>>;

fn same_colors(got: &Colors, expected: &Colors, name: impl Fn(usize) -> String) -> Result<(), String> {
    match (got, expected) {
        (Some(got), Some(expected)) => same_items(got, expected, |color| color, "colours", name),
        (None, None) => Ok(()),
        (Some(_), None) => Err("there are colours, but none were given".into()),
        (None, Some(_)) => Err("the colours are missing".into()),
    }
}

/// Floats are printed with enough digits to tell any two apart.
fn same_items<T: Copy + Debug, Bits: PartialEq>(
    got: &[T],
    expected: &[T],
    bits: impl Fn(T) -> Bits,
    plural: &str,
    name: impl Fn(usize) -> String,
) -> Result<(), String> {
    let mut different = (0..got.len().min(expected.len())).filter(|&at| bits(got[at]) != bits(expected[at]));
    let first = different.next().map(|at| format!("{} is {:?}, but should be {:?}", name(at), got[at], expected[at]));
    if got.len() != expected.len() {
        let first = first.map_or(String::new(), |first| first + "; ");
        return Err(format!("{first}there are {} {plural}, for {} expected", got.len(), expected.len()));
    }
    first.map_or(Ok(()), |first| Err(format!("{first}; {} of {} {plural} differ", 1 + different.count(), got.len())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::surface::{reference, systems};

    #[test]
    fn the_oracle_finds_what_is_wrong_with_a_mesh() {
        type Damage = fn(&mut Meshed);
        let faults: [(&str, Damage); 9] = [
            ("a hole", |meshed| _ = meshed.mesh.triangles.remove(40)),
            ("two triangles run", |meshed| meshed.mesh.triangles[40].reverse()),
            ("turn -1.0 times", |meshed| meshed.mesh.triangles.iter_mut().for_each(|corners| corners.reverse())),
            ("should lie at", |meshed| meshed.mesh.vertices[40][1] += 1e-4),
            ("the normal of vertex 40", |meshed| meshed.mesh.normals[40][0] = f32::NAN),
            ("points inward", |meshed| meshed.mesh.normals[40] = meshed.mesh.normals[40].map(|part| -part)),
            ("has the colour", |meshed| meshed.mesh.colors.as_mut().unwrap()[40][2] ^= 2),
            ("the area", |meshed| meshed.area *= 1.0001),
            ("the volume", |meshed| meshed.volume *= 1.0001),
        ];
        let field = systems::field().unwrap();
        let sound = field.mesh_on(&reference()).unwrap();
        for (words, damage) in faults {
            let mut meshed = sound.clone();
            damage(&mut meshed);
            let finding = meshed.check(&field.samples());
            assert!(finding.as_ref().is_err_and(|fault| fault.contains(words)), "{words}: {finding:?}");
        }
    }
}
