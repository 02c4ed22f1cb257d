//! The team as the network of a distributed evaluation. It may be used only [`together`](super::together).

use molkern::Result;
use molkern::domains::Messages;

use super::Ranks;

/// Without ranks, this process has all of the system.
pub struct Network(Option<Ranks>);

impl Network {
    pub fn new() -> Self {
        Self(super::ranks())
    }
}

impl molkern::domains::Network for Network {
    fn rank(&self) -> usize {
        super::place().rank
    }

    fn count(&self) -> usize {
        super::count()
    }

    fn exchange(&self, sends: &[(usize, &[u8])], from: &[usize], inbox: &mut Messages) -> Result<()> {
        match &self.0 {
            Some(ranks) => ranks.exchange(sends, from, inbox)?,
            None => sends.iter().for_each(|(_, bytes)| inbox.push(bytes.len()).copy_from_slice(bytes)),
        }
        Ok(())
    }
}
