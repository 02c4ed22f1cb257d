//! Residue numbers that have outgrown their columns.

/// The ways in which programs go on past the largest decimal number.
#[derive(Clone, Copy, Default)]
enum Scheme {
    #[default]
    Decimal,
    /// `A000` to `ZZZZ`, then `a000` to `zzzz`, in base 36.
    Hybrid36,
    /// `2710` follows `9999`, as VMD writes it.
    Hexadecimal,
    /// `A000` follows `9999`, and `A010` follows `A00F`, as OpenMM writes it.
    ShiftedHexadecimal,
}

/// Reads the residue numbers of one frame in order, since a field's meaning can depend on the one before it.
#[derive(Default)]
pub struct Numbering<'a> {
    width: u32,
    scheme: Scheme,
    field: &'a str,
    number: Option<i64>,
    /// What the decimal numbers have lost by wrapping around to zero.
    wrapped: i64,
}

impl<'a> Numbering<'a> {
    pub fn new(width: u32) -> Self {
        Self { width, ..Self::default() }
    }

    /// The number of the next atom's residue. Asterisks and blanks have none.
    pub fn read(&mut self, field: &'a str) -> Option<i64> {
        let field = field.trim();
        if field != self.field {
            (self.field, self.number) = (field, self.after_change(field));
        }
        self.number
    }

    fn after_change(&mut self, field: &str) -> Option<i64> {
        const SCHEMES: [Scheme; 4] =
            [Scheme::Decimal, Scheme::Hybrid36, Scheme::Hexadecimal, Scheme::ShiftedHexadecimal];
        let limit = 10_i64.pow(self.width);
        let previous = self.number.unwrap_or(0);
        if field == "0" && previous > 0 && (previous + 1) % limit == 0 {
            self.wrapped = previous + 1;
        }
        let read = |scheme| Some((scheme, self.value(scheme, field)?));
        let successor = SCHEMES.into_iter().filter_map(read).find(|&(_, number)| number == previous + 1);
        if let Some((scheme, number)) =
            successor.or_else(|| read(self.scheme).filter(|&(_, number)| number >= previous))
        {
            self.scheme = scheme;
            return Some(number);
        }
        self.wrapped = 0;
        let number;
        (self.scheme, number) = SCHEMES.into_iter().find_map(|scheme| Some((scheme, self.value(scheme, field)?)))?;
        Some(number)
    }

    fn value(&self, scheme: Scheme, field: &str) -> Option<i64> {
        let limit = 10_i64.pow(self.width);
        let in_base = |base| i64::from_str_radix(field, base).ok().filter(|_| field.len() == self.width as usize);
        // The schemes that start with a letter go on from the limit at A000.
        let from_letter = |base: u32| Some(in_base(base)? - 10 * i64::from(base).pow(self.width - 1) + limit);
        let number = match scheme {
            // A PQR field has no width. Held to 32 bits, no sum of them can overflow.
            Scheme::Decimal => return field.parse::<i32>().ok().map(|number| i64::from(number) + self.wrapped),
            Scheme::Hybrid36 if field.starts_with(char::is_lowercase) => {
                from_letter(36)? + 26 * 36_i64.pow(self.width - 1)
            }
            Scheme::Hybrid36 => from_letter(36)?,
            Scheme::Hexadecimal => in_base(16)?,
            Scheme::ShiftedHexadecimal => from_letter(16)?,
        };
        (number >= limit).then_some(number)
    }
}
