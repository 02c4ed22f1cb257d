//! A whole evaluation over several ranks, made of the parts beside this module.

mod division;
mod link;
mod mesh;
mod network;
mod pairs;
mod partition;
mod route;

use std::convert::identity;
use std::hash::{DefaultHasher, Hash, Hasher};

use molkern_core::fixed::{Ledger, add_units, from_fixed};
use molkern_core::lattice::check_positions;
use molkern_core::vector::Vector;

use super::{Model, Step, Subtotals};
use crate::sums::too_large;
use crate::{Device, Error, Result, Vectors, VectorsMut};
use division::Division;
use link::Link;
pub use link::Traffic;
use mesh::LocalMesh;
pub use network::{Network, on_threads};
use pairs::Lists;
use partition::Partition;

/// One rank's share of whole evaluations, with a domain of the cell and a pencil of the PME grid.
/// `Device::plan_distributed` makes it, under the feature `mpi`.
///
/// All ranks must call [`Self::compute`] together. If it fails on one, it fails on all, and can be called again.
#[cfg_attr(not(feature = "mpi"), doc(hidden))]
pub struct Distributed<'a> {
    device: Device,
    model: Model,
    link: Link<'a>,
    division: Division,
    mesh: Option<LocalMesh>,
    /// They are planned together, at the first evaluation and whenever the atoms have moved too far.
    domain: Option<(Partition, Lists)>,
    partitions: u64,
    forces: Vec<[i64; 3]>,
}

impl Device {
    /// Plans this rank's share of whole evaluations. All ranks call it together, with equal models.
    ///
    /// `domains` are how many there are along a, b and c of the [reduced](crate::Cell::reduced) cell. By default they are
    /// those with the least halo. None may be thinner than the cutoff.
    #[cfg(feature = "mpi")]
    pub fn plan_distributed<'a>(
        &self,
        ranks: &'a crate::Ranks,
        model: &Model,
        domains: Option<[usize; 3]>,
    ) -> Result<Distributed<'a>> {
        self.plan_over(ranks, model, domains)
    }

    /// The same over any network.
    #[doc(hidden)]
    pub fn plan_over<'a>(
        &self,
        network: &'a dyn Network,
        model: &Model,
        domains: Option<[usize; 3]>,
    ) -> Result<Distributed<'a>> {
        let mut link = Link::new(network);
        let describe = |hasher: &mut DefaultHasher| {
            format!("{:?}", (model.settings(), &model.0.cell, domains, model.partitions_of(&[]))).hash(hasher);
            model.partitions().map(|all| &all.labels).hash(hasher);
            model.0.topology.hash_into(hasher);
        };
        check_same(&mut link, "model", describe, false)?;
        let division = Division::new(network.count(), domains, &model.0.cell, model.settings())?;
        let mesh = link.attempt(|| LocalMesh::new(self, model, &division, network.rank())).flatten();
        link.agree(&mut [], i64::max)?;
        let (device, model) = (self.clone(), model.clone());
        Ok(Distributed { device, model, link, division, mesh, domain: None, partitions: 0, forces: Vec::new() })
    }
}

/// Fails on all ranks unless they describe something alike. Returns whether any raised its `flag`.
fn check_same(
    link: &mut Link,
    name: &'static str,
    describe: impl FnOnce(&mut DefaultHasher),
    flag: bool,
) -> Result<bool> {
    let mut hasher = DefaultHasher::new();
    describe(&mut hasher);
    let mut words = [hasher.finish() as i64, !hasher.finish() as i64, flag.into()];
    link.agree(&mut words, i64::max)?;
    if words[0] == !words[1] { Ok(words[2] != 0) } else { Err(Error::invalid(name, "it is not the same on all ranks")) }
}

