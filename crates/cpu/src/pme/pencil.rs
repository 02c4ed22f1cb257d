//! Spreading and gathering, within one pencil's own copy of its part of the grid.
//!
//! The density is a sum of integers that may need more than 32 bits. So a point whose sum has grown to about the largest
//! charge, of either sign, hands it over as a [`Spill`] and starts again.

use molkern_core::Result;
use rayon::prelude::*;

use super::WHAT;
use super::bins::{Bins, Layout, Strides};
use super::lanes::LANES;
use super::splines::Batches;
use super::stencils::{Interpolated, Stencils};
use crate::memory::{filled, held, resize};
use crate::simd::Simd;

/// Added to each sum, so that one in range has none of the top four bits. A batch of atoms adds less than 2²⁹ to a point,
/// so nothing wraps between checks; and at most eight points are copies of each other, so their total fits too. Its
/// bytes are alike because `memset` clears a pencil faster than a loop does.
const BIAS: i32 = 0x0808_0808;

#[inline(always)]
fn is_out_of_range(biased: i32) -> bool {
    biased >> 28 != 0
}

/// A part of the density that a pencil no longer holds.
#[derive(Clone, Copy)]
pub struct Spill {
    /// The point of the grid.
    pub point: [u16; 3],
    pub amount: i32,
}

/// Gives the potential along c, at a and b.
pub type RowAt<'a, 'grid> = &'a (dyn Fn(usize, usize) -> &'grid [f32] + Sync);

/// Calls a method whose const parameter is the order.
macro_rules! with_order {
    ($order:expr, $pencil:ident.$method:ident $arguments:tt) => {
        match $order {
            4 => $pencil.$method::<_, 4> $arguments,
            5 => $pencil.$method::<_, 5> $arguments,
            6 => $pencil.$method::<_, 6> $arguments,
            7 => $pencil.$method::<_, 7> $arguments,
            _ => $pencil.$method::<_, 8> $arguments,
        }
    };
}

pub struct Pencil {
    index: usize,
    /// By a, b and c: after spreading, the bits of the biased density; later the potential.
    points: Vec<f32>,
    strides: Strides,
    pub spills: Vec<Spill>,
    /// The potential's gradient in grid units, for its sites in the order of the bins.
    gradients: Vec<[f32; 3]>,
    /// Where each bin's gradients start.
    bin_starts: Vec<usize>,
}

impl Pencil {
    pub fn len(layout: &Layout, index: usize) -> usize {
        layout.reach(index)[0].len() * layout.strides(index).plane
    }

    pub fn new(layout: &Layout, index: usize) -> Result<Self> {
        let points = filled(Self::len(layout, index), 0.0, WHAT)?;
        let strides = layout.strides(index);
        Ok(Self { index, points, strides, spills: Vec::new(), gradients: Vec::new(), bin_starts: Vec::new() })
    }

    /// The biased density in the rows of one of the pencil's planes.
    #[inline(always)]
    fn rows(&self, plane: usize) -> impl Iterator<Item = &[i32]> {
        let plane = &self.points[plane * self.strides.plane..][..self.strides.plane];
        bytemuck::cast_slice(plane).chunks_exact(self.strides.row)
    }

    /// Replaces the points by the spread charges, at `units` per e.
    #[inline(always)]
    pub fn spread<S: Simd>(&mut self, simd: S, layout: &Layout, bins: &[Bins], units: f32) {
        self.spills.clear();
        bytemuck::cast_slice_mut(&mut self.points).fill(BIAS);
        with_order!(layout.order, self.spread_sites(simd, layout, bins, units));
        for row in bytemuck::cast_slice_mut::<_, i32>(&mut self.points).chunks_exact_mut(self.strides.row) {
            let (row, beyond) = row.split_at_mut(layout.grid[2]);
            row.iter_mut().zip(beyond).for_each(|(point, wrapped)| *point += *wrapped - BIAS);
        }
    }

    #[inline(always)]
    fn spread_sites<S: Simd, const ORDER: usize>(&mut self, simd: S, layout: &Layout, bins: &[Bins], units: f32) {
        let (mut batches, mut stencils) = (Batches::new(bins, self.index), Stencils::<ORDER>::new());
        while let Some((firsts, [t_a, t_b, t_c, charges])) = batches.next(simd) {
            let (sums, amounts) = (bytemuck::cast_slice_mut(&mut self.points), charges * simd.splat(units));
            if is_out_of_range(stencils.spread(simd, sums, self.strides, firsts, [t_a, t_b, t_c], amounts)) {
                self.spill_around(layout, firsts);
            }
        }
    }

    /// Brings the points of some sites back into range.
    #[cold]
    fn spill_around(&mut self, layout: &Layout, firsts: &[u32]) {
        let ([along_a, along_b], order, Strides { plane, row }) =
            (layout.reach(self.index), layout.order, self.strides);
        let origin = [along_a.start, along_b.start, 0];
        let sums: &mut [i32] = bytemuck::cast_slice_mut(&mut self.points);
        for (&first, step) in firsts.iter().flat_map(|first| (0..order.pow(3)).map(move |step| (first, step))) {
            let at = first as usize + step / (order * order) * plane + step / order % order * row + step % order;
            let sum = &mut sums[at];
            if is_out_of_range(*sum) {
                let local = [at / plane, at % plane / row, at % row];
                let point = [0, 1, 2].map(|axis| wrap(origin[axis] + local[axis], layout.grid[axis]) as u16);
                self.spills.push(Spill { point, amount: std::mem::replace(sum, BIAS) - BIAS });
            }
        }
    }

