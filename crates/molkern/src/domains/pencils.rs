//! How the PME grid is cut between ranks.

use molkern_core::pme::parts::{Lines, Pass};

use super::GridBox;
use crate::{Error, Result};

const MAX_PENCILS: usize = 1 << 20;

/// The PME grid, cut along a and b into pencils that hold whole lines along c.
///
/// With P pieces along a and Q along b, pencil p·Q + q has piece p of the one and piece q of the other. A piece may be
/// thinner than the order, or empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pencils {
    pub(super) grid: [usize; 3],
    cuts: [Vec<usize>; 2],
}

fn even_cuts(length: usize, pieces: usize) -> Vec<usize> {
    (0..=pieces).map(|piece| piece * length / pieces).collect()
}

impl Pencils {
    /// Cuts a grid into so many pieces along a and b, as evenly as it can.
    pub fn even(grid: [usize; 3], pieces: [usize; 2]) -> Result<Self> {
        if pieces.iter().any(|count| !(1..=MAX_PENCILS).contains(count)) || grid.iter().any(|&size| size > 1 << 20) {
            return Err(Error::invalid("pencils", format!("{pieces:?} pieces of {grid:?} must each be from 1 to 2²⁰")));
        }
        let along_b = even_cuts(grid[1].div_ceil(2), pieces[1]).into_iter().map(|pairs| grid[1].min(2 * pairs));
        Self::new(grid, [even_cuts(grid[0], pieces[0]), along_b.collect()])
    }

    /// Takes the first point of each piece and then the grid's size, along a and along b.
    ///
    /// Pieces start at even points along b, since the transform takes two rows at once.
    pub fn new(grid: [usize; 3], cuts: [Vec<usize>; 2]) -> Result<Self> {
        let refuse = |reason: String| Err(Error::invalid("pencils", reason));
        for (cuts, size) in cuts.iter().zip(grid) {
            if !(cuts.is_sorted() && cuts.first() == Some(&0) && cuts.last() == Some(&size) && size > 0) {
                return refuse(format!("the cuts {cuts:?} must ascend from 0 to the grid's size, {size}"));
            }
        }
        let pencils = (cuts[0].len() - 1).saturating_mul(cuts[1].len() - 1);
        if pencils > MAX_PENCILS {
            return refuse(format!("{pencils} are above the limit of {MAX_PENCILS}"));
        }
        match cuts[1].iter().find(|&&cut| cut % 2 == 1 && cut != grid[1]) {
            Some(cut) => refuse(format!("the cut at {cut} along b must be even, such as {}", cut - 1)),
            None => Ok(Self { grid, cuts }),
        }
    }

    /// Each pencil's points, in the order of their numbers.
    pub fn regions(&self) -> Vec<GridBox> {
        let region = |(a, b): (&[usize], &[usize])| GridBox {
            start: [a[0] % self.grid[0], b[0] % self.grid[1], 0],
            size: [a[1] - a[0], b[1] - b[0], self.grid[2]],
        };
        self.cuts[0].windows(2).flat_map(|a| self.cuts[1].windows(2).map(move |b| (a, b))).map(region).collect()
    }

    fn pieces(&self) -> [usize; 2] {
        [self.cuts[0].len() - 1, self.cuts[1].len() - 1]
    }

    /// Those of each of a pencil's passes. The spectrum is cut evenly along the axes that the density leaves open.
    pub(super) fn lines(&self, pencil: usize) -> [Lines; 5] {
        let ([x, y], [pieces_x, pieces_y]) = (&self.cuts, self.pieces());
        let (waves_y, waves_z) = (&even_cuts(self.grid[1], pieces_x), &even_cuts(self.grid[2] / 2 + 1, pieces_y));
        let (p, q, whole_z) = (pencil / pieces_y, pencil % pieces_y, &vec![0, self.grid[2]]);
        let piece = |cuts: &[usize], at: usize| cuts[at]..cuts[at + 1];
        [
            ([piece(x, p), piece(y, q)], [whole_z, waves_z]),
            ([piece(waves_z, q), piece(x, p)], [y, waves_y]),
            ([piece(waves_y, p), piece(waves_z, q)], [x, x]),
            ([piece(waves_z, q), piece(x, p)], [waves_y, y]),
            ([piece(x, p), piece(y, q)], [waves_z, whole_z]),
        ]
        .map(|(ranges, cuts)| Lines { ranges, cuts: cuts.map(Vec::clone) })
    }

    /// The pencils that take part in the transpose after a pass, one for each batch.
    pub(super) fn peers(&self, pencil: usize, pass: Pass) -> Vec<usize> {
        let [pieces_x, pieces_y] = self.pieces();
        match pass {
            Pass::ForwardY | Pass::Convolve => (0..pieces_x).map(|p| p * pieces_y + pencil % pieces_y).collect(),
            _ => (0..pieces_y).map(|q| pencil - pencil % pieces_y + q).collect(),
        }
    }
}
