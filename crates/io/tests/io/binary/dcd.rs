use molkern_core::Cell;

use super::*;
use crate::fixtures::assert_close;

#[derive(Clone)]
pub struct Dcd {
    pub big_endian: bool,
    pub marker: usize,
    pub version: u32,
    pub title: &'static str,
    pub cell: Option<[f64; 6]>,
    pub free: Option<Vec<usize>>,
    /// Whether there is a fourth dimension, and whether there are charges.
    pub extra: [bool; 2],
    pub announced: Option<u32>,
}

impl Default for Dcd {
    fn default() -> Self {
        let cell = Some([40.0, 0.0, 40.0, 0.0, 0.0, 40.0]);
        let (version, title) = (24, "* title");
        Self { big_endian: false, marker: 4, version, title, cell, free: None, extra: [false; 2], announced: None }
    }
}

impl Dcd {
    fn numbers(&self, values: impl IntoIterator<Item = u64>, size: usize) -> Vec<u8> {
        let bytes = |value: u64| match self.big_endian {
            true => value.to_be_bytes()[8 - size..].to_vec(),
            false => value.to_le_bytes()[..size].to_vec(),
        };
        values.into_iter().flat_map(bytes).collect()
    }

    fn record(&self, content: Vec<u8>) -> Vec<u8> {
        let marker = self.numbers([content.len() as u64], self.marker);
        [marker.clone(), content, marker].concat()
    }

    pub fn header(&self, frames: usize, atoms: usize) -> Vec<u8> {
        let mut control = [0; 20];
        control[0] = self.announced.map_or(frames as u64, u64::from);
        control[8] = self.free.as_ref().map_or(0, |free| atoms - free.len()) as u64;
        // X-PLOR's time step reaches into the cell's flag.
        control[10] = if self.version == 0 { 0x3fa4_ef9d } else { self.cell.is_some().into() };
        [control[11], control[12]] = self.extra.map(u64::from);
        control[19] = self.version.into();
        let mut records = vec![
            [b"CORD".to_vec(), self.numbers(control, 4)].concat(),
            [self.numbers([2], 4), format!("{:160}", self.title).into()].concat(),
            self.numbers([atoms as u64], 4),
        ];
        records.extend(self.free.as_ref().map(|free| self.numbers(free.iter().map(|&atom| atom as u64 + 1), 4)));
        records.into_iter().flat_map(|content| self.record(content)).collect()
    }

    pub fn frame(&self, positions: &[[f64; 3]]) -> Vec<u8> {
        self.records(positions, positions.len())
    }

    /// A frame that holds the positions of some atoms, but the charges of all.
    fn records(&self, positions: &[[f64; 3]], atoms: usize) -> Vec<u8> {
        let cell = self.cell.map(|cell| self.numbers(cell.map(f64::to_bits), 8));
        let axis = |axis: usize| self.numbers(positions.iter().map(|atom| (atom[axis % 3] as f32).to_bits().into()), 4);
        let axes = (0..3 + usize::from(self.extra[0])).map(axis);
        let charges = self.extra[1].then(|| vec![0; 4 * atoms]);
        cell.into_iter().chain(axes).chain(charges).flat_map(|content| self.record(content)).collect()
    }

    pub fn file(&self, frames: &[Positions]) -> Vec<u8> {
        let frame = |(at, positions): (usize, &Positions)| match &self.free {
            Some(free) if at > 0 => {
                self.records(&free.iter().map(|&atom| positions[atom]).collect::<Vec<_>>(), positions.len())
            }
            _ => self.frame(positions),
        };
        self.header(frames.len(), frames[0].len())
            .into_iter()
            .chain(frames.iter().enumerate().flat_map(frame))
            .collect()
    }
}

fn with_cell(version: u32, cell: [f64; 6]) -> Outcome {
    read(&Dcd { version, cell: Some(cell), ..Dcd::default() }.file(&frames(2, 3)))
}

