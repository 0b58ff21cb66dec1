use super::*;
use crate::init::init;

const PARTIAL: &str = "terraform {\n backend \"s3\" {}\n}\nvariable \"v\" {}\n";

/// The entries on one line, and the notes.
fn written(files: &[(&str, &str)]) -> (String, String) {
    let repository = Repository::of(files);
    let notes = init(repository.0.path()).unwrap().notes.join("\n");
    repository.project();
    assert!(init(repository.0.path()).is_err());
    let text = std::fs::read_to_string(repository.path("furrow.yaml")).unwrap();
    (Vec::from_iter(text.lines().skip(2).map(str::trim)).join(" "), notes)
}

#[test]
fn environments_come_from_variable_files_and_backend_settings() {
    let (entries, notes) = written(&[
        ("App/main.tf", &format!("{PARTIAL}module \"m\" {{ source = \"../lib\" }}")),
        ("App/common.tfvars", "v = 0"),
        ("App/envs/blue.tfvars", "v = 1"),
        ("App/envs/us-east.tfvars", "v = 2"),
        ("App/blue.s3.tfbackend", "bucket = \"b\"\nkey = \"blue\"\nsecret_key = \"hunter2\""),
        ("App/backend-us-east.hcl", "bucket = \"b\""),
        ("lib/main.tf", ""),
        ("modules/unused/main.tf", ""),
    ]);
    let expected = "- name: blue-app directory: App var_files: [common.tfvars, envs/blue.tfvars] backend_config: \
        bucket: b key: blue - name: us-east-app directory: App var_files: [common.tfvars, envs/us-east.tfvars] \
        backend_config: bucket: b";
    assert_eq!(entries, expected);
    assert!(["`secret_key` may be", "its `key`", "modules/unused"].iter().all(|it| notes.contains(it)), "{notes}");
    assert!(!notes.contains("hunter2"));
}

#[test]
fn layers_engine_workspaces_and_units_are_found() {
    let (entries, _) = written(&[
        ("live/prod/env.tfvars", "v = 1"),
        ("live/prod/net/main.tf", "variable \"v\" {}"),
        ("site/main.tf", "locals { a = terraform.workspace }"),
        ("site/terraform.tfstate.d/blue/terraform.tfstate", ""),
        ("tg/terragrunt.hcl", "remote_state {}"),
        ("tg/db/terragrunt.hcl", "terraform { source = \"../../code//pg\" }"),
        ("tg/db/.terragrunt-cache/x/terragrunt.hcl", ""),
        ("code/pg/main.tf", "terraform {\n backend \"s3\" {}\n}"),
        ("own/pg/main.tf", "terraform {\n backend \"s3\" { key = \"pg\" }\n}"),
    ]);
    let expected = "- name: prod-net directory: live/prod/net var_files: [../env.tfvars] \
        - name: own-pg directory: own/pg \
        - name: blue-site directory: site engine_workspace: blue - name: tg-db directory: tg/db";
    assert_eq!(entries, expected);
}

#[test]
fn atlantis_projects_are_translated_and_the_rest_is_named() {
    let file = "version: 3\nautomerge: true\nprojects:\n- {name: Net/1, dir: a, terraform_version: v1.9.8}\n\
        - {dir: b, workspace: qa, workflow: w, execution_order_group: 1, autoplan: {when_modified: ['*.tf', '../z/**', '!x']}}\n\
        - {name: c, dir: a, depends_on: [Net/1]}\n- {dir: gone}\nworkflows:\n  w:\n    plan:\n      steps:\n      - run: make\n      \
        - init: {extra_args: ['-backend-config=key=$WORKSPACE', -upgrade]}\n      - plan: {extra_args: [-var-file, qa.tfvars]}";
    let (entries, notes) =
        written(&[("atlantis.yaml", file), ("a/a.tf", ""), ("b/b.tf", PARTIAL), ("b/qa.tfvars", "")]);
    let expected = "- name: net-1 directory: a engine: terraform@1.9.8 - name: qa-b directory: b engine_workspace: qa \
        var_files: [qa.tfvars] after: [net-1, c] watch: [\"../z/**\"] backend_config: key: qa \
        - name: c directory: a after: [net-1]";
    assert_eq!(entries, expected);
    for part in [
        "line 2: `automerge`",
        "line 5: this pattern",
        "line 7: the project is left",
        "line 12: this step",
        "`-upgrade`",
    ] {
        assert!(notes.contains(part), "{notes}");
    }
}

#[test]
fn a_sensitive_value_is_not_copied_from_atlantis() {
    let file = "projects: [{name: a, dir: a, workflow: w}]\n\
        workflows: {w: {plan: {steps: [{plan: {extra_args: [-var, key=hunter2, -var=size=2]}}]}}}";
    let variables = "variable \"key\" { sensitive = true }\nvariable \"size\" { sensitive = false }";
    let (entries, notes) = written(&[("atlantis.yaml", file), ("a/a.tf", variables)]);
    assert_eq!(entries, "- name: a directory: a variables: size: \"2\"");
    assert!(notes.contains("`key` is sensitive") && !notes.contains("hunter2"), "{notes}");
}

#[test]
fn a_cloud_block_names_its_workspace() {
    let cloud = "terraform {\n cloud {\n workspaces { name = \"Pay-prod\" }\n }\n}";
    let (entries, notes) = written(&[("a/main.tf", cloud), ("b{x}/main.tf", "")]);
    assert_eq!(entries, "- name: pay-prod directory: a engine_workspace: Pay-prod");
    assert!(notes.contains("b{x}: left out"));
}
