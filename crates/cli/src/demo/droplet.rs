//! The demo's surface: a droplet cut from the salt water.

use std::io::Write;

use anyhow::Result;
use molkern::SurfaceSettings;
use molkern::demo::{SaltWater, salt_water};
use molkern::io::Element;
use molkern_core::vector::{norm, sub};
use serde_json::json;

use crate::backend::Backend;
use crate::console::{self, with_commas};
use crate::output::{self, Outputs};
use crate::picture::{self, Studio};
use crate::report::{FrameRecord, Report};
use crate::surface::record::Record;
use crate::surface::{coloring, settings};

/// In Å. It fits the smallest system.
const RADIUS: f64 = 11.0;
/// Tight enough to show each molecule.
const RADIUS_SCALE: f64 = 0.37;
const SPACING: f64 = 0.2;
const PICTURE_SIZE: [usize; 2] = [800, 800];
const PICTURE_STEM: &str = "molkern-demo";

/// Adds the surface to the report, and writes its picture where `-o` says, or else in the current folder.
pub fn add_to(report: &mut Report, outputs: &mut Outputs, backend: &Backend) -> Result<()> {
    let (positions, elements): (Vec<_>, Vec<_>) = atoms(&salt_water(1)?).into_iter().unzip();
    let radii: Vec<_> = elements.iter().filter_map(|&element| element?.radius()).collect();
    let colors: Vec<_> = elements.into_iter().map(coloring::of_element).collect();
    let wanted = SurfaceSettings::new().radius_scale(RADIUS_SCALE).spacing(SPACING).precision(backend.precision.into());
    let mut surface = backend.device().plan_surface(&radii, &wanted)?;
    surface.set_colors(Some(&colors))?;
    let on_device = surface.compute(&positions)?;
    let (record, mut png) = (Record::new(0, positions.len(), &on_device), Vec::new());
    let mut studio = Studio::new(picture::Options::plain(PICTURE_SIZE), false);
    studio.take(&on_device.download()?, SPACING, &positions).write_png(None, &mut png)?;

    let mut paths = outputs.own.clone();
    for path in &paths {
        outputs.stage(path, |file| Ok(file.write_all(&png)?))?;
    }
    if paths.is_empty() {
        match output::write_unasked(PICTURE_STEM, "png", &png) {
            Ok(path) => paths.push(path),
            Err(error) => console::notice(format_args!("{error:#}; -o FILE.png puts the picture elsewhere")),
        }
    }
    let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    let Record { atoms, area, volume, .. } = record;
    let triangles = with_commas(record.triangles);
    report.line("");
    report.labelled(
        "Surface",
        format!("a droplet of {atoms} atoms: {area:.0} Å², {volume:.0} Å³, {triangles} triangles"),
    );
    if !names.is_empty() {
        report.labelled("Picture", names.join(", "));
    }
    report.json["surface"] = record.to_json();
    settings::record(&mut report.json["surface"]["settings"], surface.settings());
    report.json["surface"]["pictures"] = json!(names);
    Ok(())
}

/// The ions and whole waters near the middle of the cell.
fn atoms(system: &SaltWater) -> Vec<([f64; 3], Option<Element>)> {
    let middle = system.cell.cartesian([0.5; 3]);
    let is_near = |atom: usize| norm(sub(system.positions[atom], middle)) < RADIUS;
    let waters = system.waters.iter().filter(|water| is_near(water[0]));
    let waters = waters.flat_map(|&[oxygen, first, second]| [(oxygen, "O"), (first, "H"), (second, "H")]);
    let ions = (3 * system.waters.len()..system.positions.len()).filter(|&atom| is_near(atom));
    let ions = ions.map(|atom| (atom, if system.topology.charges()[atom] > 0.0 { "Na" } else { "Cl" }));
    waters.chain(ions).map(|(atom, symbol)| (system.positions[atom], Element::from_symbol(symbol))).collect()
}
