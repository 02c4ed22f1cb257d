//! The checks of pair-distance histograms. Their counts are the same in both precisions.

use std::sync::{Arc, OnceLock};

use molkern::{Cell, Device, Distribution, Precision, RdfBins, RdfPairs, Result};
use molkern_core::vector::Vector;
use molkern_cpu::reference::Reference;
use rayon::prelude::*;

use crate::checks::{Checks, Finding, attempt};
use crate::oracle::PairsBelow;
use crate::random::Random;
use crate::{Algorithm, Digest};

struct System {
    name: &'static str,
    bins: RdfBins,
    selections: [Vec<usize>; 2],
    groups: Vec<usize>,
    frames: Vec<(Vec<Vector>, Option<Cell>)>,
}

impl System {
    /// All atoms with all, scattered in and around a cell that swells from frame to frame.
    fn gas(name: &'static str, bins: RdfBins, atoms: usize, frames: usize, angles: [f64; 3]) -> Result<Self> {
        let mut random = Random::new(atoms as u64);
        // A root would not have the same bits everywhere.
        let edge = f64::from((1..).find(|edge: &u32| edge.pow(3) as usize >= 10 * atoms).unwrap_or(1));
        let frame = |index: usize| {
            let lengths = [0.9, 1.0, 1.15].map(|shape| shape * (edge + 0.37 * index as f64));
            let cell = Cell::from_lengths_and_angles(lengths, angles)?;
            Ok(((0..atoms).map(|_| cell.cartesian(random.near([0.0; 3], 1.5))).collect(), Some(cell)))
        };
        let all: Vec<_> = (0..atoms).collect();
        let frames = (0..frames).map(frame).collect::<Result<_>>()?;
        Ok(Self { name, bins, selections: [all.clone(), all.clone()], groups: all, frames })
    }

    fn run(&self, device: &Device) -> Result<Distribution> {
        let pairs = RdfPairs::excluding(&self.selections[0], &self.selections[1], &self.groups)?;
        let mut rdf = device.plan_rdf(&self.bins)?;
        self.frames.iter().try_for_each(|(positions, cell)| rdf.add(positions, cell.as_ref(), &pairs))?;
        rdf.result()
    }
}

fn small_systems() -> Result<Vec<System>> {
    let short = System::gas("rdf_short", RdfBins::new(0.0, 6.0, 1000)?, 700, 2, [90.0; 3])?;

    let mut long = System::gas("rdf_long", RdfBins::new(1.5, 14.0, 65)?, 330, 2, [70.0, 100.0, 115.0])?;
    long.selections = [(0..200).collect(), (90..330).collect()];
    long.groups = (0..330).map(|atom| atom / 3).collect();

    let mut open = System::gas("rdf_open", RdfBins::new(0.0, 9.0, 20_000)?, 300, 1, [90.0; 3])?;
    open.frames[0].1 = None;
    open.frames[0].0[17] = [1e6, -3e5, 40.0];
    Ok(vec![short, long, open])
}

fn large_systems() -> Result<Vec<System>> {
    let mut droplet = System::gas("rdf_large_droplet", RdfBins::new(0.0, 8.0, 3000)?, 20_000, 1, [90.0; 3])?;
    droplet.frames[0].1 = Some(Cell::orthorhombic([1e5; 3])?);
    Ok(vec![
        System::gas("rdf_large_short", RdfBins::new(0.0, 10.0, 1000)?, 100_000, 3, [60.0, 60.0, 90.0])?,
        System::gas("rdf_large_long", RdfBins::new(0.0, 35.0, 1000)?, 15_000, 1, [90.0; 3])?,
        droplet,
    ])
}

/// Systems, each with the result that every backend must give.
type Expected = Vec<(System, Distribution)>;

fn expect(systems: Vec<System>, device: &Device) -> Result<Expected> {
    systems.into_par_iter().map(|system| system.run(device).map(|result| (system, result))).collect()
}

struct Histograms {
    small: Expected,
    /// Computed when the first GPU needs it.
    large: OnceLock<Result<Expected, String>>,
}

pub fn prepare() -> Result<Box<dyn Algorithm>> {
    let reference = Device::from_backend(crate::REFERENCE, Arc::new(Reference));
    Ok(Box::new(Histograms { small: expect(small_systems()?, &reference)?, large: OnceLock::new() }))
}

impl Algorithm for Histograms {
    fn check_reference(&self, checks: &mut Checks) {
        for (system, expected) in &self.small {
            checks.about(system.name, Precision::Exact);
            checks.add("oracle", &[], || {
                let (mut below, [a, b]) = (PairsBelow::new(system.bins.edges()), &system.selections);
                for (positions, cell) in &system.frames {
                    below.add(positions, cell.as_ref(), [a, b], &system.groups);
                }
                below.compare(expected.counts()).map(|()| "the same counts, but for pairs on an edge".into())
            });
        }
    }

    fn check_device(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        check_counts(&self.small, device, precision, checks);
    }

    fn check_large(&self, device: &Device, precision: Precision, cpu: &Device, checks: &mut Checks) {
        match self.large.get_or_init(|| attempt(|| expect(large_systems()?, cpu))) {
            Ok(large) => check_counts(large, device, precision, checks),
            Err(reason) => {
                checks.about("rdf_large", precision);
                checks.add("counts", &[], || Err(format!("the CPU gave nothing to compare with: {reason}")));
            }
        }
    }

    fn digests(&self) -> Vec<Digest> {
        let digest = |(system, result): &(System, Distribution)| {
            // A NaN's bits are the processor's choice.
            let g = result.g().unwrap_or_default().iter().filter(|g| g.is_finite());
            let counts = result.counts().iter().map(|&count| count as f64);
            Digest::new(system.name, counts.chain(result.coordination().iter().chain(g).copied()))
        };
        self.small.iter().map(digest).collect()
    }
}

fn check_counts(expected: &Expected, device: &Device, precision: Precision, checks: &mut Checks) {
    for (system, expected) in expected {
        checks.about(system.name, precision);
        checks.add("counts", &[], || same_counts(&attempt(|| system.run(device))?, expected));
    }
}

fn same_counts(got: &Distribution, expected: &Distribution) -> Finding {
    let (counts, right) = (got.counts(), expected.counts());
    let mut different = (0..right.len()).filter(|&bin| counts[bin] != right[bin]);
    if let Some(bin) = different.next() {
        let ([from, to], bins) = ([bin, bin + 1].map(|at| got.edges()[at]), 1 + different.count());
        let (count, right, all) = (counts[bin], right[bin], right.len());
        return Err(format!(
            "bin {bin}, from {from} to {to} Å, has {count} pairs, but should have {right}; {bins} of {all} bins differ"
        ));
    }
    if got.coordination() != expected.coordination() {
        return Err("the pairs below the first bin differ".into());
    }
    Ok(format!("the same {} pairs, bin for bin", right.iter().sum::<u64>()))
}
