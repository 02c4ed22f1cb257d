//! From files to the energy and forces: `cargo run --release --example energy -- system.prmtop system.rst7`

use molkern::{Device, Want};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let system = molkern::io::load(std::env::args_os().skip(1))?;
    system.notices.iter().for_each(|notice| eprintln!("note: {notice}"));
    let frame = &system.frames[0];
    let settings = system.force_field.default_settings(frame.cell.as_ref());
    let mut evaluator = Device::auto().plan_energy(&system.topology, frame.cell.as_ref(), &settings)?;
    let result = evaluator.compute(&frame.positions, frame.cell.as_ref(), Want::ENERGY)?;
    println!("energy: {:.4} kcal/mol", result.energy.expect("it was asked for").total());
    println!("force on {}: {:.4?} kcal/mol/Å", system.atoms[0], result.forces[0]);
    Ok(())
}
