//! Sharing the work between ranks, under a real `mpirun`.

use std::fs;

use serde_json::{Value, json};

use crate::cuts::{
    self, ALCHEMY, CUBIC, ENERGY, FORCES, NEIGHBORS, PICTURES, POTENTIAL, RDF, Results, SURFACE, TRICLINIC, exactly,
};
use crate::sandbox::{Sandbox, expect_status, numbers};

const COUNTS: [usize; 5] = [1, 2, 3, 4, 8];

#[track_caller]
fn assert_ranks_agree(sandbox: &Sandbox, line: &str, counts: &[usize]) {
    let expected = Results::on_one_device(sandbox, line);
    for &ranks in counts {
        let got = Results::of(sandbox, sandbox.on_ranks(ranks, &exactly(line, "cpu --threads 1")));
        got.assert_same_as(&expected, &format!("{line} on {ranks} ranks"));
        assert_eq!((&got.place["ranks"], &got.place["workers"][ranks - 1]["rank"]), (&json!(ranks), &json!(ranks - 1)));
    }
}

#[test]
fn a_cubic_run_is_the_same_on_any_ranks() {
    [ENERGY, RDF, SURFACE].iter().for_each(|line| assert_ranks_agree(&cuts::sandbox(CUBIC), line, &COUNTS));
}

#[test]
fn a_triclinic_run_is_the_same_on_any_ranks() {
    [ENERGY, RDF, SURFACE].iter().for_each(|line| assert_ranks_agree(&cuts::sandbox(TRICLINIC), line, &COUNTS));
}

/// The notices and every byte are those of one undivided device.
#[track_caller]
fn domains_of(sandbox: &Sandbox, line: &str, ranks: usize, options: &str) -> Value {
    let got = Results::of(sandbox, sandbox.on_ranks(ranks, &exactly(line, &format!("cpu --threads 1 {options}"))));
    got.assert_same_as(&Results::on_one_device(sandbox, line), &format!("{line} {options} on {ranks} ranks"));
    got.place["domains"].clone()
}

#[test]
fn forces_energies_and_the_virial_are_the_same_in_any_domains() {
    for (angles, ranks) in [CUBIC, TRICLINIC].into_iter().flat_map(|angles| COUNTS.map(|ranks| (angles, ranks))) {
        let domains = domains_of(&cuts::sandbox(angles), FORCES, ranks, "--domains auto");
        assert_eq!(numbers(&domains).iter().product::<f64>(), ranks as f64);
    }
}

#[test]
fn domains_are_used_on_request_or_if_ranks_outnumber_the_frames() {
    let (sandbox, line) = (cuts::sandbox(CUBIC), "energy salt prm run --cutoff 6 --frames 3:5 -o out.csv");
    assert_eq!(domains_of(&sandbox, line, 2, ""), Value::Null);
    assert_eq!(domains_of(&sandbox, line, 3, ""), json!([3, 1, 1]));
    assert_eq!(domains_of(&sandbox, line, 3, "--domains none"), Value::Null);
    assert_eq!(domains_of(&sandbox, line, 2, "--domains 1,1,2"), json!([1, 1, 2]));
    let (stdout, stderr) =
        expect_status(&mut sandbox.on_ranks(3, &format!("{line} --group 'resid 1' --backend cpu")), 0);
    assert!(stderr.contains("some stay idle") && !stdout.contains("Domains"), "{stderr}");
}

#[test]
fn the_other_commands_share_frames_too() {
    for line in [ALCHEMY, NEIGHBORS, POTENTIAL, PICTURES] {
        assert_ranks_agree(&cuts::sandbox(TRICLINIC), line, &[3]);
    }
}

#[test]
fn ranks_may_outnumber_the_frames() {
    let sandbox = cuts::sandbox(TRICLINIC);
    for (line, slice) in [(RDF, "4:6"), (SURFACE, "5"), (NEIGHBORS, "4:6")] {
        assert_ranks_agree(&sandbox, &format!("{line} --frames {slice}"), &[3]);
    }
}

#[test]
fn ranks_may_differ_in_their_devices() {
    let sandbox = cuts::sandbox(CUBIC);
    let groups = [(1, ".", &*exactly(RDF, "cpu")), (1, ".", &exactly(RDF, "cpu,cpu --threads=2"))];
    let got = Results::of(&sandbox, sandbox.on_groups(&groups));
    got.assert_same_as(&Results::on_one_device(&sandbox, RDF), "a rank with two devices");
    let ranks: Vec<_> = got.place["workers"].as_array().unwrap().iter().map(|worker| &worker["rank"]).collect();
    assert_eq!(ranks, [0, 1, 1]);
}

#[test]
fn a_command_with_nothing_to_share_runs_once() {
    let (stdout, stderr) = expect_status(&mut Sandbox::new().on_ranks(2, "devices --backend cpu"), 0);
    assert_eq!((stdout.matches("chosen").count(), stderr.matches("rank 0 alone").count()), (1, 1));
}

#[track_caller]
fn fail_once(sandbox: &Sandbox, groups: &[(usize, &str, &str)], status: i32, words: &[&str]) {
    let stderr = sandbox.fail_as(&mut sandbox.on_groups(groups), status, words);
    assert_eq!(stderr.matches("error: ").count(), 1, "{stderr}");
}

