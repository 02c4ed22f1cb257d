//! Some frames of a stream, for a consumer that shares the run with others.

use std::sync::Arc;

use rayon::prelude::*;

use super::workers::{Batch, Decoded, Ending, Taken, Work};

/// Consecutive chosen frames, which any thread can decode.
#[doc(hidden)]
pub struct Picked {
    pub(super) work: Arc<Work>,
    pub(super) taken: Taken,
}

/// The same once decoded. Their memory goes back to the stream when they are dropped.
#[doc(hidden)]
pub struct Picks {
    work: Arc<Work>,
    /// The good frames, in order.
    pub frames: Vec<Decoded>,
    /// What follows them, if the run ends or fails there.
    pub ending: Option<Ending>,
}

impl Picked {
    /// The number of frames, which is less than was asked for if the run has ended.
    pub fn count(&self) -> usize {
        self.taken.frames.len()
    }

    /// Decodes them on this thread, or else in the caller's rayon pool.
    pub fn decode(self, in_parallel: bool) -> Picks {
        let Self { work, taken } = self;
        if !in_parallel {
            let Batch { frames, ending, .. } = work.decode(taken, &mut Vec::new());
            return Picks { work, frames, ending };
        }
        let decode =
            |scratch: &mut _, frame| work.decode(Batch { frames: vec![frame], ending: None, weight: 0 }, scratch);
        let singles: Vec<_> = taken.frames.into_par_iter().map_init(Vec::new, decode).collect();
        let mut frames = Vec::new();
        let failure = singles.into_iter().find_map(|single| {
            frames.extend(single.frames);
            single.ending
        });
        Picks { work, frames, ending: failure.or(taken.ending) }
    }
}

impl Drop for Picks {
    fn drop(&mut self) {
        self.work.recycle(&mut self.frames.drain(..).map(|decoded| decoded.frame.positions).collect());
    }
}
