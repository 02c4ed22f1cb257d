//! The options that choose where to compute.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::thread::{self, ScopedJoinHandle, available_parallelism};

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use clap::builder::{StringValueParser, TypedValueParser};
use molkern::{Device, Error};
use serde::{Deserialize, Serialize};

use crate::stream::Readers;
use crate::{console, parse, team, usage};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Backend")]
pub struct Options {
    /// auto, cpu, cuda[:N] or hip[:N]; one asked for by name never falls back. Several, with commas between them, share the work
    #[arg(long, value_name = "NAME,...", default_value = "auto", value_parser = name(), hide_possible_values = true)]
    backend: String,
    /// Which results have the same bits
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    #[command(flatten)]
    threads: Threads,
}

/// The library says which names there are, so this takes any.
pub fn name() -> impl TypedValueParser<Value = String> {
    parse::with_words(StringValueParser::new().map(|name| name.to_ascii_lowercase()), ["auto", "cpu", "cuda", "hip"])
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Threads {
    /// CPU threads [default: one per core, which MPI ranks divide between them]
    #[arg(long, value_name = "N", value_parser = parse::count_within(1..=1024))]
    threads: Option<usize>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.threads
            .unwrap_or_else(|| (available_parallelism().map_or(1, NonZero::get) / team::place().sharing_cores).max(1))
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

/// The open devices.
pub struct Backend {
    /// This process's, in the order given. There is at least one.
    pub devices: Vec<Device>,
    /// Those of all ranks, in order. Only the leader knows them.
    pub roster: Vec<Member>,
    pub threads: usize,
    pub precision: Precision,
}

/// One device of one rank.
#[derive(Serialize, Deserialize)]
pub struct Member {
    pub rank: usize,
    /// `None` without MPI.
    pub host: Option<String>,
    pub backend: String,
    pub device: String,
}

impl Options {
    /// Opens the devices, and says which one `auto` chose. Every rank calls it.
    pub fn open(&self) -> Result<Backend> {
        self.start_pool()?;
        self.open_devices()
    }

    fn open_devices(&self) -> Result<Backend> {
        let backend = self.open_quietly()?;
        if self.backend == "auto" {
            let hint = match backend.device().name() {
                "cpu" => "; `molkern devices` says why no GPU was used",
                name if name.starts_with("hip") => "; molkern is untried on AMD cards, so run `molkern validate` once",
                _ => "",
            };
            console::notice(format_args!("--backend auto chose {}{hint}", backend.names()));
        }
        Ok(backend)
    }

    /// For a command that has nothing to share.
    pub fn open_one(&self) -> Result<Backend> {
        if self.is_list() {
            return Err(usage(
                "--backend takes one device here, since this command has nothing to share between several",
            ));
        }
        self.open()
    }

    /// Opens the devices while `work` runs on another thread, since a GPU takes about as long to start as files to open.
    pub fn open_during<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<(Backend, T)> {
        self.start_pool()?;
        thread::scope(|scope| {
            let worker = thread::Builder::new().spawn_scoped(scope, work)?;
            let backend = self.open_devices();
            let outcome = join(worker);
            Ok((backend?, outcome))
        })
    }

    /// Sizes the pool in which selections, pictures, shared decoding and a GPU's copies work.
    fn start_pool(&self) -> Result<()> {
        let started = rayon::ThreadPoolBuilder::new().num_threads(self.threads()).build_global();
        started.map_err(|error| anyhow!("cannot start {} threads: {error}; --threads asks for fewer", self.threads()))
    }

    /// They compute on the CPU, and decode frames on any backend.
    fn threads(&self) -> usize {
        self.threads.count()
    }

    pub fn readers(&self) -> Readers {
        Readers { threads: self.threads(), is_shared: self.is_list() || team::count() > 1 }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    fn is_list(&self) -> bool {
        self.backend.contains(',')
    }

    pub fn open_quietly(&self) -> Result<Backend> {
        let (names, place): (Vec<_>, _) = (self.backend.split(',').map(str::trim).collect(), team::place());
        if self.is_list() && names.contains(&"auto") {
            return Err(usage("--backend auto chooses one device, and cannot be part of a list"));
        }
        let threads_each = (self.threads() / names.iter().filter(|&&name| name == "cpu").count().max(1)).max(1);
        let devices = on_each(&names, |&name| {
            let device = if place.count > 1 { Device::open_in_turn(name, place.on_host) } else { Device::open(name) };
            let device = device.map_err(blame_options)?;
            Ok(if device.name() == "cpu" { Device::cpu_with_threads(threads_each)? } else { device })
        })?;
        let member = |device: &Device| Member {
            rank: place.rank,
            host: team::host(),
            backend: device.name().into(),
            device: device.description(),
        };
        let roster = team::gather(&devices.iter().map(member).collect::<Vec<_>>())?.into_iter().flatten().collect();
        Ok(Backend { devices, roster, threads: self.threads(), precision: self.precision })
    }
}

impl Backend {
    /// The first of this process.
    pub fn device(&self) -> &Device {
        &self.devices[0]
    }

    /// Makes something for each device of this process, side by side, since plans take a while to compile.
    pub fn on_each<'a, T: Send>(&'a self, make: impl Fn(&'a Device) -> Result<T> + Sync) -> Result<Vec<T>> {
        on_each(&self.devices, make)
    }

    /// The devices of all ranks, each kind once, with commas between them.
    pub fn names(&self) -> String {
        self.distinct(|member| member.backend.clone(), ",", false)
    }

    pub fn hardware(&self) -> String {
        self.distinct(|member| member.device.clone(), "; ", false)
    }

    /// The devices' names and hardware, the ranks, and the arithmetic unless that is the default.
    pub fn describe(&self) -> String {
        let devices = self.distinct(|member| format!("{} ({})", member.backend, member.device), " and ", true);
        let ranks = if team::count() > 1 { format!(" on {} ranks", team::count()) } else { String::new() };
        let exact = self.precision.numerics_version().map(|version| format!("; exact, numerics version {version}"));
        format!("{devices}{ranks}{}", exact.unwrap_or_default())
    }

    fn distinct(&self, text_of: impl Fn(&Member) -> String, separator: &str, with_counts: bool) -> String {
        let all: Vec<_> = self.roster.iter().map(text_of).collect();
        let firsts = all.iter().enumerate().filter(|&(place, text)| !all[..place].contains(text));
        let counted = firsts.map(|(_, text)| match all.iter().filter(|&other| other == text).count() {
            count @ 2.. if with_counts => format!("{count} × {text}"),
            _ => text.clone(),
        });
        counted.collect::<Vec<_>>().join(separator)
    }
}

/// The first item stays on this thread.
fn on_each<'a, I: Sync, T: Send>(items: &'a [I], make: impl Fn(&'a I) -> Result<T> + Sync) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let make = &make;
        let start = |item| thread::Builder::new().spawn_scoped(scope, move || make(item));
        let others = items.iter().skip(1).map(start).collect::<Result<Vec<_>, _>>()?;
        items.iter().take(1).map(make).chain(others.into_iter().map(join)).collect()
    })
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Counts a value that the library refuses as wrong usage. It is for calls whose arguments come from options.
pub fn blame_options(error: Error) -> anyhow::Error {
    if matches!(error, Error::Invalid { .. }) { usage(error) } else { error.into() }
}
