//! How this process was started, and where it stands among the ranks.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::Place;
use crate::usage;

/// The options that ranks may differ in. Each takes a value.
const OWN_OPTIONS: [&str; 2] = ["--backend", "--threads"];

/// Whether a launcher has started several ranks. MPI takes a while to start, so it is not asked.
pub fn has_several_ranks() -> bool {
    // Open MPI's, and that of MPICH, Intel MPI and Slurm's PMI-2.
    let stated =
        ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].into_iter().find_map(|name| env::var(name).ok()?.parse::<usize>().ok());
    // PMIx gives the rank but not their number.
    let by_pmix = || env::var("PMIX_RANK").is_ok_and(|rank| cfg!(feature = "mpi") || rank != "0");
    stated.map_or_else(by_pmix, |count| count > 1)
}

/// What a rank tells the others as it starts.
#[derive(Serialize, Deserialize)]
pub struct Introduction {
    host: String,
    /// The cores that it is bound to.
    cores: String,
    /// The program's version, and the arguments that all ranks must agree on.
    task: Vec<OsString>,
}

impl Introduction {
    pub fn new(host: String) -> Self {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap_or_default().to_owned();
        let (mut task, mut arguments) = (vec![env!("CARGO_PKG_VERSION").into()], env::args_os().skip(1));
        while let Some(argument) = arguments.next() {
            match argument.to_str().map(|text| text.split_once('=').map_or((text, false), |(name, _)| (name, true))) {
                Some((name, false)) if OWN_OPTIONS.contains(&name) => drop(arguments.next()),
                Some((name, true)) if OWN_OPTIONS.contains(&name) => {}
                _ => task.push(argument),
            }
        }
        Self { host, cores, task }
    }
}

/// Each rank's place. Fails unless all have the same task.
pub fn places(all: &[Introduction]) -> Result<Vec<Place>> {
    if let Some(rank) = all.iter().position(|other| other.task != all[0].task) {
        let rule = "ranks may differ only in --backend and --threads";
        return Err(usage(format!("rank {rank} has other arguments than rank 0, or another version; {rule}")));
    }
    let place = |(rank, own): (usize, &Introduction)| Place {
        rank,
        count: all.len(),
        on_host: all[..rank].iter().filter(|other| other.host == own.host).count(),
        sharing_cores: all.iter().filter(|other| other.host == own.host && other.cores == own.cores).count(),
    };
    Ok(all.iter().enumerate().map(place).collect())
}

/// It opens none of them, since that may wait for a writer.
pub fn refuse_pipes(files: &[PathBuf]) -> Result<()> {
    let is_pipe = |path: &&PathBuf| path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    match files.iter().find(is_pipe) {
        Some(pipe) => {
            bail!("{} is a pipe or a device, but every rank reads the input itself: give a file", pipe.display())
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_counted_on_each_host_and_on_each_set_of_cores() {
        let rank =
            |(host, cores): (&str, &str)| Introduction { host: host.into(), cores: cores.into(), task: Vec::new() };
        let all = [("a", "0-7"), ("b", "0-7"), ("a", "8-15"), ("a", "0-7")].map(rank);
        let found: Vec<_> = places(&all).unwrap().iter().map(|place| (place.on_host, place.sharing_cores)).collect();
        assert_eq!(found, [(0, 2), (0, 1), (1, 1), (2, 2)]);
    }
}
