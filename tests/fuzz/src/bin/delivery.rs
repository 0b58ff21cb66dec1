//! Any bytes are a delivery or an error, and any comment is a command, a refusal or talk.

#![no_main]

use furrow_forge::delivery::Delivery;
use furrow_shared::model::WebAddress;
use furrow_shared::specs::command::Command;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let _ = Delivery::parse(bytes);
    assert!(Command::parse(&text).is_none() || text.to_lowercase().contains("furrow"));
    if let Ok(address) = WebAddress::parse(&text, "it") {
        assert_eq!(WebAddress::parse(&address.url(), "it").as_ref(), Ok(&address));
    }
});
