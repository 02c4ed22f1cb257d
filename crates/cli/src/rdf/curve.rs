//! One finished RDF, as JSON, as rows of CSV and as XVG.

use std::io::{self, Write};

use molkern::Distribution;
use serde_json::{Value, json};

use super::bins::tidy;
use super::features::{Features, Point};
use crate::plain;

/// One of the two selections.
#[derive(Clone)]
pub struct Side {
    pub text: String,
    /// The mean over the frames.
    pub atoms: f64,
}

pub struct Curve {
    pub a: Side,
    pub b: Side,
    pub frames: usize,
    pub edges: Vec<f64>,
    pub counts: Vec<u64>,
    /// `None` without a cell; NaN in bins that no nearest image reaches.
    pub g: Option<Vec<f64>>,
    pub coordination: Vec<f64>,
}

impl Curve {
    pub fn new(a: Side, b: Side, result: &Distribution, periodic: bool) -> molkern::Result<Self> {
        let g = periodic.then(|| result.g()).transpose()?.map(|g| g.to_vec());
        let (edges, counts) = (result.edges().to_vec(), result.counts().to_vec());
        Ok(Self { a, b, frames: result.frames(), edges, counts, g, coordination: result.coordination().to_vec() })
    }

    pub fn bins(&self) -> usize {
        self.counts.len()
    }

    pub fn r_min(&self) -> f64 {
        self.edges[0]
    }

    pub fn r_max(&self) -> f64 {
        self.edges[self.bins()]
    }

    pub fn bin_width(&self) -> f64 {
        tidy((self.r_max() - self.r_min()) / self.bins() as f64)
    }

    pub fn centre(&self, bin: usize) -> f64 {
        tidy(0.5 * (self.edges[bin] + self.edges[bin + 1]))
    }

    /// `None` where it is undefined.
    pub fn g_at(&self, bin: usize) -> Option<f64> {
        self.g.as_ref().map(|g| g[bin]).filter(|g| g.is_finite())
    }

    /// Both selections, on one line.
    pub fn label(&self, between: &str) -> String {
        let label = format!("{} {between} {}", self.a.text, self.b.text);
        label
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn to_json(&self) -> Value {
        let count = |side: &Side| if side.atoms.fract() == 0.0 { json!(side.atoms as u64) } else { json!(side.atoms) };
        let Features { peak, minimum } = Features::of(self);
        json!({
            "a": self.a.text,
            "b": self.b.text,
            "atoms_a": count(&self.a),
            "atoms_b": count(&self.b),
            "first_peak": peak.map(|Point { bin, g }| json!({"r": self.centre(bin), "g": g})),
            "first_minimum": minimum.map(|Point { bin, g }| {
                json!({"r": self.centre(bin), "g": g, "coordination": self.coordination[bin]})
            }),
            "edges": self.edges,
            "counts": self.counts,
            "g": self.g,
            "coordination": self.coordination,
        })
    }
}

/// A row per bin. The curves share their bins, and several are told apart by their numbers.
pub fn rows(curves: &[Curve]) -> impl Iterator<Item = Value> {
    curves.iter().take(1).flat_map(move |first| {
        (0..first.bins()).map(move |bin| {
            let mut row = json!({"r": first.centre(bin)});
            for (curve, number) in curves.iter().zip(1..) {
                let suffix = if curves.len() > 1 { format!("_{number}") } else { String::new() };
                row[format!("g{suffix}")] = json!(curve.g_at(bin));
                row[format!("coordination{suffix}")] = json!(curve.coordination[bin]);
                row[format!("counts{suffix}")] = json!(curve.counts[bin]);
            }
            row["r_low"] = json!(tidy(first.edges[bin]));
            row["r_high"] = json!(tidy(first.edges[bin + 1]));
            row
        })
    })
}

/// Writes a column of g(r) for each curve, as `gmx rdf` does, or the coordination numbers where there is no g(r).
pub fn write_xvg(file: &mut impl Write, curves: &[Curve]) -> io::Result<()> {
    let first = &curves[0];
    let (title, quantity, place) = match first.g {
        Some(_) => ("Radial distribution", "g(r)", "centre"),
        None => ("Running coordination number", "n(r)", "upper edge"),
    };
    writeln!(file, "# Written by molkern {}. Frames: {}", env!("CARGO_PKG_VERSION"), first.frames)?;
    writeln!(file, "# r is the {place} of each bin, in Angstrom, not in nm.")?;
    writeln!(file, "@    title \"{title}\"\n@    xaxis  label \"r (Angstrom)\"\n@    yaxis  label \"{quantity}\"")?;
    writeln!(file, "@TYPE xy\n@ legend on")?;
    for (set, curve) in curves.iter().enumerate() {
        writeln!(file, "@ s{set} legend {}", plain::xvg_string(&curve.label("-")))?;
    }
    for bin in 0..first.bins() {
        let (r, values): (_, Option<Vec<_>>) = match first.g {
            Some(_) => (first.centre(bin), curves.iter().map(|curve| curve.g_at(bin)).collect()),
            None => (tidy(first.edges[bin + 1]), Some(curves.iter().map(|curve| curve.coordination[bin]).collect())),
        };
        // The format has no mark for a missing value.
        let Some(values) = values else { continue };
        write!(file, "{r:<12}")?;
        values.iter().try_for_each(|value| write!(file, " {value:>15.9}"))?;
        writeln!(file)?;
    }
    Ok(())
}
