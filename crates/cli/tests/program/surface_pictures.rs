//! What the pictures of `molkern surface` show.

use std::f64::consts::PI;
use std::io::Cursor;

use crate::sandbox::{Sandbox, assert_close};

/// Red, green, blue and opacity.
type Pixel = [u8; 4];

pub struct Picture {
    width: usize,
    pub pixels: Vec<Pixel>,
}

impl Picture {
    pub fn read(sandbox: &Sandbox, name: &str) -> Self {
        let mut reader = png::Decoder::new(Cursor::new(sandbox.bytes(name))).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let info = reader.next_frame(&mut bytes).unwrap();
        let widen = |pixel: &[u8]| [0, 1, 2, 3].map(|k| pixel.get(k).copied().unwrap_or(u8::MAX));
        Self { width: info.width as usize, pixels: bytes.chunks(info.color_type.samples()).map(widen).collect() }
    }

    fn take(sandbox: &Sandbox, line: &str) -> Self {
        sandbox.succeed(&format!("surface {line} -o s.png"));
        Self::read(sandbox, "s.png")
    }

    pub fn count(&self, test: fn(Pixel) -> bool) -> usize {
        self.pixels.iter().filter(|&&pixel| test(pixel)).count()
    }

    /// The mean place of the pixels that pass, to the right and up from the first corner.
    fn centre_of(&self, test: fn(Pixel) -> bool) -> [f64; 2] {
        let passing = || (0..self.pixels.len()).filter(|&at| test(self.pixels[at]));
        let sums = [passing().map(|at| at % self.width).sum::<usize>(), passing().map(|at| at / self.width).sum()];
        [sums[0] as f64, -(sums[1] as f64)].map(|sum| sum / self.count(test) as f64)
    }

    fn middle(&self) -> Pixel {
        self.pixels[(self.pixels.len() + self.width) / 2]
    }
}

pub fn is_red([red, green, blue, _]: Pixel) -> bool {
    red / 3 > green.max(blue) / 2
}

fn is_blue([red, green, blue, _]: Pixel) -> bool {
    blue / 3 > red.max(green) / 2
}

/// Holds `pair`, with a red atom 16 Å along x from a blue one.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("pair", "2\n\nN 0 0 0\nO 16 0 0\n");
    sandbox
}

#[test]
fn an_atom_is_a_smooth_disc_without_holes() {
    let picture = Picture::take(&sandbox(), "pair --select 'name O' --spacing 0.2 --size 120x100 --background none");
    assert_eq!((picture.width, picture.pixels.len()), (120, 12_000));
    let covered: f64 = picture.pixels.iter().map(|pixel| f64::from(pixel[3]) / 255.0).sum();
    assert_close(covered, PI * 47.0 * 47.0, 0.01);
    for (at, &pixel) in picture.pixels.iter().enumerate() {
        let distance = ((at % 120) as f64 - 59.5).hypot((at / 120) as f64 - 49.5);
        assert!(if distance < 45.5 { pixel[3] == 255 } else { distance < 48.5 || pixel[3] == 0 }, "{at}: {pixel:?}");
    }
    assert!(picture.count(|pixel| (1..255).contains(&pixel[3])) > 150, "the edge is anti-aliased");
    let [upper_left, lower_right] = [25 * 120 + 35, 75 * 120 + 85].map(|at| picture.pixels[at]);
    assert!(is_red(upper_left) && is_red(lower_right) && upper_left[0] > lower_right[0] + 30);
}

#[test]
fn views_are_turned_and_never_mirrored() {
    let sandbox = sandbox();
    let take = |options| Picture::take(&sandbox, &format!("pair --size 64 {options}"));
    for (options, expected) in [
        ("--view z", [1.0, 0.0]),
        ("--view -z", [-1.0, 0.0]),
        ("--view y", [-1.0, 0.0]),
        ("--view z --rotate 0,0,90", [0.0, 1.0]),
    ] {
        let picture = take(options);
        let (red, blue) = (picture.centre_of(is_red), picture.centre_of(is_blue));
        assert_eq!([0, 1].map(|k| ((red[k] - blue[k]) / 50.0).round()), expected, "{options}");
    }
    assert!(is_red(take("--view x").middle()) && is_blue(take("--view -x").middle()));
    assert!(is_blue(take("--view z --rotate 0,90,0").middle()));
}

#[test]
fn the_longest_axis_lies_along_the_longer_side() {
    let sandbox = Sandbox::new();
    sandbox.write("askew", "2\n\nN 0 0 0\nO 7 -9 11\n");
    for (size, along) in [("90x30", 0), ("30x90", 1)] {
        let picture = Picture::take(&sandbox, &format!("askew --size {size}"));
        let (red, blue) = (picture.centre_of(is_red), picture.centre_of(is_blue));
        assert!((red[along] - blue[along]).abs() > 65.0 && (red[1 - along] - blue[1 - along]).abs() < 1.5);
    }
}

/// The floor of a well faces the viewer as it did before the wall was there, whether or not the mesh is so large that a
/// simpler one casts its shadows.
#[test]
fn hollows_are_darker() {
    let sandbox = Sandbox::new();
    let wall = (0..48).map(|n| format!("N {} {} {}\n", 7.0 * f64::from(n).cos(), 7.0 * f64::from(n).sin(), 4 + n / 5));
    sandbox.write("well", format!("49\n\nC 0 0 0\n{}", wall.collect::<String>()));
    for spacing in [0.5, 0.15] {
        let line = format!("well --view z --size 64 --color white --spacing {spacing}");
        let [open, walled] =
            ["name C", "all"].map(|atoms| Picture::take(&sandbox, &format!("{line} --select '{atoms}'")));
        assert!(open.middle()[0] > 220 && walled.middle()[0] < 140, "{:?} {:?}", open.middle(), walled.middle());
    }
}

#[test]
fn threads_change_no_pixel() {
    let sandbox = sandbox();
    let [one, three] = [1, 3].map(|threads| Picture::take(&sandbox, &format!("pair --size 99x77 --threads {threads}")));
    assert!(one.pixels == three.pixels && one.count(is_red) > 100);
}

#[test]
fn an_empty_surface_leaves_the_background() {
    let picture = Picture::take(&sandbox(), "pair --isovalue 3 --size 5x17 --background 01807f");
    assert_eq!(picture.pixels, [[0x01, 0x80, 0x7f, 0xff]; 85]);
}

#[test]
fn the_camera_stays_put_over_a_run() {
    let sandbox = Sandbox::new();
    sandbox.write("drifts", ["0", "0.5", "1e5"].map(|x| format!("1\n\nO {x} 0 0\n")).concat());
    let (_, notices) = sandbox.succeed("surface drifts --view z --size 200x100 --spacing 0.25 --color red -o s.png");
    let [first, second, gone] = [0, 1, 2].map(|frame| Picture::read(&sandbox, &format!("s_00000{frame}.png")));
    // The atom is 3.58 Å across, and takes 80 pixels.
    assert_close(second.centre_of(is_red)[0] - first.centre_of(is_red)[0], 0.5 * 80.0 / 3.58, 0.03);
    assert!(gone.count(is_red) == 0 && notices.contains("frame 2 leaves the picture"), "{notices}");
}
