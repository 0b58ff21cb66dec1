//! The worker's side of the write-ahead journal. It stores what the proxies tell, and lets them go on once it has.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use furrow_engine::{Drain, Engine, Permit, Report, Stop, Tap};
use furrow_journal::{CallId, Matcher, Record};
use furrow_ledger::HeldLease;
use furrow_proxy::change::{Answer, Intent, Message, Object};
use furrow_shared::engine::tfstate::marks::Texts;
use furrow_shared::mask::marks::is_distinctive;
use furrow_shared::model::{LineKind, Options};
use furrow_worker::{Initialised, Interrupter, Log, Reason, Result, until_stored};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::task::{JoinSet, block_in_place};
use tokio::time::timeout;

/// A short outage is waited out. After that no change is sent, and the engine is stopped.
const PATIENCE: Duration = Duration::from_secs(10);
/// Only a wrapper that holds the engine's output back makes an event this late.
const EVENT_TIME: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 10;

pub struct Recorder {
    shared: Arc<Shared>,
    socket: PathBuf,
    _tasks: JoinSet<()>,
    _folder: TempDir,
}

struct Shared {
    matcher: watch::Sender<Matcher>,
    /// How many of its records are durable.
    stored: watch::Sender<usize>,
    /// Whether the engine's events can be counted on to come in time.
    has_events: AtomicBool,
    drain: Drain,
    permit: watch::Receiver<Permit>,
    interrupter: Interrupter,
    lease: HeldLease,
}

