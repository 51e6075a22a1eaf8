//! Ops that read, make or rearrange shapes, and move elements without computing on them.

pub(super) mod gather;
mod join;
mod make;
mod pad;
mod reorder;
mod reshape;
pub(super) mod scatter;
pub(super) mod slice;

use super::prelude::*;

pub fn kernel(op: &str) -> Option<Kernel> {
    [
        gather::kernel,
        join::kernel,
        make::kernel,
        pad::kernel,
        scatter::kernel,
        reorder::kernel,
        reshape::kernel,
        slice::kernel,
    ]
    .iter()
    .find_map(|part| part(op))
}
