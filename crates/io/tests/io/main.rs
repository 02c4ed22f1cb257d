//! Loads small files through the public API.

mod amber;
mod binary;
mod charmm;
mod coordinates;
mod files;
mod fixtures;
mod limits;
mod selections;
mod streams;
mod text;
mod topology_forms;
mod topology_sizes;
mod writers;
