//! Each operation of each level that this processor has, against its definition.

use std::array::from_fn;

use super::{Floats, Ints, IntsOf, Level, MAX_LANES, Quad, Simd, dispatch};

fn lanes<S: Simd>(_: S, vector: S::Floats) -> Vec<f32> {
    let mut values = vec![0.0; S::LANES];
    vector.store(&mut values);
    values
}

fn check<S: Simd>(simd: S, name: &str, vector: S::Floats, expected: impl Fn(usize) -> f32) {
    assert_eq!(lanes(simd, vector), (0..S::LANES).map(expected).collect::<Vec<_>>(), "{name}, {} lanes", S::LANES);
}

fn arithmetic<S: Simd>(simd: S) {
    let xs: [f32; MAX_LANES] = from_fn(|lane| 1.0 + (lane * 7 % 16) as f32);
    let ys: [f32; MAX_LANES] = from_fn(|lane| 15.0 - lane as f32);
    let (x, y, nan) = (simd.load(&xs), simd.load(&ys), simd.splat(f32::NAN));
    check(simd, "operators", (x + y) * x - y, |k| (xs[k] + ys[k]) * xs[k] - ys[k]);
    check(simd, "mul_add", x.mul_add(x, y), |k| xs[k] * xs[k] + ys[k]);
    check(simd, "mul_sub", x.mul_sub(x, y), |k| xs[k] * xs[k] - ys[k]);
    let near_one = simd.splat(1.0 + f32::EPSILON);
    let rounded_away = near_one.fused_mul_add(near_one, simd.splat(-1.0 - 2.0 * f32::EPSILON));
    check(simd, "fused_mul_add", rounded_away, |_| f32::EPSILON * f32::EPSILON);
    let two_more = simd.splat(1.0 + 2.0 * f32::EPSILON);
    check(simd, "fused_mul_sub", near_one.fused_mul_sub(near_one, two_more), |_| f32::EPSILON * f32::EPSILON);
    check(simd, "fused_neg_mul_add", near_one.fused_neg_mul_add(near_one, two_more), |_| -f32::EPSILON * f32::EPSILON);
    let fused = simd.fused();
    let near_one = fused.splat(1.0 + f32::EPSILON);
    let rounded_away = near_one.mul_sub(near_one, fused.splat(1.0 + 2.0 * f32::EPSILON));
    check(fused, "mul_sub of the fused level", rounded_away, |_| f32::EPSILON * f32::EPSILON);
    check(simd, "min", x.min(y), |k| xs[k].min(ys[k]));
    check(simd, "max", x.max(y), |k| xs[k].max(ys[k]));
    check(simd, "keep", x.keep(x.less_than(y)), |k| if xs[k] < ys[k] { xs[k] } else { 0.0 });
    check(simd, "keep of NaN", nan.keep(nan.less_than(y)), |_| 0.0);
    check(simd, "or_else", x.or_else(y.less_than(x), y), |k| xs[k].max(ys[k]));
    assert_eq!(x.less_than_bits(y), (0..S::LANES).map(|k| u32::from(xs[k] < ys[k]) << k).sum());
    assert_eq!(x.sum(), xs[..S::LANES].iter().sum());
}

fn integers<S: Simd>(simd: S) {
    let check_ints = |name: &str, vector: IntsOf<S>, expected: &dyn Fn(usize) -> i32| {
        let mut values = vec![0; S::LANES];
        vector.store(&mut values);
        assert_eq!(values, (0..S::LANES).map(expected).collect::<Vec<_>>(), "{name}, {} lanes", S::LANES);
    };
    let halves: [f32; MAX_LANES] = from_fn(|lane| (lane * 3 % 16) as f32 - 5.5);
    let ints: [i32; MAX_LANES] = from_fn(|lane| (lane as i32 + 1).wrapping_mul(0x3579_bdf1));
    let (x, n, top) = (
        simd.load(&halves),
        simd.load(&ints.map(|int| f32::from_bits(int as u32))).to_bits(),
        simd.splat_int(i32::MAX),
    );
    check_ints("round_to_ints", x.round_to_ints(), &|k| halves[k].round_ties_even() as i32);
    check_ints("to_bits", x.to_bits(), &|k| halves[k].to_bits() as i32);
    check(simd, "from_bits", Floats::from_bits(x.to_bits()), |k| halves[k]);
    check_ints("operators", n + n - top, &|k| ints[k].wrapping_mul(2).wrapping_sub(i32::MAX));
    check_ints("or", n | n.halved_bits(), &|k| ints[k] | (ints[k] as u32 / 2) as i32);
    check_ints("halved_bits", n.halved_bits(), &|k| (ints[k] as u32 / 2) as i32);
    check_ints("to_exponent", n.to_exponent(), &|k| ints[k] << 23);

    let (mut sums, row) = ([[0; 4]; 13], |lane: usize| (5 * lane + 3) % 13);
    simd.scatter_subtract_ints(&mut sums, row, [n, top, n.halved_bits()]);
    for (at, sum) in sums.iter().enumerate() {
        let total =
            |of: &dyn Fn(i32) -> i64| -(0..S::LANES).filter(|&k| row(k) == at).map(|k| of(ints[k])).sum::<i64>();
        assert_eq!(sum[..3], [total(&i64::from), total(&|_| i32::MAX.into()), total(&|n| (n as u32 / 2).into())]);
    }
}

