//! Linear algebra.

mod diagonals;
mod einsum;
mod products;
mod solvers;

use super::prelude::Kernel;

pub fn kernel(op: &str) -> Option<Kernel> {
    [products::kernel, einsum::kernel, diagonals::kernel, solvers::kernel].iter().find_map(|family| family(op))
}
