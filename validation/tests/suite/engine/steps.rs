//! Steps on a caller's own device memory.

use bytemuck::Pod;
use molkern::{
    Device, DeviceVectors, DeviceVectorsMut, Evaluator, Precision, Real, Result, Settings, Stream, Totals, Want,
};
use molkern_core::vector::Vector;
use molkern_crosscheck::caller::CallerArray;

use super::{switched, with_table};
use crate::faults::own_emulator;
use crate::rig::everything;
use crate::system::*;
use crate::targets::{Target, device_on};

crate::cases![
    steps_take_either_precision_and_any_strides,
    steps_run_ahead_through_builds_prunings_and_cell_changes,
    steps_that_are_steady_neither_wait_nor_allocate: Emulator,
];

/// One step's own arrays, so that no step waits for the one before to be read.
pub struct Step {
    pub system: System,
    want: Want,
    pub arrays: [CallerArray<f64>; 2],
}

impl Step {
    pub fn new(device: &Device, system: &System, want: Want) -> Self {
        let elements = [system.positions.as_flattened().to_vec(), vec![7.0; 3 * system.atoms()]];
        Self { system: system.clone(), want, arrays: elements.map(|values| CallerArray::new(device, values).unwrap()) }
    }

    fn vectors(&mut self) -> (DeviceVectors, DeviceVectorsMut) {
        let ([positions, forces], atoms) = (&mut self.arrays, self.system.atoms());
        (positions.vectors(atoms, [3, 1]), forces.vectors_mut(atoms, [3, 1]))
    }

    pub fn enqueue(&mut self, evaluator: &mut Evaluator) -> Result<()> {
        let (positions, forces) = self.vectors();
        evaluator.enqueue(positions, self.system.cell.as_ref(), self.want, forces, Stream::DEFAULT)
    }

    pub fn compute(&mut self, evaluator: &mut Evaluator) -> Result<Totals> {
        let (positions, forces) = self.vectors();
        let totals =
            evaluator.compute_on_device(positions, self.system.cell.as_ref(), self.want, forces, Stream::DEFAULT)?;
        assert_eq!(evaluator.finish(), Ok(totals));
        Ok(totals)
    }

    pub fn forces(&mut self) -> Vec<Vector> {
        self.arrays[1].read().unwrap().as_chunks().0.to_vec()
    }

    /// Compares its forces with the CPU's, and returns the CPU's totals.
    #[track_caller]
    pub fn check(&mut self, settings: Settings) -> Totals {
        let (System { positions, cell, .. }, mut expected) = (&self.system, self.system.positions.clone());
        let totals = plan(&Device::cpu(), &self.system, settings).compute_into(
            positions,
            cell.as_ref(),
            self.want,
            &mut expected,
        );
        assert!(self.forces() == expected, "{:?}", self.want);
        totals.unwrap()
    }
}

pub fn plan(device: &Device, system: &System, settings: Settings) -> Evaluator {
    device.plan_energy(&system.topology, system.cell.as_ref(), &settings.precision(Precision::Exact)).unwrap()
}

/// The first error of enqueuing all steps and finishing. The steps after it are not enqueued.
pub fn run(evaluator: &mut Evaluator, steps: &mut [Step]) -> Result<Totals> {
    steps.iter_mut().try_for_each(|step| step.enqueue(evaluator))?;
    evaluator.finish()
}

