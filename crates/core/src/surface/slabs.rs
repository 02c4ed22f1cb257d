//! Cutting a grid along z, so that one part at a time is in memory.

use std::ops::Range;

use super::grid::{MAX_SIDE, is_within};
use super::{BYTES_PER_VERTEX, Extent, Grid};
use crate::{Error, Result};

/// 4,096³. A larger grid comes from a stray atom or a mistaken spacing, and could run for hours.
const MOST_POINTS: f64 = (1u64 << 36) as f64;
/// Gradients, and the numbers of the next slab's first vertices, need this many planes beside a slab's own.
const EXTRA_PLANES: usize = 3;
/// What marching cubes may keep for 32 points of a row, border included.
const BYTES_PER_WORD: f64 = 24.0;

/// A grid, and how it is cut. No result depends on the cuts.
#[derive(Debug, Clone, Copy)]
pub struct Slabs {
    /// The whole grid.
    pub grid: Grid,
    /// The levels of every slab but the last; at least 1.
    pub thickness: usize,
    /// The bytes that a slab may hold on to, with any slack for later frames.
    pub budget: u64,
    /// If set, the result is only that of this part, as if the grid had nothing else.
    pub part: Option<Part>,
}

/// One device's turn at a grid that several share.
///
/// Its vertices are numbered from zero, and its last triangles also name those that the next part starts with.
#[derive(Debug, Clone, Copy)]
pub struct Part {
    /// The first level of a mesh, or plane of a density.
    pub start: usize,
    /// The one after its last.
    pub end: usize,
    /// Whether the plan's last call was for another part of the same result, and so has left the atoms sorted.
    pub follows_another: bool,
}

/// One part of a mesh.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slab {
    /// The levels whose vertices and triangles it makes.
    pub levels: Range<usize>,
    /// The planes whose values that takes.
    pub planes: Range<usize>,
}

impl Slabs {
    /// Whether the atoms are yet to be sorted.
    pub fn needs_sort(&self) -> bool {
        !self.part.is_some_and(|part| part.follows_another)
    }

    /// The first level or plane to go through.
    pub fn start(&self) -> usize {
        self.part.map_or(0, |part| part.start)
    }

    /// The slabs of a mesh, in order.
    pub fn for_mesh(&self) -> impl ExactSizeIterator<Item = Slab> + use<> {
        let (planes, thickness) = (self.grid.shape()[2], self.thickness);
        // The upper border owns no edge that the surface crosses.
        let levels = self.part.map_or(planes + 1, |part| part.end);
        (self.start()..levels).step_by(thickness).map(move |first| {
            let end = (first + thickness).min(levels);
            Slab { levels: first..end, planes: first.saturating_sub(2)..(end + 1).min(planes) }
        })
    }

    /// The planes of a density's slabs, which do not overlap.
    pub fn for_density(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let (planes, most) = (self.part.map_or(self.grid.shape()[2], |part| part.end), self.most_planes());
        (self.start()..planes).step_by(most).map(move |first| first..(first + most).min(planes))
    }

    /// The most planes of any slab.
    pub fn most_planes(&self) -> usize {
        (self.thickness + EXTRA_PLANES).min(self.grid.shape()[2])
    }
}

/// The memory that a grid calls for.
#[derive(Debug, Clone, Copy)]
pub struct Demand {
    /// What the grid covers.
    pub extent: Extent,
    /// Its spacing.
    pub spacing: f64,
    /// The f32 values at each point of a slab.
    pub channels: usize,
    /// The bytes for each point of a result that holds the whole grid.
    pub bytes_per_point: usize,
    /// The mesh's vertices at this spacing, if they have been estimated.
    pub vertices: f64,
}

/// Bytes.
struct Needs {
    thinnest_slab: f64,
    mesh: f64,
    result: f64,
}

impl Demand {
    fn bytes_per_plane(&self, spacing: f64) -> f64 {
        let [nx, ny, _] = self.extent.at(spacing).1;
        nx * ny * (self.channels * size_of::<f32>()) as f64 + ((nx + 2.0) / 32.0).ceil() * (ny + 2.0) * BYTES_PER_WORD
    }

    /// The bytes of the whole grid as one slab.
    pub fn whole(&self) -> f64 {
        self.bytes_per_plane(self.spacing) * (self.extent.at(self.spacing).1[2] + (1 + EXTRA_PLANES) as f64)
    }

