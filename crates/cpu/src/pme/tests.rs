//! Every bit against the scalar reference, at every level and with several threads.

use molkern_core::backend::{Backend, Overflow};
use molkern_core::pme::{Grids, PmeSpec};
use molkern_core::vector::Vector;
use molkern_core::{Cell, Precision, Settings, Want};

use crate::CpuBackend;
use crate::reference::Reference;

/// One evaluation.
#[derive(Clone)]
struct Step {
    cell: Cell,
    positions: Vec<Vector>,
    charges: Vec<f64>,
    want: Want,
}

/// The same number from −1 to 1 for the same seed.
fn scatter(seed: usize) -> f64 {
    let mixed = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 11) as f64 / (1u64 << 52) as f64 - 1.0
}

fn triclinic(scale: f64) -> Cell {
    Cell::new([[21.0, 0.5, -1.0], [4.0, 19.0, 2.0], [-5.0, 3.0, 23.0]].map(|row| row.map(|v| scale * v))).unwrap()
}

/// Atoms in and around the cell, of which every seventh has no charge.
fn gas(atoms: usize) -> Step {
    Step {
        cell: triclinic(1.0),
        positions: (0..atoms).map(|atom| [0, 1, 2].map(|axis| 40.0 * scatter(4 * atom + axis))).collect(),
        charges: (0..atoms).map(|atom| if atom % 7 == 3 { 0.0 } else { scatter(4 * atom + 3) }).collect(),
        want: Want::ENERGY | Want::VIRIAL,
    }
}

struct Outcome {
    grids: Grids,
    forces: Vec<Vector>,
    /// The energy, then the virial.
    totals: (f64, [f64; 6]),
    overflow: Option<Overflow>,
}

/// Takes one plan through all the steps.
fn evaluate(backend: &dyn Backend, spec: &PmeSpec, steps: &[Step]) -> Vec<Outcome> {
    let atoms = steps[0].charges.len();
    let mut plan = backend.plan_pme(spec, &steps[0].charges, None).unwrap();
    let (mut frame, mut sums) = (backend.frame(atoms).unwrap(), backend.sums(atoms).unwrap());
    let outcome = |(index, step): (usize, &Step)| {
        if index > 0 {
            plan.set_charges(&step.charges).unwrap();
        }
        frame.set(&step.positions, Some(&step.cell)).unwrap();
        sums.begin(step.want, false).unwrap();
        plan.enqueue(frame.as_ref(), sums.as_mut()).unwrap();
        sums.submit().unwrap();
        let (totals, mut forces) = (sums.wait().unwrap(), step.positions.clone());
        sums.read_forces(&mut forces).unwrap();
        let grids = plan.grids(frame.as_ref(), sums.as_mut()).unwrap();
        Outcome { grids, forces, totals: (totals.energy.reciprocal, totals.virial), overflow: totals.overflow }
    };
    steps.iter().enumerate().map(outcome).collect()
}

/// Returns what all agree on.
fn compare(grid: [usize; 3], order: usize, alpha: f64, steps: &[Step]) -> Vec<Outcome> {
    let settings = Settings::new(1.0).alpha(alpha).grid(grid).order(order).resolve(Some(&steps[0].cell)).unwrap();
    let (mesh, coulomb_constant) = (settings.mesh.unwrap(), settings.coulomb_constant);
    let spec = PmeSpec { mesh, coulomb_constant, precision: Precision::Exact };
    let expected = evaluate(&Reference, &spec, steps);
    for (level, threads) in CpuBackend::simd_levels().into_iter().flat_map(|level| [1, 2, 7].map(|n| (level, n))) {
        let got = evaluate(&CpuBackend::with_simd(level, threads).unwrap(), &spec, steps);
        for (step, (got, expected)) in got.iter().zip(&expected).enumerate() {
            let case = format!("{grid:?}, order {order}, step {step}, {level}, {threads} threads");
            assert!(got.grids.density == expected.grids.density, "density: {case}");
            assert!(got.grids.potential == expected.grids.potential, "potential: {case}");
            assert!(got.forces == expected.forces, "forces: {case}");
            assert_eq!((got.totals, got.overflow), (expected.totals, expected.overflow), "{case}");
        }
    }
    expected
}

