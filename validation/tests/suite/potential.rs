//! The smoothed potential, against direct sums in f64. Every plan here has the mesh [`GRID`], so no kernel is new.

use molkern::{
    COULOMB_CONSTANT, Cell, Device, NUMERICS_VERSION, Potential, PotentialMap, PotentialSettings, Precision,
};
use molkern_core::vector::{Vector, combine, norm, sub};
use molkern_validation::oracle::smoothed_potential;
use rand::Rng;

use crate::compare::{assert_refused, assert_small};
use crate::exact::reference;
use crate::system::*;
use crate::targets::Target;

crate::cases![
    potential_matches_direct_ewald_on_and_between_its_points,
    potential_averages_frames_at_equal_fractional_coordinates,
    potential_of_few_atoms_and_of_atoms_in_other_cells,
    potential_of_an_open_system_has_no_images,
    potential_in_exact_has_the_bits_of_the_reference_in_any_order,
    potential_refuses_bad_input_and_stays_usable,
];

const ALPHA: f64 = 0.25;
/// Of the largest value.
const TOLERANCE: f64 = 1e-5;
/// The corners of an open system's grid.
const CORNERS: [Vector; 2] = [[100.0, -7.0, 3.0], [119.0, 7.0, 24.0]];

/// Charges that do not add up to zero, and their positions.
struct Cloud {
    charges: Vec<f64>,
    positions: Vec<Vector>,
    cell: Option<Cell>,
}

impl Cloud {
    fn new(seed: u64, cell: Option<Cell>) -> Self {
        let mut rng = seeded(seed);
        let charges = random_charges(&mut rng, 40).iter().map(|charge| charge + 0.1).collect();
        let edges = cell.map_or(scaling(sub(CORNERS[1], CORNERS[0])), |cell| cell.vectors());
        let place = |_| add(CORNERS[0], combine([(); 3].map(|()| rng.random_range(0.0..1.0)), &edges));
        Self { charges, positions: (0..40).map(place).collect(), cell }
    }

    fn plan(&self, device: &Device, precision: Precision) -> Potential {
        let (around, spacing) = if self.cell.is_some() { (&self.positions[..], 2.0) } else { (&CORNERS[..], 1.0) };
        let settings = PotentialSettings::new().spacing(spacing).padding(0.0).precision(precision);
        let plan = device.plan_potential(&self.charges, around, self.cell.as_ref(), &settings).unwrap();
        assert_eq!(plan.mesh().grid, GRID);
        plan
    }

    fn map(&self, device: &Device, precision: Precision) -> PotentialMap {
        let mut plan = self.plan(device, precision);
        plan.add(&self.positions, self.cell.as_ref()).unwrap();
        plan.result().unwrap()
    }

    fn direct_sum(&self) -> Box<dyn Fn(Vector) -> f64 + '_> {
        smoothed_potential(&self.charges, &self.positions, self.cell.as_ref(), ALPHA)
    }
}

fn skewed(stretch: Vector) -> Cell {
    let lengths = [29.5 * stretch[0], 24.7 * stretch[1], 32.2 * stretch[2]];
    Cell::from_lengths_and_angles(lengths, [75.0, 100.0, 115.0]).unwrap()
}

/// Compares some of the grid's points, the last included, and places between them.
#[track_caller]
fn assert_map(target: &Target, map: &PotentialMap, expected: impl Fn(Vector) -> f64, tolerance: f64) {
    let (grid, values) = (map.grid(), map.values().unwrap());
    let (mut worst, largest) = (0.0f64, values.iter().fold(0.0f64, |most, value| most.max(value.abs().into())));
    for index in (0..grid.points()).rev().step_by(37) {
        let node = grid.position(index);
        let between = combine([0.37, 0.63, 0.0], &[node, grid.position(index / 2), node]);
        for (got, at) in [(values[index].into(), node), (map.at(between).unwrap(), between)] {
            assert_small(&format!("at {at:?}"), got - expected(at), largest, tolerance);
            worst = worst.max((got - expected(at)).abs());
        }
    }
    target.report(format_args!("potential: {:.1e} of the largest value", worst / largest));
}

