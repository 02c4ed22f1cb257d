//! Alchemy, pair by pair. It knows nothing of weighted grids: the mesh energy is quadratic in the charges, so what two
//! sets of atoms have with each other is what both have together, less what each has alone.

use molkern::{AlchemicalTotals, Alchemy, DuDlambda};

use super::pairs::Weights;
use super::terms::Term;
use super::tolerances::FEW_PAIRS_TOLERANCE;
use super::{Answer, Deviation, ELECTROSTATIC_TOLERANCE, Input, LJ_TOLERANCE, moves};

/// A progress this near to a kink is at the kink.
const KINK_WIDTH: f64 = 1e-12;
/// In kcal/mol. Beyond the range of f32, +∞ stands for an energy.
const LARGEST_ENERGY: f64 = f32::MAX as f64;

/// What an [`Alchemy`] says, in the open.
#[derive(Debug, Clone, PartialEq)]
pub struct Perturbation {
    /// The appearing atoms, and the vanishing ones.
    pub partitions: [Vec<usize>; 2],
    /// Whether the pairs inside a partition are plain.
    pub decouple: bool,
    /// λ_e.
    pub electrostatic_start: f64,
    /// λ_v.
    pub lj_end: f64,
    /// δ, in Å².
    pub soft_core: f64,
}

impl Perturbation {
    /// With the documented defaults.
    pub fn new(partitions: [Vec<usize>; 2], decouple: bool) -> Self {
        Self { partitions, decouple, electrostatic_start: 0.5, lj_end: 1.0, soft_core: 5.0 }
    }

    /// The same for the library.
    pub fn alchemy(&self) -> Alchemy {
        let [appearing, vanishing] = self.partitions.clone();
        let atoms = Alchemy::new().appearing(appearing).vanishing(vanishing).decouple(self.decouple);
        atoms.electrostatic_start(self.electrostatic_start).lj_end(self.lj_end).soft_core(self.soft_core)
    }

    /// The documented number of PME grids.
    pub fn grids(&self) -> usize {
        let partitions = self.partitions.iter().filter(|atoms| !atoms.is_empty()).count();
        1 + partitions * if self.decouple { 2 } else { 1 }
    }

    fn progress(&self, partition: usize, lambda: f64) -> f64 {
        let progress = [lambda, 1.0 - lambda][partition];
        let mut kinks = [self.electrostatic_start, self.lj_end].into_iter();
        kinks.find(|kink| (kink - progress).abs() <= KINK_WIDTH).unwrap_or(progress)
    }

    fn weights(&self, partition: usize, lambda: f64) -> Weights {
        let (progress, start) = (self.progress(partition, lambda), self.electrostatic_start);
        let lj = (progress / self.lj_end).min(1.0);
        Weights { coulomb: ((progress - start) / (1.0 - start)).max(0.0), lj, shift: self.soft_core * (1.0 - lj) }
    }

    /// The derivatives of the two weights by λ: the mean over the sides that lie inside (0, 1).
    fn rates(&self, partition: usize, lambda: f64) -> [f64; 2] {
        let (progress, start, end) = (self.progress(partition, lambda), self.electrostatic_start, self.lj_end);
        let mut sides = vec![progress - KINK_WIDTH / 2.0, progress + KINK_WIDTH / 2.0];
        sides.retain(|side| (0.0..=1.0).contains(side));
        let share = |from: f64, to: f64| sides.iter().filter(|side| (from..=to).contains(side)).count() as f64;
        let rates = [share(start, 1.0) / (1.0 - start), share(0.0, end) / end];
        rates.map(|rate| [1.0, -1.0][partition] * rate / sides.len() as f64)
    }
}

/// What the pairs of one partition would add at full weight.
struct Scaled<'a> {
    terms: Vec<Term<'a>>,
    mesh: Answer,
    tail: Answer,
}

/// One frame, ready to be evaluated at any λ.
pub struct Alchemical<'a> {
    input: Input<'a>,
    perturbation: &'a Perturbation,
    /// What does not depend on λ.
    plain: Answer,
    scaled: [Scaled<'a>; 2],
}

