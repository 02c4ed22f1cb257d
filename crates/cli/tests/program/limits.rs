//! Options that ask for too much, or for no number at all.

use crate::sandbox::{ON_FILES, Sandbox};

/// The names of values that are not made of numbers.
const NOT_NUMERIC: [&str; 7] = ["SELECTION", "NAME,...", "ATOMS=R", "SCHEME", "COLOR", "AXES", "LETTERS"];
/// The options for which zero, a negative number or infinity has a meaning.
const TAKE_ZERO: &str =
    "skin padding r-min lambda foreign-lambdas electrostatic-start soft-core seconds frames origin rotate";
const TAKE_NEGATIVE: &str = "frames origin rotate color-range";
const TAKE_INFINITY: &str = "cutoff gaussian-cutoff reaction-field";

/// It goes through the parser alone, since there are some four hundred cases.
#[test]
fn every_numeric_option_refuses_what_has_no_meaning_by_name() {
    let mut tried = 0;
    for command in molkern_cli::command().get_subcommands() {
        for option in command.get_arguments().filter(|option| option.get_action().takes_values()) {
            let (Some(name), Some([value_name, ..])) = (option.get_long(), option.get_value_names()) else { continue };
            if option.is_hide_set() || value_name.starts_with("FILE") || NOT_NUMERIC.contains(&value_name.as_str()) {
                continue;
            }
            let is_triple = ["x,y,z", "nx,ny,nz", "a,b,c", "na,nb,nc"].iter().any(|form| value_name.contains(form));
            let is_open = command.get_name() != "neighbors";
            for (value, takers) in [
                ("0", TAKE_ZERO),
                ("-1", TAKE_NEGATIVE),
                ("nan", ""),
                ("inf", if is_open { TAKE_INFINITY } else { "" }),
                ("-inf", ""),
            ] {
                let value = if is_triple { [value; 3].join(",") } else { value.into() };
                let outcome = command.clone().try_get_matches_from(["molkern", &format!("--{name}"), &value]);
                let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
                let is_refused = message.contains(&format!("invalid value '{value}' for '--{name} "));
                assert_eq!(is_refused, !takers.split(' ').any(|taker| taker == name), "--{name} {value}: {message}");
                tried += 1;
            }
        }
    }
    assert!(tried > 400, "{tried}");
}

#[test]
fn too_much_is_wrong_usage() {
    let sandbox = Sandbox::new();
    let groups = |count| format!("energy amber near {}", "--group all ".repeat(count));
    for (line, words) in [
        ("rdf near --threads 1025", "from 1 to 1024"),
        ("rdf near --bins 4000001", "4000000"),
        (
            "rdf near --bins 400001 --b all --b all --b all --b all --b all --b all --b all --b all --b all --b all",
            "4,000,000 bins",
        ),
        (&format!("rdf near {}", "--b all ".repeat(1025)), "1,025 RDFs"),
        (&groups(1025), "1,025 groups"),
        (&(groups(501) + "-o map.svg"), "heat map of 501 × 501"),
        ("energy amber near --cutoff 1e300", "far too large"),
        ("energy amber near --cell 30,30,30 --alpha 0.3 --grid 2048,2048,2048", "1073741824"),
        ("potential amber near --cell 30,30,30 --spacing 0.01", "1073741824"),
        ("surface near --size 8193", "8192"),
        ("bench --atoms 51M", "50000000"),
    ] {
        sandbox.fail(line, 2, &[words]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn what_cannot_fit_in_memory_is_refused_before_it_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("many", format!("100\n\n{}", "H 0 0 0\n".repeat(100)));
    for (line, word) in [
        ("potential amber near --cell 30,30,30 --spacing 0.03", "--spacing"),
        ("potential amber near --cell 30,30,30 --grid 1000,1000,1000 --origin 0,0,0", "--spacing"),
        ("neighbors many --cell 30,30,30 --cutoff 3000", "within the cutoff"),
        ("demo --atoms 50M", "--atoms"),
        ("bench --atoms 50M", "--atoms"),
        ("bench --atoms 200k --cutoff 55", "the neighbour list"),
    ] {
        let mut command = sandbox.after("ulimit -v 2000000", &format!("{line} --backend cpu --threads 1"));
        sandbox.fail_as(&mut command, 1, &["out of memory", word]);
    }
}

#[test]
fn extensions_may_be_in_upper_case() {
    let sandbox = Sandbox::new();
    for (line, extensions) in ON_FILES {
        let names = |extension: &str| [format!("lower.{extension}"), format!("upper.{}", extension.to_uppercase())];
        let names: Vec<_> = extensions.split(' ').map(names).collect();
        sandbox.succeed(&format!("{line} -o {}", names.concat().join(" -o ")));
        names
            .iter()
            .for_each(|[lower, upper]| assert!(sandbox.bytes(lower) == sandbox.bytes(upper), "{line}: {upper}"));
    }
    sandbox.succeed("energy amber near --group all --forces F.NPY --per-atom A.NPY --averages M.CSV --time-plot T.SVG");
    assert!(sandbox.bytes("F.NPY").starts_with(b"\x93NUMPY") && sandbox.read("T.SVG").starts_with("<svg"));
}
