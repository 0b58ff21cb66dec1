//! Any text is a token, an upload's id and an address in an outline, or is refused.

#![no_main]

use furrow_shared::engine::tfstate::{Outputs, Resource, outline};
use furrow_shared::model::{Token, UploadId};

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(Token::id_in(text).is_none_or(|id| text.contains(id.as_str())));
    if let Ok(upload) = UploadId::parse(text, &["cv"]) {
        let id = upload.to_string();
        assert!(!id.contains(['/', '.']) && UploadId::parse(&id, &["cv"]) == Ok(upload));
    }
    outline::outline(1, &[Resource { address: text.into(), ..Resource::default() }], &Outputs::new());
});
