//! Lets a plan's calls through to the provider: reads as fast as their services answer well, and the rest as the
//! engine alone would.

use std::collections::BTreeMap;
use std::fs::File;
use std::future::pending;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use furrow_shared::engine::phrases::may_come_of_haste;
use furrow_shared::model::Calls;
use h2::client::SendRequest;
use h2::server::SendResponse;
use h2::{Reason, RecvStream};
use http::Request;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use crate::pace::{Pace, Reads};
use crate::window::{USUAL, Window};
use crate::{grpc, protobuf, relay};

/// Before each further try of a read that was refused, for providers that do not retry by themselves.
const PAUSES: [u64; 5] = [1, 2, 4, 8, 16];
const LOCK_PAUSE: Duration = Duration::from_millis(10);
const ERROR_SEVERITY: u64 = 1;

pub(crate) struct Gate {
    pace: Pace,
    started: Instant,
    window: Mutex<Window<oneshot::Sender<u64>>>,
    calls: Mutex<BTreeMap<String, Calls>>,
    /// For calls that may reach the cloud and are no refresh.
    others: Semaphore,
    /// For those that may run programs. It keeps all but ten of this proxy's from polling for a lock.
    programs: Semaphore,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// In both protocols the diagnostics are the second field, and have a severity, a summary and a detail.
fn is_refused_for_now(response: &[u8]) -> bool {
    let is_error = |diagnostic: &&[u8]| protobuf::number(diagnostic, 1).is_ok_and(|it| it == ERROR_SEVERITY);
    let errors = protobuf::repeated(response, 2).unwrap_or_default().into_iter().filter(is_error);
    errors.flat_map(|error| [2, 3].map(|field| protobuf::text(error, field))).flatten().any(|it| may_come_of_haste(&it))
}

impl Gate {
    pub fn of_environment() -> Option<Self> {
        let pace = Pace::of_environment()?;
        Some(Self {
            window: Window::new(pace.learnt.clone().unwrap_or_default()).into(),
            pace,
            started: Instant::now(),
            calls: Mutex::default(),
            others: Semaphore::new(USUAL),
            programs: Semaphore::new(USUAL),
        })
    }

    pub async fn pass(
        &self,
        request: Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
        provider: &SendRequest<Bytes>,
    ) {
        let turn = match request.uri().path().rsplit('/').next().unwrap_or_default() {
            "ReadResource" => return self.read(request, respond, provider).await,
            _ if self.pace.learnt.is_none() => Some((None, None)),
            "ReadDataSource" | "OpenEphemeralResource" => self.turn_to_run_programs().await,
            "PlanResourceChange" | "ImportResourceState" | "UpgradeResourceState" => {
                self.others.acquire().await.ok().map(|permit| (Some(permit), None))
            }
            "Stop" | "StopProvider" => {
                [&self.others, &self.programs].into_iter().for_each(Semaphore::close);
                locked(&self.window).drop_waiting();
                Some((None, None))
            }
            _ => Some((None, None)),
        };
        match turn {
            Some(_turn) => relay::forward(request, respond, provider.clone()).await,
            None => respond.send_reset(Reason::CANCEL),
        }
    }

    /// Ten files, locked in turn by the proxies of all the plan's providers. The kernel frees a dead one's.
    async fn turn_to_run_programs(&self) -> Option<(Option<SemaphorePermit<'_>>, Option<File>)> {
        let permit = self.programs.acquire().await.ok()?;
        while !self.programs.is_closed() {
            for slot in 0..USUAL {
                let file = File::create(self.pace.folder.join(format!("slot-{slot}"))).ok()?;
                if !matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
                    return Some((Some(permit), Some(file)));
                }
            }
            tokio::time::sleep(LOCK_PAUSE).await;
        }
        None
    }

    async fn read(
        &self,
        request: Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
        provider: &SendRequest<Bytes>,
    ) {
        let (head, body) = request.into_parts();
        let Ok(grpc::Received { message: Some(message), .. }) = grpc::receive(body).await else { return };
        let (kind, mut pauses) = (protobuf::text(&message, 1).unwrap_or_default(), PAUSES.into_iter());
        loop {
            let Some(number) = self.turn_to_read(&kind).await else { return respond.send_reset(Reason::CANCEL) };
            let asked = Instant::now();
            // The provider is gone, and the proxy is about to exit.
            let Ok(received) = grpc::exchange(provider, Request::from_parts(head.clone(), ()), &message).await else {
                return pending().await;
            };
            let milliseconds = asked.elapsed().as_millis() as u64;
            locked(&self.calls).entry(kind.clone()).or_default().add(Calls { count: 1, milliseconds });
            let is_refused = received.message.as_deref().is_some_and(is_refused_for_now);
            let has_hurried = self.change_window(|window, now| window.answer(number, now, is_refused));
            match pauses.next().filter(|_| is_refused && has_hurried) {
                Some(seconds) => tokio::time::sleep(Duration::from_secs(seconds)).await,
                None => return drop(grpc::reply(respond, received)),
            }
        }
    }

    /// Nothing once the engine has said to stop.
    async fn turn_to_read(&self, kind: &str) -> Option<u64> {
        let (admission, admitted) = oneshot::channel();
        match self.pace.learnt {
            _ if self.others.is_closed() => return None,
            Some(_) => self.change_window(|window, now| window.arrive(kind, now, admission)),
            None => return Some(0),
        };
        admitted.await.ok()
    }

    /// Starts what then may, and returns whether the window has ever been wider than the engine's own.
    fn change_window(&self, change: impl FnOnce(&mut Window<oneshot::Sender<u64>>, Duration)) -> bool {
        let (mut window, now) = (locked(&self.window), self.started.elapsed());
        change(&mut window, now);
        window.admit(now).into_iter().for_each(|(number, admission)| _ = admission.send(number));
        window.has_hurried
    }

    pub fn report(&self) {
        let reads = Reads { calls: locked(&self.calls).clone(), limits: locked(&self.window).limits() };
        // The plan is none the worse for it.
        let _ = self.pace.report(&reads);
    }
}
