//! `molkern devices`.

use anyhow::Result;
use molkern::{Device, Error};
use serde_json::{Value, json};

use crate::Common;
use crate::report::Report;

const OUTPUTS: &str = "\
Outputs, by the extension of -o:
  .csv .json    the devices";

#[derive(clap::Args)]
#[command(after_help = OUTPUTS)]
pub struct Options {
    #[command(flatten)]
    common: Common,
}

pub fn run(options: &Options) -> Result<()> {
    let outputs = options.common.output.check_with(&[], &[])?;
    let backend = options.common.backend.open_quietly()?;
    let mut report = Report::new(&backend, json!({}));
    for probe in molkern::devices() {
        let chosen = backend.devices.iter().find(|device| device.name() == probe.name);
        let device = chosen.cloned().map_or(probe.device, Ok);
        let (status, detail) = match &device {
            Ok(device) => (if chosen.is_some() { "chosen" } else { "available" }, device.description()),
            Err(error) => ("unavailable", reason(error)),
        };
        report.labelled(&probe.name, format!("{status:<13}{detail}"));
        report.rows.push(to_json(&probe.name, &device));
    }
    report.json["devices"] = json!(report.rows);
    outputs.deliver(&report)
}

/// Why a device could not be opened, without its name.
pub fn reason(error: &Error) -> String {
    match error {
        Error::Unavailable { reason, .. } => reason.clone(),
        other => other.to_string(),
    }
}

/// An entry of `devices`.
pub fn to_json(name: &str, device: &molkern::Result<Device>) -> Value {
    let (description, reason) = (device.as_ref().ok().map(Device::description), device.as_ref().err().map(reason));
    json!({"name": name, "available": device.is_ok(), "description": description, "reason": reason})
}