fn potential_matches_direct_ewald_on_and_between_its_points(target: &Target) {
    let cell = skewed([1.0; 3]);
    let cloud = Cloud::new(1, Some(cell));
    assert!(cloud.charges.iter().sum::<f64>().abs() > 1.0);
    let map = cloud.map(target.device(), Precision::Fast);
    assert_map(target, &map, cloud.direct_sum(), TOLERANCE);
    let grid = map.grid();
    assert_eq!((grid.shape(), map.cell(), map.numerics_version()), ([15, 13, 17], Some(cell), None));
    // The atoms fill a cell far from zero, and the grid lies there.
    let offset = cell.fractional(sub(grid.origin(), CORNERS[0]));
    assert!(offset.iter().all(|cells| cells.abs() < 0.15), "{offset:?}");
    // An atom that has wandered many cells away does not drag the grid along.
    let mut unwrapped = cloud;
    unwrapped.positions[0] = add(unwrapped.positions[0], cell.cartesian([9.0, -7.0, 5.0]));
    let moved = cell.fractional(sub(unwrapped.plan(target.device(), Precision::Fast).grid().origin(), grid.origin()));
    assert!(moved.iter().all(|cells| cells.abs() < 0.25), "{moved:?}");
}

fn potential_averages_frames_at_equal_fractional_coordinates(target: &Target) {
    let (cells, mean) = ([skewed([1.0; 3]), skewed([1.06, 0.96, 1.02])], skewed([1.03, 0.98, 1.01]));
    let clouds = [0, 1].map(|frame| Cloud::new(2 + frame as u64, Some(cells[frame])));
    let middle = [110.0, 5.0, 20.0];
    let settings = PotentialSettings::new().spacing(2.0);
    let mut plan = target.device().plan_potential(&[0.0; 40], &[middle], Some(&cells[0]), &settings).unwrap();
    for cloud in &clouds {
        plan.set_charges(&cloud.charges).unwrap();
        plan.add(&cloud.positions, cloud.cell.as_ref()).unwrap();
    }
    let (map, sums) = (plan.result().unwrap(), clouds.each_ref().map(Cloud::direct_sum));
    assert!(map.frames() == 2 && norm(sub(map.cell().unwrap().lengths(), mean.lengths())) < 1e-12);
    let in_frame = |frame: usize, at| sums[frame](cells[frame].cartesian(mean.fractional(at)));
    assert_map(target, &map, |at| 0.5 * (in_frame(0, at) + in_frame(1, at)), TOLERANCE);
}

fn potential_of_few_atoms_and_of_atoms_in_other_cells(target: &Target) {
    const CONSTANT: f64 = 332.0522;
    let (cell, settings) = (skewed([1.0; 3]), PotentialSettings::new().spacing(4.0).coulomb_constant(CONSTANT));
    let few = [0, 1, 2, 31, 32, 33, 63, 64, 65].map(|atoms| System::fluid(8, atoms, cell));
    let on_faces = few[3].moved(|atom, at| {
        let mut fractions = cell.fractional(at);
        fractions[atom % 3] = [0.0, 1.0, -1e-8, -1e-300][atom % 4];
        cell.cartesian(fractions)
    });
    for System { topology, positions, .. } in few.iter().chain(&few[3].in_other_cells()).chain([&on_faces]) {
        let mut plan = target.device().plan_potential(topology.charges(), &[[0.0; 3]], Some(&cell), &settings).unwrap();
        plan.add(positions, Some(&cell)).unwrap();
        let sum = smoothed_potential(topology.charges(), positions, Some(&cell), ALPHA);
        assert_map(target, &plan.result().unwrap(), |at| sum(at) * CONSTANT / COULOMB_CONSTANT, TOLERANCE);
    }
}

