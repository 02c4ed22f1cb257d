//! How the reduced cell is cut into equal domains, and which rank has which.

use std::ops::Range;

use crate::domains::fractions::FRACTION_UNITS;
use crate::{Cell, Error, ResolvedSettings, Result};

/// In Å; far more than snapping moves an atom.
const ROUNDING: f64 = 1e-4;

/// How deep a halo must be along each axis for a reach in Å, as a fraction of the cell.
pub fn depths(cell: &Cell, reach: f64) -> [f64; 3] {
    cell.reduced().widths().map(|width| (reach + ROUNDING) / width)
}

/// A halo comes from the next domain alone, so no domain may be thinner.
fn most_pieces(cell: &Cell, cutoff: f64) -> [usize; 3] {
    depths(cell, cutoff).map(|depth| ((1.0 / depth) as usize).max(1))
}

/// Every way to cut a cell into so many domains, with at most `most` along each axis. Those that cut a more finely come
/// first, since pencils run along c.
fn ways(ranks: usize, most: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    let divisors = |of: usize, most: usize| (1..=most.min(of)).rev().filter(move |&divisor| of.is_multiple_of(divisor));
    let all =
        divisors(ranks, most[0]).flat_map(move |a| divisors(ranks / a, most[1]).map(move |b| [a, b, ranks / a / b]));
    all.filter(move |way| way[2] <= most[2])
}

fn describe([a, b, c]: [usize; 3]) -> String {
    format!("{a}×{b}×{c}")
}

#[derive(Debug, Clone, Copy)]
pub struct Division {
    pub pieces: [usize; 3],
    /// How many pencils lie side by side along b in a column of domains. The others of the column lie along a.
    pencils_across: usize,
}

impl Division {
    /// Without `pieces`, it takes those with the least halo.
    pub fn new(ranks: usize, pieces: Option<[usize; 3]>, cell: &Cell, settings: &ResolvedSettings) -> Result<Self> {
        if let Some(pieces) =
            pieces.filter(|pieces| pieces.iter().map(|&count| count as f64).product::<f64>() != ranks as f64)
        {
            return Err(Error::invalid(
                "domains",
                format!("{} is not one for each of {ranks} rank(s)", describe(pieces)),
            ));
        }
        let pieces =
            pieces.or_else(|| best(ranks, cell, settings)).ok_or_else(|| too_fine(ranks, None, cell, settings))?;
        let [a, b, c] = pieces;
        // The fewest messages in a transpose.
        let across =
            (1..=c).filter(|&across| c.is_multiple_of(across)).min_by_key(|across| a * c / across + b * across);
        let division = Self { pieces, pencils_across: across.unwrap_or(1) };
        division.check(cell, settings).map(|()| division)
    }

    /// Fails if the cell is too small for it.
    pub fn check(&self, cell: &Cell, settings: &ResolvedSettings) -> Result<()> {
        match self.pieces.iter().zip(most_pieces(cell, settings.cutoff)).all(|(&pieces, most)| pieces <= most) {
            true => Ok(()),
            false => Err(too_fine(self.pieces.iter().product(), Some(self.pieces), cell, settings)),
        }
    }

    /// The pieces of the PME grid along a and b. A rank's pencil has its number, and passes through its domain.
    pub fn pencil_pieces(&self) -> [usize; 2] {
        [self.pieces[0] * self.pieces[2] / self.pencils_across, self.pieces[1] * self.pencils_across]
    }

    pub fn rank_of(&self, [a, b, c]: [usize; 3]) -> usize {
        let (along, across) = (self.pieces[2] / self.pencils_across, self.pencils_across);
        (a * along + c / across) * self.pencil_pieces()[1] + b * across + c % across
    }

    pub fn domain_of(&self, rank: usize) -> [usize; 3] {
        let (along, across) = (self.pieces[2] / self.pencils_across, self.pencils_across);
        let (p, q) = (rank / self.pencil_pieces()[1], rank % self.pencil_pieces()[1]);
        [p / along, q / across, p % along * across + q % across]
    }

    /// The domain at some fractional coordinates, and how far past its lower faces they are, as fractions of the cell.
    pub fn locate(&self, fractions: [u32; 3]) -> ([usize; 3], [f64; 3]) {
        let scaled = [0, 1, 2].map(|axis| u64::from(fractions[axis]) * self.pieces[axis] as u64);
        let past = [0, 1, 2].map(|axis| f64::from(scaled[axis] as u32) / (FRACTION_UNITS * self.pieces[axis] as f64));
        (scaled.map(|scaled| (scaled >> 32) as usize), past)
    }

    pub fn bounds(&self, rank: usize) -> [Option<Range<f64>>; 3] {
        let domain = self.domain_of(rank);
        let face = |axis: usize, step: usize| (domain[axis] + step) as f64 / self.pieces[axis] as f64;
        [0, 1, 2].map(|axis| (self.pieces[axis] > 1).then(|| face(axis, 0)..face(axis, 1)))
    }

    /// For each zone of the halo: its number, the rank whose zone this rank fills, and the rank that fills this one's.
    pub fn neighbours(&self, rank: usize) -> impl Iterator<Item = (usize, usize, usize)> {
        let domain = self.domain_of(rank);
        let beside = move |zone: usize, step: fn(usize) -> usize| {
            self.rank_of(
                [0, 1, 2].map(|axis| (domain[axis] + (zone >> axis & 1) * step(self.pieces[axis])) % self.pieces[axis]),
            )
        };
        let zones = (1..8).filter(|zone| (0..3).all(|axis| zone >> axis & 1 == 0 || self.pieces[axis] > 1));
        zones.map(move |zone| (zone, beside(zone, |pieces| pieces - 1), beside(zone, |_| 1)))
    }
}

fn best(ranks: usize, cell: &Cell, settings: &ResolvedSettings) -> Option<[usize; 3]> {
    let depths = depths(cell, settings.cutoff);
    let with_halo = |way: &[usize; 3]| {
        let edge = |axis: usize| if way[axis] > 1 { 1.0 + depths[axis] * way[axis] as f64 } else { 1.0 };
        // Rounding lets the order of the ways settle a tie.
        (1e6 * edge(0) * edge(1) * edge(2)).round() as u64
    };
    ways(ranks, most_pieces(cell, settings.cutoff)).min_by_key(with_halo)
}

fn too_fine(ranks: usize, pieces: Option<[usize; 3]>, cell: &Cell, settings: &ResolvedSettings) -> Error {
    let (cutoff, most) = (settings.cutoff, describe(most_pieces(cell, settings.cutoff)));
    let what = pieces.map_or(format!("every way to cut the cell for {ranks} ranks"), describe);
    let (fewer, way) =
        (1..=ranks).rev().find_map(|ranks| Some((ranks, best(ranks, cell, settings)?))).unwrap_or((1, [1; 3]));
    let reason = format!(
        "{what} leaves domains thinner than the cutoff of {cutoff} Å; the cell allows at most {most}, so {} on {fewer} \
         rank(s) would work",
        describe(way)
    );
    Error::invalid("domains", reason)
}
