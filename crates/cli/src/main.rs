//! The `molkern` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    molkern_cli::run(std::env::args_os()).into()
}
