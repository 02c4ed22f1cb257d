//! `molkern validate`.

use std::env::consts::{ARCH, OS};

use anyhow::{Result, ensure};
use molkern::{Device, Error, NUMERICS_VERSION};
use molkern_crosscheck::{Check, Harness, REFERENCE, cpu_devices};
use serde_json::json;

use crate::backend::{self, Precision, Threads};
use crate::report::Report;
use crate::{console, devices, output, usage};

const OUTPUTS: &str = "\
Outputs, by the extension of -o:
  .csv     every check
  .json    every check, the devices and the digests";

#[derive(clap::Args)]
#[command(after_help = OUTPUTS, next_help_heading = "Backend")]
pub struct Options {
    /// Check only these, of cpu, cuda[:N] and hip[:N], and fail if one cannot run; auto takes all that are present
    #[arg(long, value_name = "NAME,...", default_value = "auto", value_delimiter = ',')]
    #[arg(value_parser = backend::name(), hide_possible_values = true)]
    backend: Vec<String>,
    /// Check only this arithmetic [default: both]
    #[arg(long, value_enum)]
    precision: Option<Precision>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    output: output::Options,
}

/// A backend to check, or one that could not be opened.
struct Candidate {
    name: String,
    device: molkern::Result<Device>,
    /// Whether it was asked for by name.
    required: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let outputs = options.output.check_with(&[], &[])?;
    let threads = options.threads.count();
    let candidates = candidates(&options.backend, threads)?;
    let precisions = options.precision.map_or(vec![Precision::Exact, Precision::Fast], |only| vec![only]);
    let harness = Harness::new(threads)?;
    let mut report = heading(&candidates, &harness, &precisions, threads);

    let mut checks = harness.check_reference();
    add_backend(&mut report, REFERENCE, "plain scalar Rust, which defines exact", &checks);
    for Candidate { name, device, required } in &candidates {
        match device {
            Ok(device) => {
                // If a driver hangs or ends the process, this says whose it was.
                console::notice(format_args!("checking {name}"));
                let own: Vec<_> = precisions.iter().flat_map(|&one| check(&harness, device, one)).collect();
                add_backend(&mut report, name, &device.description(), &own);
                checks.extend(own);
            }
            Err(error) => {
                let reason = devices::reason(error);
                report.line(format!("{name:<12}{:<18}{reason}", if *required { "FAILED to open" } else { "not run" }));
                checks.extend(required.then(|| Check::cannot_open(name, &reason)));
            }
        }
    }

    let failures = checks.iter().filter(|check| !check.passed).count();
    conclude(&mut report, &candidates, &checks, failures);
    outputs.deliver(&report)?;
    ensure!(failures == 0, "{failures} of {} checks failed", checks.len());
    Ok(())
}

fn check(harness: &Harness, device: &Device, precision: Precision) -> Vec<Check> {
    let mut checks = harness.check(device, precision.into());
    if !device.name().starts_with("cpu") {
        checks.extend(harness.check_large(device, precision.into()));
    }
    checks
}

/// Each backend once, and the CPU at each of its SIMD levels.
fn candidates(names: &[String], threads: usize) -> Result<Vec<Candidate>> {
    let mut asked = Vec::new();
    for name in names.iter().filter(|&name| name != "auto") {
        match Device::open(name) {
            Err(error @ Error::Invalid { .. }) => return Err(usage(error)),
            Ok(device) => asked.push((device.name().to_owned(), Ok(device), true)),
            device => asked.push((name.clone(), device, true)),
        }
    }
    if names.iter().any(|name| name == "auto") {
        asked.extend(molkern::devices().into_iter().map(|probe| (probe.name, probe.device, false)));
    }
    let mut candidates: Vec<Candidate> = Vec::new();
    for (name, device, required) in asked {
        match name.as_str() {
            _ if candidates.iter().any(|earlier| earlier.name == name) => {}
            "cpu" => candidates.extend(cpu_devices(threads)?.into_iter().map(|device| Candidate {
                name: device.name().into(),
                device: Ok(device),
                required,
            })),
            _ => candidates.push(Candidate { name, device, required }),
        }
    }
    Ok(candidates)
}

fn names_of(candidates: &[Candidate], opened: bool) -> Vec<&str> {
    candidates.iter().filter(|one| one.device.is_ok() == opened).map(|one| one.name.as_str()).collect()
}

/// What a bug report needs to know of the program and the machine.
fn heading(candidates: &[Candidate], harness: &Harness, precisions: &[Precision], threads: usize) -> Report {
    let (version, digests) = (env!("CARGO_PKG_VERSION"), harness.digests());
    let precisions: Vec<_> = precisions.iter().map(|precision| precision.name()).collect();
    let mut report = Report::from_json(json!({
        "version": version,
        "numerics_version": NUMERICS_VERSION,
        "os": OS,
        "arch": ARCH,
        "backend": names_of(candidates, true).join(","),
        "settings": {"precision": precisions.join(","), "threads": threads},
        "devices": candidates.iter().map(|one| devices::to_json(&one.name, &one.device)).collect::<Vec<_>>(),
        "digests": digests.iter().map(|digest| json!({"system": digest.system, "digest": digest.value})).collect::<Vec<_>>(),
    }));
    report.line(format!("molkern {version}, numerics version {NUMERICS_VERSION}, on {OS} {ARCH}"));
    report.line(format!("Precision: {}\n\nDigests of the reference's results", precisions.join(" and ")));
    digests.iter().for_each(|digest| report.line(format!("  {:<12}{}", digest.system, digest.value)));
    report.line("");
    report
}

/// Adds a backend's line, and one for each failure.
fn add_backend(report: &mut Report, name: &str, description: &str, checks: &[Check]) {
    let failed: Vec<_> = checks.iter().filter(|check| !check.passed).collect();
    let verdict = match failed.len() {
        0 => format!("passed all {}", checks.len()),
        count => format!("FAILED {count} of {}", checks.len()),
    };
    report.line(format!("{name:<12}{verdict:<18}{description}"));
    failed.iter().for_each(|check| report.line(format!("  {check}")));
}

fn conclude(report: &mut Report, candidates: &[Candidate], checks: &[Check], failures: usize) {
    report.line(match checks.iter().find(|check| !check.passed) {
        Some(Check { name, backend, .. }) => {
            format!("\n{failures} of {} checks FAILED. The first is {name} on {backend}.", checks.len())
        }
        None => format!("\nAll {} checks passed.", checks.len()),
    });
    let absent = names_of(candidates, false);
    if !absent.is_empty() {
        report.line(format!("Not run, and so not checked: {}.", absent.join(", ")));
    }
    let row = |Check { name, backend, passed, detail, follows, .. }: &Check| json!({"name": name, "backend": backend, "passed": passed, "detail": detail, "follows": follows});
    report.rows = checks.iter().map(row).collect();
    report.json["passed"] = json!(failures == 0);
    report.json["checks"] = json!(report.rows);
}
