//! The work that the threads of a stream share: taking batches from the cursor, and decoding them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::cursor::{Cursor, Item};
use super::{Draft, lock};
use crate::coordinates::Contents;
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::slice::FrameSlice;

/// Frames are handed over in batches of at least this weight, so that waking a thread costs little beside decoding.
const BATCH_BYTES: usize = 1 << 20;
/// The weight of the batches ahead of the consumer. Two are allowed whatever they weigh, so that work always overlaps.
const AHEAD_BYTES: usize = 256 << 20;
/// A crash can leave blocks of zeros in a file, which read as positions. One of 512 bytes covers a group of this many.
const ATOMS_IN_A_HOLE: usize = 10;

/// A decoded frame, with the notices that arose up to it.
pub struct Decoded {
    pub frame: Frame,
    pub notices: Vec<String>,
    pub progress: Option<f64>,
}

/// What follows the last frame.
pub struct Ending {
    pub notices: Vec<String>,
    pub error: Option<Error>,
}

pub struct Batch<T> {
    pub frames: Vec<T>,
    pub ending: Option<Ending>,
    pub weight: usize,
}

/// Frames that are yet to be decoded, each with the notices that arose up to it.
pub type Taken = Batch<(Item, Vec<String>)>;

/// Where a batch will arrive. These are queued in the order of the frames.
pub type Ticket = Receiver<Batch<Decoded>>;

pub struct Work {
    contents: Arc<Contents>,
    /// `None` once the run has ended.
    cursor: Mutex<Option<Cursor>>,
    stop: Arc<AtomicBool>,
    /// The number and the weight of the batches that are ahead of the consumer.
    ahead: Mutex<(usize, usize)>,
    has_room: Condvar,
    /// Positions that the consumer has finished with.
    spare: Mutex<Vec<Vec<[f64; 3]>>>,
}

impl Work {
    pub fn new(contents: Arc<Contents>, slice: FrameSlice) -> Self {
        let stop = Arc::<AtomicBool>::default();
        let cursor = Mutex::new(Some(Cursor::new(contents.clone(), slice, stop.clone())));
        Self { contents, cursor, stop, ahead: Mutex::default(), has_room: Condvar::new(), spare: Mutex::default() }
    }

    /// A thread's whole life.
    pub fn serve(&self, tickets: &SyncSender<Ticket>) {
        let mut scratch = Vec::new();
        loop {
            let Ok(mut cursor) = self.cursor.lock() else { return };
            let Some(batch) = take_batch(&mut cursor, |batch| batch.weight < BATCH_BYTES) else { return };
            self.wait_for_room(batch.weight);
            let (sender, ticket) = sync_channel(1);
            if tickets.send(ticket).is_err() {
                return;
            }
            drop(cursor);
            if sender.send(self.decode(batch, &mut scratch)).is_err() {
                return;
            }
        }
    }

    /// Reads one frame on the caller's thread.
    pub fn read_one(&self, scratch: &mut Vec<u8>) -> Option<Batch<Decoded>> {
        self.pick(0, 1).map(|batch| self.decode(batch, scratch))
    }

    /// Passes over `skipped` frames and takes `count`, unless the run has ended before.
    pub fn pick(&self, skipped: usize, count: usize) -> Option<Taken> {
        let mut cursor = lock(&self.cursor);
        cursor.as_mut()?.skip(skipped);
        take_batch(&mut cursor, |batch| batch.frames.len() < count)
    }

    fn wait_for_room(&self, weight: usize) {
        let is_full = |&mut (batches, held): &mut (usize, usize)| {
            batches >= 2 && held.saturating_add(weight) > AHEAD_BYTES && !self.stop.load(Ordering::Relaxed)
        };
        let mut ahead = self.has_room.wait_while(lock(&self.ahead), is_full).unwrap_or_else(PoisonError::into_inner);
        *ahead = (ahead.0 + 1, ahead.1 + weight);
    }

    /// Notes that the consumer has received a batch.
    pub fn release(&self, weight: usize) {
        let mut ahead = lock(&self.ahead);
        *ahead = (ahead.0 - 1, ahead.1 - weight);
        self.has_room.notify_one();
    }

