//! The first peak and the first minimum of g(r), where they stand out from counting noise.

use std::ops::Range;

use super::curve::Curve;

/// Features are sought in running means over about this many Å, so that fine bins find the same ones as coarse bins.
const SMOOTHING: f64 = 0.25;
/// A peak is then placed, and g is read, by means over about this many Å.
const FINE_SMOOTHING: f64 = 0.05;
/// How many standard errors a rise or a fall must span. Noise has some hundred tries at a false peak.
const SIGNIFICANCE: f64 = 3.0;
const PEAK_SIGNIFICANCE: f64 = 4.0;
/// A smaller rise or fall in g is no feature, however many pairs show it.
const LEAST_CHANGE: f64 = 0.01;

#[derive(Default)]
pub struct Features {
    pub peak: Option<Point>,
    pub minimum: Option<Point>,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub bin: usize,
    /// The bin's own, unless the bins are much finer than [`FINE_SMOOTHING`].
    pub g: f64,
}

#[derive(Clone, Copy)]
struct Mean {
    g: f64,
    error: f64,
}

impl Mean {
    fn exceeds(self, other: Self) -> bool {
        self.g - other.g > (SIGNIFICANCE * self.error.hypot(other.error)).max(LEAST_CHANGE)
    }
}

impl Features {
    pub fn of(curve: &Curve) -> Self {
        let defined = (0..curve.bins()).take_while(|&bin| curve.g_at(bin).is_some()).count();
        curve.g.as_ref().map(|g| Self::find(&g[..defined], &curve.counts, curve.bin_width())).unwrap_or_default()
    }

    fn find(g: &[f64], counts: &[u64], width: f64) -> Self {
        let means = running_means(g, counts, bins_each_side(SMOOTHING, width));
        let is_above_one = |mean: &Mean| mean.g - 1.0 > (PEAK_SIGNIFICANCE * mean.error).max(LEAST_CHANGE);
        let Some(start) = means.iter().position(is_above_one) else { return Self::default() };
        let Some(crest) = turning_point(&means, start, |a, b| a.g > b.g, Mean::exceeds) else { return Self::default() };
        // A curve that falls from its first bin may have peaked before it.
        if start == 0 && !means[crest].exceeds(means[0]) {
            return Self::default();
        }
        let minimum = turning_point(&means, crest, |a, b| a.g < b.g, |lowest, later| later.exceeds(lowest));

        let fine = running_means(g, counts, bins_each_side(FINE_SMOOTHING, width));
        let near_crest = window(crest, 2 * bins_each_side(SMOOTHING, width), minimum.unwrap_or(g.len()));
        let peak = near_crest.max_by(|&a, &b| fine[a].g.total_cmp(&fine[b].g));
        let point = |bin| Point { bin, g: fine[bin].g };
        Self { peak: peak.map(point), minimum: minimum.map(point) }
    }
}

/// The most extreme mean from `start` on, once a later one has clearly turned back from it.
fn turning_point(
    means: &[Mean],
    start: usize,
    is_further: fn(Mean, Mean) -> bool,
    has_turned: fn(Mean, Mean) -> bool,
) -> Option<usize> {
    let mut extreme = start;
    for bin in start..means.len() {
        if is_further(means[bin], means[extreme]) {
            extreme = bin;
        } else if has_turned(means[extreme], means[bin]) {
            return Some(extreme);
        }
    }
    None
}

fn bins_each_side(span: f64, width: f64) -> usize {
    (0.5 * (span / width - 1.0)).round() as usize
}

fn window(bin: usize, each_side: usize, end: usize) -> Range<usize> {
    bin.saturating_sub(each_side)..bin.saturating_add(each_side).saturating_add(1).min(end)
}

fn running_means(g: &[f64], counts: &[u64], each_side: usize) -> Vec<Mean> {
    // The noise is Poisson's, but a selection against itself counts each pair twice.
    let repeats = if counts.iter().all(|count| count.is_multiple_of(2)) { 2.0 } else { 1.0 };
    let mut sums = vec![(0.0, 0.0)];
    for (bin, (g, &count)) in g.iter().zip(counts).enumerate() {
        sums.push((sums[bin].0 + g, sums[bin].1 + repeats * g * g / count.max(1) as f64));
    }
    let mean = |bin| {
        let bins = window(bin, each_side, g.len());
        let (low, high, length) = (sums[bins.start], sums[bins.end], bins.len() as f64);
        Mean { g: (high.0 - low.0) / length, error: (high.1 - low.1).sqrt() / length }
    };
    (0..g.len()).map(mean).collect()
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// The radii of the features of `shape` over 10 Å, with noise of the size that `pairs` per Å would give.
    fn find(shape: fn(f64) -> f64, bins: usize, pairs: f64) -> [Option<f64>; 2] {
        let width = 10.0 / bins as f64;
        let centre = |bin: usize| (bin as f64 + 0.5) * width;
        let mut random = SmallRng::seed_from_u64(1);
        let count = |bin: usize| {
            let expected = shape(centre(bin)) * pairs * width;
            (expected + (3.0 * expected).sqrt() * random.random_range(-1.0..1.0)).round() as u64
        };
        let counts: Vec<_> = (0..bins).map(count).collect();
        let g: Vec<_> = counts.iter().map(|&count| count as f64 / (pairs * width)).collect();
        let features = Features::find(&g, &counts, width);
        [features.peak, features.minimum].map(|point| point.map(|point| centre(point.bin)))
    }

    #[test]
    fn a_liquid_has_the_same_features_in_any_bins() {
        let liquid = |r: f64| {
            let bump = |at: f64, width: f64| (-((r - at) / width).powi(2)).exp();
            if r < 2.4 { 0.0 } else { 1.0 + 2.0 * bump(2.8, 0.15) - 0.4 * bump(3.5, 0.3) + 0.2 * bump(4.5, 0.4) }
        };
        for bins in [100, 200, 5_000, 100_000] {
            let [peak, minimum] = find(liquid, bins, 1e5).map(Option::unwrap);
            assert!((peak - 2.8).abs() < 0.06 && (minimum - 3.5).abs() < 0.1, "{bins}: {peak}, {minimum}");
        }
    }

    #[test]
    fn noise_and_slopes_are_no_features() {
        for bins in [1, 2, 200, 5_000] {
            for shape in [|_| 1.0, |r| r, |r: f64| 11.0 - r] {
                assert_eq!(find(shape, bins, 1e5), [None, None], "{bins}");
            }
        }
    }
}
