//! Git-ignored files, states and furrow's own files, and the sealed zip itself.

use std::process::Command;

use furrow_shared::model::VARIABLES_FILE;

use super::*;
use crate::Overlay;

const SECRET: Item = Text(CANARY);

fn git(folder: &Path, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    assert!(git.args(arguments).current_dir(folder).output().unwrap().status.success());
}

#[test]
fn ignore_files_are_read_as_git_reads_them() {
    let items = [
        MAIN,
        (".gitignore", Text("\u{feff}*.pem\r\n!public.pem\n/top\nprivate/\n!private/back\n{a,b}\n[z-a]\n*.tfvars\n")),
        (".terraformignore", Text("sub/.gitignore")),
        ("a", EMPTY),
        ("key.pem", SECRET),
        ("private/back", SECRET),
        ("private/deep/key", SECRET),
        ("public.pem", EMPTY),
        ("sub.own", EMPTY),
        ("sub/.gitignore", Text("!kept.pem\n*.own")),
        ("sub/a.own", SECRET),
        ("sub/kept.pem", EMPTY),
        ("sub/top", EMPTY),
        ("sub2/a.own", EMPTY),
        ("top", SECRET),
        ("{a,b}", SECRET),
    ];
    let release = release(&items);
    release.assert_seals(&["key.pem", "private/back", "private/deep/key", "sub/a.own", "top", "{a,b}"]);
    assert_eq!(release.entries.len(), items.len());
}

#[test]
fn too_many_patterns_seal_their_whole_folder() {
    let patterns = "a\n".repeat(5001);
    let release = release(&[MAIN, ("sub/.gitignore", Text(&patterns)), ("sub/key", SECRET)]);
    release.assert_seals(&["sub/.gitignore", "sub/key"]);
}

#[test]
fn values_from_an_ignored_file_are_sealed_even_if_it_is_not_packed() {
    let release = release(&[
        MAIN,
        (".gitignore", Text("mine.tfvars\nfurrow.yaml")),
        (".terraformignore", Text("mine.tfvars")),
        ("all.tfvars", Text("a = 1\nb = 2\n")),
        ("furrow.yaml", Text("var_files: [all.tfvars, mine.tfvars]\nvariables: {c: canary}")),
        ("mine.tfvars", Text("b = \"canary\"")),
    ]);
    release.assert_seals(&[VARIABLES_FILE, "furrow.yaml"]);
    assert_eq!(release.open_text(VARIABLES_FILE), "# Sourced from all.tfvars.\na = 1\n\n");
    assert_eq!(release.text(VARIABLES_FILE).matches(CANARY).count(), 2);
}

#[test]
fn what_git_tracks_stays_open_unless_an_overlay_replaces_it() {
    let repository = directory_of(&[
        (".gitignore", Text("*.pem\n*.tfvars")),
        ("app/main.tf", EMPTY),
        ("app/mine.pem", SECRET),
        ("app/tracked é.pem", EMPTY),
        ("mine.tfvars", Text("a = \"canary\"")),
        ("tracked.tfvars", Text("b = 1")),
    ]);
    let (top, app) = (repository.path(), repository.path().join("app"));
    git(top, &["init"]);
    git(top, &["add", "--force", "app/tracked é.pem", "tracked.tfvars"]);
    let var_files = vec![top.join("mine.tfvars"), "../tracked.tfvars".into()];
    let release = render_path(&app, &Overrides { var_files, ..Overrides::default() }).unwrap();
    release.assert_seals(&[VARIABLES_FILE, "mine.pem"]);
    assert!(release.open_text(VARIABLES_FILE).contains("b = 1"));

    let overlays = vec![Overlay::Texts([("tracked é.pem".into(), CANARY.into())].into())];
    let overlaid = Overrides { overlays, ..Overrides::default() };
    render_path(&app, &overlaid).unwrap().assert_seals(&["mine.pem", "tracked é.pem"]);

    fs::create_dir_all(top.join(".git/info")).unwrap();
    fs::write(top.join(".git/info/exclude"), ".env").unwrap();
    fs::write(app.join(".env"), CANARY).unwrap();
    render_path(&app, &Overrides::default()).unwrap().assert_seals(&[".env", "mine.pem"]);
    fs::remove_file(app.join(".env")).unwrap();

    fs::write(top.join(".git/index"), "damaged").unwrap();
    render_path(&app, &Overrides::default()).unwrap().assert_seals(&["mine.pem", "tracked é.pem"]);
}

