//! Parts of a partitioned tensor, and the binary keys that they are stored under.

use crate::format::proto::TensorSliceProto;
use crate::format::proto::tensor_slice_proto::extent::HasLengthHack;

/// A slice's range along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub start: i64,
    /// `None` for the whole dimension.
    pub length: Option<i64>,
}

pub fn extents(slice: &TensorSliceProto) -> Vec<Extent> {
    let extents = slice.extent.iter().map(|extent| Extent {
        start: extent.start,
        length: extent.has_length_hack.map(|HasLengthHack::Length(length)| length),
    });
    extents.collect()
}

/// What a restore op asks for when it wants part of a tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SliceSpec {
    /// Of the whole tensor.
    pub shape: Vec<i64>,
    pub extents: Vec<Extent>,
}

impl SliceSpec {
    /// `20000 2 9000,100:-` is the whole shape, then a start and length, or `-`, for each axis.
    pub fn parse(text: &str) -> Option<Self> {
        let (shape, extents) = text.rsplit_once(' ')?;
        let extent = |text: &str| {
            if text == "-" {
                return Some(Extent { start: 0, length: None });
            }
            let (start, length) = text.split_once(',')?;
            Some(Extent { start: start.parse().ok()?, length: Some(length.parse().ok()?) })
        };
        Some(Self {
            shape: shape.split(' ').map(|size| size.parse().ok()).collect::<Option<_>>()?,
            extents: extents.split(':').map(extent).collect::<Option<_>>()?,
        })
    }

    /// How many of the wanted elements lie in a stored slice; `None` is the whole tensor.
    pub fn elements_in(&self, stored: Option<&[Extent]>) -> u64 {
        let range = |extents: &[Extent], axis: usize| match extents.get(axis) {
            Some(&Extent { start, length: Some(length) }) => (start, start.saturating_add(length)),
            _ => (0, self.shape[axis]),
        };
        let shared = (0..self.shape.len()).map(|axis| {
            let (wanted, held) = (range(&self.extents, axis), range(stored.unwrap_or_default(), axis));
            let length = wanted.1.min(held.1).saturating_sub(wanted.0.max(held.0));
            u64::try_from(length).unwrap_or(0)
        });
        shared.fold(1, u64::saturating_mul)
    }
}

pub fn is_key(key: &[u8]) -> bool {
    key.first() == Some(&0)
}

pub fn key(name: &[u8], extents: &[Extent]) -> Vec<u8> {
    let mut key = vec![0];
    for &byte in name {
        key.push(byte);
        if byte == 0 || byte == 0xff {
            key.push(!byte);
        }
    }
    key.extend([0, 1]);
    let rank = extents.len() as u64;
    let unused = rank.leading_zeros() as usize / 8;
    key.push(8 - unused as u8);
    key.extend(&rank.to_be_bytes()[unused..]);
    for extent in extents {
        push_signed(&mut key, extent.start);
        push_signed(&mut key, extent.length.unwrap_or(-1));
    }
    key
}

/// An encoding whose bytes sort as the numbers do: `n` bytes start with `n` one bits.
fn push_signed(key: &mut Vec<u8>, value: i64) {
    let magnitude = if value < 0 { !value } else { value };
    let bytes = (64 - magnitude.leading_zeros() as usize) / 7 + 1;
    let marked = magnitude as u128 | ((1 << bytes) - 1) << (7 * bytes);
    let encoded = if value < 0 { !marked } else { marked };
    key.extend(&encoded.to_be_bytes()[16 - bytes..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_share_the_elements_in_both() {
        let spec = |text| SliceSpec::parse(text).unwrap();
        let wanted = spec("10 2 4,4:-");
        assert_eq!(wanted.elements_in(None), 8);
        assert_eq!(wanted.elements_in(Some(&spec("10 2 0,5:1,1").extents)), 1);
        assert_eq!(wanted.elements_in(Some(&spec("10 2 9,1:-").extents)), 0);
    }

    #[test]
    fn keys_match_tensorflow() {
        let rows = Extent { start: 9000, length: Some(100) };
        let all = Extent { start: 0, length: None };
        assert_eq!(key(b"p", &[rows, all]), b"\x00p\x00\x01\x01\x02\xe0\x23\x28\xc0\x64\x80\x7f");
    }
}
