//! Numbers in a device's registers, whose sign, width and order are not on the wire.

use super::Error;

#[derive(Debug, Clone, Copy)]
pub struct Layout {
    kind: Kind,
    /// In bytes.
    pub width: usize,
    swaps_words: bool,
    swaps_bytes: bool,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Unsigned,
    Signed,
    Float,
}

impl Layout {
    pub fn new(format: &str, order: &str) -> Result<Self, Error> {
        let (kind, bits) = match format.split_at_checked(1) {
            Some(("u", bits @ ("8" | "16" | "32" | "64"))) => (Kind::Unsigned, bits),
            Some(("i", bits @ ("8" | "16" | "32" | "64"))) => (Kind::Signed, bits),
            Some(("f", bits @ ("32" | "64"))) => (Kind::Float, bits),
            _ => {
                let formats = "u8, u16, u32 or u64, the same with i, f32 or f64";
                return Err(Error::new(format!("`{format}` is no format: use {formats}")));
            }
        };
        let (swaps_words, swaps_bytes) = match order {
            "big" => (false, false),
            "little" => (true, true),
            "swap_words" => (true, false),
            "swap_bytes" => (false, true),
            _ => {
                let orders = "big, little, swap_words or swap_bytes";
                return Err(Error::new(format!("`{order}` is no order: use {orders}")));
            }
        };
        let width = bits.parse::<usize>().map_err(Error::new)? / 8;
        Ok(Self { kind, width, swaps_words, swaps_bytes })
    }

    pub fn read(self, mut bytes: Vec<u8>) -> Result<f64, Error> {
        if bytes.len() != self.width {
            return Err(Error::new("the device's answer has the wrong length"));
        }
        self.reorder(&mut bytes);
        let bits = bytes.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        let unused = 64 - 8 * self.width;
        Ok(match (self.kind, self.width) {
            (Kind::Unsigned, _) => bits as f64,
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
            // By way of its digits, so that 21.3 does not become 21.299999237060547.
            (Kind::Float, 4) => {
                f32::from_bits(bits as u32).to_string().parse().map_err(Error::new)?
            }
            (Kind::Float, _) => f64::from_bits(bits),
        })
    }

    /// Encodes a number. A whole format takes the nearest whole number, and one that does not fit
    /// is an error.
    pub fn write(self, number: f64) -> Result<Vec<u8>, Error> {
        let (whole, count) = (number.round() as i128, 1i128 << (8 * self.width));
        let (bits, fits) = match (self.kind, self.width) {
            (Kind::Unsigned, _) => (whole as u64, (0..count).contains(&whole)),
            (Kind::Signed, _) => (whole as u64, (-count / 2..count / 2).contains(&whole)),
            (Kind::Float, 4) => ((number as f32).to_bits().into(), (number as f32).is_finite()),
            (Kind::Float, _) => (number.to_bits(), true),
        };
        if !fits {
            return Err(Error::new(format!("{number} does not fit the register's format")));
        }
        let mut bytes = bits.to_be_bytes()[8 - self.width..].to_vec();
        self.reorder(&mut bytes);
        Ok(bytes)
    }

    fn reorder(self, bytes: &mut [u8]) {
        if self.swaps_words {
            bytes.reverse();
        }
        if self.swaps_words != self.swaps_bytes {
            bytes.chunks_mut(2).for_each(<[u8]>::reverse);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Layout;

    #[test]
    fn numbers_read_and_write_in_every_order() {
        for (format, order, bytes, number) in [
            ("i8", "little", &[0xfe][..], -2.0),
            ("i16", "big", &[0xff, 0xdd], -35.0),
            ("u16", "little", &[0x64, 0x02], 612.0),
            ("u32", "big", &[1, 2, 3, 4], 16_909_060.0),
            ("u32", "little", &[4, 3, 2, 1], 16_909_060.0),
            ("u32", "swap_words", &[3, 4, 1, 2], 16_909_060.0),
            ("u32", "swap_bytes", &[2, 1, 4, 3], 16_909_060.0),
            ("i64", "big", &[0xff; 8], -1.0),
            ("f32", "big", &[0x41, 0xaa, 0x66, 0x66], 21.3),
        ] {
            let layout = Layout::new(format, order).unwrap();
            assert_eq!(layout.read(bytes.to_vec()), Ok(number), "{format} {order}");
            assert_eq!(layout.write(number).unwrap(), bytes, "{format} {order}");
        }
    }

    #[test]
    fn a_number_that_does_not_fit_is_refused() {
        for (format, number) in [("u16", -1.0), ("u16", 65_535.5), ("i8", 128.0), ("f32", 1e39)] {
            assert!(Layout::new(format, "big").unwrap().write(number).is_err(), "{format}");
        }
    }
}
