//! The mean energies as a heat map in SVG, with a panel for each term.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::matrix::{self, Entry, Matrix, TERMS, TOTAL};
use crate::chart::{self, Area, LEGEND_LINE, LONGEST_LEGEND, MARGIN, TITLE_HEIGHT, aligned, at};
use crate::console::{counted, shortened, with_commas};
use crate::usage;

/// In pixels.
const CELL_WIDTH: u32 = 76;
const LINE: u32 = 24;
const LABEL_WIDTH: u32 = 190;
const KEY_WIDTH: u32 = 2 * CELL_WIDTH;
const LEAST_WIDTH: u32 = 760;
/// The characters of a row's label that fit.
const LONGEST_LABEL: usize = 24;
/// Panels of more columns are stacked.
const MOST_ABREAST: usize = 4;
const KEY_STEPS: u32 = 19;
const STRIP_LABELS: usize = 5;
/// In each panel. The file then has some 200 MB.
const MAX_CELLS: usize = 250_000;

const ATTRACTION: RGBColor = RGBColor(33, 102, 172);
const REPULSION: RGBColor = RGBColor(178, 24, 43);
const NEUTRAL: RGBColor = RGBColor(250, 250, 250);
const INTERNAL: RGBColor = RGBColor(215, 215, 215);

struct HeatMap<'a> {
    matrix: &'a Matrix,
    title: &'a str,
    notes: Vec<String>,
    /// A label, and an entry for each group.
    rows: Vec<(String, Vec<&'a Entry>)>,
    /// The columns of the matrix that are also drawn in order, below the panels.
    strip: &'a [usize],
}

pub fn check_size(columns: usize, rows: usize) -> Result<()> {
    if columns * rows > MAX_CELLS {
        let [columns, rows, most] = [columns, rows, MAX_CELLS].map(with_commas);
        let size = format!("a heat map of {columns} × {rows} cells is above the limit of {most}");
        return Err(usage(format!("{size}; use fewer groups, a lower --strongest, or --averages FILE.csv")));
    }
    Ok(())
}

pub fn of_pairs(matrix: &Matrix) -> Result<String> {
    let triangle: Vec<_> = matrix.by_row().collect();
    let row = |(a, name): (usize, &String)| {
        let entries = (0..triangle.len()).map(|b| &triangle[a.min(b)][a.abs_diff(b)]);
        (format!("{name} ({})", a + 1), entries.collect())
    };
    let names: Vec<_> = matrix.rows.iter().map(|name| shortened(name, LONGEST_LABEL - 4)).collect();
    let rows = names.iter().enumerate().map(row).collect();
    let notes = vec!["Grey cells hold a group's energy with itself, which is off the scale.".into()];
    HeatMap { matrix, title: "Energies between groups", notes, rows, strip: &[] }.draw()
}

/// Has a row for each of the `count` strongest residues of each group, and a strip of the residues in `solute`.
pub fn of_residues(matrix: &Matrix, count: usize, solute: &[usize]) -> Result<String> {
    let strongest = matrix.by_row().flat_map(|entries| matrix::strongest(entries, count));
    let mut shown: Vec<_> = strongest.map(|entry| entry.column).collect();
    shown.sort_unstable();
    shown.dedup();
    let row = |&residue: &usize| (matrix.columns[residue].clone(), matrix.by_row().map(|row| &row[residue]).collect());
    let (some, all) = (with_commas(shown.len()), counted(matrix.columns.len(), "residue"));
    let notes = vec![format!("The strongest {some} of {all}. Grey ones share atoms with the group.")];
    let rows = shown.iter().map(row).collect();
    HeatMap { matrix, title: "Energies with residues", notes, rows, strip: solute }.draw()
}

