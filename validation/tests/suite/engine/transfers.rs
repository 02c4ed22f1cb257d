//! Frames and RDFs from a caller's own device memory, and results copied into it.

use std::any::Any;

use molkern::{Error, Precision, Rdf, RdfPairs, Result, Stream, SurfaceSettings, Want};
use molkern_core::shipment::{Conversion, Shipment};
use molkern_crosscheck::caller::{CallerArray, runtime_of};
use molkern_gpu::{Courier, GpuBackend};

use crate::compare::assert_refused;
use crate::rdf::{Scene, assert_same, bins, reference};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    transfers_fill_a_frame_as_the_host_does,
    transfers_name_the_first_unusable_position,
    transfers_give_an_rdf_the_frames_of_both_sides,
    transfers_convert_and_pad_results_on_an_emulator: Emulator,
    transfers_convert_and_pad_results: Gpu,
    transfers_of_charges_and_atoms_give_the_hosts_bits_on_an_emulator: Emulator,
    transfers_of_charges_and_atoms_give_the_hosts_bits: Gpu,
];

fn transfers_fill_a_frame_as_the_host_does(target: &Target) {
    let (device, system) = (target.device(), System::fluid(1, 300, triclinic()));
    let narrow: Vec<[f32; 3]> = system.positions.iter().map(|row| row.map(|v| v as f32)).collect();
    let by_axis = (0..3).flat_map(|axis| narrow.iter().map(move |row| row[axis])).collect();
    let (mut array, cell) = (CallerArray::new(device, by_axis).unwrap(), system.cell.as_ref());
    let mut frame = device.frame(300).unwrap();
    frame.set_on_device(array.vectors(300, [1, 300]), cell, Stream::DEFAULT).unwrap();

    let (mut pme, mut sums) =
        (device.plan_pme(system.topology.charges(), &triclinic(), &ewald(CUTOFF)).unwrap(), device.sums(300).unwrap());
    let mut surface = device.plan_surface(&[1.0; 300], &SurfaceSettings::new().spacing(3.0)).unwrap();
    let totals = sums.enqueue(&frame, [&mut pme], Want::ENERGY).unwrap().finish().unwrap();
    let resident = array.vectors(300, [1, 300]);
    assert_eq!(surface.density_on_device(resident, Stream::DEFAULT), surface.density(&narrow));
    let mesh = surface.compute_on_device(resident, Stream::DEFAULT).unwrap().download().unwrap();
    assert!(!mesh.triangles.is_empty() && mesh == surface.compute(&narrow).unwrap().download().unwrap());
    surface.set_radii(&[1.0; 299]).unwrap();
    assert_refused(surface.compute_on_device(resident, Stream::DEFAULT), &["299", "300"]);
    frame.set(&narrow, cell).unwrap();
    assert_eq!(sums.enqueue(&frame, [&mut pme], Want::ENERGY).unwrap().finish(), Ok(totals));

    let empty = array.vectors(0, [3, 1]);
    assert!(matches!(frame.set_on_device(empty, cell, Stream::DEFAULT), Err(Error::AtomCount { .. })));
    device.frame(0).unwrap().set_on_device(empty, cell, Stream::DEFAULT).unwrap();
}

fn add_resident(target: &Target, scene: &Scene, rdf: &mut Rdf) -> Result<()> {
    let padded = scene.positions.iter().flat_map(|&[x, y, z]| [x, y, z, f64::NAN]).collect();
    let mut array = CallerArray::new(target.device(), padded)?;
    let pairs = match &scene.groups {
        Some(groups) => RdfPairs::excluding(&scene.a, &scene.b, groups)?,
        None => RdfPairs::new(&scene.a, &scene.b)?,
    };
    rdf.add_on_device(array.vectors(scene.positions.len(), [4, 1]), scene.cell.as_ref(), &pairs, Stream::DEFAULT)
}

