//! The checksums of string and variant tensors, which are not those of their bytes in the file.

use std::io;

use crc32c::crc32c_append;

use super::Piece;
use crate::format::window::Window;
use crate::format::{crc, wire};

const MAX_VARINT_BYTES: usize = 10;

/// Sums one piece as TensorFlow does while reading it.
pub struct Records<'a> {
    window: &'a mut Window,
    at: u64,
    end: u64,
    elements: u64,
    big_endian: bool,
    crc: u32,
}

impl<'a> Records<'a> {
    pub fn new(window: &'a mut Window, piece: &Piece, big_endian: bool) -> Self {
        Self { window, at: piece.offset, end: piece.end(), elements: piece.elements, big_endian, crc: 0 }
    }

    /// Every length, a checksum of those, then every string. `None` if they do not add up.
    pub fn strings(mut self) -> io::Result<Option<u32>> {
        let mut total = 0u64;
        for _ in 0..self.elements {
            let Some(length) = self.varint()? else {
                return Ok(None);
            };
            total = total.saturating_add(length);
            self.add_length(length, if length > u32::MAX.into() { 8 } else { 4 });
        }
        Ok((self.checksum_so_far()? && self.add_bytes(total)?).then_some(self.crc))
    }

    /// For each element a length, a message and a checksum. `None` if they do not add up.
    pub fn variants(mut self) -> io::Result<Option<u32>> {
        for _ in 0..self.elements {
            let Some(length) = self.varint()? else {
                return Ok(None);
            };
            self.add_length(length, 8);
            if !(self.add_bytes(length)? && self.checksum_so_far()?) {
                return Ok(None);
            }
        }
        Ok(Some(self.crc))
    }

    fn varint(&mut self) -> io::Result<Option<u64>> {
        let mut bytes = self.window.peek(self.at, MAX_VARINT_BYTES)?;
        let available = bytes.len();
        let value = wire::take_varint(&mut bytes).ok();
        self.at += (available - bytes.len()) as u64;
        Ok(value.filter(|_| self.at <= self.end))
    }

    /// A length is summed as the writer held it in memory, not as it is stored.
    fn add_length(&mut self, length: u64, width: usize) {
        let bytes = &mut length.to_le_bytes()[..width];
        if self.big_endian {
            bytes.reverse();
        }
        self.crc = crc32c_append(self.crc, bytes);
    }

    fn add_bytes(&mut self, count: u64) -> io::Result<bool> {
        if count > self.end - self.at {
            return Ok(false);
        }
        let crc = &mut self.crc;
        let add = |bytes: &[u8]| *crc = crc32c_append(*crc, bytes);
        self.window.stream(self.at, self.at + count, add)?;
        self.at += count;
        Ok(true)
    }

    /// Whether the next four bytes hold the checksum up to here. They join the sum too.
    fn checksum_so_far(&mut self) -> io::Result<bool> {
        let mut expected = crc::mask(self.crc).to_le_bytes();
        if self.big_endian {
            expected.reverse();
        }
        Ok(self.window.peek(self.at, 4)?.starts_with(&expected) && self.add_bytes(4)?)
    }
}
