//! The selection language: what it selects, and what it says of mistakes.

use molkern_core::Cell;
use molkern_io::{Atom, Element, ResidueKind, Selection};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// Sixteen atoms, in two chains.
fn atoms() -> Vec<Atom> {
    use ResidueKind::{Ion, Nucleic, Protein, Water};
    let residues: [(_, _, _, _, _, &[_]); 7] = [
        ("ALA", -2, None, Protein, 0, &["N", "CA", "CB", "HA"]),
        ("GLY", 60, None, Protein, 0, &["CA"]),
        ("SER", 60, Some('A'), Protein, 0, &["CA", "OG"]),
        ("DA", 61, None, Nucleic, 1, &["O5'", "C1*", "C12", "H5\""]),
        ("SOL", 1, None, Water, 2, &["OW", "HW1", "HW2"]),
        ("NA+", 2, None, Ion, 3, &["NA+"]),
        ("Cl-", 1, None, Ion, 4, &["Cl-"]),
    ];
    let mut atoms = Vec::new();
    for (index, (residue, number, code, kind, molecule, names)) in residues.into_iter().enumerate() {
        for name in names {
            let mut atom = Atom::default();
            (atom.name, atom.residue_name) = (name.to_string(), residue.into());
            (atom.residue_number, atom.insertion_code, atom.residue_kind) = (Some(number), code, kind);
            (atom.residue_index, atom.molecule_index) = (Some(index), Some(molecule));
            atom.element = Element::from_symbol(&name[..if kind == Ion { 2 } else { 1 }]);
            (atom.type_name, atom.chain) = ((index + 8).to_string(), if kind == Protein { "A" } else { "B" }.into());
            atoms.push(atom);
        }
    }
    atoms
}

/// Atom `n` is at x = n, in a cube of 17 Å.
fn select(text: &str) -> Result<Vec<usize>, String> {
    let positions: Vec<_> = (0..16).map(|n| [n as f64, 0.0, 0.0]).collect();
    let cell = Cell::orthorhombic([17.0; 3]).unwrap();
    let selected = Selection::parse(text).and_then(|selection| selection.select(&atoms(), &positions, Some(&cell)));
    selected.map_err(|error| error.to_string())
}

#[track_caller]
fn check(cases: &[(&str, &[usize])]) {
    for &(text, expected) in cases {
        assert_eq!(select(text), Ok(expected.to_vec()), "{text}");
    }
}

/// Each case is a text in which « and » enclose the part at fault, and words of the reason.
#[track_caller]
fn check_errors(cases: &[(&str, &str)]) {
    for (marked, words) in cases {
        let text = marked.replace(['«', '»'], "");
        let (indent, rest) = marked.split_once('«').unwrap();
        let carets = "^".repeat(rest.split('»').next().unwrap().chars().count().max(1));
        let picture = format!("\n    {text}\n    {}{carets}", " ".repeat(indent.chars().count()));
        let message = select(&text).expect_err(marked);
        assert!(message.contains(words) && message.ends_with(&picture), "{marked}: {message}");
    }
}

#[test]
fn names_are_exact_quoted_or_wildcards() {
    check(&[
        ("name CA", &[1, 4, 5]),
        ("name OW  N\tCB\n", &[0, 2, 11]),
        ("name O5' H5\" NA+ Cl-", &[7, 10, 14, 15]),
        ("name \"O5'\" 'H5\"' \"NA+\"", &[7, 10, 14]),
        ("(name 'O5'')", &[7]),
        ("name C1*", &[8, 9]),
        ("name 'C1*'", &[8]),
        ("name \"C1*\"", &[8]),
        ("name H?", &[3]),
        ("name **W*", &[11, 12, 13]),
        ("name HW[2-9] C[!Al]", &[2, 13]),
        ("resname SOL and element o", &[11]),
        ("element NA Cl", &[14, 15]),
        ("chainID A and type 9 to 10", &[4, 5, 6]),
        ("type 13:14 9", &[4, 14, 15]),
    ]);
}

