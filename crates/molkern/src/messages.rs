//! The messages of one exchange between ranks.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// Messages in memory that is kept for the next exchange, since fresh pages cost more than the copying does. Each is
/// aligned for values of up to eight bytes.
#[derive(Default)]
pub struct Messages {
    words: Vec<u64>,
    /// In bytes.
    spans: Vec<Range<usize>>,
}

impl Messages {
    /// Forgets them all.
    pub fn clear(&mut self) {
        self.spans.clear();
    }

    /// Adds one of so many values, which the caller must fill.
    pub fn push<T: Pod>(&mut self, count: usize) -> &mut [T] {
        let start = self.spans.last().map_or(0, |span| span.end.next_multiple_of(size_of::<u64>()));
        self.spans.push(start..start);
        cast_slice_mut(self.lengthen(count * size_of::<T>()))
    }

    /// Makes room for more bytes at the end of the last.
    pub fn lengthen(&mut self, bytes: usize) -> &mut [u8] {
        let Some(span) = self.spans.last_mut() else { return self.push(bytes) };
        span.end += bytes;
        self.words.resize(self.words.len().max(span.end.div_ceil(size_of::<u64>())), 0);
        &mut cast_slice_mut(&mut self.words)[span.end - bytes..span.end]
    }

    /// Forgets the last.
    pub fn pop(&mut self) {
        self.spans.pop();
    }

    /// Each holds a whole number of `T`.
    pub fn iter<T: Pod>(&self) -> impl Iterator<Item = &[T]> {
        self.spans.iter().map(|span| cast_slice(&cast_slice::<_, u8>(&self.words)[span.clone()]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_of_any_length_stay_apart_and_aligned() {
        let mut messages = Messages::default();
        messages.push::<u64>(9).fill(u64::MAX);
        messages.clear();
        messages.push(1).copy_from_slice(b"a");
        messages.lengthen(2).copy_from_slice(b"bc");
        messages.push::<u8>(0);
        messages.push::<i32>(5).fill(7);
        messages.pop();
        messages.push::<i64>(1)[0] = 1;
        assert_eq!(Vec::from_iter(messages.iter::<u8>()), [b"abc".as_slice(), &[], &1i64.to_ne_bytes()]);
    }
}
