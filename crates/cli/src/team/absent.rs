//! What stands for `molkern::Ranks` in a build without MPI. No value of it exists.

use molkern::domains::Messages;
use molkern::{Error, Result};

#[derive(Clone)]
pub enum Ranks {}

impl Ranks {
    pub fn world() -> Result<Self> {
        let reason = "this molkern was built without its `mpi` feature, so every rank would do the same work and write the \
                      same files; build it with `--features mpi`, or start it without mpirun";
        Err(Error::unavailable("mpi", reason))
    }

    pub fn rank(&self) -> usize {
        match *self {}
    }

    pub fn count(&self) -> usize {
        match *self {}
    }

    pub fn host(&self) -> String {
        match *self {}
    }

    pub fn abort(&self, _: i32) -> ! {
        match *self {}
    }

    pub fn exchange(&self, _: &[(usize, &[u8])], _: &[usize], _: &mut Messages) -> Result<()> {
        match *self {}
    }

    pub fn post(&self, _: usize, _: &[u8]) -> Result<()> {
        match *self {}
    }

    pub fn poll(&self, _: Option<usize>) -> Result<Option<(usize, Vec<u8>)>> {
        match *self {}
    }
}
