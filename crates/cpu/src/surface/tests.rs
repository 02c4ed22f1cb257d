//! Every level against the reference, on grids of several blocks.

use std::sync::Arc;

use molkern_core::Precision;
use molkern_core::backend::Backend;
use molkern_core::surface::colors::Palette;
use molkern_core::surface::gaussians::factor;
use molkern_core::surface::{
    Density, Gaussians, Grid, Measures, Positions, Slabs, Source, SurfacePlan, SurfaceSettings, TriangleMesh,
};
use molkern_core::vector::Vector;

use super::Surface;
use crate::host::Host;
use crate::reference::Reference;
use crate::simd::Level;

/// From 0 to 1.
fn noise(seed: usize) -> f64 {
    ((seed as f64 * 12.9898).sin() * 43_758.545).rem_euclid(1.0)
}

fn color(seed: usize) -> [u8; 3] {
    [0, 1, 2].map(|k| (256.0 * noise(7 * seed + k)) as u8)
}

fn plan(level: Level, threads: usize) -> Surface {
    Surface::new(&Arc::new(Host::with_threads(level, threads).unwrap()))
}

fn reference() -> Box<dyn SurfacePlan> {
    Reference.plan_surface().unwrap()
}

fn slabs(grid: Grid, thickness: usize) -> Slabs {
    Slabs { grid, thickness, budget: u64::MAX, part: None }
}

struct Scene {
    atoms: Arc<Gaussians>,
    positions: Vec<Vector>,
    grid: Grid,
}

impl Scene {
    fn new(shape: [usize; 3], settings: SurfaceSettings, atoms: impl Iterator<Item = (Vector, f64)>) -> Self {
        let (positions, radii): (Vec<_>, Vec<_>) = atoms.unzip();
        let mut atoms = Gaussians::new(&radii, &settings.resolve().unwrap()).unwrap();
        atoms.palette = Some(Palette::new(&(0..radii.len()).map(color).collect::<Vec<_>>()));
        Self { atoms: Arc::new(atoms), positions, grid: Grid::new([0.0; 3], 1.0, shape).unwrap() }
    }

    /// A cloud that spills over some faces and leaves others empty, with a wide atom, a point atom and an outlier.
    fn cloud(settings: SurfaceSettings, count: usize) -> Self {
        let small = |atom| ([0, 1, 2].map(|k| 40.0 * noise(4 * atom + k) - 4.0), 0.3 + noise(4 * atom + 3));
        let others = [([45.0, 40.0, 25.0], 3.0), ([3.0; 3], 0.0), ([-900.0; 3], 2.0), ([69.0, 2.0, 44.0], 1.0)];
        Self::new([70, 37, 45], settings, (0..count).map(small).chain(others))
    }

    fn density(&self, plan: &mut dyn SurfacePlan, thickness: usize) -> Density {
        let (grid, positions) = (self.grid, Positions::Host(&self.positions));
        let mut density = Density::new(grid, vec![-1.0; grid.points()], Some(vec![[1; 3]; grid.points()]), None);
        plan.set_atoms(&self.atoms).unwrap();
        plan.density(positions, &slabs(grid, thickness), &mut density, &mut None).unwrap();
        density
    }

    fn mesh(&self, plan: &mut dyn SurfacePlan, thickness: usize) -> (Measures, TriangleMesh) {
        plan.set_atoms(&self.atoms).unwrap();
        mesh(plan, Source::Atoms(Positions::Host(&self.positions)), slabs(self.grid, thickness))
    }
}

fn mesh(plan: &mut dyn SurfacePlan, source: Source<'_>, slabs: Slabs) -> (Measures, TriangleMesh) {
    let (measures, mut mesh) = (plan.mesh(source, &slabs, 0.5, &mut None).unwrap(), TriangleMesh::default());
    mesh.vertices = vec![[0.0; 3]; measures.vertices as usize];
    mesh.normals = mesh.vertices.clone();
    mesh.colors = plan.addresses().colors.map(|_| vec![[0; 3]; mesh.vertices.len()]);
    mesh.triangles = vec![[0; 3]; measures.triangles as usize];
    plan.download(&mut mesh).unwrap();
    (measures, mesh)
}