#[test]
fn every_order_has_the_bits_of_the_reference() {
    for (order, grid) in [(4, [20, 18, 32]), (5, [16, 27, 14]), (6, [25, 16, 21]), (7, [15, 35, 18]), (8, [24, 18, 16])]
    {
        let outcome = &compare(grid, order, 0.4, &[gas(1100)])[0];
        assert!(outcome.totals.0 > 100.0 && outcome.forces[0][0] != 0.0 && outcome.overflow.is_none());
        compare([order; 3], order, 0.4, &[gas(40)]);
    }
}

#[test]
fn every_radix_and_length_works_along_every_axis() {
    for size in [5, 6, 7, 9, 10, 12, 14, 15, 16, 30, 49, 64, 90, 175, 224, 2048] {
        for grid in [[size, 4, 5], [5, size, 4], [4, 5, size]] {
            // With a large α, the shortest waves count too.
            compare(grid, 4, 0.3 + 0.02 * size as f64, &[gas(30)]);
        }
    }
}

#[test]
fn a_plan_follows_its_charges_and_its_cell() {
    let first = gas(600);
    let with_charges =
        |factor: f64| Step { charges: first.charges.iter().map(|q| factor * q).collect(), ..first.clone() };
    let steps = [
        first.clone(),
        Step { cell: triclinic(1.01), want: Want::FORCES, ..first.clone() },
        Step { cell: Cell::orthorhombic([20.0, 300.0, 4.0]).unwrap(), want: Want::ENERGY, ..first.clone() },
        with_charges(0.0),
        with_charges(1e-15),
        with_charges(-30.0),
        first.clone(),
    ];
    let outcomes = compare([18, 20, 16], 5, 0.35, &steps);
    assert!(outcomes[3].totals.0 == 0.0 && outcomes[6].totals == outcomes[0].totals);
    assert_eq!(compare([8, 9, 10], 4, 0.35, &[gas(0)])[0].totals.0, 0.0);
}

#[test]
fn the_order_of_the_atoms_changes_no_bit() {
    let (forward, mut backward) = (gas(1100), gas(1100));
    backward.positions.reverse();
    backward.charges.reverse();
    let outcomes = compare([16, 16, 16], 4, 0.35, &[forward, backward]);
    assert!(outcomes[0].totals == outcomes[1].totals && outcomes[0].forces.iter().eq(outcomes[1].forces.iter().rev()));
}

#[test]
fn atoms_on_points_and_faces_fall_on_the_same_side() {
    let places = [0.0, -0.0, -1e-300, -1e-12, 1e-9, 1.0, 8.0, 16.0 - 1e-9, 16.0, -16.0, 1e8];
    let positions = (0..places.len().pow(2)).map(|atom| [atom, atom / 11, atom + atom / 11].map(|at| places[at % 11]));
    let step = Step { cell: Cell::orthorhombic([16.0; 3]).unwrap(), positions: positions.collect(), ..gas(121) };
    for order in [4, 7] {
        compare([16, 16, 10], order, 0.5, std::slice::from_ref(&step));
    }
}

#[test]
fn piled_up_charges_do_not_wrap() {
    let cell = Cell::orthorhombic([16.0; 3]).unwrap();
    let pile = |centre: f64, width: f64, charge: fn(usize) -> f64| Step {
        cell,
        positions: gas(1500).positions.iter().map(|position| position.map(|x| centre + width * x / 40.0)).collect(),
        charges: (0..1500).map(charge).collect(),
        ..gas(0)
    };
    let steps = [
        pile(3.0, 0.0, |_| 0.01),
        // Where eight copies of a point meet.
        pile(-0.3, 1.2, |_| -0.01),
        // The sums rise, and fall back.
        pile(8.0, 0.0, |atom| if atom < 750 { 1.0 } else { -1.0 }),
        pile(0.0, 0.5, |_| 1.0),
        pile(0.0, 0.5, |_| 1000.0),
        gas(1500),
    ];
    for order in [4, 8] {
        let outcomes = compare([16, 16, 16], order, 0.5, &steps);
        // 32 bits hold 16 times the largest charge.
        assert!(outcomes[0].grids.density.iter().any(|&density| density > 64.0 * 0.01));
        assert!(outcomes[1].grids.density.iter().any(|&density| density < -32.0 * 0.01));
        assert!(outcomes[3].overflow.is_none() && outcomes[4].overflow.is_some());
    }
}