fn potential_of_an_open_system_has_no_images(target: &Target) {
    // With no padding, atoms lie as close to their images as they ever can.
    let clouds = [Cloud::new(4, None), Cloud::new(5, None)];
    let mut plan = clouds[0].plan(target.device(), Precision::Fast);
    for cloud in &clouds {
        plan.set_charges(&cloud.charges).unwrap();
        plan.add(&cloud.positions, None).unwrap();
    }
    let (map, sums) = (plan.result().unwrap(), clouds.each_ref().map(Cloud::direct_sum));
    assert_map(target, &map, |at| 0.5 * (sums[0](at) + sums[1](at)), TOLERANCE);
    assert_eq!((map.grid().origin(), map.grid().shape(), map.cell()), (CORNERS[0], [20, 15, 22], None));
    assert_eq!([[99.9, 0.0, 10.0], [110.0, f64::NAN, 10.0]].map(|outside| map.at(outside)), [None; 2]);
}

fn potential_in_exact_has_the_bits_of_the_reference_in_any_order(target: &Target) {
    for cell in [Some(skewed([1.0; 3])), None] {
        let mut cloud = Cloud::new(6, cell);
        let expected = cloud.map(&reference(), Precision::Exact);
        cloud.charges.reverse();
        cloud.positions.reverse();
        let map = cloud.map(target.device(), Precision::Exact);
        assert!(map.grid() == expected.grid() && map.values() == expected.values());
        assert_eq!(map.at(cloud.positions[0]), expected.at(cloud.positions[0]));
        assert_eq!(map.numerics_version(), Some(NUMERICS_VERSION));
    }
}

fn potential_refuses_bad_input_and_stays_usable(target: &Target) {
    let (cell, settings) = (skewed([1.0; 3]), PotentialSettings::new());
    let plan = |around: &[Vector], cell, settings| target.device().plan_potential(&[1.0], around, cell, &settings);
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        assert_refused(plan(&CORNERS, None, settings.alpha(bad)), &["alpha"]);
        assert_refused(plan(&CORNERS, None, settings.spacing(bad)), &["spacing"]);
        assert_refused(plan(&CORNERS, None, settings.padding(bad)), &["padding"]);
    }
    assert_refused(plan(&CORNERS, None, settings.alpha(0.0)), &["alpha"]);
    assert_refused(plan(&CORNERS, None, settings.spacing(0.0)), &["spacing"]);
    assert_refused(plan(&[], None, settings), &["none to place the grid around"]);
    assert_refused(plan(&[[0.0; 3], [1e6; 3]], None, settings), &["spacing", "limit"]);
    assert_refused(plan(&CORNERS, Some(&cube(500.0)), settings.alpha(2.0)), &["alpha", "limit"]);

    for cloud in [Cloud::new(7, Some(cell)), Cloud::new(7, None)] {
        let (mut plan, mut moved) = (cloud.plan(target.device(), Precision::Fast), cloud.positions.clone());
        assert_refused(plan.result(), &["frames"]);
        assert_refused(plan.set_charges(&[1.0]), &["40", "1"]);
        assert_refused(plan.add(&moved[1..], cloud.cell.as_ref()), &["40", "39"]);
        assert_refused(plan.add(&moved, cloud.cell.xor(Some(cell)).as_ref()), &["cell", "the plan is for"]);
        moved[3][1] = f64::NAN;
        assert_refused(plan.add(&moved, cloud.cell.as_ref()), &["atom index 3"]);
        moved[3][1] = 7.1;
        match cloud.cell {
            Some(_) => assert_refused(plan.add(&moved, Some(&skewed([1.0, 1.6, 1.0]))), &["cell", "grown"]),
            None => assert_refused(plan.add(&moved, None), &["atom index 3", "padding"]),
        }
        plan.add(&cloud.positions, cloud.cell.as_ref()).unwrap();
        assert!(plan.result().unwrap().values() == cloud.map(target.device(), Precision::Fast).values());
    }
}
