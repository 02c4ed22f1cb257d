//! The spatial sort: atoms are split by count, again and again, into blocks, clusters and half clusters.
//!
//! It only compares coordinates, so its time and memory do not depend on how the atoms are spread.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use molkern_core::bounds::{greater, lesser};

use super::{CLUSTER, HALF};

/// Below this many atoms, a split is not worth sharing between threads.
const SERIAL_BELOW: usize = 2048;

/// An atom on its way to its sorted place.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SortItem {
    pub position: [f32; 3],
    pub atom: u32,
}

/// Orders `items` so that each run of `block` atoms, of a cluster's and of half a cluster's is compact.
pub fn sort(items: &mut [SortItem], block: usize) {
    let Some(unit) = [block, CLUSTER, HALF].into_iter().find(|&unit| items.len() > unit) else { return };
    let (low, extents) = corner_and_extents(items);
    let axis = (0..3).fold(0, |longest, axis| if extents[axis] > extents[longest] { axis } else { longest });
    let middle = unit * units_on_the_left(items.len().div_ceil(unit), extents, axis);
    match items.len() {
        ..=8 => order_by_rank::<8>(items, axis, low[axis]),
        9..=16 => order_by_rank::<16>(items, axis, low[axis]),
        17..=32 => order_by_rank::<32>(items, axis, low[axis]),
        _ => _ = items.select_nth_unstable_by_key(middle, |item| bits_past(low[axis], item.position[axis])),
    }
    let serial = items.len() < SERIAL_BELOW;
    let (left, right) = items.split_at_mut(middle);
    if serial {
        sort(left, block);
        sort(right, block);
    } else {
        rayon::join(|| sort(left, block), || sort(right, block));
    }
}

/// These have the order of the values. The absolute value only takes the sign from a zero.
#[inline(always)]
fn bits_past(lowest: f32, value: f32) -> i32 {
    (value - lowest).abs().to_bits() as i32
}

/// Orders at most `N` items along an axis by counting, which has no branches to mispredict.
fn order_by_rank<const N: usize>(items: &mut [SortItem], axis: usize, lowest: f32) {
    let (mut keys, mut unordered) = ([i32::MAX; N], [SortItem::default(); N]);
    for (at, item) in items.iter().enumerate() {
        // With its place in the last bits, no two keys are equal.
        (keys[at], unordered[at]) = (bits_past(lowest, item.position[axis]) & -(N as i32) | at as i32, *item);
    }
    let mut ranks = [0u32; N];
    for &key in &keys[..items.len()] {
        ranks = from_fn(|at| ranks[at] + u32::from(key < keys[at]));
    }
    for at in 0..items.len() {
        items[ranks[at] as usize] = unordered[at];
    }
}

/// There must be four items or more.
fn corner_and_extents(items: &[SortItem]) -> ([f32; 3], [f32; 3]) {
    // The atoms' numbers ride along, so that an item is one vector. Four at a time do not wait for each other.
    let (mut low, mut high) = ([f32::INFINITY; 16], [f32::NEG_INFINITY; 16]);
    let values: &[f32] = bytemuck::cast_slice(items);
    for four in values.as_chunks::<16>().0.iter().chain(values.last_chunk()) {
        (low, high) = (from_fn(|k| lesser(low[k], four[k])), from_fn(|k| greater(high[k], four[k])));
    }
    let low: [f32; 4] = from_fn(|k| lesser(lesser(low[k], low[k + 4]), lesser(low[k + 8], low[k + 12])));
    let high: [f32; 4] = from_fn(|k| greater(greater(high[k], high[k + 4]), greater(high[k + 8], high[k + 12])));
    // Left to drop the numbers, the compiler would take the vectors apart.
    let [low, high] = std::hint::black_box([low, high]);
    (from_fn(|axis| low[axis]), from_fn(|axis| high[axis] - low[axis]))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn atoms_on_a_line_come_out_in_ordered_halves_of_clusters() {
        let places: [fn(usize) -> f32; 4] = [
            |step| step as f32 - 40.0,
            |step| 1e8 - 8.0 * step as f32,
            // Ties, and zeros of both signs.
            |step| (step / 7) as f32,
            |step| if step % 2 == 0 { 0.0 } else { -0.0 },
        ];
        for (atoms, place) in (0..100).chain([3000]).flat_map(|atoms| places.map(|place| (atoms, place))) {
            let item = |atom: usize| {
                let position = from_fn(|axis| if axis == atoms % 3 { place(atom * 101 % atoms) } else { 1.0 });
                SortItem { position, atom: atom as u32 }
            };
            let mut items: Vec<_> = (0..atoms).map(item).collect();
            sort(&mut items, 128);
            let along = |item: &SortItem| item.position[atoms % 3];
            let halves: Vec<_> = items.chunks(HALF).collect();
            for pair in halves.windows(2) {
                assert!(pair[0].iter().all(|a| pair[1].iter().all(|b| along(a) <= along(b))), "{atoms} atoms");
            }
            items.sort_by_key(|item| item.atom);
            assert!(
                items.iter().enumerate().all(|(at, got)| got.atom as usize == at && got.position == item(at).position)
            );
        }
    }
}