#[test]
fn a_rank_that_cannot_start_ends_the_job() {
    let (sandbox, good) = (cuts::sandbox(CUBIC), &*exactly(RDF, "cpu"));
    fs::create_dir(sandbox.path("elsewhere")).unwrap();
    fail_once(&sandbox, &[(2, ".", good), (1, ".", &exactly(RDF, "cuda:999"))], 1, &["rank 2: ", "unavailable"]);
    fail_once(&sandbox, &[(1, ".", good), (1, "elsewhere", good)], 1, &["rank 1: ", "salt"]);
    sandbox.write("elsewhere/salt", sandbox.bytes("salt"));
    sandbox.write("elsewhere/run", &sandbox.bytes("run")[..9000]);
    fail_once(&sandbox, &[(1, ".", good), (1, "elsewhere", good)], 1, &["input of rank 1 differs"]);
}

#[test]
fn ranks_with_other_parameters_names_radii_or_later_frames_are_refused() {
    let sandbox = cuts::sandbox(CUBIC);
    sandbox.write("radii", "unknown 1.5\n");
    fs::create_dir(sandbox.path("elsewhere")).unwrap();
    let changed = |name: &str, old: &str, new: &str| sandbox.read(name).replace(old, new).into_bytes();
    let cases = [
        (ENERGY, "prm", changed("prm", "-0.25", "-0.26")),
        (RDF, "salt", changed("salt", "TIP3", "TIP4")),
        ("surface salt run --radii-file radii -o out.csv", "radii", changed("radii", "1.5", "1.6")),
        (&format!("{RDF} --frames 12:14"), "run", cuts::with_clashes().bytes("run")),
    ];
    for (line, name, content) in cases {
        let copy = |name: &str, content| sandbox.write(&format!("elsewhere/{name}"), content);
        ["salt", "prm", "run", "radii"].iter().for_each(|name| copy(name, sandbox.bytes(name)));
        copy(name, content);
        let line = &*exactly(line, "cpu");
        fail_once(&sandbox, &[(1, ".", line), (1, "elsewhere", line)], 1, &["input of rank 1 differs"]);
    }
}

#[test]
fn what_ranks_cannot_do_is_refused() {
    let sandbox = cuts::sandbox(CUBIC);
    fail_once(&sandbox, &[(2, ".", "rdf salt /dev/stdin -o out.csv")], 1, &["/dev/stdin is a pipe"]);
    fail_once(&sandbox, &[(2, ".", "rdf salt run --abacus")], 2, &["--abacus"]);
    fail_once(&sandbox, &[(1, ".", "rdf salt run"), (1, ".", "rdf salt run --bins 9")], 2, &["other arguments"]);
}

#[test]
fn domains_that_are_too_thin_are_refused_with_a_way_out() {
    let (sandbox, line) = (cuts::sandbox(CUBIC), &*exactly(FORCES, "cpu --domains auto"));
    fail_once(
        &sandbox,
        &[(5, ".", line)],
        2,
        &["thinner than the cutoff", "on 4 rank(s) would work", "--domains none"],
    );
    let later = "energy salt prm run --cutoff 7 --frames 7:10 --backend cpu --domains 3,1,1 -o out.csv";
    fail_once(&sandbox, &[(3, ".", later)], 2, &["frame 9", "3×1×1", "2×1×1 on 2 rank(s)"]);
}

#[test]
fn a_failure_in_one_domain_ends_the_job_and_leaves_no_file() {
    let line = &*exactly(&FORCES.replace("5:10", "12:15"), "cpu --domains auto");
    fail_once(&cuts::with_clashes(), &[(4, ".", line)], 1, &["frame 13", "indices 5 and 9 clash"]);

    // Rank 1 alone has no room for its part of the grid.
    let (sandbox, large) = (cuts::sandbox(CUBIC), format!("{line} --threads 1 --grid 288,288,288"));
    let (mut job, second) = (sandbox.on_ranks(1, &large), sandbox.command(&large));
    job.args([":", "-n", "1", "prlimit", "--data=100000000"]).arg(second.get_program()).args(second.get_args());
    assert_eq!(sandbox.fail_as(&mut job, 1, &["error: rank 1: ", "out of memory"]).matches("error: ").count(), 1);

    fs::create_dir(sandbox.path("elsewhere")).unwrap();
    ["salt", "prm"].iter().for_each(|name| sandbox.write(&format!("elsewhere/{name}"), sandbox.bytes(name)));
    sandbox.write("elsewhere/run", cuts::with_clashes().bytes("run"));
    fail_once(&sandbox, &[(1, ".", line), (1, "elsewhere", line)], 1, &["input of rank 1 differs"]);
}

#[test]
fn a_bad_frame_ends_the_job_and_leaves_no_file() {
    fail_once(&cuts::with_clashes(), &[(3, ".", &exactly(ENERGY, "cpu"))], 1, &["rank ", "frame 13", "clash"]);

    // One process would have written the surfaces before it.
    let mut frames = cuts::frames(CUBIC);
    frames[20].0[0] = [1e6; 3];
    let line = "surface salt run --radius unknown=1.5 --backend cpu -o out.ply";
    fail_once(&cuts::sandbox_with(&frames, CUBIC), &[(3, ".", line)], 1, &["rank ", "frame 20"]);
}
