//! Every check of this backend that needs no card.

mod code;
mod headers;
mod host;
mod lazy;
