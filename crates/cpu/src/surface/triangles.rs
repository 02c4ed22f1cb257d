//! The triangles of one part of a slab.

use molkern_core::surface::vertices::EDGE_STEPS;
use molkern_core::surface::{Measures, cases};

use super::block::ones;
use super::masks::{Masks, Part, WORD};

/// The cells that wait.
const CELLS: usize = 128;
/// Room for the five triangles that each may have.
const TRIANGLES: usize = 1024;
/// Of each edge in `Case::packed`, and of all three.
const EDGE_BITS: usize = 5;
const TRIANGLE_BITS: usize = 3 * EDGE_BITS;
/// Adding this leaves the nearest integer in the low bits of an f64.
const TO_INTEGER: f64 = (3u64 << 51) as f64;

/// Triangles wait here, so that the work on them is one loop that does not depend on their cells' cases.
pub struct TriangleQueue {
    /// As [`vertices_of`] gives them.
    cells: [[u32; 32]; CELLS],
    /// Each one's cell, above its packed edges.
    triangles: [u32; TRIANGLES],
    /// For each of their corners.
    steps: [[u16; TRIANGLES]; 3],
}

impl Default for TriangleQueue {
    fn default() -> Self {
        Self { cells: [[0; 32]; CELLS], triangles: [0; TRIANGLES], steps: [[0; TRIANGLES]; 3] }
    }
}

impl TriangleQueue {
    /// Writes a part's triangles, and returns their area and volume. `steps` starts at the slab's first vertex.
    #[inline(always)]
    pub fn make(
        &mut self,
        masks: &Masks,
        index: usize,
        part: &Part,
        steps: &[u16],
        mut out: &mut [[u32; 3]],
    ) -> Measures {
        let ((level, rows), first_vertex) = (masks.place_of(index), masks.parts().0[0].first_vertex);
        let (cases, mut measures, mut waiting_cells, mut waiting) = (cases(), Measures::default(), 0, 0);
        for row in rows {
            for word in part.words() {
                let cells = masks.cells(masks.word_at(level, row, word));
                if cells.cut() == 0 {
                    continue;
                }
                let (mut edges, mut firsts) = ([[0; 3]; 4], [0; 4]);
                for side in 0..4 {
                    let (level, row) = (level + side / 2, row + side % 2);
                    edges[side] = masks.edges(masks.word_at(level, row, word));
                    firsts[side] = masks.first_vertex(level, row, word);
                }
                for cell in ones(cells.cut()) {
                    let case = &cases[cells.case(cell)];
                    vertices_of(cell, &edges, firsts, &mut self.cells[waiting_cells % CELLS]);
                    for (triangle, packed) in self.triangles[waiting..][..case.packed.len()].iter_mut().zip(case.packed)
                    {
                        *triangle = (waiting_cells << TRIANGLE_BITS) as u32 | packed;
                    }
                    (waiting_cells, waiting) = (waiting_cells + 1, waiting + case.count as usize);
                }
                if waiting == out.len() || waiting_cells + WORD > CELLS {
                    let (now, later) = std::mem::take(&mut out).split_at_mut(waiting);
                    self.number(steps, first_vertex, now);
                    measures += self.measure(waiting, level);
                    (out, waiting_cells, waiting) = (later, 0, 0);
                }
            }
        }
        measures
    }

    #[inline(always)]
    fn number(&mut self, steps: &[u16], first_vertex: u32, out: &mut [[u32; 3]]) {
        for (at, (&triangle, out)) in self.triangles.iter().zip(out).enumerate() {
            let numbers = &self.cells[(triangle as usize >> TRIANGLE_BITS) % CELLS];
            for corner in 0..3 {
                out[corner] = numbers[(triangle as usize >> (corner * EDGE_BITS)) % numbers.len()];
                self.steps[corner][at] = steps[out[corner].wrapping_sub(first_vertex) as usize];
            }
        }
    }

    /// `Measures::measure` in a form that vectorises. Its integers stay under 2⁵¹, so f64 holds them.
    #[inline(always)]
    fn measure(&self, count: usize, level: usize) -> Measures {
        let to_integer = |value: f64| ((value + TO_INTEGER).to_bits() as i64).wrapping_sub(TO_INTEGER.to_bits() as i64);
        let (mut area, mut shadow, mut volume) = (0i64, 0i64, 0i64);
        for triangle in 0..count.min(TRIANGLES) {
            let mut at = [[0.0; 3]; 3];
            for corner in 0..3 {
                let edge = self.triangles[triangle] >> (corner * EDGE_BITS);
                let steps = u32::from(self.steps[corner][triangle]);
                let (y, z) = (steps & (edge & 1).wrapping_neg(), steps & (edge >> 1 & 1).wrapping_neg());
                let along = [steps ^ y ^ z, y, z];
                for k in 0..3 {
                    at[corner][k] = f64::from((((edge >> (2 + k) & 1) * EDGE_STEPS) | along[k]) as i32);
                }
            }
            let [a, b, c] = at;
            let cross = |u: usize, v: usize| (b[u] - a[u]) * (c[v] - a[v]) - (b[v] - a[v]) * (c[u] - a[u]);
            let (x, y, z) = (cross(1, 2), cross(2, 0), cross(0, 1));
            area = area.wrapping_add(to_integer((x * x + y * y + z * z).sqrt()));
            shadow = shadow.wrapping_add(to_integer(z));
            volume = volume.wrapping_add(to_integer(z * (a[2] + b[2] + c[2])));
        }
        let below = i128::from(shadow) * i128::from(3 * EDGE_STEPS) * level as i128;
        Measures { area: area.into(), volume: below + i128::from(volume), ..Measures::default() }
    }
}

/// The vertex on each edge of a cell, at 4·corner + axis. It means nothing for an edge without one.
#[inline(always)]
fn vertices_of(cell: usize, edges: &[[u64; 3]; 4], firsts: [u32; 4], numbers: &mut [u32; 32]) {
    let before = (1 << cell) - 1;
    for side in 0..4 {
        let [x, y, z] = edges[side];
        let mut next = firsts[side]
            .wrapping_add((x & before).count_ones() + (y & before).count_ones() + (z & before).count_ones());
        for end in 0..2 {
            for axis in 0..3 {
                if (2 * side + end) >> axis & 1 == 0 {
                    numbers[8 * side + 4 * end + axis] = next;
                }
                next = next.wrapping_add((edges[side][axis] >> cell >> end & 1) as u32);
            }
        }
    }
}
