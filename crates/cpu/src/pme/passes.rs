//! The five passes of one pencil of a distributed grid. Core's `pme/parts.rs` explains them.
//!
//! A pass transforms *bands* of eight lines that follow each other along b, and then deals their points out to the
//! batches. Along z a line carries two rows.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use molkern_core::alchemy::totals::{place, tally_grid};
use molkern_core::backend::Integers;
use molkern_core::fixed::Ledger;
use molkern_core::pme::parts::{Lines, Pass, PencilPlan, PencilSpec};
use molkern_core::{Cell, Result, Want};
use rayon::prelude::*;

use super::fft::{Fft, Point};
use super::influence::{Column, Influence};
use super::lanes::{Engine, LANES, Lanes};
use super::transform::Convolution;
use super::{WHAT, totals_for};
use crate::host::Host;
use crate::memory::{Account, check_room, filled, held};
use crate::reference::fft::Complex;

/// A pass's lines, and how they lie in bands, which are [layer][a][band][c].
#[derive(Clone, Copy)]
struct Bands<'a> {
    lines: &'a Lines,
    layers: usize,
    /// The points of a line.
    length: usize,
    /// The lane of the first line. The influence wants bands that start at multiples of eight in the whole spectrum.
    first_lane: usize,
    /// For each a.
    count: usize,
}

impl<'a> Bands<'a> {
    fn new(spec: &'a PencilSpec, pass: Pass, layers: usize) -> Self {
        let lines = &spec.lines[pass as usize];
        let first_lane = if pass == Pass::Convolve { lines.ranges[1].start % LANES } else { 0 };
        let along_b = lines.ranges[1].len().div_ceil(if pass.axis() == 2 { 2 } else { 1 });
        let count = (first_lane + along_b).div_ceil(LANES);
        Self { lines, layers, length: spec.pme.mesh.grid[pass.axis()], first_lane, count }
    }

    fn points_per_layer(&self) -> usize {
        self.lines.ranges[0].len() * self.count * self.length
    }

    /// The pencil's lines in a band: the lane, and the number of the line among those of all layers.
    fn members(&self, band: usize) -> impl Iterator<Item = (usize, usize)> {
        let (row, first, along_b) = (band / self.count, band % self.count * LANES, self.lines.ranges[1].len());
        let b_of = move |lane: usize| (first + lane).checked_sub(self.first_lane).filter(|&b| b < along_b);
        (0..LANES).filter_map(move |lane| Some((lane, row * along_b + b_of(lane)?)))
    }

    /// The same along z: the lane, and its first row and any second.
    fn row_pairs(&self, band: usize) -> impl Iterator<Item = (usize, usize, Option<usize>)> {
        let (row, first, along_b) = (band / self.count, band % self.count * LANES, self.lines.ranges[1].len());
        (0..LANES)
            .map(move |lane| (lane, 2 * (first + lane)))
            .filter(move |&(_, b)| b < along_b)
            .map(move |(lane, b)| (lane, row * along_b + b, (b + 1 < along_b).then_some(row * along_b + b + 1)))
    }

    /// Calls `visit` with each point of a line of the input, and its value.
    #[inline(always)]
    fn read_line(&self, input: &[[f32; 2]], line: usize, mut visit: impl FnMut(usize, Complex)) {
        for batch in self.lines.batches(0) {
            let values = &input[self.layers * self.lines.count() * batch.start + line * batch.len()..];
            batch.zip(values).for_each(|(c, &[re, im])| visit(c, Complex { re, im }));
        }
    }

