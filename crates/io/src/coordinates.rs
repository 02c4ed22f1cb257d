//! Decides which coordinate files give the labels, and which the frames.

use std::io;
use std::path::Path;
use std::sync::Arc;

use molkern_core::Cell;

use crate::cif::Cif;
use crate::error::{Error, Result, place};
use crate::format::Format;
use crate::limits;
use crate::pdb::Pdb;
use crate::run::Run;
use crate::stream::{Columns, Draft, Input, Notices, Origin, Split, Splitter, Wanted, text_splitter};
use crate::system::{Atom, Periodicity};
use crate::text::{WholeFile, dump::Dump, fingerprint::Hash, gro::Gro, xyz::Xyz};

/// Starts the reader of a coordinate file.
fn splitter(format: Format, input: Input, periodicity: Periodicity) -> Result<Box<dyn Splitter>> {
    Ok(match format {
        Format::Binary(binary) => return binary.splitter(input),
        Format::Pdb => text_splitter(input, Pdb::default()),
        Format::Pqr => text_splitter(input, Pdb::pqr()),
        Format::Cif => text_splitter(input, Cif::default()),
        Format::Gro => text_splitter(input, Gro::default()),
        Format::Xyz => text_splitter(input, Xyz::default()),
        Format::Dump => text_splitter(input, Dump::default()),
        Format::Crd => text_splitter(input, WholeFile::Crd),
        _ => text_splitter(input, WholeFile::Inpcrd(periodicity)),
    })
}

/// The run's atoms, and the file that gave them.
#[derive(Clone)]
pub struct Labels {
    pub path: Arc<Path>,
    pub atoms: Vec<Atom>,
    pub periodicity: Periodicity,
}

/// A file that gives frames.
#[derive(Clone)]
pub struct Part {
    pub origin: Origin,
    format: Format,
    /// Whether its frames may bring their own atoms.
    pub may_relabel: bool,
    /// That of its first frame.
    identity: Option<Hash>,
}

/// All that a stream of frames needs.
#[derive(Clone)]
pub struct Contents {
    pub labels: Labels,
    pub columns: Columns,
    pub parts: Vec<Part>,
    /// The cell of a structure file that gives no frame.
    spare_cell: Option<(Arc<Path>, Cell)>,
    /// Likewise, its box if that is only partly periodic.
    spare_box: Option<(Arc<Path>, molkern_core::Boundary)>,
    /// What the caller has put in place of every frame's cell.
    pub given_cell: Option<Option<Cell>>,
    pub allows_partial_cells: bool,
}

/// What the start of a coordinate file shows.
struct Preview {
    part: Part,
    is_trajectory: bool,
    has_one_frame: bool,
    atom_count: usize,
    line: Option<usize>,
    cell: Option<Cell>,
    partial_cell: Option<molkern_core::Boundary>,
    columns: Columns,
    notices: Vec<String>,
}

/// Looks at the first frame of each file. Without a topology, the first structure file that has labels gives them, or
/// else the first trajectory that has.
///
/// A topology comes with its charges, if it has any.
pub fn survey(
    files: Vec<(Format, Origin)>,
    topology: Option<(Labels, Vec<f64>)>,
    mut notices: Vec<String>,
) -> Result<Run> {
    let (topology, charges) = topology.unzip();
    let periodicity = topology.as_ref().map_or(Periodicity::Unstated, |labels| labels.periodicity);
    let (mut labels, mut previews) = (topology, Vec::<Preview>::new());
    let mut labelled_by: Option<usize> = None;
    for (format, origin) in files {
        let (preview, atoms) =
            preview(Part { origin, format, may_relabel: false, identity: None }, periodicity, &previews)?;
        let is_better = labelled_by.is_some_and(|at| previews[at].is_trajectory && !preview.is_trajectory);
        match (atoms, &labels) {
            (Some(atoms), Some(labels)) if !is_better => notices.extend(compare_names(&preview, &atoms, labels)),
            (Some(atoms), _) => {
                labels = Some(Labels { path: preview.path().clone(), atoms, periodicity });
                labelled_by = Some(previews.len());
            }
            (None, _) => {}
        }
        previews.push(preview);
    }
    if let Some(at) = labelled_by {
        notices.extend(settle_role(&mut previews, at));
    }
    notices.extend(compare_columns(&previews, "radii", |columns| &columns.radii));
    let from_topology = charges.as_deref().filter(|charges| !charges.is_empty());
    notices.extend(match from_topology {
        Some(charges) => compare_charges(&previews, charges),
        None => compare_columns(&previews, "charges", |columns| &columns.charges),
    });
    let labels = labels.map_or_else(|| previews[0].blank_labels(periodicity), Ok)?;

    let label_format = labelled_by.map(|at| previews[at].part.format).filter(|format| format.has_changing_atoms());
    let has_trajectory = previews.iter().any(|preview| preview.is_trajectory);
    let mut contents = Contents {
        labels,
        columns: Columns { charges: charges.unwrap_or_default(), ..Columns::default() },
        parts: Vec::new(),
        spare_cell: None,
        spare_box: None,
        given_cell: None,
        allows_partial_cells: false,
    };
    for (at, mut preview) in previews.into_iter().enumerate() {
        let gives_frames = preview.is_trajectory || !has_trajectory;
        preview.part.may_relabel = gives_frames && label_format == Some(preview.part.format);
        if !preview.part.may_relabel {
            contents.check_count(&preview.part, preview.line, preview.atom_count)?;
        }
        contents.columns.supplement(std::mem::take(&mut preview.columns));
        if gives_frames {
            contents.parts.push(preview.part);
            continue;
        }
        let path = preview.path().clone();
        let role = if labelled_by == Some(at) { "gives only the atoms' labels" } else { "gives no frame" };
        notices.push(format!("{}: beside a trajectory, this file {role}", path.display()));
        notices.append(&mut preview.notices);
        contents.spare_box = contents.spare_box.or(preview.partial_cell.map(|partial| (path.clone(), partial)));
        contents.spare_cell = contents.spare_cell.or(preview.cell.map(|cell| (path, cell)));
    }
    Ok(Run { contents: Arc::new(contents), notices })
}