fn transfers_name_the_first_unusable_position(target: &Target) {
    let (device, good, bins) = (target.device(), Scene::gas(1, 700, triclinic()), bins(0.0, 5.0, 10));
    let mut rdf = device.plan_rdf(&bins).unwrap();
    add_resident(target, &good, &mut rdf).unwrap();
    for value in [f64::INFINITY, -1e30, f64::NAN] {
        let mut bad = good.clone();
        (bad.positions[301][2], bad.positions[650][0]) = (value, value);
        let mut array = CallerArray::new(device, bad.positions.concat()).unwrap();
        let mut frame = device.frame(700).unwrap();
        let expected = frame.set(&bad.positions, None).unwrap_err().to_string();
        let got = frame.set_on_device(array.vectors(700, [3, 1]), None, Stream::DEFAULT);
        assert_eq!(got.unwrap_err().to_string(), expected);
        let got = add_resident(target, &bad.between(0..9, 400..700), &mut rdf);
        assert!(matches!(got, Err(Error::BadAtom { atom: 650, .. })), "{got:?}");
    }
    assert_same(&rdf.result().unwrap(), &reference(&bins, &[good]), "after refused frames");
}

fn transfers_give_an_rdf_the_frames_of_both_sides(target: &Target) {
    let gas = |seed, atoms| Scene::gas(seed, atoms, triclinic());
    let scenes = [
        gas(1, 300),
        gas(2, 300),
        gas(3, 300).between(5..250, 200..300),
        gas(4, 300).grouped(|atom| atom / 3),
        gas(5, 300).grouped(|atom| atom / 3).between(0..33, 0..300),
        gas(6, 1100).open(),
        gas(7, 1100),
        gas(8, 1),
    ];
    let bins = bins(0.5, 4.0, 35);
    let expected = reference(&bins, &scenes);
    for resident in [0b1111_1111, 0b0110_1011] {
        let mut rdf = target.device().plan_rdf(&bins).unwrap();
        for (at, scene) in scenes.iter().enumerate() {
            if resident >> at & 1 == 1 { add_resident(target, scene, &mut rdf) } else { scene.add_to(&mut rdf) }
                .unwrap();
        }
        assert_same(&rdf.result().unwrap(), &expected, &format!("{resident:b}"));
    }
}

fn transfers_convert_and_pad_results_on_an_emulator(target: &Target) {
    transfers_convert_and_pad_results(target);
}

fn transfers_convert_and_pad_results(target: &Target) {
    const COUNT: usize = 700;
    let device = target.device();
    let mut courier = courier_of(target);
    let values: Vec<f64> = (0..2 * COUNT).map(|at| (at as f64 - 77.7).powi(3)).collect();
    let (bytes, mut from): (&[u8], _) =
        (bytemuck::cast_slice(&values), CallerArray::new(device, values.clone()).unwrap());
    let every_other = |size: usize| bytes.chunks(size).step_by(2).take(COUNT);
    let cases: [(_, Vec<u8>); 5] = [
        (Conversion::Byte, every_other(1).flatten().copied().collect()),
        (Conversion::Word, every_other(4).flatten().copied().collect()),
        (Conversion::DoubleWord, every_other(8).flatten().copied().collect()),
        (Conversion::Widen, every_other(4).flat_map(|word| [word, &[0; 4]].concat()).collect()),
        (Conversion::Narrow, values.iter().step_by(2).flat_map(|&value| (value as f32).to_le_bytes()).collect()),
    ];
    for (conversion, mut expected) in cases {
        let (size, mut to) = (expected.len() / COUNT, CallerArray::new(device, vec![0.0f64; COUNT + 9]).unwrap());
        let [from, address, count] = [from.first() as u64, to.first() as u64, COUNT as u64];
        let padding = 0x1111_1111_1111_1111;
        let shipment = Shipment { from, to: address, step: 2, count, padded_count: count + 5, padding, conversion };
        // Behind empty ones, it takes other places in a launch, and then a second launch.
        let mut shipments = vec![Shipment { to: 0, count: 0, padded_count: 0, ..shipment }; 2 * conversion as usize];
        shipments.push(shipment);
        courier.send(&shipments, Stream::DEFAULT).unwrap();
        courier.wait().unwrap();
        runtime_of(device).unwrap().wait_for_all().unwrap();
        expected.resize((COUNT + 5) * size, 0x11);
        expected.resize(8 * (COUNT + 9), 0);
        assert!(bytemuck::cast_slice::<f64, u8>(to.read().unwrap()) == expected, "{conversion:?}");
    }
}