#[test]
fn ranges_include_both_ends() {
    for range in ["1 to 3", "1:3", "1-3", "1 : 3", "1 - 3", "3 1 2 2"] {
        check(&[(&format!("index {range}"), &[1, 2, 3]), (&format!("serial {range}"), &[0, 1, 2])]);
    }
    check(&[
        ("index 15 to 9223372036854775807", &[15]),
        ("resid -2", &[0, 1, 2, 3]),
        ("resid -5--1 and name N", &[0]),
        ("resid -2 to 1 and noh", &[0, 1, 2, 11, 15]),
        ("resid 60", &[4, 5, 6]),
        ("resid '60'", &[4]),
        ("resid 60A", &[5, 6]),
        ("resid 60A:61 and element O", &[6, 7]),
        ("resid 60A-60", &[5, 6]),
        ("residue 1 6", &[4, 15]),
        ("molecule 3 to 4", &[14, 15]),
    ]);
}

#[test]
fn classes_and_logic() {
    check(&[
        ("protein and not backbone", &[2, 3, 6]),
        ("nucleic and hydrogen", &[10]),
        ("water or ions", &[11, 12, 13, 14, 15]),
        ("not protein and not nucleic and not water", &[14, 15]),
        ("not(protein or nucleic or water)", &[14, 15]),
        ("not not ion", &[14, 15]),
        ("(ion or water) and noh and all", &[11, 14, 15]),
        ("ion or (water and hydrogen) or none", &[12, 13, 14, 15]),
        ("same residue as name OW", &[11, 12, 13]),
        ("byres name OG", &[5, 6]),
        ("same resid as name OW", &[11, 12, 13, 15]),
        ("name CA and same molecule as name OG", &[1, 4, 5]),
    ]);
}

#[test]
fn distances_are_periodic_and_include_the_limit() {
    check(&[
        ("within 2 of index 0", &[0, 1, 2, 15]),
        ("within 1.99 of index 0", &[0, 1]),
        ("within 0 of index 3", &[3]),
        ("around 2 index 0", &[1, 2, 15]),
        ("exwithin 2 of index 0", &[1, 2, 15]),
        ("ion within 2 of index 0", &[15]),
        ("(within 2 of index 0) and ion", &[15]),
        ("name OW or within 1 of (ion and element Na)", &[11, 13, 14, 15]),
        ("not within 7.5 of index 0", &[8, 9]),
        ("same residue as within 1 of name NA+", &[11, 12, 13, 14, 15]),
        ("within 1 of around 1 index 5", &[3, 4, 5, 6, 7]),
        ("ion and within 1e300 of index 0", &[14, 15]),
    ]);
    let is_dynamic = |text| Selection::parse(text).unwrap().is_dynamic();
    assert!(is_dynamic("water and not byres around 3 ion") && !is_dynamic("water and not byres ion"));
}

