//! The triangles of one part of a slab.

use molkern_core::surface::{Measures, cases};

use super::block::ones;
use super::masks::{Masks, Part};

/// Writes a part's triangles, and returns their area and volume. `steps` starts at the slab's first vertex.
#[inline(always)]
pub fn make_triangles(masks: &Masks, index: usize, part: &Part, steps: &[u16], out: &mut [[u32; 3]]) -> Measures {
    let ((level, rows), first_vertex) = (masks.place_of(index), masks.parts().0[0].first_vertex);
    let (cases, mut measures, mut count) = (cases(), Measures::default(), 0);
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
                let numbers = vertices_of(cell, &edges, firsts);
                for edges in cases[cells.case(cell)].triangles() {
                    let (mut triangle, mut along) = ([0; 3], [0; 3]);
                    for k in 0..3 {
                        triangle[k] = numbers[4 * edges[k].corner + edges[k].axis];
                        along[k] = steps[(triangle[k] - first_vertex) as usize].into();
                    }
                    measures.measure(edges, along, level);
                    out[count] = triangle;
                    count += 1;
                }
            }
        }
    }
    measures
}

/// The vertex on each edge of a cell, at 4·corner + axis. It means nothing for an edge without one.
#[inline(always)]
fn vertices_of(cell: usize, edges: &[[u64; 3]; 4], firsts: [u32; 4]) -> [u32; 32] {
    let (mut numbers, before) = ([0; 32], (1 << cell) - 1);
    for side in 0..4 {
        let [x, y, z] = edges[side];
        let mut next = firsts[side]
            .wrapping_add((x & before).count_ones() + (y & before).count_ones() + (z & before).count_ones());
        for end in 0..2 {
            for axis in 0..3 {
                numbers[8 * side + 4 * end + axis] = next;
                next = next.wrapping_add((edges[side][axis] >> cell >> end & 1) as u32);
            }
        }
    }
    numbers
}