    fn vertices(&self, spacing: f64) -> f64 {
        self.vertices * (self.spacing / spacing).powi(2)
    }

    fn needs(&self, spacing: f64) -> Needs {
        Needs {
            thinnest_slab: self.bytes_per_plane(spacing) * (1 + EXTRA_PLANES) as f64,
            mesh: self.vertices(spacing) * BYTES_PER_VERTEX as f64,
            result: self.extent.points(spacing) * self.bytes_per_point as f64,
        }
    }

    /// Cuts the grid into slabs of at most `ample` bytes, unless even the thinnest takes more.
    ///
    /// Slabs may have `limit` bytes, slabs and the mesh together `device`, and the result `host`.
    pub fn cut(&self, ample: u64, limit: u64, device: u64, host: u64) -> Result<Slabs> {
        let shortage = |spacing: f64| {
            let Needs { thinnest_slab, mesh, result } = self.needs(spacing);
            let memories = [
                ("for the whole density", result, host, "the host has"),
                ("for its thinnest slab", thinnest_slab, limit, "the limit is"),
                ("for its thinnest slab", thinnest_slab, device, "the device has"),
                ("for its mesh and its thinnest slab", thinnest_slab + mesh, device, "the device has"),
            ];
            memories.into_iter().find(|&(_, needed, available, _)| needed > available as f64)
        };
        let is_countable = |spacing: f64| {
            is_within(self.extent.at(spacing).1, MOST_POINTS) && self.vertices(spacing) <= f64::from(u32::MAX)
        };
        if shortage(self.spacing).is_some() || !is_countable(self.spacing) {
            let [nx, ny, nz] = self.extent.at(self.spacing).1;
            let needed = shortage(self.spacing).map_or_else(|| self.whole(), |(_, needed, ..)| needed);
            let why = match shortage(self.spacing) {
                Some((what, _, available, who)) => format!("{what}, and {who} {}", in_words(available as f64)),
                None if is_within([nx, ny, nz], MOST_POINTS) => {
                    "in all, and its mesh has too many vertices to number".into()
                }
                None => {
                    format!("in all, and passes the limit of {MOST_POINTS:.1e} points, or {MAX_SIDE} along an axis")
                }
            };
            let fitting = round_spacings(self.spacing).find(|&wider| shortage(wider).is_none() && is_countable(wider));
            let advice = fitting.map_or("no spacing would fit".into(), |wider| match self.extent.at(wider).1 {
                [nx, ny, nz] if matches!(self.extent, Extent::Given(_)) => {
                    format!("a spacing of {wider} Å would fit, with {nx} × {ny} × {nz} points for the same box")
                }
                _ => format!("a spacing of {wider} Å would fit"),
            });
            let grid = format!("a grid of {nx} × {ny} × {nz} points, {} Å apart", self.spacing);
            let reason = format!("{grid}, needs {} {why}; {advice}", in_words(needed));
            return Err(Error::GridTooLarge { reason, bytes: needed as u64, spacing: fitting });
        }
        // A mesh of unknown size gets half of the device.
        let budget = (ample.min(limit) as f64).min(0.5 * (device as f64 - self.needs(self.spacing).mesh));
        let (grid, planes) = (self.extent.grid(self.spacing)?, (budget / self.bytes_per_plane(self.spacing)) as usize);
        let thickness = planes.saturating_sub(EXTRA_PLANES).clamp(1, grid.shape()[2] + 1);
        Ok(Slabs { grid, thickness, budget: budget.max(self.needs(self.spacing).thinnest_slab) as u64, part: None })
    }
}

/// Wider spacings of two significant digits, in order.
fn round_spacings(spacing: f64) -> impl Iterator<Item = f64> {
    let decade = |power: i32| (10..100).filter_map(move |digits| format!("{digits}e{power}").parse().ok());
    (-7..5).flat_map(decade).filter(move |&wider: &f64| wider > spacing)
}

fn in_words(bytes: f64) -> String {
    let units = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let power = (1..units.len()).take_while(|&power| bytes >= 1024f64.powi(power as i32)).count();
    format!("{:.*} {}", power.min(1), bytes / 1024f64.powi(power as i32), units[power])
}