#[test]
fn within_equals_a_search_of_all_images() {
    let mut random = SmallRng::seed_from_u64(7);
    let cells = [
        None,
        Some([[20.0, 0.0, 0.0], [0.0, 9.0, 0.0], [0.0, 0.0, 31.0]]),
        Some([[20.0, 0.0, 0.0], [-6.7, 18.9, 0.0], [-6.7, -9.4, 16.3]]),
        Some([[10.0, 0.0, 0.0], [25.0, 10.0, 0.0], [-7.0, 14.0, 12.0]]),
        Some([[3.0, 1.0, 0.0], [0.0, 3.0, 1.0], [2.0, 0.0, -90.0]]),
    ];
    for (rows, sources) in cells.into_iter().flat_map(|rows| [1, 3, 40, 116].map(|sources| (rows, sources))) {
        let cell = rows.map(|rows| Cell::new(rows).unwrap());
        let frame = cell.unwrap_or(Cell::orthorhombic([25.0; 3]).unwrap());
        let inside: Vec<_> = (0..120).map(|_| frame.cartesian(random.random())).collect();
        let reach = if cell.is_some() { 7 } else { 0 };
        let steps = || (-reach..=reach).map(f64::from);
        let shifts = steps().flat_map(|a| steps().flat_map(move |b| steps().map(move |c| frame.cartesian([a, b, c]))));
        let shifts: Vec<_> = shifts.collect();
        let nearest = |atom: &[f64; 3]| {
            let squared =
                |source: &[f64; 3], shift: &[f64; 3]| (0..3).map(|k| (source[k] + shift[k] - atom[k]).powi(2)).sum();
            let images = inside[..sources].iter().flat_map(|source| shifts.iter().map(|shift| squared(source, shift)));
            images.fold(f64::INFINITY, f64::min).sqrt()
        };
        let distances: Vec<_> = inside.iter().map(nearest).collect();
        let far = |(n, atom): (usize, &[f64; 3])| {
            let shift = frame.cartesian([1000.0, -2.0, 1.0].map(|v| v * (n % 3) as f64 * f64::from(reach.min(1))));
            [0, 1, 2].map(|k| atom[k] + shift[k])
        };
        let (positions, atoms): (Vec<_>, _) =
            (inside.iter().enumerate().map(far).collect(), vec![Atom::default(); 120]);
        for range in [1.0, 2.5, 4.0, 6.0, 9.0, 12.0, 30.0] {
            let selection = Selection::parse(&format!("within {range} of index 0 to {}", sources - 1)).unwrap();
            let expected: Vec<_> = (0..120).filter(|&atom| distances[atom] <= range).collect();
            assert_eq!(selection.select(&atoms, &positions, cell.as_ref()), Ok(expected), "{selection} in {rows:?}");
        }
    }
}

#[test]
fn bad_positions_are_refused() {
    let selector = Selection::parse("within 3 of index 0").unwrap().resolve(&atoms()[..2]).unwrap();
    assert!(selector.select(&[[0.0; 3]], None).unwrap_err().reason().contains("1 positions for 2 atoms"));
    assert!(selector.select(&[[0.0; 3], [f64::NAN; 3]], None).unwrap_err().reason().contains("atom index 1"));
}

#[test]
fn grouping_follows_vmd_and_mdanalysis_where_they_agree() {
    for (bare, grouped) in [
        ("water and noh or ion", "(water and noh) or ion"),
        ("all and water and noh or ion or name N", "(all and water and noh) or ion or name N"),
        ("not protein and noh or name HA", "((not protein) and noh) or name HA"),
        ("within 1 of water and noh", "within 1 of (water and noh)"),
        ("around 1 name OW or name N", "around 1 (name OW or name N)"),
        ("noh and within 1 of name OW or name HA", "noh and (within 1 of (name OW or name HA))"),
        ("ion or within 1 of water and noh", "ion or (within 1 of (water and noh))"),
        ("not within 1 of (water) and noh", "not (within 1 of (water and noh))"),
        ("(within 1 of water and noh) and hydrogen", "(within 1 of (water and noh)) and hydrogen"),
        ("same residue as name CA and resname SER", "resname SER"),
        ("same residue as water within 1 of ion", "water"),
        ("byres within 1 of ion and element Na", "byres (within 1 of (ion and element Na))"),
    ] {
        assert_eq!(select(bare).unwrap(), select(grouped).unwrap(), "{bare}");
    }
}

#[test]
fn an_operand_that_runs_on_is_spelled_out() {
    let notices = |text| Selection::parse(text).unwrap().resolve(&atoms()).unwrap().notices().join("\n");
    assert!(notices("within 3 of water and noh").ends_with("`within 3 of (water and noh)`"));
    for text in ["within 3 of (water and noh)", "noh and within 3 of ion", "byres water within 3 of ion"] {
        assert_eq!(notices(text), "", "{text}");
    }
    check_errors(&[("within 3 of ion and «water»", "so this is `within 3 of (ion and water)`")]);
}

