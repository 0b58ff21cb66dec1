//! The project file and `atlantis.yaml`, each at the top of a small repository.

#![no_main]

use std::fs;

use furrow_repository::Project;
use furrow_repository::init::init;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().expect("a folder");
    let root = folder.path();
    for path in [".git", "a", "live/b"] {
        fs::create_dir_all(root.join(path)).expect("a folder");
        fs::write(root.join(path).join("main.tf"), "output \"o\" { value = 1 }").expect("a file");
    }
    fs::write(root.join("atlantis.yaml"), bytes).expect("a file");
    if init(root).is_ok() {
        assert!(matches!(Project::find(root), Ok(Some(_))));
    }
    fs::write(root.join("furrow.yaml"), bytes).expect("a file");
    if let Ok(Some(project)) = Project::find(root) {
        assert_eq!(project.ordered().len(), project.members.len());
    }
});
