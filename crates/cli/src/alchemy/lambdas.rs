//! The values of λ.

use molkern_core::alchemy::MAX_FOREIGN;

/// A λ this near a foreign one is the same state, written with other rounding.
const SAME_STATE: f64 = 1e-9;

#[derive(Clone, Default)]
pub struct Lambdas(Vec<f64>);

pub fn one(text: &str) -> Result<f64, String> {
    // The absolute value turns −0 into 0.
    let lambda = text.trim().parse().ok().filter(|lambda| (0.0..=1.0).contains(lambda)).map(f64::abs);
    lambda.ok_or_else(|| format!("expected a number from 0 to 1, not `{text}`"))
}

/// Takes numbers and START:STOP:COUNT, with commas between them.
pub fn list(text: &str) -> Result<Lambdas, String> {
    let mut lambdas = Vec::new();
    for item in text.split(',') {
        match item.split(':').collect::<Vec<_>>()[..] {
            [lambda] => lambdas.push(one(lambda)?),
            [start, stop, count] => lambdas.extend(range(one(start)?, one(stop)?, count)?),
            _ => return Err(format!("expected a number or START:STOP:COUNT, not `{item}`")),
        }
        if lambdas.len() > MAX_FOREIGN {
            return Err(format!("expected at most {MAX_FOREIGN} values"));
        }
    }
    Ok(Lambdas(lambdas))
}

fn range(start: f64, stop: f64, count: &str) -> Result<impl Iterator<Item = f64>, String> {
    let count = count.trim().parse().ok().filter(|count| (2..=MAX_FOREIGN).contains(count));
    let count =
        count.ok_or_else(|| format!("in START:STOP:COUNT, expected a whole number from 2 to {MAX_FOREIGN} last"))?;
    Ok((0..count).map(move |step| {
        let lambda = start + (stop - start) * step as f64 / (count - 1) as f64;
        // Rounding gives the 0.3 that a user would type, not 0.30000000000000004.
        (lambda * 1e14).round().abs() / 1e14
    }))
}

#[derive(Default)]
pub struct States {
    pub own: f64,
    /// In the order given.
    pub foreign: Vec<f64>,
}

impl States {
    /// Analysis programs match a window to its column by equality, so λ takes the value of a foreign one beside it.
    pub fn new(lambda: f64, Lambdas(foreign): Lambdas) -> Self {
        let distance = |other: &f64| (other - lambda).abs();
        let nearest = foreign.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        Self { own: nearest.filter(|nearest| distance(nearest) <= SAME_STATE).unwrap_or(lambda), foreign }
    }

    pub fn lists_own(&self) -> bool {
        self.foreign.contains(&self.own)
    }

    /// Every state once, in rising order, with its place among the foreign ones unless it is the own.
    pub fn sorted(&self) -> Vec<(f64, Option<usize>)> {
        let foreign = self.foreign.iter().enumerate().map(|(place, &lambda)| (lambda, Some(place)));
        let mut states: Vec<_> = [(self.own, None)].into_iter().chain(foreign).collect();
        states.sort_by(|a, b| a.0.total_cmp(&b.0));
        states.dedup_by_key(|state| state.0);
        states
    }
}
