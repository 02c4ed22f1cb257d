//! What an evaluation is asked for, and what it returns beside the forces.

/// What to compute. Forces always come; combine the others with `|`.
///
/// For multiple time steps, [`Self::FAST_PART`] or [`Self::SLOW_PART`] keeps the forces, the energies and the virial to that part.
/// The two parts add up to the whole, which is what neither or both give.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Want {
    energy: bool,
    virial: bool,
    fast: bool,
    slow: bool,
}

/// The interactions that an evaluation covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Part {
    Whole,
    Fast,
    Slow,
}

impl Want {
    /// Forces alone, which is fastest.
    pub const FORCES: Self = Self { energy: false, virial: false, fast: false, slow: false };
    /// Forces and energies.
    pub const ENERGY: Self = Self { energy: true, ..Self::FORCES };
    /// Forces and the virial.
    pub const VIRIAL: Self = Self { virial: true, ..Self::FORCES };
    /// Only what changes quickly: Lennard-Jones, tables, 1-4 pairs, and k·qᵢqⱼ·(1/r − (3 − r²/c²)/2c), which falls to
    /// zero with its force at the cutoff c.
    pub const FAST_PART: Self = Self { fast: true, ..Self::FORCES };
    /// Only the smooth rest of the electrostatics, PME included.
    pub const SLOW_PART: Self = Self { slow: true, ..Self::FORCES };

    /// Whether energies are asked for.
    pub fn energy(self) -> bool {
        self.energy
    }

    /// Whether the virial is asked for.
    pub fn virial(self) -> bool {
        self.virial
    }

    #[doc(hidden)]
    pub fn has_totals(self) -> bool {
        self.energy || self.virial
    }

    #[doc(hidden)]
    pub fn part(self) -> Part {
        match (self.fast, self.slow) {
            (true, false) => Part::Fast,
            (false, true) => Part::Slow,
            _ => Part::Whole,
        }
    }
}

impl std::ops::BitOr for Want {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            energy: self.energy || other.energy,
            virial: self.virial || other.virial,
            fast: self.fast || other.fast,
            slow: self.slow || other.slow,
        }
    }
}

/// The terms of the energy, in kcal/mol.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct Energy {
    /// Lennard-Jones, or the tabulated potential, of the pairs within the cutoff that are not excluded.
    pub lj_pairs: f64,
    /// Lennard-Jones of the 1-4 pairs.
    pub lj_one_four: f64,
    /// The tail correction, if it was set.
    pub lj_tail: f64,
    /// Coulomb over the same pairs as `lj_pairs`: k·qᵢqⱼ·erfc(αr)/r with PME, or else plain or with a reaction field.
    pub direct: f64,
    /// Plain, scaled Coulomb of the 1-4 pairs.
    pub coulomb_one_four: f64,
    /// −k·qᵢqⱼ·erf(αr)/r over the excluded pairs, which takes them out of `reciprocal`.
    pub exclusion: f64,
    /// The mesh sum.
    pub reciprocal: f64,
    /// −kα/√π·Σqᵢ².
    pub self_energy: f64,
    /// −kπ(Σqᵢ)²/(2Vα²), from the uniform charge that neutralises the cell.
    pub background: f64,
}

impl Energy {
    /// All Lennard-Jones terms.
    pub fn lj(&self) -> f64 {
        self.lj_pairs + self.lj_one_four + self.lj_tail
    }

    /// All electrostatic terms.
    pub fn electrostatic(&self) -> f64 {
        self.direct + self.coulomb_one_four + self.exclusion + self.reciprocal + self.self_energy + self.background
    }

    /// The whole nonbonded energy.
    pub fn total(&self) -> f64 {
        self.lj() + self.electrostatic()
    }
}

/// The energy and the virial of one evaluation; each is `None` unless it was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct Totals {
    /// The terms of the energy.
    pub energy: Option<Energy>,
    /// Σ r⊗F in kcal/mol, with no factor ½: minus the energy's derivative by strain. It is symmetric.
    pub virial: Option<[[f64; 3]; 3]>,
    /// [`NUMERICS_VERSION`](crate::NUMERICS_VERSION) if every plan was exact, and otherwise `None`.
    pub numerics_version: Option<u32>,
}

impl Totals {
    /// Keeps what `want` asks for. `virial` is in the order xx, yy, zz, xy, xz, yz.
    #[doc(hidden)]
    pub fn select(want: Want, energy: Energy, virial: [f64; 6], exact: bool) -> Self {
        let [xx, yy, zz, xy, xz, yz] = virial;
        let virial = [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]];
        Self {
            energy: want.energy.then_some(energy),
            virial: want.virial.then_some(virial),
            numerics_version: exact.then_some(crate::NUMERICS_VERSION),
        }
    }
}
