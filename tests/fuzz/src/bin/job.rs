//! Any text is a message, and a job reads back as itself.

#![no_main]

use furrow_shared::model::{Message, Phase};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for phase in [Phase::Plan, Phase::Apply] {
        let message = Message::parse(&String::from_utf8_lossy(bytes), phase);
        match &message {
            Message::Job(job) => assert_eq!(Message::parse(&serde_json::json!(job).to_string(), phase), message),
            Message::WakeUp(run) => drop(run.workspace()),
            Message::Malformed(malformed) => assert!(!malformed.reason.is_empty()),
            Message::Rollout(_) => {}
        }
    }
});