/// A trajectory that names the atoms for those of other formats may have been given for that alone. With one frame it
/// becomes a structure file, as a dump beside a DCD file usually is. With more, this returns a notice that they count.
fn settle_role(previews: &mut [Preview], labelled_by: usize) -> Option<String> {
    let format = previews[labelled_by].part.format;
    let (alike, others): (Vec<_>, Vec<_>) =
        previews.iter().filter(|preview| preview.is_trajectory).partition(|preview| preview.part.format == format);
    let (is_alone, has_others) = (alike.len() == 1, !others.is_empty());
    let file = &mut previews[labelled_by];
    if !file.is_trajectory || !has_others {
        return None;
    }
    file.is_trajectory = !(is_alone && file.has_one_frame);
    let text =
        "this file gives the atoms' labels, and its frames count too; a file of one frame would give only labels";
    file.is_trajectory.then(|| format!("{}: {text}", file.path().display()))
}

fn preview(part: Part, periodicity: Periodicity, earlier: &[Preview]) -> Result<(Preview, Option<Vec<Atom>>)> {
    let mut splitter = splitter(part.format, part.origin.preview()?, periodicity)?;
    let mut notices = Vec::new();
    // Only the first trajectory's place in the run is known as yet.
    let is_first = !earlier.iter().any(|preview| preview.is_trajectory);
    let locate = |mut error: Error, is_trajectory: bool| {
        if let (Error::Malformed { reason, .. }, true, false) = (&mut error, is_trajectory, is_first) {
            reason.insert_str(0, "in the file's first frame, ");
        }
        if is_trajectory && is_first { error.in_frame(0) } else { error }
    };
    let is_declared = part.format.is_trajectory() || splitter.is_trajectory();
    let first = match splitter.next(&mut notices).map_err(|error| locate(error, is_declared))? {
        Split::Frame(first) => first,
        ending => return Err(splitter.input().no_whole_frame(matches!(ending, Split::Cut))),
    };
    // Whatever is wrong with a second frame is reported when the stream reaches it.
    let has_one_frame = !splitter.is_trajectory() && matches!(splitter.skip(&mut notices), Ok(Split::End));
    let is_trajectory = is_declared || !has_one_frame;
    if let Some(count) = first.atom_count() {
        limits::check_atoms(part.origin.path(), None, count)?;
        splitter.input().check_density(count)?;
    }
    let mut frame = Draft::new(Wanted::Labels);
    let atom_count = match first.atom_count() {
        Some(count) if is_trajectory => count,
        _ => first.decode(&mut frame).map(|()| frame.positions.len()).map_err(|error| locate(error, is_trajectory))?,
    };
    limits::check_atoms(part.origin.path(), frame.line, atom_count)?;
    notices.append(&mut frame.notices);
    let notices = Notices::default().sift(notices);
    Ok((
        Preview {
            part: Part { identity: frame.identity, ..part },
            is_trajectory,
            has_one_frame,
            atom_count,
            line: frame.line,
            cell: frame.cell,
            partial_cell: frame.partial_cell.and_then(Result::ok),
            columns: frame.columns,
            notices,
        },
        frame.atoms,
    ))
}

impl Preview {
    fn path(&self) -> &Arc<Path> {
        self.part.origin.path()
    }

    /// For a run in which no file names the atoms. These take far more memory than the positions do.
    fn blank_labels(&self, periodicity: Periodicity) -> Result<Labels> {
        let mut atoms = Vec::new();
        if atoms.try_reserve_exact(self.atom_count).is_err() {
            let reason = format!("there is not enough memory for its {} atoms", self.atom_count);
            return Err(Error::unreadable(self.path(), io::Error::new(io::ErrorKind::OutOfMemory, reason)));
        }
        atoms.resize(self.atom_count, Atom::default());
        Ok(Labels { path: self.path().clone(), atoms, periodicity })
    }
}

