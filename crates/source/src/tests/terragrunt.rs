use super::*;
use crate::terragrunt::dependencies;

const ROOT: &str = r#"
locals {
  env     = read_terragrunt_config(find_in_parent_folders("env.hcl"))
  modules = "${get_parent_terragrunt_dir()}/modules"
}
remote_state {
  backend = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config  = { key = path_relative_to_include() }
}"#;
const INCLUDE: &str = "include \"root\" {\n path = find_in_parent_folders(\"root.hcl\")\n expose = true\n}\n";
const AROUND: [(&str, Item); 14] = [
    (".git/HEAD", EMPTY),
    ("root.hcl", Text(ROOT)),
    ("live/env.hcl", Text("locals {\n name = \"prod\"\n}")),
    ("live/net/terragrunt.hcl", EMPTY),
    ("live/db/terragrunt.hcl", EMPTY),
    ("live/app/.terragrunt-cache/a/b/main.tf", EMPTY),
    ("data/prod.yaml", Text("module: app\nneeds: db")),
    ("data/test.yaml", EMPTY),
    ("data/deep/x.tfvars", EMPTY),
    ("modules/app/main.tf", Text("module \"m\" {\n source = \"../part\"\n}\nvariable \"size\" {}")),
    ("modules/app/secret.tf", Text("variable \"key\" {\n sensitive = true\n}")),
    ("modules/part/main.tf", Text("locals {\n a = file(\"../notes.txt\")\n}")),
    ("modules/notes.txt", EMPTY),
    ("modules/other/main.tf", EMPTY),
];
const APP: &str = "modules/app/main.tf modules/app/secret.tf modules/notes.txt modules/part/main.tf";
const SOURCE: &str = "terraform {\n source = \"../../modules//app\"\n}\n";

fn repository(unit: &str) -> TempDir {
    directory_of(&[&AROUND[..], &[("live/app/terragrunt.hcl", Text(unit))]].concat())
}

fn release(unit: &str) -> Release {
    render_path(&repository(unit).path().join("live/app"), &Overrides::default()).unwrap()
}

/// The files that the unit brings besides its own.
fn brought(unit: &str) -> String {
    let release = release(unit);
    assert!(release.contents.terragrunt);
    assert_eq!(release.contents.directory, "live/app");
    let own = ["live/app/terragrunt.hcl", "live/app/furrow.auto.tfvars"];
    Vec::from_iter(release.names().into_iter().filter(|name| !name.ends_with('/') && !own.contains(name))).join(" ")
}

#[test]
fn a_unit_brings_its_includes_and_only_its_own_module() {
    assert_eq!(brought(""), "");
    assert_eq!(brought(INCLUDE), "live/env.hcl root.hcl");
    for address in [
        r#""../../modules//app""#,
        r#""${get_repo_root()}/modules//${basename(get_terragrunt_dir())}""#,
        r#""${get_path_to_repo_root()}//modules/app""#,
        r#"format("%s//app", "${dirname(find_in_parent_folders("root.hcl"))}/modules")"#,
        r#"1 == 2 ? "../../modules//other" : "../../modules//app""#,
    ] {
        let found = brought(&format!("terraform {{\n source = {address}\n}}"));
        assert_eq!(found.trim_end_matches(" root.hcl"), APP, "{address}");
    }
    let unit = format!("{INCLUDE}terraform {{\n source = \"${{include.root.locals.modules}}//other\"\n}}");
    assert_eq!(brought(&unit), "live/env.hcl modules/other/main.tf root.hcl");
    assert_eq!(brought("terraform {\n source = \"git::https://example.invalid/m.git//app?ref=v1\"\n}"), "");
}

