//! Cuts the grid into pencils along c, and sorts the atoms into them.

use std::ops::Range;

use molkern_core::vector::{Vector, dot};
use molkern_core::{Cell, GridBox, PmeMesh};

use super::lanes::LANES;
use crate::memory::held;
use crate::simd::Quad;

/// How one axis of the grid is cut.
pub struct Cuts {
    /// The first point of each piece, and then the size of the axis.
    starts: Vec<usize>,
    /// For each point, its piece and its place in that piece.
    homes: Vec<[u16; 2]>,
}

impl Cuts {
    /// Narrow pieces give a small grid enough tasks, and wide ones overlap less. At eight points
    /// or more, no point is within the reach of more than two.
    fn new(size: usize) -> Self {
        let pieces = (size / (size / 8).clamp(8, 16)).max(1);
        let starts: Vec<usize> = (0..=pieces).map(|piece| piece * size / pieces).collect();
        let homes_in = |piece: usize| (0..starts[piece + 1] - starts[piece]).map(move |at| [piece as u16, at as u16]);
        Self { homes: (0..pieces).flat_map(homes_in).collect(), starts }
    }

    pub fn pieces(&self) -> usize {
        self.starts.len() - 1
    }

    /// The points that the atoms of a piece touch. They run past the end of the axis, where they wrap.
    pub fn reach(&self, piece: usize, order: usize) -> Range<usize> {
        self.starts[piece]..self.starts[piece + 1] + order - 1
    }
}

/// The shape of the grid, or of a patch of it, and its pencils.
pub struct Layout {
    /// The points that are held.
    pub grid: [usize; 3],
    /// Those of the whole grid, and where the held ones lie in it.
    pub whole: [usize; 3],
    region: GridBox,
    pub order: usize,
    pub cuts: [Cuts; 2],
    /// Those of the pencils in each piece along b.
    strides: Vec<Strides>,
}

impl Layout {
    pub fn new(mesh: &PmeMesh, region: GridBox) -> Self {
        let (grid, whole, order) = (region.size, mesh.grid, mesh.order);
        // A whole vector can start at any point of a row.
        let (cuts, row) = ([Cuts::new(grid[0]), Cuts::new(grid[1])], grid[2] + LANES - 1);
        let strides =
            (0..cuts[1].pieces()).map(|piece| Strides { plane: cuts[1].reach(piece, order).len() * row, row });
        Self { grid, whole, region, order, strides: strides.collect(), cuts }
    }

    pub fn pencils(&self) -> usize {
        self.cuts[0].pieces() * self.cuts[1].pieces()
    }

    /// The points along a and b that a pencil holds.
    pub fn reach(&self, pencil: usize) -> [Range<usize>; 2] {
        let across = self.cuts[1].pieces();
        [self.cuts[0].reach(pencil / across, self.order), self.cuts[1].reach(pencil % across, self.order)]
    }

    pub fn strides(&self, pencil: usize) -> Strides {
        self.strides[pencil % self.strides.len()]
    }
}

/// The lengths of a pencil's planes and rows.
#[derive(Clone, Copy)]
pub struct Strides {
    pub plane: usize,
    pub row: usize,
}

/// What one thread knows of the atoms of the bin in hand, by axis.
#[derive(Default)]
pub struct Located {
    /// The first point that each atom touches, and how far it is past that point.
    points: [Vec<u32>; 3],
    rests: [Vec<f32>; 3],
    pencils: Vec<u16>,
}

