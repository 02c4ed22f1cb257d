//! The kinds of compression that are undone while a file is read.

use std::fmt;
use std::io::Read;

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Bzip2,
}

impl Compression {
    /// How many of a file's first bytes tell.
    pub const MAGIC_BYTES: u64 = 10;

    pub fn recognise(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // A title may start with these letters, so the mark of a block or of the end must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', mark @ ..] => {
                [b"1AY&SY", b"\x17rE8P\x90"].iter().any(|known| mark.starts_with(*known)).then_some(Self::Bzip2)
            }
            _ => None,
        }
    }

    /// Reads on past the first stream, since `cat` and parallel compressors write several.
    pub fn unpack(self, packed: impl Read + Send + 'static) -> Box<dyn Read + Send> {
        match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(packed)),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(packed)),
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
        })
    }
}
