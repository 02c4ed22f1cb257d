//! Forces, energies and virials: of the whole, of pairs or PME alone, and along an alchemical path.

use molkern::{
    AlchemicalEvaluator, AlchemicalTotals, Alchemy, Cell, DeviceFrame, Evaluator, Pme, ResolvedSettings, Sums, Totals,
    Want,
};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::load;
use crate::arguments::{CellArray, GivenSettings, cell_of, derived, rows_to_numpy, values_of};
use crate::arrays::{Array, Delivery, Element, Order, Source};
use crate::device::Device;
use crate::engine::Planned;
use crate::errors::{Result, invalid};
use crate::topology::{Topology, indices_of};

/// The attributes of `molkern.Alchemy`.
#[derive(FromPyObject)]
struct GivenAlchemy<'py> {
    appearing: PyReadonlyArray1<'py, i64>,
    vanishing: PyReadonlyArray1<'py, i64>,
    decouple: bool,
    electrostatic_start: f64,
    lj_end: f64,
    soft_core: f64,
}

/// Whether the energy and the virial are wanted, and which part of the forces.
#[derive(FromPyObject)]
struct GivenWant<'py>(Bound<'py, PyAny>, Bound<'py, PyAny>, Option<Bound<'py, PyAny>>);

impl GivenWant<'_> {
    fn build(&self) -> Result<Want> {
        let part = match self.2.as_ref().map(ToString::to_string).as_deref() {
            None => Want::FORCES,
            Some("fast") => Want::FAST_PART,
            Some("slow") => Want::SLOW_PART,
            Some(name) => return Err(invalid("part", format!("{name:?} is not fast or slow"))),
        };
        let when = |is_wanted, want| if is_wanted { want } else { Want::FORCES };
        Ok(part | when(self.0.is_truthy()?, Want::ENERGY) | when(self.1.is_truthy()?, Want::VIRIAL))
    }
}

struct MeshAlone {
    delivery: Delivery,
    pme: Pme,
    frame: DeviceFrame,
    sums: Sums,
}

enum Kind {
    Plain(Box<Evaluator>),
    Alchemical(Box<AlchemicalEvaluator>),
    Mesh(Box<MeshAlone>),
}

struct Step {
    positions: Array,
    forces: Array,
    cell: Option<Cell>,
    lambda: f64,
    want: Want,
    order: Order,
}

fn widened(plain: Totals) -> AlchemicalTotals {
    let mut totals = AlchemicalTotals::default();
    (totals.energy, totals.virial, totals.numerics_version) = (plain.energy, plain.virial, plain.numerics_version);
    totals
}

impl Kind {
    fn compute_on_host(&mut self, step: &mut Step) -> Result<AlchemicalTotals> {
        let Step { ref positions, ref mut forces, cell, lambda, want, order } = *step;
        forces.fill_rows(positions, |forces| match self {
            Self::Plain(plan) => Ok(widened(plan.compute_into(&*positions.rows()?, cell.as_ref(), want, forces)?)),
            Self::Alchemical(plan) => {
                Ok(plan.compute_into(&*positions.rows()?, cell.as_ref(), lambda, want, forces)?)
            }
            Self::Mesh(mesh) => {
                let totals = mesh.evaluate(positions, cell.as_ref(), want, order)?;
                Ok(mesh.sums.read_forces(forces).map(|()| totals)?)
            }
        })
    }

    fn compute_on_device(&mut self, step: &Step) -> Result<AlchemicalTotals> {
        let Step { ref positions, ref forces, cell, lambda, want, order } = *step;
        let (from, to, cell) = (positions.readable_on_device()?, forces.on_device()?, cell.as_ref());
        let totals = match self {
            Self::Plain(plan) => widened(plan.compute_on_device(from, cell, want, to, order.stream)?),
            // It waits for the forces too.
            Self::Alchemical(plan) => return Ok(plan.compute_on_device(from, cell, lambda, want, to, order.stream)?),
            Self::Mesh(mesh) => {
                let totals = mesh.evaluate(positions, cell, want, order)?;
                let address = mesh.sums.forces_address().ok_or_else(|| invalid("plan", "its forces are on no GPU"))?;
                let source = Source::values(address, Element::F64, 3 * positions.atoms());
                return mesh.delivery.send(&[(source, forces)], order).map(|()| totals);
            }
        };
        if order.must_wait { self.finish() } else { Ok(totals) }
    }

