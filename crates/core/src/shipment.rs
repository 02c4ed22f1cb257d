//! Copies of results into a caller's arrays, within one device.

/// What happens to each element. `kernels/shared/common/transfer.cu` has the same values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// One byte stays as it is.
    Byte,
    /// So do four.
    Word,
    /// So do eight.
    DoubleWord,
    /// A u32 becomes 64 bits.
    Widen,
    /// An f64 is rounded to f32.
    Narrow,
}

/// One array to copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shipment {
    /// The address of the first element to read.
    pub from: u64,
    /// The address of the first to write. Those after it have no gaps.
    pub to: u64,
    /// The elements from one that is read to the next.
    pub step: u64,
    /// The elements to copy.
    pub count: u64,
    /// The elements to write, which is at least `count`.
    pub padded_count: u64,
    /// The bits of those past `count`.
    pub padding: u64,
    /// What happens to the others.
    pub conversion: Conversion,
}
