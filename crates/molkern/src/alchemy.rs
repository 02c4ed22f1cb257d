//! Evaluations along an alchemical path.

use std::sync::Arc;

use molkern_core::alchemy::totals::{HostTerms, Sources, place};
use molkern_core::alchemy::{MAX_FOREIGN, Partitions, State};
use molkern_core::pme::PmeSpec;

use crate::{
    AlchemicalTotals, Alchemy, Cell, Device, DeviceVectors, DeviceVectorsMut, DuDlambda, Energy, Error, Evaluator,
    Nonbonded, Pme, ResolvedSettings, Result, Settings, Stream, Sums, Topology, Totals, Vectors, VectorsMut, Want,
};

/// Computes the forces of an [`Alchemy`] at one λ and, in the same pass, dU/dλ and the energy at other λ.
/// [`Device::plan_alchemy`] makes it.
///
/// ```
/// use molkern::{Alchemy, Cell, Device, Settings, Topology, Want};
///
/// let topology = Topology::builder([1.0, -1.0]).build()?;
/// let (cell, alchemy) = (Cell::orthorhombic([30.0; 3])?, Alchemy::new().appearing([1]));
/// let mut evaluator = Device::auto().plan_alchemy(&topology, Some(&cell), &Settings::new(9.0), &alchemy)?;
/// evaluator.set_foreign_lambdas(&[0.0, 1.0])?;
/// let result = evaluator.compute(&[[0.0; 3], [3.0, 0.0, 0.0]], Some(&cell), 0.75, Want::ENERGY)?;
/// // Electrostatics appears over the second half of the path.
/// let difference = result.foreign[1] - result.foreign[0];
/// assert!((result.du_dlambda.unwrap().total() - 2.0 * difference).abs() < 1e-6);
/// # Ok::<(), molkern::Error>(())
/// ```
pub struct AlchemicalEvaluator {
    /// Its totals leave out what depends on λ, which is in the tallies.
    inner: Evaluator,
    partitions: Arc<Partitions>,
    host: HostTerms,
    foreign: Vec<State>,
    /// The evaluation that was started last.
    last: Option<Request>,
    /// Its totals, if what they follow from has been replaced since.
    kept: Option<AlchemicalTotals>,
}

/// The result of [`AlchemicalEvaluator::compute`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AlchemicalEvaluation {
    /// The force on each atom, in kcal/mol/Å.
    pub forces: Vec<[f64; 3]>,
    /// The terms of the energy at the λ in hand, if they were asked for.
    pub energy: Option<Energy>,
    /// Σ r⊗F in kcal/mol, if it was asked for.
    pub virial: Option<[[f64; 3]; 3]>,
    /// It comes with the energy.
    pub du_dlambda: Option<DuDlambda>,
    /// As [`AlchemicalTotals::foreign`].
    pub foreign: Vec<f64>,
    /// [`NUMERICS_VERSION`](crate::NUMERICS_VERSION) if the precision is exact, and otherwise `None`.
    pub numerics_version: Option<u32>,
}

#[derive(Clone)]
struct Request {
    lambda: f64,
    want: Want,
    /// That of `lambda`, then the foreign ones.
    states: Arc<[State]>,
}

pub(crate) fn foreign_states(partitions: &Partitions, lambdas: &[f64]) -> Result<Vec<State>> {
    if lambdas.len() > MAX_FOREIGN {
        let reason = format!("{} are above the limit of {MAX_FOREIGN}", lambdas.len());
        return Err(Error::invalid("foreign lambdas", reason));
    }
    lambdas.iter().map(|&lambda| partitions.state("foreign lambda", lambda)).collect()
}

impl AlchemicalEvaluator {
    pub(crate) fn new(
        device: &Device,
        topology: &Topology,
        cell: Option<&Cell>,
        settings: &Settings,
        alchemy: &Alchemy,
    ) -> Result<Self> {
        let partitions = Arc::new(alchemy.resolve(topology)?);
        let nonbonded = Nonbonded::new(device, topology, cell, settings, Some(&partitions))?;
        let host = HostTerms::new(topology, nonbonded.settings(), &partitions);
        let pme =
            PmeSpec::of(nonbonded.settings()).map(|spec| Pme::new(device, topology.charges(), spec, Some(&partitions)));
        let mut inner = Evaluator::from_plans(nonbonded, pme.transpose()?)?;
        inner.sums.store.set_tallies(place::lj(1))?;
        Ok(Self { inner, partitions, host, foreign: Vec::new(), last: None, kept: None })
    }

    /// Every value that the evaluator uses, α and the grid among them.
    pub fn settings(&self) -> &ResolvedSettings {
        self.inner.settings()
    }

    /// How many PME grids an evaluation of the energy solves, which its cost follows. It is zero without PME.
    #[doc(hidden)]
    pub fn grids(&self) -> usize {
        self.settings().mesh.map_or(0, |_| self.partitions.grids().len())
    }

