//! How to search one frame: what the CPU and the GPUs both work from.
//!
//! An atom has an exact position on the lattice, and a *place*: the same, moved into the cell's brick and turned to
//! its axes. Searches and guesses use places, so that every cell is a rectangular box with shifted images.

use super::grid::{MAX_COLUMNS, even_side, uncrowded_side};
use super::guess::ROUNDING;
use super::{Bounds, Grid, Guess, Periodic, RdfBins, RdfFrame, Steps, exact_dot, is_nearest, steps_of};
use crate::lattice::{Images, STEP, snap};
use crate::vector::{Matrix, Vector, combine, dot, norm, project, sub};

/// The least length of a box's edge, in Å.
const THINNEST: f64 = 1e-3;
/// Fewer atoms than this are not sampled, as all their pairs cost little.
const FEW_ATOMS: usize = 1024;
/// The frames that one sample serves.
const SAMPLE_LIFE: u32 = 16;

/// One periodic translation.
#[derive(Debug, Clone, Copy)]
pub struct Image {
    /// How many of each vector of the basis it is.
    pub multiples: [i8; 3],
    /// What it adds to a place.
    pub place: Vector,
    /// What it adds to an exact position.
    pub exact: Vector,
}

/// The search of one frame. Lengths are in Å.
#[derive(Debug, Clone)]
pub struct Layout {
    /// What moves atoms to their places.
    pub placing: Placing,
    /// The grid over the places.
    pub grid: Grid,
    /// The translations that can bring a pair into range; the first is none. Within one selection, only one of each two
    /// opposite ones is here.
    pub images: Vec<Image>,
    /// No pair farther than this counts, even with rounding.
    pub radius: f64,
    /// The same along each axis.
    pub reach: Vector,
    /// A cluster is split so that each part lies within this of its first atom, along each axis.
    pub span: f64,
    /// The guess of a slot, for offsets from the centre of such a part.
    pub guess: Guess,
    /// Those of [`Periodic::faces`] that the range passes.
    pub faces: Vec<Steps>,
    /// For each, a vector whose product with a scaled displacement is ±1 on the face and its opposite.
    pub normals: Vec<[f32; 3]>,
    /// The error of such a product.
    pub face_margin: f32,
}

/// The way from a position to its place. In an open system `basis` and `inverse_brick` are zero.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Placing {
    pub images: Images,
    pub basis: Matrix,
    pub axes: Matrix,
    pub inverse_brick: Vector,
    pub origin: Vector,
}

impl Placing {
    fn new(periodic: Option<&Periodic>, bounds: &Bounds) -> Self {
        match periodic {
            Some(&Periodic { images, basis, axes, brick, .. }) => {
                Self { images, basis, axes, inverse_brick: brick.map(f64::recip), origin: [0.0; 3] }
            }
            None => Self {
                images: Images::new(None),
                basis: Matrix::default(),
                axes: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
                inverse_brick: [0.0; 3],
                origin: bounds.low.map(snap),
            },
        }
    }

    /// Snaps a position, and moves it into the brick by whole lattice vectors.
    #[inline(always)]
    pub fn exact(&self, position: Vector) -> Vector {
        let mut exact = self.images.wrap_and_snap(position);
        for k in [2, 1, 0] {
            let (multiple, [x, y, z]) = ((dot(self.axes[k], exact) * self.inverse_brick[k]).floor(), self.basis[k]);
            exact = sub(exact, [multiple * x, multiple * y, multiple * z]);
        }
        exact
    }

    /// The place of an exact position.
    #[inline(always)]
    pub fn place(&self, exact: Vector) -> Vector {
        sub(project(&self.axes, exact), self.origin)
    }
}

impl Layout {
    /// The slot of an exact displacement, or none if it is not the nearest image.
    ///
    /// Ties are broken by the displacement's sign, so it must point from the earlier atom to the later.
    pub fn exact_slot(&self, bins: &RdfBins, displacement: Vector) -> Option<usize> {
        let steps = steps_of(displacement);
        is_nearest(steps, &self.faces).then(|| bins.slot(exact_dot(steps, steps)))
    }
}

/// Lays out frame after frame.
pub struct Planner {
    bins: RdfBins,
    last_sample: Option<Sampled>,
}

/// What a sample made of the width of evenly filled columns.
struct Sampled {
    even: f64,
    side: f64,
    age: u32,
}

impl Planner {
    /// Starts with no knowledge of the system.
    pub fn new(bins: &RdfBins) -> Self {
        Self { bins: bins.clone(), last_sample: None }
    }

