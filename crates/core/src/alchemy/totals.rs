//! From what a device tallies to the energy at any λ, and to dU/dλ.
//!
//! Electrostatics is linear in its weights, so devices tally it unweighted. Lennard-Jones is tallied for each state.

use super::pairs::weighted;
use super::partitions::Grid;
use super::{MAX_GRIDS, Pairing, Partitions, State};
use crate::fixed::{Ledger, TENSOR_ELEMENTS, TOTAL_EXTRA_BITS, Term};
use crate::nonbonded::tail::{Tail, type_counts};
use crate::pme::{ChargeTerms, PmeSpec};
use crate::tally::Tally;
use crate::{Cell, Energy, Part, ResolvedSettings, Topology, Totals};

/// The places of the [`Tally`]s.
pub mod place {
    /// Each grid has its virial and then its energy.
    pub const PER_GRID: usize = 7;
    /// Each of these four is for the appearing partition, and the next place for the vanishing one.
    pub const DIRECT: usize = PER_GRID * super::MAX_GRIDS;
    /// See [`DIRECT`].
    pub const COULOMB_ONE_FOUR: usize = DIRECT + 2;
    /// See [`DIRECT`].
    pub const EXCLUSION: usize = DIRECT + 4;
    /// See [`DIRECT`].
    pub const LJ_SLOPE: usize = DIRECT + 6;

    /// The Lennard-Jones of a state's pairs. That of its 1-4 pairs follows. State 0 is that of the λ in hand.
    pub const fn lj(state: usize) -> usize {
        DIRECT + 8 + 2 * state
    }
}

/// Moves what a PME solve has put in a ledger of its own to the tallies of its grid. Its load stays with `ledger`.
pub fn tally_grid(grid: usize, solved: &Ledger, ledger: &mut Ledger, tallies: &mut [Tally]) {
    for (tally, word) in tallies[grid * place::PER_GRID..].iter_mut().zip([0, 1, 2, 3, 4, 5, Term::Reciprocal as usize])
    {
        tally.add_units(solved.totals[word] >> TOTAL_EXTRA_BITS);
    }
    ledger.merge(&Ledger { totals: Default::default(), ..*solved });
}

/// The derivative of the energy by λ, in kcal/mol. Each part includes the slope of its schedule, with its sign.
///
/// At a kink of a schedule the slope is the mean of both sides. At λ = 0 and 1 it is that from inside.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct DuDlambda {
    /// Through the electrostatics of the appearing atoms.
    pub appearing_electrostatic: f64,
    /// Through their Lennard-Jones, the soft core included.
    pub appearing_lj: f64,
    /// Through the electrostatics of the vanishing atoms.
    pub vanishing_electrostatic: f64,
    /// Through their Lennard-Jones.
    pub vanishing_lj: f64,
}

impl DuDlambda {
    /// The whole derivative, which thermodynamic integration averages.
    pub fn total(&self) -> f64 {
        (self.appearing_electrostatic + self.appearing_lj) + (self.vanishing_electrostatic + self.vanishing_lj)
    }
}

/// What an alchemical evaluation returns beside the forces.
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub struct AlchemicalTotals {
    /// The weighted terms of the energy at λ, if energies were asked for.
    pub energy: Option<Energy>,
    /// Σ r⊗F at λ in kcal/mol, if it was asked for.
    pub virial: Option<[[f64; 3]; 3]>,
    /// It comes with the energy.
    pub du_dlambda: Option<DuDlambda>,
    /// The whole energy at each foreign λ, which comes with the energy too.
    ///
    /// Where absent atoms overlap others it is huge, and where they lie on one point it is +∞.
    pub foreign: Vec<f64>,
    /// [`NUMERICS_VERSION`](crate::NUMERICS_VERSION) if the precision is exact, and otherwise `None`.
    pub numerics_version: Option<u32>,
}

/// The terms of a transformation that need no device.
#[derive(Debug, Clone)]
pub struct HostTerms {
    /// Empty without PME.
    grids: Vec<(Grid, ChargeTerms)>,
    /// That of the plain pairs of atoms, and those that the two partitions scale.
    tails: Option<(Tail, [Tail; 2])>,
}

impl HostTerms {
    /// Sums over the atoms once.
    pub fn new(topology: &Topology, settings: &ResolvedSettings, partitions: &Partitions) -> Self {
        let tails = settings.tail_correction.then(|| {
            let counts = [0, 1, 2].map(|label| type_counts(topology, |atom| partitions.labels[atom] == label));
            let mut tails = [Tail::default(); 3];
            for (a, b) in (0..9).map(|both| (both / 3, both % 3)) {
                let tail = match partitions.pairing_of_labels(a, b) {
                    Pairing::Plain => &mut tails[0],
                    Pairing::Scaled(partition) => &mut tails[1 + partition],
                    Pairing::Absent => continue,
                };
                let part = Tail::between(topology, settings, [&counts[usize::from(a)], &counts[usize::from(b)]]);
                *tail = Tail { energy: tail.energy + part.energy, virial: tail.virial + part.virial };
            }
            (tails[0], [tails[1], tails[2]])
        });
        let mut terms = Self { grids: Vec::new(), tails };
        terms.set_charges(settings, partitions, topology.charges());
        terms
    }

