//! Writes all that some files give, for `validation/corpus` to compare with other programs.
//!
//! `cargo run --example dump -- [--force-field] FILE...` prints one line of JSON, and then every frame's positions as
//! little-endian 64-bit floats. If the reading fails, the JSON has the error and whatever was read before it.

use std::io::{self, Write};

use molkern_core::Topology;
use molkern_io::{Atom, Error, FrameSlice};
use serde_json::{Value, json};

fn main() -> io::Result<()> {
    let (flags, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word == "--force-field");
    let (mut record, mut positions) = (json!({}), Vec::new());
    if let Err(error) = read(&paths, !flags.is_empty(), &mut record, &mut positions) {
        record["error"] = error.to_string().into();
    }
    let mut output = io::stdout().lock();
    output.write_all(format!("{record}\n").as_bytes())?;
    output.write_all(&positions)?;
    output.flush()
}

fn read(paths: &[String], with_force_field: bool, record: &mut Value, positions: &mut Vec<u8>) -> Result<(), Error> {
    let mut run = if with_force_field {
        let system = molkern_io::open_with_force_field(paths)?;
        record["force_field"] = force_field(&system.topology);
        system.run
    } else {
        molkern_io::open(paths)?
    };
    run.allow_partial_cells();
    record["atoms"] = labels(run.atoms());
    record["columns"] = json!({"charges": run.charges(), "radii": run.radii(), "b_factors": run.b_factors()});
    let (mut stream, mut frames) = (run.frames(FrameSlice::ALL, 0), Vec::new());
    let outcome = stream.by_ref().try_for_each(|frame| {
        let frame = frame?;
        positions.extend(frame.positions.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
        frames.push(json!({
            "count": frame.positions.len(),
            "cell": frame.cell.map(|cell| cell.vectors()),
            "is_partly_periodic": frame.partial_cell.is_some(),
            "atoms": frame.atoms.as_deref().map(labels),
        }));
        Ok(())
    });
    record["frames"] = frames.into();
    record["notices"] = [run.notices(), &stream.take_notices()].concat().into();
    outcome
}

fn labels(atoms: &[Atom]) -> Value {
    let column = |label: fn(&Atom) -> Value| atoms.iter().map(label).collect::<Value>();
    json!({
        "name": column(|atom| json!(atom.name)),
        "type_name": column(|atom| json!(atom.type_name)),
        "residue_name": column(|atom| json!(atom.residue_name)),
        "residue_number": column(|atom| json!(atom.residue_number)),
        "insertion_code": column(|atom| json!(atom.insertion_code)),
        "residue_index": column(|atom| json!(atom.residue_index)),
        "residue_kind": column(|atom| json!(format!("{:?}", atom.residue_kind))),
        "chain": column(|atom| json!(atom.chain)),
        "segment": column(|atom| json!(atom.segment)),
        "molecule_index": column(|atom| json!(atom.molecule_index)),
        "element": column(|atom| json!(atom.element.map(|element| element.symbol()))),
        "mass": column(|atom| json!(atom.mass)),
    })
}

fn force_field(topology: &Topology) -> Value {
    let pairs = topology.one_four();
    json!({
        "lj_types": topology.lj_types(),
        "lj_table": topology.lj_table().as_slice().iter().map(|lj| [lj.a, lj.b]).collect::<Vec<_>>(),
        "exclusions": topology.exclusions(),
        "one_four": pairs.iter().map(|pair| pair.atoms).collect::<Vec<_>>(),
        "one_four_terms": pairs.iter().map(|pair| [pair.coulomb_scale, pair.lj.a, pair.lj.b]).collect::<Vec<_>>(),
    })
}
