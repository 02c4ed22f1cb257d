//! The part of CHARMM's command language that parameter, topology and stream files use.

use std::collections::{BTreeMap, HashMap};

use crate::error::{Error, Result};
use crate::fields::{self, is_integer, real};
use crate::source::Source;

/// The keywords that open a section of a parameter file.
pub const SECTIONS: &[&str] = &[
    "ATOM", "BOND", "ANGL", "THET", "DIHE", "PHI", "IMPR", "IMPH", "CMAP", "NONB", "NBON", "NBFI", "HBON", "NBTH",
    "THOL", "EQUI",
];

/// Each use of a variable copies its value, so a long one would multiply the size of the file.
const MAX_WORD_BYTES: usize = 256;

/// One statement in upper case, without its comments and with its continued lines joined.
pub struct Statement<'a> {
    pub source: &'a Source,
    /// The first line.
    pub line: &'a str,
    /// At least one word.
    pub words: Vec<String>,
    /// Whether it runs only under a condition that the file alone does not settle.
    pub in_doubt: bool,
}

impl Statement<'_> {
    pub fn keyword(&self) -> &str {
        abbreviate(&self.words[0])
    }

    pub fn word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", String::as_str)
    }

    pub fn place(&self) -> String {
        self.source.place(self.line)
    }

    pub fn malformed(&self, reason: impl std::fmt::Display) -> Error {
        self.source.malformed_at(self.line, reason)
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.source.unsupported_at(self.line, what)
    }

    pub fn notice(&self, text: impl std::fmt::Display) -> String {
        self.source.notice_at(self.line, text)
    }

    /// Fails if CHARMM might have skipped the statement.
    pub fn check_certain(&self) -> Result<()> {
        if !self.in_doubt {
            return Ok(());
        }
        Err(self.unsupported("parameters under an IF that depends on the calling script: remove the condition"))
    }

    /// The block that this starts without a READ: in a plain file, or in files that were joined for NAMD.
    ///
    /// Among commands or remarks, only a keyword alone on its line or one of the two that matter counts.
    fn opens(&self, among_commands: bool) -> Option<Block> {
        let is_version = self.words.len() <= 2 && self.words.iter().all(|word| is_integer(word));
        match self.keyword() {
            "NONB" | "NBFI" => Some(Block::Parameters),
            "MASS" if is_integer(self.word(1)) => Some(Block::Topology),
            _ if among_commands && self.words.len() > 1 => None,
            "RESI" | "PRES" | "DECL" => Some(Block::Topology),
            _ if is_version && !among_commands => Some(Block::Topology),
            keyword => SECTIONS.contains(&keyword).then_some(Block::Parameters),
        }
    }
}

/// CHARMM reads only the first four letters of a keyword.
pub fn abbreviate(word: &str) -> &str {
    fields::columns(word, 0..4)
}

/// The kind of data between `read` and `END`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Block {
    Topology,
    Parameters,
}

fn statements(source: &Source) -> impl Iterator<Item = Statement<'_>> {
    let mut lines = source.text.lines().filter_map(|line| {
        let code = line.split('!').next().unwrap_or_default();
        let words: Vec<String> = code.split_whitespace().map(str::to_ascii_uppercase).collect();
        // A star starts a title, unless it is a wildcard before parameters.
        let is_number = |word: &String| real(word).is_some();
        let fields = &words[..words.len() - usize::from(words.last()? == "-")];
        let is_title = words[0].starts_with('*') && !(fields.len() >= 4 && fields[2..].iter().all(is_number));
        (!is_title).then_some((line, words))
    });
    std::iter::from_fn(move || {
        let (line, mut words) = lines.next()?;
        while words.len() > 1 && words.pop_if(|word| word == "-").is_some() {
            words.extend(lines.next().into_iter().flat_map(|(_, more)| more));
        }
        Some(Statement { source, line, words, in_doubt: false })
    })
}

