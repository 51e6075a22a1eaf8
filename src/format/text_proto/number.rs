//! Numbers and booleans, from their text to their wire form.

use prost_types::field_descriptor_proto::Type;

use crate::format::wire::Field;

/// `None` if `word`, after its sign, is not a value of that type.
pub fn parse(kind: Type, negative: bool, word: &str) -> Option<Field<'static>> {
    let int32 = || i32::try_from(integer(negative, word)?).ok();
    let int64 = || i64::try_from(integer(negative, word)?).ok();
    let uint32 = || u32::try_from(integer(negative, word)?).ok();
    let uint64 = || u64::try_from(integer(negative, word)?).ok();
    let zigzag = |value: i64| ((value << 1) ^ (value >> 63)) as u64;
    Some(match kind {
        Type::Float => Field::Fixed32((float(negative, word)? as f32).to_bits()),
        Type::Double => Field::Fixed64(float(negative, word)?.to_bits()),
        Type::Int32 | Type::Enum => Field::Varint(int32()? as u64),
        Type::Int64 => Field::Varint(int64()? as u64),
        Type::Uint32 => Field::Varint(uint32()?.into()),
        Type::Uint64 => Field::Varint(uint64()?),
        Type::Sint32 => Field::Varint(zigzag(int32()?.into())),
        Type::Sint64 => Field::Varint(zigzag(int64()?)),
        Type::Fixed32 => Field::Fixed32(uint32()?),
        Type::Fixed64 => Field::Fixed64(uint64()?),
        Type::Sfixed32 => Field::Fixed32(int32()? as u32),
        Type::Sfixed64 => Field::Fixed64(int64()? as u64),
        Type::Bool => match (negative, word) {
            (false, "true" | "True" | "t" | "1") => Field::Varint(1),
            (false, "false" | "False" | "f" | "0") => Field::Varint(0),
            _ => return None,
        },
        Type::String | Type::Bytes | Type::Message | Type::Group => return None,
    })
}

fn integer(negative: bool, word: &str) -> Option<i128> {
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', _, ..] => (&word[1..], 8),
        _ => (word, 10),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Some(if negative { -magnitude } else { magnitude })
}

fn float(negative: bool, word: &str) -> Option<f64> {
    let without_suffix = || word.strip_suffix(['f', 'F'])?.parse().ok();
    let magnitude: f64 = word.parse().ok().or_else(without_suffix)?;
    Some(if negative { -magnitude } else { magnitude })
}
