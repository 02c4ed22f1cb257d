//! Times the reading of a run: `cargo run --release --example read_speed -- THREADS SLICE FILE...`

use std::error::Error;
use std::time::Instant;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [threads, slice, paths @ ..] = &arguments[..] else { return Err("usage: THREADS SLICE FILE...".into()) };
    let start = Instant::now();
    let run = molkern_io::open(paths)?;
    let mut stream = run.frames(slice.parse()?, threads.parse()?);
    let (mut frames, mut atoms) = (0_u64, 0_u64);
    while let Some(frame) = stream.next().transpose()? {
        (frames, atoms) = (frames + 1, atoms + frame.positions.len() as u64);
        stream.recycle(frame);
    }
    let seconds = start.elapsed().as_secs_f64();
    run.notices().iter().chain(&stream.take_notices()).for_each(|notice| eprintln!("notice: {notice}"));
    println!("{frames} frames in {seconds:.3} s: {:.1} million atoms a second", atoms as f64 / seconds / 1e6);
    Ok(())
}
