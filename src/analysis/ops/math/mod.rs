//! Ops that compute on elements.

mod elementwise;
pub(super) mod number;
mod reduce;
mod select;
mod sequence;

use super::prelude::*;

pub fn kernel(op: &str) -> Option<Kernel> {
    [elementwise::kernel, reduce::kernel, select::kernel, sequence::kernel].iter().find_map(|part| part(op))
}
