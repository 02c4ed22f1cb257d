//! The spatial sort: atoms are split by count, again and again, into blocks, clusters and half clusters.
//!
//! It only compares coordinates, so its time and memory do not depend on how the atoms are spread.

use super::CLUSTER;
use molkern_core::bounds::{greater, lesser};

/// Below this many atoms, a split is not worth sharing between threads.
const SERIAL_BELOW: usize = 2048;

/// An atom on its way to its sorted place.
#[derive(Debug, Clone, Copy, Default)]
pub struct SortItem {
    pub position: [f32; 3],
    pub atom: u32,
}

/// Orders `items` so that each run of `block` atoms, of a cluster's and of half a cluster's is compact.
pub fn sort(items: &mut [SortItem], block: usize) {
    let Some(unit) = [block, CLUSTER, CLUSTER / 2].into_iter().find(|&unit| items.len() > unit) else { return };
    let extents = extents(items);
    let axis = (0..3).fold(0, |longest, axis| if extents[axis] > extents[longest] { axis } else { longest });
    let middle = unit * units_on_the_left(items.len().div_ceil(unit), extents, axis);
    items.select_nth_unstable_by_key(middle, |item| ordered_bits(item.position[axis]));
    let serial = items.len() < SERIAL_BELOW;
    let (left, right) = items.split_at_mut(middle);
    if serial {
        sort(left, block);
        sort(right, block);
    } else {
        rayon::join(|| sort(left, block), || sort(right, block));
    }
}

fn ordered_bits(value: f32) -> i32 {
    let bits = value.to_bits() as i32;
    bits ^ (bits >> 31 & i32::MAX)
}

fn extents(items: &[SortItem]) -> [f32; 3] {
    let (mut low, mut high) = ([f32::INFINITY; 3], [f32::NEG_INFINITY; 3]);
    for item in items {
        for axis in 0..3 {
            low[axis] = lesser(low[axis], item.position[axis]);
            high[axis] = greater(high[axis], item.position[axis]);
        }
    }
    std::array::from_fn(|axis| high[axis] - low[axis])
}

/// Cuts between whole layers of cubes: plain halving would leave units up to twice as long as wide.
fn units_on_the_left(units: usize, extents: [f32; 3], axis: usize) -> usize {
    if units < 4 {
        return 1;
    }
    let [long, second, third] = [0, 1, 2].map(|step| f64::from(extents[(axis + step) % 3]));
    let cubed_layers = units as f64 * long * long / (second * third);
    // From seven layers on, or with none at all, halves are near enough.
    let layers = [2, 3, 4, 5].into_iter().find(|&layers| cubed_layers < (layers as f64 + 0.5).powi(3)).unwrap_or(2);
    (units * (layers / 2) + layers / 2) / layers
}
