//! Pair-distance histograms. Every result is held to the reference's counts.

pub mod counts;
pub mod normalisation;
pub mod plans;
pub mod sharing;

use std::sync::Arc;

use molkern::{Cell, Device, Distribution, Rdf, RdfBins, RdfPairs, Result};
use molkern_core::vector::Vector;
use molkern_cpu::reference::Reference;
use molkern_crosscheck::oracle::PairsBelow;
use rand::Rng;

use crate::system::seeded;
use crate::targets::Target;

/// One frame and its selections.
#[derive(Clone, Debug)]
pub struct Scene {
    pub positions: Vec<Vector>,
    pub cell: Option<Cell>,
    pub a: Vec<usize>,
    pub b: Vec<usize>,
    pub groups: Option<Vec<usize>>,
}

impl Scene {
    /// All atoms with all.
    pub fn new(positions: impl Into<Vec<Vector>>, cell: Option<Cell>) -> Self {
        let positions = positions.into();
        let all: Vec<_> = (0..positions.len()).collect();
        Self { positions, cell, a: all.clone(), b: all, groups: None }
    }

    /// Atoms spread evenly over a cell.
    pub fn gas(seed: u64, atoms: usize, cell: Cell) -> Self {
        let mut rng = seeded(seed);
        Self::new((0..atoms).map(|_| cell.cartesian(rng.random())).collect::<Vec<_>>(), Some(cell))
    }

    pub fn open(self) -> Self {
        Self { cell: None, ..self }
    }

    pub fn between(self, a: impl IntoIterator<Item = usize>, b: impl IntoIterator<Item = usize>) -> Self {
        Self { a: a.into_iter().collect(), b: b.into_iter().collect(), ..self }
    }

    pub fn grouped(self, group_of: impl Fn(usize) -> usize) -> Self {
        Self { groups: Some((0..self.positions.len()).map(group_of).collect()), ..self }
    }

    pub fn add_to(&self, rdf: &mut Rdf) -> Result<()> {
        let pairs = match &self.groups {
            Some(groups) => RdfPairs::excluding(&self.a, &self.b, groups)?,
            None => RdfPairs::new(&self.a, &self.b)?,
        };
        rdf.add(&self.positions, self.cell.as_ref(), &pairs)
    }
}

pub fn bins(r_min: f64, r_max: f64, count: usize) -> RdfBins {
    RdfBins::new(r_min, r_max, count).unwrap()
}

pub fn run(device: &Device, bins: &RdfBins, scenes: &[Scene]) -> Result<Distribution> {
    let mut rdf = device.plan_rdf(bins)?;
    scenes.iter().try_for_each(|scene| scene.add_to(&mut rdf))?;
    rdf.result()
}

pub fn reference(bins: &RdfBins, scenes: &[Scene]) -> Distribution {
    run(&Device::from_backend("reference", Arc::new(Reference)), bins, scenes).unwrap()
}

#[track_caller]
pub fn assert_same(got: &Distribution, expected: &Distribution, context: &str) {
    let counts = got.counts().iter().zip(expected.counts());
    let wrong: Vec<_> = counts.enumerate().filter(|(_, (got, expected))| got != expected).take(5).collect();
    assert!(wrong.is_empty(), "{context}: (bin, (got, expected)) {wrong:?}");
    let bits = |result: &Distribution| -> Vec<u64> {
        result.coordination().iter().chain(result.g().unwrap_or_default()).map(|value| value.to_bits()).collect()
    };
    assert!(got.frames() == expected.frames() && bits(got) == bits(expected), "{context}: equal counts, but no more");
}

/// Runs the target, and holds it to the reference.
#[track_caller]
pub fn checked(target: &Target, bins: &RdfBins, scenes: &[Scene], context: &str) -> Distribution {
    let got = run(target.device(), bins, scenes).unwrap();
    assert_same(&got, &reference(bins, scenes), context);
    got
}

/// The same, and holds both to the oracle.
#[track_caller]
pub fn checked_twice(target: &Target, bins: &RdfBins, scenes: &[Scene], context: &str) -> Distribution {
    let (got, mut below) = (checked(target, bins, scenes, context), PairsBelow::new(bins.edges()));
    for Scene { positions, cell, a, b, groups } in scenes {
        let groups = groups.clone().unwrap_or_else(|| (0..positions.len()).collect());
        below.add(positions, cell.as_ref(), [a, b], &groups);
    }
    assert_eq!(below.compare(got.counts()), Ok(()), "{context}");
    got
}

pub fn total(result: &Distribution) -> u64 {
    result.counts().iter().sum()
}