    /// Sums the charges of each grid anew.
    pub fn set_charges(&mut self, settings: &ResolvedSettings, partitions: &Partitions, charges: &[f64]) {
        let Some(spec) = PmeSpec::of(settings) else { return };
        let terms = |grid: Grid| {
            (grid, ChargeTerms::new(&spec, &partitions.charges_of(grid.members, charges).collect::<Vec<_>>()))
        };
        self.grids = partitions.grids().into_iter().map(terms).collect();
    }
}

/// One finished evaluation.
pub struct Sources<'a> {
    /// The totals of the plain pairs, with the virial of all pairs.
    pub plain: Totals,
    /// By [`place`].
    pub tallies: &'a [f64],
    /// See the type.
    pub host: &'a HostTerms,
    /// That of the frame.
    pub cell: Option<&'a Cell>,
    /// The interactions that it covers.
    pub part: Part,
}

impl Sources<'_> {
    /// `states` are that of `lambda` and then the foreign ones.
    pub fn combine(&self, partitions: &Partitions, lambda: f64, states: &[State]) -> AlchemicalTotals {
        let energy_of = |state: usize| self.plain.energy.map(|plain| self.energy(plain, state, &states[state]));
        AlchemicalTotals {
            energy: energy_of(0),
            virial: self.plain.virial.map(|pairs| self.virial(pairs, &states[0])),
            du_dlambda: self.plain.energy.map(|_| self.du_dlambda(partitions, lambda)),
            foreign: (1..states.len()).filter_map(energy_of).map(|energy| energy.total()).collect(),
            numerics_version: self.plain.numerics_version,
        }
    }

    /// Each grid with its tallies, its self energy and its background.
    fn grids(&self) -> impl Iterator<Item = (&Grid, &[f64], f64, f64)> {
        let cell = self.cell.filter(|_| self.part != Part::Fast);
        let grids = self.host.grids.iter().zip(self.tallies[..place::PER_GRID * MAX_GRIDS].chunks(place::PER_GRID));
        grids.filter_map(move |((grid, terms), mesh)| Some((grid, mesh, terms.self_energy, terms.background(cell?))))
    }

    /// One element of the tail: its plain share, and those that v scales.
    fn tails(&self, element: fn(&Tail) -> f64) -> (f64, [f64; 2]) {
        match self.host.tails.zip(self.cell).filter(|_| self.part != Part::Slow) {
            Some(((plain, scaled), cell)) => {
                (element(&plain) / cell.volume(), scaled.map(|tail| element(&tail) / cell.volume()))
            }
            None => (0.0, [0.0; 2]),
        }
    }

    fn tail(&self, element: fn(&Tail) -> f64, state: &State) -> f64 {
        let (plain, scaled) = self.tails(element);
        plain + state[0].lj * scaled[0] + state[1].lj * scaled[1]
    }

    fn energy(&self, mut energy: Energy, index: usize, state: &State) -> Energy {
        energy.lj_pairs += self.tallies[place::lj(index)];
        energy.lj_one_four += self.tallies[place::lj(index) + 1];
        energy.lj_tail += self.tail(|tail| tail.energy, state);
        for (partition, weights) in state.iter().enumerate() {
            let share = |place: usize| weighted(weights.electrostatic, self.tallies[place + partition]);
            energy.direct += share(place::DIRECT);
            energy.coulomb_one_four += share(place::COULOMB_ONE_FOUR);
            energy.exclusion += share(place::EXCLUSION);
        }
        for (grid, mesh, self_energy, background) in self.grids() {
            let weight = grid.weight(state);
            energy.reciprocal += weight * mesh[6];
            energy.self_energy += weight * self_energy;
            energy.background += weight * background;
        }
        energy
    }

    fn virial(&self, mut virial: [[f64; 3]; 3], state: &State) -> [[f64; 3]; 3] {
        for (element, (row, column)) in TENSOR_ELEMENTS.into_iter().enumerate() {
            let diagonal = f64::from(row == column);
            let mesh = self
                .grids()
                .map(|(grid, mesh, _, background)| grid.weight(state) * (mesh[element] + diagonal * background));
            virial[row][column] += mesh.sum::<f64>() + diagonal * self.tail(|tail| tail.virial, state);
            virial[column][row] = virial[row][column];
        }
        virial
    }

    fn du_dlambda(&self, partitions: &Partitions, lambda: f64) -> DuDlambda {
        let parts = |partition: usize, progress: f64, sign: f64| {
            let pairs = [place::DIRECT, place::COULOMB_ONE_FOUR, place::EXCLUSION];
            let pairs = pairs.map(|place| self.tallies[place + partition]);
            let mesh = self.grids().map(|(grid, mesh, self_energy, background)| {
                grid.slopes[partition] * (mesh[6] + self_energy + background)
            });
            let by_e = pairs.iter().sum::<f64>() + mesh.sum::<f64>();
            let by_v = self.tallies[place::LJ_SLOPE + partition] + self.tails(|tail| tail.energy).1[partition];
            let [e, v] = partitions.schedule.slopes(progress);
            // Adding zero turns −0 into 0.
            [weighted(sign * e, by_e) + 0.0, weighted(sign * v, by_v) + 0.0]
        };
        let [appearing_electrostatic, appearing_lj] = parts(0, lambda, 1.0);
        let [vanishing_electrostatic, vanishing_lj] = parts(1, 1.0 - lambda, -1.0);
        DuDlambda { appearing_electrostatic, appearing_lj, vanishing_electrostatic, vanishing_lj }
    }
}
