//! The one suite that every backend runs, through the public API. docs/testing.md says how to run it.

mod alchemy;
mod arrays;
mod bad_input;
mod clusters;
mod compare;
mod crosscheck;
mod data;
mod domains;
mod engine;
mod every_plan;
mod exact;
mod faults;
mod groups;
mod large;
mod neighbors;
mod nonbonded;
mod plans;
mod pme;
mod potential;
mod properties;
mod rdf;
mod rebuilds;
mod repeats;
mod rig;
mod surface;
mod system;
mod targets;

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};

use targets::{Kind, Target};

/// One test. Emulators leave out those with `large_` in their name, and the CPU's lesser SIMD levels those with
/// `slow_`. Those that start with `data_` need the data, and those with `alone_` run only under `--ignored`.
pub struct Case {
    name: &'static str,
    run: fn(&Target),
    only: Option<Kind>,
}

/// Lists a module's tests. `name: Kind` keeps one to a kind of backend.
macro_rules! cases {
    ($($run:ident $(: $kind:ident)?),* $(,)?) => {
        pub const CASES: &[crate::Case] =
            &[$(crate::Case { name: stringify!($run), run: $run, only: crate::cases!(@only $($kind)?) }),*];
    };
    (@only) => { None };
    (@only $kind:ident) => { Some(crate::targets::Kind::$kind) };
}
use cases;

const CASES: &[&[Case]] = &[
    alchemy::overlaps::CASES,
    alchemy::plans::CASES,
    alchemy::refusals::CASES,
    alchemy::schedules::CASES,
    alchemy::systems::CASES,
    arrays::CASES,
    bad_input::CASES,
    clusters::CASES,
    crosscheck::CASES,
    data::CASES,
    domains::failures::CASES,
    domains::pencils::CASES,
    domains::ranks::CASES,
    domains::zones::CASES,
    engine::corrections::CASES,
    engine::failures::CASES,
    engine::fixed::CASES,
    engine::parts::CASES,
    engine::pruning::CASES,
    engine::steps::CASES,
    engine::streams::CASES,
    engine::tables::CASES,
    engine::transfers::CASES,
    every_plan::card::CASES,
    every_plan::faults::CASES,
    every_plan::inputs::CASES,
    exact::CASES,
    faults::CASES,
    groups::atoms::CASES,
    groups::matrices::CASES,
    groups::plans::CASES,
    large::CASES,
    neighbors::geometry::CASES,
    neighbors::gpu::CASES,
    neighbors::large::CASES,
    neighbors::memory::CASES,
    neighbors::plans::CASES,
    neighbors::properties::CASES,
    neighbors::refusals::CASES,
    nonbonded::CASES,
    plans::CASES,
    pme::CASES,
    potential::CASES,
    properties::CASES,
    rdf::counts::CASES,
    rdf::normalisation::CASES,
    rdf::plans::CASES,
    rdf::sharing::CASES,
    rebuilds::CASES,
    repeats::CASES,
    surface::densities::CASES,
    surface::fields::CASES,
    surface::large::CASES,
    surface::plans::CASES,
    surface::refusals::CASES,
    surface::sharing::CASES,
    surface::slabs::CASES,
];

impl Case {
    fn suits(&self, target: &Target) -> bool {
        let too_large = target.kind == Kind::Emulator && self.name.contains("large_");
        let too_slow = target.name.starts_with("cpu_") && self.name.contains("slow_");
        // A test of the host's code has no use for a second width of wave.
        let is_repeat = target.name == "emulator64" && self.name.starts_with("host_");
        self.only.is_none_or(|only| only == target.kind) && !too_large && !too_slow && !is_repeat
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let required = std::env::var("MOLKERN_REQUIRE").unwrap_or_default();
    let required: Vec<&str> = required.split(',').filter(|name| !name.is_empty()).collect();
    let targets = targets::all(arguments.nocapture);
    let mut missing = Vec::new();
    if data::folder().is_none() {
        missing.push(("data", "MOLKERN_TEST_DATA is not set".to_string()));
    }
    missing.extend(targets.iter().filter_map(|target| Some((target.name.as_str(), target.absence()?))));
    for (name, reason) in &missing {
        eprintln!("{name} is absent, so its tests cannot run: {reason}");
    }
    let is_missing = |name: &str| missing.iter().any(|absent| absent.0 == name);
    let is_known = |name: &str| name == "data" || targets.iter().any(|target| target.name == name);
    if let Some(name) = required.iter().find(|name| is_missing(name) || !is_known(name)) {
        eprintln!("error: MOLKERN_REQUIRE names {name}, which is absent");
        return ExitCode::FAILURE;
    }

    let mut trials = data::oracle_trials();
    for target in &targets {
        for case in CASES.iter().copied().flatten().filter(|case| case.suits(target)) {
            let lacks_data = case.name.starts_with("data_") && is_missing("data");
            let ignored = is_missing(&target.name) || lacks_data || case.name.starts_with("alone_");
            let (name, target) = (format!("{}::{}", target.name, case.name), Arc::clone(target));
            let run = move || {
                (case.run)(&target);
                Ok(())
            };
            trials.push(Trial::test(name, run).with_ignored_flag(ignored));
        }
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}
