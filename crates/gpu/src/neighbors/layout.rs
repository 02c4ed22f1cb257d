//! Each system's grid, which follows from its cell and its atom count alone.

use bytemuck::{Pod, Zeroable};
use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::neighbors::{Boundary, MAX_MULTIPLE, NeighborSettings, NeighborSystem};
use molkern_core::vector::{Matrix, Vector, combine, dot, norm};
use molkern_core::{Error, Result};

pub const COLUMN_STEPS: u32 = 256;
pub const SLAB_STEPS: u32 = 32;
/// Says that a system's images are in order as they are numbered.
pub const NATURAL_ORDER: u32 = u32::MAX;
/// Keeps a period, and the differences within it, in 31 bits.
const MAX_COLUMNS: f64 = (1 << 21) as f64;
/// The slabs that a cluster may span. Sparse atoms need long clusters to fill them.
const CLUSTER_SLABS: u32 = 64;
/// In Å. A cube of condensed matter with this edge fills a cluster, so columns are no narrower, within reason.
const FULL_CLUSTER_EDGE: f64 = 6.8;
/// So few atoms are not worth sorting along an open axis.
const FEW_ATOMS: usize = 256;

/// `Axis` in `kernels/shared/neighbors/search.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Axis {
    scale: f64,
    period: u32,
    cells: u32,
    images: u32,
    step: f32,
}

/// `System` there.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct DeviceSystem {
    cell: Matrix,
    reciprocal: Matrix,
    axes: [Axis; 3],
    multiples: [[i32; 3]; 3],
    first_atom: u32,
    atoms: u32,
    first_slot: u32,
    slots: u32,
    is_hashed: u32,
    first_order: u32,
    cluster_slabs: u32,
    reach_steps: u32,
    skew: f32,
    rounding: f32,
    padding: u32,
}

/// What the systems of a batch take in all.
#[derive(Default)]
pub struct Layout {
    pub atoms: usize,
    pub slots: usize,
    /// For each system whose cell is not compact, the numbers of its images in the order of their shifts.
    pub orders: Vec<u32>,
}

impl Layout {
    /// Lays out the next system.
    pub fn add(&mut self, system: &NeighborSystem, settings: &NeighborSettings) -> Result<DeviceSystem> {
        let empty = DeviceSystem { first_atom: self.atoms as u32, ..Zeroable::zeroed() };
        if system.atoms == 0 {
            return Ok(empty);
        }
        let (boundary, basis) = (&system.boundary, system.boundary.basis());
        let rounding = greatest_rounding(boundary, settings.cutoff + settings.skin)?;
        // Both the places at a search and the tests after it are rounded.
        let reach = settings.cutoff + settings.skin + 2.0 * rounding;
        let per_length = basis.reciprocal.map(norm);
        let mut axes = [0, 1, 2].map(|k| Axis::new(system, k, per_length[k], reach));
        let reach_steps = [0, 1, 2].map(|k| (reach * per_length[k] * axes[k].scale).ceil() + 2.0);

        // Short clusters see only one image of an atom along the columns, if the cell has room for them.
        let spare_steps = f64::from(axes[2].period) - 2.0 * reach_steps[2] - 1.0;
        let room = if spare_steps >= f64::from(COLUMN_STEPS) { spare_steps as u32 / SLAB_STEPS } else { axes[2].cells };
        let cluster_slabs = room.min(CLUSTER_SLABS);
        let cluster_steps = [COLUMN_STEPS, COLUMN_STEPS, cluster_slabs * SLAB_STEPS];
        for k in (0..3).filter(|&k| boundary.periodic()[k]) {
            axes[k].images += ((f64::from(cluster_steps[k]) + 2.0 * reach_steps[k]) / f64::from(axes[k].period)) as u32;
        }

        let cells: f64 = axes.iter().map(|axis| f64::from(axis.cells)).product();
        let is_hashed = cells > (2 * system.atoms + 8) as f64;
        let slots = if is_hashed { system.atoms.next_power_of_two() } else { cells as usize };
        let laid_out = DeviceSystem {
            cell: *boundary.vectors(),
            reciprocal: basis.reciprocal,
            axes,
            multiples: basis.multiples,
            atoms: system.atoms as u32,
            first_slot: self.slots as u32,
            slots: slots as u32,
            is_hashed: is_hashed.into(),
            first_order: self.order_images(axes.map(|axis| axis.images), &basis.multiples)?,
            cluster_slabs,
            reach_steps: (reach_steps[2] as u32).min(axes[2].period.wrapping_sub(1)),
            skew: skew(&basis.reciprocal, per_length) as f32,
            rounding: (2.0 * rounding * (2.0 * settings.cutoff + rounding)) as f32,
            ..empty
        };
        (self.atoms, self.slots) = (self.atoms + system.atoms, self.slots + slots);
        Ok(laid_out)
    }

