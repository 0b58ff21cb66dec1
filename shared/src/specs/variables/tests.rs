use super::*;
use crate::formats::document;

fn pairs(pairs: &[(&str, &str)]) -> Result<Given, VariableError> {
    Given::from_pairs(&pairs.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect::<Vec<_>>())
}

fn yaml(text: &str) -> Result<Given, DocumentError> {
    Given::from_mapping(&document::parse(text.as_bytes())?)
}

fn file(label: &str, text: &str) -> Layer {
    Layer::File(VariableFile::parse(label, text.as_bytes()).unwrap())
}

/// The HCL written for a lone variable named `v`.
fn written(given: Given, strings: &[&str]) -> String {
    let merged =
        merge(&[Layer::Given(given)], &strings.iter().map(|name| (name.to_string(), Some(Type::String))).collect());
    merged.split_once("v = ").unwrap().1.trim_end().to_owned()
}

fn of_text(text: &str) -> String {
    written(pairs(&[("v", text)]).unwrap(), &[])
}

#[test]
fn keywords_exact_numbers_and_constants_are_typed() {
    let same = ["0", "42", "-8", "0.25", "true", "null", "\"9\"", "[]", "{}", "(2 * 3)", "[for n in [1] : n + 1]"];
    for text in same.into_iter().chain(["98765432109876543210987", "[1.10, -2, 98765432109876543210987]"]) {
        assert_eq!(of_text(text), text);
    }
    assert_eq!(of_text("[\"x\",\n \"$${y}\"]\n"), r#"["x", "$${y}"]"#);
    assert_eq!(of_text(r#"{for_each=1,"b":{c=null}}"#), r#"{ "for_each" = 1, "b" = { "c" = null } }"#);
}

#[test]
fn everything_else_is_text() {
    let words = ["", " 4", "eu-west-2", "two words", "True", "172.16.0.0/12", "k=v", "lower(1)", "[x,y]", "[1] # z"];
    let numbers = ["2.50", "0042", "4e2", "3-1", "2031-05-09", "-0", "1.", ".5", "+1", "7#", "(020) 7946"];
    for text in words.into_iter().chain(numbers).chain(["[max(1)]", "{a=b}", "[1"]) {
        assert_eq!(of_text(text), format!("\"{text}\""));
    }
    assert_eq!(of_text("${USER} %{if} 5% $"), r#""$${USER} %%{if} 5% $""#);
    assert_eq!(of_text("corp\\Ops \"é\"\r\n\t\u{1}"), r#""corp\\Ops \"é\"\r\n\t\u0001""#);
    assert_eq!(of_text("\"${x}\""), r#""\"$${x}\"""#);
}

#[test]
fn text_for_a_declared_string_is_always_literal() {
    for (text, expected) in [("null", r#""null""#), ("12", r#""12""#), (r#"{"a":1}"#, r#""{\"a\":1}""#)] {
        assert_eq!(written(pairs(&[("v", text)]).unwrap(), &["v"]), expected);
    }
}

#[test]
fn yaml_collections_keep_their_structure_and_their_text() {
    let given = yaml("v: {ids: [000123, 1.20, no, 7, '7', true, ~, '[1]'], '${k}': {}}").unwrap();
    let expected = r#"{ "ids" = ["000123", "1.20", "no", 7, "7", true, null, "[1]"], "$${k}" = {} }"#;
    assert_eq!(written(given, &[]), expected);
}

#[test]
fn each_name_is_written_once_by_its_highest_layer() {
    let layers = [
        file("base.tfvars", "a = 1\nb = <<X\nold\nX\n# kept\nc = [\n  1,\n] # why\nd = 1\n"),
        Layer::Given(yaml("b: 2\nc: 2\nlonger: 2").unwrap()),
        file("site.json", r#"{"//": "note", "c": 3.0, "d": "3", "e": "${e}"}"#),
        Layer::Given(pairs(&[("d", "4")]).unwrap()),
    ];
    let expected = "# Sourced from base.tfvars.\na = 1\n# kept\n # why\n\n\
                    # Sourced from site.json.\nc = 3.0\ne = \"$${e}\"\n\n\
                    # Sourced from parameters.\nb      = 2\nd      = 4\nlonger = 2\n";
    assert_eq!(merge(&layers, &Types::new()), expected);
    assert_eq!(merge(&[Layer::Given(Given::default())], &Types::new()), "");
}

#[test]
fn names_are_checked() {
    assert_eq!(parse_assignment("Query=a=b"), Ok(("Query".into(), "a=b".into())));
    assert_eq!(parse_assignment("swordfish"), Err(VariableError::NoEquals));
    for name in ["", "two words", "9lives", "a.b"] {
        assert_eq!(parse_assignment(&format!("{name}=1")), Err(VariableError::BadName(name.into())));
    }
    assert_eq!(pairs(&[("a", "1"), ("a", "1")]), Err(VariableError::Twice("a".into())));
    assert!(!yaml("{token:swordfish}").unwrap_err().to_string().contains("swordfish"));
}

#[test]
fn a_bad_file_is_refused_by_line_without_its_values() {
    for (text, cause) in [
        ("a = 1\na = \"swordfish\"", "`a` is set twice"),
        ("a = 1\nb = swordfish", "`b` cannot use variables"),
        ("a = 1\nb = \"swordfish\" x", "not a valid variable file"),
        ("a = 1\nvariable \"swordfish\" {}", "`variable` is a block"),
        ("a = 1\nb = \"swordfish\nc = 1", "must end on its line"),
        ("a = 1\nb = \"C:\\swordfish\"", "a backslash"),
        ("a = 1\nb = [\"swordfish\"", "never closed"),
        ("a = 1\nb = <<A \nswordfish\nA\n", "not even a space"),
        ("a = 1\nswordfish", "expected `name = value`"),
        ("a = 1\nb =\nc = 1", "expected a value"),
        ("{\"a\": {\"swordfish\": 1,\n\"swordfish\": 2}}", "a key appears twice"),
        ("{\n\"a\": swordfish}", "not valid JSON"),
        ("{\"a\": 1,\n\"a\": \"swordfish\"}", "`a` appears twice"),
    ] {
        let refusal = VariableFile::parse("x", text.as_bytes()).err().unwrap().to_string();
        assert!(refusal.starts_with("line 2: ") && refusal.contains(cause), "{refusal}");
        assert!(!refusal.contains("swordfish"), "{refusal}");
    }
}

#[test]
fn a_file_that_the_engine_accepts_is_copied_as_it_is() {
    let (deep, long) = (format!("{}{}", "[".repeat(5000), "]".repeat(5000)), format!("\"{}\"", "x".repeat(2 << 20)));
    let values = ["{ k = 1, k = 2 }", "[1e999, 007, 99999999999999999999]", "<<A\nb\n A ", "-(-1)", &deep, &long];
    for value in values {
        let text = format!("größe = {value}\n");
        assert_eq!(merge(&[file("x", &text)], &Types::new()), format!("# Sourced from x.\n{text}\n"));
    }
    assert_eq!(of_text("{k=1,k=2}"), r#"{ "k" = 1, "k" = 2 }"#);
    let json = format!(r#"{{"//": 1, "//": 2, "$schema": "s", "a": ["\ud800", 1E999, {{"//": null}}, {deep}]}}"#);
    let expected = format!("# Sourced from x.\na = [\"\u{fffd}\", 1E999, {{ \"//\" = null }}, {deep}]\n\n");
    assert_eq!(merge(&[file("x", &json)], &Types::new()), expected);
}

#[test]
fn lone_carriage_returns_do_not_turn_a_file_into_a_comment() {
    assert!(VariableFile::parse("x", b"# note\ra = 1\r").is_err());
}

#[test]
fn an_old_encoding_is_refused_only_outside_comments() {
    assert!(VariableFile::parse("x", b"# caf\xe9\na = 1").is_ok());
    for bytes in [&b"a = \"caf\xe9\""[..], b"a\0 \0=\0 \x001\0", b"{\"a\": \"\xe9\"}"] {
        assert!(matches!(VariableFile::parse("x", bytes), Err(DocumentError::Encoding(_))));
    }
}

#[test]
fn typing_differs_from_the_engines_only_for_some_texts() {
    use crate::specs::declarations::Type;
    for (declared, differing, same) in [
        (None, &["3", "true", "null", "[1]", "\"a\""][..], &["1.10", "word", "[a]"][..]),
        (Some(Type::String), &[], &["3", "null"]),
        (Some(Type::Number), &["null", "(1 + 2)"], &["3", "true", "1.10"]),
        (Some(Type::Other), &["1.10", "2024-01-15", " [1]"], &["3", "[1]", "word"]),
    ] {
        assert!(differing.iter().all(|text| difference(text, declared).is_some()), "{declared:?}");
        assert!(same.iter().all(|text| difference(text, declared).is_none()), "{declared:?}");
    }
}

#[test]
fn a_digit_is_a_boolean_only_as_text() {
    let given = Given::from_pairs(&[("b".into(), "1".into()), ("n".into(), "1".into())]).unwrap();
    let types = Types::from([("b".into(), Some(Type::Bool)), ("n".into(), Some(Type::Number))]);
    assert!(merge(&[Layer::Given(given)], &types).ends_with("b = \"1\"\nn = 1\n"));
}
