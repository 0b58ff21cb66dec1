use super::*;

const AROUND: [(&str, Item); 9] = [
    (".git/HEAD", EMPTY),
    ("policies/a.json", EMPTY),
    ("policies/b.txt", EMPTY),
    ("policies/deep/c.json", EMPTY),
    ("current", Link("policies/a.json")),
    ("build/out.zip", EMPTY),
    ("other/main.tf", EMPTY),
    ("other/terraform.tfstate", EMPTY),
    ("run.sh", EMPTY),
];

/// What the source `app` brings from around it, and its warnings.
fn brought(items: &Items) -> (String, Vec<String>) {
    let repo = directory_of(&[&AROUND[..], items].concat());
    let app = repo.path().join("app");
    let release = render_path(&app, &Overrides::default()).unwrap();
    let names =
        release.names().into_iter().filter(|name| release.contents.directory != "." && !name.starts_with("app/"));
    let names = Vec::from_iter(names).join(" ");
    assert_eq!(names.is_empty(), release.contents.directory == ".");
    (names, rendered(&app, &Overrides::default()).warnings)
}

fn in_main(text: &str) -> (String, Vec<String>) {
    brought(&[("app/main.tf", Text(text))])
}

fn local(expression: &str) -> String {
    format!("locals {{\n  up = \"${{path.module}}/..\"\n  a = {expression}\n}}\n")
}

fn resource(kind: &str, body: &str) -> String {
    format!("resource \"{kind}\" \"a\" {{\n{body}\n}}\n")
}

#[test]
fn what_is_read_by_a_literal_path_is_packed() {
    let policies = "policies/a.json policies/b.txt policies/deep/c.json";
    for (text, expected) in [
        (local(r#"jsondecode(file("../policies/a.json"))"#), "policies/a.json"),
        (local(r#""x${templatefile("${local.up}/policies/b.txt", {})}""#), "policies/b.txt"),
        (local(r#"fileexists(abspath("${path.root}/nowhere/../../current"))"#), "current policies/a.json"),
        (local(r#"fileset(local.up, "policies/*.json")"#), "policies/a.json"),
        (local(r#"fileset(path.module, "../policies/**/*.{json,yaml}")"#), "policies/a.json policies/deep/c.json"),
        (local(r#"fileset("..", "policies/${var.name}*")"#), policies),
        (resource("archive_file", "source_dir = \"../policies/\"\noutput_path = \"../build/out.zip\""), policies),
        (resource("aws_lambda_function", r#"filename = "../build/out.zip""#), "build/out.zip"),
        (
            resource("t", "provisioner \"local-exec\" {\ncommand = \"sh ../run.sh ${self.id} > ../current\"\n}"),
            "run.sh",
        ),
        ("module m {\nsource = \"a/b/c\"\nsource_path = \"../policies\"\n}".to_owned(), policies),
        (local("1") + "module m {\nsource = \"${local.up}/other\"\n}", "other/main.tf"),
    ] {
        assert_eq!(in_main(&text), (expected.to_owned(), vec![]), "{text}");
    }
    let json = r#"{"//": "${file(\"../run.sh\")}", "locals": {"a": ["${file(\"../policies/b.txt\")}"]},
        "data": {"archive_file": {"a": {"source_file": "${path.module}/../policies/a.json"}}}}"#;
    assert_eq!(brought(&[("app/main.tf.json", Text(json))]).0, "policies/a.json policies/b.txt");
    let whole = in_main(&resource("archive_file", r#"source_dir = "..""#)).0;
    assert_eq!(whole, format!("build/out.zip current other/main.tf {policies} run.sh"));
}

#[test]
fn a_modules_paths_start_where_the_engines_do() {
    let module = local(r#"[file("../run.sh"), file("${path.module}/../../current"), file("${var.folder}/b.txt")]"#);
    let main = "module m {\nsource = \"./m\"\nfolder = \"${path.module}/../policies\"\n}";
    let names = brought(&[("app/main.tf", Text(main)), ("app/m/main.tf", Text(&module))]).0;
    assert_eq!(names, "current policies/a.json policies/b.txt run.sh");
}

#[test]
fn mere_text_and_outputs_bring_nothing_and_move_nothing() {
    for text in [
        local(r#"["../", "../run.sh", abspath(local.up), file(".."), file("../gone"), fileset("..", "*.yaml")]"#),
        local(r#"[file("../policies/${var.name}"), file(local.a), "file(\"../run.sh\")"] # file("../run.sh")"#),
        local(r#""${local.a}${local.a}""#) + &resource("t", "filename = local.a"),
        resource("local_file", r#"filename = "${path.module}/../run.sh""#),
        resource("archive_file", "output_path = \"../build/out.zip\"\nsource {\nfilename = \"../run.sh\"\n}")
            + &resource("aws_lambda_function", r#"filename = "./../build/out.zip""#),
        resource("t", "source = \"..\"\npath = \"../run.sh\"\nprogram = [\"/bin/sh\"]"),
    ] {
        assert_eq!(in_main(&text), (String::new(), vec![]), "{text}");
    }
}

#[test]
fn what_cannot_be_packed_is_named() {
    let elsewhere = directory_of(&[("key", EMPTY)]);
    let name = elsewhere.path().file_name().unwrap().display();
    for (expression, cause) in [
        (format!("file(\"../../{name}/key\")"), "--directory"),
        (format!("file(\"{}/key\")", elsewhere.path().display()), "use a relative path"),
        (r#"file("../other/terraform.tfstate")"#.to_owned(), "never packed"),
        (r#"file("../.git/HEAD")"#.to_owned(), "never packed"),
        (r#"fileset("../policies/${var.name}", "*")"#.to_owned(), "looks for in `../policies`"),
        (r#"try(lower(file("../policies/${var.name}.json")), "")"#.to_owned(), "looks for in `../policies`"),
        (r#"can(file(format("../%s", var.name)))"#.to_owned(), "looks for above the source"),
        (r#"fileexists("${dirname(path.cwd)}/run.sh")"#.to_owned(), "looks for above the source"),
    ] {
        let (names, warnings) = in_main(&local(&expression));
        assert!(names.is_empty() && warnings.len() == 1 && warnings[0].contains(cause), "{names} {warnings:?}");
    }
}

#[test]
fn a_computed_test_is_named_only_if_something_leads_upwards() {
    let main = Text("locals { a = fileexists(var.p) }\nmodule m { source = \"../other\" }");
    for (values, warnings) in [("p = \"here\"", 0), ("p = \"../run.sh\"", 1)] {
        assert_eq!(brought(&[("app/main.tf", main), ("app/a.auto.tfvars", Text(values))]).1.len(), warnings);
    }
}

#[test]
fn with_no_checkout_the_modules_set_the_limit() {
    let main = local(r#"[file("../near"), file("../../far")]"#) + "module m { source = \"../m\" }";
    let items = [("x/app/main.tf", Text(&main)), ("x/m/main.tf", EMPTY), ("x/near", EMPTY), ("far", EMPTY)];
    let folder = directory_of(&items);
    let release = render_path(&folder.path().join("x/app"), &Overrides::default()).unwrap();
    assert_eq!(release.names(), ["app/furrow.auto.tfvars", "app/main.tf", "m/main.tf", "near"]);
}
