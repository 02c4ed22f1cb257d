use super::*;
use crate::fixtures::{Prmtop, assert_close, load};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Records,
    /// The frames have a dimension of fixed length, so each variable is in one piece.
    Fixed,
    Restart,
}

#[derive(Clone, Copy)]
pub struct NetCdf {
    pub version: u8,
    pub layout: Layout,
    pub real_size: usize,
    pub scale: f64,
    pub units: &'static str,
    pub cell: Option<[[f64; 3]; 2]>,
    pub announced: Option<u64>,
    /// The size of an id, and each frame's ids.
    pub ids: Option<(usize, &'static [[u32; 3]])>,
}

impl Default for NetCdf {
    fn default() -> Self {
        let (layout, cell) = (Layout::Records, Some([[40.0; 3], [90.0; 3]]));
        Self { version: 2, layout, real_size: 4, scale: 1.0, units: "angstrom", cell, announced: None, ids: None }
    }
}

/// A name, the dimensions after the frame's, the size of a number, a unit, and the values of each frame.
type Variable = (&'static str, Vec<u64>, usize, &'static str, Vec<Vec<f64>>);

impl NetCdf {
    fn count(&self, value: u64) -> Vec<u8> {
        value.to_be_bytes()[if self.version == 5 { 0 } else { 4 }..].to_vec()
    }

    fn text(&self, text: &str) -> Vec<u8> {
        [self.count(text.len() as u64), text.into(), vec![0; text.len().wrapping_neg() % 4]].concat()
    }

    fn list(&self, tag: u32, items: &[Vec<u8>]) -> Vec<u8> {
        [words([tag]), self.count(items.len() as u64), items.concat()].concat()
    }

    fn variables(&self, frames: &[Positions]) -> Vec<Variable> {
        let positions: Vec<_> = frames.iter().map(|frame| frame.as_flattened().to_vec()).collect();
        let each = |values: &[f64]| vec![values.to_vec(); frames.len()];
        let mut variables = vec![
            ("time", vec![], 4, "picosecond", each(&[1.0])),
            ("coordinates", vec![1, 2], self.real_size, self.units, positions),
            ("velocities", vec![1, 2], 4, "angstrom/picosecond", each(&vec![9.0; 3 * frames[0].len()])),
        ];
        if let Some([lengths, angles]) = self.cell {
            variables.insert(0, ("cell_angles", vec![2], 8, "degree", each(&angles)));
            variables.insert(3, ("cell_lengths", vec![2], 8, self.units, each(&lengths)));
        }
        if let Some((size, ids)) = self.ids {
            variables.push(("id", vec![1], size, "", ids.iter().map(|ids| ids.map(f64::from).to_vec()).collect()));
        }
        variables
    }

    fn header(&self, variables: &[Variable], count: usize, atoms: usize, mut begin: usize) -> Vec<u8> {
        let fixed = if self.layout == Layout::Fixed { count } else { 0 };
        let dimensions = [("frame", fixed), ("atom", atoms), ("spatial", 3)];
        let dimensions = dimensions.map(|(name, length)| [self.text(name), self.count(length as u64)].concat());
        let text = |name, value| [self.text(name), words([2]), self.text(value)].concat();
        let scale = [self.text("scale_factor"), words([6]), self.count(1), reals([self.scale], 8)].concat();
        let fill = [self.text("_FillValue"), words([6]), self.count(1), reals([-999.0], 8)].concat();
        let describe = |(name, dimensions, size, units, values): &Variable| {
            let ids = [0].iter().filter(|_| self.layout != Layout::Restart).chain(dimensions);
            let ids: Vec<_> = ids.map(|&id| self.count(id)).collect();
            let bytes = values[0].len() * size * fixed.max(1);
            let offset = (begin as u64).to_be_bytes()[if self.version == 1 { 4 } else { 0 }..].to_vec();
            begin += bytes;
            let attributes = self.list(12, &[text("units", units), scale.clone(), fill.clone()]);
            let kinds = if *name == "id" { [4, 10] } else { [5, 6] };
            let end = [words([kinds[size / 8]]), self.count(bytes as u64), offset].concat();
            [self.text(name), self.count(ids.len() as u64), ids.concat(), attributes, end].concat()
        };
        let records = self.announced.unwrap_or(if self.layout == Layout::Records { count as u64 } else { 0 });
        let start = [b"CDF".to_vec(), vec![self.version], self.count(records), self.list(10, &dimensions)].concat();
        let variables: Vec<_> = variables.iter().map(describe).collect();
        [start, self.list(12, &[text("Conventions", "AMBER")]), self.list(11, &variables)].concat()
    }