    /// The band that holds a line, and its lane.
    #[inline(always)]
    fn find<'b>(&self, points: &'b [Point], row: usize, b: usize) -> (&'b [Point], usize) {
        let place = b + self.first_lane;
        (&points[(row * self.count + place / LANES) * self.length..][..self.length], place % LANES)
    }

    /// Fills the output's batches from `value(layer·A + a, b, c)`.
    fn deal(&self, pass: Pass, mut output: &mut [[f32; 2]], value: impl Fn(usize, usize, usize) -> Complex + Sync) {
        let [along_a, along_b] = self.lines.counts();
        let put = |to: &mut [f32; 2], Complex { re, im }| *to = [re, im];
        for batch in self.lines.batches(1).filter(|batch| !batch.is_empty()) {
            let (own, rest) = output.split_at_mut(self.layers * self.lines.count() * batch.len());
            output = rest;
            if pass.is_forward() {
                own.par_chunks_mut(along_a * along_b).enumerate().for_each(|(plane, values)| {
                    let (first_row, c) = (plane / batch.len() * along_a, batch.start + plane % batch.len());
                    for (row, values) in (first_row..).zip(values.chunks_mut(along_b)) {
                        values.iter_mut().enumerate().for_each(|(b, to)| put(to, value(row, b, c)));
                    }
                });
            } else {
                own.par_chunks_mut(batch.len() * along_a).with_min_len(LANES).enumerate().for_each(
                    |(plane, values)| {
                        let (first_row, b) = (plane / along_b * along_a, plane % along_b);
                        for (c, values) in batch.clone().zip(values.chunks_mut(along_a)) {
                            (first_row..).zip(values).for_each(|(row, to)| put(to, value(row, b, c)));
                        }
                    },
                );
            }
        }
    }

    fn deal_lines(&self, pass: Pass, points: &[Point], output: &mut [[f32; 2]]) {
        self.deal(pass, output, |row, b, c| {
            let (band, lane) = self.find(points, row, b);
            get(&band[c], lane)
        });
    }

    fn load_lines(&self, input: &[[f32; 2]], band: usize, points: &mut [Point]) {
        for (lane, line) in self.members(band) {
            self.read_line(input, line, |c, value| set(&mut points[c], lane, value));
        }
    }

    /// Transforms each band that `load` gives, into `points`.
    fn transform(&self, fft: &Fft, points: &mut [Point], load: &(dyn Fn(usize, &mut [Point]) + Sync)) {
        let bands = points[..self.layers * self.points_per_layer()].par_chunks_mut(self.length).enumerate();
        bands.for_each_with(vec![Point::default(); 2 * self.length], |scratch, (band, result)| {
            let (line, spare) = scratch.split_at_mut(self.length);
            line.fill(Point::default());
            load(band, line);
            fft.run(line, result, spare);
        });
    }
}

#[inline(always)]
fn get(point: &Point, lane: usize) -> Complex {
    Complex { re: point.re[lane], im: point.im[lane] }
}

#[inline(always)]
fn set(point: &mut Point, lane: usize, value: Complex) {
    (point.re[lane], point.im[lane]) = (value.re, value.im);
}

pub struct Passes {
    spec: PencilSpec,
    engine: Engine,
    /// By axis.
    ffts: [Fft; 3],
    input: Vec<u64>,
    output: Vec<u64>,
    points: Vec<Point>,
    influence: Influence,
    /// The influence of one layer's bands, and the cell that it is for.
    table: Vec<Lanes>,
    table_cell: Option<Cell>,
    host: Arc<Host>,
    _account: Account,
}

impl Passes {
    pub fn new(host: &Arc<Host>, spec: &PencilSpec) -> Result<Self> {
        let engine = Engine { level: host.level, precision: spec.pme.precision };
        let per_layer = Pass::ALL.map(|pass| Bands::new(spec, pass, 1).points_per_layer());
        let (points, [input, output]) = (spec.layers * per_layer.into_iter().max().unwrap_or(0), spec.words());
        check_room((8 * (input + output) + size_of::<Point>() * points * 3 / 2) as u64, WHAT)?;
        let (input, output, points) =
            (filled(input, 0, WHAT)?, filled(output, 0, WHAT)?, filled(points, Point::default(), WHAT)?);
        let table = filled(per_layer[Pass::Convolve as usize], Lanes::default(), WHAT)?;
        Ok(Self {
            spec: spec.clone(),
            engine,
            ffts: spec.pme.mesh.grid.map(|length| Fft::new(engine, length)),
            influence: Influence::new(&spec.pme),
            table_cell: None,
            host: host.clone(),
            _account: host.ledger.open(held(&input) + held(&output) + held(&points) + held(&table)),
            input,
            output,
            points,
            table,
        })
    }

    fn forward_z(&mut self, layers: usize) {
        let (bands, density) = (Bands::new(&self.spec, Pass::ForwardZ, layers), cast_slice::<_, i64>(&self.input));
        // The half belongs to the separation of the two rows.
        let (size, half_unit) = (bands.length, 0.5 * (1.0 / self.spec.units_per_charge));
        bands.transform(&self.ffts[2], &mut self.points, &|band, points| {
            for (lane, first, second) in bands.row_pairs(band) {
                for (part, row) in [Some(first), second].into_iter().flatten().enumerate() {
                    for (point, &sum) in points.iter_mut().zip(&density[row * size..]) {
                        point.part_mut(part)[lane] = half_unit * sum as f32;
                    }
                }
            }
        });
        bands.deal(Pass::ForwardZ, cast_slice_mut(&mut self.output), |row, b, z| {
            let (band, lane) = bands.find(&self.points, row, b / 2);
            let (both, mirrored) =
                (get(&band[z], lane), get(&band[if z == 0 { 0 } else { size - z }], lane).conjugate());
            if b % 2 == 0 { both + mirrored } else { (both - mirrored).times_minus_i() }
        });
    }

