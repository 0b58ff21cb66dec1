//! Properties of the reader, on seeded random text.

use super::*;
use crate::specs::declarations::File;
use crate::specs::variables::{Given, Layer, VariableFile, merge};

const TOKENS: &str = "\"|\"|${|%{|$${|~}|}|}|{|[|]|(|)|<<A\n|<<-A\n|A\n|\n|\r\n|\\|\\u00e9|#|/*|*/| |,|=|:|?|.|...|::|=>|\
                      -|1|1e|é|a = |for a in |if |endif|endfor|file(|terraform.workspace|locals {\n|\"a\":|\u{feff}";

/// A sound constant expression, with `leaf` in some of the places that take a value.
fn expression(chance: &mut fastrand::Rng, depth: u32, leaf: &str) -> String {
    let forms = [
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
    if depth == 0 {
        return ["1.5e3", "null", "\"}\"", leaf][chance.usize(..4)].to_owned();
    }
    let form = forms[chance.usize(..forms.len())];
    form.chars().map(|next| if next == '@' { expression(chance, depth - 1, leaf) } else { next.into() }).collect()
}

#[test]
fn sound_expressions_are_accepted_and_their_workspace_replaced() {
    for seed in 0..500 {
        let value = |leaf| expression(&mut fastrand::Rng::with_seed(seed), seed as u32 % 4, leaf);
        let (before, after) = (format!("a = {}\n", value("tofu.workspace")), format!("a = {}\n", value("\"w\"")));
        assert_eq!(with_workspace("a.tf", before.as_bytes(), "w").unwrap_or(before.clone().into()), after.as_bytes());
        assert_eq!(VariableFile::parse("x", after.as_bytes()).err(), None, "{after}");
        assert_eq!(VariableFile::parse("x", before.as_bytes()).is_ok(), before == after, "{before}");
        let json = |leaf| serde_json::json!({"locals": {"a": format!("${{{}}}", value(leaf))}}).to_string();
        let rewritten = with_workspace("a.tf.json", json("tofu.workspace").as_bytes(), "w");
        assert_eq!(rewritten, (before != after).then(|| json("\"w\"").into()));
    }
}

#[test]
fn any_text_is_read_without_panic_and_given_as_one_sound_value() {
    let (mut chance, tokens) = (fastrand::Rng::with_seed(1), Vec::from_iter(TOKENS.split('|')));
    for _ in 0..10_000 {
        let text = String::from_iter((0..chance.usize(..12)).map(|_| tokens[chance.usize(..tokens.len())]));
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
