use super::*;

fn pairs(text: &str) -> Vec<String> {
    flat_pairs(text.as_bytes()).unwrap().iter().map(|(key, value)| format!("{key}={value}")).collect()
}

fn refusal(text: &str) -> String {
    flat_pairs(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn scalars_stay_as_typed() {
    let text = "a: 007\r\nb: 1.10  # note\r\nc: no\r\nd:\r\ne: [x, 'y z']\r\nf: {g: 'null'}\r\n";
    assert_eq!(pairs(text), ["a=007", "b=1.10", "c=no", "d=", "e=x,y z", "f.g=null"]);
}

#[test]
fn json_is_read_however_it_is_laid_out() {
    assert_eq!(pairs("{\n\t\"a\":\t1.50,\n\t\"b\":{\"c\":null,\"d\":\"\\/\\u00e9\"}\n}"), ["a=1.50", "b.c=", "b.d=/é"]);
    assert_eq!(pairs(r#"{"tractor": "\ud83d\ude9c", "path": "\\ud83d"}"#), ["tractor=🚜", r"path=\ud83d"]);
}

#[test]
fn a_file_with_nothing_in_it_has_no_pairs() {
    for text in ["", "# later\n", "---\n", "\u{feff}", "{}"] {
        assert!(pairs(text).is_empty(), "{text:?}");
    }
    assert_eq!(pairs("---\na: 1\n---\n"), ["a=1"]);
}

#[test]
fn own_keys_beat_merged_ones() {
    assert_eq!(pairs("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}"), ["a.p=1", "a.q=2", "b.q=3", "b.p=1"]);
}

#[test]
fn mistakes_name_their_line() {
    assert_eq!(refusal("a: 1\n\na: 2"), "line 3: the key `a` appears twice; remove one");
    assert_eq!(refusal("a.b: 1\na: {b: 2}"), "line 2: `a.b` is set twice; remove one");
    assert!(refusal("a: 1\n---\nb: 2").starts_with("line 3: a second document"));
    assert!(refusal("a: 1\nb: !word 2").starts_with("line 2: YAML tags"));
    assert!(refusal("a: 1\nb: c: d").starts_with("line 2: not valid YAML"));
    assert!(refusal("a=1").contains("must be a mapping"));
    assert!(refusal("a: &x [*x]").contains("its own anchor"));
}

#[test]
fn limits_are_named() {
    assert!(refusal(&"#".repeat(DOCUMENT_BYTES as usize + 1)).contains("1 MiB"));
    let nested = |levels| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
    assert!(parse(nested(64).as_bytes()).is_ok());
    for text in [nested(65), nested(100_000), "- ".repeat(100_000), format!("a: &x {}\nb: [*x]", nested(63))] {
        assert!(refusal(&text).contains("64 levels"));
    }
    let doubling: String = (1..40).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1)).collect();
    assert!(refusal(&format!("k0: &k0 x\n{doubling}")).contains("aliases expand"));
}

#[test]
fn only_a_close_name_is_suggested() {
    let known = ["directory", "var_files", "variables"];
    assert_eq!(nearest("varFiles", &known), Some("var_files"));
    assert_eq!(nearest("Varibles", &known), Some("variables"));
    assert_eq!(nearest("canary", &known), None);
}

#[test]
fn a_variable_that_is_a_collection_stays_one() {
    let read = flat_pairs(b"var: {zones: [a, b], tags: {team: '${x}', on: false, n: 1, m: '1'}}").unwrap();
    let values = Vec::from_iter(read.iter().map(|(key, value)| format!("{key}={value}")));
    assert_eq!(
        values,
        [r#"var.zones=["a", "b"]"#, r#"var.tags={ "team" = "$${x}", "on" = false, "n" = 1, "m" = "1" }"#]
    );
}
