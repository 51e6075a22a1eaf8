//! The checksum in checkpoints and TFRecord files.

/// A CRC32C as TensorFlow stores it, masked so that data holding checksums can be summed again.
pub fn mask(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

pub fn masked(bytes: &[u8]) -> u32 {
    mask(crc32c::crc32c(bytes))
}

#[cfg(test)]
mod tests {
    #[test]
    fn matches_tensorflow() {
        assert_eq!(super::masked(b"123456789"), 0xc78a_b0e5);
    }
}
