use super::*;

fn refusal(items: &Items) -> Result<Release, String> {
    render_all(items, &Overrides::default())
}

fn module(source: &str) -> String {
    format!("module \"m\" {{\n  source = \"{source}\"\n}}\n")
}

#[test]
fn modes_links_dotfiles_and_long_paths_survive() {
    let long = format!("{}/données.txt", "folder".repeat(25));
    let release = release(&[
        (".terraform.lock.hcl", EMPTY),
        ("common/files/motd", Text("hello")),
        ("dev/files", Link("../common/files")),
        ("empty", Folder),
        (&long, Text("far")),
        MAIN,
        ("setup.sh", Script("#!/bin/sh")),
    ]);
    let modes: Vec<_> = release.entries.iter().map(|(name, (mode, _))| (name.as_str(), *mode)).collect();
    let expected = [
        (".terraform.lock.hcl", 0o100644),
        ("common/files/motd", 0o100644),
        ("dev/files", 0o120777),
        ("empty/", 0o40755),
        (&long, 0o100644),
        ("furrow.auto.tfvars", 0o100644),
        ("main.tf", 0o100644),
        ("setup.sh", 0o100755),
    ];
    assert_eq!(modes, expected);
    assert_eq!((release.text("dev/files"), release.text(&long)), ("../common/files", "far"));
    assert_eq!((release.contents.directory.as_str(), release.text("furrow.auto.tfvars")), (".", ""));
}

#[test]
fn tool_folders_and_local_state_stay_out() {
    let names = [
        ".git/HEAD",
        ".terraform/x",
        "errored.tfstate",
        "terraform.tfstate",
        "terraform.tfstate.backup",
        "terraform.tfstate.d/a/b",
    ];
    let items: Vec<_> = names.into_iter().map(|name| (name, EMPTY)).chain([MAIN, ("sub/.git", EMPTY)]).collect();
    assert_eq!(release(&items).names(), ["furrow.auto.tfvars", "main.tf", "sub/"]);
}

#[test]
fn a_link_that_leaves_or_loops_is_refused_by_name() {
    assert_refused(refusal(&[MAIN, ("a/key", Link("../../key"))]), "the link `a/key` leaves");
    assert_refused(refusal(&[MAIN, ("key", Link("/nowhere/key"))]), "the link `key` leaves");
    // Read as text, this one stays inside.
    assert_refused(
        refusal(&[MAIN, ("a/b/c", Link("../../d")), ("d", Folder), ("e", Link("a/b/c/../.."))]),
        "`e` leaves",
    );
    assert_refused(refusal(&[MAIN, ("ping", Link("pong")), ("pong", Link("ping"))]), "the link `ping` loops");
    assert_refused(refusal(&[MAIN, ("a/up", Link(".."))]), "the link `a/up` loops");
}

#[test]
fn an_ignore_file_can_bring_a_folder_back() {
    let release = release(&[
        (".terraformignore", Text("\u{feff}# only one\r\n*\r\n!envs/live/ \r\n*.md\r\n")),
        ("furrow.yaml", Text("directory: envs/live\nvar_files: [../../all.tfvars]")),
        ("all.tfvars", Text("a = 1")),
        ("envs/live/README.md", EMPTY),
        ("envs/live/main.tf", EMPTY),
        ("envs/live/scripts/boot", EMPTY),
        ("envs/test/main.tf", EMPTY),
        ("venv/python", Link("/nowhere/python")),
    ]);
    assert_eq!(release.names(), ["envs/live/furrow.auto.tfvars", "envs/live/main.tf", "envs/live/scripts/boot"]);
    assert!(release.text("envs/live/furrow.auto.tfvars").contains("a = 1"));
}

#[test]
fn a_root_without_configuration_is_refused() {
    assert_refused(
        refusal(&[("a/main.tf", EMPTY), ("b/c/x.tofu.json", EMPTY), (".hidden.tf", EMPTY)]),
        "one: `a`, `b/c`",
    );
    assert_refused(refusal(&[]), "no folder has a .tf");
    assert_refused(refusal(&[MAIN, (".terraformignore", Text("*.tf"))]), ".terraformignore leaves its files out");
}