/// Warns of atoms in another order. Programs rename atoms (HN, H; 1HB, HB1), so only the first letters are compared.
fn compare_names(file: &Preview, atoms: &[Atom], labels: &Labels) -> Option<String> {
    let initial = |atom: &Atom| atom.name.bytes().find(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_uppercase());
    let differ =
        |(_, (own, atom)): &(usize, (&Atom, &Atom))| initial(own).zip(initial(atom)).is_some_and(|(a, b)| a != b);
    let mut different = atoms.iter().zip(&labels.atoms).enumerate().filter(differ);
    let (index, (own, atom)) = different.next().filter(|_| atoms.len() == labels.atoms.len())?;
    Some(format!(
        "{}: atom {}, {}, is {atom} in {}; atoms are matched by their order, so check it (names that differ: {})",
        place(file.path(), None),
        index + 1,
        own.name,
        labels.path.display(),
        1 + different.count()
    ))
}

fn compare_columns(files: &[Preview], name: &str, column: fn(&Columns) -> &[f64]) -> Option<String> {
    let mut with_column = files.iter().filter(|file| !column(&file.columns).is_empty());
    let first = with_column.next()?;
    let other = with_column.find(|file| column(&file.columns) != column(&first.columns))?;
    let [first, other] = [first, other].map(|file| file.path().display());
    Some(format!("{other}: its {name} differ from those of {first}, which hold for every frame"))
}

/// Warns of a file whose charges a topology overrides. A PQR file has four decimals.
fn compare_charges(files: &[Preview], topology: &[f64]) -> Option<String> {
    let differs =
        |file: &&Preview| file.columns.charges.iter().zip(topology).any(|(own, used)| (own - used).abs() > 1e-3);
    let path = files.iter().find(differs)?.path().display();
    Some(format!("{path}: its charges differ from those of the topology, which are the ones used"))
}

impl Part {
    /// Warns of a frame that has as many atoms as the file's first, but not the same.
    pub fn compare_with_first(&self, frame: &Draft, index: usize) -> Option<String> {
        let what = if self.format == Format::Pqr { "names, charges or radii" } else { "names" };
        (self.identity? != frame.identity?).then(|| {
            format!(
                "{}: in frame {index}, the atoms have other {what} than at the start of the file; these are ignored, \
                 so give different molecules a run each",
                self.origin.path().display()
            )
        })
    }
}

impl Contents {
    pub fn splitter(&self, part: &Part, input: Input) -> Result<Box<dyn Splitter>> {
        splitter(part.format, input, self.labels.periodicity)
    }

    pub fn wanted(&self, part: &Part) -> Wanted<'_> {
        if part.may_relabel { Wanted::ChangesFrom(&self.labels.atoms) } else { Wanted::Nothing }
    }

    pub fn check_count(&self, part: &Part, line: Option<usize>, found: usize) -> Result<()> {
        let expected = self.labels.atoms.len();
        if found == expected {
            return Ok(());
        }
        let (path, topology) = (part.origin.path().to_path_buf(), self.labels.path.to_path_buf());
        Err(Error::AtomCount { path, frame: None, line, found, topology, expected })
    }

    /// The structure file's partly periodic box, if a frame has nothing else. A caller that needs a cell must supply one.
    pub fn spare_box_for(&self, part: &Part, frame: &mut Draft) -> Result<Option<molkern_core::Boundary>> {
        let Some((source, partial)) = self.spare_box.as_ref().filter(|_| frame.cell.is_none()) else { return Ok(None) };
        let path = part.origin.path().display();
        if !self.allows_partial_cells {
            let what = format!("a box that is only partly periodic, and {path} has no cell; supply a cell, or none");
            return Err(Error::Unsupported { path: source.to_path_buf(), frame: None, line: None, what });
        }
        frame.notices.push(format!("{path}: there is no cell, so the box of {} is used", source.display()));
        Ok(Some(*partial))
    }

    /// Gives a frame without a cell that of the structure file or the topology, and says where they disagree.
    pub fn settle_cell(&self, part: &Part, frame: &mut Draft) {
        let path = part.origin.path().display();
        let text = match (frame.cell, &self.spare_cell, self.labels.periodicity) {
            (Some(_), _, Periodicity::Open) => "this file's cell is used, though the prmtop is not periodic",
            (None, Some((source, cell)), _) => {
                frame.cell = Some(*cell);
                return frame
                    .notices
                    .push(format!("{path}: there is no cell, so that of {} is used", source.display()));
            }
            (None, _, Periodicity::Periodic(Some(cell))) => {
                frame.cell = Some(cell);
                "there is no cell, so the prmtop's is used; it is out of date after constant-pressure runs"
            }
            (None, _, Periodicity::Periodic(None)) => {
                "there is no cell, and the prmtop is periodic but does not determine one"
            }
            _ => return,
        };
        frame.notices.push(format!("{path}: {text}"));
    }
}
