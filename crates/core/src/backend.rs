//! What a backend implements. The `molkern` crate checks all arguments and drives one evaluation like this:
//!
//! ```text
//! sums.begin(want);  for each plan: plan.enqueue(frame, sums);  sums.submit();
//! sums.wait();       for each plan: plan.settle();              again from the top if any asks for a retry
//! ```
//!
//! A backend may do the work in `enqueue` or defer it. After an error in any call, the next `begin` starts afresh.
//!
//! With [`Streaming`], and while every plan is steady, any number of evaluations may come before one wait:
//!
//! ```text
//! import;  begin;  for each plan: enqueue;  submit;  for each plan: detach;  export;     and so on
//! wait;    take_failure;  for each plan: review;
//! ```

use std::any::Any;
use std::sync::Arc;

use crate::alchemy::{Partitions, State};
use crate::breakdown::{BreakdownPlan, BreakdownSpec};
use crate::charges::{ChargeArray, ChargeReader};
use crate::fixed::Ledger;
use crate::neighbors::{NeighborPlan, NeighborSettings};
use crate::nonbonded::{NonbondedPlan, NonbondedSpec};
use crate::pme::parts::{PatchPlan, PatchSpec, PencilPlan, PencilSpec};
use crate::pme::{PmePlan, PmeSpec};
use crate::rdf::{RdfBins, RdfPlan};
use crate::surface::SurfacePlan;
use crate::tally::Tally;
use crate::vector::Vector;
use crate::{Cell, DeviceVectors, DeviceVectorsMut, Energy, Error, Result, Stream, Want};

