//! An error that can travel between threads and ranks.

use serde::{Deserialize, Serialize};

use crate::{Usage, usage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    is_usage: bool,
}

impl Failure {
    pub fn of(error: &anyhow::Error) -> Self {
        Self { message: format!("{error:#}"), is_usage: error.is::<Usage>() }
    }

    pub fn on_rank(self, rank: usize) -> Self {
        Self { message: format!("rank {rank}: {}", self.message), ..self }
    }

    pub fn status(&self) -> u8 {
        if self.is_usage { 2 } else { 1 }
    }

    pub fn into_error(self) -> anyhow::Error {
        if self.is_usage { usage(self.message) } else { anyhow::Error::msg(self.message) }
    }
}
