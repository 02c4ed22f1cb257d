//! What passes between the leader and a worker.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::progress::Notice;

/// An order for one batch of frames.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    /// Batches are numbered in the frames' order.
    pub number: usize,
    /// The worker's place among those of its rank.
    pub device: usize,
    /// The frames' places among the chosen ones. It is `None` if the worker is to do a batch of its own again.
    pub places: Option<Range<usize>>,
    /// What the frames before are thought to leave.
    pub carry: Vec<u8>,
    /// The batches before this one have been collected.
    pub collected: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Reply<O> {
    pub number: usize,
    pub steps: Vec<Step<O>>,
    /// Those that were computed.
    pub frames: usize,
    /// How much of the run lies behind them.
    pub fraction: Option<f64>,
    /// What they leave.
    pub carry: Vec<u8>,
    pub end: Option<End>,
    pub pace: Pace,
}

/// What one frame, or the end of a batch, has brought.
#[derive(Serialize, Deserialize)]
pub struct Step<O> {
    /// The notices of reading, and of computing.
    pub read: Vec<String>,
    pub notices: Vec<Notice>,
    pub outcome: Option<O>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum End {
    Finished,
    Failed(Failure),
}

/// How a worker wants its next batches.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub frames: usize,
    /// How many it may have at a time.
    pub batches: usize,
    /// The memory that each frame holds until it is collected.
    pub bytes_per_frame: usize,
}

impl Pace {
    /// For a worker whose speed is not known yet.
    pub const FIRST: Self = Self { frames: 1, batches: 1, bytes_per_frame: 0 };
}
