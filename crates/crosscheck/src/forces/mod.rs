//! The checks of the neighbour list, pair forces and PME.
//!
//! ```text
//! list → pairs ────────────────┬→ whole → oracle
//! grid → transform → gather ───┘
//! ```

pub mod alchemy;
mod compare;
pub mod domains;
mod expected;
pub mod groups;
mod large;
mod observe;
mod options;
pub mod potential;
mod systems;

use std::sync::OnceLock;

use molkern::{Device, Precision};
use rayon::prelude::*;

use crate::checks::{Checks, Finding, attempt};
use crate::oracle::{Deviation, potential_of};
use crate::{Algorithm, Digest};
use compare::{Comparison, near_oracle, same_forces, same_grid, same_pairs, same_results, same_totals};
use expected::Expected;
use large::Large;
use observe::{Mesh, Pairs, Results, Run, WANTS};
use systems::Frame;

/// The relative RMS error of a potential, against rustfft on the same density.
const TRANSFORM_TOLERANCE: f64 = 3e-6;
const PARTS: [&str; 6] = ["list", "pairs", "grid", "transform", "rustfft", "gather"];

/// An entry per frame, or why the backend gave none.
type Observed<T> = Result<Vec<T>, String>;

struct Forces {
    small: Vec<Expected>,
    /// Computed when the first GPU needs it.
    large: OnceLock<Result<Large, String>>,
}

pub fn prepare() -> molkern::Result<Box<dyn Algorithm>> {
    let small = systems::all()?.into_par_iter().map(Expected::new).collect::<molkern::Result<_>>()?;
    Ok(Box::new(Forces { small, large: OnceLock::new() }))
}

impl Algorithm for Forces {
    fn check_reference(&self, checks: &mut Checks) {
        for expected in &self.small {
            checks.about(expected.system.name, Precision::Exact);
            checks.add("list", &[], || expected.same_lists(&expected.pairs, |frame| &expected.oracle[frame].list));
            if !expected.mesh.is_empty() {
                checks.add("rustfft", &[], || expected.near_rustfft(&expected.mesh));
            }
            checks.add("oracle", &PARTS, || expected.near_oracle(&expected.whole));
        }
    }

    fn check_device(&self, device: &Device, precision: Precision, checks: &mut Checks) {
        for expected in &self.small {
            checks.about(expected.system.name, precision);
            let run = Run { system: &expected.system, device, precision, wants: &WANTS };
            // The parts of `fast` have no bits to match, so they run only for their list and their grids.
            let parts = if precision == Precision::Exact { run } else { Run { wants: &WANTS[..1], ..run } };
            expected.check_pairs(parts, checks);
            expected.check_mesh(parts, checks);
            expected.check_whole(run, checks);
        }
    }

    fn check_large(&self, device: &Device, precision: Precision, cpu: &Device, checks: &mut Checks) {
        checks.about("large", precision);
        match self.large.get_or_init(|| attempt(|| Large::new(cpu))) {
            Ok(large) => large.check(device, precision, checks),
            Err(reason) => checks.add("cpu", &[], || Err(format!("the CPU gave nothing to compare with: {reason}"))),
        }
    }

    fn digests(&self) -> Vec<Digest> {
        let digest = |expected: &Expected| {
            let numbers = expected.whole.iter().flatten().flat_map(|results| {
                let totals =
                    results.totals().filter(|total| expected.settings.tail_correction || total.0 != "energy lj_tail");
                results.forces.iter().flatten().copied().chain(totals.map(|(_, value)| value))
            });
            Digest::new(expected.system.name, numbers)
        };
        self.small.iter().map(digest).collect()
    }
}

/// Stops at the first frame that fails, and names it.
fn each_frame<T, R>(frames: &[T], compare: impl Fn(usize, &T) -> Result<R, String>) -> Result<Vec<R>, String> {
    let named = |(index, got)| compare(index, got).map_err(|difference| format!("frame {index}, {difference}"));
    frames.iter().enumerate().map(named).collect()
}

fn same_bits<T>(observed: &Observed<T>, compare: impl Fn(usize, &T) -> Comparison) -> Finding {
    each_frame(observed.as_ref()?, compare).map(|_| "the same bits".into())
}

/// Compares each of a frame's results with the reference's one.
fn each(got: &[Results], expected: &[Results], compare: fn(&Results, &Results) -> Comparison) -> Comparison {
    got.iter().try_for_each(|got| compare(got, &expected[0]))
}

