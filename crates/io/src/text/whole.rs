//! Streams the formats that hold one frame.

use crate::error::Result;
use crate::source::Source;
use crate::stream::{Draft, Lines, Split, TextFormat};
use crate::system::Periodicity;
use crate::{amber, charmm};

#[derive(Clone, Copy)]
pub enum WholeFile {
    Inpcrd(Periodicity),
    Crd,
}

impl TextFormat for WholeFile {
    type Head = Self;

    fn split(&mut self, lines: &mut Lines, _: &mut Vec<String>) -> Result<Split<Self>> {
        Ok(if lines.advance(usize::MAX)? == 0 { Split::End } else { Split::Frame(*self) })
    }

    fn decode(format: Self, source: &Source, frame: &mut Draft) -> Result<()> {
        match format {
            Self::Inpcrd(periodicity) => amber::inpcrd::read(source, periodicity, frame),
            Self::Crd => charmm::crd::read(source, frame),
        }
    }
}
