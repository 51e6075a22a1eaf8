//! Kernels, by family. Each family's `kernel` gives the function for an op's name.

mod basic;
mod datasets;
mod expect;
mod files;
mod list;
mod lookup;
mod random;
mod sparse;
mod tensor_array;
mod variables;

use super::kernel::Kernel;

const FAMILIES: &[fn(&str) -> Option<Kernel>] = &[
    basic::kernel,
    files::kernel,
    variables::kernel,
    list::kernel,
    tensor_array::kernel,
    lookup::kernel,
    datasets::kernel,
    random::kernel,
    sparse::kernel,
];

pub fn kernel(op: &str) -> Option<Kernel> {
    FAMILIES.iter().find_map(|family| family(op))
}

/// What nearly every kernel needs.
mod prelude {
    pub use crate::analysis::kernel::{Kernel, Op, OrUnknown, Outcome, Stop, fail};
    pub use crate::analysis::{Dim, Elem, Shape, Test, Value};
}