fn check_layout<T: Real + Pod + PartialEq>(target: &Target, strides: [usize; 2], convert: fn(f64) -> T) {
    let system = System::fluid(1, 101, triclinic()).moved(|_, at| at.map(|v| f64::from(v as f32)));
    let laid_out = |rows: &[Vector]| {
        let mut elements = vec![convert(-1e30); 101 * strides[0] + 2 * strides[1]];
        for (at, &value) in rows.as_flattened().iter().enumerate() {
            elements[at / 3 * strides[0] + at % 3 * strides[1]] = convert(value);
        }
        elements
    };
    let mut arrays = [(); 2].map(|()| CallerArray::new(target.device(), laid_out(&system.positions)).unwrap());
    let mut evaluator =
        target.device().plan_energy(&system.topology, system.cell.as_ref(), &system.settings()).unwrap();
    let (positions, forces, cell) =
        (arrays[0].vectors(101, strides), arrays[1].vectors_mut(101, strides), system.cell.as_ref());
    let totals = evaluator.compute_on_device(positions, cell, everything(), forces, Stream::DEFAULT).unwrap();
    let expected = evaluator.compute(&system.positions, cell, everything()).unwrap();
    assert!(arrays[1].read().unwrap() == laid_out(&expected.forces), "{strides:?}");
    assert_eq!((totals.energy, totals.virial), (expected.energy, expected.virial));
}

fn steps_take_either_precision_and_any_strides(target: &Target) {
    for strides in [[3, 1], [4, 1], [1, 128]] {
        check_layout(target, strides, |value| value);
        check_layout(target, strides, |value| value as f32);
    }
}

/// The atoms wander, the cell breathes, and fast and slow steps alternate.
pub fn trajectory(device: &Device, steps: usize) -> (Vec<Step>, Settings) {
    let (mut system, mut rng) = (with_table(&System::fluid(2, 120, triclinic())), seeded(2));
    let step = |index: usize| {
        system = system.shaken(&mut rng, 0.15).transformed(&scaling([[1.002, 0.997, 1.0][index % 3]; 3]));
        Step::new(
            device,
            &system,
            [Want::FAST_PART, Want::SLOW_PART, Want::FAST_PART | Want::VIRIAL, everything()][index % 4],
        )
    };
    ((0..steps).map(step).collect(), switched().skin(1.0).inner_skin(0.4).tail_correction(true))
}

fn steps_run_ahead_through_builds_prunings_and_cell_changes(target: &Target) {
    let (mut steps, settings) = trajectory(target.device(), 16);
    let mut evaluator = plan(target.device(), &steps[0].system, settings);
    let totals = run(&mut evaluator, &mut steps).unwrap();
    let expected: Vec<_> = steps.iter_mut().map(|step| step.check(settings)).collect();
    assert_eq!(totals, expected[15]);
    let mut twin = plan(&Device::cpu(), &steps[0].system, settings);
    for Step { system, .. } in &steps {
        twin.compute(&system.positions, system.cell.as_ref(), Want::FAST_PART).unwrap();
    }
    let [got, expected] = [&mut evaluator, &mut twin].map(|evaluator| {
        evaluator.list_statistics().map(|list| [list.builds, list.prunings, list.pairs_in_range]).unwrap()
    });
    assert!(got == expected && got[0] > 1 && got[1] > got[0], "{got:?} against {expected:?}");

    // Other calls wait for the steps before them.
    steps[0].enqueue(&mut evaluator).unwrap();
    let charges = random_charges(&mut seeded(3), 120);
    evaluator.set_charges(&charges).unwrap();
    steps[0].check(settings);
    steps[1].system = steps[1].system.with_charges(&charges);
    run(&mut evaluator, &mut steps[1..2]).unwrap();
    steps[1].check(settings);
}

fn steps_that_are_steady_neither_wait_nor_allocate(target: &Target) {
    let emulator = own_emulator(target);
    let device = device_on(&emulator);
    let (mut steps, settings) = trajectory(&device, 16);
    let mut evaluator = plan(&device, &steps[0].system, settings);
    run(&mut evaluator, &mut steps[..2]).unwrap();
    let (builds, stalls) = (evaluator.list_statistics().unwrap().builds, emulator.stalls());
    steps[2..].iter_mut().for_each(|step| step.enqueue(&mut evaluator).unwrap());
    assert_eq!(emulator.stalls(), stalls);
    assert!(evaluator.list_statistics().unwrap().builds > builds);
}
