//! Bounding boxes, and a tree of them that finds the blocks near a place.

use molkern_core::vector::Vector;

/// Children per node of a [`BoundsTree`].
const FAN_OUT: usize = 8;

/// An axis-aligned box.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub low: Vector,
    pub high: Vector,
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    #[inline(always)]
    pub fn point(at: Vector) -> Self {
        Self { low: at, high: at }
    }

    #[inline(always)]
    pub fn union(mut self, other: Self) -> Self {
        for axis in 0..3 {
            self.low[axis] = lesser(self.low[axis], other.low[axis]);
            self.high[axis] = greater(self.high[axis], other.high[axis]);
        }
        self
    }

    pub fn centre(&self) -> Vector {
        std::array::from_fn(|axis| 0.5 * (self.low[axis] + self.high[axis]))
    }

    #[inline(always)]
    pub fn squared_distance(&self, other: &Self) -> f64 {
        let mut sum = 0.0;
        for axis in 0..3 {
            let gap = greater(greater(self.low[axis] - other.high[axis], other.low[axis] - self.high[axis]), 0.0);
            sum += gap * gap;
        }
        sum
    }
}

/// `min` without its care for NaN, which costs two more instructions.
#[inline(always)]
pub fn lesser<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// `max`, likewise.
#[inline(always)]
pub fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// Boxes in an order that keeps neighbours together, and the unions of consecutive ones, level upon level.
pub struct BoundsTree {
    levels: Vec<Vec<Bounds>>,
}

impl BoundsTree {
    pub fn new(leaves: Vec<Bounds>) -> Self {
        let parents = |children: &Vec<Bounds>| {
            let unions = children.chunks(FAN_OUT).map(|group| group.iter().copied().fold(Bounds::EMPTY, Bounds::union));
            (children.len() > 1).then(|| unions.collect())
        };
        Self { levels: std::iter::successors(Some(leaves), parents).collect() }
    }

    pub fn leaves(&self) -> &[Bounds] {
        &self.levels[0]
    }

    /// Calls `found` with each leaf that is closer to `query` than `reach`, in order.
    pub fn search(&self, query: &Bounds, reach: f64, found: &mut dyn FnMut(usize)) {
        self.descend(self.levels.len() - 1, 0, query, reach, found);
    }

    fn descend(&self, level: usize, parent: usize, query: &Bounds, reach: f64, found: &mut dyn FnMut(usize)) {
        for (node, bounds) in self.levels[level].iter().enumerate().skip(parent * FAN_OUT).take(FAN_OUT) {
            if bounds.squared_distance(query) < reach * reach {
                if level == 0 { found(node) } else { self.descend(level - 1, node, query, reach, found) }
            }
        }
    }
}
