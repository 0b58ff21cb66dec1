use furrow_shared::specs::parameters::Parameters;

use super::*;
use crate::Overlay;

fn requesting(parameters: &str) -> Overrides {
    Overrides { parameters: Parameters::parse(parameters.as_bytes()).unwrap(), ..Overrides::default() }
}

fn with_texts(texts: &[(&str, &str)]) -> Overrides {
    let texts = texts.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect();
    Overrides { overlays: vec![Overlay::Texts(texts)], ..Overrides::default() }
}

#[test]
fn a_request_beats_the_source_layer_by_layer() {
    let yaml = "directory: old\nvariables: {a: own, b: own, c: own}\nlabels: {x: own, y: own}\nrole: own\n\
                import_existing: true";
    let items = [("furrow.yaml", Text(yaml)), ("app/main.tf", EMPTY), ("app/more.tfvars", Text("b = 2\nc = 2\n"))];
    let overrides = requesting("directory: app\nvar_files: more.tfvars\nvariables: {c: 3}\nlabels: {y: new}");
    let release = render_all(&items, &overrides).unwrap();
    let lines = release.text("app/furrow.auto.tfvars").lines().filter(|line| line.contains('='));
    assert_eq!(Vec::from_iter(lines), ["b = 2", "a = \"own\"", "c = 3"]);
    assert_eq!(release.contents.labels, Some([("x".into(), "own".into()), ("y".into(), "new".into())].into()));
    assert!(release.contents.import_existing && release.contents.role.as_deref() == Some("own"));
    let contents = render_all(&items, &requesting("directory: app\nlabels: false\nimport_existing: false"));
    assert!(contents.is_ok_and(|release| release.contents.labels.is_none() && !release.contents.import_existing));
}

#[test]
fn an_overlay_replaces_files_and_adds_to_folders() {
    let items = [
        (".terraformignore", Text("*.tfvars")),
        ("app/main.tf", Text("old")),
        ("app/files/kept", EMPTY),
        ("app/files/same", Link("kept")),
    ];
    let upper = [("main.tf", Text("new")), (".env", EMPTY), ("files/same", Script("x")), (".git/HEAD", EMPTY)];
    let (folder, archive) = (directory_of(&upper), directory_of(&[("o.zip", Bytes(&zip_of(&upper)))]));
    for path in [folder.path().to_owned(), archive.path().join("o.zip")] {
        let mut overrides = with_texts(&[
            ("./.env", "last"),
            ("new\\x.tfvars", "a = 1"),
            ("backend_override.tf", "terraform {\n  cloud {}\n}"),
        ]);
        overrides.overlays.insert(0, Overlay::Path(path));
        overrides.parameters = requesting("directory: app\nvar_files: new/x.tfvars").parameters;
        let release = render_all(&items, &overrides).unwrap();
        assert_eq!(
            ["app/main.tf", "app/.env", "app/new/x.tfvars"].map(|name| release.text(name)),
            ["new", "last", "a = 1"]
        );
        assert_eq!(release.entries["app/files/same"], (0o100755, b"x".to_vec()));
        assert!(release.names().contains(&"app/files/kept") && !release.names().concat().contains(".git"));
        assert!(release.text("app/furrow.auto.tfvars").contains("a = 1") && release.contents.backend.is_some());
    }
}

#[test]
fn an_overlay_is_confined() {
    let items = [MAIN, ("real/file", EMPTY), ("linked", Link("real"))];
    for (path, cause) in
        [("../x", "leaves"), ("/x", "leaves"), ("linked/x", "`linked` is a folder"), ("real", "`real` is a folder")]
    {
        assert_refused(render_all(&items, &with_texts(&[(path, "")])), cause);
    }
    let upper = directory_of(&[("outside", EMPTY), ("overlay/out", Link("../outside"))]);
    let overrides = Overrides { overlays: vec![Overlay::Path(upper.path().join("overlay"))], ..Overrides::default() };
    assert_refused(render_all(&items, &overrides), "the link `out` leaves the overlay");
    let mut overrides = with_texts(&[("linked", "")]);
    overrides.parameters.var_files.push("linked/file".into());
    assert_refused(render_all(&items, &overrides), "is not a file");
}

#[test]
fn a_checkout_reaches_nothing_around_it() {
    let render = |item: (&str, Item), parameters: &str| {
        let around = [(".git/HEAD", EMPTY), ("near/main.tf", EMPTY), ("near/x.tfvars", EMPTY), ("clone/a.tf", EMPTY)];
        let root = directory_of(&[&around[..], &[item]].concat());
        render_path(&root.path().join("clone"), &Overrides { is_checkout: true, ..requesting(parameters) })
    };
    let module = Text("module \"m\" {\n  source = \"../near\"\n}\n");
    assert_refused(render(("clone/main.tf", module), ""), "the module `../near` leaves");
    assert_refused(render(("clone/up", Link("../near")), ""), "the link `up` leaves");
    for parameters in ["var_files: ../near/x.tfvars", "var_files: up/x.tfvars", "directory: up", "directory: ../near"] {
        assert_refused(render(("clone/up", Link("../near")), &format!("{parameters}\n")), "leaves");
    }
    assert_eq!(render(("clone/.git/config", EMPTY), "").unwrap().names(), ["a.tf", "furrow.auto.tfvars"]);
}

#[test]
fn hooks_are_executable_and_have_unix_line_ends() {
    let release = release(&[
        MAIN,
        ("prerun.sh", Text("\u{feff}#!/bin/sh\r\necho\r\n")),
        ("postrun.sh", Link("hooks/after")),
        ("hooks/after", Text("#!/bin/sh\necho '\r\n'")),
    ]);
    assert_eq!(release.entries["prerun.sh"], (0o100755, b"#!/bin/sh\necho\n".to_vec()));
    assert_eq!(release.entries["hooks/after"], (0o100755, b"#!/bin/sh\necho '\r\n'".to_vec()));
}
