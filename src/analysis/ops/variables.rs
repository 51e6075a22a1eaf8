//! Whole-variable reads and writes, and dataset iterators.

use super::prelude::*;
use crate::analysis::Content;

pub fn kernel(op: &str) -> Option<Kernel> {
    Some(match op {
        "ReadVariableOp" => |op| op.emit(op.read(0)),
        "AssignVariableOp" => assign_resource,
        "Assign" => assign_reference,
        "AssignAddVariableOp" | "AssignSubVariableOp" | "AssignAdd" | "AssignSub" => accumulate,
        "CountUpTo" | "ResourceCountUpTo" => |op| op.emit(op.update(0)),
        "VarIsInitializedOp" | "IsVariableInitialized" => is_initialized,
        "VariableShape" => |op| op.emit(Value::vector(op.read(0).shape.dims().or_unknown()?)),
        "MakeIterator" => start_iterator::<1>,
        "DeserializeIterator" => start_iterator::<0>,
        "IteratorGetNext" | "IteratorGetNextSync" => next_element,
        _ => return None,
    })
}

/// The value to store. What the checkpoint does not say of its shape is taken as declared.
fn assigned_value(op: &Op) -> Value {
    let mut value = op.input(1).clone();
    if let (Content::Restored(_), Some((_, declared))) = (&value.content, op.declaration(0)) {
        value.shape = value.shape.refined_by(&declared);
    }
    value
}

/// The first assignment takes any shape, whatever the handle declares.
fn assign_resource(op: &Op) -> Outcome {
    let value = assigned_value(op);
    if op.flag("validate_shape") && op.is_set(0) == Some(true) {
        let old = op.read(0).shape;
        op.same_shape(&old, &value.shape, || {
            format!(
                "Trying to assign to variable with tensor with wrong shape. Expected {} got {}",
                old.bracketed(),
                value.shape.bracketed()
            )
        })?;
    }
    op.write(0, value);
    Ok(())
}

fn assign_reference(op: &Op) -> Outcome {
    let mut value = assigned_value(op);
    if op.flag("validate_shape") {
        let declared = op.declaration(0).map(|(_, shape)| shape).unwrap_or_default();
        let old = if op.is_set(0) == Some(true) { op.read(0).shape } else { declared };
        let checked = op.same_shape(&old, &value.shape, || {
            format!(
                "Assign requires shapes of both tensors to match. lhs shape= {} rhs shape= {}",
                old.bracketed(),
                value.shape.bracketed()
            )
        });
        match checked {
            Ok(shape) => value.shape = shape,
            Err(stop) => {
                // The mismatch is the fault; the variable should not be reported as unset too.
                op.write(0, value.reshaped(old));
                return Err(stop);
            }
        }
    }
    op.write(0, value);
    op.emit(op.input(0).clone())
}

fn accumulate(op: &Op) -> Outcome {
    let shape = op.update(0).shape;
    op.same_shape(&shape, op.shape(1), || match op.node.op().ends_with("VariableOp") {
        true => format!(
            "Cannot update variable with shape {} using a Tensor with shape {}, shapes must be equal",
            shape.bracketed(),
            op.shape(1).bracketed()
        ),
        false => "Parameters and update must be the same size".into(),
    })?;
    op.emit(op.input(0).clone())
}

/// An unset variable may be set by the same run at any moment, so only "yes" is certain.
fn is_initialized(op: &Op) -> Outcome {
    op.emit(Value::scalar(op.is_set(0).filter(|&is_set| is_set)))
}

fn start_iterator<const HANDLE: usize>(op: &Op) -> Outcome {
    op.write(HANDLE, Shape::scalar().into());
    Ok(())
}

fn next_element(op: &Op) -> Outcome {
    op.read(0);
    op.attr("output_shapes")?.shapes().try_for_each(|shape| op.emit(&shape))
}
