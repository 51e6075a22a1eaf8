use prost::Message;

use super::*;
use crate::format::proto::{AssetFileDef, CollectionDef, DataType, TensorProto, collection_def};

fn tensor(text: &str, unknown: Unknown) -> Result<TensorProto, String> {
    let wire = to_wire(text.as_bytes(), "tensorflow.TensorProto", unknown);
    Ok(TensorProto::decode(&*wire.map_err(|error| error.to_string())?).unwrap())
}

#[test]
fn reads_every_way_to_write_a_value() {
    let tensor = tensor(
        r#"dtype: DT_HALF; # a comment
           tensor_shape: < dim [{size: -1}, {size: 0x10}] >,
           float_val: [1, -2.5e-1, 3f, -inf] int64_val: 010 int64_val: -9223372036854775808
           bool_val: [True, f, 1] uint64_val: [] string_val: 'a"' "\n\101\x42\u00e9\ud83d\ude00""#,
        Unknown::Refuse,
    )
    .unwrap();
    assert_eq!(tensor.dtype(), DataType::DtHalf);
    let dims = &tensor.tensor_shape.as_ref().unwrap().dim;
    assert_eq!([dims[0].size, dims[1].size], [-1, 16]);
    assert_eq!(tensor.float_val, [1.0, -0.25, 3.0, f32::NEG_INFINITY]);
    assert_eq!(tensor.int64_val, [8, i64::MIN]);
    assert_eq!(tensor.bool_val, [true, false, true]);
    assert_eq!(tensor.string_val, ["a\"\nABé😀"]);
}

#[test]
fn unknown_fields_are_skipped_or_refused() {
    let text = "later { a: [1, -2] b: '}' [x.y] { c <> } }\nint_val: 7";
    assert_eq!(tensor(text, Unknown::Skip).unwrap().int_val, [7]);
    let refusal = tensor(text, Unknown::Refuse).unwrap_err();
    assert!(refusal.starts_with("line 1, column 1: TensorProto has no field named `later`"));
}

#[test]
fn errors_say_where() {
    for (text, expected) in [
        ("int_val: 1\n  int_val: 2147483648", "line 2, column 12: `2147483648` is not a valid value for int_val"),
        ("tensor_shape {", "line 1, column 15: expected `}`, found the end of the file"),
        ("string_val: \"a\nb\"", "line 1, column 13: this string is never closed"),
        ("string_val: 'é\\q'", "line 1, column 15: this escape is not valid"),
        ("dtype: 1 dtype: 2", "line 1, column 10: dtype is given twice"),
        ("dtype 1", "line 1, column 7: expected `:`, found `1`"),
        ("}", "line 1, column 1: expected a field name, found `}`"),
    ] {
        assert_eq!(tensor(text, Unknown::Skip).unwrap_err(), expected);
    }
}

#[test]
fn nesting_is_bounded() {
    let error = tensor(&"a {".repeat(100_000), Unknown::Skip).unwrap_err();
    assert!(error.ends_with("nested more than 100 deep"), "{error}");
}

#[test]
fn any_may_be_expanded() {
    let text = b"any_list { value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: 'v' } } }";
    let wire = to_wire(text, "tensorflow.CollectionDef", Unknown::Refuse).unwrap();
    let Some(collection_def::Kind::AnyList(list)) = CollectionDef::decode(&*wire).unwrap().kind else {
        panic!("not an any_list");
    };
    let any = &list.value[0];
    assert_eq!(any.type_url, "type.googleapis.com/tensorflow.AssetFileDef");
    assert_eq!(AssetFileDef::decode(&*any.value).unwrap().filename, "v");
}
