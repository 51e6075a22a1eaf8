//! An `AttrValue` read in place.

use super::{DType, DeclaredShape, Tensor};
use crate::format::wire::{self, Encoding};

/// A serialised `AttrValue`. Each getter gives `None`, or nothing, for a value of another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attr<'a>(pub &'a [u8]);

impl<'a> Attr<'a> {
    pub fn bytes(self) -> Option<&'a [u8]> {
        wire::payload(self.0, 2)
    }

    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn int(self) -> Option<i64> {
        wire::varint(self.0, 3).map(|bits| bits as i64)
    }

    pub fn float(self) -> Option<f32> {
        floats(self.0).next()
    }

    pub fn flag(self) -> Option<bool> {
        wire::varint(self.0, 5).map(|bits| bits != 0)
    }

    pub fn dtype(self) -> Option<DType> {
        wire::varint(self.0, 6).map(|bits| DType(bits as i32))
    }

    pub fn shape(self) -> Option<DeclaredShape> {
        wire::payload(self.0, 7).map(DeclaredShape::decode)
    }

    pub fn tensor(self) -> Option<Tensor<'a>> {
        wire::payload(self.0, 8).map(Tensor)
    }

    /// The name of the function that a `func` value refers to.
    pub fn function(self) -> Option<&'a str> {
        wire::payload(self.0, 10).map(|function| wire::text(function, 1))
    }

    /// The function names in a `func` or a `list(func)` value.
    pub fn functions(self) -> impl Iterator<Item = &'a str> {
        let listed = wire::payloads(self.list(), 9).map(|function| wire::text(function, 1));
        self.function().into_iter().chain(listed)
    }

    fn list(self) -> &'a [u8] {
        wire::payload(self.0, 1).unwrap_or_default()
    }

    pub fn strings(self) -> impl Iterator<Item = &'a [u8]> {
        wire::payloads(self.list(), 2)
    }

    pub fn ints(self) -> impl Iterator<Item = i64> {
        wire::numbers(self.list(), 3, Encoding::Varint).map(|bits| bits as i64)
    }

    pub fn floats(self) -> impl Iterator<Item = f32> {
        floats(self.list())
    }

    pub fn dtypes(self) -> impl Iterator<Item = DType> {
        wire::numbers(self.list(), 6, Encoding::Varint).map(|bits| DType(bits as i32))
    }

    pub fn shapes(self) -> impl Iterator<Item = DeclaredShape> {
        wire::payloads(self.list(), 7).map(DeclaredShape::decode)
    }
}

fn floats(message: &[u8]) -> impl Iterator<Item = f32> {
    wire::numbers(message, 4, Encoding::Fixed32).map(|bits| f32::from_bits(bits as u32))
}

/// The entries of the attribute map that `message` holds under `number`.
pub(super) fn entries(message: &[u8], number: u32) -> impl Iterator<Item = (&[u8], Attr<'_>)> {
    wire::payloads(message, number).map(|entry| match entry {
        // The usual layout, with a short key first and the value after it.
        [0x0a, length @ 0..0x80, rest @ ..] if usize::from(*length) <= rest.len() => {
            let (key, value) = rest.split_at(usize::from(*length));
            (key, Attr(wire::payload(value, 2).unwrap_or_default()))
        }
        _ => (wire::payload(entry, 1).unwrap_or_default(), Attr(wire::payload(entry, 2).unwrap_or_default())),
    })
}

/// Kernels spend much of their time here, so entries whose lengths fit in a byte are stepped over by hand.
pub(super) fn find<'a>(mut message: &'a [u8], number: u32, name: &str) -> Option<Attr<'a>> {
    let tag = (number << 3 | 2) as u8;
    while let &[first, length @ 2..0x80, 0x0a, key_length, ref rest @ ..] = message
        && first == tag
        && let Some((entry, after)) = rest.split_at_checked(usize::from(length) - 2)
    {
        if usize::from(key_length) == name.len() && entry.iter().zip(name.bytes()).all(|(&a, b)| a == b) {
            return Some(Attr(match entry.get(name.len()..)? {
                [0x12, length, value @ ..] if usize::from(*length) == value.len() => value,
                value => wire::payload(value, 2).unwrap_or_default(),
            }));
        }
        message = after;
    }
    if message.is_empty() {
        return None;
    }
    entries(message, number).find(|(key, _)| *key == name.as_bytes()).map(|(_, value)| value)
}