impl<'a> Alchemical<'a> {
    /// Sorts the frame's interactions by what scales them.
    pub fn new(input: Input<'a>, perturbation: &'a Perturbation) -> Self {
        let (atoms, decouple) = (input.topology.atoms(), perturbation.decouple);
        let mut labels = vec![None; atoms];
        for (partition, members) in perturbation.partitions.iter().enumerate() {
            members.iter().for_each(|&atom| labels[atom] = Some(partition));
        }
        // Whether a pair takes the weights of this partition, or with `None` no weights.
        let follows = |partition: Option<usize>, pair: [usize; 2]| match pair.map(|atom| labels[atom]) {
            [label, None] | [None, label] => label == partition,
            [first, second] => first == second && partition == first.filter(|_| !decouple),
        };
        let terms = |partition| {
            let counts = move |atoms| follows(partition, atoms) && moves(input.topology, atoms);
            input.terms().filter(move |term| counts(term.pair.atoms))
        };
        let mesh_of = |present: &[Option<usize>]| {
            let mut answer = Answer::new(atoms);
            let charges = input.topology.charges().iter().zip(&labels);
            let charges: Vec<_> = charges.map(|(&q, label)| if present.contains(label) { q } else { 0.0 }).collect();
            if let Some(cell) = input.mesh_cell() {
                answer.add_mesh_terms(&charges, input.positions, cell, input.settings);
            }
            answer
        };

        let environment = mesh_of(&[None]);
        let mut plain = environment.clone();
        terms(None).for_each(|term| plain.add_term(&input, &term, Weights::PLAIN));
        plain.add_tail(&input, |pair| follows(None, pair));
        let scaled = [0, 1].map(|partition| {
            let (label, [mut mesh, mut tail]) = (Some(partition), [(); 2].map(|()| Answer::new(atoms)));
            if !perturbation.partitions[partition].is_empty() {
                let alone = mesh_of(&[label]);
                mesh.add_weighted(&mesh_of(&[None, label]), 1.0);
                mesh.add_weighted(&environment, -1.0);
                if decouple {
                    mesh.add_weighted(&alone, -1.0);
                    plain.add_weighted(&alone, 1.0);
                }
                // The grids round the partition's charges whatever their weight.
                plain.squares.coulomb += alone.squares.coulomb;
                plain.squares.force += alone.squares.force;
                tail.add_tail(&input, |pair| follows(label, pair));
            }
            Scaled { terms: terms(label).collect(), mesh, tail }
        });
        Self { input, perturbation, plain, scaled }
    }

    /// The forces, the energy's terms and the virial.
    pub fn at(&self, lambda: f64) -> Answer {
        let mut answer = self.plain.clone();
        for (partition, scaled) in self.scaled.iter().enumerate() {
            let weights = self.perturbation.weights(partition, lambda);
            answer.add_weighted(&scaled.mesh, weights.coulomb);
            answer.add_weighted(&scaled.tail, weights.lj);
            scaled.terms.iter().for_each(|term| answer.add_term(&self.input, term, weights));
        }
        answer
    }

