//! The vertices of one part of a slab.

use molkern_core::surface::Grid;
use molkern_core::surface::colors::{COLOR_STEP, Gamut};
use molkern_core::surface::vertices::{blend, cap_normal, crossing, normal, position, slope};

use super::block::ones;
use super::masks::{Masks, Part, WORD};
use super::planes::Field;

/// The edges that wait along each axis.
const QUEUE: usize = 256;

/// Where colours come from.
#[derive(Clone, Copy)]
pub enum Paint<'a> {
    /// Three channels that the values divide. They mean nothing where a value is zero.
    Sums(Field<'a>, Gamut),
    /// The caller's, for the whole grid.
    Samples(&'a [[u8; 3]]),
}

/// What all parts of a slab share.
pub struct Scene<'a> {
    pub grid: Grid,
    pub field: Field<'a>,
    pub paint: Option<Paint<'a>>,
    pub masks: &'a Masks,
    pub isovalue: f32,
}

/// A part's share of the arrays. All but the steps are empty if it belongs to the next slab.
pub struct Vertices<'a> {
    pub steps: &'a mut [u16],
    pub positions: &'a mut [[f32; 3]],
    pub normals: &'a mut [[f32; 3]],
    pub colors: &'a mut [[u8; 3]],
}

/// An edge's lower end, counted from the border, and its vertex's number in the part.
#[derive(Clone, Copy, Default)]
struct Waiting {
    column: u32,
    row: u32,
    vertex: u32,
}

/// A point of the grid itself, and the plane that it lies in between its neighbours.
#[derive(Clone, Copy)]
struct End<'a> {
    point: [usize; 3],
    planes: [&'a [f32]; 3],
}

impl Scene<'_> {
    /// Sorts the part's edges by axis, so that the work on each has no branch that is hard to predict.
    #[inline(always)]
    pub fn make_vertices(&self, index: usize, part: &Part, out: &mut Vertices<'_>) {
        let (level, rows) = self.masks.place_of(index);
        let (mut queues, mut lens, mut vertex) = ([[Waiting::default(); QUEUE]; 3], [0; 3], 0);
        for row in rows {
            for word in part.words() {
                let edges = self.masks.edges(self.masks.word_at(level, row, word));
                let owners = (edges[0] | edges[1] | edges[2]) as u32;
                if owners == 0 {
                    continue;
                }
                for bit in ones(owners) {
                    for axis in 0..3 {
                        let column = (word * WORD + bit) as u32;
                        queues[axis][lens[axis] % QUEUE] = Waiting { column, row: row as u32, vertex };
                        let is_crossed = edges[axis] >> bit & 1;
                        (lens[axis], vertex) = (lens[axis] + is_crossed as usize, vertex + is_crossed as u32);
                    }
                }
                if vertex == part.vertices || lens[0].max(lens[1]).max(lens[2]) + WORD >= QUEUE {
                    self.make_along::<0>(level, &queues[0][..lens[0]], out);
                    self.make_along::<1>(level, &queues[1][..lens[1]], out);
                    self.make_along::<2>(level, &queues[2][..lens[2]], out);
                    lens = [0; 3];
                }
            }
        }
    }

    #[inline(always)]
    fn make_along<const AXIS: usize>(&self, level: usize, edges: &[Waiting], out: &mut Vertices<'_>) {
        let shape = self.field.shape;
        // A cap's inner end stands for both.
        let inner = |index: usize, axis: usize| index.saturating_sub(1).min(shape[axis] - 1);
        let around = |z: usize| {
            let (before, after) = (z.saturating_sub(1), (z + 1).min(shape[2] - 1));
            [self.field.plane(before), self.field.plane(z), self.field.plane(after)]
        };
        let zs = [inner(level, 2), inner(level + usize::from(AXIS == 2), 2)];
        let planes = [around(zs[0]), around(zs[1])];
        let sums = match self.paint {
            Some(Paint::Sums(sums, _)) => [sums.plane(zs[0]), sums.plane(zs[1])],
            _ => [&[][..]; 2],
        };
        for &Waiting { column, row, vertex } in edges {
            let (owner, vertex) = ([column as usize, row as usize, level], vertex as usize);
            let end = |side: usize| {
                let along = |axis: usize| inner(owner[axis] + if axis == AXIS { side } else { 0 }, axis);
                End { point: [along(0), along(1), zs[side]], planes: planes[side] }
            };
            let (lower, upper) = (end(0), end(1));
            let (from, to) = (lower.value(shape), upper.value(shape));
            let (is_lower_face, is_upper_face) = (owner[AXIS] == 0, owner[AXIS] == shape[AXIS]);
            let steps = crossing((!is_lower_face).then_some(from), (!is_upper_face).then_some(to), self.isovalue);
            out.steps[vertex] = steps as u16;
            if out.positions.is_empty() {
                continue;
            }
            out.positions[vertex] = position(&self.grid, owner, AXIS, steps);
            out.normals[vertex] = if is_lower_face || is_upper_face {
                cap_normal(AXIS, is_upper_face)
            } else {
                normal(blend_each(lower.gradient(shape), upper.gradient(shape), steps), AXIS, to - from)
            };
            match self.paint {
                Some(Paint::Sums(_, gamut)) => {
                    let sums = blend_each(lower.sums(shape, sums[0], from), upper.sums(shape, sums[1], to), steps);
                    out.colors[vertex] = gamut.mean(sums, blend(from, to, steps));
                }
                Some(Paint::Samples(colors)) => {
                    let sums = blend_each(lower.sample(shape, colors), upper.sample(shape, colors), steps);
                    out.colors[vertex] = Gamut::FULL.mean(sums, 1.0);
                }
                None => {}
            }
        }
    }
}

#[inline(always)]
fn blend_each(from: [f32; 3], to: [f32; 3], steps: u32) -> [f32; 3] {
    [blend(from[0], to[0], steps), blend(from[1], to[1], steps), blend(from[2], to[2], steps)]
}

impl End<'_> {
    #[inline(always)]
    fn value(&self, shape: [usize; 3]) -> f32 {
        self.planes[1][self.point[1] * shape[0] + self.point[0]]
    }

    #[inline(always)]
    fn gradient(&self, shape: [usize; 3]) -> [f32; 3] {
        let ([x, y, z], [below, own, above]) = (self.point, self.planes);
        let at = y * shape[0] + x;
        let in_plane = |index: usize, points: usize, stride: usize| {
            if index > 0 && index + 1 < points {
                return slope(own[at - stride], own[at + stride], false);
            }
            slope(own[at - stride * usize::from(index > 0)], own[at + stride * usize::from(index + 1 < points)], true)
        };
        let across = slope(below[at], above[at], z == 0 || z + 1 == shape[2]);
        [in_plane(x, shape[0], 1), in_plane(y, shape[1], shape[0]), across]
    }

    #[inline(always)]
    fn sums(&self, [columns, ..]: [usize; 3], plane: &[f32], value: f32) -> [f32; 3] {
        let at = 3 * self.point[1] * columns + self.point[0];
        if value > 0.0 { [plane[at], plane[at + columns], plane[at + 2 * columns]] } else { [0.0; 3] }
    }

    #[inline(always)]
    fn sample(&self, shape: [usize; 3], colors: &[[u8; 3]]) -> [f32; 3] {
        let [red, green, blue] = colors[(self.point[2] * shape[1] + self.point[1]) * shape[0] + self.point[0]];
        [f32::from(red) * COLOR_STEP, f32::from(green) * COLOR_STEP, f32::from(blue) * COLOR_STEP]
    }
}
