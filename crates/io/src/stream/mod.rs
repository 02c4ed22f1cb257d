//! Streams frames from files.
//!
//! A format's [`Splitter`] finds where each frame starts and ends, which is cheap but sequential. What it yields can be
//! decoded on any thread. The [`cursor`] walks the splitters of a run through a slice, and [`Frames`] has threads take
//! turns at the cursor and decode what they took.

mod bytes;
mod compression;
mod cursor;
mod frames;
mod input;
mod lines;
mod notices;
mod origin;
mod picked;
mod splitter;
mod text;
mod workers;

pub use bytes::Bytes;
pub use cursor::count;
pub use frames::Frames;
pub use input::Input;
pub use lines::Lines;
pub use notices::Notices;
pub use origin::Origin;
pub use picked::{Picked, Picks};
pub use splitter::{Columns, Draft, Split, Splitter, Undecoded, Wanted};
pub use text::{TextFormat, text_splitter};

/// Locks a mutex even if a thread panicked while holding it, since the stream reports that panic itself.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
