//! Properties of the reader, on seeded random text.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::specs::declarations::File;
use crate::specs::variables::{Given, Layer, VariableFile, merge};

const TOKENS: &str = "\"|\"|${|%{|$${|~}|}|}|{|[|]|(|)|<<A\n|<<-A\n|A\n|\n|\r\n|\\|\\u00e9|#|/*|*/| |,|=|:|?|.|...|::|=>|\
                      -|1|1e|é|a = |for a in |if |endif|endfor|file(|terraform.workspace|locals {\n|\"a\":|\u{feff}";

/// Each `@` is a place that takes a value.
const FORMS: &[&str] = &[
    "[@, @,\n]",
    "{ k = @\n k : @, (@) = @ }",
    "(@ ? @ : \n@)",
    "(-@ + !@)",
    "(@)[@].a[*].0",
    "\"a\\\"$${ ${@} %{ if @ ~}#%{ else }/*%{ endif }\"",
    "(<<-A\n \" ${@}A\n %{ for a, b in @ }${a}%{ endfor }\n A\n)",
    "{ for a in @ : a => @... if @ }",
    "/* \" */ [@ # ]\n]",
];

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// A sound expression, which is constant unless it has `tofu.workspace`.
fn expression() -> impl Strategy<Value = String> {
    let leaf = select(vec!["1.5e3", "null", "\"}\"", "tofu.workspace"]).prop_map(String::from);
    leaf.prop_recursive(3, 64, 4, |inner| {
        (select(FORMS), vec(inner, 4))
            .prop_map(|(form, values)| values.iter().fold(form.to_owned(), |text, value| text.replacen('@', value, 1)))
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn sound_expressions_are_accepted_and_their_workspace_replaced(value in expression()) {
        let replaced = value.replace("tofu.workspace", "\"w\"");
        let (before, after) = (format!("a = {value}\n"), format!("a = {replaced}\n"));
        assert_eq!(with_workspace("a.tf", before.as_bytes(), "w").unwrap_or(before.clone().into()), after.as_bytes());
        assert_eq!(VariableFile::parse("x", after.as_bytes()).err(), None, "{after}");
        assert_eq!(VariableFile::parse("x", before.as_bytes()).is_ok(), before == after, "{before}");
        let json = |value: &str| serde_json::json!({"locals": {"a": format!("${{{value}}}")}}).to_string();
        let rewritten = with_workspace("a.tf.json", json(&value).as_bytes(), "w");
        assert_eq!(rewritten, (before != after).then(|| json(&replaced).into_bytes()));
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn any_text_is_read_without_panic_and_given_as_one_sound_value(
        tokens in vec(select(Vec::from_iter(TOKENS.split('|'))), 0..12),
    ) {
        let text = tokens.concat();
        for (name, file) in [("a.tf", format!("a = {text}")), ("a.tf.json", serde_json::json!([text]).to_string())] {
            File::read(name, file.as_bytes());
            let _ = VariableFile::parse(name, file.as_bytes());
            if let Some(rewritten) = with_workspace(name, file.as_bytes(), "w") {
                assert_eq!(text_of(&rewritten).lines().count(), file.lines().count(), "{file}");
            }
        }
        let given = Given::from_pairs(&[("a".into(), text.clone())]).unwrap();
        let file = VariableFile::parse("x", merge(&[Layer::Given(given)], &Default::default()).as_bytes());
        assert!(file.is_ok_and(|file| file.names().eq(["a"])), "{text:?}");
    }
}