impl HeatMap<'_> {
    fn draw(mut self) -> Result<String> {
        let groups = self.matrix.rows.len();
        let names = self.matrix.rows.iter().zip(1..).map(|(name, number)| format!("{number}: {name}"));
        self.notes.splice(..0, names);
        let heading = TITLE_HEIGHT + LEGEND_LINE * self.notes.len() as u32 + LINE / 2;
        let panel_width = (CELL_WIDTH * groups as u32).max(KEY_WIDTH) + MARGIN;
        let panel_height = LINE * (self.rows.len() as u32 + 4) + MARGIN / 2;
        let (across, down) = if groups <= MOST_ABREAST { (3, 1) } else { (1, 3) };
        let width = (LABEL_WIDTH + across * panel_width).max(LEAST_WIDTH);
        let strip_top = heading + down * panel_height;
        let strip_height = if self.strip.is_empty() { 0 } else { LINE * (groups as u32 + 4) + MARGIN / 2 };
        chart::canvas(width, strip_top + strip_height, |area| {
            let title = match self.matrix.frames[..] {
                [frame] => format!("{} in kcal/mol, frame {frame}", self.title),
                _ => format!("{} in kcal/mol, mean of {}", self.title, counted(self.matrix.frames.len(), "frame")),
            };
            area.draw_text(&title, &aligned(22, HPos::Left), at(MARGIN, TITLE_HEIGHT / 2 + 2))?;
            for (note, line) in self.notes.iter().zip(0..) {
                let y = TITLE_HEIGHT + LEGEND_LINE * line + LEGEND_LINE / 2;
                area.draw_text(&shortened(note, LONGEST_LEGEND), &aligned(16, HPos::Left), at(MARGIN, y))?;
            }
            for (term, place) in (0..TERMS.len()).zip(0..) {
                let (x, y) = (LABEL_WIDTH + place % across * panel_width, heading + place / across * panel_height);
                self.draw_panel(area, term, x, y)?;
            }
            self.draw_strip(area, strip_top, width - LABEL_WIDTH - MARGIN)
        })
    }

    fn draw_panel(&self, area: &Area, term: usize, left: u32, top: u32) -> Result<()> {
        let scale = Scale::of(self.rows.iter().flat_map(|(_, entries)| entries.iter().copied()), term);
        let column_left = |column: usize| left + CELL_WIDTH * column as u32;
        area.draw_text(TERMS[term].1, &aligned(18, HPos::Left), at(left, top + LINE / 2))?;
        for group in 0..self.matrix.rows.len() {
            let place = at(column_left(group) + CELL_WIDTH / 2, top + LINE + LINE / 2);
            area.draw_text(&(group + 1).to_string(), &aligned(16, HPos::Center), place)?;
        }
        for ((label, entries), line) in self.rows.iter().zip(2..) {
            let y = top + LINE * line;
            if left == LABEL_WIDTH {
                draw_label(area, label, y)?;
            }
            for (column, entry) in entries.iter().enumerate() {
                let (x, fill) = (column_left(column), scale.fill(entry));
                area.draw(&Rectangle::new([at(x, y), at(x + CELL_WIDTH - 1, y + LINE - 1)], fill.filled()))?;
                let style = aligned(15, HPos::Center).color(if fill.1 < 140 { &WHITE } else { &BLACK });
                area.draw_text(&rounded(entry.terms[term].mean()), &style, at(x + CELL_WIDTH / 2, y + LINE / 2))?;
            }
        }
        scale.draw_key(area, left, top + LINE * (self.rows.len() as u32 + 2))
    }

    /// Where residues outnumber pixels, each pixel shows the strongest of its own.
    fn draw_strip(&self, area: &Area, top: u32, width: u32) -> Result<()> {
        if self.strip.is_empty() {
            return Ok(());
        }
        let scale = Scale::of(self.matrix.by_row().flat_map(|row| self.strip.iter().map(|&place| &row[place])), TOTAL);
        let bins: Vec<_> = self.strip.chunks(self.strip.len().div_ceil(width as usize)).collect();
        let edge = |bin: usize| LABEL_WIDTH + (width as usize * bin / bins.len()) as u32;
        let title = "Total, for every residue but water";
        area.draw_text(title, &aligned(18, HPos::Left), at(LABEL_WIDTH, top + LINE / 2))?;
        let mut y = top + LINE;
        for (name, row) in self.matrix.rows.iter().zip(self.matrix.by_row()) {
            draw_label(area, name, y)?;
            for (bin, residues) in bins.iter().enumerate() {
                let outside = residues.iter().map(|&residue| &row[residue]).filter(|entry| !entry.is_internal);
                let entry = outside.max_by(|a, b| a.strength().total_cmp(&b.strength())).unwrap_or(&row[residues[0]]);
                let corners = [at(edge(bin), y), at(edge(bin + 1), y + LINE - 1)];
                area.draw(&Rectangle::new(corners, scale.fill(entry).filled()))?;
            }
            y += LINE;
        }
        for bin in (0..bins.len()).step_by(bins.len().div_ceil(STRIP_LABELS)) {
            let (x, label) = (edge(bin), &self.matrix.columns[bins[bin][0]]);
            area.draw(&Rectangle::new([at(x, y), at(x + 1, y + LINE / 2)], BLACK.filled()))?;
            area.draw_text(label, &aligned(14, HPos::Left), at(x + 4, y + LINE / 2))?;
        }
        scale.draw_key(area, LABEL_WIDTH, y + LINE)
    }
}

