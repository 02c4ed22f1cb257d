//! Files as people save them give the same result as clean ones.

use super::*;

/// A file of each format, with its extension. `@` marks its title, and `~` the places that may have a blank line.
const FILES: [(&str, &str); 6] = [
    (
        "pdb",
        "TITLE     @\n~CRYST1   30.000   31.000   32.000  90.00  90.00  90.00 P 1           1\n~MODEL        1\n\
         ATOM      1  CA  GLY A   1       1.125  -2.250  13.375  1.00 11.50      PROA C\n~TER\n\
         HETATM    2 CA   XYZ B1002    -104.500   5.625   6.750  1.00  0.00          CA\n~ENDMDL\n",
    ),
    (
        "pqr",
        "REMARK   1 @\n~ATOM      1 HH11NARG A1000       1.125  -2.250  13.375 -0.3000 0.2245\n~TER\n\
         HETATM    2  O   HOH     2    -104.500   5.625   6.750 -0.8340 1.7683\n",
    ),
    (
        "cif",
        "data_test\n~_struct.title '@'\n_cell.length_a     30\n_cell.length_b     31\n_cell.length_c     32\n~loop_\n\
         _atom_site.label_atom_id\n~_atom_site.Cartn_x\n_atom_site.Cartn_y\n_atom_site.Cartn_z\n_atom_site.id\n\
         ~CA         1.125 -2.250 13.375 1\n~\"O5'\"   -104.500  5.625  6.750 2\n",
    ),
    (
        "gro",
        "@\n    2\n    1SOL     OW    1   0.126   1.624  -1.679\n    2NA      NA    2   1.275   0.053   0.622\n   \
         1.82060   1.92060   2.02065\n~",
    ),
    (
        "xyz",
        "2\nnote=\"@\" Lattice=\"9 0 0 0 9 0 0 0 9\" pbc=\"T T T\" Properties=species:S:1:pos:R:3\n\
         Na         1.125    -2.250    13.375\nCl      -104.500     5.625     6.750\n~",
    ),
    (
        "lammpstrj",
        "ITEM: TIMESTEP\n0\n~ITEM: NUMBER OF ATOMS\n2\n~ITEM: BOX BOUNDS pp pp pp\n0 9\n0 9\n0 9\n\
         ~ITEM: ATOMS id element x y z c_@\n2 Cl      -104.500 5.625 6.750 0\n1 Na      1.125 -2.250 13.375 0\n~",
    ),
];

/// Puts a tab for the blanks before each eighth column, as `unexpand -a` does.
fn with_tab_stops(line: &str) -> String {
    let stops = line.as_bytes().chunks(8).map(|stop| str::from_utf8(stop).unwrap());
    stops.map(|stop| if stop.ends_with("  ") { format!("{}\t", stop.trim_end()) } else { stop.to_owned() }).collect()
}

fn with_tabs_between_words(line: &str) -> String {
    line.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("\t")
}

fn by_lines(text: &str, change: fn(&str) -> String) -> String {
    text.split_inclusive('\n').map(change).collect()
}

fn fill(template: &str, title: &str, gap: &str) -> String {
    template.replace('@', title).replace('~', gap)
}

#[test]
fn every_format_may_be_saved_in_every_way() {
    let folder = tempfile::tempdir().unwrap();
    let read_as = |extension: &str, bytes: &[u8]| {
        let path = folder.path().join("file").with_extension(extension);
        std::fs::write(&path, bytes).unwrap();
        read_paths(&[path], 0, None).unwrap_or_else(|error| panic!("{error}\n{}", bytes.escape_ascii()))
    };
    for (extension, template) in FILES {
        let text = fill(template, "water", "");
        let clean = read_as(extension, text.as_bytes());
        assert_eq!((clean.atoms.len(), &clean.notices), (2, &vec![]), "{extension}");
        let latin1 = fill(template, "Å-café", "").chars().map(|c| c as u8).collect();
        let mut forms: Vec<(&str, Vec<u8>)> = vec![
            ("CRLF", text.replace('\n', "\r\n").into()),
            ("byte-order mark", format!("\u{feff}{text}").into()),
            ("UTF-16", format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("tab stops", by_lines(&text, with_tab_stops).into()),
            ("tab stops, no final newline", by_lines(text.trim_end(), with_tab_stops).into()),
            ("lower case", text.to_lowercase().into()),
            ("upper case", text.to_uppercase().into()),
            ("blank lines", format!("\n{}\n", fill(template, "water", " \n\n")).into()),
            ("no final newline", text.trim_end().into()),
            ("UTF-8 title", fill(template, "Å-水-🧪", "").into()),
            ("Latin-1 title", latin1),
        ];
        if !matches!(extension, "pdb" | "pqr" | "gro") {
            forms.push(("tabs between words", by_lines(&text, with_tabs_between_words).into()));
        }
        let runs = forms.iter().map(|(form, bytes)| (*form, read_as(extension, bytes)));
        for (form, run) in runs.chain([("upper-case extension", read_as(&extension.to_uppercase(), text.as_bytes()))]) {
            // Names keep the case that they are written in.
            let labels = |run: &Contents| format!("{:?}", run.atoms).to_lowercase();
            assert_eq!(labels(&run), labels(&clean), "{extension}: {form}");
            assert_eq!((&run.frames, &run.radii), (&clean.frames, &clean.radii), "{extension}: {form}");
            assert_eq!(run.b_factors, clean.b_factors, "{extension}: {form}");
            let may_be_cut = extension == "gro" && form.ends_with("no final newline");
            assert_eq!(run.notices.len(), usize::from(may_be_cut), "{extension}: {form}: {:?}", run.notices);
        }
    }
}

#[test]
fn tabs_that_do_not_keep_fixed_columns_are_named() {
    for (_, template) in FILES.into_iter().filter(|(extension, _)| matches!(*extension, "pdb" | "gro")) {
        assert_error(&by_lines(&fill(template, "water", ""), with_tabs_between_words), "has tabs");
    }
}

#[test]
fn every_frame_of_a_trajectory_survives_its_saving() {
    for text in damage::samples() {
        let whole = read(&text);
        let variants = [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', "  \n"),
            format!("\u{feff}{text}"),
            format!("\n{text}\n \n"),
            by_lines(&text, with_tab_stops),
        ];
        for variant in variants {
            let run = read(&variant);
            assert_eq!((&run.atoms, &run.frames, run.notices.len()), (&whole.atoms, &whole.frames, 0), "{variant}");
        }
    }
}
