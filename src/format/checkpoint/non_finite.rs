//! Counts NaN and infinite values in stored floats, without converting them.

use std::ops::AddAssign;

use crate::format::proto::DataType;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NonFinite {
    pub nan: u64,
    pub infinite: u64,
}

impl AddAssign for NonFinite {
    fn add_assign(&mut self, other: Self) {
        self.nan += other.nan;
        self.infinite += other.infinite;
    }
}

/// How a float type writes its special values.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// With every `exponent` bit set, a value is infinite if its fraction is zero and NaN if not.
    Ieee { bytes: usize, exponent: u64 },
    /// A one-byte type without infinities, whose NaN has these bits under the mask.
    OnlyNan { mask: u8, nan: u8 },
}

impl Layout {
    /// `None` if the type has no special values. A complex number counts as its two parts.
    pub fn of(dtype: i32) -> Option<Self> {
        use DataType::*;
        let ieee = |bytes, exponent| Self::Ieee { bytes, exponent };
        let only_nan = |mask, nan| Self::OnlyNan { mask, nan };
        Some(match DataType::try_from(dtype).ok()? {
            DtDouble | DtComplex128 => ieee(8, 0x7ff << 52),
            DtFloat | DtComplex64 => ieee(4, 0xff << 23),
            DtBfloat16 => ieee(2, 0xff << 7),
            DtHalf => ieee(2, 0x1f << 10),
            DtFloat8E5m2 => ieee(1, 0x1f << 2),
            DtFloat8E4m3fn => only_nan(0x7f, 0x7f),
            DtFloat8E4m3fnuz | DtFloat8E4m3b11fnuz | DtFloat8E5m2fnuz => only_nan(0xff, 0x80),
            _ => return None,
        })
    }

    pub fn count(self, data: &[u8], big_endian: bool) -> NonFinite {
        match self {
            Self::OnlyNan { mask, nan } => {
                NonFinite { nan: data.iter().filter(|&&byte| byte & mask == nan).count() as u64, infinite: 0 }
            }
            Self::Ieee { bytes, exponent } if !big_endian && all_finite(data, bytes, exponent) => NonFinite::default(),
            Self::Ieee { bytes, exponent } => match bytes {
                1 => count::<1>(data, exponent, big_endian),
                2 => count::<2>(data, exponent, big_endian),
                4 => count::<4>(data, exponent, big_endian),
                _ => count::<8>(data, exponent, big_endian),
            },
        }
    }
}

/// Adding one to an exponent carries into the sign bit only if it is all ones. That tests several
/// values in one word, with no branch, so the compiler vectorises the loop.
fn all_finite(data: &[u8], bytes: usize, exponent: u64) -> bool {
    let lanes = u64::MAX / (u64::MAX >> (64 - 8 * bytes));
    let exponents = exponent * lanes;
    let ones = lanes << exponent.trailing_zeros();
    let signs = lanes << (8 * bytes - 1);

    let (words, rest) = data.as_chunks();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    let carry = |word: &[u8; 8]| (u64::from_le_bytes(*word) & exponents) + ones;
    words.iter().fold(carry(&last), |all, word| all | carry(word)) & signs == 0
}

fn count<const BYTES: usize>(data: &[u8], exponent: u64, big_endian: bool) -> NonFinite {
    let without_sign = u64::MAX >> (65 - 8 * BYTES);
    let mut found = NonFinite::default();
    for mut value in data.as_chunks::<BYTES>().0.iter().copied() {
        if big_endian {
            value.reverse();
        }
        let mut word = [0; 8];
        word[..BYTES].copy_from_slice(&value);
        let magnitude = u64::from_le_bytes(word) & without_sign;
        found.nan += u64::from(magnitude > exponent);
        found.infinite += u64::from(magnitude == exponent);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(dtype: DataType, data: &[u8], big_endian: bool) -> (u64, u64) {
        let found = Layout::of(dtype as i32).unwrap().count(data, big_endian);
        (found.nan, found.infinite)
    }

    #[test]
    fn one_special_value_is_found_at_any_position() {
        for (special, expected) in [(-f32::NAN, (1, 0)), (f32::INFINITY, (0, 1)), (f32::MIN, (0, 0))] {
            for position in 0..19 {
                let mut values = [f32::MAX; 19];
                values[position] = special;
                let (little, big) = (values.map(f32::to_le_bytes), values.map(f32::to_be_bytes));
                assert_eq!(counts(DataType::DtFloat, little.as_flattened(), false), expected);
                assert_eq!(counts(DataType::DtComplex64, big.as_flattened(), true), expected);
            }
        }
        let doubles = [f64::MAX, f64::NAN, f64::NEG_INFINITY].map(f64::to_le_bytes);
        assert_eq!(counts(DataType::DtDouble, doubles.as_flattened(), false), (1, 1));
    }

    #[test]
    fn each_narrow_type_has_its_share_of_special_values() {
        for (dtype, bytes, expected) in [
            (DataType::DtHalf, 2, (2046, 2)),
            (DataType::DtBfloat16, 2, (254, 2)),
            (DataType::DtFloat8E5m2, 1, (6, 2)),
            (DataType::DtFloat8E4m3fn, 1, (2, 0)),
            (DataType::DtFloat8E5m2fnuz, 1, (1, 0)),
        ] {
            let every_value = (0..1u32 << (8 * bytes)).map(|bits| counts(dtype, &bits.to_le_bytes()[..bytes], false));
            let total = every_value.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
            assert_eq!(total, expected, "{dtype:?}");
        }
    }
}
