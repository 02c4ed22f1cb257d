//! What `molkern validate` runs.

use std::sync::LazyLock;

use molkern::Precision;
use molkern_crosscheck::{Check, Harness};

use crate::targets::Target;

// The program's own tests cover the CPU.
crate::cases![
    validate_exact: Emulator,
    validate_exact: Gpu,
    validate_fast: Emulator,
    validate_fast: Gpu,
    large_validate: Gpu,
];

static HARNESS: LazyLock<Harness> = LazyLock::new(|| Harness::new(2).unwrap());

fn assert_passed(target: &Target, checks: Vec<Check>) {
    let (passed, failed): (Vec<_>, Vec<_>) = checks.into_iter().partition(|check| check.passed);
    passed.iter().for_each(|check| target.report(check));
    let failures: Vec<_> = failed.iter().map(ToString::to_string).collect();
    assert!(failures.is_empty() && !passed.is_empty(), "{}", failures.join("\n"));
}

fn validate_exact(target: &Target) {
    assert_passed(target, HARNESS.check(target.device(), Precision::Exact));
}

fn validate_fast(target: &Target) {
    assert_passed(target, HARNESS.check(target.device(), Precision::Fast));
}

fn large_validate(target: &Target) {
    for precision in [Precision::Exact, Precision::Fast] {
        assert_passed(target, HARNESS.check_large(target.device(), precision));
    }
}
