use super::*;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn layers_rise_from_listed_files_to_the_command_line() {
    let elsewhere = directory_of(&[("mine.tfvars", Text("c = 3\nd = 3\n"))]);
    let items = [
        ("furrow.yaml", Text("directory: app\nvar_files: [base.tfvars]\nvariables: {b: 2, c: 2}")),
        ("app/base.tfvars", Text("a = 1\nb = 1\n")),
        ("app/main.tf", Text("variable \"e\" {\n  type = string\n}\n")),
        ("app/near-the-configuration.json", Text(r#"{"f": "5"}"#)),
    ];
    let overrides = Overrides {
        var_files: vec![elsewhere.path().join("mine.tfvars"), "near-the-configuration.json".into()],
        variables: vec![("e".into(), "[4]".into()), ("d".into(), "[4]".into())],
        ..Overrides::default()
    };
    let expected = "# Sourced from base.tfvars.\na = 1\n\n# Sourced from mine.tfvars.\nc = 3\n\n\
                    # Sourced from near-the-configuration.json.\nf = \"5\"\n\n\
                    # Sourced from parameters.\nb = 2\nd = [4]\ne = \"[4]\"\n";
    assert_eq!(render_all(&items, &overrides).unwrap().text("app/furrow.auto.tfvars"), expected);
}

#[test]
fn files_saved_on_windows_give_the_clean_result() {
    let yaml = "var_files: [a.tfvars]\nvariables:\n  city: Zürich\n  key: |\n    one\n    two\n";
    let hcl = "note = <<END\nété\nEND\n";
    let engine_reads = |save: &dyn Fn(&str) -> Vec<u8>| {
        let (yaml, hcl) = (save(yaml), save(hcl));
        let release =
            release(&[MAIN, ("furrow.yaml", Bytes(&yaml)), ("a.tfvars", Bytes(&hcl)), ("b.auto.tfvars", Bytes(&hcl))]);
        [release.text("furrow.auto.tfvars"), release.text("b.auto.tfvars")].concat()
    };
    let clean = engine_reads(&|text| text.into());
    assert!(clean.contains("city = \"Zürich\"\nkey  = \"one\\ntwo\\n\"\n"), "{clean}");
    assert_eq!(engine_reads(&|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()), clean);
    assert_eq!(engine_reads(&|text| utf16(&text.replace('\n', "\r\n"))), clean);
}

#[test]
fn parameters_may_lie_in_the_configuration_directory() {
    let items = [("README", EMPTY), ("app/main.tf", EMPTY), ("app/furrow.yml", Text("role: ops\nlabels: false"))];
    let contents = render_all(&items, &in_directory("app")).unwrap().contents;
    assert_eq!((contents.role.as_deref(), contents.labels), (Some("ops"), None));
    let twice = [&items[..], &[("furrow.yaml", EMPTY)]].concat();
    assert_refused(render_all(&twice, &in_directory("app")), "both furrow.yaml and app/furrow.yml");
}

#[test]
fn mistakes_name_their_step_and_file() {
    for (name, text, cause) in [
        ("furrow.auto.tfvars", "", "cannot write the variables file: `furrow.auto.tfvars` is in the source already"),
        ("furrow.yaml", "var_files: gone.tfvars", "`gone.tfvars` in `var_files` is not a file"),
        ("furrow.yaml", "var_files: ../up.tfvars", "`../up.tfvars` leaves the source"),
        ("furrow.yaml", "var_files: [main.tf, ./main.tf]", "lists `./main.tf` twice"),
        ("furrow.yaml", "var_files: furrow.yaml", "furrow.yaml: line 1: not a valid variable file"),
        ("furrow.yaml", "variables:\n  a: 1\n  a: 2", "cannot read the parameters: furrow.yaml: line 3: the key `a`"),
    ] {
        assert_refused(render_all(&[MAIN, (name, Text(text))], &Overrides::default()), cause);
    }
}

#[test]
fn only_an_unknown_key_is_unsupported() {
    let error = |yaml| {
        render_path(directory_of(&[MAIN, ("furrow.yaml", Text(yaml))]).path(), &Overrides::default()).unwrap_err()
    };
    assert!(error("canary: true").is_unsupported());
    assert!(!error("runner: fargate").is_unsupported());
}