/// Whether the file starts as a parameter, topology or stream file does.
pub fn starts(source: &Source) -> bool {
    let is_data = |s: &Statement| match s.keyword() {
        "MASS" => is_integer(s.word(1)),
        "READ" => matches!(abbreviate(s.word(1)), "RTF" | "PARA"),
        "RESI" | "PRES" => real(s.word(2)).is_some(),
        "NONB" | "NBON" => true,
        "STRE" => s.word(0) == "STREAM" && s.words.len() == 2,
        keyword => SECTIONS.contains(&keyword) && s.words.len() == 1,
    };
    let is_pdb_record = |s: &Statement| {
        s.keyword() == "HETA" || matches!(s.word(0), "CRYST1" | "MODEL") || (s.keyword() == "ATOM" && s.words.len() > 5)
    };
    // A PDB file ends the search at its cell, its first model or its first atom.
    statements(source).take(1000).take_while(|s| !is_pdb_record(s)).any(|s| is_data(&s))
}

/// Runs a file, and passes each statement of its topology and parameter blocks to `visit`, each END included.
pub fn run<'a>(
    source: &'a Source,
    notices: &mut Vec<String>,
    mut visit: impl FnMut(Block, Statement<'a>) -> Result<()>,
) -> Result<()> {
    let mut script = Script::default();
    let mut block = None;
    let (mut is_stream, mut has_ended) = (false, false);
    for mut statement in statements(source) {
        script.substitute(&mut statement.words);
        if statement.words.iter().any(|word| word.len() > MAX_WORD_BYTES) {
            return Err(statement.unsupported(format!("words longer than {MAX_WORD_BYTES} bytes outside comments")));
        }
        if block.is_none() {
            block = statement.opens(is_stream || has_ended);
            if block.is_some() && has_ended {
                notices.push(
                    statement.notice("this follows END with no READ before it: CHARMM would skip it, but it is read"),
                );
            }
        }
        let Some(kind) = block else {
            block = script.command(&statement, notices)?;
            is_stream |= block.is_some();
            if script.has_returned {
                return Ok(());
            }
            continue;
        };
        if statement.words[0] == "END" {
            (block, has_ended) = (None, true);
        }
        if script.runs() != Some(false) {
            visit(kind, Statement { in_doubt: script.runs().is_none(), ..statement })?;
        }
    }
    if block.is_some() {
        return Err(source.malformed("the file is cut short: it has no closing END (if it is whole, add that line)"));
    }
    if !script.branches.is_empty() {
        return Err(source.malformed("the file is cut short: an IF has no ENDIF"));
    }
    if is_stream || !has_ended {
        notices.push(source.notice("the stream file does not end with RETURN: check that it is not cut short"));
    }
    Ok(())
}

/// A condition, or `None` where it depends on something outside the file.
type Truth = Option<bool>;

fn both(one: Truth, other: Truth) -> Truth {
    if one == Some(false) || other == Some(false) { Some(false) } else { one.and(other) }
}

#[derive(Default)]
struct Script {
    variables: HashMap<String, String>,
    /// For each open IF block, whether the blocks around it run, and its own condition.
    branches: Vec<(Truth, Truth)>,
    /// The label of each pending GOTO, and whether the lines before it run. A RETURN in doubt has an empty label.
    ///
    /// Either all are in doubt or there is only one: a certain jump follows no other, and skips any that follow it.
    jumps: BTreeMap<String, Truth>,
    has_returned: bool,
}

impl Script {
    fn branch_runs(&self) -> Truth {
        self.branches.last().map_or(Some(true), |&(outer, own)| both(outer, own))
    }

    /// Whether the current line runs.
    fn runs(&self) -> Truth {
        both(self.branch_runs(), self.jumps.values().next().copied().unwrap_or(Some(true)))
    }

