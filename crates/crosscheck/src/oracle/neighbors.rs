//! Explicit pairs, by a search over all pairs and all images of the cell vectors as they were given.

use std::fmt::Debug;

use molkern_core::vector::{Matrix, Vector, dot, norm, sub};
use molkern_core::{NeighborSettings, NeighborSystem, Pairs};

/// One image of a pair: its shift and its vector.
type Image = ([i32; 3], Vector);

/// The pairs of a batch, and where each system's start. `exclusions` are in any order.
pub fn explicit_pairs(
    positions: &[Vector],
    systems: &[NeighborSystem],
    exclusions: &[[usize; 2]],
    settings: &NeighborSettings,
) -> (Pairs, Vec<usize>) {
    let mut excluded: Vec<_> = exclusions.iter().map(|&[i, j]| [i.min(j), i.max(j)]).collect();
    excluded.sort_unstable();
    let (mut listed, mut starts, mut first) = (Vec::new(), vec![0], 0);
    for system in systems {
        let (rows, end) = (system.boundary.vectors(), first + system.atoms);
        let duals = duals(rows);
        for (i, j) in (first..end).flat_map(|i| (i..end).map(move |j| (i, j))) {
            let mut images = images_within(sub(positions[j], positions[i]), rows, &duals, settings.cutoff);
            if i == j {
                images.retain(|&([a, b, c], _)| [a + b + c, c, b].into_iter().find(|&key| key != 0) > Some(0));
            }
            if excluded.binary_search(&[i, j]).is_ok() {
                let least = images.iter().map(|image| dot(image.1, image.1)).fold(f64::INFINITY, f64::min);
                images.iter().position(|image| dot(image.1, image.1) == least).map(|nearest| images.remove(nearest));
            }
            for (shift, _) in images {
                listed.push((i, j, shift, rows));
                listed.extend(settings.full.then(|| (j, i, shift.map(|multiple| -multiple), rows)));
            }
        }
        starts.push(listed.len());
        first = end;
    }
    listed.sort_by_key(|&(i, j, shift, _)| (i, j, shift));
    let vectors = listed.iter().map(|&(i, j, shift, rows)| moved(sub(positions[j], positions[i]), shift, rows));
    let mut pairs = Pairs::default();
    pairs.indices = listed.iter().map(|pair| [pair.0 as u32, pair.1 as u32]).collect();
    pairs.shifts = settings.shifts.then(|| listed.iter().map(|pair| pair.2).collect());
    pairs.distances = settings.distances.then(|| vectors.clone().map(norm).collect());
    pairs.vectors = settings.vectors.then(|| vectors.collect());
    (pairs, starts)
}

/// The documented order of operations, on which the last bit depends.
fn moved(apart: Vector, shift: [i32; 3], [a, b, c]: &Matrix) -> Vector {
    let [p, q, r] = shift.map(f64::from);
    [0, 1, 2].map(|k| apart[k] + ((p * a[k] + q * b[k]) + r * c[k]))
}

/// For each row that is not zero, the vector in the rows' span that measures multiples of it. By Gram and Schmidt.
fn duals(rows: &Matrix) -> Matrix {
    let without = |v: Vector, along: Vector| match dot(along, along) {
        0.0 => v,
        square => sub(v, along.map(|component| component * dot(v, along) / square)),
    };
    [0, 1, 2].map(|k| {
        let (u, v) = (rows[(k + 1) % 3], rows[(k + 2) % 3]);
        let height = without(without(rows[k], u), without(v, u));
        if height == [0.0; 3] { height } else { height.map(|component| component / dot(height, height)) }
    })
}

/// In ascending order of their shifts.
fn images_within(apart: Vector, rows: &Matrix, duals: &Matrix, cutoff: f64) -> Vec<Image> {
    let [along_a, along_b, along_c] = duals.map(|dual| {
        let (centre, reach) = (-dot(dual, apart), (cutoff * 1.001 + 1e-9 * norm(apart)) * norm(dual));
        (centre - reach).ceil() as i32..=(centre + reach).floor() as i32
    });
    let mut images = Vec::new();
    for a in along_a {
        for b in along_b.clone() {
            let line = along_c.clone().map(|c| ([a, b, c], moved(apart, [a, b, c], rows)));
            images.extend(line.filter(|(_, [x, y, z])| (x * x + y * y) + z * z < cutoff * cutoff));
        }
    }
    images
}

/// Names the first pair that differs in any bit.
pub fn compare_pairs(got: &Pairs, expected: &Pairs) -> Result<(), String> {
    let describe = |pairs: &Pairs, at: usize| match (pairs.indices.get(at), pairs.shifts.as_ref()) {
        (Some([i, j]), Some(shifts)) => format!("atoms {i} and {j} with the shift {:?}", shifts[at]),
        (Some([i, j]), None) => format!("atoms {i} and {j}"),
        (None, _) => "the end of the list".into(),
    };
    let lengths = |pairs: &Pairs| {
        let Pairs { indices, shifts, distances, vectors, .. } = pairs;
        let others = [shifts.as_ref().map(Vec::len), distances.as_ref().map(Vec::len), vectors.as_ref().map(Vec::len)];
        others.map(|length| length.map(|length| length == indices.len()))
    };
    if lengths(got) != lengths(expected) {
        return Err("an array is missing, is not wanted, or has another length than the indices".into());
    }
    let key = |pairs: &Pairs, at: usize| Some((*pairs.indices.get(at)?, pairs.shifts.as_ref().map(|all| all[at])));
    let [count, wanted] = [got, expected].map(|pairs| pairs.indices.len());
    if let Some(at) = (0..count.max(wanted)).find(|&at| key(got, at) != key(expected, at)) {
        let [got, expected] = [got, expected].map(|pairs| describe(pairs, at));
        return Err(format!("pair {at} is {got}, but should be {expected} ({count} pairs, for {wanted} expected)"));
    }
    let distance = first_difference("distance", &got.distances, &expected.distances, f64::to_bits);
    match distance.or_else(|| first_difference("vector", &got.vectors, &expected.vectors, |v| v.map(f64::to_bits))) {
        Some((at, difference)) => Err(format!("pair {at}, {}, has {difference}", describe(got, at))),
        None => Ok(()),
    }
}

fn first_difference<T: Copy + Debug, Bits: PartialEq>(
    name: &str,
    got: &Option<Vec<T>>,
    expected: &Option<Vec<T>>,
    bits: impl Fn(T) -> Bits,
) -> Option<(usize, String)> {
    let (got, expected) = (got.as_ref()?, expected.as_ref()?);
    let at = got.iter().zip(expected).position(|(&got, &expected)| bits(got) != bits(expected))?;
    Some((at, format!("the {name} {:?}, but should have {:?}", got[at], expected[at])))
}
