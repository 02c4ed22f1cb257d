//! The tables and pictures of group energies.

use serde_json::Value;

use crate::salt::salt;
use crate::sandbox::{Sandbox, assert_close, number};
use crate::trajectories;

const OPEN: &str = "energy salt prm run --cell none --group 'resname LIG'";

fn fields(item: &Value, suffix: &str, value: impl Fn(&Value) -> &Value) -> String {
    ["lj", "electrostatic", "total"].map(|key| value(&item[format!("{key}{suffix}")]).to_string()).join(",")
}

/// The texts of an SVG file, in the order drawn.
fn texts(svg: &str) -> Vec<&str> {
    svg.split("</text>").filter_map(|part| part.rsplit_once('>')).map(|(_, text)| text.trim()).collect()
}

#[test]
fn pairs_reach_the_table_the_csv_files_and_the_pictures() {
    let (sandbox, _) = salt();
    let line = format!("{OPEN} --group 'name \"A\" and not resid 1' --frames ::-1");
    let report = sandbox.json(&format!("{line} -o g.csv -o g.svg --averages mean.csv --time-plot t.svg"));
    let (frames, means, mean) = (sandbox.read("g.csv"), sandbox.read("mean.csv"), &report["averages"]["groups"][1]);
    let (frames, means): (Vec<_>, Vec<_>) = (frames.lines().collect(), means.lines().collect());
    let names = r#"resname LIG,"name ""A"" and not resid 1""#;
    assert_eq!((frames[0], frames.len(), means.len()), ("frame,a,b,lj,electrostatic,total", 19, 7));
    assert_eq!(frames[14], format!("0,{names},{}", fields(&report["frames"][2]["groups"][1], "", |value| value)));
    assert_eq!(means[0], "a,b,lj,electrostatic,total,lj_std,electrostatic_std,total_std");
    assert_eq!(
        means[2],
        format!("{names},{},{}", fields(mean, "", |value| value), fields(mean, "_std", |value| value))
    );

    let (table, total) = (sandbox.succeed(&line).0, number(&mean["total"]));
    let ending = format!("{total:.4} ± {:.4}", number(&mean["total_std"]));
    assert!(table.lines().any(|line| line.starts_with("1–2") && line.ends_with(&ending)), "{table}");
    let cell = format!("{total:.2}").replace('-', "−");
    assert!(texts(&sandbox.read("g.svg")).iter().filter(|&&text| text == cell).count() >= 2, "{cell}");
    let plot = sandbox.read("t.svg");
    assert!(texts(&plot).contains(&"resname LIG – rest") && !texts(&plot).contains(&"rest – rest"));
}

#[test]
fn files_have_every_residue_and_people_get_the_strongest() {
    let (sandbox, _) = salt();
    let line = format!("{OPEN} --per-residue --strongest 1");
    let report = sandbox.json(&format!("{line} -o g.csv -o g.svg --averages mean.csv --time-plot t.svg"));
    let (frames, means) = (sandbox.read("g.csv"), sandbox.read("mean.csv"));
    assert!(frames.starts_with("frame,a,b,residue,lj,") && frames.lines().count() == 13 && means.lines().count() == 5);
    let row = fields(&report["frames"][1]["per_residue"][0], "", |values| &values[2]);
    assert_eq!(frames.lines().nth(7).unwrap(), format!("1,resname LIG,GLU 3,2,{row}"));

    let mean = |residue: usize| number(&report["averages"]["per_residue"][0]["total"][residue]).abs();
    let strongest = (1..4).max_by(|&a, &b| mean(a).total_cmp(&mean(b))).unwrap();
    let table = sandbox.succeed(&line).0;
    for residue in 0..4 {
        let label = report["residues"][residue]["label"].as_str().unwrap();
        assert_eq!(table.contains(label), residue == strongest, "{table}");
        assert_eq!(sandbox.read("t.svg").contains(label), residue != 0);
    }
    assert!(table.contains("--averages") && sandbox.read("g.svg").contains("The strongest 1 of 4 residues"));
}

#[test]
fn one_frame_of_one_group_can_be_drawn() {
    let sandbox = Sandbox::new();
    for options in ["", "--per-residue"] {
        sandbox.succeed(&format!("energy amber near --group all {options} -o g.svg --time-plot t.svg"));
        assert!(sandbox.read("g.svg").contains("frame 0") && texts(&sandbox.read("t.svg")).contains(&"Frame"));
    }
}

#[test]
fn frames_that_overflow_to_disk_come_back_in_order() {
    const RESIDUES: usize = 2_000;
    let mut psf = format!("PSF XPLOR\n\n       0 !NTITLE\n\n{RESIDUES:8} !NATOM\n");
    (1..=RESIDUES).for_each(|n| psf += &format!("{n:8} SALT {n:<4} SOD  SOD  ION    1.000000       22.9900 0\n"));
    let spacing = |frame: usize| 4.0 + frame as f64 / 64.0;
    let frame = |frame| ((0..RESIDUES).map(|atom| [spacing(frame) * atom as f64, 0.0, 0.0]).collect(), 1e5);
    let sandbox = Sandbox::new();
    sandbox.write("row", psf + "\n       0 !NBOND: bonds\n\n");
    sandbox.write("run", trajectories::dcd(&(0..40).map(frame).collect::<Vec<_>>()));
    let options = "--cell none --cutoff 6 --switch none --coulomb-constant 1 --group 'index 0' --per-residue";
    sandbox.succeed(&format!("energy row prm run {options} -o g.csv"));
    let csv = sandbox.read("g.csv");
    assert_eq!(csv.lines().count(), 1 + 40 * RESIDUES);
    for (frame, line) in csv.lines().skip(2).step_by(RESIDUES).enumerate() {
        assert!(line.starts_with(&format!("{frame},index 0,SOD 2,1,")), "{line}");
        assert_close(line.split(',').nth(5).unwrap().parse().unwrap(), 1.0 / spacing(frame), 1e-5);
    }
}
