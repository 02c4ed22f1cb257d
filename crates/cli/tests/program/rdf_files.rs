//! The table and the files of `molkern rdf`.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_close, number};
use crate::trajectories::{dcd, liquid};

/// The last bin lies beyond every nearest image.
const TWO_RDFS: &str = "rdf system run --a ion --b water --b 'name \"OW\" \"<&>\"' --r-max 20 --bins 10";

#[test]
fn csv_has_a_row_per_bin() {
    let (sandbox, _) = liquid();
    let rdfs = &sandbox.json(&format!("{TWO_RDFS} -o out.csv"))["rdfs"];
    let csv = sandbox.read("out.csv");
    let rows: Vec<_> = csv.lines().collect();
    assert_eq!((rows.len(), rows[0]), (11, "r,g_1,coordination_1,counts_1,g_2,coordination_2,counts_2,r_low,r_high"));
    let fields = |rdf: &Value| format!("{},{},{}", rdf["g"][2], rdf["coordination"][2], rdf["counts"][2]);
    assert_eq!(rows[3], format!("5.0,{},{},4.0,6.0", fields(&rdfs[0]), fields(&rdfs[1])));
    assert_eq!(rows[10], "19.0,,120.0,0,,40.0,0,18.0,20.0");

    sandbox.succeed("rdf near --r-max 6 --bins 1 -o out.csv");
    assert_eq!(sandbox.read("out.csv"), "r,g,coordination,counts,r_low,r_high\n3.0,,1.0,2,0.0,6.0\n");
}

#[test]
fn xvg_has_legends_and_only_numbers() {
    let (sandbox, _) = liquid();
    let rows = |xvg: &str| -> Vec<Vec<f64>> {
        let data = xvg.lines().filter(|line| !line.starts_with(['#', '@']));
        data.map(|line| line.split_whitespace().map(|word| word.parse().unwrap()).collect()).collect()
    };
    let rdfs = &sandbox.json(&format!("{TWO_RDFS} -o out.xvg"))["rdfs"];
    let xvg = sandbox.read("out.xvg");
    assert!(
        xvg.is_ascii() && xvg.contains("\"r (Angstrom)\"") && xvg.contains("@ s1 legend \"ion - name 'OW' '<&>'\"\n")
    );
    assert_eq!(rows(&xvg).len(), 9);
    for (bin, row) in rows(&xvg).into_iter().enumerate() {
        assert_eq!((row.len(), row[0]), (3, 2.0 * bin as f64 + 1.0));
        (0..2).for_each(|n| assert_close(row[n + 1], number(&rdfs[n]["g"][bin]), 1e-8));
    }
    sandbox.succeed("rdf near --r-max 6 --bins 2 -o out.xvg");
    assert_eq!(rows(&sandbox.read("out.xvg")), [[3.0, 0.0], [6.0, 1.0]]);
}

#[test]
fn the_plot_is_labelled_and_small_for_any_bins() {
    let (sandbox, _) = liquid();
    for (line, has_g) in [
        (TWO_RDFS, true),
        ("rdf system run --bins 1", true),
        ("rdf system run --bins 100000", true),
        ("rdf system run --r-min 30 --r-max 40", true),
        ("rdf system run --r-min 3 --r-max 3.0001 --bins 2", true),
        ("rdf near --r-max 2", false),
    ] {
        sandbox.succeed(&format!("{line} -o out.svg"));
        let svg = sandbox.read("out.svg");
        assert!(
            svg.starts_with("<svg width=\"760\"") && svg.trim_end().ends_with("</svg>") && svg.len() < 100_000,
            "{line}"
        );
        assert!(
            svg.contains("r (Å)") && svg.contains("Coordination number") && svg.contains("g(r)") == has_g,
            "{line}"
        );
        assert!(
            !svg.contains("NaN") && !svg.contains("<&>") && svg.contains("&lt;&amp;&gt;") == (line == TWO_RDFS),
            "{line}"
        );
    }
}

#[test]
fn the_table_names_the_first_shell_of_a_crystal() {
    let sandbox = Sandbox::new();
    let cubic = (0..216).map(|n| [n / 36, n / 6 % 6, n % 6].map(|step| 3.025 * f64::from(step)));
    sandbox.write("crystal", dcd(&[(cubic.collect(), 6.0 * 3.025)]));
    let (table, _) = sandbox.succeed("rdf crystal");
    let line = |label| table.lines().find(|line| line.starts_with(label)).unwrap_or_else(|| panic!("{table}"));
    assert!(line("Peak").ends_with("at 3.025 Å") && line("Shell").contains(" 6.000 neighbours"), "{table}");
    assert_eq!(table.lines().filter(|line| line.trim_start().starts_with(|c: char| c.is_ascii_digit())).count(), 181);
    assert_eq!(sandbox.json("rdf crystal")["rdfs"][0]["first_minimum"]["coordination"], 6.0);

    let (table, _) = liquid().0.succeed("rdf system run --bins 2000");
    assert!(table.contains("none stands out") && table.contains("2,000 rows are not shown"), "{table}");
}
