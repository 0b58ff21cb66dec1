//! The reader of HCL, in both syntaxes: as a configuration file, a variable file, a Terragrunt unit and the text of a `--var`.

#![no_main]

use furrow_shared::formats::hcl::{reads_workspace, with_workspace};
use furrow_shared::specs::declarations::File;
use furrow_shared::specs::declarations::redirect::RemoteStates;
use furrow_shared::specs::variables::{Given, Layer, VariableFile, merge};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'\n').count();
    for name in ["a.tf", "a.tf.json"] {
        let is_whole = File::read(name, bytes).is_whole;
        let rewritten = with_workspace(name, bytes, "\"${\\");
        assert_eq!(rewritten.is_some(), reads_workspace(name, bytes));
        if let Some(rewritten) = rewritten {
            assert_eq!(lines(&rewritten), lines(bytes));
            assert!(!is_whole || File::read(name, &rewritten).is_whole);
        }
        let _ = VariableFile::parse(name, bytes);
        for block in furrow_shared::specs::declarations::hidden::variable_blocks(name, bytes).unwrap_or_default() {
            assert!(block.defaults.into_iter().all(|span| bytes.get(span).is_some_and(|value| !value.is_empty())));
        }
        furrow_shared::specs::declarations::references::symbols(name, bytes);
        RemoteStates::read(&[(name.to_owned(), bytes.to_vec())]).pointed_at(&Default::default());
    }
    furrow_shared::specs::terragrunt::Block::parse(bytes);
    let given = Given::from_pairs(&[("a".into(), String::from_utf8_lossy(bytes).into())]).expect("a sound name");
    let merged = merge(&[Layer::Given(given)], &Default::default());
    assert!(VariableFile::parse("a.tfvars", merged.as_bytes()).expect("a sound file").names().eq(["a"]));
});
