//! Makes all frames on all devices: by frames if there are enough, and otherwise by slabs of each frame's grid.

use std::slice;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use molkern::{Device, Surface};

use super::files::Files;
use super::pass::{Outcome, Pass, Task};
use super::record::{Record, Stopwatch};
use crate::backend::Backend;
use crate::sharing::{self, Done};
use crate::stream::Stream;
use crate::team;

/// Leaves `task` with the counts and the look of the whole run. Only the leader gets the records.
pub fn make<'a>(
    mut stream: Stream,
    backend: &'a Backend,
    plan: impl Fn(&[Device]) -> Result<Surface> + Sync,
    task: &mut Task<'a>,
    files: &Mutex<Files>,
) -> Result<Option<(Vec<Record>, Stopwatch)>> {
    // Ranks share no slabs, since sending a mesh takes about as long as making it.
    let by_frames = match team::count() {
        1 => sharing::has_enough_frames(&mut stream, backend, task.run)?,
        _ => !stream.has_fewer_than(2, task.run)?,
    };
    let mut passes = if by_frames {
        backend.on_each(|device| {
            let mut own = task.clone();
            own.shader.iter_mut().for_each(|shader| shader.device = device);
            Ok(Pass::new(plan(slice::from_ref(device))?, own))
        })?
    } else if team::is_leader() {
        let mut own = task.clone();
        own.formats.files = Some(files);
        vec![Pass::new(plan(&backend.devices)?, own)]
    } else {
        return Ok(None);
    };

    let (mut records, mut stopwatch) = (Vec::new(), Stopwatch::default());
    let collect = |outcome: Outcome| {
        let Record { frame, atoms, .. } = outcome.record;
        task.members.count(atoms);
        task.shader.iter_mut().zip(outcome.sources).for_each(|(shader, sources)| shader.count(sources));
        stopwatch.extend(outcome.stopwatch);
        records.push(outcome.record);
        files.lock().unwrap_or_else(PoisonError::into_inner).end_frame(frame, atoms > 0, outcome.files)
    };
    let done = match by_frames {
        true => sharing::share(stream, backend, &mut passes, collect)?,
        false => Some(sharing::alone(stream, &mut passes[0], collect)?),
    };
    let Some(Done { frames, carry }) = done else { return Ok(None) };
    task.adopt(carry);
    task.members.finish(frames)?;
    task.shader.iter().try_for_each(|shader| shader.finish())?;
    Ok(Some((records, stopwatch)))
}
