//! Passes a change to the provider, and its answer to the engine, each only once the worker has stored it.

use std::collections::HashMap;
use std::future::pending;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use h2::RecvStream;
use h2::client::SendRequest;
use h2::server::SendResponse;
use http::Request;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use crate::change::{JOURNAL_VARIABLE, Message};
use crate::codec::{Codec, refusal};
use crate::{Schema, grpc};

const NOT_SENT: &str = "furrow could not write this change to its journal, so it was not sent to the provider";

pub(crate) struct Journal {
    socket: PathBuf,
    codecs: Mutex<HashMap<String, Option<Arc<Codec>>>>,
}

type Worker = BufReader<UnixStream>;

/// Whether it says to go on.
async fn tell(worker: &mut Worker, message: &Message) -> bool {
    let (mut reply, Ok(line)) = (String::new(), serde_json::to_string(message)) else { return false };
    worker.write_all((line + "\n").as_bytes()).await.is_ok()
        && worker.read_line(&mut reply).await.is_ok()
        && reply == "true\n"
}

impl Journal {
    pub fn of_environment() -> Option<Self> {
        std::env::var_os(JOURNAL_VARIABLE).map(|socket| Self { socket: socket.into(), codecs: Mutex::default() })
    }

    /// The connection on which the worker has agreed to `message`.
    async fn ask(&self, message: &Message) -> Option<Worker> {
        let mut worker = BufReader::new(UnixStream::connect(&self.socket).await.ok()?);
        tell(&mut worker, message).await.then_some(worker)
    }

    /// Returns if the worker wants the provider to abandon its calls, which may be never.
    pub async fn leave_to_stop(&self) {
        if self.ask(&Message::Stop).await.is_none() {
            pending().await
        }
    }

    pub async fn apply(
        &self,
        schema: &Schema,
        request: Request<RecvStream>,
        respond: SendResponse<Bytes>,
        provider: &SendRequest<Bytes>,
    ) {
        let (head, body) = request.into_parts();
        let Ok(grpc::Received { message: Some(change), .. }) = grpc::receive(body).await else { return };
        let codec = Codec::type_in(&change).and_then(|name| {
            let mut codecs = self.codecs.lock().unwrap_or_else(PoisonError::into_inner);
            codecs.entry(name).or_insert_with_key(|name| Codec::new(schema, name).map(Arc::new)).clone()
        });
        let agreed =
            async { Some((self.ask(&Message::Intent(codec.as_ref()?.intent(&change))).await?, codec.as_ref()?)) };
        let Some((mut worker, codec)) = agreed.await else {
            return drop(grpc::answer(respond, Some(&refusal(NOT_SENT))));
        };
        // The provider is gone, and the proxy is about to exit. That tells the engine that the call may be half done.
        let Ok(received) = grpc::exchange(provider, Request::from_parts(head, ()), &change).await else {
            return pending().await;
        };
        // Without an answer the call stays in flight for the journal. The engine gets it in any case.
        if let Some(answer) = received.message.as_ref().and_then(|response| codec.answer(response)) {
            tell(&mut worker, &Message::Answer(answer)).await;
        }
        let _ = grpc::reply(respond, received);
    }
}
