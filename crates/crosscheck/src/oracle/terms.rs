//! Every way in which two atoms of a frame interact, short of the mesh and the tail.

use std::f64::consts::PI;

use molkern_core::vector::{Vector, norm, sub};
use molkern_core::{Cell, LennardJones, Part, ResolvedSettings, Switch, TabulatedPotential, Topology};

use super::potentials::{coulomb, soft_lennard_jones, tabulated};
use super::{Lattice, Pair};

/// One frame of a system.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    /// The atoms.
    pub topology: &'a Topology,
    /// Where they are.
    pub positions: &'a [Vector],
    /// The cell of a periodic system.
    pub cell: Option<&'a Cell>,
    /// The settings.
    pub settings: &'a ResolvedSettings,
    /// Those that count as inside the cutoff.
    pub pairs: &'a [Pair],
    /// The part of the forces.
    pub part: Part,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Ordinary,
    OneFour { coulomb_scale: f64 },
    Excluded,
}

/// A 1-4 pair has two of these, since it is excluded too.
#[derive(Debug, Clone, Copy)]
pub(super) struct Term<'a> {
    pub pair: Pair,
    pub kind: Kind,
    pub distance: f64,
    pub lj: LennardJones,
    pub table: Option<&'a TabulatedPotential>,
}

impl<'a> Input<'a> {
    /// The listed pairs of two fixed atoms are among them.
    pub(super) fn terms(self) -> impl Iterator<Item = Term<'a>> {
        let (Self { topology, positions, .. }, has_fast) = (self, self.part != Part::Slow);
        let term = |pair: Pair, kind, lj, table| Term { pair, kind, distance: norm(pair.displacement), lj, table };
        let ordinary = self.pairs.iter().map(move |&pair| {
            let types = pair.atoms.map(|atom| topology.lj_types()[atom]);
            let table = topology.tabulated(types).filter(|_| has_fast);
            term(pair, Kind::Ordinary, self.lj_between(pair.atoms), table)
        });
        let lattice = Lattice::new(self.cell);
        let nearest = move |atoms: [usize; 2]| {
            let [from, to] = atoms.map(|atom| positions[atom]);
            Pair { atoms, displacement: lattice.nearest_image(sub(to, from)) }
        };
        let scaled =
            topology.one_four().iter().filter(move |_| has_fast).map(move |one| {
                term(nearest(one.atoms), Kind::OneFour { coulomb_scale: one.coulomb_scale }, one.lj, None)
            });
        let excluded = topology.exclusions().iter();
        let excluded = excluded.map(move |&atoms| term(nearest(atoms), Kind::Excluded, LennardJones::default(), None));
        ordinary.chain(scaled).chain(excluded)
    }

    /// It is zero where a table takes its place, and in the slow part.
    pub(super) fn lj_between(&self, atoms: [usize; 2]) -> LennardJones {
        let types = atoms.map(|atom| self.topology.lj_types()[atom]);
        let applies = self.part != Part::Slow && self.topology.tabulated(types).is_none();
        self.topology.lj_table().get(types[0], types[1]).filter(|_| applies).unwrap_or_default()
    }

    /// The cell, if a mesh sum belongs to this part.
    pub(super) fn mesh_cell(&self) -> Option<&'a Cell> {
        self.cell.filter(|_| self.settings.mesh.is_some() && self.part != Part::Fast)
    }

    pub(super) fn charge_product(&self, term: &Term) -> f64 {
        term.pair.atoms.iter().map(|&atom| self.topology.charges()[atom]).product()
    }

    /// The term's electrostatic energy at r, between unit charges.
    pub(super) fn coulomb(&self, term: &Term, r: f64) -> f64 {
        let alpha = self.settings.mesh.filter(|_| self.part != Part::Fast).map_or(0.0, |mesh| mesh.alpha);
        let shape = match term.kind {
            Kind::Ordinary => coulomb(self.settings, self.part, r),
            Kind::OneFour { coulomb_scale } => coulomb_scale / r,
            Kind::Excluded if r < 1e-6 => -2.0 * alpha / PI.sqrt(),
            Kind::Excluded => -libm::erf(alpha * r) / r,
        };
        self.settings.coulomb_constant * shape
    }

    /// The size of that energy with no screening. An exclusion has none to speak of.
    pub(super) fn bare_coulomb(&self, term: &Term) -> f64 {
        match term.kind {
            Kind::Ordinary => self.settings.coulomb_constant / term.distance,
            Kind::OneFour { coulomb_scale } => coulomb_scale * self.settings.coulomb_constant / term.distance,
            Kind::Excluded => 0.0,
        }
    }

    /// The term's Lennard-Jones or tabulated energy, as a function of r and of the soft core's addition to r².
    ///
    /// It keeps to the piece that holds the term's distance and `shift`, so that a derivative never straddles two.
    pub(super) fn short_range(&self, term: &Term<'a>, shift: f64) -> impl Fn(f64, f64) -> f64 + use<'a> {
        let (Term { distance, lj, table, .. }, cutoff) = (*term, self.settings.cutoff);
        let switch = if term.kind == Kind::Ordinary { self.settings.switch } else { Switch::None };
        let is_force_switch = matches!(switch, Switch::Force(_));
        let switched_at = if is_force_switch { (distance * distance + shift).sqrt() } else { distance };
        let beyond = switch.distance().is_some_and(|on| switched_at > on);
        let is_zero = lj == LennardJones::default() || (is_force_switch && switched_at >= cutoff);
        move |r, shift| match table {
            Some(table) => tabulated(table, distance, r),
            None if is_zero => 0.0,
            None => soft_lennard_jones(lj, switch, cutoff, beyond, r, (r * r + shift).sqrt()),
        }
    }
}

impl Term<'_> {
    /// The squares of the repulsion and of the attraction, unswitched.
    pub fn lj_squares(&self, shift: f64) -> [f64; 2] {
        let cubed = (self.distance * self.distance + shift).powi(3);
        let square =
            |coefficient: f64, power: f64| if coefficient == 0.0 { 0.0 } else { (coefficient / power).powi(2) };
        [square(self.lj.a, cubed * cubed), square(self.lj.b, cubed)]
    }
}
