//! The strongest interactions against the frame, as SVG.

use std::ops::Range;

use anyhow::Result;

use super::matrix::{self, Matrix, TERMS};
use crate::chart::{self, Axis, Panel, Points};
use crate::console::with_commas;

/// In characters, so that both of a pair's names fit.
const LONGEST_NAME: usize = chart::LONGEST_LEGEND / 2 - 3;

pub fn draw(matrix: &Matrix) -> Result<String> {
    let shown = matrix::strongest(&matrix.entries, chart::COLOURS.len());
    let mut series = TERMS.map(|_| vec![Points::new(); shown.len()]);
    // The frames may have been chosen backwards.
    let mut order: Vec<_> = matrix.frames.iter().copied().zip(0..).collect();
    order.sort_unstable();
    // A lone frame is drawn across a frame's width, since one point makes no line.
    let offsets: &[f64] = if order.len() == 1 { &[-0.5, 0.5] } else { &[0.0] };
    for (frame, place) in order {
        let values = matrix.read(place)?;
        for (term, lines) in series.iter_mut().enumerate() {
            for (line, entry) in lines.iter_mut().zip(&shown) {
                line.extend(offsets.iter().map(|offset| (frame as f64 + offset, values[entry.place][term])));
            }
        }
    }
    let frames = Axis { name: "Frame", range: extent(series[0][0].iter().map(|point| point.0)), is_count: true };
    let panels = TERMS.into_iter().zip(series).map(|((_, name), series)| {
        let Range { start, end } = extent(series.iter().flatten().map(|point| point.1));
        let margin = (0.05 * (end - start)).max(1e-6 * start.abs()).max(1e-3);
        let range = start - margin..end + margin;
        Panel { name, series, rule: range.contains(&0.0).then_some(0.0), range }
    });
    let interactions = matrix.entries.iter().filter(|entry| !entry.is_internal).count();
    let title = match interactions {
        0 => "Energies in kcal/mol".into(),
        _ if interactions == shown.len() => "Interaction energies in kcal/mol".into(),
        _ => format!("The {} strongest of {} interactions, in kcal/mol", shown.len(), with_commas(interactions)),
    };
    let legend: Vec<_> = shown.iter().map(|entry| matrix.label(entry, LONGEST_NAME)).collect();
    chart::draw_lines(&title, &legend, &frames, panels.collect())
}

fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    values.fold(f64::INFINITY..f64::NEG_INFINITY, |range, value| range.start.min(value)..range.end.max(value))
}
