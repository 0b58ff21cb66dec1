use std::path::Path;

use furrow_shared::model::{PolicyInput, RunFacts};
use serde_json::json;

use super::*;

const EACH: &str = "some change in input.resource_changes";

fn source(input: PolicyInput, files: &[(&str, &str)]) -> Source {
    Source { files: files.iter().map(|(name, text)| ((*name).to_owned(), text.replace("EACH", EACH))).collect(), input }
}

/// Each finding as `level rule address: message`, from no more files than a push would send.
fn findings(input: PolicyInput, files: &[(&str, &str)]) -> Vec<String> {
    let mut source = source(input, files);
    let checked = check(&source).unwrap();
    source.files.retain(|file, _| checked.used.contains(file));
    let addresses = ["t.a", "t.a2", "t.b[0]", r#"module.m["x"].t.a"#];
    let changes = addresses.map(|address| json!({"address": address, "change": {"after": {"size": 2.5}}}));
    let facts = RunFacts { workspace: "prod".into(), ..RunFacts::default() };
    let found = judge::judge(&source, &facts, &json!({"resource_changes": changes}).to_string()).unwrap();
    let line = |it: Finding| format!("{} {} {}: {}", it.level, it.rule, it.address.unwrap_or_default(), it.message);
    found.into_iter().map(line).collect()
}

fn main_findings(rules: &str) -> Vec<String> {
    findings(PolicyInput::Conftest, &[("p.rego", &format!("package main\n{rules}"))])
}

fn refusal(input: PolicyInput, files: &[(&str, &str)]) -> String {
    check(&source(input, files)).unwrap_err().0
}

#[test]
fn rules_are_read_by_their_names_in_every_package_and_both_versions() {
    let files = [
        ("new.rego", "package main\nwarn contains \"w\"\nreview_big contains data.furrow.workspace\ndenied contains 1"),
        (
            "old.rego",
            "package aws.s3\nviolation[{\"msg\": \"v\"}] { re_match(`^t`, input.resource_changes[0].address) }",
        ),
        ("old_test.rego", "package aws.s3\ntest_it { parse_config(\"json\", \"{}\") }"),
    ];
    let expected = ["deny aws.s3.violation : v", "review main.review_big : prod", "warn main.warn : w"];
    assert_eq!(findings(PolicyInput::Conftest, &files), expected);
}

#[test]
fn a_rule_of_a_shape_that_conftest_ignores_still_denies() {
    let rules =
        "deny if input.resource_changes[0].change.after.size > 2\ndeny_key[\"k\"] if true\ndeny_odd contains {\"a\": 1}
        default deny_never := false";
    let expected =
        ["main.deny : the rule holds, and gives no message", "main.deny_key : k", r#"main.deny_odd : {"a":1}"#];
    assert_eq!(main_findings(rules), expected.map(|line| format!("deny {line}")));
}

#[test]
fn an_exception_turns_off_the_rules_that_it_names() {
    let rules = "deny contains \"a\"\ndeny_b contains \"b\"\nwarn_c contains \"c\"\nexception contains [\"\", \"c\"]";
    assert_eq!(main_findings(rules), ["deny main.deny_b : b"]);
}

#[test]
fn a_message_is_put_beside_the_resource_that_it_names() {
    let found = main_findings("warn contains sprintf(\"'%s' is bad.\", [change.address]) if { EACH }");
    assert!(found.len() == 4 && found.iter().all(|line| line.matches(line.split('\'').nth(1).unwrap()).count() == 2));
    let found = main_findings(
        r#"warn contains {"msg": "xt.a t.a3", "resource": "t.b[0]"}
        deny contains "module.n.t.a or t.ab""#,
    );
    assert_eq!(found, ["deny main.deny : module.n.t.a or t.ab", "warn main.warn t.b[0]: xt.a t.a3"]);
}

#[test]
fn only_the_data_that_is_read_is_loaded() {
    let files = [
        (
            "p.rego",
            "package main\nimport data.limits as l\ndeny contains concat(\" \", [l.most, data.team, data.lists.names[0]])",
        ),
        ("limits.json", r#"{"limits": {"most": "3"}, "furrow": {"workspace": "forged"}}"#),
        ("data/more.yaml", "team: red"),
        ("lists/any.yml", "names: [ada]"),
        ("a_mock.json", r#"{"mock": 1}"#),
        ("b_mock.json", r#"{"mock": 2}"#),
        ("other/broken.json", "{"),
    ];
    assert_eq!(findings(PolicyInput::Conftest, &files), ["deny main.deny : 3 red ada"]);
    let checked = check(&source(PolicyInput::Conftest, &files[..3])).unwrap();
    assert_eq!(
        Vec::from_iter(checked.warnings),
        ["p.rego:3: no file of the set defines `data.lists.names`, so it is undefined"]
    );
}

#[test]
fn hcp_reads_the_queries_of_its_manifest_at_their_levels() {
    let manifest = "policy \"size\" {\n query = \"data.terraform.size.rule\"\n enforcement_level = \"mandatory\"\n}
        policy \"name\" { query = \"data.terraform.size.name\" }";
    let rego = "package terraform.size\nimport input.plan as plan\nrule := [plan.resource_changes[0].address]
        name := [input.run.workspace.name]\ndeny[\"never read\"] { true }";
    assert_eq!(
        findings(PolicyInput::Hcp, &[("policies.hcl", manifest), ("a.rego", rego)]),
        ["deny size t.a: t.a", "warn name : prod"]
    );
    let refused =
        refusal(PolicyInput::Hcp, &[("policies.hcl", &manifest.replace("size.name", "size.nam")), ("a.rego", rego)]);
    assert!(refused.starts_with("policies.hcl:5: the `query` of `name` names no rule"), "{refused}");
}

#[test]
fn scalr_evaluates_each_policy_by_itself() {
    let rego =
        |word: &str| format!("package terraform\nword = \"{word}\"\ndeny[word] {{ input.tfrun.is_destroy == false }}");
    let manifest = "version = \"v1\"\npolicy \"a\" {\n enabled = true\n enforcement_level = \"advisory\"\n}
        policy \"b\" {\n enabled = false\n}";
    let files =
        [("x/scalr-policy.hcl", manifest), ("x/a.rego", &rego("a")), ("x/b.rego", &rego("b")), ("c.rego", &rego("c"))];
    assert_eq!(findings(PolicyInput::Scalr, &files), ["deny c : c", "warn x/a : a"]);
}

#[test]
fn a_set_that_would_fail_or_pass_everything_is_refused_with_its_place() {
    for (rules, expected) in [
        ("deny contains 1 if {\n  1 +\n}", "p.rego:4: "),
        ("deny[1] { true }\ndeny[2] {\n  true\n  1 +\n}", "p.rego:6: "),
        ("deny contains x if { input.resource_changes }", "p.rego:2: "),
        ("deny contains 1 if {\n  false\n  [x | x := http.send({})]\n}", "p.rego:4: furrow lacks `http.send`"),
        ("deny contains io.jwt.decode(\"a\")", "p.rego:2: `io.jwt.decode` is no function"),
        ("deny if regex.match(`(a`, \"a\")", "p.rego:2: furrow cannot read this regular expression: unclosed"),
        ("deny contains count()", "p.rego:2: `count` takes 1 argument"),
        ("denied contains 1\nallow := true\nwarn(x) := x", "p.rego: the set has no rule that furrow reads"),
        (
            "import input.tfplan as plan\ndeny contains plan.a",
            "p.rego:3: `input.tfplan` is never there with `--input conftest`; give `--input scalr`",
        ),
        ("deny contains input.terraform.resource_changes", "p.rego:2: a plan has no `input.terraform`"),
        ("deny contains data.furrow.worspace", "p.rego:2: furrow gives no `data.furrow.worspace`"),
    ] {
        let refused = refusal(PolicyInput::Conftest, &[("p.rego", &format!("package main\n{rules}"))]);
        assert!(refused.starts_with(expected), "{rules}\n{refused}");
    }
    let misspelt = [("policies.hcl", "policy \"a\" { enforcment_level = \"mandatory\" }")];
    assert!(refusal(PolicyInput::Hcp, &misspelt).starts_with("policies.hcl:1: a policy has no `enforcment_level`"));
    let cost = [("p.rego", "package terraform\ndeny[1] { input.tfrun.cost_estimate.delta > 1 }")];
    assert!(refusal(PolicyInput::Scalr, &cost).starts_with("p.rego:2: furrow gives no `input.tfrun.cost_estimate`"));
    assert!(refusal(PolicyInput::Conftest, &[("a.json", "{}")]).starts_with("the set has no policy"));
}

#[test]
fn the_added_builtins_answer_as_opas_do() {
    let rules = r#"deny[x] { x := sprintf("%v", [[all([true, false]), any({true, false}), all([]), set_diff({1, 2}, {2}),
        net.cidr_intersects("10.0.0.0/8", "10.1.0.0/16"), net.cidr_intersects("10.0.0.0/8", "::/0"),
        net.cidr_overlap("10.0.0.0/8", "11.0.0.1"), substring(crypto.sha256("a"), 0, 4)]]) }"#;
    assert_eq!(main_findings(rules), [r#"deny main.deny : [false, true, true, {1}, true, false, false, "ca97"]"#]);
}

#[test]
fn each_definition_of_a_test_has_its_own_outcome() {
    let text = "package main\ntest_a if true\ntest_a if { print(\"seen\"); false }\ntodo_test_b if false\ntest_c if data.mock == 1";
    let results =
        testing::test(&source(PolicyInput::Conftest, &[("t.rego", text), ("m.json", r#"{"mock": 1}"#)]).files).unwrap();
    let outcomes = Vec::from_iter(results.iter().map(|result| (result.line, result.outcome)));
    use TestOutcome::*;
    assert_eq!(outcomes, [(2, Passed), (3, Failed), (4, Skipped), (5, Passed)]);
    assert!(results[1].output[0].ends_with("seen"));
}

#[test]
fn a_file_as_windows_saves_it_reads_as_a_clean_one() {
    let folder = tempfile::tempdir().unwrap();
    let marked: Vec<u8> = "\u{feff}package a\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [("a.rego", &marked[..]), ("._a.rego", b"\0"), ("README.md", b"\xff")] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let expected = Files::from([("a.rego".to_owned(), "package a\n".to_owned())]);
    assert_eq!(
        [read(folder.path()).unwrap(), read(&folder.path().join("a.rego")).unwrap()],
        [expected.clone(), expected]
    );
}

#[test]
fn the_starter_set_passes_its_own_tests() {
    let files = read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/policies")).unwrap();
    let results = testing::test(&files).unwrap();
    assert!(results.len() > 10 && results.iter().all(|result| result.outcome == TestOutcome::Passed), "{results:#?}");
    assert!(check(&Source { files, input: PolicyInput::Conftest }).unwrap().warnings.is_empty());
}
