//! The leader's account of the batches that have been dealt and not yet collected.

use std::collections::VecDeque;

use super::messages::{Pace, Reply, Ticket};
use crate::backend::Member;

/// The bytes that one worker's uncollected batches may hold, and those of all. Each may have two whatever they hold.
const MOST_HELD: usize = 256 << 20;
const MOST_HELD_IN_ALL: usize = 1 << 30;

/// One worker.
struct Seat {
    rank: usize,
    device: usize,
    pace: Pace,
    /// Its batches that are being worked on, and those that are not collected yet, with the bytes of the latter.
    in_hand: usize,
    uncollected: usize,
    held: usize,
}

struct Entry<O> {
    seat: usize,
    bytes: usize,
    /// How often the carry had changed when it was dealt.
    era: usize,
    reply: Option<Reply<O>>,
}

pub struct Ledger<O> {
    seats: Vec<Seat>,
    /// In the frames' order, from batch number `collected` on.
    entries: VecDeque<Entry<O>>,
    collected: usize,
    next_frame: usize,
    /// What the collected frames have left.
    carry: Vec<u8>,
    era: usize,
}

impl<O> Ledger<O> {
    pub fn new(roster: &[Member], carry: Vec<u8>) -> Self {
        let of_ranks = roster.chunk_by(|a, b| a.rank == b.rank).flat_map(|own| own.iter().enumerate());
        let seat = |(device, member): (_, &Member)| Seat {
            rank: member.rank,
            device,
            pace: Pace::FIRST,
            in_hand: 0,
            uncollected: 0,
            held: 0,
        };
        Self {
            seats: of_ranks.map(seat).collect(),
            entries: VecDeque::new(),
            collected: 0,
            next_frame: 0,
            carry,
            era: 0,
        }
    }

    /// The next ticket, and the rank that it is for. Batches that started from an outdated carry come first.
    pub fn deal(&mut self) -> Option<(usize, Ticket)> {
        let outdated = self.entries.iter().position(|entry| entry.era != self.era && entry.reply.is_some());
        let (at, places) = match outdated {
            Some(at) => (at, None),
            None => {
                let place = self.free_seat()?;
                let seat = &mut self.seats[place];
                let (bytes, places) =
                    (seat.pace.frames * seat.pace.bytes_per_frame, self.next_frame..self.next_frame + seat.pace.frames);
                (seat.uncollected, seat.held, self.next_frame) = (seat.uncollected + 1, seat.held + bytes, places.end);
                self.entries.push_back(Entry { seat: place, bytes, era: self.era, reply: None });
                (self.entries.len() - 1, Some(places))
            }
        };
        let entry = &mut self.entries[at];
        let seat = &mut self.seats[entry.seat];
        (entry.era, entry.reply, seat.in_hand) = (self.era, None, seat.in_hand + 1);
        let (number, collected) = (self.collected + at, self.collected);
        Some((seat.rank, Ticket { number, device: seat.device, places, carry: self.carry.clone(), collected }))
    }

    /// One that wants more and has room for it, unless the end of the frames has been seen.
    fn free_seat(&self) -> Option<usize> {
        let most = MOST_HELD.min(MOST_HELD_IN_ALL / self.seats.len());
        let is_free = |seat: &Seat| seat.in_hand < seat.pace.batches && (seat.uncollected < 2 || seat.held < most);
        let has_ended = || self.entries.iter().flat_map(|entry| &entry.reply).any(|reply| reply.end.is_some());
        self.seats.iter().position(is_free).filter(|_| !has_ended())
    }

    pub fn extend(&mut self, reply: Option<Reply<O>>) {
        let Some(reply) = reply else { return };
        let entry = &mut self.entries[reply.number - self.collected];
        let seat = &mut self.seats[entry.seat];
        (seat.pace, seat.in_hand) = (reply.pace, seat.in_hand - 1);
        entry.reply = Some(reply);
    }

    /// The reply for the next frames, and its rank, if it is in and started from what the frames before did leave.
    pub fn take_next(&mut self) -> Option<(usize, Reply<O>)> {
        let reply = self.entries.front_mut().filter(|entry| entry.era == self.era)?.reply.take()?;
        let entry = self.entries.pop_front()?;
        let seat = &mut self.seats[entry.seat];
        (seat.uncollected, seat.held) = (seat.uncollected - 1, seat.held - entry.bytes);
        self.collected += 1;
        if reply.carry != self.carry {
            (self.carry, self.era) = (reply.carry.clone(), self.era + 1);
        }
        Some((seat.rank, reply))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_ranks() -> Ledger<()> {
        let member = |rank| Member { rank, host: None, backend: String::new(), device: String::new() };
        Ledger::new(&[member(0), member(1)], vec![0])
    }

    fn reply(number: usize, carry: u8) -> Option<Reply<()>> {
        let pace = Pace { frames: 4, batches: 1, bytes_per_frame: MOST_HELD / 40 + 1 };
        Some(Reply { number, steps: Vec::new(), frames: 0, fraction: None, carry: vec![carry], end: None, pace })
    }

    #[test]
    fn a_fast_worker_runs_only_so_far_ahead_of_a_stuck_one() {
        let (mut ledger, mut frames) = (two_ranks(), 0);
        assert_eq!(ledger.deal().map(|(rank, _)| rank), Some(0));
        while let Some((1, ticket)) = ledger.deal() {
            frames += ticket.places.unwrap().len();
            ledger.extend(reply(ticket.number, 0));
            assert!(ledger.take_next().is_none() && frames <= 41);
        }
        assert_eq!(frames, 41);
        ledger.extend(reply(0, 0));
        assert_eq!(std::iter::from_fn(|| ledger.take_next()).count(), 12);
    }

    #[test]
    fn a_batch_that_started_from_an_outdated_carry_is_done_again() {
        let mut ledger = two_ranks();
        assert_eq!(std::iter::from_fn(|| ledger.deal()).count(), 2);
        ledger.extend(reply(1, 0));
        ledger.extend(reply(0, 7));
        assert_eq!(std::iter::from_fn(|| ledger.take_next()).count(), 1);
        let (rank, ticket) = ledger.deal().unwrap();
        assert_eq!((rank, ticket.number, ticket.places, ticket.carry), (1, 1, None, vec![7]));
        ledger.extend(reply(1, 7));
        assert_eq!(ledger.take_next().map(|(_, reply)| reply.number), Some(1));
    }
}
