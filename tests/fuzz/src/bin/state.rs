//! Any bytes are a state or an error, and a state is still one after an address is vacated.

#![no_main]

use furrow_shared::engine::tfstate::{OldObject, State, vacate};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(State { contents: Some(contents), .. }) = State::parse(bytes) else { return };
    let Some(resource) = contents.resources.first() else { return };
    for old in [OldObject::Gone, OldObject::Deposed] {
        if let Ok(Some(edited)) = vacate(bytes, &resource.address, old) {
            State::parse(&edited).expect("the edit keeps a state readable");
        }
    }
});
