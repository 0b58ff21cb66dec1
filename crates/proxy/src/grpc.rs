//! The little of gRPC that the proxy speaks itself: calls with one message each way.

use bytes::Bytes;
use h2::RecvStream;
use h2::client::SendRequest;
use h2::server::SendResponse;
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderValue, Request, Response};

use crate::{ProxyError, Result};

/// Large enough that a local peer seldom waits for leave to send.
pub(crate) const WINDOW: u32 = 16 << 20;
pub(crate) const SHUTDOWN: &str = "/plugin.GRPCController/Shutdown";

const GRPC: &str = "application/grpc";
const STATUS: &str = "grpc-status";
const OK: &str = "0";
const UNIMPLEMENTED: &str = "12";

/// Each message follows a byte that says it is not compressed, and its length.
fn framed(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

/// One side of a call that has a single message each way.
pub(crate) struct Received {
    pub message: Option<Vec<u8>>,
    /// The status, and what goes with it.
    ending: HeaderMap,
}

pub(crate) async fn receive(mut body: RecvStream) -> Result<Received> {
    let mut received = Vec::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        received.extend_from_slice(&chunk);
    }
    let is_whole =
        |&[flag, a, b, c, d]: &[u8; 5]| flag == 0 && received.len() - 5 == u32::from_be_bytes([a, b, c, d]) as usize;
    let message = received.first_chunk().is_some_and(is_whole).then(|| received.split_off(5));
    Ok(Received { message, ending: body.trailers().await?.unwrap_or_default() })
}

pub(crate) async fn exchange(server: &SendRequest<Bytes>, request: Request<()>, message: &[u8]) -> Result<Received> {
    let (response, mut sending) = server.clone().ready().await?.send_request(request, false)?;
    // A server that refuses the method may have closed the stream already, and its answer says so.
    let _ = sending.send_data(framed(message), true);
    let (head, body) = response.await?.into_parts();
    if head.headers.contains_key(STATUS) {
        Ok(Received { message: None, ending: head.headers })
    } else {
        receive(body).await
    }
}

/// Makes a call with an empty request. `None` when the server has no such method.
pub(crate) async fn call(server: &SendRequest<Bytes>, path: &str) -> Result<Option<Vec<u8>>> {
    let request = Request::post(format!("http://localhost{path}")).header(CONTENT_TYPE, GRPC).header(TE, "trailers");
    let Received { message, ending } = exchange(server, request.body(()).map_err(std::io::Error::other)?, &[]).await?;
    let text = |name| ending.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match (text(STATUS), message) {
        (OK, Some(message)) => Ok(Some(message)),
        (UNIMPLEMENTED, _) => Ok(None),
        (status, _) => Err(ProxyError::NoSchema(format!("{path} ended with status {status} {}", text("grpc-message")))),
    }
}

/// `None` says that there is no such method.
pub(crate) fn answer(respond: SendResponse<Bytes>, message: Option<&[u8]>) -> std::result::Result<(), h2::Error> {
    let mut ending = HeaderMap::new();
    ending.insert(STATUS, HeaderValue::from_static(if message.is_some() { OK } else { UNIMPLEMENTED }));
    reply(respond, Received { message: message.map(<[u8]>::to_vec), ending })
}

pub(crate) fn reply(mut respond: SendResponse<Bytes>, answer: Received) -> std::result::Result<(), h2::Error> {
    let mut head = Response::new(());
    head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(GRPC));
    let mut body = respond.send_response(head, false)?;
    if let Some(message) = answer.message {
        body.send_data(framed(&message), false)?;
    }
    body.send_trailers(answer.ending)
}