/// One device.
pub trait Backend: Any + Send + Sync {
    /// The hardware, for people.
    fn description(&self) -> String;
    /// Makes room for the positions of `atoms` atoms, which may be zero.
    fn frame(&self, atoms: usize) -> Result<Box<dyn FrameStore>>;
    /// Makes room for the sums of `atoms` atoms.
    fn sums(&self, atoms: usize) -> Result<Box<dyn SumStore>>;
    /// Plans pair forces and their neighbour list.
    fn plan_nonbonded(&self, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Box<dyn NonbondedPlan>>;
    /// Plans the mesh part of PME. With `partitions`, each grid's energy and virial go to the tallies, not weighted.
    fn plan_pme(
        &self,
        spec: &PmeSpec,
        charges: &[f64],
        partitions: Option<&Arc<Partitions>>,
    ) -> Result<Box<dyn PmePlan>>;
    /// Plans the spread and the gather on a part of the grid.
    fn plan_patch(&self, _spec: &PatchSpec) -> Result<Box<dyn PatchPlan>> {
        Err(whole_systems_only())
    }
    /// Plans the transforms of a part of the grid.
    fn plan_pencil(&self, _spec: &PencilSpec) -> Result<Box<dyn PencilPlan>> {
        Err(whole_systems_only())
    }
    /// Plans energies by group or by atom.
    fn plan_breakdown(&self, spec: &Arc<BreakdownSpec>, charges: &[f64]) -> Result<Box<dyn BreakdownPlan>>;
    /// Plans a search for explicit pairs.
    fn plan_neighbors(&self, settings: &NeighborSettings) -> Result<Box<dyn NeighborPlan>>;
    /// Plans a histogram of pair distances.
    fn plan_rdf(&self, bins: &RdfBins) -> Result<Box<dyn RdfPlan>>;
    /// Plans Gaussian densities and isosurfaces. The plan starts without atoms.
    fn plan_surface(&self) -> Result<Box<dyn SurfacePlan>>;
    /// Makes a reader of charges, on a GPU.
    fn charge_reader(&self, _atoms: usize) -> Result<Box<dyn ChargeReader>> {
        Err(gpus_only())
    }
    /// The bytes that this device's live objects hold, if it keeps count.
    fn memory_in_use(&self) -> Option<u64>;
}

/// Positions and their cell, on the device.
pub trait FrameStore: Any + Send + Sync {
    /// Replaces both. The count and the values have been checked.
    fn set(&mut self, positions: &[Vector], cell: Option<&Cell>) -> Result<()>;
    /// The same from a caller's memory, once the work so far on `stream` is done. The values have not been checked.
    fn set_on_device(&mut self, _positions: DeviceVectors, _cell: Option<&Cell>, _stream: Stream) -> Result<()> {
        Err(host_positions_only())
    }
    /// The positions as they were set.
    fn positions(&self) -> Result<Vec<Vector>>;
}

/// Forces, energies and the virial, on the device.
pub trait SumStore: Any + Send + Sync {
    /// Makes room for so many [`Tally`]s in later evaluations. No work is running.
    fn set_tallies(&mut self, count: usize) -> Result<()>;
    /// Starts from zero. With `timed`, stages run one after another and their times are kept.
    fn begin(&mut self, want: Want, timed: bool) -> Result<()>;
    /// Starts any deferred work, without waiting for it.
    fn submit(&mut self) -> Result<()>;
    /// Waits for that work.
    fn wait(&mut self) -> Result<RawTotals>;
    /// Copies out the last evaluation's forces, in the caller's atom order.
    fn read_forces(&self, forces: &mut [Vector]) -> Result<()>;
    /// Where those forces lie as f64, unless the device is the host.
    fn forces_address(&self) -> Option<u64> {
        None
    }
    /// Makes later evaluations serve [`Self::read_integers`], and no longer `read_forces` or the totals' tallies. It comes
    /// before any `set_tallies`.
    fn keep_integers(&mut self) {}
    /// Copies out the last evaluation's forces as they were summed, and returns its totals likewise.
    fn read_integers(&self, _forces: &mut [[i64; 3]]) -> Result<Integers> {
        Err(whole_systems_only())
    }
    /// The way to a caller's memory, unless the device is the host.
    fn streaming(&mut self) -> Option<&mut dyn Streaming> {
        None
    }
}

/// Sums that take positions from a caller's memory and put forces there, in the order of its stream.
pub trait Streaming {
    /// Starts to fill a frame. An unusable position is left as it was, and is a failure.
    fn import(
        &mut self,
        frame: &mut dyn FrameStore,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        stream: Stream,
    ) -> Result<()>;
    /// Starts to copy out the forces of the evaluation just submitted. From a failure on they are NaN, and the frame
    /// keeps its positions.
    fn export(&mut self, frame: &dyn FrameStore, forces: DeviceVectorsMut, stream: Stream) -> Result<()>;
    /// Whether the work that is done so far has failed, or has left a plan short of room. It does not wait.
    fn needs_attention(&self) -> bool;
    /// After a wait, returns the first failure and forgets it.
    fn take_failure(&mut self) -> Result<Option<Failure>>;
}

/// Why exported forces became NaN.
#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// The sums overflowed, in a cell of this lattice and, in a transformation, with these weights.
    Overflow(Overflow, Option<Box<Cell>>, State),
    /// Anything else.
    Other(Error),
}

/// What the plans of all force algorithms have in common.
pub trait ForcePlan: Send + Sync {
    /// Replaces the charges, in e. The count and the values have been checked.
    fn set_charges(&mut self, charges: &[f64]) -> Result<()>;
    /// In place of that, takes the size of the largest, and says where a [`ChargeReader`] must put them.
    fn prepare_for_charges(&mut self, _largest: f64) -> Result<Vec<ChargeArray>> {
        Err(gpus_only())
    }
    /// Sets the weights of a transformation: those of the λ in hand, then the foreign ones. The latter differ from the
    /// last call's only while no work is running.
    fn set_states(&mut self, _states: &Arc<[State]>) {}
    /// Adds this plan's forces, and whatever else `sums` was begun with. The frame's cell suits the plan.
    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()>;
    /// Looks at what the finished work reported. It is skipped when the caller abandons an evaluation.
    fn settle(&mut self) -> Result<Outcome> {
        Ok(Outcome::Done)
    }
    /// Whether an evaluation with this cell would need nothing of the host but its launches, as far as it can tell.
    fn is_steady(&self, _cell: Option<&Cell>) -> bool {
        true
    }
    /// Takes the evaluation just submitted to be complete, in place of `settle`.
    fn detach(&mut self) {}
    /// Prepares for the next evaluation by what the detached ones reported, unless the device failed to complete them.
    fn review(&mut self, _completed: bool) -> Result<()> {
        Ok(())
    }
}