#[test]
fn exact_has_the_bits_of_the_reference() {
    let exact = SurfaceSettings::new().precision(Precision::Exact);
    // Its sums pass 2³² units.
    let pile = Scene::new([6, 5, 4], exact, (0..9000).map(|atom| ([2.0, 2.0 + 0.1 * noise(atom), 1.0], 0.6)));
    let scenes = [Scene::cloud(exact, 1500), Scene::cloud(exact.gaussian_cutoff(f64::INFINITY), 50), pile];
    let expected =
        scenes.each_ref().map(|scene| (scene.density(&mut *reference(), 1), scene.mesh(&mut *reference(), 1)));
    assert!(expected[2].0.values.iter().any(|&value| value > 8192.0));
    for level in Level::available() {
        let mut plan = plan(level, 2);
        for (scene, (density, mesh)) in scenes.iter().zip(&expected) {
            assert!(scene.density(&mut plan, 14) == *density, "{}", level.name());
            for thickness in [5, 46] {
                assert!(scene.mesh(&mut plan, thickness) == *mesh, "{}, {thickness} levels", level.name());
            }
        }
    }
}

#[test]
fn fast_is_accurate_in_the_tails_and_in_a_pile() {
    let pile = Scene::new([4, 3, 2], SurfaceSettings::new(), (0..200_000).map(|atom| ([noise(atom); 3], 1.5)));
    for scene in [Scene::cloud(SurfaceSettings::new().gaussian_cutoff(13.0), 40), pile] {
        let ([nx, ny, nz], mut expected) = (scene.grid.shape(), vec![0.0; scene.grid.points()]);
        for (atom, &position) in scene.positions.iter().enumerate() {
            let placed = scene.atoms.place(atom, position, &scene.grid);
            let along = |axis, points| (0..points).map(|at| f64::from(factor(&placed, axis, at))).collect::<Vec<_>>();
            let (xs, ys, zs) = (along(0, nx), along(1, ny), along(2, nz));
            expected
                .iter_mut()
                .enumerate()
                .for_each(|(at, sum)| *sum += xs[at % nx] * ys[at / nx % ny] * zs[at / nx / ny]);
        }
        for level in Level::available() {
            for (got, expected) in scene.density(&mut plan(level, 2), 46).values.into_iter().zip(&expected) {
                assert!((f64::from(got) - expected).abs() < 1e-6 * expected + 2e-38, "{got} for {expected}");
            }
        }
    }
}

#[test]
fn fast_depends_on_neither_threads_nor_slabs() {
    let scene = Scene::cloud(SurfaceSettings::new(), 3000);
    for level in Level::available() {
        let (mut one, mut three) = (plan(level, 1), plan(level, 3));
        let (density, whole) = (scene.density(&mut one, 46), scene.mesh(&mut one, 46));
        assert!(scene.density(&mut three, 2) == density && scene.mesh(&mut three, 1) == whole, "{}", level.name());
        let (measures, of_density) = mesh(&mut one, Source::Samples(&density.values, None), slabs(scene.grid, 9));
        assert!(measures == whole.0 && of_density.normals == whole.1.normals && of_density.colors.is_none());
    }
}

#[test]
fn noise_has_the_mesh_of_the_reference() {
    for shape in [[1, 1, 1], [31, 2, 3], [32, 31, 2], [33, 32, 1], [1, 66, 4], [64, 30, 3], [107, 33, 5]] {
        let grid = Grid::new([-3.0, 1.0, 0.5], 0.7, shape).unwrap();
        let values: Vec<_> = (0..grid.points()).map(|at| 1.0 - (8.0 * noise(at)).floor() as f32 / 8.0).collect();
        let colors: Vec<_> = (0..grid.points()).map(color).collect();
        let source = Source::Samples(&values, Some(&colors));
        let expected = mesh(&mut *reference(), source, slabs(grid, 1));
        for level in Level::available() {
            for thickness in [1, 2, 6] {
                let got = mesh(&mut plan(level, 2), source, slabs(grid, thickness));
                assert!(got == expected, "{}, {shape:?}, {thickness} levels", level.name());
            }
        }
    }
}

#[test]
fn the_first_bad_atom_is_named() {
    let mut scene = Scene::cloud(SurfaceSettings::new(), 30_000);
    (scene.positions[12_345][1], scene.positions[29_000][0]) = (f64::NAN, f64::INFINITY);
    let mut plan = plan(Level::best(), 2);
    plan.set_atoms(&scene.atoms).unwrap();
    let error = plan.load(Positions::Host(&scene.positions), &mut None).unwrap_err();
    assert!(error.to_string().contains("12345"), "{error}");
}