#[test]
fn what_it_reads_or_passes_on_is_packed_and_an_unknown_part_matches_any_name() {
    for (value, files) in [
        (r#"file("../../data/prod.yaml")"#, "data/prod.yaml"),
        (r#"yamldecode(file("${get_repo_root()}/data/${get_env("E")}.yaml"))"#, "data/prod.yaml data/test.yaml"),
        (r#"[for f in fileset("../../data", "**/*.tfvars") : f]"#, "data/deep/x.tfvars"),
        (r#""${get_repo_root()}/data/deep""#, "data/deep/x.tfvars"),
        (r#"["-var-file=${get_terragrunt_dir()}/../../data/deep/x.tfvars"]"#, "data/deep/x.tfvars"),
        (r#"run_cmd("cat", "../../data/test.yaml")"#, "data/test.yaml"),
        ("get_repo_root()", ""),
    ] {
        assert_eq!(brought(&format!("inputs = {{ a = {value} }}")), files, "{value}");
    }
}

#[test]
fn a_backend_is_seen_wherever_terragrunt_gets_it() {
    let backend = |unit: &str| release(unit).contents.backend.map(|found| format!("{} {}", found.kind, found.file));
    assert_eq!(backend(SOURCE), None);
    assert_eq!(backend(INCLUDE).unwrap(), "s3 ../../root.hcl");
    let generated = "generate \"b\" {\n path = \"b.tf\"\n contents = <<E\nterraform {\n backend \"gcs\" {\n \
                     prefix = \"${get_env(\"P\")}\"\n }\n}\nE\n}";
    assert_eq!(backend(generated).unwrap(), "gcs terragrunt.hcl");
    let repo = repository("");
    let unit = repo.path().join("live/app");
    fs::write(unit.join(".terragrunt-cache/a/b/terraform.tfstate"), r#"{"resources": [{}]}"#).unwrap();
    assert_eq!(rendered(&unit, &Overrides::default()).contents.backend.unwrap().kind, "local");
}

#[test]
fn the_modules_variables_are_the_units() {
    let undeclared = |unit: &str, name: &str| {
        let overrides = Overrides { variables: vec![(name.into(), "1".into())], ..Overrides::default() };
        rendered(&repository(unit).path().join("live/app"), &overrides).undeclared.is_some()
    };
    assert!(!undeclared(SOURCE, "size") && undeclared(SOURCE, "sise"));
    assert!(undeclared(&format!("{INCLUDE}{SOURCE}"), "sise"));
    assert!(!undeclared("terraform {\n source = \"tfr:///a/b/c?version=1\"\n}", "any"));
    release(&format!("{SOURCE}inputs = {{ key = \"{CANARY}\" }}")).assert_seals(&["live/app/terragrunt.hcl"]);
    release(&format!("{SOURCE}inputs = {{ key = get_env(\"KEY\"), size = 1 }}")).assert_seals(&[]);
}

#[test]
fn dependencies_are_found_and_not_packed() {
    let unit = r#"
locals {
  data = yamldecode(file("${get_repo_root()}/data/prod.yaml"))
}
dependency "net" {
  config_path = "../net/terragrunt.hcl"
}
dependency "off" {
  config_path = "../../modules"
  enabled     = false
}
dependencies {
  paths = ["../${local.data.needs}", "../${get_env("X")}"]
}"#;
    assert_eq!(brought(unit), "data/prod.yaml");
    let repo = repository(unit);
    let live = repo.path().canonicalize().unwrap().join("live");
    assert_eq!(dependencies(&live.join("app"), None), [live.join("db"), live.join("net")]);
}

#[test]
fn circles_depth_and_growth_come_to_an_end() {
    let doubling = String::from_iter((0..200).map(|at| format!("a{at} = [local.a{0}, local.a{0}]\n", at + 1)));
    for unit in [
        "locals {\n a = local.b\n b = local.a\n c = read_terragrunt_config(\"terragrunt.hcl\")\n}".to_owned(),
        format!("inputs = {}1{}", "[".repeat(50_000), "]".repeat(50_000)),
        format!("inputs = a{}", ".b".repeat(50_000)),
        format!("locals {{\n{doubling}}}"),
    ] {
        assert_eq!(dependencies(&repository(&unit).path().join("live/app"), None), [] as [&Path; 0]);
    }
}

#[test]
fn a_dependency_replaces_an_included_one_of_its_name() {
    let block = |name: &str, setting: &str| format!("dependency \"{name}\" {{\n {setting}\n}}\n");
    let root = block("a", "config_path = \"../net\"") + &block("b", "config_path = \"../../data\"");
    let repo = repository(&(block("a", "config_path = \"../db\"") + &block("b", "enabled = false") + INCLUDE));
    fs::write(repo.path().join("root.hcl"), root).unwrap();
    let live = repo.path().canonicalize().unwrap().join("live");
    assert_eq!(dependencies(&live.join("app"), None), [live.join("db")]);
}

#[test]
fn nothing_around_a_fetched_checkout_is_read() {
    let unit = Text("remote_state {\n backend = file(\"../kind\")\n}");
    let around = directory_of(&[("kind", Text(CANARY)), ("checkout/terragrunt.hcl", unit)]);
    let overrides = Overrides { is_checkout: true, ..Overrides::default() };
    assert_eq!(rendered(&around.path().join("checkout"), &overrides).contents.backend.unwrap().kind, "remote_state");
}

#[test]
fn the_root_is_marked_when_a_module_lies_above_the_checkout() {
    let unit = Text("terraform {\n source = \"../../module\"\n}");
    let around = directory_of(&[("module/main.tf", EMPTY), ("repo/.git/HEAD", EMPTY), ("repo/a/terragrunt.hcl", unit)]);
    let release = render_path(&around.path().join("repo/a"), &Overrides::default()).unwrap();
    assert!(release.names().contains(&"repo/.furrow-repository"));
}
