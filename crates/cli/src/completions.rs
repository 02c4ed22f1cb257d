//! `molkern completions`.

use std::io::Write;

use anyhow::Result;
use clap_complete::Shell;

use crate::console;

const EXAMPLES: &str = "\
Examples:
  molkern completions bash > ~/.local/share/bash-completion/completions/molkern
  molkern completions zsh > ~/.zfunc/_molkern
  molkern completions fish > ~/.config/fish/completions/molkern.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(options: &Options) -> Result<()> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut crate::command(), "molkern", &mut script);
    console::print_with(|stdout| stdout.write_all(&script))
}
