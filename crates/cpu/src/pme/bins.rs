//! Cuts the grid into pencils along c, and sorts the atoms into them.

use std::ops::Range;

use molkern_core::vector::Vector;
use molkern_core::{Cell, GridBox, Mesh};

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
}

impl Layout {
    pub fn new(mesh: &Mesh, region: GridBox) -> Self {
        let (grid, whole, order) = (region.size, mesh.grid, mesh.order);
        Self { grid, whole, region, order, cuts: [Cuts::new(grid[0]), Cuts::new(grid[1])] }
    }

    pub fn pencils(&self) -> usize {
        self.cuts[0].pieces() * self.cuts[1].pieces()
    }

    /// The points along a and b that a pencil holds.
    pub fn reach(&self, pencil: usize) -> [Range<usize>; 2] {
        let across = self.cuts[1].pieces();
        [self.cuts[0].reach(pencil / across, self.order), self.cuts[1].reach(pencil % across, self.order)]
    }

    /// The length of a pencil's rows: a whole vector of eight can start at any point.
    pub fn row_len(&self) -> usize {
        self.grid[2] + 7
    }
}

/// Finds an atom on the grid. The axes are padded to four, so that the compiler makes one vector of them.
struct Locator {
    /// The fractional coordinates per Å along x, y and z.
    per_length: [[f64; 4]; 3],
    sizes: [u32; 4],
}

impl Locator {
    fn new(cell: &Cell, [size_a, size_b, size_c]: [usize; 3]) -> Self {
        let [a, b, c] = cell.reciprocal();
        let sizes = [size_a, size_b, size_c, 0].map(|size| size as u32);
        Self { per_length: [0, 1, 2].map(|k| [a[k], b[k], c[k], 0.0]), sizes }
    }

    /// The first point that the atom touches along each axis, and how far it is past that point.
    #[inline(always)]
    fn locate(&self, [x, y, z]: Vector) -> ([usize; 4], Quad) {
        // In the sum of this and a fraction, the last bit of an f64 is 2⁻³². One that rounds to 1 wraps to 0.
        const ROUNDER: f64 = (1 << 20) as f64;
        let ([per_x, per_y, per_z], mut points, mut rests) = (&self.per_length, [0; 4], [0.0; 4]);
        for axis in 0..4 {
            let s = per_x[axis] * x + per_y[axis] * y + per_z[axis] * z;
            let scaled = u64::from((s - s.floor() + ROUNDER).to_bits() as u32) * u64::from(self.sizes[axis]);
            (points[axis], rests[axis]) = ((scaled >> 32) as usize, scaled as u32 as f32 / (1u64 << 32) as f32);
        }
        (points, rests)
    }
}

/// An atom's place on the grid.
#[derive(Debug, Clone, Copy, Default)]
pub struct Site {
    /// How far it is past its first point along each axis, from 0 to 1; then its charge.
    pub place: Quad,
    /// That point, within the pencil.
    pub point: [u16; 3],
    pencil: u16,
    /// The atom's place in its [`Bins`].
    pub member: u32,
}

/// The charged ones of some consecutive atoms, ordered by pencil.
#[derive(Default)]
pub struct Bins {
    sites: Vec<Site>,
    /// Where the sites of each pencil end.
    ends: Vec<u32>,
}

impl Bins {
    #[inline(always)]
    pub fn fill(
        &mut self,
        layout: &Layout,
        cell: &Cell,
        positions: &[Vector],
        charges: &[f32],
        unsorted: &mut Vec<Site>,
    ) {
        self.ends.clear();
        self.ends.resize(layout.pencils(), 0);
        let locator = Locator::new(cell, layout.whole);
        unsorted.clear();
        for (member, (&position, &charge)) in positions.iter().zip(charges).enumerate() {
            if charge == 0.0 {
                continue;
            }
            let (mut point, mut place) = locator.locate(position);
            if layout.grid != layout.whole {
                (0..3).for_each(|axis| point[axis] = layout.region.offset(axis, point[axis], layout.whole[axis]));
            }
            place[3] = charge;
            let ([along, a], [across, b]) = (layout.cuts[0].homes[point[0]], layout.cuts[1].homes[point[1]]);
            let pencil = along * layout.cuts[1].pieces() as u16 + across;
            unsorted.push(Site { place, point: [a, b, point[2] as u16], pencil, member: member as u32 });
            self.ends[usize::from(pencil)] += 1;
        }
        let mut start = 0;
        for count in &mut self.ends {
            start += std::mem::replace(count, start);
        }
        self.sites.resize(unsorted.len(), Site::default());
        for site in unsorted {
            let next = &mut self.ends[usize::from(site.pencil)];
            self.sites[*next as usize] = *site;
            *next += 1;
        }
    }

    #[inline(always)]
    pub fn of_pencil(&self, pencil: usize) -> &[Site] {
        &self.sites[if pencil == 0 { 0 } else { self.ends[pencil - 1] as usize }..self.ends[pencil] as usize]
    }

    pub fn bytes(&self) -> usize {
        held(&self.sites) + held(&self.ends)
    }
}
