//! The vertices of one part of a slab.

use molkern_core::surface::Grid;
use molkern_core::surface::colors::{COLOR_STEP, Gamut};
use molkern_core::surface::vertices::{blend, cap_normal, crossing, normal, position, slope};

use super::block::ones;
use super::masks::{Masks, Part, WORD};
use super::planes::Field;
use crate::simd::MAX_LANES;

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

/// Edges wait here by axis, so that the work on them vectorises and has no branch that is hard to predict.
pub struct EdgeQueue {
    edges: [[Waiting; QUEUE]; 3],
    /// At the lower ends and at the upper ones. A cap's inner end stands for both.
    ends: [Ends; 2],
    /// For each end, whether it lies on the border.
    on_border: [[bool; QUEUE]; 2],
    steps: [u32; QUEUE],
    normals: [[f32; QUEUE]; 3],
    colors: [[u8; QUEUE]; 3],
}

#[derive(Clone, Copy)]
struct Ends {
    values: [f32; QUEUE],
    gradients: [[f32; QUEUE]; 3],
    channels: [[f32; QUEUE]; 3],
}

impl Default for EdgeQueue {
    fn default() -> Self {
        let three = [[0.0; QUEUE]; 3];
        Self {
            edges: [[Waiting::default(); QUEUE]; 3],
            ends: [Ends { values: three[0], gradients: three, channels: three }; 2],
            on_border: [[false; QUEUE]; 2],
            steps: [0; QUEUE],
            normals: three,
            colors: [[0; QUEUE]; 3],
        }
    }
}

