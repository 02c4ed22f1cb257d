//! A tree of bounding boxes, which finds the blocks near a place.

use molkern_core::bounds::Bounds;

/// Children per node of a [`BoundsTree`].
const FAN_OUT: usize = 8;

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
