//! `furrow serve`: the embedded home's front door, its gateway, its sync function and its workers, in one process.

mod door;
mod tls;
mod transfers;

use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::extract::Request;
use axum::middleware::map_request;
use furrow_ledger::Due;
use furrow_shared::model::{Phase, RunId};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::global::Global;
use crate::home::Embedded;
use crate::interrupts;
use crate::rollout::EMBEDDED_RUNS;
use crate::terminal::{note, warn};

const PAUSE: Duration = Duration::from_millis(200);
/// Another command may take the wake-ups, and a sweep makes up for that.
const SWEEP_EVERY: Duration = Duration::from_secs(5);
/// An engine that follows a run asks more often than this, and needs a few calls to learn how it has ended.
const QUIET: Duration = Duration::from_secs(5);
const LAST_CALLS: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Options {
    /// 0 takes any that is free
    #[arg(long, default_value_t = 8740)]
    port: u16,
    /// The address to listen on, such as 0.0.0.0 for all
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    listen: IpAddr,
    /// Speak HTTPS, with the certificate chain in this PEM file
    #[arg(long, value_name = "F", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, value_name = "F", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How often to ask each forge for what no delivery has told
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    poll_every: u64,
    #[command(flatten)]
    door: door::Options,
}

pub async fn run(
    global: &Global,
    Options { port, listen, tls_cert, tls_key, poll_every, door }: Options,
) -> Result<()> {
    ensure!(
        global.stack().is_none(),
        "a stack has a gateway of its own; leave out --stack and FURROW_STACK to serve the embedded home"
    );
    // Callers are not told the cause of a failure, so whoever runs the server must be.
    let faults = Targets::new().with_targets(["furrow_door", "furrow_api"].map(|name| (name, Level::WARN)));
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(faults)
        .init();
    let mut home = Embedded::open()?;
    note(format!("Using the embedded home at {}", home.path.display()));
    let acceptor = tls_cert.zip(tls_key).map(|(chain, key)| tls::acceptor(&chain, &key)).transpose()?;
    let listener = TcpListener::bind((listen, port)).await;
    let listener =
        listener.with_context(|| format!("cannot listen on port {port} of {listen}; choose another --port"))?;
    let url = format!("{}://{}", if acceptor.is_some() { "https" } else { "http" }, listener.local_addr()?);
    let (called, calls) = watch::channel(None);
    let note_call = map_request(move |request: Request| {
        if furrow_door::is_for_engines(request.uri().path()) {
            called.send_replace(Some(Instant::now()));
        }
        std::future::ready(request)
    });
    let router = door.router(&mut home, &url)?.layer(note_call).merge(furrow_gateway::router(home.ledger.clone()));
    let interrupt = interrupts::catch_next()?;
    let (close, closed) = oneshot::channel::<()>();
    let server = match acceptor {
        Some(acceptor) => {
            let server = axum::serve(tls::Listener::new(listener, acceptor), router);
            tokio::spawn(server.with_graceful_shutdown(closed.map(drop)).into_future())
        }
        None => tokio::spawn(axum::serve(listener, router).with_graceful_shutdown(closed.map(drop)).into_future()),
    };
    global.print(&json!({ "url": url }), &url)?;
    note(
        "Nothing is confined here: each previewer, and each writer of a connected repository, can run code as you, with your credentials.",
    );

    let (stop, stopped) = watch::channel(false);
    let (polls, syncs_until) = (Duration::from_secs(poll_every), stopped.clone());
    let stopping = async {
        let _ = interrupt.await;
        note("Stopping once the runs that are working have ended. A second interrupt kills them.");
        stop.send_replace(true);
    };
    let (synced, worked, ()) = tokio::join!(
        home.apart(async move |home| sync_until(&home, polls, &syncs_until).await),
        work_until(&home, &stopped),
        stopping
    );
    let ended_at = Instant::now();
    while calls.borrow().is_some_and(|at| at.elapsed() < QUIET) && ended_at.elapsed() < LAST_CALLS {
        tokio::time::sleep(PAUSE).await;
    }
    // A call that is cut short may lose what it has been given, such as a person's next refresh token.
    drop(close);
    let _ = tokio::time::timeout(LAST_CALLS, server.then(|_| furrow_api::finish_work())).await;
    synced.and(worked)
}

/// A fault is reported, and the next round tries again.
fn report<T: Default>(result: Result<T, impl Into<anyhow::Error>>) -> T {
    result.map_err(|error| warn(format!("{:#}", error.into()))).unwrap_or_default()
}

async fn sync_until(home: &Embedded, polls: Duration, stopped: &watch::Receiver<bool>) -> Result<()> {
    let (repositories, mut polled_at, mut tried) = (home.ledger.repositories(), None::<Instant>, Vec::<Due>::new());
    while !*stopped.borrow() {
        let poll = polled_at.is_none_or(|at| at.elapsed() >= polls);
        if poll {
            (polled_at, tried) = (Some(Instant::now()), Vec::new());
        }
        for connection in report(repositories.all().await) {
            // What has failed waits for the next poll.
            let mut due = report(repositories.due(&connection.id).await);
            due.retain(|due| !tried.contains(due));
            if poll || !due.is_empty() {
                report(home.sync(&connection.id, poll).await);
                tried.append(&mut due);
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

async fn work_until(home: &Embedded, stopped: &watch::Receiver<bool>) -> Result<()> {
    let (mut waiting, mut working, mut work) =
        (VecDeque::<(Phase, RunId)>::new(), BTreeSet::new(), FuturesUnordered::new());
    let mut swept_at = None::<Instant>;
    while !*stopped.borrow() {
        if swept_at.is_none_or(|at| at.elapsed() >= SWEEP_EVERY) {
            report(furrow_sweep::sweep(&home.ledger).await.map(drop));
            swept_at = Some(Instant::now());
        }
        for wake_up in report(home.take_wake_ups().await) {
            if !waiting.contains(&wake_up) {
                waiting.push_back(wake_up);
            }
        }
        while let Some(next) =
            waiting.iter().position(|(_, run)| !working.contains(run)).filter(|_| work.len() < EMBEDDED_RUNS)
            && let Some((phase, run)) = waiting.remove(next)
        {
            let id = run.clone();
            working.insert(run.clone());
            work.push(
                home.apart(async move |home| home.work(&home.worker()?, phase, &id).await).map(|result| (run, result)),
            );
        }
        tokio::select! {
            Some((run, result)) = work.next() => {
                working.remove(&run);
                report(result);
            }
            () = tokio::time::sleep(PAUSE) => {}
        }
    }
    work.for_each(async |(_, result)| report(result)).await;
    Ok(())
}
