//! Standard output and standard error, without the panic of `println!` on a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

use anyhow::{Context, Result};

use crate::failure::Failure;
use crate::{plain, team};

pub fn print(text: &str) -> Result<()> {
    print_with(|stdout| stdout.write_all(plain::lines(text).as_bytes()))
}

/// Prints the help or the version, with clap's colours on a terminal.
pub fn print_help(help: &clap::Error) -> Result<()> {
    print_with(|_| help.print())
}

/// Prints a result. A reader that has left, as `head` does, is no failure.
pub fn print_with(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Every rank finds the same notices, so only the leader gives them.
pub fn notice(message: impl Display) {
    if team::is_leader() {
        // If standard error fails, there is nowhere left to say so.
        let _ = writeln!(io::stderr(), "note: {}", plain::lines(&message.to_string()));
    }
}

/// It is written in one piece, since other ranks may be writing too.
pub fn error(failure: &Failure) {
    let _ = io::stderr().write_all(plain::lines(&format!("error: {failure}\n")).as_bytes());
}

/// Writes `1 atom` or `1,516 atoms`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(count), if count == 1 { "" } else { "s" })
}

/// Writes 23558 as 23,558.
pub fn with_commas(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

/// Keeps this many characters, and marks that there were more.
pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
