//! The light that leaves a point: a sky all around, a wide lamp at the upper left, and a weak one at the viewer.
//!
//! Directions are as the camera sees them.

use molkern_core::vector::{Vector, dot, norm};

/// Towards the lamp.
pub const LAMP: Vector = [-0.36, 0.48, 0.8];
/// The normal that mirrors the lamp to the viewer.
const MIRRORING: Vector = [-0.189_737, 0.252_982, 0.948_683];
const SKY_LIGHT: f64 = 0.56;
const LAMP_LIGHT: Vector = [0.46, 0.45, 0.435];
const VIEWER_LIGHT: f64 = 0.1;
/// What the deepest pocket gets, as if reflected into it.
const STRAY_LIGHT: f64 = 0.02;
const GLOSS: f64 = 0.16;
const SHININESS: i32 = 48;
/// What is left of the light where the surface turns away, which outlines it against itself and a pale background.
const RIM: f64 = 0.5;

/// The shares of the sky and of the lamp that no other part of the mesh hides.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub sky: f64,
    pub lamp: f64,
}

pub fn unit(vector: Vector) -> Vector {
    let scale = norm(vector).max(f64::MIN_POSITIVE).recip();
    vector.map(|component| component * scale)
}

/// `paint` is the share of red, green and blue that the surface reflects.
pub fn shade(paint: Vector, normal: Vector, Exposure { sky, lamp }: Exposure) -> Vector {
    let facing = normal[2].max(0.0);
    let rim = 1.0 - (1.0 - RIM) * (1.0 - facing).powi(3);
    let diffuse = STRAY_LIGHT + SKY_LIGHT * sky * sky * (1.0 + 0.25 * normal[1]) + VIEWER_LIGHT * facing * sky;
    // Dimming the lamp in hollows is not physical, but shows their depth.
    let lamp = lamp * (0.45 + 0.55 * sky);
    let direct = lamp * dot(normal, LAMP).max(0.0);
    let highlight = GLOSS * lamp * dot(normal, MIRRORING).max(0.0).powi(SHININESS);
    [0, 1, 2].map(|k| paint[k] * rim * (diffuse + direct * LAMP_LIGHT[k]) + highlight)
}