    pub fn file(&self, frames: &[Positions]) -> Vec<u8> {
        let (variables, count, atoms) = (self.variables(frames), frames.len(), frames[0].len());
        let mut file = self.header(&variables, count, atoms, self.header(&variables, count, atoms, 0).len());
        for at in 0..count * variables.len() {
            let (variable, frame) = if self.layout == Layout::Fixed {
                (at / count, at % count)
            } else {
                (at % variables.len(), at / variables.len())
            };
            let (name, _, size, _, values) = &variables[variable];
            if *name == "id" {
                file.extend(values[frame].iter().flat_map(|&id| (id as u64).to_be_bytes()[8 - size..].to_vec()));
            } else {
                file.extend(reals(values[frame].iter().map(|value| value / self.scale), *size));
            }
        }
        file
    }
}

fn renamed(file: &[u8], from: &str, to: &str) -> Vec<u8> {
    patched(file, file.windows(from.len()).position(|window| window == from.as_bytes()).unwrap(), to)
}

#[test]
fn every_version_layout_precision_and_scale_is_read() {
    let cell = [[30.0, 40.0, 50.0], [70.0, 100.0, 115.0]];
    for version in [1, 2, 5] {
        for (layout, count) in [(Layout::Records, 3), (Layout::Fixed, 3), (Layout::Restart, 1)] {
            for (real_size, scale) in [(4, 1.0), (8, 1.0), (4, 0.25), (8, 2.0)] {
                let frames = frames(count, 5);
                let file =
                    NetCdf { version, layout, real_size, scale, cell: Some(cell), ..NetCdf::default() }.file(&frames);
                let outcome = read(&file).clean();
                assert_eq!(outcome.positions(), frames);
                let found = outcome.frames[count - 1].cell.unwrap();
                assert_close([found.lengths(), found.angles()].as_flattened(), cell.as_flattened());
            }
        }
    }
}

#[test]
fn atoms_with_ids_are_put_in_their_order() {
    let frames = frames(3, 3);
    let shuffled =
        [[2, 0, 1], [0, 1, 2], [1, 2, 0]].iter().zip(&frames).map(|(order, frame)| order.map(|at| frame[at]).to_vec());
    let shuffled: Vec<_> = shuffled.collect();
    for size in [4, 8] {
        let with = |ids| read(&NetCdf { version: 5, ids: Some((size, ids)), ..NetCdf::default() }.file(&shuffled));
        assert_eq!(with(&[[70_000, 1, 255], [1, 255, 70_000], [255, 70_000, 1]]).clean().positions(), frames);
        with(&[[3, 1, 2], [1, 2, 1], [2, 3, 1]]).fails_after(1, "frame 1: the frame is damaged: two of its atoms");
    }
}

#[test]
fn no_cell_and_zero_lengths_are_none() {
    for cell in [None, Some([[0.0; 3]; 2]), Some([[0.0; 3], [90.0; 3]])] {
        assert_eq!(read(&NetCdf { cell, ..NetCdf::default() }.file(&frames(2, 5))).clean().frames[1].cell, None);
    }
}

#[test]
fn units_are_converted_or_refused() {
    let with = |units| read(&NetCdf { units, ..NetCdf::default() }.file(&[vec![[1.5; 3]]]));
    assert_eq!(with("Angstroms").clean().positions(), [[[1.5; 3]]]);
    let frame = &with("nanometer").clean().frames[0];
    assert_eq!((frame.positions[0], frame.cell.unwrap().lengths()), ([15.0; 3], [400.0; 3]));
    with("lj").fails_after(0, "in the unit \"lj\"");
}

#[test]
fn a_restart_is_a_structure_and_must_be_whole() {
    let (frames, prmtop) = (frames(2, 6), Prmtop::new().periodic(1, 90.0).text().into_bytes());
    let restart = NetCdf { layout: Layout::Restart, real_size: 8, ..NetCdf::default() }.file(&frames[..1]);
    let system = load(&[&prmtop, &restart, &gzip(&restart)]).unwrap();
    assert!(system.frames.len() == 2 && system.frames[1].positions == frames[0]);
    let outcome = read_slice(&[&restart, &NetCdf::default().file(&frames[1..])], ":").noting(&["gives no frame"]);
    assert_eq!(outcome.positions(), frames[1..]);
    read(&restart[..restart.len() - 1]).fails_after(0, "cut short");
}

#[test]
fn a_wrong_record_count_is_reported_and_padding_is_no_frame() {
    let frames = frames(3, 5);
    let with = |count| NetCdf { announced: Some(count), ..NetCdf::default() }.file(&frames);
    for count in [0, 2, 1000] {
        let notice = format!("announces {count} frame(s), but the file holds 3");
        assert_eq!(read(&with(count)).noting(&[&notice]).positions(), frames);
        assert_eq!(read_slice(&[with(count)], "-1").noting(&[&notice]).positions(), frames[2..]);
    }
    assert_eq!(read(&with(u32::MAX.into())).clean().positions(), frames);
    assert_eq!(read(&[with(3), vec![0; 4096]].concat()).clean().positions(), frames);
    let unwritten = reals([9.969209968386869e36; 100], 4);
    assert_eq!(read(&[with(3), unwritten.clone()].concat()).noting(&["cut short"]).positions(), frames);
    read(&[with(4), unwritten].concat()).fails_after(3, "frame 3: a coordinate of atom 1");
}

#[test]
fn what_is_not_a_trajectory_of_positions_is_named() {
    let file = NetCdf::default().file(&frames(2, 5));
    read(&renamed(&file, "coordinates", "temperature")).fails_after(0, "no \"coordinates\"");
    read(&renamed(&file, "cell_angles", "cell_origin")).fails_after(0, "only one of");
    read(&patched(&file, 40, words([i32::MAX as u32]))).fails_after(0, "the NetCDF header is damaged");
    read(&NetCdf { scale: 0.0, ..NetCdf::default() }.file(&frames(1, 5))).fails_after(0, "scale_factor");
    read(b"\x89HDF\r\n\x1a\n\0\0").fails_after(0, "NetCDF-4");
    read(&gzip(&NetCdf { layout: Layout::Fixed, ..NetCdf::default() }.file(&frames(2, 5))))
        .fails_after(1, "plain file");
}

#[test]
fn a_partly_periodic_box_needs_a_cell_from_the_caller() {
    let file = NetCdf { cell: Some([[40.0, 40.0, 0.0], [90.0; 3]]), ..NetCdf::default() }.file(&frames(1, 5));
    read(&file).fails_after(0, "only partly periodic");
    let (folder, cell) = (tempfile::tempdir().unwrap(), molkern_core::Cell::orthorhombic([40.0, 40.0, 99.0]).ok());
    let mut run = molkern_io::open(write(&folder, &[file])).unwrap();
    run.set_cell(cell);
    assert_eq!(run.frames(molkern_io::FrameSlice::ALL, 0).next().unwrap().unwrap().cell, cell);
}

#[test]
fn a_frame_of_the_fill_value_is_no_frame() {
    let mut frames = frames(2, 5);
    frames[1][2..].fill([-999.0; 3]);
    let counted = NetCdf::default().file(&frames);
    let message =
        load(&[Prmtop::new().text().into_bytes(), NetCdf::default().file(&[vec![[-999.0; 3]; 6]])]).unwrap_err();
    assert!(message.to_string().contains("never written"), "{message}");
    assert_eq!(read(&counted).positions(), frames[..1]);
    assert_eq!(read(&NetCdf { announced: Some(1), ..NetCdf::default() }.file(&frames)).positions(), frames[..1]);
}
