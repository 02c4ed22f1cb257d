//! Steps on a caller's own device memory.

use bytemuck::Pod;
use molkern::{Device, Error, Evaluator, Precision, Real, Result, Settings, Stream, Totals, Want};
use molkern_core::vector::Vector;
use molkern_crosscheck::caller::CallerArray;

use super::{switched, with_table};
use crate::compare::assert_refused;
use crate::faults::own_emulator;
use crate::rig::everything;
use crate::system::*;
use crate::targets::{Kind, Target, device_on};

crate::cases![
    steps_take_either_precision_and_any_strides,
    steps_run_ahead_through_builds_prunings_and_cell_changes,
    steps_that_are_steady_neither_wait_nor_allocate: Emulator,
    steps_report_a_late_failure_and_recover,
    steps_that_outgrow_their_storage_say_so,
    steps_make_room_in_time_for_slow_growth,
    steps_survive_any_failed_launch: Emulator,
    steps_refuse_wrong_arrays,
];

/// One step's own arrays, so that no step waits for the one before to be read.
struct Step {
    system: System,
    want: Want,
    arrays: [CallerArray<f64>; 2],
}

impl Step {
    fn new(device: &Device, system: &System, want: Want) -> Self {
        let elements = [system.positions.as_flattened().to_vec(), vec![7.0; 3 * system.atoms()]];
        Self { system: system.clone(), want, arrays: elements.map(|values| CallerArray::new(device, values).unwrap()) }
    }

    fn enqueue(&mut self, evaluator: &mut Evaluator) -> Result<()> {
        let [positions, forces] = self.arrays.each_mut().map(|array| array.vectors(self.system.atoms(), [3, 1]));
        evaluator.enqueue(positions, self.system.cell.as_ref(), self.want, forces, Stream::DEFAULT)
    }

    fn compute(&mut self, evaluator: &mut Evaluator) -> Result<Totals> {
        let [positions, forces] = self.arrays.each_mut().map(|array| array.vectors(self.system.atoms(), [3, 1]));
        let totals =
            evaluator.compute_on_device(positions, self.system.cell.as_ref(), self.want, forces, Stream::DEFAULT)?;
        assert_eq!(evaluator.finish(), Ok(totals));
        Ok(totals)
    }

    fn forces(&mut self) -> Vec<Vector> {
        self.arrays[1].read().unwrap().as_chunks().0.to_vec()
    }

