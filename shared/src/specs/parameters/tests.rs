use super::*;

fn parse(text: &str) -> Result<Parameters, String> {
    Parameters::parse(text.as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn every_key_is_read() {
    let text = "directory: envs/live\nvar_files: [a.tfvars, b.tfvars]\nlabels: {cost: 0042}\n\
                import_existing: T\nrole: deployer\nrunner: CodeBuild\nvariables:\n";
    let expected = Parameters {
        directory: Some("envs/live".into()),
        var_files: vec!["a.tfvars".into(), "b.tfvars".into()],
        variables: Given::default(),
        labels: Some(Labels::On([("cost".into(), "0042".into())].into())),
        import_existing: Some(true),
        role: Some("deployer".into()),
        runner: Some(Runner::Codebuild),
        ..Parameters::default()
    };
    assert_eq!(parse(text), Ok(expected));
}

#[test]
fn short_forms_are_accepted() {
    assert_eq!(parse("# nothing yet"), Ok(Parameters::default()));
    assert_eq!(parse("labels: true").unwrap().labels, Some(Labels::On(BTreeMap::new())));
    assert_eq!(parse("labels: false").unwrap().labels, Some(Labels::Off));
    assert_eq!(parse("var_files: one.tfvars").unwrap().var_files, ["one.tfvars"]);
}

#[test]
fn a_doubtful_boolean_is_refused() {
    for value in ["yes", "", "''", "tRUE", "[true]"] {
        let refusal = parse(&format!("import_existing: {value}")).unwrap_err();
        assert_eq!(refusal, "line 1: `import_existing` must be true or false");
    }
}

#[test]
fn an_unknown_key_suggests_the_nearest() {
    assert_eq!(parse("\nvar-file: x").unwrap_err(), "line 2: unknown key `var-file`; did you mean `var_files`?");
    assert!(parse("canary: 10").unwrap_err().contains("the keys are directory, "));
}

#[test]
fn edges_are_merged_by_workspace_and_a_later_input_wins() {
    let own = parse("inputs: {a: old.x, b: net.y}\nafter: net").unwrap();
    let all = listed(own.upstreams_under(&parse("inputs: {a: net.x}\nafter: [db]").unwrap())).unwrap();
    let expected = r#"[{"workspace":"db"},{"workspace":"net","inputs":{"a":"x","b":"y"}}]"#;
    assert_eq!(serde_json::to_string(&all).unwrap(), expected);
    for wrong in ["inputs: {a: net}", "inputs: [a]", "after: ['a b']", "engine: terraform", "workspaces: []"] {
        assert!(parse(wrong).unwrap_err().starts_with("line 1: "), "{wrong}");
    }
}