    /// The electrostatic and the Lennard-Jones part of one partition's dU/dλ, each with the size of its own parts.
    pub(super) fn slopes(&self, partition: usize, lambda: f64) -> [[f64; 2]; 2] {
        let (Scaled { terms, mesh, tail }, depth) = (&self.scaled[partition], self.perturbation.soft_core);
        let mut charged = self.plain.clone();
        charged.add_weighted(mesh, 1.0);
        let only_coulomb = Weights { lj: 0.0, ..Weights::PLAIN };
        terms.iter().for_each(|term| charged.add_term(&self.input, term, only_coulomb));
        // It is a difference of whole grids' energies, and is rounded as they are.
        let coulomb = [charged.energy.total() - self.plain.energy.total(), charged.electrostatic_scale()];

        let Weights { lj: weight, shift, .. } = self.perturbation.weights(partition, lambda);
        let (mut sum, mut squares) = (tail.energy.total(), 0.0);
        for term in terms {
            let (potential, squared) = (self.input.short_range(term, shift), term.distance.powi(2) + shift);
            let energy = |v: f64| v * potential(term.distance, depth * (1.0 - v));
            let step = 1e-4 * (squared / depth).min(1.0);
            let across = |h: f64| energy(weight + h) - energy(weight - h);
            sum += (8.0 * across(step) - across(2.0 * step)) / (12.0 * step);
            squares += term.lj_squares(shift).iter().sum::<f64>() * (1.0 + 6.0 * weight * depth / squared).powi(2);
        }
        let parts = [coulomb, [sum, squares.sqrt().max(sum.abs())]];
        let rates = self.perturbation.rates(partition, lambda);
        [0, 1].map(|kind| parts[kind].map(|value| if rates[kind] == 0.0 { 0.0 } else { rates[kind] * value }))
    }

    /// All that an evaluation with these foreign λ gives.
    pub fn answer(&self, lambda: f64, foreign: &[f64]) -> AlchemicalAnswer {
        let total = |&lambda: &f64| {
            let answer = self.at(lambda);
            let scale = answer.electrostatic_scale() + answer.lj_scale() * (LJ_TOLERANCE / ELECTROSTATIC_TOLERANCE);
            (lambda, [answer.energy.total(), scale])
        };
        let slopes = [0, 1].map(|partition| self.slopes(partition, lambda)).concat();
        AlchemicalAnswer { at_lambda: self.at(lambda), slopes, foreign: foreign.iter().map(total).collect() }
    }
}

/// What the oracle gives at one λ. Each slope and each foreign energy comes with what its error counts against.
#[derive(Debug, Clone, PartialEq)]
pub struct AlchemicalAnswer {
    /// The forces, the energy's terms and the virial.
    pub at_lambda: Answer,
    slopes: Vec<[f64; 2]>,
    foreign: Vec<(f64, [f64; 2])>,
}

impl AlchemicalAnswer {
    /// The names of [`Self::parts`].
    pub const PARTS: [&str; 4] =
        ["dU/dλ appearing_electrostatic", "dU/dλ appearing_lj", "dU/dλ vanishing_electrostatic", "dU/dλ vanishing_lj"];

    /// The parts of dU/dλ.
    pub fn parts(slope: &DuDlambda) -> [f64; 4] {
        [slope.appearing_electrostatic, slope.appearing_lj, slope.vanishing_electrostatic, slope.vanishing_lj]
    }

    /// Names the first part of dU/dλ, or the first foreign energy, that is too far off. Without an energy there is none.
    pub fn compare(&self, got: &AlchemicalTotals) -> Result<(), String> {
        let parts = match (&got.energy, &got.du_dlambda) {
            (None, _) => return Ok(()),
            (_, Some(slope)) if got.foreign.len() == self.foreign.len() => Self::parts(slope),
            _ => return Err("dU/dλ or a foreign energy is missing".into()),
        };
        let near = |what, got: f64, [expected, scale]: [f64; 2], tolerance| {
            let deviation = Deviation { what, error: got - expected, scale, tolerance };
            let is_near = if expected.abs() < LARGEST_ENERGY { deviation.is_allowed() } else { got.is_infinite() };
            if is_near { Ok(()) } else { Err(format!("{deviation}. It is {got}, for {expected}")) }
        };
        for part in 0..4 {
            let tolerance = [ELECTROSTATIC_TOLERANCE, FEW_PAIRS_TOLERANCE][part % 2];
            near(Self::PARTS[part], parts[part], self.slopes[part], tolerance)?;
        }
        got.foreign.iter().zip(&self.foreign).try_for_each(|(&got, &(lambda, expected))| {
            // No energy is −∞, however two charges attract.
            let got = if got == f64::NEG_INFINITY { f64::NAN } else { got };
            near("the energy", got, expected, ELECTROSTATIC_TOLERANCE)
                .map_err(|fault| format!("at λ = {lambda}, {fault}"))
        })
    }
}