    /// Images are numbered along the compact vectors, the last fastest, but listed in the order of the caller's shifts.
    fn order_images(&mut self, images: [u32; 3], multiples: &[[i32; 3]; 3]) -> Result<u32> {
        let (first, count) = (self.orders.len(), images.map(f64::from).iter().product::<f64>() as usize);
        if count > super::MAX_CANDIDATES - first {
            return Err(super::too_many_candidates());
        }
        if (0..3).all(|k| images[k] == 1 || multiples[k] == [0, 1, 2].map(|axis| i32::from(axis == k))) {
            return Ok(NATURAL_ORDER);
        }
        self.orders.try_reserve(count).map_err(|_| Error::out_of_memory("a cell's images", 4 * count as u64))?;
        self.orders.extend(0..count as u32);
        self.orders[first..].sort_unstable_by_key(|&image| {
            let [a, b, c] = [image / images[2] / images[1], image / images[2] % images[1], image % images[2]];
            let along = |times: u32, row: usize, k: usize| i64::from(times) * i64::from(multiples[row][k]);
            [0, 1, 2].map(|k| along(a, 0, k) + along(b, 1, k) + along(c, 2, k))
        });
        Ok(first as u32)
    }
}

impl Axis {
    /// `per_length` is how fast the compact cell's coordinate grows, per Å.
    fn new(system: &NeighborSystem, k: usize, per_length: f64, reach: f64) -> Self {
        // A cluster looks no further than the columns next to its own.
        let width = FULL_CLUSTER_EDGE.clamp(reach * (1.0 + 1e-6), 4.0 * reach);
        let (columns, cell_steps) = (1.0 / (per_length * width), if k < 2 { COLUMN_STEPS } else { SLAB_STEPS });
        let (scale, period, cells) = if system.boundary.periodic()[k] {
            let period = columns.clamp(1.0, MAX_COLUMNS) as u32 * COLUMN_STEPS;
            (f64::from(period), period, period / cell_steps)
        } else if system.atoms > FEW_ATOMS {
            (columns * f64::from(COLUMN_STEPS), 0, u32::MAX / cell_steps + 1)
        } else {
            return Self { scale: 0.0, period: 0, cells: 1, images: 1, step: 0.0 };
        };
        Self { scale, period, cells, images: 1, step: ((1.0 - 1e-5) / (scale * per_length * reach)) as f32 }
    }
}

/// [`Boundary::rounding_within`] for any atoms that are not refused, since the host may never see them.
fn greatest_rounding(boundary: &Boundary, reach: f64) -> Result<f64> {
    let size = |[x, y, z]: Vector| x.abs() + y.abs() + z.abs();
    let cells = boundary.basis().reciprocal.map(|row| MAX_COORDINATE * size(row) + 1.0);
    let multiples = combine(cells, &boundary.basis().multiples.map(|row| row.map(|multiple| multiple.abs().into())));
    let translation = dot(multiples.map(|multiple| multiple.min(MAX_MULTIPLE)), boundary.vectors().map(size));
    Ok(boundary.rounding_within(reach, 0.0)? + (translation + 3.0 * MAX_COORDINATE) * 2f64.powi(-47))
}

/// Gershgorin's bound on the greatest eigenvalue of the matrix of cosines between the normals.
fn skew(reciprocal: &Matrix, lengths: Vector) -> f64 {
    let cosine = |k: usize, l: usize| (dot(reciprocal[k], reciprocal[l]) / (lengths[k] * lengths[l])).abs();
    let [a, b, c] = [cosine(1, 2), cosine(2, 0), cosine(0, 1)];
    1.0 + a + b + c - a.min(b).min(c)
}
