//! The shapes of XLA's operations, which TensorFlow's `Xla*` ops and StableHLO share.
//! `None` where the arguments do not fit together.

use crate::analysis::Dim;
use crate::model::MAX_RANK;

/// Axes or sizes, which an attribute or an operand gives.
pub type Numbers<'a> = &'a [Dim];

fn position(axis: Dim) -> Option<usize> {
    axis.known()?.try_into().ok()
}

pub fn at(dims: &[Dim], axis: Dim) -> Option<Dim> {
    dims.get(position(axis)?).copied()
}

pub fn picked(dims: &[Dim], axes: Numbers) -> Option<Vec<Dim>> {
    axes.iter().map(|&axis| at(dims, axis)).collect()
}

pub fn without(dims: &[Dim], axes: &[Numbers]) -> Vec<Dim> {
    let is_kept = |axis: i64| !axes.iter().any(|axes| axes.contains(&axis.into()));
    (0..).zip(dims).filter(|&(axis, _)| is_kept(axis)).map(|(_, &dim)| dim).collect()
}

/// One side of a product.
pub struct Factor<'a> {
    pub dims: &'a [Dim],
    pub batch: Numbers<'a>,
    pub contracted: Numbers<'a>,
}

pub fn dot(left: &Factor, right: &Factor) -> Option<Vec<Dim>> {
    let free = |side: &Factor| without(side.dims, &[side.batch, side.contracted]);
    Some([picked(left.dims, left.batch)?, free(left), free(right)].concat())
}

/// One number for each axis that the window moves along; `padding` has two.
pub struct Window<'a> {
    pub extent: Numbers<'a>,
    pub strides: Numbers<'a>,
    pub padding: Numbers<'a>,
    pub base_dilations: Numbers<'a>,
    pub dilations: Numbers<'a>,
}

impl Window<'_> {
    pub fn slide(&self, dims: &[Dim]) -> Option<Vec<Dim>> {
        let places = |(axis, &size): (usize, &Dim)| {
            // A list of dilations may be left empty.
            let factor = |list: Numbers| if list.is_empty() { Some(Dim::ONE) } else { list.get(axis).copied() };
            let (before, after) = (*self.padding.get(2 * axis)?, *self.padding.get(2 * axis + 1)?);
            let padded = spread(size, factor(self.base_dilations)? - 1) + before + after;
            let reach = spread(*self.extent.get(axis)?, factor(self.dilations)? - 1);
            Some(((padded - reach).floor_div(factor(self.strides)?) + 1).max(0))
        };
        dims.iter().enumerate().map(places).collect()
    }
}

/// The size once `gap` elements are put between neighbours.
fn spread(size: Dim, gap: Dim) -> Dim {
    size + (size - 1).max(0) * gap
}

pub fn pad(dims: &[Dim], low: Numbers, high: Numbers, interior: Numbers) -> Option<Vec<Dim>> {
    let padded =
        |(axis, &size): (usize, &Dim)| Some(spread(size, *interior.get(axis)?) + *low.get(axis)? + *high.get(axis)?);
    dims.iter().enumerate().map(padded).collect()
}

/// Where the input or the output of a convolution keeps what.
pub struct ImageAxes<'a> {
    pub batch: Dim,
    pub features: Dim,
    pub space: Numbers<'a>,
}

pub fn convolution(
    image: &[Dim],
    filters: Dim,
    window: &Window,
    batch_groups: Dim,
    [input, output]: [ImageAxes; 2],
) -> Option<Vec<Dim>> {
    let space = window.slide(&picked(image, input.space)?)?;
    let others = [(output.batch, at(image, input.batch)?.floor_div(batch_groups)), (output.features, filters)];
    let mut dims = vec![Dim::Unknown; image.len()];
    for (axis, size) in output.space.iter().copied().zip(space).chain(others) {
        *dims.get_mut(position(axis)?)? = size;
    }
    Some(dims)
}

/// The sizes of a slice go to the `offsets` axes, and those of the indices to the others.
pub fn gather(indices: &[Dim], index_axis: Dim, slice: &[Dim], offsets: Numbers) -> Option<Vec<Dim>> {
    let (mut outer, mut slice) = (without(indices, &[&[index_axis]]).into_iter(), slice.iter().copied());
    let rank = Some(outer.len() + offsets.len()).filter(|&rank| rank <= MAX_RANK)?;
    (0..rank as i64).map(|axis| if offsets.contains(&axis.into()) { slice.next() } else { outer.next() }).collect()
}
