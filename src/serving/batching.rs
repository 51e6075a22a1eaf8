//! The file that `--batching_parameters_file` names.

use super::ConfigFile;
use crate::format::wire::{self, Encoding};

const DEFAULT_MAX_SIZE: i64 = 1000;

#[derive(Debug)]
pub struct Batching {
    pub file: ConfigFile,
    pub max_size: i64,
    /// Batches are padded to the first of these that is large enough; empty for no padding.
    pub allowed_sizes: Vec<i64>,
    pub pads_lengths: bool,
}

impl Batching {
    pub fn parse(name: String, text: Vec<u8>) -> Self {
        let file = ConfigFile::parse(name, text, "tensorflow.serving.BatchingParameters");
        let message = file.message.as_deref().unwrap_or_default();
        let max_size = wire::payload(message, 1).map(|wrapper| wire::varint(wrapper, 1).unwrap_or(0) as i64);
        Self {
            max_size: max_size.unwrap_or(DEFAULT_MAX_SIZE),
            allowed_sizes: wire::numbers(message, 6, Encoding::Varint).map(|bits| bits as i64).collect(),
            pads_lengths: wire::varint(message, 7).is_some_and(|bits| bits != 0),
            file,
        }
    }

    /// Sizes that the graph will be run at: all of them where they are listed, and else a few.
    pub fn sizes(&self) -> Vec<i64> {
        let mut sizes = match self.allowed_sizes.is_empty() {
            true => vec![1, 2, 3, self.max_size],
            false => self.allowed_sizes.clone(),
        };
        sizes.retain(|size| (1..=self.max_size).contains(size));
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }
}
