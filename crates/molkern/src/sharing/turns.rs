//! Deals ranges of work to devices of any speed, so that they finish together.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use crate::{Error, Result};

/// A turn is at most this many times the one before, since that may have had little in it.
const MOST_GROWTH: usize = 4;

struct Dealer {
    left: Range<usize>,
    least: usize,
    /// The units a second of each worker's last turn. It is zero for one that has stopped.
    rates: Vec<Option<f64>>,
}

impl Dealer {
    fn take(&mut self, count: usize) -> Option<Range<usize>> {
        let turn = self.left.start..self.left.end.min(self.left.start + count.max(self.least));
        self.left.start = turn.end;
        (!turn.is_empty()).then_some(turn)
    }

    /// Half of the worker's fair share of what is left, or nothing if the others would finish all of it sooner.
    fn next(&mut self, worker: usize, last: usize, seconds: f64) -> Option<Range<usize>> {
        let (rate, left) = (last as f64 / seconds.max(1e-9), self.left.len() as f64);
        self.rates[worker] = Some(0.0);
        // Each of the others has a turn in hand.
        let in_hand = self.least * self.rates.iter().filter(|&&other| other != Some(0.0)).count();
        if self.least as f64 * self.rates.iter().flatten().sum::<f64>() > (left + in_hand as f64) * rate {
            return None;
        }
        self.rates[worker] = Some(rate);
        let total: f64 = self.rates.iter().map(|other| other.unwrap_or(rate)).sum();
        self.take(((0.5 * left * rate / total) as usize).min(MOST_GROWTH * last))
    }
}

/// Has the workers go through `units` on a thread each, and returns the results of all turns in the units' order.
///
/// Each starts with `least` units, while there are any. `work` is also told whether its worker has had a turn before.
pub fn take_turns<W: Send, T: Send>(
    workers: &mut [W],
    units: Range<usize>,
    least: usize,
    work: impl Fn(&mut W, Range<usize>, bool) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut dealer = Dealer { left: units, least: least.max(1), rates: vec![None; workers.len()] };
    let first_turns: Vec<_> = workers.iter().map(|_| dealer.take(0)).collect();
    let dealer = Mutex::new(dealer);
    let serve = |place: usize, worker: &mut W, mut next: Option<Range<usize>>| {
        let mut done = Vec::new();
        while let Some(turn) = next {
            let start = Instant::now();
            let result = work(worker, turn.clone(), !done.is_empty());
            let (seconds, mut dealer) =
                (start.elapsed().as_secs_f64(), dealer.lock().unwrap_or_else(PoisonError::into_inner));
            if result.is_err() {
                dealer.left.start = dealer.left.end;
            }
            next = dealer.next(place, turn.len(), seconds);
            done.push((turn.start, result));
        }
        done
    };
    let mut done = thread::scope(|scope| {
        let start = |(place, (worker, turn))| {
            let serve = &serve;
            let started = thread::Builder::new().spawn_scoped(scope, move || serve(place, worker, turn));
            started.map_err(|error| Error::unavailable("cpu", format!("cannot start a thread: {error}")))
        };
        let threads = workers.iter_mut().zip(first_turns).enumerate().map(start).collect::<Result<Vec<_>>>()?;
        let join =
            |thread: thread::ScopedJoinHandle<'_, Vec<_>>| thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        Ok(threads.into_iter().flat_map(join).collect::<Vec<_>>())
    })?;
    done.sort_by_key(|&(start, _)| start);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When the last of some workers of these rates finishes, over when it would if they could share perfectly.
    fn slowdown(rates: &[f64]) -> f64 {
        const UNITS: usize = 1024;
        let mut dealer = Dealer { left: 0..UNITS, least: 2, rates: vec![None; rates.len()] };
        let mut turns: Vec<_> = rates.iter().map(|rate| dealer.take(0).map(|turn| (turn.len(), 2.0 / rate))).collect();
        let (mut now, mut dealt) = (0.0, 0);
        let soonest = |turns: &[Option<(usize, f64)>]| {
            let running = turns.iter().enumerate().filter_map(|(worker, turn)| Some((worker, (*turn)?)));
            running.min_by(|a, b| a.1.1.total_cmp(&b.1.1))
        };
        while let Some((worker, (units, end))) = soonest(&turns) {
            (now, dealt) = (end, dealt + units);
            let next = dealer.next(worker, units, units as f64 / rates[worker]);
            turns[worker] = next.map(|turn| (turn.len(), now + turn.len() as f64 / rates[worker]));
        }
        assert_eq!(dealt, UNITS);
        now * rates.iter().sum::<f64>() / UNITS as f64
    }

    #[test]
    fn workers_of_any_speed_finish_together() {
        for rates in [&[1.0][..], &[1.0; 2], &[1.0; 8], &[100.0, 1.0], &[1.0, 30.0, 7.0]] {
            assert!(slowdown(rates) < 1.03, "{rates:?}: {}", slowdown(rates));
        }
    }
}
