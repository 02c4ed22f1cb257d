//! Assembles the embedded kernel files into one self-contained source.

use std::fmt::{Display, Write};

use molkern_core::nonbonded::coulomb::{MAX_DEGREE, MAX_LOG_DEGREE};
use molkern_core::pme::waves::LEAST_INFLUENCE;
use molkern_core::{fixed, lattice, tally, zones};

use crate::clusters::TYPE_BITS;
use crate::sums::{TALLY_COPIES, TOTAL_COPIES, TOTAL_WORDS};

macro_rules! embed {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../kernels/", $path)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "alchemy/listed.cuh",
    "alchemy/perturbed.cu",
    "alchemy/soft_core.cuh",
    "alchemy/state.cuh",
    "alchemy/weights.cuh",
    "breakdown/finish.cu",
    "breakdown/pairs.cu",
    "clusters/build.cuh",
    "clusters/cluster.cuh",
    "clusters/collect.cuh",
    "clusters/list.cuh",
    "clusters/prune.cu",
    "clusters/ranges.cuh",
    "clusters/report.cuh",
    "clusters/search.cu",
    "clusters/sort.cuh",
    "common/finish.cu",
    "common/foreign.cuh",
    "common/frame.cuh",
    "common/group.cuh",
    "common/indices.cuh",
    "common/least.cuh",
    "common/scan.cuh",
    "common/streaming.cuh",
    "common/sums.cuh",
    "common/tally.cuh",
    "common/transfer.cu",
    "neighbors/bins.cuh",
    "neighbors/candidates.cuh",
    "neighbors/marks.cuh",
    "neighbors/nearby.cuh",
    "neighbors/rank.cuh",
    "neighbors/search.cuh",
    "neighbors/write.cu",
    "nonbonded/arguments.cuh",
    "nonbonded/chunk.cuh",
    "nonbonded/coulomb.cuh",
    "nonbonded/exact.cuh",
    "nonbonded/exact_pairs.cu",
    "nonbonded/exact_sums.cuh",
    "nonbonded/listed.cu",
    "nonbonded/listed.cuh",
    "nonbonded/lj.cuh",
    "nonbonded/pairs.cu",
    "nonbonded/table.cuh",
    "nonbonded/terms.cuh",
    "pme/bins.cuh",
    "pme/brick.cuh",
    "pme/cells.cuh",
    "pme/fft.cuh",
    "pme/gather.cuh",
    "pme/interpolate.cu",
    "pme/layers.cuh",
    "pme/mesh.cu",
    "pme/pencil.cu",
    "pme/rows.cuh",
    "pme/solve.cu",
    "pme/splines.cuh",
    "pme/spread.cuh",
    "pme/waves.cuh",
    "rdf/batch.cuh",
    "rdf/count.cu",
    "rdf/doubts.cuh",
    "rdf/layout.cuh",
    "rdf/sort.cuh",
    "rdf/tile.cuh",
    "rdf/walk.cuh",
    "surface/atoms.cuh",
    "surface/density.cu",
    "surface/gaussians.cuh",
    "surface/marks.cuh",
    "surface/mesh.cu",
    "surface/search.cuh",
    "surface/slab.cuh",
    "surface/vertices.cuh",
];

/// A kernel file, and the constants that it is specialised for.
pub struct Program {
    pub file: &'static str,
    constants: Vec<(&'static str, String)>,
}

impl Program {
    pub fn new(file: &'static str) -> Self {
        Self { file, constants: Vec::new() }
    }

    /// Defines a `constexpr u32`.
    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.constants.push((name, value.to_string()));
        self
    }

    pub fn name(&self) -> String {
        self.constants.iter().fold(self.file.into(), |name, (constant, value)| format!("{name} {constant}={value}"))
    }

    pub fn source(&self) -> String {
        // The constants that host and kernels must agree on are written here, so that each has one definition.
        let shared = [
            ("double", "STEP", format!("{:e}", lattice::STEP)),
            ("double", "STEPS_PER_ANGSTROM", format!("{:e}", lattice::STEPS_PER_ANGSTROM)),
            ("u32", "SHIFTS", lattice::SHIFTS.to_string()),
            ("u32", "NO_SHIFT", lattice::NO_SHIFT.to_string()),
            ("double", "FIXED_SCALE", format!("{:e}", fixed::SCALE)),
            ("float", "LARGE", format!("{:e}f", fixed::LARGE)),
            ("u64", "MAX_LOAD", fixed::MAX_LOAD.to_string()),
            ("u32", "TOTAL_EXTRA_BITS", fixed::TOTAL_EXTRA_BITS.to_string()),
            ("double", "LEAST_INFLUENCE", format!("{LEAST_INFLUENCE:e}")),
            ("u32", "MAX_DEGREE", MAX_DEGREE.to_string()),
            ("u32", "MAX_LOG_DEGREE", MAX_LOG_DEGREE.to_string()),
            ("u32", "TOTAL_COPIES", TOTAL_COPIES.to_string()),
            ("u32", "TALLY_COPIES", TALLY_COPIES.to_string()),
            ("u32", "TALLY_TIERS", tally::TIERS.to_string()),
            ("u32", "CLASSES", zones::CLASSES.to_string()),
            ("u32", "TYPE_BITS", TYPE_BITS.to_string()),
            ("u32", "TOTAL_WORDS", TOTAL_WORDS.to_string()),
        ];
        let own = self.constants.iter().map(|(name, value)| ("u32", *name, value.clone()));
        let mut source = String::new();
        for (kind, name, value) in shared.into_iter().chain(own) {
            let _ = writeln!(source, "[[maybe_unused]] constexpr {kind} {name} = {value};");
        }
        append(self.file, &mut Vec::new(), &mut source);
        source
    }
}

/// Appends a file with its includes expanded, each once. Run-time compilers differ in how they take headers.
fn append<'a>(file: &'a str, included: &mut Vec<&'a str>, source: &mut String) {
    if included.contains(&file) {
        return;
    }
    included.push(file);
    let text = FILES.iter().find(|(path, _)| *path == file).map_or("#error the file is not embedded", |(_, text)| text);
    let _ = writeln!(source, "#line 1 \"{file}\"");
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(quoted) = line.strip_prefix("#include ") {
            append(quoted.trim_matches('"'), included, source);
            let _ = writeln!(source, "#line {} \"{file}\"", number + 1);
        } else {
            let _ = writeln!(source, "{}", if line == "#pragma once" { "" } else { line });
        }
    }
}
