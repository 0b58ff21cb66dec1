//! Forwards one call in both directions at once, without reading its messages.

use std::future::{pending, poll_fn};

use bytes::Bytes;
use h2::client::SendRequest;
use h2::server::SendResponse;
use h2::{Error, RecvStream, SendStream};
use http::{Request, Response};

/// A caller that cancels is heard at once: this returns, and dropping the provider's stream resets it.
pub(crate) async fn forward(request: Request<RecvStream>, respond: SendResponse<Bytes>, provider: SendRequest<Bytes>) {
    let mut caller = Caller { respond, body: None };
    let Err(error) = exchange(request, &mut caller, provider).await else { return };
    match error.reason().filter(|_| error.is_reset()) {
        Some(reason) => caller.respond.send_reset(reason),
        // The provider is gone, and the proxy is about to exit. A reset would pass for an orderly failure, where
        // a broken connection tells the engine that the call may have been half done.
        None => pending().await,
    }
}

struct Caller {
    respond: SendResponse<Bytes>,
    body: Option<SendStream<Bytes>>,
}

async fn exchange(
    request: Request<RecvStream>,
    caller: &mut Caller,
    provider: SendRequest<Bytes>,
) -> Result<(), Error> {
    let (head, from_caller) = request.into_parts();
    let (response, mut to_provider) = provider.ready().await?.send_request(Request::from_parts(head, ()), false)?;
    let ask = async {
        // A provider may answer without reading the rest, so only the answer's fate counts.
        let _ = copy(from_caller, &mut to_provider).await;
        pending().await
    };
    let answer = async {
        let (head, from_provider) = tokio::select! {
            biased;
            response = response => response?.into_parts(),
            _ = poll_fn(|context| caller.respond.poll_reset(context)) => return Ok(()),
        };
        // An error comes as headers alone, and must stay in that form.
        let is_whole = head.headers.contains_key("grpc-status");
        let body = caller.body.insert(caller.respond.send_response(Response::from_parts(head, ()), is_whole)?);
        if is_whole { Ok(()) } else { copy(from_provider, body).await }
    };
    tokio::select! {
        result = ask => result,
        result = answer => result,
    }
}

/// Buffers what `to` cannot take yet. Both peers hold each message whole anyway.
async fn copy(mut from: RecvStream, to: &mut SendStream<Bytes>) -> Result<(), Error> {
    loop {
        let chunk = tokio::select! {
            biased;
            chunk = from.data() => chunk.transpose()?,
            _ = poll_fn(|context| to.poll_reset(context)) => return Ok(()),
        };
        let Some(chunk) = chunk else { break };
        from.flow_control().release_capacity(chunk.len())?;
        to.send_data(chunk, false)?;
    }
    match from.trailers().await? {
        Some(trailers) => to.send_trailers(trailers),
        None => to.send_data(Bytes::new(), true),
    }
}

#[cfg(test)]
mod tests {
    use h2::Reason;
    use http::HeaderMap;
    use tokio::sync::mpsc;

    use super::*;

    type Call = (Request<RecvStream>, SendResponse<Bytes>);

    async fn connection() -> (SendRequest<Bytes>, mpsc::UnboundedReceiver<Call>) {
        let ((near, far), (calls, received)) = (tokio::io::duplex(1 << 16), mpsc::unbounded_channel());
        tokio::spawn(async move {
            let mut server = h2::server::handshake(far).await.unwrap();
            while let Some(Ok(call)) = server.accept().await {
                calls.send(call).unwrap();
            }
        });
        let (client, connection) = h2::client::handshake(near).await.unwrap();
        tokio::spawn(connection);
        (client, received)
    }

    /// Both ends of one relayed call.
    async fn relayed() -> (h2::client::ResponseFuture, SendStream<Bytes>, Call) {
        let ((mut engine, mut at_proxy), (provider, mut at_provider)) = (connection().await, connection().await);
        let (response, sending) = engine.send_request(Request::post("http://p/A/B").body(()).unwrap(), false).unwrap();
        let (request, respond) = at_proxy.recv().await.unwrap();
        tokio::spawn(forward(request, respond, provider));
        (response, sending, at_provider.recv().await.unwrap())
    }

    async fn receive(stream: &mut RecvStream, length: usize) -> Vec<u8> {
        let mut received = Vec::new();
        while received.len() < length {
            let chunk = stream.data().await.unwrap().unwrap();
            stream.flow_control().release_capacity(chunk.len()).unwrap();
            received.extend(chunk);
        }
        received
    }

    #[tokio::test]
    async fn both_sides_stream_past_the_window_and_the_trailers_arrive() {
        let (response, mut sending, (request, mut respond)) = relayed().await;
        assert_eq!(request.uri().path(), "/A/B");
        let (mut asked, mut answering) =
            (request.into_body(), respond.send_response(Response::new(()), false).unwrap());
        let mut answered = response.await.unwrap().into_body();
        for round in 0..3 {
            let message: Bytes = (0..300_000_u32).map(|index| (index % 251) as u8 ^ round).collect();
            sending.send_data(message.clone(), false).unwrap();
            answering.send_data(receive(&mut asked, message.len()).await.into(), false).unwrap();
            assert!(receive(&mut answered, message.len()).await == message);
        }
        let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), "3".parse().unwrap())]);
        answering.send_trailers(trailers.clone()).unwrap();
        assert!(answered.data().await.is_none());
        assert_eq!(answered.trailers().await.unwrap(), Some(trailers));
    }

    #[tokio::test]
    async fn an_error_stays_headers_alone() {
        let (response, _sending, (_request, mut respond)) = relayed().await;
        respond.send_response(Response::builder().header("grpc-status", "12").body(()).unwrap(), true).unwrap();
        let response = response.await.unwrap();
        assert_eq!(response.headers()["grpc-status"], "12");
        assert!(response.body().is_end_stream());
    }

    #[tokio::test]
    async fn a_reset_from_either_side_reaches_the_other() {
        let (_response, mut sending, (_request, mut respond)) = relayed().await;
        sending.send_reset(Reason::CANCEL);
        assert_eq!(poll_fn(|context| respond.poll_reset(context)).await.unwrap(), Reason::CANCEL);

        let (response, _sending, (_request, mut respond)) = relayed().await;
        respond.send_reset(Reason::INTERNAL_ERROR);
        assert_eq!(response.await.unwrap_err().reason(), Some(Reason::INTERNAL_ERROR));
    }
}
