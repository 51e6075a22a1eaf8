//! Sparse tensors.

use super::expect;
use super::prelude::*;

pub fn kernel(op: &str) -> Option<Kernel> {
    Some(match op {
        "SparseToDense" => |op| op.emit(expect::spelled_shape(op, 1)?),
        _ => return None,
    })
}
