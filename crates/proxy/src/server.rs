//! The side that the engine sees.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use h2::RecvStream;
use h2::client::SendRequest;
use h2::server::SendResponse;
use http::Request;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, SetOnce};

use crate::gate::Gate;
use crate::provider::Provider;
use crate::schema::types_call;
use crate::write_ahead::Journal;
use crate::{ProxyError, Result, Schema, grpc, relay, stand_in};

struct Proxy {
    schema: Schema,
    /// Set by the first call that only the real provider can answer.
    wanted: SetOnce<()>,
    provider: SetOnce<SendRequest<Bytes>>,
    dismissed: Notify,
    journal: Option<Journal>,
    gate: Option<Gate>,
}

pub(crate) async fn serve(folder: &Path) -> Result<()> {
    let (program, schema) = stand_in::read(folder)?;
    // Like any provider it ignores Ctrl-C, and leaves the order of stopping to the engine.
    let _interrupts = signal(SignalKind::interrupt())?;
    let private = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    let socket = private.path().join("s");
    let listener = UnixListener::bind(&socket)?;
    writeln!(std::io::stdout(), "1|{}|unix|{}|grpc|", schema.protocol, socket.display())?;

    let proxy = Arc::new(Proxy {
        schema,
        wanted: SetOnce::new(),
        provider: SetOnce::new(),
        dismissed: Notify::new(),
        journal: Journal::of_environment(),
        gate: Gate::of_environment(),
    });
    let accept = async {
        loop {
            tokio::spawn(proxy.clone().converse(listener.accept().await?.0));
        }
    };
    let mut running = None;
    let result = tokio::select! {
        biased;
        () = proxy.dismissed.notified() => Ok(()),
        result = proxy.run_provider(&program, &mut running) => result,
        result = accept => result,
    };
    if let Some(provider) = &mut running {
        proxy.gate.iter().for_each(Gate::report);
        provider.shut_down().await;
    }
    result
}

impl Proxy {
    /// Returns only when the provider has failed.
    async fn run_provider(&self, program: &Path, running: &mut Option<Provider>) -> Result<()> {
        self.wanted.wait().await;
        let provider = running.insert(Provider::start(program, Some(self.schema.protocol)).await?);
        if self.schema.must_be_asked_for()? {
            grpc::call(&provider.calls, types_call(provider.protocol)).await?;
        }
        let _ = self.provider.set(provider.calls.clone());
        provider.ended().await;
        Err(ProxyError::Ended)
    }

    async fn converse(self: Arc<Self>, engine: UnixStream) -> std::result::Result<(), h2::Error> {
        let mut builder = h2::server::Builder::new();
        builder.initial_window_size(grpc::WINDOW).initial_connection_window_size(grpc::WINDOW);
        let mut connection = builder.handshake(engine).await?;
        while let Some((request, respond)) = connection.accept().await.transpose()? {
            tokio::spawn(self.clone().take_call(request, respond));
        }
        Ok(())
    }

    async fn stop_when_told(self: Arc<Self>, path: String) {
        if let Some(journal) = &self.journal {
            journal.leave_to_stop().await;
            let _ = grpc::call(self.provider.wait().await, &path).await;
        }
    }

    async fn take_call(self: Arc<Self>, request: Request<RecvStream>, respond: SendResponse<Bytes>) {
        let path = request.uri().path();
        let own_answer = match path.rsplit('/').next().unwrap_or_default() {
            _ if path == types_call(self.schema.protocol) => Some(&self.schema.types[..]),
            "GetResourceIdentitySchemas" => self.schema.identities.as_deref(),
            "Stop" | "StopProvider" if !self.wanted.initialized() => Some(&[][..]),
            // A provider that hears this abandons requests which the cloud then carries out. The engine need not know.
            "Stop" | "StopProvider" if self.journal.is_some() => {
                tokio::spawn(self.clone().stop_when_told(path.to_owned()));
                Some(&[][..])
            }
            "ApplyResourceChange" if let Some(journal) = &self.journal => {
                let _ = self.wanted.set(());
                return journal.apply(&self.schema, request, respond, self.provider.wait().await).await;
            }
            _ if path == grpc::SHUTDOWN => {
                self.dismissed.notify_one();
                Some(&[][..])
            }
            _ => {
                // The engine opens the plugin library's own streams at once. They wait, and start nothing.
                if !path.starts_with("/plugin.") {
                    let _ = self.wanted.set(());
                }
                let provider = self.provider.wait().await;
                return match &self.gate {
                    Some(gate) => gate.pass(request, respond, provider).await,
                    None => relay::forward(request, respond, provider.clone()).await,
                };
            }
        };
        // Answering a request that is still being sent would reset its stream.
        let mut rest = request.into_body();
        while let Some(Ok(_)) = rest.data().await {}
        let _ = grpc::answer(respond, own_answer);
    }
}