fn courier_of(target: &Target) -> Courier {
    (target.device().backend() as &dyn Any).downcast_ref::<GpuBackend>().unwrap().courier().unwrap()
}

fn transfers_of_charges_and_atoms_give_the_hosts_bits_on_an_emulator(target: &Target) {
    transfers_of_charges_and_atoms_give_the_hosts_bits(target);
}

fn transfers_of_charges_and_atoms_give_the_hosts_bits(target: &Target) {
    let (device, System { topology, positions, cell, .. }) = (target.device(), System::fluid(1, 300, triclinic()));
    let (cell, settings) = (cell.as_ref(), ewald(CUTOFF).tail_correction(true).precision(Precision::Exact));
    // Their bits reach past the units that they are summed in.
    let charge = |atom: usize| (atom as f64).sin() * [3.0, 1e-3, -1e-9][atom % 3];
    let charges: Vec<f64> = (0..300).map(charge).collect();
    let mut array = CallerArray::new(device, charges.iter().flat_map(|&q| [q, f64::NAN]).collect()).unwrap();
    let mut bad =
        CallerArray::new(device, (0..300).map(|atom| if atom < 280 { 0.0 } else { 2e3f32 }).collect()).unwrap();
    let (given, refused) = (array.vectors(300, [2, 0]), bad.vectors(300, [1, 0]));

    let mut plans = [(); 2].map(|()| device.plan_energy(&topology, cell, &settings).unwrap());
    plans[0].set_charges(&charges).unwrap();
    plans[1].set_charges_on_gpu(given, Stream::DEFAULT).unwrap();
    let error = plans[1].set_charges_on_gpu(refused, Stream::DEFAULT);
    assert!(matches!(error, Err(Error::BadAtom { atom: 280, value: 2e3, .. })), "{error:?}");
    let mut clashing = positions.clone();
    clashing[99] = clashing[201];
    for positions in [&positions, &clashing] {
        let [expected, got] = plans.each_mut().map(|plan| plan.compute(positions, cell, Want::ENERGY | Want::VIRIAL));
        assert!(got == expected && got.is_ok() == (positions != &clashing));
    }

    let mut plans = [(); 2].map(|()| device.plan_atom_energies(&topology, cell, &settings).unwrap());
    plans[0].set_charges(&charges).unwrap();
    plans[1].set_charges_on_gpu(given, Stream::DEFAULT).unwrap();
    let [expected, got] = plans.each_mut().map(|plan| plan.compute(&positions, cell).unwrap());
    assert!(got == expected);
    let (mut frame, mut results) = (device.frame(300).unwrap(), CallerArray::new(device, vec![0.0; 900]).unwrap());
    frame.set(&positions, cell).unwrap();
    let (version, from) = plans[1].compute_on_gpu(&frame).unwrap();
    let (to, conversion) = (results.first() as u64, Conversion::DoubleWord);
    let shipment = Shipment { from, to, step: 1, count: 900, padded_count: 900, padding: 0, conversion };
    courier_of(target).send(&[shipment], Stream::DEFAULT).unwrap();
    assert_eq!(version, expected.numerics_version);
    assert!(results.read().unwrap() == [&expected.lj[..], &expected.electrostatic, &expected.potential].concat());
    assert!(plans[1].compute_frame(&frame).unwrap() == expected, "back on the host");
}
