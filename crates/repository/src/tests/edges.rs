use furrow_shared::engine::place::Place;
use serde_json::json;

use super::*;

const S3: &str = "terraform {\n backend \"s3\" { bucket = \"b\" }\n}\noutput \"id\" { value = 1 }\n";

fn reader(backend: &str, config: &str, more: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"r\" {{\n backend = \"{backend}\"\n config = {{ {config} }}\n {more}\n}}\n"
    )
}

#[test]
fn a_remote_state_is_traced_through_variable_files_and_modules() {
    let app =
        format!("{S3}variable \"env\" {{}}\nmodule \"m\" {{\n source = \"../../../m\"\n of = {{ env = var.env }}\n}}");
    let config = r#"bucket = "b", key = "${var.of.env}/${each.key}", region = aws_x.y.z"#;
    let repository = Repository::of(&[
        (
            "furrow.yaml",
            "workspaces:\n- {name: '{e}-{l}', directory: 'live/{e}/{l}', var_files: ../e.tfvars, backend_config: {key: '{e}/{l}'}}",
        ),
        ("live/a/e.tfvars", "env = \"a\""),
        ("live/a/net/main.tf", S3),
        ("live/a/app/main.tf", &app),
        ("live/a/docs/README", ""),
        ("live/b/e.tfvars", "env = file(\"x\")"),
        ("live/b/app/main.tf", &app),
        ("m/main.tf", &reader("s3", config, "for_each = toset([\"net\"])")),
    ]);
    let project = repository.project();
    assert_eq!(Vec::from_iter(project.ordered().iter().map(|it| it.name.as_str())), ["a-net", "a-app", "b-app"]);
    let contents = render(&project, member(&project, "a-app"), Overrides::default()).unwrap();
    assert_eq!(contents.upstreams[0].places, [Place::of("s3", &json!({"bucket": "b", "key": "a/net"}), "")].into());
    assert_eq!(member(&project, "b-app").untraced, ["module.m.data.terraform_remote_state.r"]);
    assert_eq!(project.at(&repository.path("live/a/net"))[0].directory, "live/a/net");
    assert!(Project::lists(&repository.path("m"), &"b-app".parse().unwrap()));
    assert!(!Project::lists(&repository.path("m"), &"a-docs".parse().unwrap()));
}

#[test]
fn local_states_and_engine_workspaces_are_matched() {
    let file = "workspaces:\n- {name: l, directory: l, engine_workspace: w}\n- {name: x, directory: x}\n\
                - {name: s, directory: s, engine_workspace: w, backend_config: {key: k}}\n\
                - {name: y, directory: y, after: elsewhere}";
    let project = Repository::of(&[
        ("furrow.yaml", file),
        ("l/main.tf", ""),
        ("s/main.tf", S3),
        ("x/main.tf", &reader("local", r#"path = "${path.module}/../l/terraform.tfstate.d/w/terraform.tfstate""#, "")),
        ("y/main.tf", &reader("s3", r#"bucket = "b", key = "env:/w/k""#, "")),
    ])
    .project();
    assert_eq!(upstreams(&project, "x"), ["l"]);
    assert_eq!(upstreams(&project, "y"), ["elsewhere", "s"]);
    let state = project.root.join("l/terraform.tfstate.d/w/terraform.tfstate");
    assert_eq!((&member(&project, "l").local_state, &member(&project, "s").local_state), (&Some(state), &None));
}

#[test]
fn mistakes_are_refused_with_their_line() {
    for (entry, cause) in [
        (
            "{name: b, directory: b, inputs: {v: a.id}}",
            "line 2: workspaces depend on each other in a cycle: a -> b -> a",
        ),
        ("{name: c, directory: b, inputs: {v: a.ib}}", "line 3: c -> a.ib: `a` declares no output `ib`"),
        ("{name: a, directory: b}", "line 3: `a` is already the name of `a` on line 2"),
        ("{name: b, directory: c}", "line 3: the directory `c` does not exist"),
        ("{name: b, directory: 'b/{x}'}", "line 3: the directory `b/{x}` matches no folder"),
        ("{name: b, directory: out}", "line 3: a link takes `out` out of the repository"),
    ] {
        let file = format!("workspaces:\n- {{name: a, directory: a, after: b}}\n- {entry}");
        let repository =
            Repository::of(&[("p/furrow.yaml", &file), ("p/a/a.tf", S3), ("p/b/b.tf", ""), ("o/o.tf", "")]);
        std::os::unix::fs::symlink("../o", repository.path("p/out")).unwrap();
        let refusal = Project::find(&repository.path("p")).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(Repository::of(&[("furrow.yaml", "workspaces: [")]).refusal().starts_with("furrow.yaml: line "));
}

#[test]
fn the_entry_beats_the_directorys_own_files_and_is_not_packed() {
    let repository = Repository::of(&[
        (
            "furrow.yaml",
            "workspaces:\n- {name: r, directory: .}\n- {name: a, directory: a, engine: terraform@1.9.8, inputs: {v: x.o}}",
        ),
        ("main.tf", ""),
        ("a/main.tf", "variable \"v\" {}"),
        ("a/furrow.yaml", "inputs: {v: y.o}\nafter: z"),
        ("a/.opentofu-version", "1.8.0"),
    ]);
    let digest = |name| {
        let project = repository.project();
        render(&project, member(&project, name), Overrides::default()).unwrap().digest()
    };
    let project = repository.project();
    assert_eq!(upstreams(&project, "a"), ["x", "z"]);
    let given = Overrides { variables: vec![("v".into(), "1".into())], ..Overrides::default() };
    assert!(render(&project, member(&project, "a"), given).unwrap_err().to_string().contains("takes it from `x.o`"));
    let before = digest("a");
    repository.write("a/.opentofu-version", "1.9.0");
    assert_eq!(digest("a"), before);
    let before = digest("r");
    repository.write("furrow.yaml", "workspaces:\n- {name: r, directory: .}");
    assert_eq!(digest("r"), before);
}