impl Located {
    /// The loops are simple enough for the compiler to make vectors of.
    #[inline(always)]
    fn locate(&mut self, layout: &Layout, cell: &Cell, positions: &[Vector]) {
        // In the sum of this and a fraction, the last bit of an f64 is 2⁻³². One that rounds to 1 wraps to 0.
        const ROUNDER: f64 = (1 << 20) as f64;
        let (per_length, count) = (*cell.reciprocal(), positions.len());
        self.points.iter_mut().for_each(|points| points.resize(count, 0));
        self.rests.iter_mut().for_each(|rests| rests.resize(count, 0.0));
        let [along_a, along_b, along_c] = &mut self.points;
        let fractions = [&mut along_a[..count], &mut along_b[..count], &mut along_c[..count]];
        for (at, &position) in positions.iter().enumerate() {
            for axis in 0..3 {
                let s = dot(per_length[axis], position);
                fractions[axis][at] = (s - s.floor() + ROUNDER).to_bits() as u32;
            }
        }
        for axis in 0..3 {
            let size = layout.whole[axis] as u32;
            for (point, rest) in self.points[axis].iter_mut().zip(&mut self.rests[axis]) {
                *rest = point.wrapping_mul(size) as f32 / (1u64 << 32) as f32;
                *point = ((u64::from(*point) * u64::from(size)) >> 32) as u32;
            }
            if layout.grid != layout.whole {
                for point in &mut self.points[axis] {
                    *point = layout.region.offset(axis, *point as usize, layout.whole[axis]) as u32;
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.points.iter().map(held).chain(self.rests.iter().map(held)).sum::<usize>() + held(&self.pencils)
    }
}

/// The charged ones of some consecutive atoms, as *sites* that are ordered by pencil.
#[derive(Default)]
pub struct Bins {
    /// How far each is past its first point along each axis, from 0 to 1; then its charge. A vector of padding follows.
    pub places: Vec<Quad>,
    /// The index of that point in the pencil, with the same padding.
    pub firsts: Vec<u32>,
    /// Each one's place among the atoms.
    pub members: Vec<u32>,
    /// Where the sites of each pencil end.
    ends: Vec<u32>,
}

impl Bins {
    #[inline(always)]
    pub fn fill(&mut self, layout: &Layout, cell: &Cell, positions: &[Vector], charges: &[f32], located: &mut Located) {
        let count = positions.len();
        located.locate(layout, cell, positions);
        located.pencils.resize(count, 0);
        self.ends.clear();
        self.ends.resize(layout.pencils(), 0);
        let Located { points: [along_a, along_b, along_c], rests, pencils } = located;
        let (along_a, along_b, firsts) = (&along_a[..count], &along_b[..count], &mut along_c[..count]);
        let (charges, pencils, ends) = (&charges[..count], &mut pencils[..count], self.ends.as_mut_slice());
        let (homes_a, homes_b) = (layout.cuts[0].homes.as_slice(), layout.cuts[1].homes.as_slice());
        let (strides, pieces) = (layout.strides.as_slice(), layout.strides.len() as u16);
        for atom in (0..count).filter(|&atom| charges[atom] != 0.0) {
            let ([along, a], [across, b]) = (homes_a[along_a[atom] as usize], homes_b[along_b[atom] as usize]);
            let Strides { plane, row } = strides[usize::from(across)];
            firsts[atom] += (usize::from(a) * plane + usize::from(b) * row) as u32;
            pencils[atom] = along * pieces + across;
            ends[usize::from(pencils[atom])] += 1;
        }
        let mut sites = 0;
        for count in &mut *ends {
            sites += std::mem::replace(count, sites);
        }
        let sites = sites as usize;
        self.places.resize(sites + LANES, [0.0; 4]);
        self.firsts.resize(sites + LANES, 0);
        self.members.resize(sites, 0);
        let sorted = (&mut self.places[..sites], &mut self.firsts[..sites], &mut self.members[..sites]);
        let rests = [&rests[0][..count], &rests[1][..count], &rests[2][..count]];
        for atom in (0..count).filter(|&atom| charges[atom] != 0.0) {
            let end = &mut ends[usize::from(pencils[atom])];
            let site = std::mem::replace(end, *end + 1) as usize;
            sorted.0[site] = [rests[0][atom], rests[1][atom], rests[2][atom], charges[atom]];
            (sorted.1[site], sorted.2[site]) = (firsts[atom], atom as u32);
        }
    }

    /// The numbers of a pencil's sites.
    #[inline(always)]
    pub fn of_pencil(&self, pencil: usize) -> Range<usize> {
        (if pencil == 0 { 0 } else { self.ends[pencil - 1] as usize })..self.ends[pencil] as usize
    }

    pub fn bytes(&self) -> usize {
        held(&self.places) + held(&self.firsts) + held(&self.members) + held(&self.ends)
    }
}
