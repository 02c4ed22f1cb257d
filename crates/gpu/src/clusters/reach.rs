//! The list's range in the coordinates of the bins. `kernels/shared/clusters/build.cuh` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::clusters::ListGeometry;
use molkern_core::lattice::{EXACT_RANGE, Images, MAX_COORDINATE};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::vector::{Matrix, Vector, dot, norm};
use molkern_core::zones::CLASSES;

/// In Å; far more than snapping moves an atom or an image.
const ROUNDING: f64 = 1e-4;
/// With atoms within 1,000 Å of the origin, shifts up to this long keep differences within the 4,096 Å of an i32.
const LONG_SHIFT: f64 = 2000.0;

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
pub struct Reach {
    axes: Matrix,
    along: Vector,
    margin: Vector,
    skins: [f64; 2],
    centres: [[f64; 2]; 3],
    barred: [u32; CLASSES],
    metric: [f32; 6],
    squared: f32,
    inner_squared: f32,
    narrow_extent: f32,
    periodic: u32,
    divided: u32,
    long_shifts: u32,
}

impl Reach {
    /// For a build, or a pruning, now.
    pub fn new(images: Images, NonbondedSpec { settings, bars, window, .. }: &NonbondedSpec) -> Self {
        let bits = |axes: [bool; 3]| (0..3).map(|axis| u32::from(axes[axis]) << axis).sum();
        let skins = [settings.skin, settings.inner_skin.unwrap_or(0.0)];
        let [geometry, inner] = skins.map(|skin| ListGeometry::new(images, settings.cutoff, skin));
        const IDENTITY: Matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let cell = images.cell;
        let (vectors, axes) = cell.map_or((IDENTITY, IDENTITY), |cell| (cell.vectors(), *cell.reciprocal()));
        // No two atoms are further apart, and a finite value keeps infinity out of the interval arithmetic.
        let reach = geometry.reach.min(10.0 * MAX_COORDINATE);
        Self {
            axes,
            along: axes.map(|axis| reach * norm(axis)),
            margin: axes.map(|axis| ROUNDING * norm(axis)),
            skins: [geometry.skin, inner.skin],
            centres: window.centres,
            barred: bars.barred.map(u32::from),
            metric: triangular_metric(&vectors, &axes).map(|entry| entry as f32),
            squared: (reach * reach) as f32,
            inner_squared: (inner.reach * inner.reach) as f32,
            // The cluster can stretch by the skin, and a neighbour in range lies a cutoff further out.
            narrow_extent: (EXACT_RANGE - reach - ROUNDING) as f32,
            periodic: bits(window.periodic_axes(&images)),
            divided: bits(window.divided),
            long_shifts: cell.is_some_and(|cell| cell.lengths().iter().sum::<f64>() > LONG_SHIFT).into(),
        }
    }
}

/// The cell's vectors in an orthonormal frame whose third axis lies along c and whose first is normal to b and c.
fn triangular_metric([a, b, c]: &Matrix, reciprocal: &Matrix) -> [f64; 6] {
    let c_length = norm(*c);
    let (a_z, b_z) = (dot(*a, *c) / c_length, dot(*b, *c) / c_length);
    let b_y = (dot(*b, *b) - b_z * b_z).sqrt();
    [1.0 / norm(reciprocal[0]), (dot(*a, *b) - a_z * b_z) / b_y, b_y, a_z, b_z, c_length]
}
