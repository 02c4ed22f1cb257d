//! The SVG plot: g(r) above the running coordination number.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::bins::tidy;
use super::curve::Curve;
use crate::console::counted;

/// plotters rounds to whole units, which would make curves jagged, so each pixel is this many.
const UNIT: u32 = 10;
/// In pixels.
const WIDTH: u32 = 760;
const PANEL_HEIGHT: u32 = 300;
const TITLE_HEIGHT: u32 = 44;
const LEGEND_LINE: u32 = 20;
const MARGIN: u32 = 24;
const AXIS_WIDTH: u32 = 76;
/// The characters of a legend that fit across the plot.
const LONGEST_LEGEND: usize = 84;
/// A curve of more points keeps only the extremes of this many stretches.
const STRETCHES: usize = 1_000;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Points = Vec<(f64, f64)>;

pub fn draw(curves: &[Curve]) -> Result<String> {
    let has_g = curves[0].g.is_some();
    let (heading, panels) = (TITLE_HEIGHT + LEGEND_LINE * curves.len() as u32, if has_g { 2 } else { 1 });
    let height = heading + panels * PANEL_HEIGHT;
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, (UNIT * WIDTH, UNIT * height)).into_drawing_area();
        root.fill(&WHITE)?;
        let (top, rest) = root.split_vertically(UNIT * heading);
        draw_heading(&top, curves)?;
        let areas = rest.split_evenly((panels as usize, 1));
        if has_g {
            draw_panel(&areas[0], curves, "g(r)", g_points, Some(1.0))?;
        }
        draw_panel(&areas[areas.len() - 1], curves, "Coordination number", coordination_points, None)?;
        root.present()?;
    }
    // The view box keeps the units.
    let size = |unit: u32| format!("width=\"{}\" height=\"{}\"", unit * WIDTH, unit * height);
    Ok(svg.replacen(&size(UNIT), &size(1), 1))
}

fn font(pixels: u32) -> TextStyle<'static> {
    ("sans-serif", UNIT * pixels).into_font().color(&BLACK)
}

/// Lines get thinner each time that the colours repeat.
fn pen(curve: usize) -> ShapeStyle {
    COLOURS[curve % COLOURS.len()].stroke_width(2 * UNIT / (1 + curve / COLOURS.len()).min(4) as u32)
}

/// The legend lies outside the panels, where it hides no curve.
fn draw_heading(area: &Area, curves: &[Curve]) -> Result<()> {
    let at = |x: u32, y: u32| ((UNIT * x) as i32, (UNIT * y) as i32);
    let (left, anchor) = (MARGIN + AXIS_WIDTH, Pos::new(HPos::Left, VPos::Center));
    let title = if curves[0].g.is_some() { "Radial distribution" } else { "Running coordination number" };
    let title = format!("{title}, {}", counted(curves[0].frames, "frame"));
    area.draw_text(&title, &font(22).pos(anchor), at(left, TITLE_HEIGHT / 2 + 2))?;
    for (index, curve) in curves.iter().enumerate() {
        let y = TITLE_HEIGHT + LEGEND_LINE * index as u32 + LEGEND_LINE / 2;
        let mut label = curve.label("–");
        if let Some((end, _)) = label.char_indices().nth(LONGEST_LEGEND) {
            label.replace_range(end.., "…");
        }
        area.draw(&PathElement::new([at(left, y), at(left + 24, y)], pen(index)))?;
        area.draw_text(&label, &font(16).pos(anchor), at(left + 32, y))?;
    }
    Ok(())
}

fn draw_panel(
    area: &Area,
    curves: &[Curve],
    name: &str,
    points: fn(&Curve) -> Points,
    rule: Option<f64>,
) -> Result<()> {
    let series: Vec<_> = curves.iter().map(|curve| thin(points(curve))).collect();
    let tallest = series.iter().flatten().map(|point| point.1).chain(rule).fold(0.0, f64::max);
    let (r_min, r_max) = (curves[0].r_min(), curves[0].r_max());
    let mut chart = ChartBuilder::on(area)
        .margin(UNIT * 8)
        .margin_left(UNIT * MARGIN)
        .margin_right(UNIT * MARGIN)
        .x_label_area_size(UNIT * 44)
        .y_label_area_size(UNIT * AXIS_WIDTH)
        .build_cartesian_2d(r_min..r_max, 0.0..if tallest > 0.0 { 1.05 * tallest } else { 1.0 })?;
    chart
        .configure_mesh()
        .x_labels(11)
        .y_labels(8)
        .max_light_lines(0)
        .bold_line_style(RGBColor(228, 228, 228).stroke_width(UNIT))
        .axis_style(BLACK.stroke_width(UNIT))
        .set_all_tick_mark_size(UNIT * 4)
        .label_style(font(15))
        .axis_desc_style(font(17))
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .x_desc("r (Å)")
        .y_desc(name)
        .draw()?;
    if let Some(y) = rule {
        chart.draw_series(LineSeries::new([(r_min, y), (r_max, y)], RGBColor(150, 150, 150).stroke_width(UNIT)))?;
    }
    for (index, points) in series.into_iter().enumerate() {
        chart.draw_series(LineSeries::new(points, pen(index)))?;
    }
    Ok(())
}

fn tick(value: &f64) -> String {
    let value = tidy(*value);
    if value == 0.0 || (1e-4..1e6).contains(&value) { value.to_string() } else { format!("{value:e}") }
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

/// Keeps the file small, and loses no spike.
fn thin(points: Points) -> Points {
    if points.len() <= 2 * STRETCHES {
        return points;
    }
    let extremes = |stretch: &[(f64, f64)]| {
        let low = stretch.iter().fold(stretch[0], |low, &point| if point.1 < low.1 { point } else { low });
        let high = stretch.iter().fold(stretch[0], |high, &point| if point.1 >= high.1 { point } else { high });
        if low.0 <= high.0 { [low, high] } else { [high, low] }
    };
    points.chunks(points.len().div_ceil(STRETCHES)).flat_map(extremes).collect()
}