    pub fn stop(&self) {
        let _ahead = lock(&self.ahead);
        self.stop.store(true, Ordering::Relaxed);
        self.has_room.notify_all();
    }

    /// Keeps buffers for later frames. Each frame decoded takes one, so they never outnumber the frames once alive.
    pub fn recycle(&self, buffers: &mut Vec<Vec<[f64; 3]>>) {
        lock(&self.spare).append(buffers);
    }

    pub fn decode(&self, batch: Taken, scratch: &mut Vec<u8>) -> Batch<Decoded> {
        let mut buffers = {
            let mut spare = lock(&self.spare);
            let kept = spare.len().saturating_sub(batch.frames.len());
            spare.split_off(kept)
        };
        let (mut frames, mut ending) = (Vec::with_capacity(batch.frames.len()), batch.ending);
        for (item, mut notices) in batch.frames {
            let (index, progress) = (item.index, item.progress);
            match self.decode_frame(item, buffers.pop().unwrap_or_default(), scratch, &mut notices) {
                Ok(frame) => frames.push(Decoded { frame, notices, progress }),
                Err(error) => {
                    ending = Some(Ending { notices, error: Some(error.in_frame(index)) });
                    break;
                }
            }
        }
        Batch { frames, ending, weight: batch.weight }
    }

    fn decode_frame(
        &self,
        item: Item,
        mut positions: Vec<[f64; 3]>,
        scratch: &mut Vec<u8>,
        notices: &mut Vec<String>,
    ) -> Result<Frame> {
        let (contents, part) = (&self.contents, &self.contents.parts[item.part]);
        if let Some(count) = item.frame.atom_count() {
            contents.check_count(part, None, count)?;
        }
        positions.clear();
        let mut frame = Draft { positions, scratch: std::mem::take(scratch), ..Draft::new(contents.wanted(part)) };
        item.frame.decode(&mut frame)?;
        if frame.atoms.is_none() {
            contents.check_count(part, frame.line, frame.positions.len())?;
        }
        notices.extend(part.compare_with_first(&frame, item.index));
        let takes_partial_cell = contents.allows_partial_cells && contents.given_cell.is_none();
        let mut partial_cell = frame.partial_cell.take().filter(|_| takes_partial_cell).transpose()?;
        match (contents.given_cell, frame.cell_error.take()) {
            (Some(cell), _) => frame.cell = cell,
            _ if partial_cell.is_some() => {}
            (None, Some(error)) => return Err(error),
            (None, None) => {
                contents.settle_cell(part, &mut frame);
                partial_cell = contents.spare_box_for(part, &mut frame)?;
            }
        }
        if frame.positions.chunks_exact(ATOMS_IN_A_HOLE).any(|atoms| atoms.iter().all(|&atom| atom == [0.0; 3])) {
            let text = "many atoms in a row lie exactly at the origin; check that the file is not damaged";
            frame.notices.push(format!("{}: in frame {}, {text}", part.origin.path().display(), item.index));
        }
        notices.append(&mut frame.notices);
        *scratch = frame.scratch;
        Ok(Frame { index: item.index, positions: frame.positions, cell: frame.cell, partial_cell, atoms: frame.atoms })
    }
}

/// Takes frames while there is room for them, or until the run ends.
fn take_batch(slot: &mut Option<Cursor>, has_room: impl Fn(&Taken) -> bool) -> Option<Taken> {
    let cursor = slot.as_mut()?;
    let mut batch = Batch { frames: Vec::new(), ending: None, weight: 0 };
    while has_room(&batch) {
        match (cursor.next(), cursor.take_notices()) {
            (Ok(Some(item)), notices) => {
                batch.weight += item.frame.weight().min(AHEAD_BYTES);
                batch.frames.push((item, notices));
            }
            (end, notices) => {
                batch.ending = Some(Ending { notices, error: end.err() });
                *slot = None;
                break;
            }
        }
    }
    Some(batch)
}
