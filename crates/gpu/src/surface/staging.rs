//! A parallel copy that tells how far it has come.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use molkern_core::Result;
use molkern_core::vector::Vector;

const ATOMS_PER_TASK: usize = 2048;
/// The calling thread copies this many tasks sooner than another wakes.
const TASKS_PER_THREAD: usize = 8;
/// The fewest finished tasks that are worth a launch, but for the last.
const TASKS_PER_PIECE: usize = 16;

/// Copies positions with the caller's rayon pool. On the calling thread, `ready` gets each piece in turn once it is copied.
pub fn stage(from: &[Vector], to: &mut [Vector], mut ready: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
    let done: Vec<_> = from.chunks(ATOMS_PER_TASK).map(|_| AtomicBool::new(false)).collect();
    // Tasks are handed out in order, unlike those of a parallel iterator, so the start is ready early.
    let tasks = Mutex::new(from.chunks(ATOMS_PER_TASK).zip(to.chunks_mut(ATOMS_PER_TASK)).zip(&done));
    let copy_next = || {
        let task = tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let Some(((from, to), done)) = task else { return false };
        to.copy_from_slice(from);
        done.store(true, Ordering::Release);
        true
    };
    let mut sent = 0;
    let mut send = |least: usize| {
        let end = sent + done[sent..].iter().take_while(|done| done.load(Ordering::Acquire)).count();
        if end < sent + least {
            return Ok(());
        }
        ready(std::mem::replace(&mut sent, end) * ATOMS_PER_TASK..(end * ATOMS_PER_TASK).min(from.len()))
    };
    rayon::in_place_scope(|scope| {
        for _ in 1..rayon::current_num_threads().min(done.len() / TASKS_PER_THREAD) {
            scope.spawn(|_| while copy_next() {});
        }
        while copy_next() {
            send(TASKS_PER_PIECE)?;
        }
        send(1)
    })?;
    send(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_cover_the_copy_in_order() {
        for atoms in [0, 1, ATOMS_PER_TASK, 100_001] {
            let from: Vec<_> = (0..atoms).map(|atom| [atom as f64; 3]).collect();
            let (mut to, mut covered) = (vec![[-1.0; 3]; atoms], Vec::new());
            let note = |piece: Range<usize>| {
                covered.extend(piece);
                Ok(())
            };
            stage(&from, &mut to, note).unwrap();
            assert!(to == from && covered.into_iter().eq(0..atoms));
        }
    }
}
