//! Running checks, and keeping what they found.

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use molkern::Precision;

/// What one check found on one backend.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// The system, the precision and the stage, such as `salt_water/exact/pairs`.
    pub name: String,
    /// The device's name.
    pub backend: String,
    /// Whether it ran, and found nothing wrong.
    pub passed: bool,
    /// What agreed and how closely, or else the first difference.
    pub detail: String,
    /// If it failed, the first failed check that feeds it. That one is the likely cause.
    pub follows: Option<String>,
}

impl Check {
    /// The failure of a backend that was asked for, but cannot run at all.
    pub fn cannot_open(backend: &str, reason: &str) -> Self {
        Self { name: "open".into(), backend: backend.into(), passed: false, detail: reason.into(), follows: None }
    }
}

impl Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.name)?;
        if let Some(cause) = &self.follows {
            write!(formatter, " (follows from {cause})")?;
        }
        write!(formatter, ": {}", self.detail)
    }
}

/// What agreed, or what did not.
pub type Finding = Result<String, String>;

/// Runs a backend's code, and puts an error or a panic into words.
pub fn attempt<T, E: Display>(work: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    // Whatever a panic leaves broken can only fail later checks.
    let outcome = catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        format!("it panicked: {}", message.unwrap_or("no message"))
    });
    outcome?.map_err(|error| error.to_string())
}

/// Collects the checks of one backend.
pub struct Checks {
    backend: String,
    /// The system and the precision.
    subject: String,
    list: Vec<Check>,
}

impl Checks {
    pub fn new(backend: &str) -> Self {
        Self { backend: backend.into(), subject: String::new(), list: Vec::new() }
    }

    /// Says what the next checks are about.
    pub fn about(&mut self, system: &str, precision: Precision) {
        self.subject = format!("{system}/{precision:?}").to_lowercase();
    }

    /// Runs one check. `inputs` are the earlier stages whose faults would reach it.
    pub fn add(&mut self, stage: &str, inputs: &[&str], check: impl FnOnce() -> Finding) {
        let name_of = |stage: &str| format!("{}/{stage}", self.subject);
        let finding = attempt(check);
        let passed = finding.is_ok();
        let is_cause = |earlier: &&Check| !earlier.passed && inputs.iter().any(|input| earlier.name == name_of(input));
        let follows = self.list.iter().find(is_cause).filter(|_| !passed).map(|cause| cause.name.clone());
        let (Ok(detail) | Err(detail)) = finding;
        self.list.push(Check { name: name_of(stage), backend: self.backend.clone(), passed, detail, follows });
    }

    pub fn into_list(self) -> Vec<Check> {
        self.list
    }
}
