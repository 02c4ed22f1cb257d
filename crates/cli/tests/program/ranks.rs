//! Sharing the work between ranks, under a real `mpirun`.

use std::fs;

use serde_json::json;

use crate::cuts::{
    self, ALCHEMY, CUBIC, ENERGY, NEIGHBORS, PICTURES, POTENTIAL, RDF, Results, SURFACE, TRICLINIC, exactly,
};
use crate::sandbox::{Sandbox, expect_status};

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
fn what_ranks_cannot_do_is_refused() {
    let sandbox = cuts::sandbox(CUBIC);
    fail_once(&sandbox, &[(2, ".", "rdf salt /dev/stdin -o out.csv")], 1, &["/dev/stdin is a pipe"]);
    fail_once(&sandbox, &[(2, ".", "rdf salt run --abacus")], 2, &["--abacus"]);
    fail_once(&sandbox, &[(1, ".", "rdf salt run"), (1, ".", "rdf salt run --bins 9")], 2, &["other arguments"]);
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
