//! Everything about the atoms that does not change as they move.

use crate::{Error, Result};

/// The most atoms that one device takes: a list entry holds a padded atom index in 27 bits.
pub const MAX_ATOMS: usize = 100_000_000;
const MAX_CHARGE: f64 = 1e3;
const MAX_LJ_TYPES: usize = 4096;
/// See [`crate::fixed`].
const MAX_ONE_FOUR_PER_ATOM: usize = 50_000;
const MAX_LJ_COEFFICIENT: f64 = 1e30;

/// Returns the count, unless it is more than one device takes.
pub fn check_atom_count(atoms: usize) -> Result<usize> {
    match atoms {
        ..=MAX_ATOMS => Ok(atoms),
        _ => Err(Error::invalid("atom count", format!("{atoms} is above the limit of {MAX_ATOMS}"))),
    }
}

/// Fails on too many atoms, and on the first charge that is not finite or is absurdly large.
pub fn check_charges(charges: &[f64]) -> Result<()> {
    check_atom_count(charges.len())?;
    charges.iter().enumerate().try_for_each(|(atom, &charge)| Error::check_atom(atom, "charge", charge, MAX_CHARGE))
}

/// The Lennard-Jones potential of one pair, U = a/r¹² − b/r⁶.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct LennardJones {
    /// The repulsive coefficient, in kcal/mol·Å¹².
    pub a: f64,
    /// The attractive coefficient, in kcal/mol·Å⁶.
    pub b: f64,
}

impl LennardJones {
    /// U = a/r¹² − b/r⁶.
    pub fn new(a: f64, b: f64) -> Self {
        Self { a, b }
    }

    /// U = 4ε((σ/r)¹² − (σ/r)⁶).
    pub fn from_sigma_epsilon(sigma: f64, epsilon: f64) -> Self {
        let sigma6 = sixth_power(sigma);
        Self { a: 4.0 * epsilon * sigma6 * sigma6, b: 4.0 * epsilon * sigma6 }
    }

    /// U = ε((Rmin/r)¹² − 2(Rmin/r)⁶), where `r_min` is the whole distance of the minimum.
    pub fn from_rmin_epsilon(r_min: f64, epsilon: f64) -> Self {
        let r_min6 = sixth_power(r_min);
        Self { a: epsilon * r_min6 * r_min6, b: 2.0 * epsilon * r_min6 }
    }

    fn is_usable(self) -> bool {
        self.a.abs() <= MAX_LJ_COEFFICIENT && self.b.abs() <= MAX_LJ_COEFFICIENT
    }
}

/// Unlike `powi`, this rounds alike on every platform.
fn sixth_power(x: f64) -> f64 {
    let cube = x * x * x;
    cube * cube
}

/// The Lennard-Jones potential of every pair of atom types.
#[derive(Debug, Clone, PartialEq)]
pub struct LjTable {
    types: usize,
    pairs: Vec<LennardJones>,
}

impl LjTable {
    /// Makes a symmetric table of up to 4,096 types, calling `pair(i, j)` once for each i ≤ j.
    pub fn from_fn(types: usize, mut pair: impl FnMut(usize, usize) -> LennardJones) -> Result<Self> {
        if types > MAX_LJ_TYPES {
            return Err(Error::invalid("LJ table", format!("{types} types are above the limit of {MAX_LJ_TYPES}")));
        }
        let mut pairs = vec![LennardJones::default(); types * types];
        for i in 0..types {
            for j in i..types {
                let entry = pair(i, j);
                if !entry.is_usable() {
                    return Err(Error::invalid("LJ table", format!("types {i} and {j} have {entry:?}")));
                }
                (pairs[i * types + j], pairs[j * types + i]) = (entry, entry);
            }
        }
        Ok(Self { types, pairs })
    }

    /// Mixes each type's (σ, ε) by the Lorentz–Berthelot rule: the mean σ and the geometric mean ε.
    pub fn lorentz_berthelot(sigma_epsilon: &[(f64, f64)]) -> Result<Self> {
        if let Some(at) = sigma_epsilon.iter().position(|&(sigma, epsilon)| sigma < 0.0 || epsilon < 0.0) {
            return Err(Error::invalid("LJ table", format!("type {at} has a negative sigma or epsilon")));
        }
        Self::from_fn(sigma_epsilon.len(), |i, j| {
            let ((sigma_i, epsilon_i), (sigma_j, epsilon_j)) = (sigma_epsilon[i], sigma_epsilon[j]);
            LennardJones::from_sigma_epsilon(0.5 * (sigma_i + sigma_j), (epsilon_i * epsilon_j).sqrt())
        })
    }

    /// The number of types.
    pub fn types(&self) -> usize {
        self.types
    }

    /// The potential between two types, or `None` if either is out of range.
    pub fn get(&self, i: usize, j: usize) -> Option<LennardJones> {
        (i < self.types && j < self.types).then(|| self.pairs[i * self.types + j])
    }

    /// All pairs, row by row.
    #[doc(hidden)]
    pub fn as_slice(&self) -> &[LennardJones] {
        &self.pairs
    }
}

/// A 1-4 pair: plain Lennard-Jones and Coulomb with its own strength, and no cutoff, switch or screening.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct OneFour {
    /// The two atoms.
    pub atoms: [usize; 2],
    /// The factor on the product of the charges, such as 1/1.2 in Amber.
    pub coulomb_scale: f64,
    /// The pair's potential, with any scale factor already applied.
    pub lj: LennardJones,
}

impl OneFour {
    /// Describes one pair.
    pub fn new(atoms: [usize; 2], coulomb_scale: f64, lj: LennardJones) -> Self {
        Self { atoms, coulomb_scale, lj }
    }
}

