//! Bounding boxes.

use crate::vector::Vector;

/// An axis-aligned box.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// The least of each coordinate.
    pub low: Vector,
    /// The greatest.
    pub high: Vector,
}

impl Bounds {
    /// Around nothing.
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    /// Around one point.
    #[inline(always)]
    pub fn point(at: Vector) -> Self {
        Self { low: at, high: at }
    }

    /// Around both.
    #[inline(always)]
    pub fn union(mut self, other: Self) -> Self {
        for axis in 0..3 {
            self.low[axis] = lesser(self.low[axis], other.low[axis]);
            self.high[axis] = greater(self.high[axis], other.high[axis]);
        }
        self
    }

    /// Halfway between the corners.
    #[inline]
    pub fn centre(&self) -> Vector {
        std::array::from_fn(|axis| 0.5 * (self.low[axis] + self.high[axis]))
    }

    /// Between the nearest points of the two.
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
