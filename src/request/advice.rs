//! How to turn the shape that was sent into the one that a signature declares.

use super::review::Form;
use crate::analysis::Shape;
use crate::model::DeclaredShape;

/// `sent` does not fit `declared`, which messages write as `wanted`.
pub fn reshape(form: Form, sent: &[i64], declared: &DeclaredShape, wanted: &Shape) -> String {
    let fitting =
        |dims: Vec<i64>| Some(dims).filter(|dims| declared.is_compatible_with(&DeclaredShape(Some(dims.clone()))));
    let without = |axis: usize| (sent.get(axis) == Some(&1)).then(|| [&sent[..axis], &sent[axis + 1..]].concat());
    let send = |dims: Vec<i64>, how: &str| format!("send shape {}: {how}", bracketed(&dims));

    if form == Form::Rows && declared.dims() == Some(&[]) {
        return "use \"inputs\" in place of \"instances\", which cannot carry a scalar".into();
    }
    if form == Form::Examples {
        return "export the signature with a string input of shape (None,), which is what Classify and Regress feed"
            .into();
    }
    let batched = fitting([&[1], sent].concat()).map(|dims| match form {
        Form::Rows => send(dims, "each item of \"instances\" is one row, so put the whole row in a list of its own"),
        Form::Columns => send(dims, "wrap it in one more list, since \"inputs\" does not add the batch dimension"),
        _ => send(dims, "add the batch dimension, as x[None] does; only REST's \"instances\" adds it for you"),
    });
    let unbatched = || match form {
        Form::Rows => fitting(without(1).or_else(|| without(0))?)
            .map(|dims| send(dims, "remove one level of brackets, since \"instances\" is itself the batch dimension")),
        _ => None,
    };
    let widened =
        || fitting([sent, &[1]].concat()).map(|dims| send(dims, "add a last axis of 1, as x[..., None] does"));
    let both =
        || fitting([&[1], sent, &[1]].concat()).map(|dims| send(dims, "add the batch dimension and a last axis"));
    let squeezed =
        || (0..sent.len()).find_map(|axis| fitting(without(axis)?)).map(|dims| send(dims, "drop an axis of 1"));
    let transposed = || match *sent {
        [rows, columns] => fitting(vec![columns, rows]).map(|dims| send(dims, "transpose it")),
        [batch, first, ref middle @ .., last] => fitting([&[batch], middle, &[last, first]].concat())
            .map(|dims| send(dims, "put the channels last"))
            .or_else(|| Some(send(fitting([&[batch, last, first], middle].concat())?, "put the channels first"))),
        _ => None,
    };
    // A list of scalars for a (batch, 1) input is a batch of several, not one wide row.
    let is_column = sent.len() == 1 && declared.dims().and_then(<[i64]>::last) == Some(&1);
    (is_column.then(widened).flatten().or(batched))
        .or_else(unbatched)
        .or_else(widened)
        .or_else(both)
        .or_else(squeezed)
        .or_else(transposed)
        .unwrap_or_else(|| format!("send shape {wanted}; `smlint example` prints a request that fits"))
}

/// `[1, 512]`.
pub fn bracketed(dims: &[i64]) -> String {
    let sizes: Vec<_> = dims.iter().map(|&size| if size < 0 { "?".into() } else { size.to_string() }).collect();
    format!("[{}]", sizes.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_slips_get_their_repair() {
        let cases: [(Form, &[i64], &[i64], &str); 6] = [
            (Form::Tensors, &[512], &[-1, 512], "send shape [1, 512]: add the batch"),
            (Form::Rows, &[1, 3, 4], &[-1, 4], "send shape [3, 4]: remove one level"),
            (Form::Rows, &[3], &[-1, 1], "send shape [3, 1]: add a last axis"),
            (Form::Tensors, &[2, 3, 8, 8], &[-1, 8, 8, 3], "send shape [2, 8, 8, 3]: put the channels last"),
            (Form::Rows, &[1], &[], "use \"inputs\""),
            (Form::Columns, &[2, 5], &[-1, 4], "send shape (?, 4);"),
        ];
        for (form, sent, declared, advice) in cases {
            let declared = DeclaredShape(Some(declared.to_vec()));
            let given = reshape(form, sent, &declared, &(&declared).into());
            assert!(given.starts_with(advice), "{given}");
        }
    }
}
