//! Names from files and from the command line stay plain text in every output.

use serde_json::Value;

use crate::sandbox::{Sandbox, expect_status};

/// Residue names, which a PSF lets be any word.
const NAMES: [&str; 7] =
    ["=1+A1", "@SUM(A1)", "-A1;+B1", "a,\"b\"", "</text><a>&amp;", "\u{1b}[2Jx\u{7}", "\u{9b}1m\u{202e}\u{ffff}"];
/// As text is shown.
const SHOWN: [&str; 7] =
    ["=1+A1", "@SUM(A1)", "-A1;+B1", "a,\"b\"", "</text><a>&amp;", r"\u{1b}[2Jx\u{7}", r"\u{9b}1m\u{202e}\u{ffff}"];
const SELECTION: &str = "index 0\nor name \"<b>\u{1b}c,\"";

/// Adds `odd`, a PSF for `prm` with an atom for each name, and `line`, their positions.
fn odd() -> Sandbox {
    let (sandbox, count) = (Sandbox::new(), NAMES.len());
    let (mut psf, mut xyz) =
        (format!("PSF NAMD\n\n1 !NTITLE\n REMARKS \u{1b}[2J\n\n{count} !NATOM\n"), format!("{count}\n\n"));
    for (name, number) in NAMES.iter().zip(1..) {
        psf += &format!("{number} SEG {number} {name} {name} ION 0.5 22.99 0\n");
        xyz += &format!("Na {} 0 0\n", 4 * number);
    }
    sandbox.write("odd", psf + "\n0 !NBOND\n\n");
    sandbox.write("line", xyz);
    sandbox
}

#[track_caller]
fn assert_inert(text: &str) {
    let is_active = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
    assert!(!text.contains(is_active), "{text:?}");
}

fn svg_texts(svg: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(svg).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("a") || node.has_tag_name("b")));
    document
        .descendants()
        .filter(|node| node.has_tag_name("text"))
        .map(|node| node.text().unwrap().trim().into())
        .collect()
}

#[test]
fn residue_names_and_selections_read_back_as_text() {
    let sandbox = odd();
    let files = "-o all.csv -o all.json -o map.svg --averages mean.csv --time-plot time.svg";
    let (table, notices) = sandbox.succeed(&format!("energy odd prm line --group '{SELECTION}' --per-residue {files}"));
    let written = ["all.csv", "all.json", "map.svg", "mean.csv", "time.svg"].map(|name| sandbox.read(name));
    written.iter().chain([&table, &notices]).for_each(|text| assert_inert(text));
    assert!(SHOWN[1..].iter().all(|name| table.contains(name)) && !table.contains("\nor name"), "{table}");

    let json: Value = serde_json::from_str(&sandbox.read("all.json")).unwrap();
    assert_eq!(json["residues"].as_array().unwrap().iter().map(|residue| &residue["name"]).collect::<Vec<_>>(), NAMES);
    assert_eq!(json["settings"]["groups"][0], SELECTION);

    for (name, column) in [("all.csv", 1), ("mean.csv", 0)] {
        let rows: Vec<_> = csv::Reader::from_path(sandbox.path(name)).unwrap().records().map(Result::unwrap).collect();
        assert_eq!(rows.len(), NAMES.len());
        for ((row, shown), number) in rows.iter().zip(SHOWN).zip(1..) {
            assert_eq!(row[column], SELECTION.replace('\u{1b}', r"\u{1b}"));
            assert_eq!(row[column + 1], format!("{}{shown} {number}", if number <= 3 { "'" } else { "" }));
        }
    }
    let labels = svg_texts(&sandbox.read("map.svg"));
    assert!(
        SHOWN.iter().zip(1..).skip(1).all(|(name, number)| labels.contains(&format!("{name} {number}"))),
        "{labels:?}"
    );
    assert!(svg_texts(&sandbox.read("time.svg")).iter().any(|text| text.ends_with("</text><a>&amp; 5")));
}

#[test]
fn legends_of_rdfs_are_plain() {
    let sandbox = odd();
    let (table, _) = sandbox.succeed(&format!("rdf odd line --a '{SELECTION}' --b all --bins 2 -o g.svg -o g.xvg"));
    assert_inert(&table);
    assert!(svg_texts(&sandbox.read("g.svg")).contains(&r#"index 0 or name "<b> c," – all"#.into()));
    let xvg = sandbox.read("g.xvg");
    assert!(xvg.contains("\n@ s0 legend \"index 0 or name '<b> c,' - all\"\n"), "{xvg}");
    assert_eq!(xvg.lines().filter(|line| !line.starts_with(['#', '@'])).count(), 2);
}

#[test]
fn meshes_and_grids_hold_no_names() {
    let sandbox = odd();
    let extensions = ["glb", "obj", "ply", "stl", "dx", "mrc"];
    let surface = |stem: &str, selection: &str| {
        let outputs = extensions.map(|extension| format!("-o {stem}.{extension}")).join(" ");
        let (table, _) = sandbox
            .succeed(&format!("surface odd line --radius all=2 --color potential --select '{selection}' {outputs}"));
        assert_inert(&table);
        extensions.map(|extension| sandbox.bytes(&format!("{stem}.{extension}")))
    };
    assert!(surface("first", SELECTION) == surface("second", "index 0"));
}

#[cfg(unix)]
#[test]
fn messages_and_file_names_cannot_drive_a_terminal() {
    let sandbox = odd();
    sandbox.write("=1+1\u{1b}[2J", sandbox.read("amber"));
    sandbox.write("clash", sandbox.read("line").replace("Na 24", "Na 28"));
    for (line, status) in [
        ("energy odd prm clash", 1),
        ("rdf odd line --a 'resname X\u{1b}'", 1),
        ("rdf absent\u{1b}[2J", 1),
        ("rdf near --a \u{1b}[2J", 2),
        ("rdf near -o out.\u{1b}[2J", 2),
        ("surface near -o \u{1b}[2J.ply", 0),
        ("bench =1+1\u{1b}[2J near --seconds 0 -o times.csv", 0),
    ] {
        let (stdout, stderr) = expect_status(&mut sandbox.command(line), status);
        let both = stdout + &stderr;
        assert_inert(&both);
        assert!(both.contains(r"\u{1b}"), "{both}");
    }
    assert!(sandbox.read("times.csv").contains("\n'=1+1\\u{1b}[2J,whole,"));
}
