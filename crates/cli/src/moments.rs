//! The mean and spread of a value over the frames.

/// Welford's running sums, which lose nothing when the spread is tiny beside the mean.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        self.count += 1.0;
        let step = value - self.mean;
        if !step.is_finite() {
            (self.mean, self.squares) = (self.mean + value, f64::INFINITY);
            return;
        }
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The standard deviation of the values themselves, which is zero for one. It is not the error of the mean.
    pub fn deviation(&self) -> f64 {
        (self.squares / self.count).sqrt()
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments
    }
}
