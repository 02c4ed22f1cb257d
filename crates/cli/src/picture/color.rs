//! Colours: their names, and the light that they stand for.

use std::sync::LazyLock;

use clap::builder::PossibleValue;

/// Red, green and blue in sRGB.
pub type Rgb = [u8; 3];

/// Splits 0xRRGGBB.
pub const fn rgb(code: u32) -> Rgb {
    [(code >> 16) as u8, (code >> 8) as u8, code as u8]
}

pub const WHITE: Rgb = rgb(0xffffff);
pub const GREY: Rgb = rgb(0xb4b4b4);
pub const RED: Rgb = rgb(0xe63c32);
pub const ORANGE: Rgb = rgb(0xf5962d);
pub const YELLOW: Rgb = rgb(0xf5d73c);
pub const GREEN: Rgb = rgb(0x55b95f);
pub const CYAN: Rgb = rgb(0x46c3d7);
pub const BLUE: Rgb = rgb(0x376ee6);
pub const PURPLE: Rgb = rgb(0x9b64d7);
pub const PINK: Rgb = rgb(0xf591be);
pub const BROWN: Rgb = rgb(0xa56e46);

/// But for black and white they are softer than the pure hues, which lose their shading.
const NAMED: [(&str, Rgb); 12] = [
    ("white", WHITE),
    ("grey", GREY),
    ("black", [0; 3]),
    ("red", RED),
    ("orange", ORANGE),
    ("yellow", YELLOW),
    ("green", GREEN),
    ("cyan", CYAN),
    ("blue", BLUE),
    ("purple", PURPLE),
    ("pink", PINK),
    ("brown", BROWN),
];

/// Takes a name, or six hexadecimal digits. The `#` before them may be left out, since it starts a comment in a shell.
pub fn parse(text: &str) -> Option<Rgb> {
    let text = text.to_ascii_lowercase().replace("gray", "grey");
    let digits = text.strip_prefix('#').unwrap_or(&text);
    if digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return u32::from_str_radix(digits, 16).ok().map(rgb);
    }
    NAMED.iter().find(|(name, _)| *name == text).map(|&(_, color)| color)
}

/// The names that [`parse`] takes.
pub fn words() -> impl Iterator<Item = PossibleValue> {
    NAMED.into_iter().map(|(name, _)| PossibleValue::new(name).aliases((name == "grey").then_some("gray")))
}

/// What [`parse`] takes, for a message.
pub fn choices() -> String {
    format!("#rrggbb or one of {}", NAMED.map(|(name, _)| name).join(", "))
}

pub fn hex([red, green, blue]: Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// The light of each channel, from 0 to 1.
pub fn to_light(color: Rgb) -> [f64; 3] {
    static LIGHT: LazyLock<[f64; 256]> = LazyLock::new(|| {
        let decode = |v: f64| if v <= 0.04045 { v / 12.92 } else { ((v + 0.055) / 1.055).powf(2.4) };
        std::array::from_fn(|level| decode(level as f64 / 255.0))
    });
    color.map(|level| LIGHT[usize::from(level)])
}

/// The inverse of [`to_light`]. More light than 1 is clipped.
pub fn from_light(light: [f64; 3]) -> Rgb {
    const STEPS: usize = 1 << 13;
    static LEVELS: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let encode = |v: f64| if v <= 0.003_130_8 { 12.92 * v } else { 1.055 * v.powf(2.4f64.recip()) - 0.055 };
        (0..=STEPS).map(|step| (255.0 * encode(step as f64 / STEPS as f64)).round() as u8).collect()
    });
    light.map(|light| LEVELS[((light * STEPS as f64 + 0.5) as usize).min(STEPS)])
}
