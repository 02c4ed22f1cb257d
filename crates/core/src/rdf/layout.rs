//! How to search one frame: what the CPU and the GPUs both work from.
//!
//! An atom has an exact position on the lattice, and a *place*: the same, moved into the cell's brick and turned to
//! its axes. Searches and guesses use places, so that every cell is a rectangular box with shifted images.

use super::fit::{fit, sample_of};
use super::guess::ROUNDING;
use super::{Grid, Guess, Periodic, RdfBins, RdfFrame, RdfPairs, Steps, Weight, exact_dot, is_nearest, steps_of};
use crate::bounds::Bounds;
use crate::lattice::{Images, STEP, snap};
use crate::vector::{Matrix, Vector, combine, dot, norm, project, sub};

/// The least length of a box's edge, in Å.
const THINNEST: f64 = 1e-3;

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
    /// Lays out a frame whose selected atoms have been checked, and lie within `bounds`.
    pub fn new(bins: &RdfBins, frame: &RdfFrame<'_>, bounds: &Bounds) -> Self {
        // Fetched first, so that their cache misses overlap.
        let sample: Vec<_> = sample_of(frame.pairs).into_iter().map(|atom| frame.positions[atom as usize]).collect();
        Self::from_sample(bins, frame.pairs, &frame.weight, bounds, &sample)
    }

    /// The same from the positions of the atoms that [`sample_of`] names.
    pub fn from_sample(bins: &RdfBins, pairs: &RdfPairs, weight: &Weight, bounds: &Bounds, sample: &[Vector]) -> Self {
        let periodic = weight.periodic.as_deref();
        let placing = Placing::new(periodic, bounds);
        let open = sub(bounds.high.map(snap), placing.origin).map(|length| length.max(THINNEST));
        let (lengths, extent, farthest) =
            periodic.map_or((open, open, norm(open)), |periodic| (periodic.brick, periodic.extent, periodic.radius));
        let range = bins.r_max().min(farthest);
        let extent = extent.map(|extent| extent.min(range));
        let places: Vec<_> = sample.iter().map(|&position| placing.place(placing.exact(position))).collect();
        let (grid, side) = fit(lengths, range, pairs.split(), &places);

        // Wide enough for an ordinary cluster, but tied to the range, since it enters the error of every guess.
        let span = (3.0 * side).clamp(0.5 * range, 4.0 * range);
        // No member lies farther from the centre of its box than √3 spans.
        let spread = 1.75 * span;
        // Turning a position costs a few roundings of f64, and boxes and gaps cost some tens of f32.
        let slack = 1e-14 * norm(lengths);
        let padded = |length: f64| length + 1e-5 * (range + span) + slack;
        let (radius, guess) = (padded(range), Guess::new(bins, spread, slack));

        let last_edge = bins.squared_edges()[bins.count()];
        let faces = periodic.iter().flat_map(|periodic| periodic.faces);
        let faces: Vec<_> =
            faces.filter(|&face| exact_dot(face, face) < 4 * last_edge && is_face(face, periodic)).collect();
        let vectors = faces.iter().map(|face| project(&placing.axes, face.map(|steps| steps as f64 * STEP)));
        let normals =
            vectors.map(|v| v.map(|component| (2.0 * component / (dot(v, v) * guess.scale)) as f32)).collect();
        // A height takes under 16 roundings of offsets this long, and then a few of its own to be compared with 1.
        let height_error = 16.0 * ROUNDING * (radius + 3.0 * spread) + slack;
        let face_margin = (height_error / periodic.map_or(1.0, Periodic::inner_radius) + 4.0 * ROUNDING) as f32;
        // Each axis gets its own padding here. That of the range would add countless images across a needle.
        let images = images(periodic, extent.map(|extent| 1.0001 * extent + slack), pairs.is_same());
        Self { placing, grid, images, radius, reach: extent.map(padded), span, guess, faces, normals, face_margin }
    }

    /// The slot of an exact displacement, or none if it is not the nearest image.
    ///
    /// Ties are broken by the displacement's sign, so it must point from the earlier atom to the later.
    pub fn exact_slot(&self, bins: &RdfBins, displacement: Vector) -> Option<usize> {
        let steps = steps_of(displacement);
        is_nearest(steps, &self.faces).then(|| bins.slot(exact_dot(steps, steps)))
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