#[test]
fn two_readings_are_both_spelled_out() {
    check_errors(&[
        ("ion or water «and» noh", "`(ion or water) and noh` or `ion or (water and noh)`"),
        ("all and ion or water «and» noh", "`(all and ion or water) and noh` or `all and ion or (water and noh)`"),
        ("byres ion or water «and» noh", "`(ion or water) and noh` or `ion or (water and noh)`"),
        ("ion or water «within» 3 of all", "`(ion or water) and within 3 of all`"),
        ("not water «within» 3 of ion", "`(not water) and within 3 of ion` or `not (water and within 3 of ion)`"),
    ]);
}

#[test]
fn mistakes_are_pointed_at() {
    check_errors(&[
        ("«»", "expected a selection"),
        ("name Å and «protien»", "did you mean `protein`"),
        ("«Name» OW", "did you mean `name`"),
        ("water and «oxygen»", "write `element O`"),
        ("«OW»", "`name OW`"),
        ("name«»", "expected a value after `name`"),
        ("resname «water»", "quote"),
        ("name OW and«»", "expected a selection"),
        ("name OW «AND» resname SOL", "lower case"),
        ("name OW adn «resname» SOL", "`and` for `adn`"),
        ("protein «water»", "expected `and` or `or`"),
        ("name «OW,HW1»", "commas"),
        ("name OW «&&» water", "not operators"),
        ("resid «<» 5", "not operators"),
        ("name OW «mass» 16", "do not have `mass`"),
        ("«(»name OW", "never closed"),
        ("name OW«)»", "closes nothing"),
        ("name «\"»OW", "never closed"),
        ("name «H[1»", "no set"),
        ("name «A to C»", "no ranges"),
        ("not name «\"H.*\"»", "regular expression"),
        ("resid «5 to 1»", "backwards"),
        ("resid 5 to«»", "range's end"),
        ("resid «1:10:2»", "whole number"),
        ("index «-1»", "never negative"),
        ("index «5A»", "whole number"),
        ("index «99999999999999999999»", "whole number"),
        ("within «-1» of ion", "distance"),
        ("within «nan» of ion", "distance"),
        ("within 3 «ion»", "expected `of`"),
        ("same «colour» as ion", "expected `residue`"),
    ]);
}

#[test]
fn an_empty_selection_says_what_exists() {
    check_errors(&[
        ("name OW and «resname WAT»", "the residue names are ALA, GLY, SER, DA, SOL, NA+, Cl-"),
        ("water and «name CA»", "of `water`; their atom names are OW, HW1, HW2"),
        ("within 3 of «chain a»", "the chains are A, B"),
        ("«resid 7»", "are -2, 1 to 2, 60 to 61"),
        ("«index 16»", "are 0 to 15"),
        ("«serial 0»", "are 1 to 16"),
        ("«none»", "no atom"),
        ("«water and within 1 of index 0»", "distances"),
    ]);
    let is_always_empty = |text| Selection::parse(text).unwrap().resolve(&atoms()).unwrap().is_always_empty();
    assert!(is_always_empty("water and ion within 3 of all") && is_always_empty("none or byres around 3 name X"));
    assert!(!is_always_empty("water within 1 of index 0") && !is_always_empty("not within 3 of name X"));
}

#[test]
fn missing_labels_are_an_error_even_under_not() {
    check_errors(&[("not «segid A»", "no segments; select by name, type, element, resname, resid, chain or index")]);
    let nameless = vec![Atom::default(); 3];
    let select = |text| Selection::parse(text).unwrap().select(&nameless, &[], None);
    assert_eq!(select("all and not index 1"), Ok(vec![0, 2]));
    for text in ["name *", "not water", "noh", "resid 1", "byres all", "same molecule as all", "not type 1"] {
        assert!(select(text).unwrap_err().reason().contains("add a topology"), "{text}");
    }
}