#[test]
fn a_fetched_checkout_tracks_all_but_its_overlays() {
    let checkout = directory_of(&[MAIN, (".gitignore", Text("*.pem")), ("tracked.pem", EMPTY)]);
    let texts = [(".gitignore", "*.key"), ("a.key", CANARY), ("a.pem", CANARY), ("plain", "")];
    let overlays = vec![Overlay::Texts(texts.map(|(name, text)| (name.into(), text.into())).into())];
    let overrides = Overrides { overlays, is_checkout: true, ..Overrides::default() };
    render_path(checkout.path(), &overrides).unwrap().assert_seals(&["a.key", "a.pem"]);
}

#[test]
fn states_and_plans_are_sealed_under_any_name() {
    let state = r#"{"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": "canary"}"#;
    let wide = Vec::from_iter(format!("\u{feff}{state}").encode_utf16().flat_map(u16::to_le_bytes));
    let (plan, other) = (zip_of(&[("tfplan", SECRET)]), zip_of(&[("index.js", Text("tfplan"))]));
    let items = [
        MAIN,
        ("backup.json", Text(state)),
        ("code.zip", Bytes(&other)),
        ("encrypted", Text(r#"{"meta": {}, "encrypted_data": "canary"}"#)),
        ("notes.md", Text(r#"A state has "terraform_version": and "serial": keys."#)),
        ("old/prod.tfstate", SECRET),
        ("out/sealed.zip", SECRET),
        ("plan.out", Bytes(&plan)),
        ("prod.tfstate.1", SECRET),
        ("settings.json", Text(r#"{"terraform_version": "1.9.0"}"#)),
        ("wide.txt", Bytes(&wide)),
    ];
    let release = release(&items);
    let sealed =
        ["backup.json", "encrypted", "old/prod.tfstate", "out/sealed.zip", "plan.out", "prod.tfstate.1", "wide.txt"];
    release.assert_seals(&sealed);
    assert!(items.iter().all(|(name, item)| release.entries[*name].1 == item.content()));
}

#[test]
fn an_embedded_home_is_in_neither_zip() {
    let home = ["store/furrow.db", "store/secrets/a", "work/a/main.tf", "work.tools/tofu", "events.jsonl"];
    let names = Vec::from_iter(["", ".furrow/"].iter().flat_map(|at| home.map(|name| format!("{at}{name}"))));
    let mut items = vec![MAIN, ("app/store/a", EMPTY), ("app/work", EMPTY)];
    items.extend(names.iter().map(|name| (name.as_str(), SECRET)));
    let release = release(&items);
    release.assert_seals(&[]);
    assert_eq!(release.names(), ["app/store/a", "app/work", VARIABLES_FILE, "main.tf"]);
}

#[test]
fn a_link_brings_nothing_from_a_home_above_the_source() {
    let repository = directory_of(&[
        (".git/HEAD", EMPTY),
        ("app/key", Link("../store/secrets/a")),
        ("app/main.tf", EMPTY),
        ("store/furrow.db", EMPTY),
        ("store/secrets/a", SECRET),
    ]);
    render_path(&repository.path().join("app"), &Overrides::default()).unwrap().assert_seals(&[]);
}

#[test]
fn the_sealed_zip_is_private_never_packed_and_never_stale() {
    let source = directory_of(&[MAIN, ("a.tfstate", SECRET), ("out", Folder)]);
    let (zip, sealed) = (source.path().join("out/release.zip"), source.path().join("out").join(SEALED_FILE));
    let again = || render(source.path(), &Overrides::default(), &zip).unwrap().sealed;
    let first = again().unwrap();
    assert_eq!(first.path, sealed);
    fs::set_permissions(&sealed, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(again().unwrap(), first);
    assert_eq!(sealed.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let error = render(&sealed, &Overrides::default(), &zip).unwrap_err();
    assert!(error.to_string().contains("rename it") && sealed.exists());

    fs::remove_file(source.path().join("a.tfstate")).unwrap();
    assert!(again().is_none() && !sealed.exists());
}

#[test]
fn a_sealed_zip_that_cannot_be_written_leaves_no_open_one() {
    let (source, out) = (directory_of(&[MAIN, ("a.tfstate", SECRET)]), directory_of(&[(SEALED_FILE, Folder)]));
    let zip = out.path().join("release.zip");
    fs::write(&zip, "earlier").unwrap();
    assert!(render(source.path(), &Overrides::default(), &zip).unwrap_err().is_local_fault());
    assert!(!zip.exists());
}
