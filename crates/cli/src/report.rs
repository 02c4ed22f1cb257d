//! A command's result, in each form that it can take.

use std::io::{self, Write};

use molkern::{Cell, ResolvedSettings};
use serde::ser::{Error, Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::console::{counted, with_commas};
use crate::input::Input;
use crate::rdf::curve::{self, Curve};
use crate::{plain, settings, team};

/// What a command reports of one frame.
pub trait FrameRecord {
    /// Its entry in the JSON's `frames`.
    fn to_json(&self) -> Value;
    /// Its row of the CSV.
    fn to_row(&self) -> Value;
}

/// Adds to the JSON of the frame at some place in `frames` what was too large to keep in memory.
pub type Supplement = Box<dyn Fn(usize, &mut Value) -> io::Result<()>>;

pub struct Report {
    /// For people.
    pub text: String,
    pub json: Value,
    /// The rows of the CSV form: objects with the same keys, which name the columns.
    pub rows: Vec<Value>,
    /// The JSON's `frames`, and the CSV's rows. There may be so many that they are converted only as they are written.
    pub frames: Vec<Box<dyn FrameRecord>>,
    pub supplement: Option<Supplement>,
    /// What is plotted, and the CSV's rows if there are no others.
    pub curves: Vec<Curve>,
}

impl Report {
    /// Starts with the keys that every command's JSON has. `settings` is an object.
    pub fn new(backend: &Backend, mut settings: Value) -> Self {
        settings["precision"] = json!(backend.precision.name());
        settings["threads"] = json!(backend.threads);
        Self::from_json(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "numerics_version": backend.precision.numerics_version(),
            "backend": backend.names(),
            "device": backend.hardware(),
            "ranks": team::count(),
            "workers": backend.roster,
            "settings": settings,
        }))
    }

    pub fn from_json(json: Value) -> Self {
        Self { text: String::new(), json, rows: Vec::new(), frames: Vec::new(), supplement: None, curves: Vec::new() }
    }

    /// Adds a line to the text.
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// Adds a line with a label in the margin.
    pub fn labelled(&mut self, label: &str, line: impl AsRef<str>) {
        self.line(format!("{label:<10}{}", plain::line(line.as_ref())));
    }

    /// Adds the size of the input.
    pub fn describe_run(&mut self, atoms: usize, frames: usize) {
        (self.json["atoms"], self.json["frame_count"]) = (json!(atoms), json!(frames));
        self.labelled("System", format!("{}, {}", counted(atoms, "atom"), counted(frames, "frame")));
    }

    /// Adds lines that describe a system and its settings.
    pub fn describe(&mut self, input: &Input, resolved: &ResolvedSettings) {
        let charge = describe_charge(input.topology.charges().iter().sum());
        self.labelled("System", format!("{} atoms, {charge}", with_commas(input.topology.atoms())));
        self.describe_cell(input.first.cell.as_ref());
        self.labelled("Settings", settings::describe(resolved));
    }

    pub fn describe_cell(&mut self, cell: Option<&Cell>) {
        self.labelled("Cell", cell.map_or("none".into(), describe_cell));
    }

    pub fn add_frames(&mut self, frames: Vec<impl FrameRecord + 'static>) {
        self.json["frame_count"] = json!(frames.len());
        self.frames.extend(frames.into_iter().map(|frame| Box::new(frame) as _));
    }

    pub fn add_curves(&mut self, curves: Vec<Curve>) {
        self.json["rdfs"] = curves.iter().map(Curve::to_json).collect();
        self.curves = curves;
    }

    pub fn write_json(&self, file: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(plain::Json(&mut *file), self)?;
        writeln!(file)
    }

    pub fn write_csv(&self, file: &mut impl Write) -> io::Result<()> {
        let bins = curve::rows(if self.frames.is_empty() { &self.curves } else { &[] });
        let rows = self.rows.iter().cloned().chain(self.frames.iter().map(|frame| frame.to_row())).chain(bins);
        for (index, row) in rows.enumerate() {
            let Value::Object(row) = row else { continue };
            if index == 0 {
                writeln!(file, "{}", row.keys().cloned().collect::<Vec<_>>().join(","))?;
            }
            writeln!(file, "{}", row.values().map(plain::csv_field).collect::<Vec<_>>().join(","))?;
        }
        Ok(())
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.json.as_object().into_iter().flatten().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        if !self.frames.is_empty() {
            map.serialize_entry("frames", &Frames(self))?;
        }
        map.end()
    }
}

struct Frames<'a>(&'a Report);

impl Serialize for Frames<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.0.frames.len()))?;
        for (place, frame) in self.0.frames.iter().enumerate() {
            let mut json = frame.to_json();
            self.0.supplement.iter().try_for_each(|add| add(place, &mut json)).map_err(S::Error::custom)?;
            list.serialize_element(&json)?;
        }
        list.end()
    }
}

pub fn describe_charge(charge: f64) -> String {
    format!("net charge {} e", rounded_charge(charge))
}

pub fn rounded_charge(charge: f64) -> f64 {
    // Adding zero turns −0 into 0.
    (charge * 1e3).round() / 1e3 + 0.0
}

fn describe_cell(cell: &Cell) -> String {
    let ([a, b, c], [alpha, beta, gamma]) = (cell.lengths(), cell.angles());
    format!("{a:.3} × {b:.3} × {c:.3} Å; {alpha:.2}°, {beta:.2}°, {gamma:.2}°")
}
