//! Takes calls from a server's connections to a task that answers them, so that a caller who leaves cuts none short.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

const CALLS_AT_ONCE: usize = 16;

pub struct Relay<Call, Answer>(mpsc::Sender<(Call, oneshot::Sender<Answer>)>);

pub struct Inbox<Call, Answer>(mpsc::Receiver<(Call, oneshot::Sender<Answer>)>);

pub fn channel<Call, Answer>() -> (Relay<Call, Answer>, Inbox<Call, Answer>) {
    let (sender, receiver) = mpsc::channel(CALLS_AT_ONCE);
    (Relay(sender), Inbox(receiver))
}

impl<Call, Answer> Relay<Call, Answer> {
    /// Nothing once the inbox has stopped.
    pub async fn ask(&self, call: Call) -> Option<Answer> {
        let (reply, answer) = oneshot::channel();
        self.0.send((call, reply)).await.ok()?;
        answer.await.ok()
    }
}

impl<Call, Answer> Inbox<Call, Answer> {
    /// The calls that have begun by `stop` are finished.
    pub async fn answer_until(mut self, stop: impl Future, answer: impl AsyncFn(Call) -> Answer) {
        let calls = stream::poll_fn(|context| self.0.poll_recv(context)).take_until(stop);
        calls.for_each_concurrent(CALLS_AT_ONCE, async |(call, reply)| drop(reply.send(answer(call).await))).await;
    }
}

pub fn json_response(status: StatusCode, value: &Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], format!("{value}\n")).into_response()
}
