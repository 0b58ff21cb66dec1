//! The readers of what people type: requests, parameters, settings and variable files. And the masker.

#![no_main]

use furrow_shared::mask::Masker;
use furrow_shared::model::Settings;
use furrow_shared::specs::parameters::Parameters;
use furrow_shared::specs::request::Request;
use furrow_shared::specs::variables::{self, Layer, VariableFile};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let parameters = Request::parse(bytes).map(|request| request.parameters).or_else(|_| Parameters::parse(bytes));
    let given = parameters.map(|parameters| Layer::Given(parameters.variables)).ok();
    if let Some(layer) = given.or_else(|| VariableFile::parse("a.tfvars", bytes).map(Layer::File).ok()) {
        variables::merge(&[layer], &Default::default());
    }
    for (key, text) in furrow_shared::formats::document::flat_pairs(bytes).unwrap_or_default() {
        let _ = Settings::default().set(&key, &text);
    }
    let text = String::from_utf8_lossy(bytes);
    let secret: String = text.chars().take(12).collect();
    // The masker leaves very short secrets alone, and counts a run of white space as one byte.
    let is_too_short = Vec::from_iter(secret.split_ascii_whitespace()).join(" ").len() < 4;
    assert!(Masker::new([secret]).mask(&text).contains("(sensitive)") || is_too_short);
});