    /// Interpolates the potential at each site.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        layout: &Layout,
        bins: &[Bins],
        what: Interpolated,
        row_at: RowAt,
    ) -> Result<()> {
        self.bin_starts.clear();
        let mut count = 0;
        for bin in bins {
            self.bin_starts.push(count);
            count += bin.of_pencil(self.index).len();
        }
        resize(&mut self.gradients, count.next_multiple_of(LANES), [0.0; 3], WHAT)?;
        let ([along_a, along_b], [size_a, size_b, size_c]) = (layout.reach(self.index), layout.grid);
        for (a, plane) in along_a.zip(self.points.chunks_exact_mut(self.strides.plane)) {
            for (b, row) in along_b.clone().zip(plane.chunks_exact_mut(self.strides.row)) {
                let (source, (row, beyond)) = (row_at(wrap(a, size_a), wrap(b, size_b)), row.split_at_mut(size_c));
                row.copy_from_slice(source);
                match source.first_chunk::<{ LANES - 1 }>() {
                    Some(start) => beyond.copy_from_slice(start),
                    None => beyond[..size_c].copy_from_slice(source),
                }
            }
        }
        with_order!(layout.order, self.gather_sites(simd, bins, what));
        Ok(())
    }

    #[inline(always)]
    fn gather_sites<S: Simd, const ORDER: usize>(&mut self, simd: S, bins: &[Bins], what: Interpolated) {
        let (mut batches, mut stencils) = (Batches::new(bins, self.index), Stencils::<ORDER>::new());
        for gradients in self.gradients.as_chunks_mut::<LANES>().0 {
            let Some((firsts, [t_a, t_b, t_c, _])) = batches.next(simd) else { break };
            let results = stencils.gather(simd, &self.points, self.strides, firsts, [t_a, t_b, t_c], what);
            for site in 0..LANES {
                gradients[site] = [results[0][site], results[1][site], results[2][site]];
            }
        }
    }

    /// The results of the last gather, from the first site of a bin on.
    pub fn gradients_from(&self, bin: usize) -> &[[f32; 3]] {
        &self.gradients[self.bin_starts[bin]..]
    }

    pub fn bytes(&self) -> usize {
        held(&self.points) + held(&self.spills) + held(&self.gradients) + held(&self.bin_starts)
    }
}

/// The spread charges.
pub struct Density<'a> {
    pub layout: &'a Layout,
    pub pencils: &'a [Pencil],
    /// Those of all pencils, ordered by point.
    pub spills: &'a [Spill],
    /// Units per e.
    pub units: f32,
}

impl Density<'_> {
    /// Adds up the pencils' copies of the plane at `a`, in rows that start `stride` apart. The spills are left out.
    #[inline(always)]
    pub fn merge_plane(&self, a: usize, plane: &mut [i32], stride: usize) {
        let Layout { grid: [size_a, size_b, size_c], order, ref cuts, .. } = *self.layout;
        plane.fill(0);
        for (along, pencils) in self.pencils.chunks(cuts[1].pieces()).enumerate() {
            let reach = cuts[0].reach(along, order);
            for unwrapped in [a, a + size_a].into_iter().filter(|unwrapped| reach.contains(unwrapped)) {
                for (across, pencil) in pencils.iter().enumerate() {
                    for (b, row) in cuts[1].reach(across, order).zip(pencil.rows(unwrapped - reach.start)) {
                        let sums = &mut plane[wrap(b, size_b) * stride..][..size_c];
                        for (sum, biased) in sums.iter_mut().zip(row) {
                            *sum = sum.wrapping_add(biased.wrapping_sub(BIAS));
                        }
                    }
                }
            }
        }
    }

    /// Where [`Self::merge_plane`] gave only a part of the density, and the whole of it there.
    pub fn spilled_points(&self, a: usize, plane: &[i32], stride: usize) -> Vec<(usize, i64)> {
        let start_of = |a: usize| self.spills.partition_point(|spill| usize::from(spill.point[0]) < a);
        let points = self.spills[start_of(a)..start_of(a + 1)].chunk_by(|one, other| one.point == other.point);
        let whole = |spills: &[Spill]| {
            let at = usize::from(spills[0].point[1]) * stride + usize::from(spills[0].point[2]);
            (at, spills.iter().fold(i64::from(plane[at]), |sum, spill| sum + i64::from(spill.amount)))
        };
        points.map(whole).collect()
    }

    /// Writes out the sum at every point.
    pub fn copy_to(&self, grid: &mut [i64]) {
        let [_, size_b, size_c] = self.layout.grid;
        let planes = grid.par_chunks_exact_mut(size_b * size_c).enumerate();
        planes.for_each_with(vec![0; size_b * size_c], |plane, (a, sums)| {
            self.merge_plane(a, plane, size_c);
            sums.iter_mut().zip(&*plane).for_each(|(sum, &part)| *sum = part.into());
            self.spilled_points(a, plane, size_c).into_iter().for_each(|(at, sum)| sums[at] = sum);
        });
    }
}

#[inline(always)]
fn wrap(point: usize, size: usize) -> usize {
    if point < size { point } else { point - size }
}
