//! Everything about the atoms that does not change as they move.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use crate::exclusions::{ordered_pair, sorted_exclusions};
use crate::{Error, LennardJones, LjTable, Result, TabulatedPotential};

/// The most atoms that one device takes: a list entry holds a padded atom index in 27 bits.
pub const MAX_ATOMS: usize = 100_000_000;
/// The largest size of a charge, in e.
pub const MAX_CHARGE: f64 = 1e3;
/// See [`crate::fixed`].
const MAX_ONE_FOUR_PER_ATOM: usize = 50_000;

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

/// Charges, pair potentials, exclusions, 1-4 pairs and fixed atoms, checked for consistency.
#[derive(Debug, Clone, PartialEq)]
pub struct Topology {
    charges: Vec<f64>,
    lj_types: Vec<usize>,
    lj_table: LjTable,
    exclusions: Vec<[usize; 2]>,
    one_four: Vec<OneFour>,
    /// By pair of types, the lower first.
    tabulated: BTreeMap<[usize; 2], TabulatedPotential>,
    fixed: Vec<usize>,
}

impl Topology {
    /// Starts a topology from one charge per atom, in e, with no Lennard-Jones and no exclusions.
    pub fn builder(charges: impl Into<Vec<f64>>) -> TopologyBuilder {
        let charges = charges.into();
        TopologyBuilder(Self {
            lj_types: vec![0; charges.len()],
            charges,
            lj_table: LjTable::none(),
            exclusions: Vec::new(),
            one_four: Vec::new(),
            tabulated: BTreeMap::new(),
            fixed: Vec::new(),
        })
    }

    /// Goes on from this topology, such as one that was read from files, to add to it.
    pub fn into_builder(self) -> TopologyBuilder {
        TopologyBuilder(self)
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

    /// The potential that takes the place of Lennard-Jones between two types, if there is one.
    pub fn tabulated(&self, mut types: [usize; 2]) -> Option<&TabulatedPotential> {
        types.sort_unstable();
        self.tabulated.get(&types)
    }

    /// Every fixed atom once, sorted.
    pub fn fixed(&self) -> &[usize] {
        &self.fixed
    }

    /// Feeds every bit of it to a hasher, so that processes can compare theirs.
    #[doc(hidden)]
    pub fn hash_into(&self, hasher: &mut impl Hasher) {
        let Self { charges, lj_types, lj_table, exclusions, one_four, tabulated, fixed } = self;
        (lj_types, exclusions, fixed, tabulated.keys().collect::<Vec<_>>()).hash(hasher);
        one_four.iter().for_each(|pair| pair.atoms.hash(hasher));
        let tables = tabulated
            .values()
            .flat_map(|table| [&[table.start(), table.end()], table.energies(), table.forces()].concat());
        let pairs = lj_table.as_slice().iter().flat_map(|lj| [lj.a, lj.b]);
        let scaled = one_four.iter().flat_map(|pair| [pair.coulomb_scale, pair.lj.a, pair.lj.b]);
        charges
            .iter()
            .copied()
            .chain(pairs)
            .chain(scaled)
            .chain(tables)
            .for_each(|value| hasher.write_u64(value.to_bits()));
    }

    /// The same atoms, with none fixed.
    #[doc(hidden)]
    pub fn set_free(&self) -> Self {
        Self { fixed: Vec::new(), ..self.clone() }
    }

    /// The excluded pairs whose lower index is `atom`.
    #[doc(hidden)]
    pub fn exclusions_from(&self, atom: usize) -> impl Iterator<Item = &[usize; 2]> {
        starting_with(&self.exclusions, atom, |pair| pair[0])
    }

    /// These atoms alone, in this order. `place_of` finds an atom among them. The time follows their number alone.
    #[doc(hidden)]
    pub fn only(&self, atoms: &[usize], place_of: impl Fn(usize) -> Option<usize>) -> Result<Self> {
        let (mut exclusions, mut one_four, mut fixed) = (Vec::new(), Vec::new(), Vec::new());
        for (place, &atom) in atoms.iter().enumerate() {
            let local = |[_, partner]: [usize; 2]| Some([place, place_of(partner)?]);
            exclusions.extend(self.exclusions_from(atom).filter_map(|&pair| local(pair)));
            let pairs = starting_with(&self.one_four, atom, |pair| pair.atoms[0]);
            one_four.extend(pairs.filter_map(|pair| Some(OneFour { atoms: local(pair.atoms)?, ..*pair })));
            fixed.extend(self.fixed.binary_search(&atom).ok().map(|_| place));
        }
        let charges = atoms.iter().map(|&atom| self.charges[atom]).collect();
        let lj_types = atoms.iter().map(|&atom| self.lj_types[atom]).collect();
        let (lj_table, tabulated) = (self.lj_table.clone(), self.tabulated.clone());
        TopologyBuilder(Self { charges, lj_types, lj_table, exclusions, one_four, tabulated, fixed }).build()
    }
}

fn starting_with<T>(sorted: &[T], atom: usize, first: impl Fn(&T) -> usize) -> impl Iterator<Item = &T> {
    sorted[sorted.partition_point(|pair| first(pair) < atom)..].iter().take_while(move |pair| first(pair) == atom)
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

    /// Puts a table in the place of Lennard-Jones, or of an earlier table, between two types.
    ///
    /// It is used as it is: no switch and no tail correction applies. Coulomb and 1-4 pairs stay as they were.
    pub fn tabulated(mut self, mut types: [usize; 2], potential: TabulatedPotential) -> Self {
        types.sort_unstable();
        self.0.tabulated.insert(types, potential);
        self
    }

    /// Adds atoms that the caller holds still. Order and repeats do not matter.
    ///
    /// The pairs of two such atoms are skipped, 1-4 pairs and the exclusion correction included. The forces on all other
    /// atoms stay right, and the energy changes by a constant. But the virial and the forces on the fixed atoms are then
    /// incomplete: of what these do to each other, only PME's part is left.
    pub fn fixed(mut self, atoms: impl IntoIterator<Item = usize>) -> Self {
        self.0.fixed.extend(atoms);
        self
    }

    /// Checks every value and index.
    pub fn build(self) -> Result<Topology> {
        let Topology { charges, lj_types, lj_table, mut exclusions, mut one_four, tabulated, mut fixed } = self.0;
        let types = lj_table.types();
        check_charges(&charges)?;
        Error::check_count("LJ types", charges.len(), lj_types.len())?;
        if let Some(atom) = lj_types.iter().position(|&kind| kind >= types) {
            let reason = format!("atom index {atom} has type {}, but the table has {types}", lj_types[atom]);
            return Err(Error::invalid("LJ type", reason));
        }
        if let Some(pair) = tabulated.keys().find(|pair| pair[1] >= types) {
            let reason = format!("it is for types {pair:?}, but the LJ table has {types}");
            return Err(Error::invalid("tabulated potential", reason));
        }
        fixed.sort_unstable();
        fixed.dedup();
        if let Some(atom) = fixed.last().filter(|&&atom| atom >= charges.len()) {
            let reason = format!("atom index {atom} is out of range for {} atoms", charges.len());
            return Err(Error::invalid("fixed atom", reason));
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
        Ok(Topology { charges, lj_types, lj_table, exclusions, one_four, tabulated, fixed })
    }
}