#[test]
fn every_dialect_is_read_with_and_without_fixed_atoms_and_extra_records() {
    let mut frames = frames(4, 7);
    let first = frames[0].clone();
    frames.iter_mut().for_each(|frame| [0, 2, 3].into_iter().for_each(|fixed| frame[fixed] = first[fixed]));
    for case in 0..64 {
        let [big_endian, wide, has_cell, has_fixed, fourth, charges] =
            [0, 1, 2, 3, 4, 5].map(|bit| case >> bit & 1 == 1);
        let (marker, cell) = (if wide { 8 } else { 4 }, Dcd::default().cell.filter(|_| has_cell));
        let (free, extra) = (has_fixed.then(|| vec![1, 4, 5, 6]), [fourth, charges]);
        let file = Dcd { big_endian, marker, cell, free, extra, ..Dcd::default() }.file(&frames);
        let notices = &["the fourth coordinate"][..usize::from(fourth)];
        let outcome = read(&file).noting(notices);
        assert_eq!(outcome.positions(), frames, "case {case}");
        assert_eq!(outcome.frames[3].cell, has_cell.then(|| Cell::orthorhombic([40.0; 3]).unwrap()));
        assert_eq!(read_slice(&[gzip(&file)], "2:").noting(notices).positions(), frames[2..], "case {case}");
    }
}

#[test]
fn the_time_step_of_x_plor_is_not_taken_for_a_cell() {
    let frames = frames(2, 3);
    assert_eq!(read(&Dcd { version: 0, cell: None, ..Dcd::default() }.file(&frames)).clean().positions(), frames);
}

#[test]
fn degrees_cosines_and_a_shape_matrix_give_the_same_cell() {
    for shape in [[31.0, 4.0, 42.0, -7.0, 9.0, 53.0], [31.0, 4.0, 42.0, 5.0, 6.0, 53.0]] {
        let [xx, xy, yy, xz, yz, zz] = shape;
        let expected = Cell::new([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]).unwrap();
        let [a, b, c] = expected.lengths();
        let record = |[alpha, beta, gamma]: [f64; 3]| [a, gamma, b, beta, alpha, c];
        let (degrees, cosines) = (record(expected.angles()), record(expected.angles().map(|x| x.to_radians().cos())));
        let [alpha, beta, gamma] = expected.angles();
        let listed = [a, b, c, alpha, beta, gamma];
        for (version, record) in
            [(24, degrees), (36, degrees), (24, cosines), (21, cosines), (21, listed), (24, shape), (36, shape)]
        {
            let cell = with_cell(version, record).clean().frames[1].cell.unwrap();
            assert_close(cell.lengths(), expected.lengths());
            assert_close(cell.angles(), expected.angles());
            assert_close([cell.volume()], [expected.volume()]);
            // Turning a shape matrix so that a lies along x would move the periodic images.
            assert_eq!(cell == expected, record == shape);
        }
    }
}

#[test]
fn a_cell_that_could_be_read_in_two_ways_follows_its_program() {
    let angles = |outcome: Outcome| outcome.frames[0].cell.unwrap().angles();
    assert_close(angles(with_cell(36, [100.0, 90.0, 100.0, 90.0, 90.0, 100.0]).clean()), [90.0; 3]);
    let large = [300.0, 60.0, 300.0, 60.0, 60.0, 300.0];
    assert_close(angles(with_cell(24, large).clean()), [60.0; 3]);
    assert_eq!(with_cell(36, large).clean().frames[0].cell.unwrap().vectors()[0], [300.0, 60.0, 60.0]);
    let slight = [40.0, 0.5, 40.0, 0.0, 0.0, 40.0];
    assert_close(angles(with_cell(24, slight).clean()), [90.0, 90.0, 60.0]);
    assert!(angles(with_cell(36, slight).noting(&["read as a shape matrix"]))[2] > 88.0);
}

