//! The SVG plot: g(r) above the running coordination number.

use anyhow::Result;

use super::curve::Curve;
use crate::chart::{self, Axis, Panel, Points};
use crate::console::counted;

pub fn draw(curves: &[Curve]) -> Result<String> {
    let first = &curves[0];
    let panel = |name, points: fn(&Curve) -> Points, rule| {
        let series: Vec<_> = curves.iter().map(points).collect();
        let tallest = series.iter().flatten().map(|point| point.1).chain(rule).fold(0.0, f64::max);
        Panel { name, series, range: 0.0..if tallest > 0.0 { 1.05 * tallest } else { 1.0 }, rule }
    };
    let g = first.g.is_some().then(|| panel("g(r)", g_points, Some(1.0)));
    let title = if g.is_some() { "Radial distribution" } else { "Running coordination number" };
    let panels = g.into_iter().chain([panel("Coordination number", coordination_points, None)]).collect();
    let title = format!("{title}, {}", counted(first.frames, "frame"));
    let legend: Vec<_> = curves.iter().map(|curve| curve.label("–")).collect();
    let axis = Axis { name: "r (Å)", range: first.r_min()..first.r_max(), is_count: false };
    chart::draw_lines(&title, &legend, &axis, panels)
}

/// A lone bin is drawn across its width, since one point makes no line.
fn g_points(curve: &Curve) -> Points {
    let points: Points = (0..curve.bins()).filter_map(|bin| Some((curve.centre(bin), curve.g_at(bin)?))).collect();
    if let [(_, g)] = points[..] { vec![(curve.edges[0], g), (curve.edges[1], g)] } else { points }
}

fn coordination_points(curve: &Curve) -> Points {
    let below_range = curve.coordination[0] - curve.counts[0] as f64 / (curve.a.atoms * curve.frames as f64);
    curve
        .edges
        .iter()
        .copied()
        .zip([below_range.max(0.0)].into_iter().chain(curve.coordination.iter().copied()))
        .collect()
}