#[test]
fn the_directory_must_be_in_the_source() {
    let items = [("furrow.yaml", Text("directory: a")), ("a/main.tf", EMPTY), ("b/c/main.tf", EMPTY), ("d", Link("a"))];
    assert_eq!(release(&items).contents.directory, "a");
    for (typed, directory) in [(".\\b\\c\\", "b/c"), ("b/../a", "a"), ("d", "a")] {
        assert_eq!(render_all(&items, &in_directory(typed)).unwrap().contents.directory, directory);
    }
    for (typed, cause) in [("..", "leaves the source"), ("/a", "leaves the source"), ("z", "`z` is not in the source")]
    {
        assert_refused(render_all(&items, &in_directory(typed)), cause);
    }
}

#[test]
fn a_directory_brings_only_the_modules_that_it_needs() {
    let repo = directory_of(&[
        ("envs/live/main.tf", Text(&module("../../modules/net"))),
        ("envs/test/secret.tfvars", EMPTY),
        ("modules/net/main.tf.json", Text(r#"{"module": {"m": {"source": "../names"}}}"#)),
        ("modules/net/templates/a.tpl", EMPTY),
        ("modules/names/main.tf", Text(&module("../net"))),
        ("modules/unused/main.tf", EMPTY),
    ]);
    let release = render_path(&repo.path().join("envs/live"), &Overrides::default()).unwrap();
    assert_eq!(release.contents.directory, "envs/live");
    let modules = ["modules/names/main.tf", "modules/net/main.tf.json", "modules/net/templates/a.tpl"];
    assert_eq!(release.names(), [&["envs/live/furrow.auto.tfvars", "envs/live/main.tf"], &modules[..]].concat());
}

#[test]
fn an_example_brings_its_repository_but_not_the_other_examples() {
    let repo = directory_of(&[
        ("main.tf", Text(&module("./modules/used"))),
        ("examples/one/main.tf", Text(&module("../.."))),
        ("examples/two/main.tf", EMPTY),
        ("modules/used/main.tf", EMPTY),
        ("templates/a.tpl", EMPTY),
    ]);
    let release = render_path(&repo.path().join("examples/one"), &Overrides::default()).unwrap();
    let expected = "examples/one/furrow.auto.tfvars examples/one/main.tf main.tf modules/used/main.tf templates/a.tpl";
    assert_eq!(release.names().join(" "), expected);
}

#[test]
fn a_link_may_leave_a_directory_for_its_checkout() {
    let repo = directory_of(&[
        ("dev/backend.tf", Link("../common/backend.tf")),
        ("common/backend.tf", Text("terraform {\n  cloud {}\n}")),
        ("common/other.tf", EMPTY),
    ]);
    let dev = repo.path().join("dev");
    assert_refused(render_path(&dev, &Overrides::default()), "the link `backend.tf` leaves");
    fs::create_dir(repo.path().join(".git")).unwrap();
    fs::write(repo.path().join(".git/config"), "").unwrap();
    symlink("../.git/config", dev.join("git")).unwrap();
    let release = render_path(&dev, &Overrides::default()).unwrap();
    assert_eq!(release.names(), ["common/backend.tf", "dev/backend.tf", "dev/furrow.auto.tfvars", "dev/git"]);
    assert_eq!(release.contents.backend.unwrap().kind, "cloud");
}

#[test]
fn output_inside_the_source_is_not_packed_next_time() {
    let source = directory_of(&[MAIN, ("out/deployment.yaml", EMPTY)]);
    for _ in 0..2 {
        let rendered = render(source.path(), &Overrides::default(), &source.path().join("out/a.zip")).unwrap();
        assert_eq!(rendered.contents, release(&[MAIN]).contents);
    }
}

#[test]
fn a_zip_that_cannot_be_written_is_this_machines_fault() {
    let source = directory_of(&[MAIN]);
    let error = render(source.path(), &Overrides::default(), &source.path().join("no/such.zip")).unwrap_err();
    assert!(error.is_local_fault() && error.to_string().starts_with("cannot pack the release: "), "{error}");
}