fn draw_label(area: &Area, label: &str, top: u32) -> Result<()> {
    let place = at(LABEL_WIDTH - 8, top + LINE / 2);
    Ok(area.draw_text(&shortened(label, LONGEST_LABEL + 2), &aligned(15, HPos::Right), place)?)
}

/// From attraction through zero to repulsion.
struct Scale {
    term: usize,
    /// The size of the energy at either end.
    limit: f64,
}

impl Scale {
    fn of<'a>(entries: impl Iterator<Item = &'a Entry>, term: usize) -> Self {
        let sizes = entries.filter(|entry| !entry.is_internal).map(|entry| entry.terms[term].mean().abs());
        Self { term, limit: sizes.fold(0.01, f64::max) }
    }

    fn fill(&self, entry: &Entry) -> RGBColor {
        if entry.is_internal { INTERNAL } else { blend(entry.terms[self.term].mean() / self.limit) }
    }

    fn draw_key(&self, area: &Area, left: u32, top: u32) -> Result<()> {
        let edge = |step: u32| left + KEY_WIDTH * step / KEY_STEPS;
        for step in 0..KEY_STEPS {
            let fill = blend(2.0 * f64::from(step) / f64::from(KEY_STEPS - 1) - 1.0).filled();
            area.draw(&Rectangle::new([at(edge(step), top + 10), at(edge(step + 1), top + 20)], fill))?;
        }
        for (value, side, step) in [(-self.limit, HPos::Left, 0), (self.limit, HPos::Right, KEY_STEPS)] {
            area.draw_text(&rounded(value), &aligned(14, side), at(edge(step), top + 32))?;
        }
        Ok(())
    }
}

/// `fraction` is from −1 to 1.
fn blend(fraction: f64) -> RGBColor {
    let end = if fraction < 0.0 { ATTRACTION } else { REPULSION };
    let mix = |from: u8, to: u8| (f64::from(from) + fraction.abs() * (f64::from(to) - f64::from(from))).round() as u8;
    RGBColor(mix(NEUTRAL.0, end.0), mix(NEUTRAL.1, end.1), mix(NEUTRAL.2, end.2))
}

/// Short enough for a cell.
fn rounded(value: f64) -> String {
    let text = match value.abs() {
        ..0.005 => "0.00".into(),
        ..100.0 => format!("{value:.2}"),
        ..1e4 => format!("{value:.1}"),
        ..1e7 => format!("{value:.0}"),
        _ => format!("{value:.2e}"),
    };
    text.replace('-', "−")
}
