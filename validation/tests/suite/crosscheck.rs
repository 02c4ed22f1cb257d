//! What `molkern validate` runs.

use std::sync::LazyLock;

use molkern::Precision;
use molkern_crosscheck::Harness;

use crate::targets::Target;

crate::cases![validate_exact, validate_fast];

static HARNESS: LazyLock<Harness> = LazyLock::new(|| Harness::new(2).unwrap());

fn validate(target: &Target, precision: Precision) {
    let (passed, failed): (Vec<_>, Vec<_>) =
        HARNESS.check(target.device(), precision).into_iter().partition(|check| check.passed);
    passed.iter().for_each(|check| target.report(check));
    let failures: Vec<_> = failed.iter().map(ToString::to_string).collect();
    assert!(failures.is_empty() && !passed.is_empty(), "{}", failures.join("\n"));
}

fn validate_exact(target: &Target) {
    validate(target, Precision::Exact);
}

fn validate_fast(target: &Target) {
    validate(target, Precision::Fast);
}
