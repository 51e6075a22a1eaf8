//! The layers of neural networks.

mod convolution;
mod layers;
mod pooling;
pub mod quantize;
mod recurrent;

use super::prelude::Kernel;

pub fn kernel(op: &str) -> Option<Kernel> {
    [convolution::kernel, layers::kernel, pooling::kernel, quantize::kernel, recurrent::kernel]
        .iter()
        .find_map(|family| family(op))
}
