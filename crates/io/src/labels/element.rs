//! The periodic table.

use std::fmt;

/// A chemical element. It displays as its symbol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Element(u8);

#[rustfmt::skip]
const SYMBOLS: [&str; 118] = [
    "H", "He", "Li", "Be", "B", "C", "N", "O", "F", "Ne", "Na", "Mg", "Al", "Si", "P", "S", "Cl", "Ar", "K", "Ca",
    "Sc", "Ti", "V", "Cr", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "Ga", "Ge", "As", "Se", "Br", "Kr", "Rb", "Sr", "Y",
    "Zr", "Nb", "Mo", "Tc", "Ru", "Rh", "Pd", "Ag", "Cd", "In", "Sn", "Sb", "Te", "I", "Xe", "Cs", "Ba", "La", "Ce",
    "Pr", "Nd", "Pm", "Sm", "Eu", "Gd", "Tb", "Dy", "Ho", "Er", "Tm", "Yb", "Lu", "Hf", "Ta", "W", "Re", "Os", "Ir",
    "Pt", "Au", "Hg", "Tl", "Pb", "Bi", "Po", "At", "Rn", "Fr", "Ra", "Ac", "Th", "Pa", "U", "Np", "Pu", "Am", "Cm",
    "Bk", "Cf", "Es", "Fm", "Md", "No", "Lr", "Rf", "Db", "Sg", "Bh", "Hs", "Mt", "Ds", "Rg", "Cn", "Nh", "Fl", "Mc",
    "Lv", "Ts", "Og",
];

/// Standard atomic weights up to uranium, in g/mol. An element with no stable isotope has NaN, which matches no mass.
#[rustfmt::skip]
const WEIGHTS: [f64; 92] = {
    const NONE: f64 = f64::NAN;
    [
        1.008, 4.0026, 6.94, 9.0122, 10.81, 12.011, 14.007, 15.999, 18.998, 20.180, 22.990, 24.305, 26.982, 28.085,
        30.974, 32.06, 35.45, 39.948, 39.098, 40.078, 44.956, 47.867, 50.942, 51.996, 54.938, 55.845, 58.933, 58.693,
        63.546, 65.38, 69.723, 72.630, 74.922, 78.971, 79.904, 83.798, 85.468, 87.62, 88.906, 91.224, 92.906, 95.95,
        NONE, 101.07, 102.91, 106.42, 107.87, 112.41, 114.82, 118.71, 121.76, 127.60, 126.90, 131.29, 132.91, 137.33,
        138.91, 140.12, 140.91, 144.24, NONE, 150.36, 151.96, 157.25, 158.93, 162.50, 164.93, 167.26, 168.93, 173.05,
        174.97, 178.49, 180.95, 183.84, 186.21, 190.23, 192.22, 195.08, 196.97, 200.59, 204.38, 207.2, 208.98, NONE,
        NONE, NONE, NONE, NONE, NONE, 232.04, 231.04, 238.03,
    ]
};

/// Where a word of one or two letters lies in [`ATOMIC_NUMBERS`]. Any other word lies at zero.
const fn slot(symbol: &str) -> usize {
    match *symbol.as_bytes() {
        [a] if a.is_ascii_alphabetic() => a as usize % 32,
        [a, b] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => a as usize % 32 + b as usize % 32 * 32,
        _ => 0,
    }
}

static ATOMIC_NUMBERS: [u8; 32 * 32] = {
    let mut numbers = [0; 32 * 32];
    numbers[slot("D")] = 1;
    let mut index = 0;
    while index < SYMBOLS.len() {
        numbers[slot(SYMBOLS[index])] = index as u8 + 1;
        index += 1;
    }
    numbers
};

impl Element {
    /// Hydrogen, with its isotopes.
    pub const HYDROGEN: Self = Self(1);
    pub(crate) const CARBON: Self = Self(6);
    pub(crate) const OXYGEN: Self = Self(8);

    /// The element with this symbol, in any letter case. `D`, for deuterium, is hydrogen.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Self::from_atomic_number(ATOMIC_NUMBERS[slot(symbol)])
    }

    /// The element with this atomic number, from 1 to 118.
    pub fn from_atomic_number(number: u8) -> Option<Self> {
        (1..=SYMBOLS.len()).contains(&number.into()).then_some(Self(number))
    }

    /// The symbol, such as `Cl`.
    pub fn symbol(self) -> &'static str {
        SYMBOLS[usize::from(self.0) - 1]
    }

    /// The atomic number.
    pub fn atomic_number(self) -> u8 {
        self.0
    }

    /// The standard atomic weight, or NaN if there is none.
    pub(crate) fn weight(self) -> f64 {
        WEIGHTS.get(usize::from(self.0) - 1).copied().unwrap_or(f64::NAN)
    }

    /// The elements that may have a standard atomic weight.
    pub(crate) fn natural() -> impl Iterator<Item = Self> {
        (1..=WEIGHTS.len() as u8).map(Self)
    }

    /// Whether a lone atom of this element is, in a simulation, an ion: so it is for metals and halogens.
    pub(crate) fn forms_ions(self) -> bool {
        !matches!(self.0, 1 | 2 | 5..=8 | 10 | 14..=16 | 18 | 32..=34 | 36 | 52 | 54 | 86)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.symbol())
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