/// Charges, Lennard-Jones types, exclusions and 1-4 pairs, checked for consistency.
#[derive(Debug, Clone, PartialEq)]
pub struct Topology {
    charges: Vec<f64>,
    lj_types: Vec<usize>,
    lj_table: LjTable,
    exclusions: Vec<[usize; 2]>,
    one_four: Vec<OneFour>,
}

impl Topology {
    /// Starts a topology from one charge per atom, in e, with no Lennard-Jones and no exclusions.
    pub fn builder(charges: impl Into<Vec<f64>>) -> TopologyBuilder {
        let charges = charges.into();
        let lj_types = vec![0; charges.len()];
        let lj_table = LjTable { types: 1, pairs: vec![LennardJones::default()] };
        TopologyBuilder(Self { charges, lj_types, lj_table, exclusions: Vec::new(), one_four: Vec::new() })
    }

    /// The number of atoms.
    pub fn atoms(&self) -> usize {
        self.charges.len()
    }

    /// Each atom's charge, in e.
    pub fn charges(&self) -> &[f64] {
        &self.charges
    }

    /// Each atom's row in [`Self::lj_table`].
    pub fn lj_types(&self) -> &[usize] {
        &self.lj_types
    }

    /// The potential of each pair of types.
    pub fn lj_table(&self) -> &LjTable {
        &self.lj_table
    }

    /// Every excluded pair once, 1-4 pairs included, sorted and with the lower index first.
    pub fn exclusions(&self) -> &[[usize; 2]] {
        &self.exclusions
    }

    /// Every 1-4 pair once, sorted and with the lower index first.
    pub fn one_four(&self) -> &[OneFour] {
        &self.one_four
    }
}

/// Collects the parts of a [`Topology`].
#[derive(Debug, Clone)]
#[must_use]
pub struct TopologyBuilder(Topology);

impl TopologyBuilder {
    /// Gives each atom a row of `table`.
    pub fn lennard_jones(mut self, types: impl Into<Vec<usize>>, table: LjTable) -> Self {
        (self.0.lj_types, self.0.lj_table) = (types.into(), table);
        self
    }

    /// Adds pairs that do not interact. Order and repeats do not matter.
    pub fn exclusions(mut self, pairs: impl IntoIterator<Item = [usize; 2]>) -> Self {
        self.0.exclusions.extend(pairs);
        self
    }

    /// Adds 1-4 pairs, which are also excluded from the ordinary sums. An identical repeat counts once.
    pub fn one_four(mut self, pairs: impl IntoIterator<Item = OneFour>) -> Self {
        self.0.one_four.extend(pairs);
        self
    }

    /// Checks every value and index.
    pub fn build(self) -> Result<Topology> {
        let Topology { charges, lj_types, lj_table, mut exclusions, mut one_four } = self.0;
        check_charges(&charges)?;
        Error::check_count("LJ types", charges.len(), lj_types.len())?;
        if let Some(atom) = lj_types.iter().position(|&kind| kind >= lj_table.types) {
            let reason = format!("atom index {atom} has type {}, but the table has {}", lj_types[atom], lj_table.types);
            return Err(Error::invalid("LJ type", reason));
        }
        for pair in &mut one_four {
            pair.atoms = ordered_pair("1-4 pair", pair.atoms, charges.len())?;
            if !(pair.lj.is_usable() && pair.coulomb_scale.is_finite()) {
                return Err(Error::invalid("1-4 pair", format!("{pair:?} is not finite")));
            }
        }
        one_four.sort_by_key(|pair| pair.atoms);
        one_four.dedup();
        if let Some([pair, _]) = one_four.windows(2).find(|two| two[0].atoms == two[1].atoms) {
            let reason = format!("atom indices {:?} are listed twice, with different parameters", pair.atoms);
            return Err(Error::invalid("1-4 pair", reason));
        }
        let mut ends: Vec<usize> = one_four.iter().flat_map(|pair| pair.atoms).collect();
        ends.sort_unstable();
        if let Some(run) = ends.chunk_by(usize::eq).find(|run| run.len() > MAX_ONE_FOUR_PER_ATOM) {
            let reason = format!("atom index {} has {}, above the limit of {MAX_ONE_FOUR_PER_ATOM}", run[0], run.len());
            return Err(Error::invalid("1-4 pair", reason));
        }
        exclusions.extend(one_four.iter().map(|pair| pair.atoms));
        let exclusions = sorted_exclusions(exclusions, charges.len())?;
        Ok(Topology { charges, lj_types, lj_table, exclusions, one_four })
    }
}

/// Checks pairs of atoms, and returns each once, sorted and with the lower index first.
pub fn sorted_exclusions(mut pairs: Vec<[usize; 2]>, atoms: usize) -> Result<Vec<[usize; 2]>> {
    for pair in &mut pairs {
        *pair = ordered_pair("exclusion", *pair, atoms)?;
    }
    pairs.sort_unstable();
    pairs.dedup();
    if pairs.len() > i32::MAX as usize {
        return Err(Error::invalid("exclusion", format!("{} pairs are above the limit of 2³¹", pairs.len())));
    }
    Ok(pairs)
}

fn ordered_pair(name: &'static str, [i, j]: [usize; 2], atoms: usize) -> Result<[usize; 2]> {
    if i == j {
        Err(Error::invalid(name, format!("atom index {i} is paired with itself")))
    } else if i.max(j) >= atoms {
        Err(Error::invalid(name, format!("atom indices {i} and {j} are out of range for {atoms} atoms")))
    } else {
        Ok([i.min(j), i.max(j)])
    }
}
