//! The commands, options, words, JSON keys and CSV columns that users' scripts depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use clap::{Arg, Command};
use serde_json::Value;

use crate::sandbox::{ON_FILES, Sandbox};

const HEADING: &str = "\
# The interface of the molkern program. A release may add to it, but may change or remove only hidden options.
# `MOLKERN_UPDATE_API=1 cargo test -p molkern-cli --test program` rewrites it.
";

/// Between them, these give every key. `shells` has a peak and a minimum.
const RUNS: [(&str, &[&str]); 8] = [
    ("energy", &["amber near --virial", "amber near --group all", "amber near --group all --per-residue"]),
    ("alchemy", &["amber near --vanish 'index 0' --lambda 0.5 --foreign-lambdas 1 --virial"]),
    ("neighbors", &["near --cutoff 5"]),
    ("rdf", &["shells --r-max 6", "shells --b all --b all --bins 1"]),
    ("surface", &["amber near --color potential --size 8 -o out.png"]),
    ("potential", &["amber near"]),
    ("devices", &[""]),
    ("bench", &["amber near --seconds 0"]),
];

fn options(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|option| option.get_id() != "help")
}

fn commands() -> Vec<Command> {
    let mut program = molkern_cli::command();
    program.build();
    program.get_subcommands().filter(|command| command.get_name() != "help").cloned().collect()
}

fn default_of(option: &Arg) -> Option<String> {
    let default = option.get_default_values().first().filter(|_| option.get_action().takes_values());
    default.map(|default| default.to_string_lossy().into())
}

/// A line for the option, and one for each other name and each word that it takes.
fn describe(option: &Arg) -> Vec<String> {
    let name = option.get_long().map_or_else(|| option.to_string(), |long| format!("--{long}"));
    let notes = [
        matches!(option.get_action(), clap::ArgAction::Append).then(|| "repeatable".into()),
        option.is_required_set().then(|| "required".into()),
        default_of(option).map(|default| format!("default {default}")),
        option.is_hide_set().then(|| "hidden".into()),
    ];
    let mut lines = vec![[Some(option.to_string())].into_iter().chain(notes).flatten().collect::<Vec<_>>().join(", ")];
    lines.extend(option.get_short().map(|short| format!("{name} alias -{short}")));
    lines.extend(option.get_all_aliases().into_iter().flatten().map(|alias| format!("{name} alias --{alias}")));
    for word in option.get_possible_values() {
        lines.extend(word.get_name_and_aliases().map(|word| format!("{name} takes {word}")));
    }
    lines
}

fn add_keys(path: &str, value: &Value, keys: &mut BTreeSet<String>) {
    match value {
        Value::Object(object) => object.iter().for_each(|(key, value)| {
            keys.insert(format!("{path}.{key}"));
            add_keys(&format!("{path}.{key}"), value, keys);
        }),
        Value::Array(items) => items.iter().for_each(|item| add_keys(&format!("{path}[]"), item, keys)),
        _ => {}
    }
}

/// Compares these lines with those of the listing that `is_own` picks.
#[track_caller]
fn assert_listed(found: BTreeSet<String>, is_own: impl Fn(&str) -> bool) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../api/cli.txt");
    let text = fs::read_to_string(&path).unwrap();
    let lines = text.lines().filter(|line| !line.starts_with('#')).map(String::from);
    let (listed, others): (BTreeSet<_>, BTreeSet<_>) = lines.partition(|line| is_own(line));
    if env::var("MOLKERN_UPDATE_API").is_ok_and(|value| value == "1") {
        return fs::write(path, found.union(&others).fold(HEADING.to_owned(), |text, line| text + line + "\n"))
            .unwrap();
    }
    let (gone, new) = (&listed - &found, &found - &listed);
    assert!(
        gone.is_empty() && new.is_empty(),
        "gone: {gone:#?}\nnew: {new:#?}\nMOLKERN_UPDATE_API=1 rewrites api/cli.txt"
    );
}

/// Checks the keys and columns of all of a command's results, each as JSON and as CSV.
///
/// `demo` and `validate` are slow, so their own tests call it with a result that they have already.
#[track_caller]
pub fn assert_results_listed(command: &str, results: impl IntoIterator<Item = (Value, String)>) {
    let (start, mut found) = (format!("{command} gives "), BTreeSet::new());
    for (json, csv) in results {
        add_keys(&format!("{start}json "), &json, &mut found);
        found.insert(format!("{start}csv {}", csv.lines().next().unwrap()));
    }
    assert_listed(found, |line| line.starts_with(&start));
}

#[test]
fn the_options_are_those_listed() {
    let mut found = BTreeSet::new();
    for command in commands() {
        found.extend(options(&command).flat_map(describe).map(|line| format!("{} {line}", command.get_name())));
    }
    assert_listed(found, |line| line.split(' ').nth(1) != Some("gives"));
}

#[test]
fn the_results_are_those_listed() {
    let sandbox = Sandbox::new();
    let corners = (0..216).map(|n| format!("C {} {} {}\n", 3 * (n % 6), 3 * (n / 6 % 6), 3 * (n / 36)));
    sandbox.write("shells", format!("216\nLattice=\"18 0 0 0 18 0 0 0 18\"\n{}", corners.collect::<String>()));
    for (command, runs) in RUNS {
        let run = |run| (sandbox.json(&format!("{command} {run} --backend cpu -o out.csv")), sandbox.read("out.csv"));
        assert_results_listed(command, runs.iter().map(run));
    }
}

#[test]
fn options_are_explained_and_alike_in_all_commands() {
    /// Leaving one of these out means doing without it.
    const WITHOUT_DEFAULT: &str = "appear vanish foreign-lambdas group origin radius reaction-field bin-width";
    let mut forms = BTreeMap::new();
    for command in commands() {
        for option in options(&command).filter(|option| !option.is_hide_set()) {
            let (name, help) = (format!("{} {option}", command.get_name()), option.get_help().map(ToString::to_string));
            let help = help.unwrap_or_else(|| panic!("{name} has no help"));
            let Some(long) = option.get_long() else { continue };
            let may_lack_default = !option.get_action().takes_values()
                || option.is_required_set()
                || name.contains("<FILE")
                || WITHOUT_DEFAULT.split(' ').any(|known| known == long);
            assert!(may_lack_default || default_of(option).is_some() || help.contains("[default: "), "{name}");
            let form = option.to_string().replace(",...", "");
            assert_eq!(*forms.entry(long.to_owned()).or_insert_with(|| form.clone()), form);
        }
    }
}

#[test]
fn commands_on_files_share_their_keys_and_list_their_formats() {
    let sandbox = Sandbox::new();
    for (line, extensions) in ON_FILES {
        let report =
            sandbox.json(&format!("{line} --cell 30,30,30 --frames :1 --threads 2 --precision EXACT --backend CPU"));
        assert_eq!([&report["atoms"], &report["frame_count"], &report["settings"]["threads"]], [2, 1, 2], "{line}");
        assert_eq!(
            [&report["backend"], &report["settings"]["precision"], &report["settings"]["frames"]],
            ["cpu", "exact", ":1:1"]
        );
        assert_eq!(report["settings"]["cell"][2][2], 30.0, "{line}");
        let (help, _) = sandbox.succeed(&format!("{line} --help"));
        let outputs = help.split_once("Outputs, by the extension of -o:").unwrap().1.split("\n\n").next().unwrap();
        assert!(extensions.split(' ').all(|extension| outputs.contains(&format!(" .{extension} "))), "{line}");
    }
}
