//! Sharing the work between the devices of one process.

use std::io::Write;
use std::process::Stdio;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::cuts::{
    self, ALCHEMY, CUBIC, ENERGY, FORCES, NEIGHBORS, PICTURES, POTENTIAL, RDF, Results, SURFACE, TRICLINIC, exactly,
};
use crate::sandbox::{Sandbox, expect_status};

/// With one thread a worker decodes its own frames, and with more the pool does.
const LISTS: [&str; 2] = ["cpu,cpu --threads 1", "cpu,cpu,cpu --threads 3"];

#[track_caller]
fn assert_lists_agree(sandbox: &Sandbox, line: &str) -> Results {
    let expected = Results::on_one_device(sandbox, line);
    for list in LISTS {
        Results::of(sandbox, sandbox.command(&exactly(line, list)))
            .assert_same_as(&expected, &format!("{line} on {list}"));
    }
    expected
}

#[test]
fn energies_follow_the_grid_of_earlier_frames() {
    for (angles, line) in [(CUBIC, ENERGY), (TRICLINIC, ALCHEMY)] {
        let notices = assert_lists_agree(&cuts::sandbox(angles), line).notices;
        assert!(
            ["from frame 7", "from frame 23", "cut short"].iter().all(|words| notices.contains(words)),
            "{notices}"
        );
    }
}

#[test]
fn pairs_and_averages_keep_the_order_of_the_frames() {
    let sandbox = cuts::sandbox(TRICLINIC);
    for line in [NEIGHBORS, RDF, SURFACE, POTENTIAL, &format!("{POTENTIAL} --cell none --padding 25 --frames :5")] {
        assert_lists_agree(&sandbox, line);
    }
}

#[test]
fn surfaces_keep_the_camera_and_the_colours_of_the_first_with_atoms() {
    let notices = assert_lists_agree(&cuts::sandbox(CUBIC), PICTURES).notices;
    assert!(notices.contains("is empty in"), "{notices}");
}

#[test]
fn any_slice_of_several_files_is_shared() {
    let sandbox = cuts::sandbox(CUBIC);
    sandbox.write("more", sandbox.bytes("run"));
    for slice in ["3:70:2", "::-3", "-30:", "40"] {
        assert_lists_agree(&sandbox, &format!("{NEIGHBORS} more --frames {slice}"));
    }
}

#[test]
fn a_pipe_is_shared() {
    let sandbox = cuts::sandbox(CUBIC);
    let through_pipe = |backend: &str| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(&sandbox.bytes("run")).unwrap();
        let mut command = sandbox.command(&exactly(&RDF.replace(" run ", " /dev/stdin "), backend));
        command.stdin(Stdio::from(reader));
        drop(writer);
        Results::of(&sandbox, command)
    };
    through_pipe(LISTS[1]).assert_same_as(&through_pipe("cpu"), "a pipe");
}

/// Both have enough pairs and points to be cut.
#[test]
fn one_large_frame_is_shared() {
    let mut random = SmallRng::seed_from_u64(5);
    let positions = (0..4000).map(|_| random.random::<[f64; 3]>().map(|fraction| 60.0 * fraction)).collect();
    let sandbox = cuts::sandbox_with(&[(positions, 60.0)], TRICLINIC);
    assert_lists_agree(&sandbox, "rdf salt run --r-max 40 -o out.csv");
    assert_lists_agree(
        &sandbox,
        "surface salt run --select 'name A' --radius unknown=1 --spacing 0.9 -o out.ply -o out.mrc",
    );
}

#[test]
fn the_first_bad_frame_is_the_one_reported() {
    let sandbox = cuts::with_clashes();
    let errors =
        |backend: &str| sandbox.fail_as(&mut sandbox.command(&exactly(ENERGY, backend)), 1, &["frame 13", "clash"]);
    LISTS.iter().for_each(|list| assert_eq!(errors(list), errors("cpu")));

    // This spoils the length of a record in frame 20.
    let mut file = sandbox.bytes("run");
    let frame_bytes = 56 + 3 * (8 + 4 * cuts::ATOMS);
    let at = file.len() + 20 - (cuts::FRAMES + 1 - 20) * frame_bytes;
    file[at + 56] ^= 1;
    sandbox.write("run", file);
    LISTS.iter().for_each(|list| sandbox.fail(&exactly(RDF, list), 1, &["--frames :20"]));
}

#[test]
fn the_report_names_every_device() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("energy amber near --backend cpu,cpu --threads 4");
    assert_eq!((&report["backend"], &report["ranks"]), (&json!("cpu"), &json!(1)));
    let worker = json!({"rank": 0, "host": null, "backend": "cpu", "device": report["device"]});
    assert_eq!(report["workers"], json!([worker, worker]));
    assert!(report["device"].as_str().unwrap().ends_with("2 threads"), "{report}");
    assert!(sandbox.succeed("energy amber near --backend cpu,cpu").0.contains("2 × cpu"));
    sandbox.fail("energy amber near --backend cpu,cuda:999", 1, &["cuda", "unavailable"]);
    sandbox.fail("bench --backend cpu,cpu", 2, &["one device"]);
}

#[test]
fn one_process_has_one_domain() {
    let sandbox = cuts::sandbox(TRICLINIC);
    let got = Results::of(&sandbox, sandbox.command(&exactly(FORCES, "cpu --threads 1 --domains auto")));
    got.assert_same_as(&Results::on_one_device(&sandbox, FORCES), "one domain");
    assert_eq!(got.place["domains"], json!([1, 1, 1]));
    sandbox.fail(&format!("{FORCES} --domains 2,1,1"), 2, &["2×1×1", "the job has 1 rank"]);
    sandbox.fail(&format!("{FORCES} --domains 2"), 2, &["three whole numbers"]);
    sandbox.fail(&format!("{FORCES} --domains auto --per-atom out_atoms.npy"), 2, &["--domains", "--per-atom"]);
    sandbox.fail("energy amber near --domains auto", 2, &["without a cell"]);
}

#[test]
fn one_rank_needs_no_mpi_and_several_do() {
    let sandbox = Sandbox::new();
    let among = |ranks: &str| {
        let mut command = sandbox.command("energy amber near --backend cpu -o out.csv");
        command.env("OMPI_COMM_WORLD_SIZE", ranks);
        command
    };
    if !cfg!(feature = "mpi") {
        sandbox.fail_as(&mut among("2"), 1, &["--features mpi"]);
    }
    expect_status(&mut among("1"), 0);
    assert!(sandbox.read("out.csv").starts_with("frame,"));
}
