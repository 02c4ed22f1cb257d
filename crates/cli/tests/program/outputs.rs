//! Output files and streams.

use serde_json::Value;

use crate::sandbox::Sandbox;

#[test]
fn files_hold_what_json_prints() {
    let sandbox = Sandbox::new();
    sandbox.write("out.json", "an earlier result");
    let report = sandbox.json("energy amber near --virial -o out.json -o out.CSV");
    assert_eq!(serde_json::from_str::<Value>(&sandbox.read("out.json")).unwrap(), report);

    let csv = sandbox.read("out.CSV");
    let [header, row] = csv.lines().collect::<Vec<_>>()[..] else { panic!("{csv}") };
    let column = |name| header.split(',').zip(row.split(',')).find(|pair| pair.0 == name).unwrap().1;
    let frame = &report["frames"][0];
    assert_eq!(column("total"), frame["total"].to_string());
    assert_eq!(column("direct"), frame["terms"]["direct"].to_string());
    assert_eq!(column("virial_xx"), frame["virial"][0][0].to_string());
    assert_eq!(sandbox.file_names(), ["amber", "near", "out.CSV", "out.json", "prm", "psf"]);
}

#[test]
fn an_input_is_never_replaced() {
    let sandbox = Sandbox::new();
    let content = sandbox.read("near");
    sandbox.write("input.csv", &content);
    sandbox.write("input.npy", &content);
    sandbox.fail("energy amber input.csv -o ./input.csv", 2, &["is an input"]);
    sandbox.fail("energy amber input.npy --forces input.npy", 2, &["is an input"]);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("near", sandbox.path("link.json")).unwrap();
        sandbox.fail("energy amber near -o link.json", 2, &["is an input"]);
    }
    assert!(["input.csv", "input.npy", "near"].iter().all(|name| sandbox.read(name) == content));
}

#[test]
fn a_failure_leaves_earlier_results_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("out.csv", "an earlier result");
    std::fs::create_dir(sandbox.path("folder.json")).unwrap();
    sandbox.fail("energy amber near -o out.csv -o absent/out.json", 1, &["absent/out.json"]);
    sandbox.fail("energy amber near -o out.csv -o folder.json", 1, &["folder.json"]);
    sandbox.fail("energy amber near -o out.csv --cell 9,9,9", 1, &["too long"]);
    assert_eq!(sandbox.read("out.csv"), "an earlier result");
}

#[cfg(unix)]
#[test]
fn outputs_keep_their_permissions_and_follow_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let sandbox = Sandbox::new();
    for (name, mode) in [("private.csv", 0o600), ("locked.csv", 0o400)] {
        sandbox.write(name, "an earlier result");
        std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    symlink("new.csv", sandbox.path("link.csv")).unwrap();
    symlink("loop.csv", sandbox.path("loop.csv")).unwrap();
    sandbox.succeed("energy amber near -o private.csv -o link.csv");
    assert_eq!(sandbox.path("private.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(sandbox.read("new.csv"), sandbox.read("private.csv"));
    sandbox.fail("energy amber near -o locked.csv", 1, &["read-only"]);
    sandbox.fail("energy amber near -o loop.csv", 1, &["broken link"]);
}
