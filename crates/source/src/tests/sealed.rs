//! The values of variables in the sealed part.

use furrow_shared::model::{ENVIRONMENT_FILE, VARIABLES_FILE};

use super::*;

const DECLARED: (&str, Item) = (
    "main.tf",
    Text(
        "variable \"key\" {\n  sensitive = true\n  default = null\n}\nvariable \"token\" { ephemeral = true }\n\
         variable \"size\" { default = 1 }\n",
    ),
);

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn given(variables: &[(&str, &str)]) -> Overrides {
    Overrides { variables: pairs(variables), ..Overrides::default() }
}

#[test]
fn a_release_without_secrets_has_no_sealed_part() {
    let release = render_all(&[DECLARED, ("a.tfvars", Text("size = 2"))], &given(&[("size", "3")])).unwrap();
    assert_eq!(release.sealed_sha256, None);
}

#[test]
fn hidden_values_are_missing_from_the_open_variables_file() {
    let items = [
        DECLARED,
        ("furrow.yaml", Text("var_files: [prod.values]")),
        ("prod.values", Text("# key = \"old-canary\"\nkey = \"canary\" # canary\nsize = 2\n")),
    ];
    let release = render_all(&items, &given(&[("token", CANARY)])).unwrap();
    release.assert_seals(&[VARIABLES_FILE, "prod.values"]);
    assert_eq!(release.open_text(VARIABLES_FILE), "# Sourced from prod.values.\nsize = 2\n\n");
    let file = release.text("prod.values");
    let whole = format!("# Sourced from prod.values.\n{file}\n# Sourced from parameters.\ntoken = \"canary\"\n");
    assert_eq!(release.text(VARIABLES_FILE), whole);
}