impl Distributed<'_> {
    /// How many domains there are along a, b and c of the reduced cell.
    pub fn domains(&self) -> [usize; 3] {
        self.division.pieces
    }

    /// The atoms that the last evaluation had in this rank's domain, in ascending order. If every rank gives its own,
    /// only halos travel.
    pub fn home_atoms(&self) -> &[usize] {
        self.domain.as_ref().map_or(&[], |(partition, _)| &partition.atoms[..partition.home_count])
    }

    /// How many times the atoms have been dealt out, and what this rank has sent so far.
    #[doc(hidden)]
    pub fn history(&self) -> (u64, Traffic) {
        (self.partitions, self.link.traffic)
    }

    /// Evaluates the positions that all ranks give together, in Å.
    ///
    /// Each rank gives any `atoms`, by their indices in the topology, so long as each atom is given once; one rank may
    /// give all. It gets the forces of the same atoms, in kcal/mol/Å, and the sum of all ranks for [`Step::totals`].
    pub fn compute(
        &mut self,
        atoms: &[usize],
        positions: &(impl Vectors + ?Sized),
        step: &Step,
        forces: &mut (impl VectorsMut + ?Sized),
    ) -> Result<Subtotals> {
        let rows = self.link.attempt(|| {
            self.model.check_step(step)?;
            self.division.check(&step.cell, self.model.settings())?;
            let (rows, count) = (positions.rows_as_f64()?, self.model.0.topology.atoms());
            Error::check_count("positions", atoms.len(), rows.len())?;
            Error::check_count("room for forces", atoms.len(), forces.row_count()?)?;
            if let Some(atom) = atoms.iter().find(|&&atom| atom >= count) {
                return Err(Error::invalid("atoms", format!("atom index {atom} is out of range for {count} atoms")));
            }
            check_positions(&rows).map_err(|error| error.renumbered(|atom| atoms[atom])).map(|()| rows)
        });
        let slack = self.mesh.as_ref().map_or([1.0; 3], LocalMesh::slack);
        let holds = rows.as_ref().zip(self.domain.as_ref()).is_some_and(|(rows, (partition, _))| {
            partition.holds(&self.model, &self.division, (atoms, rows), &step.cell, slack)
        });
        let describe = |hasher: &mut _| format!("{:?}", (step.cell, step.want, &step.states)).hash(hasher);
        let is_stale = check_same(&mut self.link, "step", describe, !holds)?;
        let rows = rows.unwrap_or_default();

        let (mut partition, mut lists) = match self.domain.take().filter(|_| !is_stale) {
            Some((mut partition, lists)) => {
                partition.migration.forward(&mut self.link, &rows)?.deliver(&rows, &mut partition.positions, identity);
                (partition, lists)
            }
            None => self.deal_out((atoms, &rows), step)?,
        };
        let subtotals = self.evaluate(&mut partition, &mut lists, step)?;
        let (partition, _) = self.domain.insert((partition, lists));
        let arrivals = partition.migration.back(&mut self.link, &self.forces)?;
        forces.fill_rows(&|rows| {
            arrivals.deliver(&self.forces, rows, |units| units.map(from_fixed));
            Ok(())
        })?;
        Ok(subtotals)
    }

    fn deal_out(&mut self, given: (&[usize], &[Vector]), step: &Step) -> Result<(Partition, Lists)> {
        let Self { device, model, link, division, mesh, .. } = self;
        let (partition, rank) = (Partition::new(link, model, division, given, &step.cell)?, link.network.rank());
        let lists = link.attempt(|| Lists::new(device, model, division, rank, &partition)).unwrap_or_default();
        let home = (&partition.atoms[..partition.home_count], &partition.positions[..partition.home_count]);
        mesh.iter_mut().try_for_each(|mesh| mesh.set_atoms(link, (device, model), home, &step.cell))?;
        link.agree(&mut [], i64::max)?;
        self.partitions += 1;
        Ok((partition, lists))
    }

    /// Leaves the forces of the domain's atoms first in `self.forces`. On a GPU the lists run during the exchanges.
    fn evaluate(&mut self, partition: &mut Partition, lists: &mut Lists, step: &Step) -> Result<Subtotals> {
        let (Self { link, mesh, forces, .. }, Partition { halo, positions, home_count, .. }) = (self, partition);
        let (mut subtotals, reduced) = (step.subtotals(), Step { cell: step.cell.reduced(), ..step.clone() });
        forces.clear();
        forces.resize(positions.len(), [0; 3]);

        link.attempt(|| lists.home.iter_mut().try_for_each(|list| list.start(positions, &reduced)));
        halo.forward(link, positions)?.merge(positions, |kept, position| *kept = position);
        link.attempt(|| lists.outer.iter_mut().try_for_each(|list| list.start(positions, &reduced)));
        let home = (&positions[..*home_count], step);
        mesh.iter_mut().try_for_each(|mesh| mesh.evaluate(link, home, forces, &mut subtotals))?;
        link.attempt(|| lists.outer.iter_mut().try_for_each(|list| list.finish(forces, &mut subtotals)));
        halo.back(link, forces)?.merge(forces, add_units);
        link.attempt(|| lists.home.iter_mut().try_for_each(|list| list.finish(forces, &mut subtotals)));

        link.agree(subtotals.words_mut(), i64::wrapping_add)?;
        if subtotals.round(step.tallies()).is_ok() {
            return Ok(subtotals);
        }
        let mut worst = [subtotals.worst as i64];
        link.agree(&mut worst, i64::max)?;
        Err(too_large(Ledger { worst: worst[0] as u64, ..Ledger::default() }.worst_atom()))
    }
}
