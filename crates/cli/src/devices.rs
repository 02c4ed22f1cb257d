//! `molkern devices`.

use anyhow::Result;
use molkern::{Device, Error};
use serde_json::json;

use crate::Common;
use crate::report::Report;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
}

pub fn run(options: &Options) -> Result<()> {
    let outputs = options.common.output.check(&[], None)?;
    let backend = options.common.backend.open_quietly()?;
    let mut report = Report::new(&backend, json!({}));
    for probe in Device::probe() {
        let chosen = probe.name == backend.device.name();
        let (status, description, reason) = match probe.device {
            Ok(_) if chosen => ("chosen", Some(backend.device.description()), None),
            Ok(device) => ("available", Some(device.description()), None),
            Err(Error::Unavailable { reason, .. }) => ("unavailable", None, Some(reason)),
            Err(error) => ("unavailable", None, Some(error.to_string())),
        };
        let detail = description.as_deref().or(reason.as_deref()).unwrap_or_default();
        report.labelled(&probe.name, format!("{status:<13}{detail}"));
        let available = reason.is_none();
        report
            .rows
            .push(json!({"name": probe.name, "available": available, "description": description, "reason": reason}));
    }
    report.json["devices"] = json!(report.rows);
    outputs.deliver(&report)
}