    /// Replaces the charges, in e. They are those of the atoms when they are wholly present.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.keep_totals()?;
        self.inner.set_charges(charges)?;
        self.host.set_charges(self.inner.settings(), &self.partitions, charges);
        Ok(())
    }

    /// Replaces the λ at which later evaluations also give the energy: up to 4,096, each from 0 to 1.
    pub fn set_foreign_lambdas(&mut self, lambdas: &[f64]) -> Result<()> {
        let states = foreign_states(&self.partitions, lambdas)?;
        self.keep_totals()?;
        self.inner.sums.store.set_tallies(place::lj(1 + states.len()))?;
        self.foreign = states;
        Ok(())
    }

    /// Evaluates one set of positions, in Å, at a λ from 0 to 1.
    pub fn compute(
        &mut self,
        positions: &(impl Vectors + ?Sized),
        cell: Option<&Cell>,
        lambda: f64,
        want: Want,
    ) -> Result<AlchemicalEvaluation> {
        let mut forces = vec![[0.0; 3]; self.inner.frame.atoms];
        let AlchemicalTotals { energy, virial, du_dlambda, foreign, numerics_version, .. } =
            self.compute_into(positions, cell, lambda, want, &mut forces)?;
        Ok(AlchemicalEvaluation { forces, energy, virial, du_dlambda, foreign, numerics_version })
    }

    /// Like [`Self::compute`], but overwrites the caller's `forces`.
    pub fn compute_into(
        &mut self,
        positions: &(impl Vectors + ?Sized),
        cell: Option<&Cell>,
        lambda: f64,
        want: Want,
        forces: &mut (impl VectorsMut + ?Sized),
    ) -> Result<AlchemicalTotals> {
        let totals = self.compute_totals(positions, cell, lambda, want)?;
        self.inner.sums.read_forces(forces).map(|()| totals)
    }

    /// For the program: the same, without copying the forces out.
    #[doc(hidden)]
    pub fn compute_totals(
        &mut self,
        positions: &(impl Vectors + ?Sized),
        cell: Option<&Cell>,
        lambda: f64,
        want: Want,
    ) -> Result<AlchemicalTotals> {
        self.evaluate(lambda, want, |inner| inner.evaluate(positions, cell, want))
    }

    /// As [`Evaluator::compute_on_device`].
    pub fn compute_on_device(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        lambda: f64,
        want: Want,
        forces: DeviceVectorsMut,
        stream: Stream,
    ) -> Result<AlchemicalTotals> {
        self.step(lambda, want, |inner| inner.compute_on_device(positions, cell, want, forces, stream).map(drop))?;
        self.finish()
    }

    /// As [`Evaluator::enqueue`]. A step is steady even if λ changes.
    pub fn enqueue(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        lambda: f64,
        want: Want,
        forces: DeviceVectorsMut,
        stream: Stream,
    ) -> Result<()> {
        self.step(lambda, want, |inner| inner.enqueue(positions, cell, want, forces, stream))
    }

    /// As [`Evaluator::finish`].
    pub fn finish(&mut self) -> Result<AlchemicalTotals> {
        let plain = self.inner.finish()?;
        match (&self.kept, &self.last) {
            (Some(totals), _) => Ok(totals.clone()),
            (_, Some(request)) => self.combine(plain, request),
            _ => Err(Error::invalid("evaluator", "it has no step to finish")),
        }
    }

    /// Lets benchmarks evaluate the positions of the last [`Self::compute`] again.
    #[doc(hidden)]
    pub fn repeat(&mut self, lambda: f64, want: Want) -> Result<AlchemicalTotals> {
        self.evaluate(lambda, want, |inner| inner.sums.start(&inner.frame, inner.plans.all(), want)?.finish())
    }

    /// Lets benchmarks time the stages.
    #[doc(hidden)]
    pub fn sums_mut(&mut self) -> &mut Sums {
        &mut self.inner.sums
    }

    fn evaluate(
        &mut self,
        lambda: f64,
        want: Want,
        run: impl FnOnce(&mut Evaluator) -> Result<Totals>,
    ) -> Result<AlchemicalTotals> {
        self.inner.drain()?;
        self.inner.steps.forget_totals();
        self.inner.sums.forget_forces();
        self.kept = None;
        let request = self.prepare(lambda, want)?;
        let plain = run(&mut self.inner)?;
        self.combine(plain, &request)
    }

    fn step(&mut self, lambda: f64, want: Want, run: impl FnOnce(&mut Evaluator) -> Result<()>) -> Result<()> {
        let request = self.prepare(lambda, want)?;
        run(&mut self.inner)?;
        (self.last, self.kept) = (Some(request), None);
        Ok(())
    }

    /// Waits for any steps, and works out the totals of the last while that is still possible.
    fn keep_totals(&mut self) -> Result<()> {
        self.inner.drain()?;
        self.kept = self.finish().ok();
        Ok(())
    }

    fn prepare(&mut self, lambda: f64, want: Want) -> Result<Request> {
        let own = self.partitions.state("lambda", lambda)?;
        let states: Arc<[State]> = [own].into_iter().chain(self.foreign.iter().copied()).collect();
        self.inner.plans.set_states(&states);
        Ok(Request { lambda, want, states })
    }

    fn combine(&self, plain: Totals, request: &Request) -> Result<AlchemicalTotals> {
        let Evaluator { sums, frame, .. } = &self.inner;
        let (cell, part) = (frame.geometry()?.cell.as_ref(), request.want.part());
        let sources = Sources { plain, tallies: &sums.tallies, host: &self.host, cell, part };
        Ok(sources.combine(&self.partitions, request.lambda, &request.states))
    }
}