#[test]
fn likely_surprises_get_a_notice() {
    let notices = |text, atoms: &[Atom]| Selection::parse(text).unwrap().resolve(atoms).unwrap().notices().join("\n");
    for (text, words) in [
        ("not resname SOL WAT", "none of the residue names matches `WAT`"),
        ("name C1*", "matches C1*, C12; 'C1*' is that name alone"),
        ("resid 1 to 60", "includes 60A"),
        ("backbone", "nucleic"),
    ] {
        assert!(notices(text, &atoms()).contains(words), "{text}: {}", notices(text, &atoms()));
    }
    let mut with_site = atoms();
    with_site[13].element = None;
    assert!(
        ["noh", "not hydrogen"].iter().all(|text| notices(text, &with_site).contains("virtual sites, such as HW2"))
    );
    assert!(notices("not water", &atoms()[..4]).contains("`water` matches no atom; the residue names are ALA"));
    assert_eq!(notices("name C* or resid 1 to 61 or water or hydrogen", &atoms()), "");
}

#[test]
fn long_and_deep_texts_do_not_exhaust_the_stack() {
    for prefix in ["(", "not ", "within 1 of ", "byres ("] {
        let message = select(&(prefix.repeat(100_000) + "all")).unwrap_err();
        assert!(message.contains("nested") && message.len() < 400, "{message}");
    }
}

#[test]
fn each_limit_admits_its_size_and_refuses_one_more() {
    // The start of a text, what is repeated, how often it may be, and the refusal.
    let limits = [
        ("ion", " ", (8 << 20) - 3, "longer than 8 MiB"),
        ("ion", " or ion", 9_999, "more than 10000 terms and names"),
        ("name Cl-", " NA+", 9_998, "more than 10000 terms and names"),
        ("ion", " or (within 0 of ion)", 256, "more than 256 distances"),
        ("name Cl- NA+", "*", 253, "longer than 256 characters"),
    ];
    for (start, piece, most, refusal) in limits {
        assert_eq!(select(&(start.to_owned() + &piece.repeat(most))), Ok(vec![14, 15]), "{piece}");
        let message = select(&(start.to_owned() + &piece.repeat(most + 1))).unwrap_err();
        assert!(message.contains(refusal) && message.len() < 600, "{message}");
    }
}

#[test]
fn long_lists_of_overlapping_numbers_are_no_terms_and_their_notices_are_limited() {
    let numbered = |place: i64| {
        let mut atom = Atom::default();
        (atom.residue_number, atom.insertion_code) = (Some(9_999 - place / 2), (place % 2 == 1).then_some('A'));
        atom
    };
    let atoms: Vec<_> = (0..20_000).map(numbered).collect();
    let ranges: String = (100..9_000).flat_map(|end| [format!(" 100:{end}"), format!(" {end}:8999")]).collect();
    for (keyword, expected, notices) in [("index", 100..9_000, 0), ("resid", 2_000..19_800, 101)] {
        let selector = Selection::parse(&format!("{keyword}{ranges}")).unwrap().resolve(&atoms).unwrap();
        assert_eq!(selector.select(&[], None).unwrap(), Vec::from_iter(expected), "{keyword}");
        assert_eq!(selector.notices().len(), notices);
        assert!(selector.notices().last().is_none_or(|last| last == "further notices are left out"));
    }
}

#[test]
fn any_text_gives_atoms_or_a_message() {
    let pieces = "name |resid |index |type |not | and | or |(|)|within |byres |same | as | of | to |1|60|-|:|A|*|?|[|]|'|\"| |é|\0|ion";
    let (pieces, mut random): (Vec<_>, _) = (pieces.split('|').collect(), SmallRng::seed_from_u64(1));
    let mut outcomes = [0, 0];
    for _ in 0..50_000 {
        let length = random.random_range(1..9);
        let text: String = (0..length).map(|_| pieces[random.random_range(0..pieces.len())]).collect();
        let outcome = select(&text);
        assert!(outcome.as_ref().map_or_else(|message| message.ends_with('^'), |atoms| atoms.is_sorted()), "{text}");
        outcomes[usize::from(outcome.is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