    fn substitute(&self, words: &mut [String]) {
        for word in words {
            let (sign, rest) = word.split_at(usize::from(word.starts_with('-')));
            let name = rest.trim_matches('"').strip_prefix('@').map(|name| name.trim_matches(['{', '}']));
            if let Some(value) = name.and_then(|name| self.variables.get(name)) {
                *word = format!("{sign}{value}");
            }
        }
    }

    /// Carries out a command, and returns the block that it opens.
    fn command(&mut self, statement: &Statement, notices: &mut Vec<String>) -> Result<Option<Block>> {
        let mut words: Vec<&str> = statement.words.iter().map(String::as_str).collect();
        let mut condition = Some(true);
        let mut first = 0;
        while let ["IF", left, operator, right, ..] = words[first..] {
            condition = both(condition, compare(left, operator, right));
            first += 4;
        }
        words.drain(..first);
        if first > 0 && words == ["THEN"] {
            self.branches.push((self.branch_runs(), condition));
            return Ok(None);
        }
        // An assignment may be written with or without blanks around its sign.
        let words: Vec<&str> =
            words.iter().flat_map(|word| word.split('=')).filter(|&word| word != "THEN" && !word.is_empty()).collect();
        let runs = both(self.runs(), condition);
        let word = |index: usize| words.get(index).copied().unwrap_or_default();
        let unmatched = || statement.malformed(format!("{} has no IF", word(0)));
        match (abbreviate(word(0)), abbreviate(word(1))) {
            ("ELSE", _) => {
                let (_, branch) = self.branches.last_mut().ok_or_else(unmatched)?;
                *branch = branch.map(|holds| !holds);
            }
            ("ENDI", _) => drop(self.branches.pop().ok_or_else(unmatched)?),
            ("LABE", _) => drop(self.jumps.remove(word(1))),
            ("READ", kind @ ("RTF" | "PARA")) => {
                let elsewhere = words.contains(&"NAME") || words.windows(2).any(|w| w[0] == "UNIT" && w[1] != "5");
                if elsewhere {
                    notices.push(statement.notice("the file that this line reads is not opened: give it as an input"));
                } else if condition != Some(true) {
                    return Err(statement.unsupported("READ in a one-line IF"));
                } else {
                    return Ok(Some(if kind == "RTF" { Block::Topology } else { Block::Parameters }));
                }
            }
            _ if runs == Some(false) => {}
            ("SET", _) if runs.is_some() => drop(self.variables.insert(word(1).to_owned(), word(2).to_owned())),
            ("SET" | "CALC" | "INCR" | "DECR", _) => drop(self.variables.remove(word(1))),
            ("GOTO", _) => drop(self.jumps.insert(word(1).to_owned(), runs.map(|jumps| !jumps))),
            ("RETU" | "STOP", _) if runs.is_some() || (condition.is_some() && self.branches.is_empty()) => {
                self.has_returned = self.jumps.keys().all(String::is_empty);
            }
            ("RETU" | "STOP", _) => drop(self.jumps.insert(String::new(), None)),
            ("STRE", _) => {
                notices.push(statement.notice("the file that this line streams is not opened: give it as an input"));
            }
            _ => {}
        }
        Ok(None)
    }
}

fn compare(left: &str, operator: &str, right: &str) -> Truth {
    let [left, right] = [left, right].map(|word| word.trim_matches('"'));
    if left.contains(['@', '?']) || right.contains(['@', '?']) {
        return None;
    }
    let order = match (real(left), real(right)) {
        (Some(left), Some(right)) => left.partial_cmp(&right)?,
        // A bare word on the left may be the name of a variable.
        (None, Some(_)) => return None,
        _ => left.cmp(right),
    };
    match operator.trim_matches('.') {
        "EQ" => Some(order.is_eq()),
        "NE" => Some(order.is_ne()),
        "GT" => Some(order.is_gt()),
        "GE" => Some(order.is_ge()),
        "LT" => Some(order.is_lt()),
        "LE" => Some(order.is_le()),
        _ => None,
    }
}
