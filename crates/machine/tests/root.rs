//! A command under another root.
#![cfg(test)]

use furrow_machine::{Materials, Root, Tasks};

/// The root is empty, so this fails with or without the right to `chroot`.
#[test]
fn a_command_that_the_root_lacks_does_not_run_on_the_host() {
    let (root, host) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mark = host.path().join("mark");
    let text = format!("tasks: [{{kind: file, name: /a, on_change_execute: [touch, '{}']}}]", mark.display());
    let tasks = Tasks::read("test.yaml", text.as_bytes()).unwrap();
    let error = tasks.apply(&Root::open(root.path()).unwrap(), &Materials::new(), drop).unwrap_err().to_string();
    assert!(error.contains("cannot run `touch` inside"), "{error}");
    assert!(!mark.exists());
}
