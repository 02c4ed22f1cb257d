//! Keeps names from files and from the command line plain text, whatever reads the output.
//!
//! Meshes, grids and pictures hold no such names.

use std::io::{self, Write};

use serde_json::Value;

/// Whether a terminal acts on a character, XML forbids it, or it breaks a line or turns the text's direction.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// For one line on a terminal. It spells out active characters, as in `\n` or `\u{1b}`.
pub fn line(text: &str) -> String {
    spelled_out(text, is_active)
}

/// The same for several lines, on a terminal or in an SVG file whose markup has been escaped.
pub fn lines(text: &str) -> String {
    spelled_out(text, |character| character != '\n' && is_active(character))
}

fn spelled_out(text: &str, is_spelled: impl Fn(char) -> bool) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        if is_spelled(character) { plain.extend(character.escape_default()) } else { plain.push(character) }
    }
    plain
}

/// Text that a spreadsheet would run as a formula gets an apostrophe before it. `-inf` is a number, and stays one.
pub fn csv_field(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => lines(text),
        number => return number.to_string(),
    };
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    let text = if is_formula { format!("'{text}") } else { text };
    // Where the comma marks decimals, spreadsheets split at semicolons.
    if text.contains([',', ';', '"', '\n']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

/// Grace's strings are not UTF-8, have escapes of their own, and cannot hold their quote.
pub fn xvg_string(text: &str) -> String {
    let inside = text.replace(|c: char| !(' '..='~').contains(&c) || c == '\\', "?").replace('"', "'");
    format!("\"{inside}\"")
}

/// Passes JSON on, and escapes the active characters that its strings may hold as they are.
///
/// Each write must be of whole characters, as those of serde_json are.
pub struct Json<W>(pub W);

impl<W: Write> Write for Json<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte <= b'~') {
            return self.0.write(bytes);
        }
        for character in String::from_utf8_lossy(bytes).chars() {
            match character {
                '\u{7f}'.. if is_active(character) => write!(self.0, "\\u{:04x}", u32::from(character))?,
                _ => write!(self.0, "{character}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
