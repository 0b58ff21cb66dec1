//! What a render tells beside the release.

use furrow_shared::specs::parameters::Parameters;

use super::*;
use crate::{Overlay, folder_of};

const VARIABLES: (&str, Item) = ("main.tf", Text("variable replicas {}\nvariable note { type = string }"));

fn with_vars(pairs: &[(&str, &str)]) -> Overrides {
    let variables = pairs.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    Overrides { variables, ..Overrides::default() }
}

fn of_items(items: &Items, overrides: &Overrides) -> Rendered {
    rendered(directory_of(items).path(), overrides)
}

#[test]
fn the_folder_is_named_from_where_the_source_lay() {
    let root = directory_of(&[("a/b/c/d/e/main.tf", EMPTY), ("a/repo/.git", EMPTY), ("a/repo/app/main.tf", EMPTY)]);
    let folder = |path: &str, overrides| rendered(&root.path().join(path), &overrides).folder;
    assert_eq!(folder("a/b/c/d", in_directory("e")).unwrap(), "b/c/d/e");
    assert_eq!(folder("a/repo/app", Overrides::default()).unwrap(), "repo/app");
    for (path, directory, expected) in [("main.tf", ".", None), ("wrap/app/main.tf", "app", Some("wrap/app"))] {
        fs::write(root.path().join("archive"), tar_of(&[(path, EMPTY)])).unwrap();
        assert_eq!(folder("archive", in_directory(directory)).as_deref(), expected);
    }
    assert_eq!(folder_of("0/1/2/3/4/5/6/7/8/.").unwrap(), "1/2/3/4/5/6/7/8");
    let long = "x".repeat(255);
    assert_eq!(folder_of(&format!("a/{long}/{long}")).unwrap().len(), 511);
}

#[test]
fn a_variable_that_nothing_declares_is_named_if_furrow_can_know() {
    let typo = with_vars(&[("replica", "swordfish")]);
    let message = of_items(&[VARIABLES], &typo).undeclared.unwrap();
    assert!(message.contains("`replica` (did you mean `replicas`?)") && !message.contains("swordfish"), "{message}");
    let request = Overrides { parameters: Parameters::parse(b"variables: {z: 1}").unwrap(), ..Overrides::default() };
    assert!(of_items(&[VARIABLES], &request).undeclared.is_some());
    for unknowable in [("prerun.sh", EMPTY), ("more.tf", Text("locals {"))] {
        assert_eq!(of_items(&[VARIABLES, unknowable], &typo).undeclared, None);
    }
    let overlay = Overlay::Texts([("x.tf.json".into(), r#"{"variable": {"replica": {}}}"#.into())].into());
    let items = [VARIABLES, ("furrow.yaml", Text("variables: {z: 1}"))];
    assert_eq!(of_items(&items, &Overrides { overlays: vec![overlay], ..typo }).undeclared, None);
}

#[test]
fn a_var_that_the_engine_would_read_otherwise_is_named() {
    let overrides = Overrides { var_files: vec!["a.tfvars".into()], ..with_vars(&[("replicas", "37"), ("note", "3")]) };
    let Rendered { warnings, shadowed, .. } = of_items(&[VARIABLES, ("a.tfvars", Text("note = 1\nb = 1"))], &overrides);
    assert!(warnings.len() == 1 && warnings[0].contains("--var replicas") && !warnings[0].contains("37"));
    assert_eq!(shadowed, ["note"]);
}

#[test]
fn ignored_files_that_the_engine_would_load_are_named() {
    let items = [
        ("main.tf", Text("module m { source = \"./m\" }")),
        (".terraformignore", Text("*_override.tf\n*.tfvars")),
        ("furrow.yaml", Text("var_files: listed.auto.tfvars")),
        ("listed.auto.tfvars", Text("a = 1")),
        ("terraform.tfvars", Text("b = 1")),
        ("m/main.tf", EMPTY),
        ("m/a_override.tf", EMPTY),
        ("m/terraform.tfvars", Text("c = 1")),
        ("unused/a_override.tf", EMPTY),
    ];
    let warnings = of_items(&items, &Overrides::default()).warnings;
    let named = Vec::from_iter(warnings.iter().filter_map(|warning| warning.split('`').nth(1)));
    assert_eq!(named, ["m/a_override.tf", "terraform.tfvars"]);
}

#[test]
fn changed_line_ends_are_named_only_where_they_change_a_value() {
    let heredocs =
        |name: &str| format!("{name} = [<<A\r\nswordfish\r\nA\r\n]\r\nbeaten = <<A\r\n\r\nA\r\nplain = 1\r\n");
    let (listed, automatic) = (heredocs("one"), heredocs("two"));
    let yaml = ("furrow.yaml", Text("var_files: a.tfvars\nvariables: {beaten: 1}"));
    let items = [MAIN, yaml, ("a.tfvars", Text(&listed)), ("terraform.tfvars", Text(&automatic))];
    let warnings = of_items(&items, &Overrides::default()).warnings;
    assert_eq!(Vec::from_iter(warnings.iter().filter_map(|warning| warning.split('`').nth(1))), ["one", "two"]);
    assert!(!warnings.concat().contains("swordfish"));
}
