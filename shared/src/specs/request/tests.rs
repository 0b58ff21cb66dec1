use super::*;

const ARCHIVE: &str = r#""source": {"archive": "_sources/a b.zip"}"#;

fn parse(fields: &str) -> Result<Request, ParametersError> {
    Request::parse(format!("{{{fields}}}").as_bytes())
}

#[test]
fn every_key_is_read() {
    let request = parse(
        r#""source": {"git": " git@example.com:a/b ", "ref": "0123456", "directory": "live"}, "mode": "Preview",
        "variables": {"a": 1.10}, "role": "deployer", "overlay": {"x/.y": " text\n"}, "version": 1,
        "overlay_archive": "_sources/o.tgz", "target": ["module.a[\"b.c\"]"], "replace": "t.n",
        "refresh": false, "parallelism": 4, "log_level": null"#,
    );
    let expected = Request {
        source: Source::Git { url: "git@example.com:a/b".into(), reference: Some("0123456".into()) },
        mode: Mode::Preview,
        parameters: Parameters::parse(b"directory: live\nrole: deployer\n\n").unwrap(),
        overlay: [("x/.y".into(), " text\n".into())].into(),
        overlay_archive: Some("_sources/o.tgz".into()),
        options: Options {
            target: vec![r#"module.a["b.c"]"#.into()],
            replace: vec!["t.n".into()],
            refresh: false,
            parallelism: Some(4),
            ..Options::default()
        },
    };
    let mut request = request.unwrap();
    assert_eq!(
        std::mem::take(&mut request.parameters.variables),
        Parameters::parse(b"variables: {a: 1.10}").unwrap().variables
    );
    assert_eq!(request, expected);
}

#[test]
fn a_request_is_read_as_people_save_it() {
    let clean = parse(&format!(r#"{ARCHIVE}, "overlay": {{"é": "// a /* b */ # c,}}\\"}}"#)).unwrap();
    let saved = format!(
        "\u{feff}// Für \"prod\"\r\n{{\r\n\t{ARCHIVE}, /* two\r\nlines */\r\n\
         \t\"overlay\" : {{\"é\": \"// a /* b */ # c,}}\\\\\",}}, # last\r\n}}  \r\n"
    );
    let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Request::parse(saved.as_bytes()).unwrap(), clean);
    assert_eq!(Request::parse(&wide).unwrap(), clean);
}

#[test]
fn what_furrow_does_not_know_is_unsupported() {
    for (fields, message) in [
        (r#""sorce": {}"#.to_owned(), "did you mean `source`?"),
        (r#""source": {"refs": "x"}"#.to_owned(), "did you mean `ref`?"),
        (format!(r#"{ARCHIVE}, "variable": {{}}"#), "did you mean `variables`?"),
        (format!(r#"{ARCHIVE}, "mode": "state""#), "`mode` must be"),
        (format!(r#"{ARCHIVE}, "mode": """#), "`mode` must be"),
        (format!(r#"{ARCHIVE}, "version": 2"#), "version 1"),
    ] {
        let error = parse(&fields).unwrap_err();
        assert!(error.is_unsupported() && error.to_string().contains(message), "{error}");
    }
}

#[test]
fn a_refusal_names_the_key_and_not_its_value() {
    for (fields, message) in [
        (String::new(), "`source` must be"),
        (r#""source": "CANARY""#.to_owned(), "`source` must be"),
        (r#""source": {"git": "CANARY", "archive": "_sources/a"}"#.to_owned(), "`source` must be"),
        (r#""source": {"git": "CANARY", "ref": " "}"#.to_owned(), "`ref` is empty"),
        (r#""source": {"archive": "prod/CANARY.zip"}"#.to_owned(), "under `_sources/`"),
        (r#""source": {"archive": "_sources/../CANARY"}"#.to_owned(), "under `_sources/`"),
        (r#""source": {"git": "CANARY", "directory": "a"}, "directory": "b""#.to_owned(), "given twice"),
        (format!(r#"{ARCHIVE}, "overlay": {{"a": ["CANARY"]}}"#), "text of a file"),
        (format!(r#"{ARCHIVE}, "target": ["-lock=CANARY.x"]"#), "list of addresses"),
        (format!(r#"{ARCHIVE}, "mode": "destroy", "replace": ["a.CANARY"]"#), "replaces nothing"),
        (format!("{ARCHIVE}, token=CANARY"), "unknown key `token=`"),
    ] {
        let error = parse(&fields).unwrap_err().to_string();
        assert!(error.contains(message) && !error.contains("CANARY"), "{error}");
    }
}
