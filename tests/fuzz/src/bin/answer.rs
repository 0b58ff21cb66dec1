//! Any schema and any message of a provider's are read or refused. The first byte says where the schema ends.

#![no_main]

use furrow_proxy::{Codec, Schema};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((types, message)) = bytes.split_first().and_then(|(cut, rest)| rest.split_at_checked((*cut).into()))
    else {
        return;
    };
    for protocol in [5, 6] {
        if let Some(codec) = Codec::new(&Schema::of_types(protocol, types.to_vec()), "t") {
            codec.intent(message);
            codec.answer(message);
        }
    }
});
