//! RDFs for people.

use super::curve::{Curve, Side};
use super::features::{Features, Point};
use crate::console::{counted, with_commas};
use crate::report::Report;

/// More rows than this are for a file.
const MOST_ROWS: usize = 1_000;
/// The characters of the longest bar.
const BAR_LENGTH: f64 = 40.0;

/// The rows come first, so that the summary stays on the screen.
pub fn add_to(report: &mut Report, curves: &[Curve]) {
    if curves[0].bins() <= MOST_ROWS {
        add_rows(report, curves);
    } else {
        report.line(format!("\nThe {} rows are not shown; -o rdf.csv writes them.", with_commas(curves[0].bins())));
    }
    for (curve, number) in curves.iter().zip(1..) {
        report.line("");
        let label = if curves.len() > 1 { format!("RDF {number}") } else { "RDF".into() };
        report.labelled(&label, format!("{}; {} and {}", curve.label("–"), atoms(&curve.a), atoms(&curve.b)));
        add_features(report, curve);
    }
}

fn atoms(side: &Side) -> String {
    if side.atoms.fract() == 0.0 {
        counted(side.atoms as usize, "atom")
    } else {
        format!("{:.2} atoms on average", side.atoms)
    }
}

/// Enough decimals to tell the centres of the bins apart.
fn radius(curve: &Curve, r: f64) -> String {
    let decimals = (-(0.5 * curve.bin_width()).log10()).ceil().clamp(3.0, 12.0) as usize;
    format!("{r:.decimals$}")
}

fn add_rows(report: &mut Report, curves: &[Curve]) {
    let first = &curves[0];
    let mut header = format!("\n{:>10}", "r (Å)");
    for number in 1..=curves.len() {
        let mark = if curves.len() > 1 { format!(" {number}") } else { String::new() };
        let shown = if first.g.is_some() { "g(r)" } else { "counts" };
        header += &format!(" {:>11} {:>15}", format!("{shown}{mark}"), format!("coordination{mark}"));
    }
    report.line(header);
    let tallest = (0..first.bins()).filter_map(|bin| first.g_at(bin)).fold(0.0, f64::max);
    for bin in 0..first.bins() {
        let mut line = format!("{:>10}", radius(first, first.centre(bin)));
        for curve in curves {
            let value = match curve.g {
                Some(_) => curve.g_at(bin).map_or("-".into(), |g| format!("{g:.4}")),
                None => curve.counts[bin].to_string(),
            };
            line += &format!(" {value:>11} {:>15.4}", curve.coordination[bin]);
        }
        if let ([_], Some(g)) = (curves, first.g_at(bin)) {
            line += &format!("  {}", "█".repeat((BAR_LENGTH * g / tallest).round() as usize));
        }
        report.line(line.trim_end());
    }
}

fn add_features(report: &mut Report, curve: &Curve) {
    let Features { peak, minimum } = Features::of(curve);
    if curve.g.is_some() {
        report.labelled("Peak", peak.map_or("none stands out".into(), |point| describe_point(curve, point)));
    }
    if peak.is_some() {
        report.labelled("Minimum", minimum.map_or("none stands out".into(), |point| describe_point(curve, point)));
    }
    report.labelled("Shell", describe_shell(curve, minimum.map_or(curve.bins() - 1, |point| point.bin)));
}

pub fn describe_point(curve: &Curve, Point { bin, g }: Point) -> String {
    format!("g = {g:.3} at {} Å", radius(curve, curve.centre(bin)))
}

/// The coordination number at a bin's upper edge.
pub fn describe_shell(curve: &Curve, bin: usize) -> String {
    format!("{:.3} neighbours within {} Å", curve.coordination[bin], radius(curve, curve.edges[bin + 1]))
}

/// Draws g(r) in `height` lines, with a column per bin, over an axis in whole Å.
pub fn add_sketch(report: &mut Report, curve: &Curve, height: usize) {
    const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let g: Vec<_> = (0..curve.bins()).map(|bin| curve.g_at(bin).unwrap_or(0.0)).collect();
    let per_line = g.iter().fold(1.0, |top: f64, &g| top.max(g)).ceil() / height as f64;
    for line in (0..height).rev() {
        let block = |g: &f64| EIGHTHS[(8.0 * (g / per_line - line as f64)).round().clamp(0.0, 8.0) as usize];
        let top = per_line * (line + 1) as f64;
        let mark = if top.fract() == 0.0 { top.to_string() } else { String::new() };
        report.line(format!("{mark:>8} │{}", g.iter().map(block).collect::<String>()).trim_end());
    }
    let columns = (1.0 / curve.bin_width()).round() as usize;
    let ticks = (curve.r_min() as usize..=curve.r_max() as usize).map(|r| format!("{r:<columns$}"));
    report.line(format!("{:10}{} Å", "", ticks.collect::<String>().trim_end()));
}
