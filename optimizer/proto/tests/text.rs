//! The text format: what is accepted, what errors say, and what is printed.

use bytes::Bytes;
use grapline_proto::{
    Rope, pb,
    text::{self, PrintError},
    wire,
};
use proptest::{prelude::*, test_runner::RngSeed};
use prost::Message;

fn parse(message: &'static str, text: &str) -> Vec<u8> {
    text::parse(message, text.as_bytes()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn try_print(message: &'static str, binary: Rope) -> Result<(String, Vec<String>), PrintError> {
    let mut out = Vec::new();
    let losses = text::print(message, binary, &mut out)?;
    Ok((String::from_utf8(out).unwrap(), losses.iter().map(|(loss, times)| format!("{times} x {loss}")).collect()))
}

fn print(message: &'static str, binary: &[u8]) -> (String, Vec<String>) {
    try_print(message, Bytes::copy_from_slice(binary).into()).unwrap()
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_syntax_prints_in_canonical_form() {
    for (given, usual) in [
        ("f: 1f", "f: 1.0"),
        ("f: .5E+1F", "f: 5.0"),
        ("f: - Infinity", "f: -inf"),
        ("f: -nan", "f: -nan"),
        ("f: -0", "f: -0.0"),
        ("f: 1e39", "f: inf"),
        ("i: 010", "i: 8"),
        ("i: -0x8000000000000000", "i: -9223372036854775808"),
        ("i: 0", "i: 0"),
        ("list { b: [t, True, 1, f, False, 0] }", "list { b: true b: true b: true b: false b: false b: false }"),
        ("list < type: 1; type: 777, i: [] >", "list { type: DT_FLOAT type: 777 }"),
        ("list: { i: 1 f: 2 i: 3 }", "list { i: 1 i: 3 f: 2.0 }"),
        ("list { shape [{}, < dim { size: 0 } >] }", "list { shape { } shape { dim { } } }"),
        ("s: 'a\"' # note\r \"b\"", r#"s: "a\"b""#),
        (r#"s: "\x1\xfff\7\a\?\u00e9\ud83d\ude00""#, r#"s: "\001\377f\007\007?\303\251\360\237\230\200""#),
        ("func { name: '' name: 'b' }", r#"func { name: "b" }"#),
    ] {
        assert_eq!(on_one_line(&print("AttrValue", &parse("AttrValue", given)).0), usual, "{given}");
    }
}

#[test]
fn an_error_gives_the_position_and_the_fix() {
    for (text, expected) in [
        ("node {\n  nmae: 'a' }", r#"line 2, column 3: NodeDef has no field "nmae"; did you mean "name"?"#),
        ("node { name: 'é' op 'b' }", r#"line 1, column 21: expected ':' after "op", found '\''"#),
        ("node { name: a }", r#"line 1, column 14: expected a string in quotes, found "a""#),
        ("node { name: “a” }", "line 1, column 14: expected a string in quotes, found '“' (U+201C)"),
        ("node { name: 'a\n' }", "line 1, column 14: this string has no closing quote on its line"),
        ("node { name: 'a\\", "line 1, column 14: the file ends inside this string; is it truncated?"),
        (r"node { name: 'c:\q' }", r"line 1, column 17: this is not a valid escape; write a backslash as \\"),
        (r"node { name: '\377' }", "line 1, column 14: this string is not UTF-8; save the file in that encoding"),
        ("\nnode { name: 'a'", r#"line 2, column 6: this "node" is never closed; is the file truncated?"#),
        ("node { >", "line 1, column 8: expected a field name or '}', found '>'"),
        ("node { } }", "line 1, column 10: expected a field name, found '}'"),
        ("version: 2147483648", r#"line 1, column 10: expected a 32-bit integer, found "2147483648""#),
        ("versions {} versions {}", r#"line 1, column 13: "versions" is given twice in one GraphDef; remove one"#),
        (
            "node { attr { value { i: 0 f: 1",
            r#"line 1, column 28: one AttrValue cannot have both "i" and "f"; remove one"#,
        ),
        (
            "node { attr { value { type: DT_FLAOT",
            r#"line 1, column 29: expected a DataType value, found "DT_FLAOT"; did you mean "DT_FLOAT"?"#,
        ),
    ] {
        assert_eq!(text::parse("GraphDef", text.as_bytes()).unwrap_err().to_string(), expected);
    }
}

#[test]
fn nesting_has_the_same_limit_in_both_directions() {
    let nested = |depth| "args {".repeat(depth) + &"}".repeat(depth);
    let deepest = parse("FullTypeDef", &nested(100));
    assert_eq!(parse("FullTypeDef", &print("FullTypeDef", &deepest).0), deepest);
    for depth in [101, 100_000] {
        let error = text::parse("FullTypeDef", nested(depth).as_bytes()).unwrap_err();
        assert_eq!(error.message, "messages nest deeper than the limit of 100");
    }
    let mut deeper = Rope::default();
    deeper.put_message(2, Bytes::from(deepest).into());
    assert!(matches!(try_print("FullTypeDef", deeper), Err(PrintError::TooDeep)));
}

#[test]
fn repeats_in_binary_print_as_a_parser_would_merge_them() {
    let parts = [
        "func { name: 'lost' }",
        "i: 1",
        "func { name: 'a' attr { key: 'z' value { i: 1 } } attr { key: 'b' value {} } }",
        "func { name: 'b' attr { key: 'z' value { i: 2 } } }",
    ];
    let (text, losses) = print("AttrValue", &parts.map(|part| parse("AttrValue", part)).concat());
    let expected = r#"func { name: "b" attr { key: "b" value { } } attr { key: "z" value { i: 2 } } }"#;
    assert_eq!((on_one_line(&text).as_str(), losses), (expected, vec![]));
}

#[test]
fn an_any_may_be_written_expanded() {
    let url = "type.googleapis.com/tensorflow.AssetFileDef";
    let expanded = format!("any_list {{ value {{ [{url}] {{ filename: 'a.txt' }} }} }}");
    let plain = format!(r"any_list {{ value {{ type_url: '{url}' value: '\022\005a.txt' }} }}");
    assert_eq!(parse("CollectionDef", &expanded), parse("CollectionDef", &plain));
    for (old, new, cause) in [("AssetFileDef", "Other", "is not a type that grapline knows"), ("]", "", "expected ']'")]
    {
        let error = text::parse("CollectionDef", expanded.replace(old, new).as_bytes()).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn what_text_cannot_hold_is_reported() {
    let mut tensor =
        pb::TensorProto { float_val: vec![f32::from_bits(0x7fc0_0001)], ..Default::default() }.encode_to_vec();
    // The shape has an unknown group, the dtype has the wrong wire type, and field 99 comes twice.
    wire::put_delimited(&mut tensor, 2, &[0x4b, 0x08, 1, 0x4c]);
    [1, 99, 99].into_iter().for_each(|number| wire::put_delimited(&mut tensor, number, b"new"));
    let (text, losses) = print("TensorProto", &tensor);
    assert_eq!(text, "tensor_shape {\n}\nfloat_val: nan\n");
    let expected = [
        "1 x the unknown field 1 of TensorProto",
        "2 x the unknown field 99 of TensorProto",
        "1 x the unknown field 9 of TensorShapeProto",
        "1 x the payload of a NaN in TensorProto.float_val",
    ];
    assert_eq!(losses, expected);
}

#[test]
fn a_rope_prints_the_same_wherever_it_is_cut() {
    let long = "x".repeat(20_000);
    let node = format!(
        "node {{ name: '{long}' attr {{ key: 'a' value {{ list {{ i: [300, 1] s: 'b' }} }} }} device: '{long}' }}"
    );
    let whole = Bytes::from(parse("GraphDef", &node));
    for cut in 20_000..20_040 {
        let mut rope = Rope::default();
        [whole.slice(..cut), whole.slice(cut..)].iter().for_each(|piece| rope.share(piece));
        assert_eq!(try_print("GraphDef", rope).unwrap(), print("GraphDef", &whole));
    }
}

#[test]
fn a_float_that_double_rounding_would_change_gets_more_digits() {
    let tensor = pb::TensorProto { float_val: vec![f32::from_bits(0x15ae_43fd)], ..Default::default() }.encode_to_vec();
    assert_eq!(print("TensorProto", &tensor).0, "float_val: 7.03853069e-26\n");
    assert_eq!(parse("TensorProto", "float_val: 7.03853069e-26"), tensor);
}

const SAMPLE: &str = r#"node { name: "a" op: 'B' attr { key: "c" value < list { f: [1e-3, -inf] type: DT_HALF s: "\x41\101\u00e9" } > } }
    debug_info { frames_by_id { key: 7 value { line: 0 } } } # end"#;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn values_survive_bit_for_bit(
        floats: Vec<u32>, doubles: Vec<u64>, int_val: Vec<i32>, int64_val: Vec<i64>, uint64_val: Vec<u64>, content: Vec<u8>,
    ) {
        let tensor = pb::TensorProto {
            float_val: floats.into_iter().map(f32::from_bits).filter(|value| !value.is_nan()).collect(),
            double_val: doubles.into_iter().map(f64::from_bits).filter(|value| !value.is_nan()).collect(),
            tensor_content: content.into(),
            int_val,
            int64_val,
            uint64_val,
            ..Default::default()
        };
        let binary = tensor.encode_to_vec();
        prop_assert_eq!(parse("TensorProto", &print("TensorProto", &binary).0), binary);
    }

    #[test]
    fn zigzag_integers_survive(value: i64) {
        let binary = pb::StructuredValue { kind: Some(pb::structured_value::Kind::Int64Value(value)) }.encode_to_vec();
        let text = format!("int64_value: {value}\n");
        prop_assert_eq!((print("StructuredValue", &binary).0, parse("StructuredValue", &text)), (text, binary));
    }

    #[test]
    fn damaged_text_is_refused_or_gives_a_valid_message(position in 0..SAMPLE.len(), length in 0..4usize, patch in "[ -~\n]{0,3}") {
        let text = [&SAMPLE[..position], &patch, SAMPLE.get(position + length..).unwrap_or("")].concat();
        if let Ok(binary) = text::parse("GraphDef", text.as_bytes()) {
            prop_assert!(pb::GraphDef::decode(&*binary).is_ok());
        }
    }

    #[test]
    fn damaged_binary_is_refused_or_gives_valid_text(position: prop::sample::Index, byte: u8) {
        let mut binary = parse("GraphDef", SAMPLE);
        *position.get_mut(&mut binary) = byte;
        if let Ok((text, _)) = try_print("GraphDef", Bytes::from(binary).into()) {
            prop_assert!(text::parse("GraphDef", text.as_bytes()).is_ok());
        }
    }
}