fn within(what: &str, errors: impl IntoIterator<Item = f64>) -> String {
    format!("{what} within {:.1e}", errors.into_iter().fold(0.0, f64::max))
}

fn check_mesh_bits(
    mesh: &Observed<Mesh>,
    expected: &[Mesh],
    shape: &molkern::PmeMesh,
    frames: &[Frame],
    checks: &mut Checks,
) {
    let density = |frame: usize, got: &Mesh| {
        same_grid("density", &got.grids.density, &expected[frame].grids.density, shape, &frames[frame])
    };
    // The mesh's energy and virial are summed between the two transforms.
    let potential = |frame: usize, got: &Mesh| {
        same_grid("potential", &got.grids.potential, &expected[frame].grids.potential, shape, &frames[frame])?;
        each(&got.results, &expected[frame].results, same_totals)
    };
    let forces = |frame: usize, got: &Mesh| each(&got.results, &expected[frame].results, same_forces);
    checks.add("grid", &[], || same_bits(mesh, density));
    checks.add("transform", &["grid"], || same_bits(mesh, potential));
    checks.add("gather", &["grid", "transform"], || same_bits(mesh, forces));
}

impl Expected {
    fn check_pairs(&self, run: Run, checks: &mut Checks) {
        let pairs = attempt(|| run.pairs());
        checks.add("list", &[], || self.same_lists(pairs.as_ref()?, |frame| &self.pairs[frame].list));
        if run.precision == Precision::Exact {
            let compare = |frame: usize, got: &Pairs| each(&got.results, &self.pairs[frame].results, same_results);
            checks.add("pairs", &["list"], || same_bits(&pairs, compare));
        }
    }

    fn check_mesh(&self, run: Run, checks: &mut Checks) {
        let Some(shape) = &self.settings.mesh.filter(|_| !self.mesh.is_empty()) else { return };
        let mesh = attempt(|| run.mesh());
        if run.precision == Precision::Exact {
            check_mesh_bits(&mesh, &self.mesh, shape, &self.system.frames, checks);
        }
        checks.add("rustfft", &["grid", "transform"], || self.near_rustfft(mesh.as_ref()?));
    }

    fn check_whole(&self, run: Run, checks: &mut Checks) {
        let whole = attempt(|| run.whole());
        if run.precision == Precision::Exact {
            checks.add("whole", &PARTS, || same_bits(&whole, |frame, got| each(got, &self.whole[frame], same_results)));
        } else {
            checks.add("repeat", &PARTS, || {
                let first = whole.as_ref()?;
                same_bits(&attempt(|| run.whole()), |frame, second| {
                    second.iter().zip(&first[frame]).try_for_each(|(second, first)| same_results(second, first))
                })
            });
        }
        checks.add("oracle", &[&PARTS[..], &["whole", "repeat"]].concat(), || self.near_oracle(whole.as_ref()?));
        if self.system.part.is_some() {
            checks.add("steps", &["repeat"], || {
                let whole = whole.as_ref()?;
                same_bits(&attempt(|| run.steps()), |frame, got| same_results(got, &whole[frame][WANTS.len() - 1]))
            });
        }
    }

    fn same_lists<'a>(&self, pairs: &[Pairs], expected: impl Fn(usize) -> &'a [[usize; 2]]) -> Finding {
        each_frame(pairs, |frame, got| same_pairs(&got.list, expected(frame)))?;
        let count: usize = pairs.iter().map(|frame| frame.list.len()).sum();
        let builds = pairs.last().map_or(0, |frame| frame.builds);
        Ok(format!("the same {count} pairs, in {} frame(s) and {builds} build(s)", pairs.len()))
    }

    fn near_rustfft(&self, mesh: &[Mesh]) -> Finding {
        let errors = each_frame(mesh, |frame, Mesh { grids, .. }| {
            let cell = self.system.frames[frame].cell.ok_or("there is no cell")?;
            let got: Vec<f64> = grids.potential.iter().map(|&value| value.into()).collect();
            let expected = potential_of(&grids.density, &cell, &self.settings);
            let deviation = Deviation::between("the potential", &got, &expected, 0.0, TRANSFORM_TOLERANCE);
            if deviation.is_allowed() { Ok(deviation.relative()) } else { Err(deviation.to_string()) }
        });
        Ok(within("the potential", errors?))
    }

    fn near_oracle(&self, whole: &[Vec<Results>]) -> Finding {
        Ok(within("forces", each_frame(whole, |frame, got| near_oracle(got, &self.oracle[frame].answer))?))
    }
}
