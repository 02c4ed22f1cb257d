//! Shaded pictures of meshes, drawn on the CPU. They do not depend on the number of threads.

mod camera;
pub mod color;
mod lighting;
mod occlusion;
mod raster;
mod render;

use std::io::Write;

use anyhow::Result;
use clap::builder::PossibleValue;
use molkern::TriangleMesh;
use serde_json::{Value, json};

use crate::parse;
pub use camera::Camera;
use camera::View;
use color::Rgb;

/// With these, no coordinate of the first picture leaves the range of [`raster::Point`].
const MAX_SIDE: usize = 8192;
const MAX_ZOOM: f64 = 50.0;
/// How much of the picture's width or height a mesh fills.
const STILL_FILL: f64 = 0.94;
/// The first of several leaves room for the others to move.
const MOVING_FILL: f64 = 0.8;

#[derive(Clone, Copy, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Picture")]
pub struct Options {
    /// The size of a .png, in pixels
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "1600x1200", value_parser = size)]
    size: [usize; 2],
    /// The axis that points at the viewer; `principal` is the one along which the atoms spread least
    #[arg(long, value_enum, default_value_t)]
    view: View,
    /// Then turn the surface about the picture's x (right), y (up) and z axes, in that order, in degrees
    #[arg(long, value_name = "x,y,z", default_value = "0,0,0", value_parser = angles)]
    rotate: [f64; 3],
    /// Magnify the picture about its centre
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = zoom)]
    zoom: f64,
    /// The background: a colour's name, #rrggbb, or `transparent`
    #[arg(long, value_name = "COLOR", default_value = "white", hide_possible_values = true)]
    #[arg(value_parser = parse::with_words(background, color::words().chain([PossibleValue::new("transparent").alias("none")])))]
    background: Background,
}

/// `None` is transparent.
#[derive(Clone, Copy)]
struct Background(Option<Rgb>);

fn size(text: &str) -> Result<[usize; 2], String> {
    let (width, height) = text.split_once(['x', 'X', '×', ',']).unwrap_or((text, text));
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=MAX_SIDE).contains(side));
    let size = side(width).zip(side(height)).map(Into::into);
    size.ok_or_else(|| format!("expected a width and a height from 1 to {MAX_SIDE}, such as 1600x1200"))
}

fn angles(text: &str) -> Result<[f64; 3], &'static str> {
    parse::finite(text).ok_or("expected three angles in degrees, such as 0,180,0")
}

fn zoom(text: &str) -> Result<f64, String> {
    let zoom = text.parse().ok().filter(|zoom| (MAX_ZOOM.recip()..=MAX_ZOOM).contains(zoom));
    zoom.ok_or_else(|| format!("expected a factor from {} to {MAX_ZOOM}", MAX_ZOOM.recip()))
}

fn background(text: &str) -> Result<Background, String> {
    match (text.to_lowercase().as_str(), color::parse(text)) {
        ("transparent" | "none", _) => Ok(Background(None)),
        (_, None) => Err(format!("expected transparent, or {}", color::choices())),
        (_, color) => Ok(Background(color)),
    }
}

impl Options {
    /// The principal view on white.
    pub fn plain(size: [usize; 2]) -> Self {
        Self { size, view: View::default(), rotate: [0.0; 3], zoom: 1.0, background: Background(Some([u8::MAX; 3])) }
    }

    pub fn to_json(self) -> Value {
        let background = self.background.0.map_or("transparent".into(), color::hex);
        json!({"size": self.size, "view": self.view.name(), "rotate": self.rotate, "zoom": self.zoom, "background": background})
    }
}

/// Takes pictures with one camera, which it aims at the first mesh that is not empty.
#[derive(Clone)]
pub struct Studio {
    options: Options,
    fill: f64,
    pub camera: Option<Camera>,
}

impl Studio {
    pub fn new(options: Options, is_moving: bool) -> Self {
        Self { options, fill: options.zoom * if is_moving { MOVING_FILL } else { STILL_FILL }, camera: None }
    }

    /// `spacing` is that of the mesh's grid. The principal axes are those of `atoms`, so no setting changes the view.
    pub fn take(&mut self, mesh: &TriangleMesh, spacing: f64, atoms: &[[f64; 3]]) -> Picture {
        let Options { size, view, rotate, zoom, background: Background(background) } = self.options;
        if self.camera.is_none() && !mesh.vertices.is_empty() {
            self.camera = Some(Camera::aim(&mesh.vertices, view.axes(atoms, size, rotate), size, self.fill));
        }
        let camera = self.camera.unwrap_or_default();
        let (pixels, is_cropped) = render::draw(mesh, spacing, &camera, size, background);
        Picture { size, pixels, has_alpha: background.is_none(), is_cropped: is_cropped && zoom <= 1.0 }
    }
}

pub struct Picture {
    size: [usize; 2],
    /// Rows from the top, in sRGB.
    pixels: Vec<u8>,
    has_alpha: bool,
    /// Whether part of the mesh lies beyond its edges, though no magnification was asked for.
    pub is_cropped: bool,
}

impl Picture {
    pub fn write_png(&self, title: Option<&str>, file: &mut impl Write) -> Result<()> {
        let mut encoder = png::Encoder::new(file, self.size[0] as u32, self.size[1] as u32);
        encoder.set_color(if self.has_alpha { png::ColorType::Rgba } else { png::ColorType::Rgb });
        encoder.set_source_srgb(png::SrgbRenderingIntent::Perceptual);
        title.map_or(Ok(()), |title| encoder.add_text_chunk("Title".into(), title.into()))?;
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.pixels)?;
        Ok(writer.finish()?)
    }
}
