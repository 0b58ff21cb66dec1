//! Secret contents reach their file, and nothing that is reported.
#![cfg(test)]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use furrow_machine::{Materials, Root, Tasks};

const SECRET: &str = "correct-horse-battery";

fn read(tasks: &str) -> (Tasks, Materials) {
    let tasks = Tasks::read("test.yaml", format!("tasks: [{tasks}]").as_bytes()).unwrap();
    let text = |is_secret| if is_secret { SECRET } else { "public" }.to_owned();
    let materials = tasks.wanted().into_iter().map(|material| (material.clone(), text(material.is_secret()))).collect();
    (tasks, materials)
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_new_secret_file_is_private_and_an_old_open_one_is_warned_of() {
    let (tasks, materials) = read(
        "{kind: file, name: /key, contents_from: keypair.web.private_key},
         {kind: file, name: /certificate, contents_from: keypair.web.certificate},
         {kind: file, name: /open, contents_from: secret.token}",
    );
    let directory = tempfile::tempdir().unwrap();
    let at = |name| directory.path().join(name);
    std::fs::write(at("open"), "").unwrap();
    std::fs::set_permissions(at("open"), PermissionsExt::from_mode(0o644)).unwrap();
    let mut warnings = Vec::new();
    let root = Root::open(directory.path()).unwrap();
    tasks.apply(&root, &materials, |outcome| warnings.push(outcome.warnings.len())).unwrap();

    assert_eq!(std::fs::read_to_string(at("key")).unwrap(), SECRET);
    assert_eq!(["key", "certificate", "open"].map(|name| mode(&at(name))), [0o600, 0o644, 0o644]);
    assert_eq!(warnings, [0, 0, 1]);
    assert_eq!(tasks.cloud_init(&materials).unwrap().matches("permissions: \"0600\"").count(), 2);
}

#[test]
fn neither_a_diff_nor_an_error_repeats_a_secret() {
    // The root is this machine's own, since no other has a `cat`.
    let directory = tempfile::tempdir().unwrap();
    let at = directory.path().display();
    let (tasks, materials) = read(&format!(
        "{{kind: file, name: '{at}/other', contents: new}},
         {{kind: file, name: '{at}/token', contents_from: secret.token,
           on_change_execute: [cat, '{at}/token', '{at}/absent']}}"
    ));
    std::fs::write(directory.path().join("other"), SECRET).unwrap();
    let (root, mut diffs) = (Root::open(Path::new("/")).unwrap(), Vec::new());
    tasks.dry_run(&root, &materials, |outcome| diffs.extend(outcome.diff)).unwrap();
    assert!(matches!(&diffs[..], [diff] if diff.contains("+new") && !diff.contains(SECRET)), "{diffs:?}");

    let error = tasks.apply(&root, &materials, drop).unwrap_err().to_string();
    assert!(error.contains("/absent: ") && !error.contains(SECRET), "{error}");
}

#[test]
fn a_missing_secret_is_named() {
    let (tasks, _) = read("{kind: file, name: /token, contents_from: secret.token}");
    assert!(tasks.cloud_init(&Materials::new()).unwrap_err().to_string().contains("has no secret.token"));
}