/// Whether a plan's contribution can be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It is complete.
    Done,
    /// Its list was stale or too small. The plan has prepared for another try.
    Retry,
}

/// What a device sums beside the forces. The self energy and the background are the host's to add.
#[derive(Debug, Clone, Default)]
pub struct RawTotals {
    /// Meaningful if energies were asked for.
    pub energy: Energy,
    /// xx, yy, zz, xy, xz, yz; meaningful if the virial was asked for.
    pub virial: [f64; 6],
    /// Meaningful if either was asked for.
    pub tallies: Vec<f64>,
    /// Set if the sums overflowed (see [`crate::fixed`]).
    pub overflow: Option<Overflow>,
    /// Microseconds for each piece of work, in order, if the evaluation was timed. A stage may repeat.
    pub times: Vec<(Stage, f64)>,
}

/// The same before any rounding, so that those of several evaluations add up exactly.
#[derive(Debug, Clone, Default)]
pub struct Integers {
    /// The energies, the virial and the load.
    pub ledger: Ledger,
    /// Those of a transformation, from the first on. The last may be left out if they are zero.
    pub tallies: Vec<Tally>,
}

/// Where the largest contribution to an overflowed sum went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Overflow {
    /// The atom, in the caller's order, or `None` if no force was large.
    pub atom: Option<usize>,
}

/// The parts of an evaluation that are timed apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Sorting atoms into clusters or bins.
    Sort,
    /// Finding each cluster's neighbours.
    Search,
    /// Cutting the inner list from the outer.
    Prune,
    /// Snapping positions into sorted order, and checking how far they moved.
    Refresh,
    /// The pairs of the list.
    Pairs,
    /// Those that have a perturbed atom.
    Perturbed,
    /// 1-4 pairs and the exclusion correction.
    Listed,
    /// Spreading charges, with any binning of its own.
    Spread,
    /// Both transforms and the convolution.
    Transform,
    /// Interpolating mesh forces.
    Gather,
    /// Clearing, merging and converting sums.
    Reduce,
    /// Summing Gaussians on a grid.
    Density,
    /// The same for their colours.
    Colors,
    /// Finding where a surface crosses a grid, and counting its vertices and triangles.
    Classify,
    /// Making them, and measuring the mesh.
    Mesh,
    /// Moving positions to the device and results back, where kernels do that.
    Copy,
}

impl Stage {
    /// The name that benchmarks print.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sort => "sort",
            Self::Search => "search",
            Self::Prune => "prune",
            Self::Refresh => "refresh",
            Self::Pairs => "pairs",
            Self::Perturbed => "perturbed_pairs",
            Self::Listed => "listed_pairs",
            Self::Spread => "spread",
            Self::Transform => "transform",
            Self::Gather => "gather",
            Self::Reduce => "reduce",
            Self::Density => "density",
            Self::Colors => "colors",
            Self::Classify => "classify",
            Self::Mesh => "mesh",
            Self::Copy => "copy",
        }
    }
}

/// Recovers a backend's own frame and sums.
pub fn downcast<'a, F: FrameStore, S: SumStore>(
    frame: &'a dyn FrameStore,
    sums: &'a mut dyn SumStore,
) -> Result<(&'a F, &'a mut S)> {
    (frame as &dyn Any).downcast_ref().zip((sums as &mut dyn Any).downcast_mut()).ok_or_else(mixed_devices)
}

/// Only backends that serve tests give it.
fn whole_systems_only() -> Error {
    Error::invalid("device", "it computes only whole systems")
}

/// The error of the host for what only makes sense on another device.
pub fn gpus_only() -> Error {
    Error::invalid("device", "it is no GPU")
}

/// The error of a plan that several devices share, or of a backend that serves tests.
pub fn host_positions_only() -> Error {
    Error::invalid("positions", "this plan has no single device to read them on, so they must come from the host")
}

/// The error for objects of two devices in one evaluation.
pub fn mixed_devices() -> Error {
    Error::invalid("device", "the frame, the sums and the plans of an evaluation must come from one Device")
}
