//! Amber's and CHARMM's text files give the same labels and numbers however they were saved.

use crate::fixtures::*;

const RTF: &str = "* title\n*\n36 1\nMASS 7 A 12.011 C\nMASS 8 B 12.011\nMASS 9 ION 12.011\nRESI MOL 0.0\nEND\n";

/// Files with their extensions. A set of several is a whole system.
fn sets() -> [Vec<(&'static str, String)>; 5] {
    let prmtop = Prmtop::new().labels("TITLE", &["titl", "e"]).labels("RESIDUE_CHAINID", &["A", "B"]);
    let stream =
        format!("* title\n*\nread para card\n{PARAMETERS}read para card append\nNBFIX\nA B -0.5 3.25\nEND\nreturn\n");
    let numeric = psf(&["7", "7", "7", "8", "7", "9"], &CHAIN);
    [
        vec![("prmtop", prmtop.periodic(1, 90.0).text()), ("rst7", inpcrd(6, &[&[0.25; 18], &BOX]))],
        vec![("psf", numeric), ("rtf", RTF.to_owned()), ("prm", PARAMETERS.to_owned()), ("inpcrd", inpcrd(6, &[]))],
        vec![("psf", chain_psf()), ("str", stream), ("crd", crd(6, false))],
        vec![("crd", crd(6, false))],
        vec![("cor", crd(6, true))],
    ]
}

/// Replaces blanks with tabs: every run of them, or those that reach one of the stops.
fn with_tabs(text: &str, stops: Option<usize>) -> String {
    let convert = |line: &str| -> String {
        let Some(stop) = stops else {
            let runs = line.as_bytes().chunk_by(|&a, &b| (a == b' ') == (b == b' '));
            return runs.map(|run| if run[0] == b' ' { "\t" } else { str::from_utf8(run).unwrap() }).collect();
        };
        let pieces = line.as_bytes().chunks(stop).map(|piece| str::from_utf8(piece).unwrap());
        let shorten = |piece: &str| match piece.len() == stop && piece.ends_with("  ") {
            true => format!("{}\t", piece.trim_end()),
            false => piece.to_owned(),
        };
        pieces.map(shorten).collect()
    };
    text.lines().map(|line| convert(line) + "\n").collect()
}

/// All that the files give, in upper case.
fn contents(files: &[(String, Vec<u8>)]) -> Result<String, molkern_io::Error> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> =
        files.iter().map(|(extension, _)| folder.path().join("file").with_extension(extension)).collect();
    paths.iter().zip(files).for_each(|(path, (_, content))| std::fs::write(path, content).unwrap());
    let run = molkern_io::open(&paths)?;
    let frames = run.frames(molkern_io::FrameSlice::ALL, 0).collect::<Result<Vec<_>, _>>()?;
    let system = (files.len() > 1).then(|| molkern_io::load(&paths)).transpose()?;
    Ok(format!("{:?} {:?} {frames:?} {system:?}", run.atoms(), run.notices()).to_uppercase())
}

#[test]
fn every_form_of_an_amber_or_charmm_file_gives_the_same_labels_and_numbers() {
    for set in sets() {
        let clean: Vec<_> = set.iter().map(|(extension, text)| (extension.to_string(), text.clone().into())).collect();
        let expected = contents(&clean).unwrap();
        for (at, (extension, text)) in set.iter().enumerate() {
            let accented = edit(text, "title", "Ångström");
            let forms: [(&str, Vec<u8>); 11] = [
                ("CRLF", text.replace('\n', "\r\n").into()),
                ("a byte-order mark", format!("\u{feff}{text}").into()),
                ("tabs for all blanks", with_tabs(text, None).into()),
                ("tabs to stops", with_tabs(text, Some(8)).into()),
                ("lower case", text.to_lowercase().into()),
                ("upper case", text.to_uppercase().into()),
                ("blank lines", format!("\n{}", text.replace('\n', "\n\n")).into()),
                ("no final newline", text.trim_end().into()),
                ("a title in UTF-8", accented.clone().into()),
                ("a title in Latin-1", accented.chars().map(|c| c as u8).collect()),
                ("an upper-case extension", text.clone().into()),
            ];
            for (form, content) in forms {
                let mut files = clean.clone();
                let is_renamed = form.ends_with("extension");
                files[at] = (if is_renamed { extension.to_uppercase() } else { extension.to_string() }, content);
                let found = contents(&files).unwrap_or_else(|error| panic!("{extension} with {form}: {error}"));
                assert_eq!(found, expected, "{extension} with {form}");
            }
        }
    }
}
