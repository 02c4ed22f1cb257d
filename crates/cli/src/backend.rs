//! The options that choose where to compute.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::thread::{self, available_parallelism};

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use molkern::{Device, Error};

use crate::{console, usage};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Backend")]
pub struct Options {
    /// auto, cpu, cuda[:N] or hip[:N]; one asked for by name never falls back
    #[arg(long, value_name = "NAME", default_value = "auto")]
    backend: String,
    /// Which results have the same bits
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    #[command(flatten)]
    threads: Threads,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Threads {
    /// CPU threads [default: one per core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.threads.unwrap_or_else(|| available_parallelism().map_or(1, NonZero::get))
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Precision {
    /// The same bits on the same device and build
    #[default]
    Fast,
    /// The same bits on every backend, within one numerics version
    Exact,
}

impl Precision {
    pub fn name(self) -> &'static str {
        if self == Self::Exact { "exact" } else { "fast" }
    }

    /// Only `exact` results have one.
    pub fn numerics_version(self) -> Option<u32> {
        (self == Self::Exact).then_some(molkern::NUMERICS_VERSION)
    }
}

impl From<Precision> for molkern::Precision {
    fn from(precision: Precision) -> Self {
        if precision == Precision::Exact { Self::Exact } else { Self::Fast }
    }
}

/// An open device.
pub struct Backend {
    pub device: Device,
    /// `None` on a GPU.
    pub threads: Option<usize>,
    pub precision: Precision,
}

impl Options {
    /// Opens the device, and says which one `auto` chose.
    pub fn open(&self) -> Result<Backend> {
        let backend = self.open_quietly()?;
        if self.backend == "auto" {
            let hint = match backend.device.name() {
                "cpu" => "; `molkern devices` says why no GPU was used",
                name if name.starts_with("hip") => "; molkern is untried on AMD cards, so run `molkern validate` once",
                _ => "",
            };
            console::notice(format_args!("--backend auto chose {}{hint}", backend.device.name()));
        }
        Ok(backend)
    }

    /// Opens the device while `work` runs on another thread, since a GPU takes about as long to start as files to open.
    pub fn open_during<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<(Backend, T)> {
        thread::scope(|scope| {
            let worker = thread::Builder::new().spawn_scoped(scope, work)?;
            let backend = self.open();
            let outcome = worker.join().unwrap_or_else(|panic| resume_unwind(panic));
            Ok((backend?, outcome))
        })
    }

    /// They compute on the CPU, and decode frames on any backend.
    pub fn threads(&self) -> usize {
        self.threads.count()
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn open_quietly(&self) -> Result<Backend> {
        if self.backend.contains(',') {
            return Err(usage("--backend takes one device: this version cannot share a calculation between several"));
        }
        let (device, precision) = (Device::open(&self.backend).map_err(blame_options)?, self.precision);
        if device.name() != "cpu" {
            return Ok(Backend { device, threads: None, precision });
        }
        let threads = self.threads.count();
        Ok(Backend { device: Device::cpu_with_threads(threads)?, threads: Some(threads), precision })
    }
}

impl Backend {
    /// Its name, its hardware, and the arithmetic unless that is the default.
    pub fn describe(&self) -> String {
        let exact = self.precision.numerics_version().map(|version| format!("; exact, numerics version {version}"));
        format!("{} ({}){}", self.device.name(), self.device.description(), exact.unwrap_or_default())
    }
}

/// Counts a value that the library refuses as wrong usage. It is for calls whose arguments come from options.
pub fn blame_options(error: Error) -> anyhow::Error {
    if matches!(error, Error::Invalid { .. }) { usage(error) } else { error.into() }
}
