use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

const PIECES: &[&str] =
    &["\\", "\\n", "\n", "\"", "%", "%41", "$", "${", "%{", "+", " ", "é", "😀", "<", "u0041", "x", "Zq7"];

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn masker(secrets: &[&str]) -> Masker {
    Masker::new(secrets.iter().map(|secret| secret.to_string()))
}

#[test]
fn escaped_and_url_spellings_are_masked() {
    let masker = masker(&[r#"a<b "é"\${x}&/@"#]);
    for spelling in [
        r#"a<b "é"\${x}&/@"#,
        r#"a<b \"é\"\\${x}&/@"#,
        r#"a\u003cb \"é\"\\${x}\u0026/@"#,
        r#"a<b \"\u00e9\"\\${x}&/@"#,
        r#"a\u003cb \\\"é\\\"\\\\${x}\u0026/@"#,
        r#"a<b \"é\"\\$${x}&/@"#,
        "a%3Cb+%22%C3%A9%22%5C%24%7Bx%7D%26%2F%40",
        "a%3cb%20%22%c3%a9%22%5c%24%7bx%7d%26%2f%40",
        "a%3Cb%20%22%C3%A9%22%5C$%7Bx%7D&%2F%40",
        "a%3Cb%20%22%C3%A9%22%5C$%7Bx%7D&%2F@",
        "a%3Cb%20%22%C3%A9%22%5C$%7Bx%7D&/@",
    ] {
        assert_eq!(masker.mask(&format!("é  [{spelling}]")), "é  [(sensitive)]", "{spelling}");
    }
}

#[test]
fn base64_keeps_no_bit_of_a_secret_at_any_alignment() {
    for (before, after) in ["", "u", "u:", "me:", "user:"].into_iter().flat_map(|text| [(text, ""), (text, "!!!!")]) {
        for alphabet in [STANDARD, URL_SAFE_NO_PAD] {
            let [one, other] = ["~~~???>>>>", "AbcdEfghIj"]
                .map(|secret| masker(&[secret]).mask(&(alphabet.encode(format!("{before}{secret}{after}")) + ".")));
            assert!(one.contains(MASK) && one == other, "{one} {other}");
        }
    }
}

#[test]
fn each_line_of_a_long_secret_is_masked_alone() {
    let masker = masker(&["first line\r\n  \"second\"\r\n}\r\n"]);
    assert_eq!(masker.mask("      first \t line\n"), "      (sensitive)\n");
    assert_eq!(masker.mask(r#"{"line":"  \"second\""}"#), r#"{"line":"  (sensitive)"}"#);
    assert_eq!(masker.mask("<<EOT\n  first line\n    \"second\"\n  }\nEOT"), "<<EOT\n  (sensitive)\nEOT");
}

#[test]
fn a_secret_wrapped_at_its_spaces_is_masked_line_by_line() {
    let masker = masker(&["purple walrus sings under the seventh bridge"]);
    assert_eq!(masker.mask("│ The value \"purple"), "│ The value \"(sensitive)");
    assert_eq!(masker.mask("│ walrus sings under the\n"), "│ (sensitive)\n");
    assert_eq!(masker.mask("  seventh bridge\" is too long."), "  (sensitive)\" is too long.");
    assert_eq!(masker.mask("bridges are purple here"), "bridges are purple here");
}

#[test]
fn overlapping_secrets_leave_nothing() {
    assert_eq!(masker(&["abcdef", "defghi", "bcde"]).mask("<abcdefghi>"), "<(sensitive)>");
    assert_eq!(masker(&["abab"]).mask("ababab abab"), "(sensitive) (sensitive)");
}

#[test]
fn short_secrets_are_ignored() {
    let masker = masker(&["", "abc", " a \n", "     "]);
    assert!(masker.is_empty());
    assert_eq!(masker.mask("abc"), "abc");
}

#[test]
fn json_keeps_its_shape() {
    let mut value = json!({"key-one": ["is key-two", 1], "key-two": null});
    masker(&["key-one", "key-two"]).mask_json(&mut value);
    assert_eq!(value, json!({"(sensitive)": ["is (sensitive)", 1], "(sensitive) 2": null}));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_secret_is_masked_whole_in_any_spelling_and_any_surroundings(middle in vec(select(PIECES), 0..90)) {
        let secret = format!("nKEY{}END", middle.concat());
        let quote = |text: &str| json!(text).to_string();
        let url = String::from_iter(secret.bytes().map(|byte| format!("%{byte:02X}")));
        let masker = masker(&[&secret]);
        for spelling in
            [quote(&secret), quote(&quote(&secret)), crate::formats::hcl::string(&secret), url, format!("\\{secret}")]
        {
            let masked = masker.mask(&format!("a {spelling} b"));
            assert_eq!(masked.replace(['"', '\\'], ""), "a (sensitive) b", "{spelling}");
        }
    }
}

#[test]
fn the_words_of_an_address_stay_and_the_same_word_elsewhere_goes() {
    let mut masker = masker(&["admin", "postgres", "db.admin!"]);
    masker.spare(r#"module.admin["a.postgres"].postgresql_role.admin"#);
    let plan = "# module.admin[\"a.postgres\"].postgresql_role.admin\nresource \"postgresql_role\" \"admin\" {\nuser = \"admin\"";
    let masked = plan.replace("a.postgres", "a.(sensitive)").replace("= \"admin", "= \"(sensitive)");
    assert_eq!(masker.mask(plan), masked);
    assert_eq!(masker.mask("other.admin db.admin!"), "other.(sensitive) (sensitive)");
}

#[test]
fn a_secret_that_is_gone_is_found_again_by_traces_that_do_not_hold_it() {
    let long = String::from_iter((0..400).map(|number| format!("é{number}")));
    let state = |user: &str| {
        let script = STANDARD.encode("export KEY=old/secret; true");
        json!({"a": [format!("{user}:old%2Fsecret@db"), script, long], "pin-482913": 482913}).to_string().into_bytes()
    };
    let traces = masker(&["old/secret", "482913", &long, "never used"]).traces_in(&state("app"));
    assert!(!json!(traces).to_string().contains("secret"));

    let later = Masker::new(Masker::default().retrace(&traces, &state("other")));
    let shown = later.mask(&String::from_utf8(state("other")).unwrap());
    assert!(shown.contains(r#""other:(sensitive)@db""#) && shown.contains(r#","(sensitive)"]"#), "{shown}");
    assert_eq!(shown.matches(MASK).count(), 5, "{shown}");
    assert_eq!(Masker::default().retrace(&traces, br#"{"a": "new"}"#).len(), 0);
    assert_eq!(Masker::keyed(DigestKey("other".into())).retrace(&traces, &state("app")).len(), 0);
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn folded_base64_is_masked_line_by_line_wherever_the_secret_lies(
        secret in "[a-zA-Z]{12,199}",
        before in 0..120_usize,
        after in 0..60_usize,
        width in select(vec![64_usize, 76]),
    ) {
        let file = format!("{}{secret}{}", "-".repeat(before), "-".repeat(after));
        let (masker, encoded) = (masker(&[&secret]), STANDARD.encode(file));
        for line in encoded.as_bytes().chunks(width) {
            let letters = STANDARD.decode(line).unwrap().into_iter().filter(u8::is_ascii_alphabetic).count();
            let masked = masker.mask(&format!("(local-exec): {}", str::from_utf8(line).unwrap()));
            assert!(letters <= 5 || masked == "(local-exec): (sensitive)" || letters == secret.len(), "{masked}");
            assert!(letters > 0 || !masked.contains(MASK));
        }
    }
}

#[test]
fn the_ordinary_parts_of_a_marked_document_are_not_masked() {
    let (mut masker, document) = (Masker::default(), r#"{"stage": "production"}"#);
    masker.add_marked(&[document.to_owned(), "production\nhttps://api.example.com\n".to_owned()]);
    assert_eq!(
        masker.mask(&format!("production at https://api.example.com {document}")),
        "production at https://api.example.com (sensitive)"
    );
}