    /// Returns whether it could start the step without waiting.
    fn enqueue(&mut self, step: &Step) -> Result<bool> {
        let Step { ref positions, ref forces, cell, lambda, want, order } = *step;
        if positions.is_on_host() || order.must_wait {
            return Ok(false);
        }
        let (from, to, cell) = (positions.readable_on_device()?, forces.on_device()?, cell.as_ref());
        match self {
            Self::Plain(plan) => plan.enqueue(from, cell, want, to, order.stream)?,
            Self::Alchemical(plan) => plan.enqueue(from, cell, lambda, want, to, order.stream)?,
            Self::Mesh(_) => return Ok(false),
        }
        Ok(true)
    }

    fn finish(&mut self) -> Result<AlchemicalTotals> {
        match self {
            Self::Plain(plan) => Ok(widened(plan.finish()?)),
            Self::Alchemical(plan) => Ok(plan.finish()?),
            Self::Mesh(_) => Err(invalid("evaluator", "it has no step to finish")),
        }
    }
}

impl MeshAlone {
    fn evaluate(
        &mut self,
        positions: &Array,
        cell: Option<&Cell>,
        want: Want,
        order: Order,
    ) -> Result<AlchemicalTotals> {
        self.delivery.wait()?;
        load(&mut self.frame, positions, cell, order)?;
        Ok(widened(self.sums.enqueue(&self.frame, [&mut self.pme], want)?.finish()?))
    }
}

struct State {
    kind: Kind,
    /// Those of the last step, unless it failed or was only enqueued.
    totals: Option<AlchemicalTotals>,
    /// Whether steps may be running. One that is refused leaves those before it to be finished.
    is_enqueued: bool,
}

impl State {
    fn step(&mut self, step: &mut Step, waits: bool) -> Result<Option<AlchemicalTotals>> {
        self.totals = None;
        if !waits && self.kind.enqueue(step)? {
            self.is_enqueued = true;
            return Ok(None);
        }
        let is_on_host = step.positions.is_on_host();
        let totals = if is_on_host { self.kind.compute_on_host(step) } else { self.kind.compute_on_device(step) }?;
        (self.totals, self.is_enqueued) = (Some(totals), false);
        Ok(self.totals.clone().filter(|_| waits))
    }

    fn finish(&mut self) -> Result<AlchemicalTotals> {
        if std::mem::take(&mut self.is_enqueued) {
            self.totals = Some(self.kind.finish()?);
        }
        self.totals.clone().ok_or_else(|| invalid("evaluator", "it has no step to finish"))
    }
}

/// The energy's terms, the virial, the numerics version, the parts of dU/dλ, and the foreign energies.
fn totals_to_python<'py>(py: Python<'py>, totals: &AlchemicalTotals) -> PyResult<Bound<'py, PyTuple>> {
    let energy = totals.energy.map(|terms| {
        let molkern::Energy { lj_pairs, lj_one_four, lj_tail, direct, coulomb_one_four, exclusion, .. } = terms;
        let (reciprocal, own, background) = (terms.reciprocal, terms.self_energy, terms.background);
        (lj_pairs, lj_one_four, lj_tail, direct, coulomb_one_four, exclusion, reciprocal, own, background)
    });
    let virial = totals.virial.map(|virial| rows_to_numpy(py, virial.into())).transpose()?;
    let slopes = totals
        .du_dlambda
        .map(|du| (du.appearing_electrostatic, du.appearing_lj, du.vanishing_electrostatic, du.vanishing_lj));
    let foreign = slopes.map(|_| PyArray1::from_slice(py, &totals.foreign));
    (energy, virial, totals.numerics_version, slopes, foreign).into_pyobject(py)
}

#[pyclass(frozen, module = "molkern._native")]
pub struct Forces {
    plan: Planned<State>,
    settings: ResolvedSettings,
}

