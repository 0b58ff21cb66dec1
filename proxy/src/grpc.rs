//! The little of gRPC that the proxy speaks itself: a call with an empty request, and an answer to one.

use bytes::Bytes;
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

/// `None` when the server has no such method.
pub(crate) async fn call(server: &SendRequest<Bytes>, path: &str) -> Result<Option<Vec<u8>>> {
    let request = Request::post(format!("http://localhost{path}")).header(CONTENT_TYPE, GRPC).header(TE, "trailers");
    let request = request.body(()).map_err(std::io::Error::other)?;
    let (response, mut sending) = server.clone().ready().await?.send_request(request, false)?;
    // A server that refuses the method may have closed the stream already, and its answer says so.
    let _ = sending.send_data(framed(&[]), true);

    let (head, mut body) = response.await?.into_parts();
    let mut received = Vec::new();
    let mut ending = head.headers;
    if !ending.contains_key(STATUS) {
        while let Some(chunk) = body.data().await.transpose()? {
            body.flow_control().release_capacity(chunk.len())?;
            received.extend_from_slice(&chunk);
        }
        ending = body.trailers().await?.unwrap_or_default();
    }
    let text = |name| ending.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match (text(STATUS), received.split_first_chunk::<5>()) {
        (OK, Some((&[0, a, b, c, d], message))) if message.len() == u32::from_be_bytes([a, b, c, d]) as usize => {
            Ok(Some(message.to_vec()))
        }
        (UNIMPLEMENTED, _) => Ok(None),
        (status, _) => Err(ProxyError::NoSchema(format!("{path} ended with status {status} {}", text("grpc-message")))),
    }
}

/// `None` says that there is no such method.
pub(crate) fn answer(mut respond: SendResponse<Bytes>, message: Option<&[u8]>) -> std::result::Result<(), h2::Error> {
    let mut head = Response::new(());
    head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(GRPC));
    let mut body = respond.send_response(head, false)?;
    if let Some(message) = message {
        body.send_data(framed(message), false)?;
    }
    let mut trailers = HeaderMap::new();
    trailers.insert(STATUS, HeaderValue::from_static(if message.is_some() { OK } else { UNIMPLEMENTED }));
    body.send_trailers(trailers)
}