#[test]
fn every_file_that_sets_a_hidden_variable_is_sealed_whole() {
    let items = [
        DECLARED,
        ("broken.tfvars", Text("key = \"canary")),
        ("dev.tfvars.json", Text(r#"{"token": "canary"}"#)),
        ("furrow.yaml", Text("variables: {key: canary}")),
        ("linked.auto.tfvars", Link("values/linked")),
        ("other/furrow.yml", Text("variables: {own: canary}")),
        ("other/main.tf.json", Text(r#"{"variable": {"own": {"sensitive": true}}}"#)),
        ("other/terraform.tfvars", Text("own = \"canary\"")),
        ("plain.tfvars", Text("size = 2")),
        ("terraform.tfvars", Text("key = \"canary\"\r\n")),
        ("values/linked", Script("key = \"canary\"")),
    ];
    let release = release(&items);
    release.assert_seals(&[
        "broken.tfvars",
        "dev.tfvars.json",
        VARIABLES_FILE,
        "furrow.yaml",
        "other/furrow.yml",
        "other/terraform.tfvars",
        "terraform.tfvars",
        "values/linked",
    ]);
    assert_eq!(release.entries.len(), items.len() + 1);
    assert_eq!(release.text("terraform.tfvars"), "key = \"canary\"\n");
    assert_eq!(release.entries["values/linked"].0 & 0o777, 0o755);
}

#[test]
fn a_hidden_default_is_null_in_the_open_copy() {
    let native = |default| {
        format!(
            "variable \"a\" {{\n  default = {default}\n  sensitive = true\n}}\nvariable \"b\" {{ default = \"open\" }}\n"
        )
    };
    let json = |default| format!(r#"{{"variable": {{"c": {{"ephemeral": true, "default": {default}}}}}}}"#);
    for default in ["\"canary\"", "<<-END\n  canary\n  END", "{\n a = [\"canary\"] # canary\n}"] {
        let (main, module) = (native(default), json("[\"canary\"]"));
        let release = release(&[("main.tofu", Text(&main)), ("module/main.tf.json", Text(&module))]);
        release.assert_seals(&["main.tofu", "module/main.tf.json"]);
        assert_eq!([release.text("main.tofu"), release.text("module/main.tf.json")], [&main, &module]);
        assert_eq!(release.open_text("main.tofu"), native("null"));
        assert_eq!(release.open_text("module/main.tf.json"), json("null"));
    }
}

#[test]
fn an_override_file_may_hold_the_mark_or_the_default() {
    let (mark, default) =
        (Text("variable \"a\" { sensitive = true }"), Text("variable \"a\" { default = \"canary\" }"));
    release(&[("main.tf", default), ("override.tf", mark)]).assert_seals(&["main.tf"]);
    release(&[("main.tf", mark), ("override.tf", default)]).assert_seals(&["override.tf"]);
}

#[test]
fn every_value_is_sealed_when_the_declarations_cannot_be_known() {
    let values = ("terraform.tfvars", Text("size = \"canary\""));
    for cause in [("prerun.sh", EMPTY), ("bad.tf.json", Text("{"))] {
        let release = render_all(&[DECLARED, cause, values], &given(&[("size", CANARY)])).unwrap();
        release.assert_seals(&[VARIABLES_FILE, "terraform.tfvars"]);
        assert!(!release.open.contains_key(VARIABLES_FILE));
        self::release(&[DECLARED, cause]).assert_seals(&[]);
    }
    let mistyped = ("main.tf", Text("variable \"a\" { type = string, sensitive = true, default = \"canary\" }"));
    render_all(&[mistyped], &given(&[("a", CANARY)])).unwrap().assert_seals(&[VARIABLES_FILE, "main.tf"]);
}

#[test]
fn changing_a_sealed_value_changes_only_the_sealed_part() {
    let render = |[argument, variable, file, default, ignored, state]: [&str; 6]| {
        let file = format!(r#"{{"size": 2, "key": "{file}"}}"#);
        let default = format!("variable \"a\" {{\n  sensitive = true\n  default = \"{default}\"\n}}\n");
        let items = [
            DECLARED,
            (".env", Text(ignored)),
            (".gitignore", Text(".env")),
            ("a.tf", Text(&default)),
            ("a.tfstate", Text(state)),
            ("a.tfvars.json", Text(&file)),
            ("furrow.yaml", Text("var_files: [a.tfvars.json]")),
        ];
        let overrides = Overrides { environment: pairs(&[("TF_VAR_size", variable)]), ..given(&[("token", argument)]) };
        render_all(&items, &overrides).unwrap()
    };
    let first = render(["x"; 6]);
    for index in 0..6 {
        let changed = render(std::array::from_fn(|at| if at == index { "a longer one" } else { "x" }));
        assert_eq!(changed.contents, first.contents);
        assert_ne!(changed.sealed_sha256, first.sealed_sha256);
    }
}

#[test]
fn the_environment_is_sealed_as_far_as_it_may_be_declared() {
    let render = |items: &Items, environment| {
        render_all(items, &Overrides { environment: pairs(environment), ..in_directory("app") }).unwrap()
    };
    let (main, hook) = (("app/main.tf", DECLARED.1), ("app/prerun.sh", EMPTY));
    let environment = [("TF_VAR_size", "canary\n"), ("TF_VAR_other", "2"), ("TF_VAR_key", ""), ("size", "4")];
    let release = render(&[main], &environment);
    release.assert_seals(&[ENVIRONMENT_FILE]);
    assert_eq!(release.text(ENVIRONMENT_FILE), r#"{"TF_VAR_key":"","TF_VAR_size":"canary\n"}"#);
    render(&[main], &environment[1..2]).assert_seals(&[]);
    assert_eq!(render(&[main, hook], &environment[1..2]).text(ENVIRONMENT_FILE), r#"{"TF_VAR_other":"2"}"#);
}

#[test]
fn a_source_cannot_bring_its_own_environment_file() {
    for name in [ENVIRONMENT_FILE, ".furrow-environment.json/a"] {
        assert_refused(render_all(&[MAIN, (name, Text("{}"))], &Overrides::default()), "keeps `TF_VAR_*` in");
    }
    release(&[MAIN, ("sub/.furrow-environment.json", EMPTY)]).assert_seals(&[]);
}

#[test]
fn a_backup_a_comment_or_a_test_that_names_a_hidden_variable_is_sealed() {
    let items = [
        DECLARED,
        ("PROD.TFVARS", Text("key = \"canary\"")),
        ("a.tftest.hcl", Text("variables { key = \"canary\" }")),
        ("other.tfvars~", Text("size = 2 # the keys")),
        ("terraform.tfvars", Text("# key = \"canary\"")),
        ("terraform.tfvars.bak", Text("key = \"canary\"")),
    ];
    release(&items).assert_seals(&["PROD.TFVARS", "a.tftest.hcl", "terraform.tfvars", "terraform.tfvars.bak"]);
}