#[test]
fn the_cells_of_cpptraj_are_read_though_it_poses_as_charmm() {
    let with = |version, cell| {
        read(
            &Dcd { version, title: "Cpptraj Generated dcd file.", cell: Some(cell), ..Dcd::default() }
                .file(&frames(2, 3)),
        )
    };
    let (cosine, edge) = (-1.0_f64 / 3.0, 42.5);
    let angle = cosine.acos().to_degrees();
    let octahedron = [edge, edge, edge, angle, angle, angle];
    let cosines = [edge, cosine, edge, cosine, cosine, edge];
    for outcome in [with(21, octahedron).clean(), with(35, cosines).noting(&["is read as cosines"])] {
        let cell = outcome.frames[1].cell.unwrap();
        assert_close([cell.lengths(), cell.angles()].concat(), octahedron);
    }
    assert_eq!(
        with(35, [40.0, 0.0, 41.0, 0.0, 0.0, 42.0]).clean().frames[1].cell,
        Cell::orthorhombic([40.0, 41.0, 42.0]).ok()
    );
    let doubtful = with(21, [40.0, 90.0, 50.0, 90.0, 90.0, 60.0]).noting(&["NAMD's order"]);
    assert_close(doubtful.frames[1].cell.unwrap().lengths(), [40.0, 90.0, 50.0]);
    let shape = with(35, [40.0, -8.0, 40.0, -8.0, -8.0, 40.0]).noting(&["without turning the atoms"]);
    assert_eq!(shape.frames[1].cell.unwrap().vectors()[0], [40.0, -8.0, -8.0]);
}

#[test]
fn cells_that_stand_for_none_are_none() {
    assert_eq!(with_cell(21, [0.0, 0.0, 0.0, 90.0, 90.0, 90.0]).clean().frames[0].cell, None);
    assert_eq!(with_cell(24, [0.0; 6]).clean().frames[0].cell, None);
    assert_eq!(with_cell(24, [0.0, 90.0, 0.0, 90.0, 90.0, 0.0]).clean().frames[0].cell, None);
    assert_eq!(with_cell(24, [1.0, 0.0, 1.0, 0.0, 0.0, 1.0]).noting(&["placeholder"]).frames[0].cell, None);
    with_cell(24, [40.0, 200.0, 40.0, 90.0, 90.0, 40.0]).fails_after(0, "frame 0: ");
}

#[test]
fn a_wrong_frame_count_is_reported_and_the_whole_frames_are_used() {
    let frames = frames(3, 4);
    let with = |count| read(&Dcd { announced: Some(count), ..Dcd::default() }.file(&frames));
    for count in [1, 4, u32::MAX] {
        let notice = format!("announces {count} frame(s), but the file holds 3");
        assert_eq!(with(count).noting(&[&notice]).positions(), frames);
    }
    assert_eq!(with(0).clean().positions(), frames);
}

#[test]
fn a_title_whose_length_or_number_of_lines_is_wrong_is_passed() {
    let (frames, wrong) = (frames(2, 3), 84_u32.to_le_bytes());
    let file = Dcd::default().file(&frames);
    for file in [patched(&file, 96, [9]), patched(&patched(&file, 92, wrong), 260, wrong)] {
        assert_eq!(read(&file).clean().positions(), frames);
    }
}

#[test]
fn damage_and_other_kinds_of_dcd_are_named() {
    let dcd = Dcd::default();
    let (file, size) = (dcd.file(&frames(3, 4)), dcd.frame(&[[0.0; 3]; 4]).len());
    let second = file.len() - 2 * size;
    read(&patched(&file, second, [47])).fails_after(1, "frame 1: the frame is damaged: its cell record");
    read(&patched(&file, second + size - 4, [0])).fails_after(1, "frame 1: the frame is damaged: its z record");
    read(&patched(&file, second + 68, f32::NAN.to_le_bytes())).fails_after(1, "frame 1: a coordinate of atom 3 is NaN");
    read(&patched(&file, 268, i32::MAX.to_le_bytes())).fails_after(0, "announces 2147483647 atoms");
    read(&dcd.header(1, i32::MAX as usize)).fails_after(0, "no frames");
    read(&patched(&file, 4, b"VELD")).fails_after(0, "DCD files of velocities");
    read(&patched(&file, 0, [164])).fails_after(0, "64-bit integers");
    for free in [vec![1, 1], vec![1, 9]] {
        read(&Dcd { free: Some(free), ..dcd.clone() }.file(&frames(1, 4))).fails_after(0, "its list of free atoms");
    }
}
