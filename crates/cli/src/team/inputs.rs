//! Ranks that read different files under one name would mix their results without a sign.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, bail};
use molkern::io::{Atom, Frame, Run};

/// Fails unless all ranks describe the same. Every rank calls it; one that works alone describes nothing.
pub fn check_same_input(describe: impl FnOnce(&mut DefaultHasher)) -> Result<()> {
    if super::count() == 1 {
        return Ok(());
    }
    let mut hasher = DefaultHasher::new();
    describe(&mut hasher);
    let all = super::gather(&hasher.finish())?;
    if let Some(rank) = all.iter().position(|other| *other != all[0]) {
        bail!(
            "the input of rank {rank} differs from that of rank 0; is a file still being written, or not the same on each host?"
        );
    }
    Ok(())
}

pub fn describe_frame(frame: &Frame, hasher: &mut DefaultHasher) {
    frame.index.hash(hasher);
    let vectors = frame.cell.iter().flat_map(|cell| cell.vectors()).chain(frame.positions.iter().copied());
    vectors.for_each(|vector| vector.map(f64::to_bits).hash(hasher));
}

/// All but the frames.
pub fn describe_run(run: &Run, hasher: &mut DefaultHasher) {
    run.file_lengths().hash(hasher);
    for atom @ Atom { name, type_name, residue_name, chain, segment, .. } in run.atoms() {
        ([name, type_name, residue_name, chain, segment], atom.element, atom.mass.map(f64::to_bits)).hash(hasher);
        (atom.residue_number, atom.insertion_code, atom.residue_index, atom.molecule_index).hash(hasher);
    }
    let columns = [run.radii(), run.charges(), run.b_factors()];
    columns.into_iter().flatten().flatten().for_each(|value| value.to_bits().hash(hasher));
}
