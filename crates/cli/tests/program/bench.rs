//! What `molkern bench` reports and reads. The times themselves are not judged.

use std::fs::File;

use npyz::{AutoSerialize, WriterBuilder};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::sandbox::{COULOMB, Sandbox, assert_close, number, read_npy};

#[test]
fn every_system_gets_whole_times_and_stages() {
    let report = Sandbox::new().json("bench --atoms 3k,1k --seconds 0");
    let rows = report["rows"].as_array().unwrap();
    let whole =
        ["whole", "whole_rebuilt", "whole_energy_virial", "whole_with_copies", "surface", "surface_with_copies"];
    for (index, system) in ["salt_water_1516", "salt_water_3032"].into_iter().enumerate() {
        assert_eq!(report["systems"][index]["system"], system);
        for stage in whole.into_iter().chain(["sort", "search", "pairs", "spread", "transform", "gather", "rdf"]) {
            let found: Vec<_> = rows.iter().filter(|row| row["system"] == system && row["stage"] == stage).collect();
            assert!(found.len() == 1 && number(&found[0]["micros"]) > 0.0, "{system} {stage}: {found:?}");
        }
    }
    assert_eq!(report["settings"]["cutoff"], 9.0);
}

#[test]
fn bench_times_the_forces_that_energy_computes() {
    let sandbox = Sandbox::new();
    sandbox.succeed("bench psf prm near --cell 30,30,30 --seconds 0 --forces bench.npy");
    sandbox.succeed("energy psf prm near --cell 30,30,30 --forces energy.npy");
    let [bench, energy] = ["bench.npy", "energy.npy"].map(|name| read_npy::<f64>(&sandbox.path(name)).unwrap());
    assert_eq!(bench.0, energy.0);
    assert_close(bench.1[0], energy.1[0], 1e-6);
}

fn add_array<T: AutoSerialize + Copy>(archive: &mut ZipWriter<File>, name: &str, shape: &[u64], values: &[T]) {
    archive.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(shape).writer(archive).begin_nd().unwrap();
    writer.extend(values.iter().copied()).unwrap();
    writer.finish().unwrap();
}

/// Two ions 4 Å apart that form a 1-4 pair, with half their Coulomb force, and σ = 4 Å and ε = 1 kcal/mol.
fn write_arrays(sandbox: &Sandbox, name: &str, positions_shape: &[u64], pair: [i64; 2]) {
    let mut archive = ZipWriter::new(File::create(sandbox.path(name)).unwrap());
    add_array(&mut archive, "positions", positions_shape, &[0.0, 0.0, 0.0, 4.0, 0.0, 0.0]);
    add_array(&mut archive, "cell", &[3, 3], &[30.0, 0.0, 0.0, 0.0, 30.0, 0.0, 0.0, 0.0, 30.0]);
    add_array(&mut archive, "charges", &[2], &[1.0, -1.0]);
    add_array(&mut archive, "lj_types", &[2], &[0i64, 0]);
    add_array::<i64>(&mut archive, "exclusions", &[0, 2], &[]);
    add_array(&mut archive, "one_four", &[1, 2], &pair);
    let one_four = [("one_four_coulomb_scale", 0.5), ("one_four_sigma", 4.0), ("one_four_epsilon", 1.0)];
    for (name, value) in one_four.into_iter().chain([("lj_sigma", 3.0), ("lj_epsilon", 0.1)]) {
        add_array(&mut archive, name, &[1], &[value]);
    }
    archive.finish().unwrap();
}

#[test]
fn arrays_make_a_system() {
    let sandbox = Sandbox::new();
    write_arrays(&sandbox, "pair", &[2, 3], [0, 1]);
    sandbox.succeed("bench pair --cell none --seconds 0 --forces f.npy");
    assert_close(read_npy::<f64>(&sandbox.path("f.npy")).unwrap().1[0], 0.5 * COULOMB / 16.0 - 24.0 / 4.0, 1e-5);
}

#[test]
fn bad_arrays_are_named() {
    let sandbox = Sandbox::new();
    write_arrays(&sandbox, "turned", &[3, 2], [0, 1]);
    write_arrays(&sandbox, "negative", &[2, 3], [0, -1]);
    write_arrays(&sandbox, "beyond", &[2, 3], [0, 2]);
    sandbox.write("cut", &std::fs::read(sandbox.path("beyond")).unwrap()[..300]);
    sandbox.fail("bench turned", 1, &["positions", "[3, 2]", "[2, 3]"]);
    sandbox.fail("bench negative", 1, &["one_four", "negative index"]);
    sandbox.fail("bench beyond", 1, &["out of range"]);
    sandbox.fail("bench cut", 1, &["cut"]);
    sandbox.fail("bench --atoms 2k --cell none", 2, &["--cell"]);
    sandbox.fail("bench beyond amber", 2, &["only file"]);
}
