//! Topologies and parameters that repeat a thing many times: each is read in linear time, or refused before the work.

use molkern_io::{Error, System};

use crate::fixtures::*;

const STEPS: &str = "wildcards that take more than 20000000 steps";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| line(at) + "\n").collect()
}

fn load_types(types: &[impl AsRef<str>], bonds: &[[usize; 2]], nonbonded: &str) -> Result<System, Error> {
    let types: Vec<&str> = types.iter().map(AsRef::as_ref).collect();
    let positions = format!("{}\n\n{}", types.len(), "C 0.0 0.0 1.0\n".repeat(types.len()));
    load(&[psf(&types, bonds), positions, format!("* title\n*\nNONBONDED\n* 0.0 -0.1 1.0\n{nonbonded}END\n")])
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|kind| format!("T{kind}")).collect()
}

/// Loads a stream file that changes type ION between two runs of commands.
fn load_stream(before: &str, after: &str) -> Result<System, Error> {
    let change = "read para card\nNONBONDED\nION 0.0 -0.5 1.0\nEND\n";
    load_charmm(
        &chain_psf(),
        &[PARAMETERS, &format!("* title\n*\nread rtf card\nEND\n{before}{change}{after}return\n")],
    )
}

#[test]
fn a_word_may_have_256_bytes_and_a_comment_any_number() {
    let set = |length| format!("set a {} !{}\n", "x".repeat(length), "y".repeat(1000));
    load_stream(&set(256), "print @a @a\n").unwrap();
    assert_refused(load_stream(&set(257), ""), "line 5: molkern does not support words longer than 256 bytes");
    assert_refused(load_stream(&set(256), "set a -@a\n"), "line 10: molkern does not support words longer");
}

#[test]
fn the_outermost_of_many_conditions_counts() {
    let inner = "if 1 eq 2 then\nelse\n".repeat(5000);
    let nested = |outer| load_stream(&format!("if {outer} eq 1 then\n{inner}"), &"endif\n".repeat(5001));
    assert_well(lj(&nested("1").unwrap(), 5, 5), 0.5, 2.0);
    assert_well(lj(&nested("2").unwrap(), 5, 5), 0.16, 4.5);
    assert_refused(nested("@x"), "under an IF that depends on the calling script");
}

#[test]
fn many_jumps_leave_doubt_until_the_last_label() {
    let jumps = lines(5000, |at| format!("if @x eq 1 goto a{}", at / 2));
    let with_labels = |count| load_stream(&(jumps.clone() + &lines(count, |at| format!("label a{at}"))), "");
    assert_well(lj(&with_labels(2500).unwrap(), 5, 5), 0.5, 2.0);
    assert_refused(with_labels(2499), "under an IF that depends on the calling script");
    assert_well(lj(&load_stream(&format!("goto z\n{jumps}"), "label z\n").unwrap(), 5, 5), 0.16, 4.5);
}

#[test]
fn wildcards_may_not_take_endless_steps() {
    let any_pair = |count| format!("NBFIX\n{}", "X X -0.5 3.0\n".repeat(count));
    assert_well(lj(&load_types(&names(100), &[], &any_pair(2)).unwrap(), 0, 99), 0.5, 3.0);
    assert_refused(load_types(&names(300), &[], &any_pair(2000)), STEPS);
    assert_refused(load_types(&names(5000), &[], &any_pair(1)), &format!("line 6: molkern does not support {STEPS}"));
    assert_refused(load_types(&names(2000), &[], &"T* 0.0 -0.1 1.0\n".repeat(2000)), STEPS);
    assert_refused(load_types(&["A".repeat(100_000)], &[], &format!("A{} 0.0 -0.1 1.0\n", "%".repeat(255))), STEPS);
}

#[test]
fn lines_without_wildcards_have_no_limit() {
    let groups = lines(5000, |at| format!("G{at} A"));
    let pairs = lines(10_000, |at| format!("T{} T{} -0.5 {}", at / 100, at % 100, at / 100 + at % 100));
    let with_last = |last| load_types(&names(100), &[], &format!("EQUIVALENCE\n{groups}NBFIX\n{pairs}{last}"));
    assert_well(lj(&with_last("").unwrap(), 3, 99), 0.5, 102.0);
    assert_refused(with_last("T0 G4999 -0.5 1.0\n"), "EQUIVALENCE groups such as G4999");
}

#[test]
fn the_numbers_and_spellings_of_a_name_are_one_type() {
    let types: Vec<String> = (1..=5000).map(|number| number.to_string()).chain(["Ab".into(), "aB".into()]).collect();
    let masses = lines(5000, |at| format!("MASS {} AB 12.011", at + 1));
    let system = load_types(&types, &[], &format!("{masses}NBFIX\nAB AB -0.2 2.0\nAB AB -0.5 3.0\n")).unwrap();
    assert_well(lj(&system, 4999, 5001), 0.5, 3.0);
    assert_eq!(system.notices.iter().filter(|notice| notice.contains("AB with AB replace")).count(), 1);
}

#[test]
fn an_atom_may_have_1000_others_within_three_bonds() {
    // The first atom is the root of a tree three bonds deep.
    let tree = |atoms: usize| {
        let bonds: Vec<_> = (1..atoms).map(|atom| [(atom - 1) / 10 + 1, atom + 1]).collect();
        load_types(&vec!["A"; atoms], &bonds, "")
    };
    assert_eq!(tree(1001).unwrap().topology.exclusions().iter().filter(|pair| pair[0] == 0).count(), 1000);
    assert_refused(tree(1002), "line 7: molkern does not support more than 1000 atoms within 3 bonds of C of MOL 1");
}

#[test]
fn a_prmtop_may_have_long_lines_and_many_comments() {
    let prmtop = Prmtop::new();
    let unused =
        format!("%FLAG UNUSED\n%FORMAT(20a4)\n{}x\n{}%FLAG RADII", " ".repeat(100_000), "%COMMENT\n".repeat(10_000));
    let with = |from, to: &str| load(&[edit(&prmtop.text(), from, to), inpcrd(6, &[])]);
    assert_eq!(with("%FLAG RADII", &unused).unwrap().topology, prmtop.load().unwrap().topology);
    assert_refused(with("CD21", &"CD21".repeat(50_000)), "ATOM_NAME has 50005 values");
}
