//! Streams the formats whose readers take a whole file.

use crate::error::Result;
use crate::format::Format;
use crate::snapshot::Snapshot;
use crate::source::Source;
use crate::stream::{Frame, Lines, Split, TextFormat, Wanted};
use crate::system::{Atom, Boundary};
use crate::{amber, charmm, pdb};

/// One frame of a coordinate file, not yet compared with the topology.
pub struct Model<'a> {
    /// The line on which the frame starts.
    pub start: &'a str,
    /// The atoms' names, or nothing.
    pub names: Vec<&'a str>,
    pub snapshot: Snapshot,
}

/// A frame's first line, its atoms' names, and its coordinates.
type Read = (usize, Vec<String>, Snapshot);

pub struct WholeFile {
    format: Format,
    boundary: Boundary,
    frames: Option<std::vec::IntoIter<Read>>,
}

impl WholeFile {
    pub fn new(format: Format, boundary: Boundary) -> Self {
        Self { format, boundary, frames: None }
    }
}

impl TextFormat for WholeFile {
    type Head = Read;

    fn split(&mut self, lines: &mut Lines, notices: &mut Vec<String>) -> Result<Split<Read>> {
        if self.frames.is_none() {
            lines.advance(usize::MAX)?;
            lines.check_gzip()?;
            let source = lines.take();
            let models = match self.format {
                Format::Inpcrd => vec![amber::inpcrd::read(&source, self.boundary, notices)?],
                Format::Crd => vec![charmm::crd::read(&source)?],
                _ => pdb::read(&source, notices)?,
            };
            let own = |model: Model| {
                (source.line(model.start), model.names.into_iter().map(str::to_owned).collect(), model.snapshot)
            };
            self.frames = Some(models.into_iter().map(own).collect::<Vec<_>>().into_iter());
        }
        Ok(self.frames.as_mut().and_then(Iterator::next).map_or(Split::End, Split::Frame))
    }

    fn decode((line, names, snapshot): Read, _: &Source, frame: &mut Frame) -> Result<()> {
        (frame.line, frame.positions, frame.cell) = (Some(line), snapshot.positions, snapshot.cell);
        if matches!(frame.wanted, Wanted::Labels) && !names.is_empty() {
            frame.atoms = Some(names.into_iter().map(|name| Atom { name, ..Atom::default() }).collect());
        }
        Ok(())
    }
}