fn inverse_sqrt<S: Simd>(simd: S) {
    let values: Vec<f32> = (0..32_000).map(|step| 1e-6 * 1.001f32.powi(step)).collect();
    for values in values.chunks(S::LANES) {
        for (&x, got) in values.iter().zip(lanes(simd, simd.load(values).inverse_sqrt())) {
            assert!((f64::from(got) * f64::from(x).sqrt() - 1.0).abs() < 3e-7, "1/√{x} is not {got}");
        }
        for (&x, got) in values.iter().zip(lanes(simd, simd.load(values).rough_inverse_sqrt())) {
            assert!((f64::from(got) * f64::from(x).sqrt() - 1.0).abs() < 4e-4, "1/√{x} is not near {got}");
        }
    }
    assert!(!simd.splat(0.0).inverse_sqrt().sum().is_finite());
}

fn movement<S: Simd>(simd: S) {
    let table: [Quad; 13] = from_fn(|row| from_fn(|column| (10 * row + column) as f32));
    // With sixteen lanes, some rows come twice.
    let row = |lane: usize| (5 * lane + 3) % table.len();
    let columns = simd.gather(&table, row);
    let pairs = simd.gather_pairs(&table.map(|[a, b, ..]| [a, b]), row);
    (0..4).for_each(|k| check(simd, "gather", columns[k], |lane| table[row(lane)][k]));
    let quads = simd.load_quads(|quad| &table[row(quad)]);
    check(simd, "load_quads", quads, |lane| table[row(lane / 4)][lane % 4]);
    (0..4).for_each(|k| check(simd, "repeat_in_quads", simd.repeat_in_quads(quads, k), |lane| table[row(lane / 4)][k]));
    (0..2).for_each(|k| check(simd, "gather_pairs", pairs[k], |lane| table[row(lane)][k]));

    let mut sums = [[0.0; 4]; 13];
    simd.scatter_subtract(&mut sums, row, [columns[0], columns[1], columns[2]]);
    for (at, sum) in sums.iter().enumerate() {
        let visits = (0..S::LANES).filter(|&lane| row(lane) == at).count() as f32;
        assert_eq!(sum[..3], table[at].map(|value| -visits * value)[..3]);
    }

    let words: [u32; MAX_LANES] = from_fn(|lane| (((3 * lane + 1) % S::LANES) << 20 | lane) as u32);
    let values = table.as_flattened();
    check(simd, "permute", simd.permute(values, &words, 20), |lane| values[words[lane] as usize >> 20]);
    check(simd, "lacks_bits", simd.splat(1.0).keep(simd.lacks_bits(&words, 2)), |lane| f32::from(lane & 2 == 0));
    for bits in 0..1u32 << S::LANES {
        let mut packed = [0; MAX_LANES];
        simd.compress(bits, &words, &mut packed);
        let chosen = (0..S::LANES).filter(|lane| bits >> lane & 1 != 0).map(|lane| words[lane]);
        assert!(chosen.eq(packed.into_iter().take(bits.count_ones() as usize)), "compress of {bits:b}");
    }
}

#[test]
fn arithmetic_works_lane_by_lane() {
    Level::available().for_each(|level| dispatch!(level, |simd| arithmetic(simd)));
}

#[test]
fn integers_round_wrap_and_widen() {
    Level::available().for_each(|level| dispatch!(level, |simd| integers(simd)));
}

#[test]
fn the_inverse_square_root_keeps_its_bound() {
    Level::available().for_each(|level| dispatch!(level, |simd| inverse_sqrt(simd)));
}

#[test]
fn data_moves_to_the_right_lanes() {
    Level::available().for_each(|level| dispatch!(level, |simd| movement(simd)));
}
