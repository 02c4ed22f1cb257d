//! SVG charts: a canvas, and panels of lines over one axis.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::console::shortened;
use crate::plain;
use crate::rdf::bins::tidy;

/// plotters rounds to whole units, which would make curves jagged, so each pixel is this many.
const UNIT: u32 = 10;
/// In pixels.
const WIDTH: u32 = 760;
const PANEL_HEIGHT: u32 = 300;
pub const TITLE_HEIGHT: u32 = 44;
pub const LEGEND_LINE: u32 = 20;
pub const MARGIN: u32 = 24;
const AXIS_WIDTH: u32 = 76;
/// The characters of a legend that fit across the plot.
pub const LONGEST_LEGEND: usize = 84;
/// A curve of more points keeps only the extremes of this many stretches.
const STRETCHES: usize = 1_000;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
pub const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Points = Vec<(f64, f64)>;

/// The horizontal one, which panels share.
pub struct Axis {
    pub name: &'static str,
    pub range: Range<f64>,
    /// Whether only whole numbers get a label.
    pub is_count: bool,
}

pub struct Panel {
    /// The label of the vertical axis.
    pub name: &'static str,
    /// A line for each entry of the legend, from left to right.
    pub series: Vec<Points>,
    pub range: Range<f64>,
    /// The height of a grey line.
    pub rule: Option<f64>,
}

/// A white picture of this many pixels, and what `draw` puts on it.
pub fn canvas(width: u32, height: u32, draw: impl FnOnce(&Area) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, (UNIT * width, UNIT * height)).into_drawing_area();
        root.fill(&WHITE)?;
        draw(&root)?;
        root.present()?;
    }
    // The view box keeps the units.
    let size = |unit: u32| format!("width=\"{}\" height=\"{}\"", unit * width, unit * height);
    // plotters escapes markup, but not the characters that XML forbids.
    Ok(plain::lines(&svg.replacen(&size(UNIT), &size(1), 1)))
}

/// A pixel's place on the canvas.
pub fn at(x: u32, y: u32) -> (i32, i32) {
    ((UNIT * x) as i32, (UNIT * y) as i32)
}

fn font(pixels: u32) -> TextStyle<'static> {
    ("sans-serif", UNIT * pixels).into_font().color(&BLACK)
}

/// For text whose middle is at the height given.
pub fn aligned(pixels: u32, side: HPos) -> TextStyle<'static> {
    font(pixels).pos(Pos::new(side, VPos::Center))
}

/// Lines get thinner each time that the colours repeat.
fn pen(curve: usize) -> ShapeStyle {
    COLOURS[curve % COLOURS.len()].stroke_width(2 * UNIT / (1 + curve / COLOURS.len()).min(4) as u32)
}

/// Stacks the panels under one legend.
pub fn draw_lines(title: &str, legend: &[String], axis: &Axis, panels: Vec<Panel>) -> Result<String> {
    let heading = TITLE_HEIGHT + LEGEND_LINE * legend.len() as u32;
    canvas(WIDTH, heading + panels.len() as u32 * PANEL_HEIGHT, |root| {
        let (top, rest) = root.split_vertically(UNIT * heading);
        draw_heading(&top, title, legend)?;
        let areas = rest.split_evenly((panels.len(), 1));
        areas.iter().zip(panels).try_for_each(|(area, panel)| draw_panel(area, axis, panel))
    })
}

/// The legend lies outside the panels, where it hides no curve.
fn draw_heading(area: &Area, title: &str, legend: &[String]) -> Result<()> {
    let left = MARGIN + AXIS_WIDTH;
    area.draw_text(title, &aligned(22, HPos::Left), at(left, TITLE_HEIGHT / 2 + 2))?;
    for (index, label) in legend.iter().enumerate() {
        let y = TITLE_HEIGHT + LEGEND_LINE * index as u32 + LEGEND_LINE / 2;
        area.draw(&PathElement::new([at(left, y), at(left + 24, y)], pen(index)))?;
        area.draw_text(&shortened(label, LONGEST_LEGEND), &aligned(16, HPos::Left), at(left + 32, y))?;
    }
    Ok(())
}

fn draw_panel(area: &Area, axis: &Axis, panel: Panel) -> Result<()> {
    let mut chart = ChartBuilder::on(area)
        .margin(UNIT * 8)
        .margin_left(UNIT * MARGIN)
        .margin_right(UNIT * MARGIN)
        .x_label_area_size(UNIT * 44)
        .y_label_area_size(UNIT * AXIS_WIDTH)
        .build_cartesian_2d(axis.range.clone(), panel.range)?;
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
        .x_label_formatter(&|x| if axis.is_count && tidy(*x).fract() != 0.0 { String::new() } else { tick(x) })
        .y_label_formatter(&tick)
        .x_desc(axis.name)
        .y_desc(panel.name)
        .draw()?;
    if let Some(y) = panel.rule {
        let ends = [(axis.range.start, y), (axis.range.end, y)];
        chart.draw_series(LineSeries::new(ends, RGBColor(150, 150, 150).stroke_width(UNIT)))?;
    }
    for (index, points) in panel.series.into_iter().enumerate() {
        chart.draw_series(LineSeries::new(thin(points), pen(index)))?;
    }
    Ok(())
}

fn tick(value: &f64) -> String {
    let value = tidy(*value);
    if value == 0.0 || (1e-4..1e6).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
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
