use super::*;

fn summary(name: &str, text: &str) -> Vec<String> {
    let show = |declaration| match declaration {
        Declaration::Backend(text) | Declaration::Address(text) => text,
        Declaration::Variable(Variable { name, r#type, sensitive, default_texts, .. }) => {
            format!("{name} {type:?} {sensitive} {default_texts:?}")
        }
        Declaration::ProviderArgument { provider, name, template } => format!("{provider}.{name} {template}"),
    };
    let file = File::read(name, text.as_bytes());
    assert!(file.is_whole, "{text:.200}");
    let sources = file.mentions.into_iter().filter_map(|mention| match mention {
        Mention::Call { source, .. } => Some(format!("{source:?}")),
        _ => None,
    });
    file.declarations.into_iter().map(show).chain(sources).collect()
}

#[test]
fn nothing_that_the_engine_accepts_hides_a_block() {
    let (deep, long) = (format!("{}{}", "[".repeat(5000), "]".repeat(5000)), format!("[{}]", "1,".repeat(600_000)));
    let values = [
        "{ k = 1, k = 2, \"k\" : 3 }",
        "[1e999, 123456789012345678901234567890, 007, 1.e3]",
        "provider::a::b(größe, 名前...)",
        "<<-A-B\r\n}\r\n  ${\"}\"} \\ $${ A-B\r\n  A-B \r",
        "\"/* # \\\" ${ { a = \"}\" }.a }\" /* \" \n} */ // {",
        &deep,
        &long,
    ];
    for value in values {
        let text = format!(
            "  module m {{\n    a = {value}\n    source = \"../m\"\n  }}\n  terraform {{\n backend \"s3\" {{}}\n }}\n\
             variable \"größe\" {{ sensitive = !false }}"
        );
        assert_eq!(summary("a.tf", &text), ["s3", "größe None true []", r#"[Text("../m")]"#]);
    }
}

#[test]
fn both_syntaxes_declare_the_same() {
    let native = "variable \"v\" {\n type = (string)\n sensitive = \"false\"\n default = { \"k\" = \"d\" }\n}\n\
                  resource t \"n\" {}\nmoved { from = t.old[0] }\nprovider \"p\" { a = \"$${x}\" }\n\
                  provider \"p\" {\n alias = \"b\"\n a = 1\n}\n";
    let json = r#"{"variable": {"//": {}, "v": [{"type": "string", "sensitive": false, "default": {"k": "d"}}]},
        "resource": [{"t": {"n": {"a": 1e999, "b": "\ud800"}}}], "moved": [{"from": "t.old[0]"}],
        "provider": {"p": {"a": "$${x}"}}, "provider": {"p": [{"alias": "b", "a": "1"}]}}"#;
    let expected = ["v Some(String) false [\"d\"]", "t.n", "t.old[0]", "p.a $${x}"];
    assert_eq!(summary("a.tf", native), expected);
    assert_eq!(summary("a.tf.json", json), expected);
}

#[test]
fn a_mistake_that_may_hide_a_block_is_noticed() {
    for (name, text) in [("a.tf", "locals {\nvariable \"a\" {}"), ("a.tf", "variable \"a\"\n"), ("a.tf.json", "{")] {
        assert!(!File::read(name, text.as_bytes()).is_whole);
    }
}
