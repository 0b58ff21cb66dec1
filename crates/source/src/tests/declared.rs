use super::*;

const S3: Item = Text("terraform {\n  backend \"s3\" {}\n}\n");

fn backend(items: &Items) -> Option<String> {
    release(items).contents.backend.map(|backend| format!("{} in {}", backend.kind, backend.file))
}

#[test]
fn a_backend_is_found_in_every_kind_of_file() {
    assert_eq!(backend(&[("state.tofu", S3)]).unwrap(), "s3 in state.tofu");
    let listed = Text(r#"{"terraform": [{"required_version": "1"}, {"backend": [{"gcs": {}}]}]}"#);
    assert_eq!(backend(&[("a.tf.json", listed)]).unwrap(), "gcs in a.tf.json");
    let cloud = Text(r#"{"terraform": {"cloud": {}}, "terraform": {}}"#);
    assert_eq!(backend(&[("a_override.tofu.json", cloud), ("z.tf", S3)]).unwrap(), "cloud in a_override.tofu.json");
}

#[test]
fn only_the_configuration_directorys_own_blocks_count() {
    let mention = Text("# terraform { backend \"s3\" {} }\nlocals {\n  backend = \"s3\"\n}\n");
    assert_eq!(backend(&[("main.tf", mention), ("sub/main.tf", S3), (".old.tf", S3), ("main.tf.bak", S3)]), None);
}

#[test]
fn a_state_file_counts_when_it_may_hold_resources() {
    let with_state = |state| backend(&[MAIN, ("terraform.tfstate", Text(state))]);
    for state in [r#"{"resources": [{}]}"#, r#"{"modules": [{"resources": {"a.b": {}}}]}"#, r#"{"resources": ["#] {
        assert_eq!(with_state(state).unwrap(), "local in terraform.tfstate");
    }
    for state in ["", r#"{"resources": []}"#, r#"{"modules": [{"resources": {}}]}"#] {
        assert_eq!(with_state(state), None);
    }
}

#[test]
fn a_syntax_error_is_left_to_the_engine_and_hides_no_backend() {
    let text = "locals {\n  a = = 1\n}\n\nterraform {\n  backend \"pg\" {}\n}\n";
    assert_eq!(backend(&[("main.tf", Text(text)), ("bad.tf.json", Text("{"))]).unwrap(), "pg in main.tf");
}

#[test]
fn deep_nesting_overflows_no_stack() {
    for opening in ["[", "(", "{a=", "\"${", "-", "!", "1?1:", "1+", "f(", "[for a in ", "<<A\n${", "\"%{if "] {
        let nested = opening.repeat(5000);
        let assignment = format!("a = {nested}");
        let overrides = Overrides { variables: vec![("a".into(), format!("[{nested}"))], ..Overrides::default() };
        let source = directory_of(&[("main.tf", Text(&assignment)), ("x.tf.json", Text(&nested))]);
        assert!(render_path(source.path(), &overrides).unwrap().text("furrow.auto.tfvars").contains("a = \"["));
        let overrides = Overrides { var_files: vec![source.path().join("main.tf")], ..Overrides::default() };
        assert_refused(render_path(source.path(), &overrides), "not a valid variable file");
    }
    release(&[("main.tf", Text(&"a {\n".repeat(5000)))]);
}
