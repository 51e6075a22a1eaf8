//! Images.

mod boxes;
mod codecs;
mod transforms;

use super::prelude::Kernel;

pub fn kernel(op: &str) -> Option<Kernel> {
    [transforms::kernel, boxes::kernel, codecs::kernel].iter().find_map(|family| family(op))
}
