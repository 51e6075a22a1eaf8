//! Bytes: where an export's files come from and how each is encoded.

pub mod checkpoint;
pub mod crc;
pub mod mlir;
pub mod model_file;
pub mod proto;
pub mod side_files;
pub mod sniff;
pub mod source;
#[cfg(test)]
pub mod testing;
pub mod text_proto;
pub mod tfrecord;
mod window;
pub mod wire;
