//! The commands of stream files.

use molkern_io::{Error, System};

use crate::fixtures::*;

const FIX: &str = "read para card flex append\n* title\n*\nNBFIX\nA ION -0.5 3.0\nEND\n";

fn load_stream(stream: &str) -> Result<System, Error> {
    load_charmm(&chain_psf(), &[PARAMETERS, &format!("* title\n*\n{stream}")])
}

#[test]
fn a_stream_adds_each_of_its_blocks() {
    let stream = format!(
        "set nat ?NATC\nset app\nif \"@NAT\" ne \"?NATC\" if @nat ne 0 set app append\nread rtf card @app\n* title\n*\n\
         36 1\nMASS -1 ION 35.45\nRESI ION 0.0\nATOM ION ION 0.0\nBOND\nEND\nbomlev -1\n{FIX}set depth = 0.75\n\
         read param card append\nNBFIX\nB ION -@depth 2.0\nend\nreturn\n"
    );
    let system = load_stream(&stream).unwrap();
    assert_well(lj(&system, 0, 5), 0.5, 3.0);
    assert_well(lj(&system, 3, 5), 0.75, 2.0);
    assert_eq!(system.notices, [""; 0]);
}

#[test]
fn conditions_that_the_file_settles_are_followed() {
    let scripts = [
        (format!("set on 1\nif @on eq 1 then\n{FIX}endif\n"), true),
        (format!("set on 1\nset on=0\nif @on eq 1 then\n{FIX}endif\n"), false),
        (format!("set on 0\nif @on .gt. 0 then\n{FIX}endif\n"), false),
        (format!("set on no\nif @on eq yes then\nelse\n{FIX}endif\n"), true),
        (format!("goto skip\n{FIX}label skip\n"), false),
        (format!("if @outside eq 1 goto skip\nlabel skip\n{FIX}"), true),
        (format!("read rtf card\nEND\nreturn\n{FIX}"), false),
    ];
    for (script, is_fixed) in scripts {
        let (epsilon, r_min) = if is_fixed { (0.5, 3.0) } else { (0.08, 4.25) };
        assert_well(lj(&load_stream(&(script + "return\n")).unwrap(), 0, 5), epsilon, r_min);
    }
}

#[test]
fn a_condition_from_outside_is_refused_only_if_it_matters() {
    for (before, after) in
        [("if @outside eq 1 then", "endif"), ("if ?natc eq 0 return", ""), ("if @a lt 1 goto x", "label x")]
    {
        let script = format!("{before}\n{FIX}{after}\nreturn\n");
        assert_refused(load_stream(&script), "depends on the calling script");
        assert_well(lj(&load_stream(&edit(&script, "A ION", "A UNUSED")).unwrap(), 0, 5), 0.08, 4.25);
    }
}

#[test]
fn whatever_is_left_unread_gets_a_notice() {
    assert_notice(&load_stream(&format!("{FIX}stream ions.str\nreturn\n")).unwrap(), "streams is not opened");
    assert_notice(&load_stream("read para card name ions.prm\nreturn\n").unwrap(), "reads is not opened");
    assert_notice(&load_stream(FIX).unwrap(), "does not end with RETURN");
}

#[test]
fn a_missing_parameter_names_the_files_that_were_left_unread() {
    assert_refused(load_charmm(&chain_psf(), &["* title\n*\nstream ions.str\nreturn\n"]), "streams is not opened");
}

#[test]
fn files_that_were_joined_or_lost_their_read_lines_are_read_to_the_end() {
    let joined = format!(
        "* topology\n*\n36 1\nRESI ION 0.0\nEND\n{PARAMETERS}NBFIX\nA ION -0.5 3.0\nEND\nBond lengths are old\n"
    );
    let system = load_charmm(&chain_psf(), &[&joined]).unwrap();
    assert_well(lj(&system, 0, 5), 0.5, 3.0);
    assert_notice(&system, "follows END");
}

#[test]
fn unbalanced_blocks_are_errors() {
    assert_refused(load_stream(&edit(FIX, "END\n", "")), "no closing END");
    assert_refused(load_stream(&format!("if 1 eq 1 then\n{FIX}")), "an IF has no ENDIF");
    assert_refused(load_stream(&format!("{FIX}endif\n")), "ENDIF has no IF");
}
