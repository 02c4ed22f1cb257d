//! The options that choose where to compute.

use std::num::NonZero;
use std::thread::available_parallelism;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use molkern::{Device, Error};

use crate::{console, usage};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Backend")]
pub struct Options {
    /// auto, cpu, cuda or cuda:N; one asked for by name never falls back
    #[arg(long, value_name = "NAME", default_value = "auto")]
    backend: String,
    /// The arithmetic
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// CPU threads [default: one per core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Precision {
    #[default]
    Fast,
    #[value(hide = true)]
    Exact,
}

/// An open device.
pub struct Backend {
    pub device: Device,
    /// `None` on a GPU.
    pub threads: Option<usize>,
}

impl Options {
    /// Opens the device, and says which one `auto` chose.
    pub fn open(&self) -> Result<Backend> {
        let backend = self.open_quietly()?;
        if self.backend == "auto" {
            let hint = if backend.threads.is_some() { "; `molkern devices` says why no GPU was used" } else { "" };
            console::notice(format_args!("--backend auto chose {}{hint}", backend.device.name()));
        }
        Ok(backend)
    }

    pub fn open_quietly(&self) -> Result<Backend> {
        if self.precision == Precision::Exact {
            return Err(usage("--precision exact is not available in this version; use --precision fast"));
        }
        if self.backend.contains(',') {
            return Err(usage("--backend takes one device: this version cannot share a calculation between several"));
        }
        let device = Device::open(&self.backend).map_err(blame_options)?;
        if device.name() != "cpu" {
            return Ok(Backend { device, threads: None });
        }
        let threads = self.threads.unwrap_or_else(|| available_parallelism().map_or(1, NonZero::get));
        Ok(Backend { device: Device::cpu_with_threads(threads)?, threads: Some(threads) })
    }
}

impl Backend {
    /// Its name and its hardware.
    pub fn describe(&self) -> String {
        format!("{} ({})", self.device.name(), self.device.description())
    }
}

/// Counts a value that the library refuses as wrong usage. It is for calls whose arguments come from options.
pub fn blame_options(error: Error) -> anyhow::Error {
    if matches!(error, Error::Invalid { .. }) { usage(error) } else { error.into() }
}