impl Recorder {
    /// Nothing where the proxy is off, or the state is to be encrypted.
    pub fn start(bench: &Initialised<'_>) -> Result<Option<Self>> {
        let (engine, session) = (&bench.engine, bench.session);
        let planned = if engine.is_proxied() { block_in_place(|| engine.directory.planned_calls())? } else { None };
        let Some(planned) = planned else { return Ok(None) };
        // Not in the work folder, whose path may be too long for a socket.
        let folder =
            tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()?;
        let socket = folder.path().join("s");
        let shared = Arc::new(Shared {
            matcher: watch::Sender::new(Matcher::new(planned)),
            stored: watch::Sender::new(0),
            has_events: true.into(),
            drain: Drain::default(),
            permit: session.heartbeat.permit(),
            interrupter: session.heartbeat.interrupter(),
            lease: session.lease.clone(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(shared.clone().listen(UnixListener::bind(&socket)?));
        tasks.spawn(shared.clone().store());
        tasks.spawn(shared.clone().explain_stop(session.log().clone()));
        Ok(Some(Self { shared, socket, _tasks: tasks, _folder: folder }))
    }

    pub async fn apply(&self, engine: &Engine, options: &Options) -> Result<Report> {
        let Self { shared, socket, .. } = self;
        let on_event = &|address: &str, action: &str, event| {
            shared.matcher.send_modify(|matcher| matcher.hear(address, action, &event))
        };
        Ok(engine.apply(options, Some(Tap { socket, drain: &shared.drain, on_event })).await?)
    }

    pub fn records(&self) -> Vec<Record> {
        self.shared.matcher.borrow().records().to_vec()
    }

    /// Whether the providers were told to give up their calls.
    pub fn has_abandoned(&self) -> bool {
        self.shared.has_abandoned()
    }
}

impl Shared {
    fn has_abandoned(&self) -> bool {
        self.permit.borrow().stop >= Some(Stop::Abandon)
    }

    async fn listen(self: Arc<Self>, listener: UnixListener) {
        let mut calls = JoinSet::new();
        while let Ok((proxy, _)) = listener.accept().await {
            calls.spawn(self.clone().converse(proxy));
            while calls.try_join_next().is_some() {}
        }
    }

    async fn converse(self: Arc<Self>, mut proxy: UnixStream) -> Option<()> {
        let (reader, mut writer) = proxy.split();
        let (mut lines, mut call) = (BufReader::new(reader).lines(), None);
        loop {
            match serde_json::from_str(&lines.next_line().await.ok()??).ok()? {
                Message::Intent(intent) => {
                    call = Some(self.intend(&intent).await);
                    self.is_durable().await.then_some(())?;
                }
                // Such a failure may be of a request that the cloud still carries out.
                Message::Answer(answer) if answer.has_error && answer.object.is_none() && self.has_abandoned() => {}
                Message::Answer(answer) => {
                    let call = call?;
                    self.conceal(&answer);
                    self.matcher.send_modify(|matcher| matcher.answer(call, answer));
                    self.is_durable().await;
                    self.take_turn(call).await;
                }
                Message::Stop => {
                    drop(self.permit.clone().wait_for(|permit| permit.stop >= Some(Stop::Abandon)).await.ok()?)
                }
            }
            writer.write_all(b"true\n").await.ok()?;
        }
    }

    /// A provisioner may print a copy of a new password long before a state has it.
    fn conceal(&self, answer: &Answer) {
        let Some(Object { entry, shape }) = answer.object.as_ref().filter(|object| !object.shape.sensitive.is_empty())
        else {
            return;
        };
        let paths = shape.sensitive.iter().map(Vec::from_iter);
        let mut marked = Texts::of(entry.get("attributes").unwrap_or_default(), paths).marked;
        marked.retain(|text| is_distinctive(text));
        self.lease.conceal_marked(&marked);
    }

    async fn intend(&self, intent: &Intent) -> CallId {
        let announced = async {
            self.drain.wait().await;
            self.matcher.subscribe().wait_for(|matcher| matcher.expects(intent)).await.is_ok()
        };
        let is_announced = self.has_events.load(Ordering::Relaxed) && timeout(EVENT_TIME, announced).await == Ok(true);
        self.has_events.fetch_and(is_announced, Ordering::Relaxed);
        let mut call = 0;
        self.matcher.send_modify(|matcher| call = matcher.intend(intent, is_announced));
        call
    }

    /// Waits until the engine's next event about one of this call's candidates can only be about this call.
    async fn take_turn(&self, call: CallId) {
        let (mut news, mut is_released) = (self.matcher.subscribe(), false);
        loop {
            news.mark_unchanged();
            self.matcher.send_if_modified(|matcher| {
                is_released = matcher.release(call);
                false
            });
            if is_released {
                return;
            }
            if timeout(EVENT_TIME, news.changed()).await.is_err() {
                self.matcher.send_modify(|matcher| matcher.doubt_rivals(call));
            }
        }
    }

    /// Waits for all that has been recorded so far.
    async fn is_durable(&self) -> bool {
        let (count, mut stored) = (self.matcher.borrow().records().len(), self.stored.subscribe());
        let is_durable = timeout(PATIENCE, stored.wait_for(|stored| *stored >= count)).await.is_ok();
        if !is_durable {
            self.interrupter.interrupt(Reason::Journal);
        }
        is_durable
    }

    /// Whatever comes during one write goes into the next, so calls that run at once share their writes.
    async fn store(self: Arc<Self>) {
        let (mut news, mut first) = (self.matcher.subscribe(), 0);
        while let Ok(chunk) = news
            .wait_for(|matcher| matcher.records().len() > first)
            .await
            .map(|matcher| matcher.records()[first..].to_vec())
        {
            until_stored("the journal", || self.lease.store_journal_chunk(first, &chunk)).await;
            first += chunk.len();
            self.stored.send_replace(first);
        }
    }

    async fn explain_stop(self: Arc<Self>, log: Log) {
        let is_stopping = self.permit.clone().wait_for(|permit| permit.stop.is_some()).await.is_ok();
        let running = Vec::from_iter(self.matcher.borrow().running().take(MOST_NAMED).map(str::to_owned));
        if is_stopping && !running.is_empty() {
            let text = format!("Nothing new starts. Waiting for {}. A second cancel cuts them off", running.join(", "));
            log.say(LineKind::Info, text);
        }
    }
}