#[pymethods]
impl Forces {
    /// `terms` is `all`, `pairs` or `mesh`, unless there is an `alchemy`.
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        topology: &Topology,
        cell: CellArray<'_>,
        settings: GivenSettings,
        terms: &str,
        alchemy: Option<GivenAlchemy<'_>>,
    ) -> Result<Self> {
        let (topology, cell, settings) = (&topology.0, cell_of(cell)?, settings.build()?);
        let alchemy = alchemy.map(|given| {
            let atoms = Alchemy::new().appearing(indices_of(&given.appearing)).vanishing(indices_of(&given.vanishing));
            let schedule = atoms.electrostatic_start(given.electrostatic_start).lj_end(given.lj_end);
            schedule.soft_core(given.soft_core).decouple(given.decouple)
        });
        let plan = Planned::new(py, device, |on| {
            let (device, cell) = (&on.inner, cell.as_ref());
            let kind = match (&alchemy, terms) {
                (Some(alchemy), _) => Kind::Alchemical(device.plan_alchemy(topology, cell, &settings, alchemy)?.into()),
                (_, "pairs") => {
                    Kind::Plain(Evaluator::from_plans(device.plan_nonbonded(topology, cell, &settings)?, None)?.into())
                }
                (_, "mesh") => {
                    let cell = cell.ok_or_else(|| invalid("cell", "PME needs one"))?;
                    let pme = device.plan_pme(topology.charges(), cell, &settings)?;
                    let (frame, sums) = (device.frame(topology.atoms())?, device.sums(topology.atoms())?);
                    Kind::Mesh(MeshAlone { delivery: Delivery::new(on), pme, frame, sums }.into())
                }
                _ => Kind::Plain(device.plan_energy(topology, cell, &settings)?.into()),
            };
            Ok(State { kind, totals: None, is_enqueued: false })
        })?;
        Ok(Self { plan, settings: settings.resolve(cell.as_ref())? })
    }

    fn derived_settings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        derived(py, &self.settings)
    }

    /// Those of an alchemical plan must be on the host.
    #[pyo3(signature = (charges, stream, /))]
    fn set_charges(&self, charges: &Bound<'_, PyAny>, stream: Option<usize>) -> Result<()> {
        let (py, charges, stream) = (charges.py(), Array::charges(charges)?, Order::new(stream).stream);
        self.plan.engine.check_reach(&charges)?;
        self.plan.run(py, |state| {
            Ok(match (&mut state.kind, charges.is_on_host()) {
                (Kind::Plain(plan), true) => plan.set_charges(&charges.values()?),
                (Kind::Plain(plan), false) => plan.set_charges_on_gpu(charges.readable_on_device()?, stream),
                (Kind::Mesh(mesh), true) => mesh.pme.set_charges(&charges.values()?),
                (Kind::Mesh(mesh), false) => mesh.pme.set_charges_on_gpu(charges.readable_on_device()?, stream),
                (Kind::Alchemical(plan), _) => plan.set_charges(&charges.values()?),
            }?)
        })
    }

    fn set_foreign_lambdas(&self, py: Python<'_>, lambdas: PyReadonlyArray1<'_, f64>) -> Result<()> {
        let lambdas = values_of(&lambdas);
        self.plan.run(py, |state| match &mut state.kind {
            Kind::Alchemical(plan) => Ok(plan.set_foreign_lambdas(&lambdas)?),
            _ => Err(invalid("plan", "it is not alchemical")),
        })
    }

    /// Returns the totals if it `waits`.
    #[allow(clippy::too_many_arguments, reason = "Python's call is fastest with plain arguments")]
    fn step<'py>(
        &self,
        positions: &Bound<'py, PyAny>,
        stream: Option<usize>,
        cell: CellArray<'py>,
        lambda_: f64,
        want: GivenWant<'py>,
        forces: &Bound<'py, PyAny>,
        waits: bool,
    ) -> Result<Option<Bound<'py, PyTuple>>> {
        let (py, positions) = (positions.py(), Array::vectors("positions", positions)?);
        self.plan.engine.check_reach(&positions)?;
        let (forces, order) = (Array::vectors_like("out", forces, &positions)?, Order::new(stream));
        let step = &mut Step { positions, forces, cell: cell_of(cell)?, lambda: lambda_, want: want.build()?, order };
        let totals = self.plan.run(py, |state| state.step(step, waits))?;
        Ok(totals.map(|totals| totals_to_python(py, &totals)).transpose()?)
    }

    fn finish<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(totals_to_python(py, &self.plan.run(py, State::finish)?)?)
    }
}