    /// Compares its forces with the CPU's, and returns the CPU's totals.
    #[track_caller]
    fn check(&mut self, settings: Settings) -> Totals {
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

fn plan(device: &Device, system: &System, settings: Settings) -> Evaluator {
    device.plan(&system.topology, system.cell.as_ref(), &settings.precision(Precision::Exact)).unwrap()
}

/// The first error of enqueuing all steps and finishing. The steps after it are not enqueued.
fn run(evaluator: &mut Evaluator, steps: &mut [Step]) -> Result<Totals> {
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
    let mut evaluator = target.device().plan(&system.topology, system.cell.as_ref(), &system.settings()).unwrap();
    let ([positions, forces], cell) =
        (arrays.each_mut().map(|array| array.vectors(101, strides)), system.cell.as_ref());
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
fn trajectory(device: &Device, steps: usize) -> (Vec<Step>, Settings) {
    let (mut system, mut rng) = (with_table(&System::fluid(2, 120, triclinic())), seeded(2));
    let step = |index: usize| {
        system = system.shaken(&mut rng, 0.15).transformed(&scaling([[1.002, 0.997, 1.0][index % 3]; 3]));
        Step::new(device, &system, [Want::FAST, Want::SLOW, Want::FAST | Want::VIRIAL, everything()][index % 4])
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
        twin.compute(&system.positions, system.cell.as_ref(), Want::FAST).unwrap();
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

fn steps_report_a_late_failure_and_recover(target: &Target) {
    let system = with_table(&System::fluid(4, 120, triclinic()));
    let of_type = |kind| (0..120).rfind(|&atom| system.topology.lj_types()[atom] == kind).unwrap();
    let onto = |moved: usize, to: usize| system.moved(|atom, at| if atom == moved { system.positions[to] } else { at });
    let spoilt = system.moved(|atom, at| if atom % 50 == 17 { [at[0], f64::NAN, at[2]] } else { at });
    let pair = |i: usize, j: usize| format!("{} and {}", i.min(j), i.max(j));
    let failures = [
        (onto(of_type(0), of_type(2)), [pair(of_type(0), of_type(2)), "clash".into()]),
        (onto(of_type(1), of_type(3)), [pair(of_type(1), of_type(3)), "tabulated".into()]),
        (spoilt, ["atom index 17".into(), "coordinate".into()]),
    ];
    for (bad, words) in &failures {
        let words = words.each_ref().map(String::as_str);
        let mut steps = [&system, bad, &system].map(|system| Step::new(target.device(), system, Want::FORCES));
        let mut evaluator = plan(target.device(), &system, switched());
        assert_refused(steps[1].enqueue(&mut evaluator), &words);
        assert_refused(run(&mut evaluator, &mut steps), &words);
        steps[0].check(switched());
        // The step behind the failure ran only if the host was ahead.
        let [failed, behind] = [1, 2].map(|step| steps[step].forces());
        assert!(target.kind == Kind::Cpu || failed.as_flattened().iter().all(|value| value.is_nan()));
        assert!(behind.as_flattened().iter().all(|&value| value.is_nan() || value == 7.0));
        assert_refused(evaluator.finish(), &["no step"]);
        assert_refused(steps[1].compute(&mut evaluator), &words);
        run(&mut evaluator, &mut steps[2..]).unwrap();
        steps[2].check(switched());
    }
}

fn steps_that_outgrow_their_storage_say_so(target: &Target) {
    let dense = System::droplet(5, 600, Some(cube(300.0)));
    let settings = ewald_in(&cube(300.0), 14.0).inner_skin(0.5);
    let spread = dense.moved(|_, at| at.map(|v| 8.0 * v));
    for waits in [false, true] {
        let mut steps = [&spread, &dense].map(|system| Step::new(target.device(), system, Want::ENERGY));
        let mut evaluator = plan(target.device(), &dense, settings);
        run(&mut evaluator, &mut steps[..1]).unwrap();
        let result = if waits { steps[1].compute(&mut evaluator) } else { run(&mut evaluator, &mut steps[1..]) };
        if !waits && target.kind != Kind::Cpu {
            assert!(matches!(result, Err(Error::Outgrown { .. })) && steps[1].forces()[0][0].is_nan(), "{result:?}");
            run(&mut evaluator, &mut steps[1..]).unwrap();
        }
        assert_eq!(evaluator.finish(), Ok(steps[1].check(settings)));
    }
}

fn steps_make_room_in_time_for_slow_growth(target: &Target) {
    let (system, settings) = (System::droplet(6, 400, None), Settings::new(12.0));
    let scales = (0..12).map(|step| 1.0 + 0.1 * f64::from(11 - step));
    let squeezed = |scale| Step::new(target.device(), &system.transformed(&scaling([scale; 3])), Want::FORCES);
    let (mut steps, mut evaluator): (Vec<_>, _) =
        (scales.map(squeezed).collect(), plan(target.device(), &system, settings));
    for some in steps.chunks_mut(1) {
        run(&mut evaluator, some).unwrap();
        some[0].check(settings);
    }
}

fn steps_survive_any_failed_launch(target: &Target) {
    let emulator = own_emulator(target);
    let device = device_on(&emulator);
    let (mut steps, settings) = trajectory(&device, 4);
    let mut evaluator = plan(&device, &steps[0].system, settings);
    run(&mut evaluator, &mut steps).unwrap();
    for launches in (0..).step_by(3) {
        emulator.fail_after_launches(Some(launches));
        let result = run(&mut evaluator, &mut steps[..2]);
        emulator.fail_after_launches(None);
        if result.is_ok() {
            return assert!(launches > 20);
        }
        assert_refused(result, &["made to fail"]);
        let step = if launches % 2 == 0 { 1 } else { 3 };
        assert_eq!(run(&mut evaluator, &mut steps[step..=step]), Ok(steps[step].check(settings)));
    }
}

fn steps_refuse_wrong_arrays(target: &Target) {
    let system = System::droplet(7, 20, None);
    let mut step = Step::new(target.device(), &system, Want::FORCES);
    let pairs = target.device().plan_nonbonded(&system.topology, None, &system.settings().precision(Precision::Exact));
    let mut evaluator = Evaluator::from_plans(pairs.unwrap(), None).unwrap();
    let [positions, forces] = &mut step.arrays;
    let (good, short, folded) = (forces.vectors(20, [3, 1]), forces.vectors(19, [3, 1]), forces.vectors(20, [2, 1]));
    let mut enqueue =
        |forces, cell| evaluator.enqueue(positions.vectors(20, [3, 1]), cell, Want::FORCES, forces, Stream::DEFAULT);
    assert_refused(enqueue(short, None), &["forces", "20", "19"]);
    assert_refused(enqueue(folded, None), &["forces", "overlap"]);
    let cell = cube(30.0);
    assert_refused(enqueue(good, Some(&cell)), &["open system"]);
    step.compute(&mut evaluator).unwrap();
    step.check(system.settings());

    let empty = System::droplet(7, 0, None);
    let mut steps = [(); 2].map(|()| Step::new(target.device(), &empty, Want::ENERGY));
    let totals = run(&mut plan(target.device(), &empty, empty.settings()), &mut steps).unwrap();
    assert_eq!(totals.energy.unwrap().total(), 0.0);
}
