//! A command's result, in each form that it can take.

use molkern::{Cell, Resolved};
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::console::with_commas;
use crate::input::Input;
use crate::settings;

pub struct Report {
    /// For people.
    pub text: String,
    pub json: Value,
    /// The rows of the CSV form: objects with the same keys, which name the columns.
    pub rows: Vec<Value>,
    /// One entry per frame, if a file of forces was asked for.
    pub forces: Vec<Vec<[f64; 3]>>,
}

impl Report {
    /// Starts with the keys that every command's JSON has. `settings` is an object.
    pub fn new(backend: &Backend, mut settings: Value) -> Self {
        settings["precision"] = json!(backend.precision.name());
        settings["threads"] = json!(backend.threads);
        Self::from_json(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "numerics_version": backend.precision.numerics_version(),
            "backend": backend.device.name(),
            "device": backend.device.description(),
            "settings": settings,
        }))
    }

    pub fn from_json(json: Value) -> Self {
        Self { text: String::new(), json, rows: Vec::new(), forces: Vec::new() }
    }

    /// Adds a line to the text.
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// Adds a line with a label in the margin.
    pub fn labelled(&mut self, label: &str, line: impl AsRef<str>) {
        self.line(format!("{label:<10}{}", line.as_ref()));
    }

    /// Adds lines that describe a system and its settings.
    pub fn describe(&mut self, input: &Input, resolved: &Resolved) {
        let charge = input.topology.charges().iter().sum::<f64>();
        // Adding zero turns −0 into 0.
        let charge = (charge * 1e3).round() / 1e3 + 0.0;
        self.labelled("System", format!("{} atoms, net charge {charge} e", with_commas(input.topology.atoms())));
        self.labelled("Cell", input.first().cell.as_ref().map_or("none".into(), describe_cell));
        self.labelled("Settings", settings::describe(resolved));
    }

    pub fn to_csv(&self) -> String {
        let rows = || self.rows.iter().filter_map(Value::as_object);
        let header = rows().take(1).map(|row| row.keys().cloned().collect::<Vec<_>>());
        let values = rows().map(|row| row.values().map(csv_field).collect());
        header.chain(values).map(|fields| fields.join(",") + "\n").collect()
    }
}

fn describe_cell(cell: &Cell) -> String {
    let ([a, b, c], [alpha, beta, gamma]) = (cell.lengths(), cell.angles());
    format!("{a:.3} × {b:.3} × {c:.3} Å; {alpha:.2}°, {beta:.2}°, {gamma:.2}°")
}

fn csv_field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.contains([',', '"', '\n', '\r']) => format!("\"{}\"", text.replace('"', "\"\"")),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
