//! Copies through pinned buffers. Given ordinary memory, ROCm would stage it or pin it anew for every copy.

use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

use molkern_core::Result;
use molkern_gpu::runtime::Memory;
use molkern_rtc::Pinned;

use crate::api::{Api, call, hipEventDisableTiming, hipMemcpyDeviceToHost, hipMemcpyHostToDevice};
use crate::device::{Device, Handle};
use crate::memory::pinned;

/// The bytes that travel at once.
pub const PIECE: usize = 1 << 20;

/// One device's copies, each complete when it returns. Those of different threads do not wait for each other.
pub struct Copier {
    pub device: Device,
    idle: Mutex<Vec<Channel>>,
}

/// A stream and two buffers, so that the host fills or empties one while the other travels.
struct Channel {
    stream: Handle,
    slots: [Slot; 2],
}

struct Slot {
    buffer: Pinned<Handle>,
    /// Follows the buffer's last copy.
    copied: Handle,
}

impl Copier {
    pub fn new(device: Device) -> Self {
        Self { device, idle: Mutex::default() }
    }

    /// # Safety
    /// The range is memory of this device.
    pub unsafe fn zero(&self, target: *mut c_void, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.transfer(|api, channel| call!(api.hipMemsetAsync(target, 0, bytes, channel.stream.raw())))
    }

    /// # Safety
    /// `target` is memory of this device, at least as long as `source`.
    pub unsafe fn upload(&self, target: *mut c_void, source: &[u8]) -> Result<()> {
        self.transfer(|api, Channel { stream, slots }| {
            for (index, piece) in source.chunks(PIECE).enumerate() {
                let (Slot { buffer, copied }, target) =
                    (&mut slots[index % 2], target.wrapping_byte_add(index * PIECE));
                // SAFETY: the handles are owned, the caller vouches for the range, and the buffer is not written while
                // it travels.
                if index >= 2 {
                    call!(api.hipEventSynchronize(copied.raw()))?;
                }
                buffer.write(piece)?;
                call!(api.hipMemcpyAsync(target, buffer.host(), piece.len(), hipMemcpyHostToDevice, stream.raw()))?;
                if (index + 2) * PIECE < source.len() {
                    call!(api.hipEventRecord(copied.raw(), stream.raw()))?;
                }
            }
            Ok(())
        })
    }

    /// # Safety
    /// `source` is memory of this device, at least as long as `target`.
    pub unsafe fn download(&self, target: &mut [u8], source: *const c_void) -> Result<()> {
        let bytes = target.len();
        self.transfer(|api, Channel { stream, slots }| {
            let request = |index: usize| {
                let (Slot { buffer, copied }, start) = (&slots[index % 2], index * PIECE);
                if start >= bytes {
                    return Ok(());
                }
                let (source, len) = (source.wrapping_byte_add(start), PIECE.min(bytes - start));
                // SAFETY: the handles are owned, the caller vouches for the range, and the buffer has been emptied.
                call!(api.hipMemcpyAsync(buffer.host(), source, len, hipMemcpyDeviceToHost, stream.raw()))?;
                call!(api.hipEventRecord(copied.raw(), stream.raw()))
            };
            request(0)?;
            for (index, piece) in target.chunks_mut(PIECE).enumerate() {
                request(index + 1)?;
                let Slot { buffer, copied } = &slots[index % 2];
                // SAFETY: the event is owned.
                call!(api.hipEventSynchronize(copied.raw()))?;
                buffer.read(piece)?;
            }
            Ok(())
        })
    }

    /// Lends `start` an idle channel, and waits for what it started, even if it failed.
    fn transfer(&self, start: impl FnOnce(&Api, &mut Channel) -> Result<()>) -> Result<()> {
        let (_current, api) = (self.device.enter()?, self.device.api);
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let channel = idle().pop();
        let mut channel = channel.map_or_else(|| self.channel(), Ok)?;
        let started = start(api, &mut channel);
        // SAFETY: the stream is owned.
        started.and(call!(api.hipStreamSynchronize(channel.stream.raw())))?;
        idle().push(channel);
        Ok(())
    }

    fn channel(&self) -> Result<Channel> {
        let slot = || -> Result<Slot> {
            let buffer = pinned(self.device, PIECE, "pinned copies")?;
            Ok(Slot { buffer, copied: self.device.event(hipEventDisableTiming)? })
        };
        Ok(Channel { stream: self.device.stream(0)?, slots: [slot()?, slot()?] })
    }
}
