//! Triangles into a z-buffer. Corners are snapped to integers, so neighbours leave no gap between them.

use std::ops::Range;

/// A sample is 2⁸ units wide, and lies at a whole multiple of that.
const UNIT_BITS: u32 = 8;
const UNITS: f64 = (1 << UNIT_BITS) as f64;
/// Twice the area of a triangle within this many units fits an i64.
const FARTHEST: f64 = (1 << 30) as f64 - 1.0;

/// A projected vertex. y runs down the picture.
#[derive(Clone, Copy)]
pub struct Point {
    x: i32,
    y: i32,
    /// It grows towards the viewer.
    pub height: f32,
}

impl Point {
    /// `x` and `y` are in samples.
    pub fn new(x: f64, y: f64, height: f64) -> Self {
        let snap = |samples: f64| (samples * UNITS).clamp(-FARTHEST, FARTHEST) as i32;
        Self { x: snap(x), y: snap(y), height: height as f32 }
    }

    pub fn is_within(self, size: [usize; 2]) -> bool {
        [self.x, self.y].into_iter().zip(size).all(|(at, side)| (0..side as i32).contains(&(at >> UNIT_BITS)))
    }
}

#[derive(Clone, Copy)]
pub struct Triangle([Point; 3]);

impl Triangle {
    pub fn of(points: &[Point], corners: [u32; 3]) -> Self {
        Self([points[corners[0] as usize], points[corners[1] as usize], points[corners[2] as usize]])
    }

    /// Twice the area between a sample and the side opposite each corner. Inside a front face none is negative.
    #[inline]
    fn areas(&self, column: usize, row: usize) -> [i64; 3] {
        let offset = |point: Point| {
            (i64::from(point.x) - ((column as i64) << UNIT_BITS), i64::from(point.y) - ((row as i64) << UNIT_BITS))
        };
        let (a, b, c) = (offset(self.0[0]), offset(self.0[1]), offset(self.0[2]));
        [b.1 * c.0 - b.0 * c.1, c.1 * a.0 - c.0 * a.1, a.1 * b.0 - a.0 * b.1]
    }

    /// The share of each corner at a sample within.
    pub fn weights(&self, column: usize, row: usize) -> [f64; 3] {
        let areas = self.areas(column, row).map(|area| area as f64);
        let scale = (areas[0] + areas[1] + areas[2]).recip();
        areas.map(|area| area * scale)
    }

    /// The columns and rows of a window that it may cover, unless there are none or it faces away.
    #[inline]
    pub fn reach(&self, width: usize, rows: &Range<usize>) -> Option<[Range<usize>; 2]> {
        let [a, b, c] = self.0;
        let side = |from: i32, to: i32| i64::from(to) - i64::from(from);
        if side(a.y, b.y) * side(a.x, c.x) <= side(a.x, b.x) * side(a.y, c.y) {
            return None;
        }
        let span = |[a, b, c]: [i32; 3], window: &Range<usize>| {
            let (first, end) = (-(-a.min(b).min(c) >> UNIT_BITS), (a.max(b).max(c) >> UNIT_BITS) + 1);
            (first.max(0) as usize).max(window.start)..(end.max(0) as usize).min(window.end)
        };
        let (columns, rows) = (span([a.x, b.x, c.x], &(0..width)), span([a.y, b.y, c.y], rows));
        (!columns.is_empty() && !rows.is_empty()).then_some([columns, rows])
    }
}

/// The nearest height at each sample of some whole rows.
pub struct Heights {
    width: usize,
    rows: Range<usize>,
    pub values: Vec<f32>,
}

impl Heights {
    pub fn new(width: usize, rows: Range<usize>) -> Self {
        Self { width, values: vec![f32::MIN; width * rows.len()], rows }
    }

    /// Calls `on_top` with the index of each value that the triangle raises.
    #[inline]
    pub fn draw(&mut self, triangle: Triangle, mut on_top: impl FnMut(usize)) {
        let Some([columns, rows]) = triangle.reach(self.width, &self.rows) else { return };
        let [a, b, c] = triangle.0;
        let step = |from: Point, to: Point| (i64::from(to.y) - i64::from(from.y)) << UNIT_BITS;
        let steps = [step(b, c), step(c, a), step(a, b)];
        for row in rows {
            let (mut areas, start) = (triangle.areas(columns.start, row), (row - self.rows.start) * self.width);
            for at in start + columns.start..start + columns.end {
                if areas[0] | areas[1] | areas[2] >= 0 {
                    let (u, v, w) = (areas[0] as f32, areas[1] as f32, areas[2] as f32);
                    let height = (u * a.height + v * b.height + w * c.height) / (u + v + w);
                    if height > self.values[at] {
                        self.values[at] = height;
                        on_top(at);
                    }
                }
                areas = [areas[0] + steps[0], areas[1] + steps[1], areas[2] + steps[2]];
            }
        }
    }
}
