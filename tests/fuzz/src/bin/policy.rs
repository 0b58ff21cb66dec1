//! A policy set's files, and the JSON of a plan that is to be masked.

#![no_main]

use furrow_policy::{Source, check};
use furrow_shared::engine::plan::masked::mask;
use furrow_shared::mask::Masker;
use furrow_shared::model::PolicyInput;

const REGO: &str = "package terraform\ndeny contains data.word if input\n";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let masker = Masker::new(["secret".to_owned()]);
    if let Ok(masked) = mask(text.as_bytes(), &masker, text.len().is_multiple_of(2)) {
        assert!(serde_json::from_str::<serde_json::Value>(&masked).is_ok_and(|plan| plan.is_object()));
    }
    for (name, input) in [
        ("policies.hcl", PolicyInput::Hcp),
        ("scalr-policy.hcl", PolicyInput::Scalr),
        ("b.rego", PolicyInput::Conftest),
    ] {
        let files = [("a.rego", REGO), (name, text)].map(|(name, text)| (name.to_owned(), text.to_owned()));
        let _ = check(&Source { files: files.into(), input });
    }
});