    fn along_y(&mut self, pass: Pass, layers: usize) {
        let (bands, input) = (Bands::new(&self.spec, pass, layers), cast_slice(&self.input));
        bands.transform(&self.ffts[1], &mut self.points, &|band, points| bands.load_lines(input, band, points));
        bands.deal_lines(pass, &self.points, cast_slice_mut(&mut self.output));
    }

    fn convolve(&mut self, layers: usize, cell: &Cell, want: Want) -> Integers {
        let (bands, input) = (Bands::new(&self.spec, Pass::Convolve, layers), cast_slice(&self.input));
        let tallies = vec![Default::default(); if self.spec.is_alchemical { layers * place::PER_GRID } else { 0 }];
        let mut totals = Integers { tallies, ..Integers::default() };
        let (size, [along_y, along_z]) = (bands.length, &bands.lines.ranges);
        for (layer, points) in self.points.chunks_mut(bands.points_per_layer()).take(layers).enumerate() {
            let convolution = Convolution {
                engine: self.engine,
                fft: &self.ffts[0],
                influence: &self.influence,
                is_new_cell: self.table_cell.replace(*cell) != Some(*cell),
                want: totals_for(want, self.engine.precision),
            };
            let columns = points.par_chunks_mut(size).zip(self.table.par_chunks_mut(size)).enumerate();
            let ledgers = columns.map_with(vec![Point::default(); 2 * size], |scratch, (at, (line, table))| {
                let (b, band) = (along_y.start + at / bands.count, along_z.start / LANES + at % bands.count);
                let (mut ledger, (spectrum, spare)) = (Ledger::default(), scratch.split_at_mut(size));
                // The lanes of other pencils' waves stay zero, so they have no energy.
                line.fill(Point::default());
                bands.load_lines(input, layer * along_y.len() * bands.count + at, line);
                convolution.run(Column { cell, b, band }, table, [line, spectrum, spare], &mut ledger);
                ledger
            });
            let solved = ledgers.reduce(Ledger::default, Ledger::merged);
            match self.spec.is_alchemical {
                true => tally_grid(layer, &solved, &mut totals.ledger, &mut totals.tallies),
                false => totals.ledger.merge(&solved),
            }
        }
        bands.deal_lines(Pass::Convolve, &self.points, cast_slice_mut(&mut self.output));
        totals
    }

    fn backward_z(&mut self, layers: usize) {
        let (bands, input) = (Bands::new(&self.spec, Pass::BackwardZ, layers), cast_slice(&self.input));
        let (size, along_b) = (bands.length, bands.lines.ranges[1].len());
        bands.transform(&self.ffts[2], &mut self.points, &|band, points| {
            for (lane, first, second) in bands.row_pairs(band) {
                second.iter().for_each(|&row| bands.read_line(input, row, |z, b| set(&mut points[z], lane, b)));
                bands.read_line(input, first, |z, a| {
                    let b = get(&points[z], lane);
                    if z == 0 || 2 * z == size {
                        // These waves are their own opposites. An imaginary part would leak into the other row.
                        set(&mut points[z], lane, Complex { re: a.re, im: b.re });
                    } else {
                        set(&mut points[z], lane, a - b.times_minus_i());
                        set(&mut points[size - z], lane, a.conjugate() - b.conjugate().times_minus_i());
                    }
                });
            }
        });
        let potential = &mut cast_slice_mut::<_, f32>(&mut self.output)[..layers * bands.lines.values(1)];
        potential.par_chunks_mut(size).enumerate().for_each(|(line, values)| {
            let (b, row) = (line % along_b, line / along_b);
            let (band, lane) = bands.find(&self.points, row, b / 2);
            values
                .iter_mut()
                .zip(band)
                .for_each(|(to, point)| *to = if b % 2 == 0 { point.re } else { point.im }[lane]);
        });
    }
}

impl PencilPlan for Passes {
    fn buffers(&mut self) -> Result<(&mut [u64], &[u64])> {
        Ok((&mut self.input, &self.output))
    }

    fn run(&mut self, pass: Pass, layers: usize, cell: &Cell, want: Want) -> Result<Integers> {
        let mut totals = Integers::default();
        self.host.clone().run(|| match pass {
            Pass::ForwardZ => self.forward_z(layers),
            Pass::ForwardY | Pass::BackwardY => self.along_y(pass, layers),
            Pass::Convolve => totals = self.convolve(layers, cell, want),
            Pass::BackwardZ => self.backward_z(layers),
        });
        Ok(totals)
    }
}
