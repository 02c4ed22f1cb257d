//! Energies by group and by atom, as callers get them.

/// The energies between groups of atoms, in kcal/mol, with every term of the total.
///
/// An element is the sum, over the atoms of its column, of each one's energy with its row. That energy is halved for an
/// atom that is in the row itself. So two disjoint groups get E(A+B) − E(A) − E(B), and a group with itself gets E(A).
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub struct EnergyMatrix {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// Lennard-Jones, with 1-4 pairs, tables and the tail. Element (r, c) is at r·`columns` + c.
    pub lj: Vec<f64>,
    /// Electrostatics, with the reciprocal sum, the self energy and the background, in the same order.
    pub electrostatic: Vec<f64>,
    /// [`NUMERICS_VERSION`](crate::NUMERICS_VERSION) if the precision is exact, and otherwise `None`.
    pub numerics_version: Option<u32>,
}

/// Each atom's share of the energy, and the potential that it feels. The totals are those with no atom fixed.
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub struct PerAtom {
    /// Half of the Lennard-Jones of each of its pairs, in kcal/mol. These add up to [`Energy::lj`](crate::Energy::lj).
    pub lj: Vec<f64>,
    /// Half of its charge times its potential. These add up to [`Energy::electrostatic`](crate::Energy::electrostatic).
    pub electrostatic: Vec<f64>,
    /// The derivative of the energy by its charge, in kcal/mol/e. Uncharged atoms have one too.
    pub potential: Vec<f64>,
    /// [`NUMERICS_VERSION`](crate::NUMERICS_VERSION) if the precision is exact, and otherwise `None`.
    pub numerics_version: Option<u32>,
}
