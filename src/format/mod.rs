//! Bytes: where an export's files come from and how each is encoded.

pub mod proto;
pub mod wire;
