//! The checksum in checkpoints and TFRecord files.

/// A CRC32C as TensorFlow stores it, masked so that data holding checksums can be summed again.
pub fn mask(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

pub fn masked(bytes: &[u8]) -> u32 {
    mask(crc32c::crc32c(bytes))
}

/// The masked checksum of `count` zero bytes, without going through them.
pub fn of_zeros(count: u64) -> u32 {
    mask(crc32c::crc32c_combine(!0, !0, count as usize))
}

#[cfg(test)]
mod tests {
    #[test]
    fn matches_tensorflow() {
        assert_eq!(super::masked(b"123456789"), 0xc78a_b0e5);
    }

    #[test]
    fn zeros_need_not_be_read() {
        assert_eq!(super::of_zeros(1000), super::masked(&[0; 1000]));
    }
}
