//! The pair kernels of one part of the forces, and their constants. `kernels/shared/nonbonded` has the same structs.

use bytemuck::{Pod, Zeroable};
use molkern_core::lattice::squared_cutoff;
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::nonbonded::coulomb::{MAX_DEGREE, MAX_LOG_DEGREE, Screening};
use molkern_core::nonbonded::exact::FORCE_BITS;
use molkern_core::nonbonded::lj::LjForm;
use molkern_core::{Part, Precision, Result, Switch, Want};

use crate::clusters::MAX_CHUNK_TILES;
use crate::gpu::Gpu;
use crate::program::Program;
use crate::runtime::Kernel;

/// Small blocks free their registers soon for PME's kernels. On an H100, 128 threads are no faster.
pub const PAIR_THREADS: usize = 64;

/// The constants of the pair formulas.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Potential {
    cutoff2: f32,
    lj: [[f32; 2]; 3],
    screening_scale: f32,
    screening_ends_at: f32,
    split: [f32; 2],
    force: [f32; MAX_DEGREE + 1],
    energy: [f32; MAX_DEGREE + 1],
    log_force: [f32; MAX_LOG_DEGREE + 1],
}

impl Potential {
    pub fn new(spec: &NonbondedSpec, part: Part) -> Self {
        let lj = match spec.lj_form {
            LjForm::Truncated => Default::default(),
            LjForm::Charmm { scale, offset } | LjForm::Quintic { scale, offset } => [[scale; 2], [offset; 2], [0.0; 2]],
            LjForm::Force { scale, at_cutoff, shift } => [scale, at_cutoff, shift],
        };
        let split = [spec.split.force, spec.split.height];
        let mut potential = Self { cutoff2: squared_cutoff(spec.settings.cutoff), lj, split, ..Self::zeroed() };
        if let Some(Screening { scale, ends_at, force, energy, .. }) = spec.screening(part) {
            (potential.screening_scale, potential.screening_ends_at) = (*scale, ends_at.unwrap_or(f32::INFINITY));
            potential.force[..force.len()].copy_from_slice(force);
            potential.energy[..energy.len()].copy_from_slice(energy);
        }
        potential
    }
}

#[derive(Clone, Copy)]
pub struct Formula {
    pub potential: Potential,
    /// For forces, with energies, and with the virial too; then the first and the last of those for wide chunks.
    kernels: [Kernel; 5],
}

impl Formula {
    pub fn load(gpu: &Gpu, spec: &NonbondedSpec, part: Part) -> Result<Self> {
        let precision = spec.settings.precision;
        let short_range = (part != Part::Slow).then_some((spec.lj_form, !spec.tables.is_empty()));
        let names = match precision {
            Precision::Exact => [
                "exact_pair_forces",
                "exact_pair_totals",
                "exact_pair_totals",
                "wide_exact_pair_forces",
                "wide_exact_pair_totals",
            ],
            _ => ["pair_forces", "pair_energies", "pair_virials", "wide_pair_forces", "wide_pair_virials"],
        };
        let (program, log_force) = program(precision, spec.perturbation.is_some(), short_range, spec.screening(part));
        let mut potential = Potential::new(spec, part);
        potential.log_force[..log_force.len()].copy_from_slice(&log_force);
        Ok(Self { potential, kernels: gpu.load(&program, names)? })
    }

    /// The kernels for narrow and for wide chunks.
    pub fn kernels(&self, want: Want) -> [Kernel; 2] {
        let [forces, energies, virials, wide_forces, wide_virials] = self.kernels;
        match (want.energy(), want.virial()) {
            (false, false) => [forces, wide_forces],
            (true, false) => [energies, wide_virials],
            (_, true) => [virials, wide_virials],
        }
    }
}

/// The kernels' `Labels`.
enum Labels {
    None,
    Partitions,
    Sources,
}

/// The form of Lennard-Jones, and whether there are tables.
type ShortRange = (LjForm, bool);

/// The kernels' `LjForm`.
pub fn form_number(form: LjForm) -> u32 {
    match form {
        LjForm::Truncated => 0,
        LjForm::Charmm { .. } => 1,
        LjForm::Quintic { .. } => 2,
        LjForm::Force { .. } => 3,
    }
}

/// Also returns the kernels' `log_force`, which is empty if they use none. The slow part has no `short_range`.
fn program(
    precision: Precision,
    perturbed: bool,
    short_range: Option<ShortRange>,
    screening: Option<&Screening>,
) -> (Program, Vec<f32>) {
    let program = match precision {
        Precision::Exact => Program::new("nonbonded/exact_pairs.cu")
            .with("FORCE_BITS", FORCE_BITS)
            .with("MAX_CHUNK_TILES", MAX_CHUNK_TILES),
        _ => Program::new("nonbonded/pairs.cu"),
    };
    let approximates = precision != Precision::Exact && short_range.is_some();
    let log_force = screening.filter(|_| approximates).and_then(Screening::log_force).unwrap_or_default();
    let program = program.with("LOG_DEGREE", log_force.len().saturating_sub(1));
    (specialise(program, if perturbed { Labels::Partitions } else { Labels::None }, short_range, screening), log_force)
}

/// The pair kernel of a breakdown.
pub fn sharing_program(short_range: ShortRange, screening: Option<&Screening>) -> Program {
    let program = Program::new("breakdown/pairs.cu").with("FORCE_BITS", FORCE_BITS).with("LOG_DEGREE", 0);
    specialise(program, Labels::Sources, Some(short_range), screening)
}

fn specialise(
    program: Program,
    labels: Labels,
    short_range: Option<ShortRange>,
    screening: Option<&Screening>,
) -> Program {
    let (form, has_tables) = short_range.unwrap_or((LjForm::Truncated, false));
    program
        .with("LABELS", labels as u32)
        .with("THREADS", PAIR_THREADS)
        .with("IS_SLOW", u32::from(short_range.is_none()))
        .with("LJ_FORM", form_number(form))
        .with("HAS_TABLES", u32::from(has_tables))
        .with("DEGREE", screening.map_or(0, Screening::degree))
        .with("SCREENING_ENDS", u32::from(screening.is_some_and(|screening| screening.ends_at.is_some())))
}

pub fn sample_programs() -> impl Iterator<Item = Program> {
    // The switch and whether there are tables, then α.
    let samples = [
        (Some((Switch::None, false)), Some(0.219)),
        (Some((Switch::Force(10.0), false)), Some(0.26)),
        (Some((Switch::Charmm(10.0), false)), Some(0.5)),
        (Some((Switch::Quintic(10.0), true)), None),
        (None, Some(0.5)),
    ];
    samples.into_iter().enumerate().flat_map(|(index, (short_range, alpha))| {
        let short_range = short_range.map(|(switch, has_tables)| (LjForm::new(switch, 12.0), has_tables));
        let screening = alpha.map(|alpha| Screening::new(alpha, 12.0));
        // Each sample takes seconds, so the second and the third stand for transformations as well as for their switches.
        let perturbed = matches!(index, 1 | 2);
        let forces = [Precision::Fast, Precision::Exact]
            .map(|precision| program(precision, perturbed, short_range, screening.as_ref()).0);
        let sharing =
            short_range.filter(|_| index % 2 == 1).map(|short_range| sharing_program(short_range, screening.as_ref()));
        forces.into_iter().chain(sharing)
    })
}
