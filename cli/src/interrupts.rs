//! Ctrl-C and SIGTERM. While a run can be cancelled they do that; otherwise it ends the command.

use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

static CATCHER: Mutex<Option<oneshot::Sender<()>>> = Mutex::new(None);
static LISTENING: OnceLock<()> = OnceLock::new();

/// Resolves at the next interrupt. Once it has, or is dropped, an interrupt ends the process again.
pub fn catch_next() -> Result<oneshot::Receiver<()>> {
    let (sender, receiver) = oneshot::channel();
    *CATCHER.lock().unwrap_or_else(PoisonError::into_inner) = Some(sender);
    if LISTENING.set(()).is_ok() {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        // Caught and left unanswered: a dropped SSH connection must not kill an apply.
        let hangup = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            let _hangup = hangup;
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                let catcher = CATCHER.lock().unwrap_or_else(PoisonError::into_inner).take();
                if catcher.is_none_or(|catcher| catcher.send(()).is_err()) {
                    std::process::exit(1);
                }
            }
        });
    }
    Ok(receiver)
}