    /// Lays out a frame whose selected atoms have been checked, and lie within `bounds`.
    pub fn layout(&mut self, frame: &RdfFrame<'_>, bounds: &Bounds) -> Layout {
        let periodic = frame.weight.periodic.as_deref();
        let placing = Placing::new(periodic, bounds);
        let open = sub(bounds.high.map(snap), placing.origin).map(|length| length.max(THINNEST));
        let (lengths, extent, farthest) =
            periodic.map_or((open, open, norm(open)), |periodic| (periodic.brick, periodic.extent, periodic.radius));
        let range = self.bins.r_max().min(farthest);
        let side = self.side(frame, &placing, lengths, range);
        let span = (3.0 * side).clamp(0.5 * range, 4.0 * range);
        // Turning a position costs a few roundings of f64.
        let slack = 1e-14 * norm(lengths);
        let padded = |length: f64| length + 1e-5 * (range + span) + slack;
        let (radius, reach) = (padded(range), extent.map(|extent| padded(extent.min(range))));
        let spread = 1.75 * span;
        let guess = Guess::new(&self.bins, spread, slack);

        let last_edge = self.bins.squared_edges()[self.bins.count()];
        let faces = periodic.iter().flat_map(|periodic| periodic.faces);
        let faces: Vec<_> =
            faces.filter(|&face| exact_dot(face, face) < 4 * last_edge && is_face(face, periodic)).collect();
        let vectors = faces.iter().map(|face| project(&placing.axes, face.map(|steps| steps as f64 * STEP)));
        let normals =
            vectors.map(|v| v.map(|component| (2.0 * component / (dot(v, v) * guess.scale)) as f32)).collect();
        let face_margin =
            (16.0 * ROUNDING * (radius + 3.0 * spread) + slack) / periodic.map_or(1.0, Periodic::inner_radius);
        Layout {
            placing,
            grid: Grid::new(lengths, side, frame.pairs.split()),
            images: images(periodic, extent.map(|extent| 1.0001 * extent.min(range) + slack), frame.pairs.is_same()),
            radius,
            reach,
            span,
            guess,
            faces,
            normals,
            face_margin: (face_margin + 4.0 * ROUNDING) as f32,
        }
    }

    /// The width of the columns.
    fn side(&mut self, frame: &RdfFrame<'_>, placing: &Placing, lengths: Vector, range: f64) -> f64 {
        let atoms = &frame.pairs.atoms()[..frame.pairs.split()];
        let even = even_side(lengths, atoms.len());
        // Narrower columns would cost more to visit than they save.
        let least = (range / 64.0).max(norm(lengths) / MAX_COLUMNS);
        if atoms.len() < FEW_ATOMS {
            return even.max(least);
        }
        self.last_sample.take_if(|last| last.age >= SAMPLE_LIFE || (even / last.even - 1.0).abs() > 0.1);
        let sampled = self.last_sample.get_or_insert_with(|| {
            // About a hundred pairs of these share a cube. The jitter keeps them off any period of the atoms' order.
            let stride = atoms.len().isqrt() * 2 / 5;
            let jitter = |at: usize| ((at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33) as usize % stride;
            let chosen = (0..atoms.len() / stride).map(|at| atoms[at * stride + jitter(at * at)] as usize);
            let sample: Vec<_> = chosen.map(|atom| placing.place(placing.exact(frame.positions[atom]))).collect();
            Sampled { even, side: uncrowded_side(even, least, &sample, atoms.len()), age: 0 }
        });
        sampled.age += 1;
        sampled.side.max(least)
    }
}

/// Whether a face has any area. That of a rectangular cell's diagonal has none, and bounds nothing.
fn is_face(face: Steps, periodic: Option<&Periodic>) -> bool {
    // Its centre then lies on another face.
    let mut others = periodic.iter().flat_map(|periodic| periodic.faces).filter(|&other| other != face);
    others.all(|other| exact_dot(face, other).abs() < exact_dot(other, other))
}

/// The translations that bring the brick within `reach` of itself.
fn images(periodic: Option<&Periodic>, reach: Vector, halved: bool) -> Vec<Image> {
    let mut images = vec![Image { multiples: [0; 3], place: [0.0; 3], exact: [0.0; 3] }];
    let Some(Periodic { basis, axes, brick, .. }) = periodic else { return images };
    let turned = basis.map(|vector| project(axes, vector));
    let multiples = |k: usize, start: f64| {
        let limit = brick[k] + reach[k];
        ((-limit - start) / brick[k]).ceil() as i8..=((limit - start) / brick[k]).floor() as i8
    };
    for c in multiples(2, 0.0) {
        for b in multiples(1, f64::from(c) * turned[2][1]) {
            for a in multiples(0, f64::from(c) * turned[2][0] + f64::from(b) * turned[1][0]) {
                if [c, b, a] > [0; 3] || (!halved && [c, b, a] < [0; 3]) {
                    let exact = combine([a, b, c].map(f64::from), basis);
                    images.push(Image { multiples: [a, b, c], place: project(axes, exact), exact });
                }
            }
        }
    }
    images
}