impl EdgeQueue {
    /// Writes a part's vertices.
    #[inline(always)]
    pub fn make(&mut self, scene: &Scene<'_>, index: usize, part: &Part, out: &mut Vertices<'_>) {
        let ((level, rows), mut lens, mut vertex) = (scene.masks.place_of(index), [0; 3], 0);
        for row in rows {
            for word in part.words() {
                let edges = scene.masks.edges(scene.masks.word_at(level, row, word));
                let owners = (edges[0] | edges[1] | edges[2]) as u32;
                if owners == 0 {
                    continue;
                }
                for bit in ones(owners) {
                    for axis in 0..3 {
                        let column = (word * WORD + bit) as u32;
                        self.edges[axis][lens[axis] % QUEUE] = Waiting { column, row: row as u32, vertex };
                        let is_crossed = edges[axis] >> bit & 1;
                        (lens[axis], vertex) = (lens[axis] + is_crossed as usize, vertex + is_crossed as u32);
                    }
                }
                if vertex == part.vertices || lens[0].max(lens[1]).max(lens[2]) + WORD >= QUEUE {
                    for (axis, count) in std::mem::take(&mut lens).into_iter().enumerate() {
                        self.empty(scene, level, axis, count.min(QUEUE), out);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn empty(&mut self, scene: &Scene<'_>, level: usize, axis: usize, count: usize, out: &mut Vertices<'_>) {
        for side in 0..2 {
            self.fetch(scene, level, axis, count, side);
        }
        // Whole vectors are quicker than a remainder. What lies beyond the count is left from earlier edges.
        let padded = count.next_multiple_of(MAX_LANES).min(QUEUE);
        match axis {
            0 => self.interpolate::<0>(scene.isovalue, padded),
            1 => self.interpolate::<1>(scene.isovalue, padded),
            _ => self.interpolate::<2>(scene.isovalue, padded),
        }
        if let Some(paint) = scene.paint {
            self.paint(paint, padded);
        }
        let (Self { normals: [x, y, z], colors: [red, green, blue], .. }, grid) = (&*self, scene.grid);
        for (at, edge) in self.edges[axis][..count].iter().enumerate() {
            let (vertex, steps) = (edge.vertex as usize, self.steps[at]);
            out.steps[vertex] = steps as u16;
            if !out.positions.is_empty() {
                out.positions[vertex] = position(&grid, [edge.column as usize, edge.row as usize, level], axis, steps);
                out.normals[vertex] = [x[at], y[at], z[at]];
            }
            if !out.colors.is_empty() {
                out.colors[vertex] = [red[at], green[at], blue[at]];
            }
        }
    }

    /// Reads the field at one end of each edge.
    #[inline(always)]
    fn fetch(&mut self, scene: &Scene<'_>, level: usize, axis: usize, count: usize, side: usize) {
        let ([nx, ny, nz], ends, edges) = (scene.field.shape, &mut self.ends[side], &self.edges[axis][..count]);
        // From an owner to the end, in the grid's own indices. The border's are just out of range.
        let shift = |k: usize| (side * usize::from(k == axis)).wrapping_sub(1);
        let inner = |index: usize, points: usize| index.wrapping_add(1).max(1).min(points) - 1;
        let (shift_x, shift_y, plane) = (shift(0), shift(1), level.wrapping_add(shift(2)));
        let place =
            |edge: &Waiting| ((edge.column as usize).wrapping_add(shift_x), (edge.row as usize).wrapping_add(shift_y));
        let z = inner(plane, nz);
        let own = scene.field.plane(z);
        let (below, above) = (scene.field.plane(z.saturating_sub(1)), scene.field.plane((z + 1).min(nz - 1)));
        let (below, above, at_z_face) = (&below[..own.len()], &above[..own.len()], z == 0 || z + 1 == nz);
        self.on_border[side].fill(plane != z);
        for (edge, (x, y)) in edges.iter().map(place).enumerate() {
            let at;
            if x.wrapping_sub(1) < nx.saturating_sub(2) && y.wrapping_sub(1) < ny.saturating_sub(2) {
                at = y * nx + x;
                ends.gradients[0][edge] = slope(own[at - 1], own[at + 1], false);
                ends.gradients[1][edge] = slope(own[at - nx], own[at + nx], false);
            } else {
                self.on_border[side][edge] |= x >= nx || y >= ny;
                let point = [inner(x, nx), inner(y, ny)];
                at = point[1] * nx + point[0];
                for (k, stride) in [(0, 1), (1, nx)] {
                    let (before, after) = (usize::from(point[k] > 0), usize::from(point[k] + 1 < scene.field.shape[k]));
                    ends.gradients[k][edge] =
                        slope(own[at - stride * before], own[at + stride * after], before + after < 2);
                }
            }
            (ends.values[edge], ends.gradients[2][edge]) = (own[at], slope(below[at], above[at], at_z_face));
        }
        let points = edges.iter().map(place).map(|(x, y)| (inner(x, nx), inner(y, ny))).enumerate();
        match scene.paint {
            Some(Paint::Sums(sums, _)) => {
                let sums = sums.plane(z);
                for (edge, (x, y)) in points {
                    for k in 0..3 {
                        ends.channels[k][edge] = if ends.values[edge] > 0.0 { sums[(3 * y + k) * nx + x] } else { 0.0 };
                    }
                }
            }
            Some(Paint::Samples(colors)) => {
                for (edge, (x, y)) in points {
                    for k in 0..3 {
                        ends.channels[k][edge] = f32::from(colors[(z * ny + y) * nx + x][k]) * COLOR_STEP;
                    }
                }
            }
            None => {}
        }
    }

    #[inline(always)]
    fn interpolate<const AXIS: usize>(&mut self, isovalue: f32, count: usize) {
        let [lower, upper] = &self.ends;
        for at in 0..count {
            let (from, to) = (lower.values[at], upper.values[at]);
            let (is_lower_face, is_upper_face) = (self.on_border[0][at], self.on_border[1][at]);
            let steps = crossing((!is_lower_face).then_some(from), (!is_upper_face).then_some(to), isovalue);
            let inner = normal(blend_each(&lower.gradients, &upper.gradients, at, steps), AXIS, to - from);
            let cap = cap_normal(AXIS, is_upper_face);
            self.steps[at] = steps;
            for k in 0..3 {
                self.normals[k][at] = if is_lower_face | is_upper_face { cap[k] } else { inner[k] };
            }
        }
    }

    #[inline(always)]
    fn paint(&mut self, paint: Paint<'_>, count: usize) {
        let [lower, upper] = &self.ends;
        let (gamut, is_weighted) = if let Paint::Sums(_, gamut) = paint { (gamut, true) } else { (Gamut::FULL, false) };
        for at in 0..count {
            let weight = blend(lower.values[at], upper.values[at], self.steps[at]);
            let sums = blend_each(&lower.channels, &upper.channels, at, self.steps[at]);
            let color = gamut.mean(sums, if is_weighted { weight } else { 1.0 });
            for k in 0..3 {
                self.colors[k][at] = color[k];
            }
        }
    }
}

#[inline(always)]
fn blend_each(from: &[[f32; QUEUE]; 3], to: &[[f32; QUEUE]; 3], at: usize, steps: u32) -> [f32; 3] {
    [blend(from[0][at], to[0][at], steps), blend(from[1][at], to[1][at], steps), blend(from[2][at], to[2][at], steps)]
}
