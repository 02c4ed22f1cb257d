//! Cuts the grid into pencils along c, and sorts the atoms into them.

use std::ops::Range;

use molkern_core::vector::Vector;
use molkern_core::{Cell, Mesh};

use crate::memory::held;

/// How one axis of the grid is cut.
pub struct Cuts {
    /// The first point of each piece, and then the size of the axis.
    starts: Vec<usize>,
    /// For each point, its piece and its place in that piece.
    homes: Vec<[u16; 2]>,
}

impl Cuts {
    /// Narrow pieces give a small grid enough tasks, and wide ones overlap less. Threads must play no part.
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

/// The shape of the grid and its pencils.
pub struct Layout {
    pub grid: [usize; 3],
    pub order: usize,
    pub cuts: [Cuts; 2],
}

impl Layout {
    pub fn new(mesh: &Mesh) -> Self {
        Self { grid: mesh.grid, order: mesh.order, cuts: [Cuts::new(mesh.grid[0]), Cuts::new(mesh.grid[1])] }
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

/// An atom's place on the grid.
#[derive(Debug, Clone, Copy, Default)]
pub struct Site {
    /// How far it is past its first point along each axis, from 0 to 1.
    pub fractions: [f32; 3],
    pub charge: f32,
    /// That point, within the pencil.
    pub point: [u16; 3],
    pencil: u16,
    /// The atom's place in its [`Bins`].
    pub member: u32,
}

/// Consecutive atoms, ordered by pencil.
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
        unsorted.resize(positions.len(), Site::default());
        for (member, ((site, &position), &charge)) in unsorted.iter_mut().zip(positions).zip(charges).enumerate() {
            let fractional = cell.fractional(position);
            let (mut point, mut fractions) = ([0; 3], [0.0; 3]);
            for axis in 0..3 {
                let size = layout.grid[axis] as i32;
                let scaled = (fractional[axis] - fractional[axis].floor()) * f64::from(size);
                // A coordinate just below zero wraps to exactly the size, which is the far end of the last interval.
                let below = (scaled as i32).min(size - 1);
                (point[axis], fractions[axis]) = (below as usize, (scaled - f64::from(below)) as f32);
            }
            let ([along, a], [across, b]) = (layout.cuts[0].homes[point[0]], layout.cuts[1].homes[point[1]]);
            let pencil = along * layout.cuts[1].pieces() as u16 + across;
            *site = Site { fractions, charge, point: [a, b, point[2] as u16], pencil, member: member as u32 };
            self.ends[usize::from(pencil)] += 1;
        }
        let mut start = 0;
        for count in &mut self.ends {
            start += std::mem::replace(count, start);
        }
        self.sites.resize(positions.len(), Site::default());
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
