//! The checks of densities and isosurfaces. The suite builds its own cases from the same parts.

mod compare;
mod inputs;
mod systems;

use std::sync::OnceLock;

use molkern::{Density, Device, Precision, Result};

pub use compare::{Meshed, Outcome, same_density};
pub use inputs::{Field, Scene, reference};

use crate::checks::{Checks, Finding, attempt};
use crate::{Algorithm, Digest};

const FIELD: &str = "surf_field";
/// Prime, so that the cuts fall anywhere in a backend's blocks.
const SLAB_LEVELS: usize = 7;

/// Atoms, with what every backend must make of them in `exact`.
struct System {
    name: &'static str,
    scene: Scene,
    expected: Outcome,
}

fn expect(scenes: Vec<(&'static str, Scene)>, device: &Device) -> Result<Vec<System>> {
    let run = |(name, scene): (_, Scene)| {
        let expected = Outcome::of(&scene, &mut scene.plan(device, Precision::Exact)?)?;
        Ok(System { name, scene, expected })
    };
    scenes.into_iter().map(run).collect()
}

struct Surfaces {
    small: Vec<System>,
    field: (Field, Meshed),
    /// Computed when the first GPU needs it.
    large: OnceLock<Result<Vec<System>, String>>,
}

pub(crate) fn prepare() -> Result<Box<dyn Algorithm>> {
    let (small, field) = (expect(systems::small_scenes()?, &reference())?, systems::field()?);
    let meshed = field.mesh_on(&reference())?;
    Ok(Box::new(Surfaces { small, field: (field, meshed), large: OnceLock::new() }))
}

impl Algorithm for Surfaces {
    fn check_reference(&self, checks: &mut Checks) {
        for System { name, scene, expected: Outcome { density, meshed } } in &self.small {
            checks.about(name, Precision::Exact);
            checks.add("oracle", &[], || {
                scene.check_mesh(meshed, density).and_then(|()| near_the_oracle(scene, density, Precision::Exact))
            });
        }
        let (field, meshed) = &self.field;
        checks.about(FIELD, Precision::Exact);
        checks.add("oracle", &[], || meshed.check(&field.samples()).map(|()| size_of_mesh("a closed mesh of", meshed)));
    }

    fn check_device(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        for system in &self.small {
            system.check(device, precision, checks, |density| near_the_oracle(&system.scene, density, precision));
        }
        let (field, expected) = &self.field;
        checks.about(FIELD, precision);
        for (stage, levels) in [("mesh", None), ("slabs", Some(SLAB_LEVELS))] {
            checks.add(stage, &["mesh"], || {
                let mut isosurface = attempt(|| device.plan_isosurface())?;
                isosurface.set_slab_thickness(levels);
                attempt(|| field.mesh(&mut isosurface))?.same_as(expected).map(|()| size_of_mesh("the same", expected))
            });
        }
    }

    fn check_large(&self, device: &Device, precision: Precision, cpu: &Device, checks: &mut Checks) {
        match self.large.get_or_init(|| attempt(|| expect(systems::large_scenes()?, cpu))) {
            Ok(large) => large.iter().for_each(|system| {
                system.check(device, precision, checks, |density| system.expected.compare_fast(density));
            }),
            Err(reason) => {
                checks.about("surf_large", precision);
                checks.add("density", &[], || Err(format!("the CPU gave nothing to compare with: {reason}")));
            }
        }
    }

    fn digests(&self) -> Vec<Digest> {
        let digest = |System { name, expected: Outcome { density, meshed }, .. }: &System| {
            let values = density.values.iter().map(|&value| f64::from(value));
            Digest::new(name, values.chain(numbers_of_colors(&density.colors)).chain(numbers_of_mesh(meshed)))
        };
        self.small.iter().map(digest).chain([Digest::new(FIELD, numbers_of_mesh(&self.field.1))]).collect()
    }
}

impl System {
    fn check(&self, device: &Device, precision: Precision, checks: &mut Checks, fast: impl Fn(&Density) -> Finding) {
        let Self { name, scene, expected } = self;
        let run = |levels: Option<usize>| {
            attempt(|| {
                let mut surface = scene.plan(device, precision)?;
                surface.set_slab_thickness(levels);
                Outcome::of(scene, &mut surface)
            })
        };
        let (whole, is_exact) = (run(None), precision == Precision::Exact);
        let whole = || whole.as_ref().map_err(String::clone);
        checks.about(name, precision);
        checks.add("density", &[], || match &whole()?.density {
            got if is_exact => {
                same_density(got, &expected.density).map(|()| format!("the same {} points", got.values.len()))
            }
            got => fast(got),
        });
        checks.add("mesh", &["density"], || match whole()? {
            Outcome { meshed, .. } if is_exact => {
                meshed.same_as(&expected.meshed).map(|()| size_of_mesh("the same", meshed))
            }
            Outcome { meshed, density } => {
                scene.check_mesh(meshed, density).map(|()| size_of_mesh("its density's", meshed))
            }
        });
        checks.add("slabs", &["density", "mesh"], || {
            let cut = run(Some(SLAB_LEVELS))?;
            cut.same_as(whole()?).map(|()| format!("the same density and mesh in {} slabs", cut.meshed.slabs))
        });
    }
}

fn near_the_oracle(scene: &Scene, density: &Density, precision: Precision) -> Finding {
    let share = scene.check_density(density, precision)?;
    Ok(format!("the worst point has {:.0}% of the error that rounding allows it", 100.0 * share))
}

fn size_of_mesh(whose: &str, Meshed { mesh, .. }: &Meshed) -> String {
    format!("{whose} {} vertices and {} triangles", mesh.vertices.len(), mesh.triangles.len())
}

fn numbers_of_colors(colors: &Option<Vec<[u8; 3]>>) -> impl Iterator<Item = f64> {
    colors.iter().flatten().flatten().map(|&part| f64::from(part))
}

fn numbers_of_mesh(Meshed { mesh, grid, area, volume, .. }: &Meshed) -> impl Iterator<Item = f64> {
    let vectors = mesh.vertices.iter().chain(&mesh.normals).flatten().map(|&part| f64::from(part));
    let corners = mesh.triangles.iter().flatten().map(|&vertex| f64::from(vertex));
    vectors.chain(numbers_of_colors(&mesh.colors)).chain(corners).chain(grid.origin()).chain([*area, *volume])
}
