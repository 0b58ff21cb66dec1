//! Starts and stops a real provider, as the engine would.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use h2::client::SendRequest;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::{ProxyError, Result, grpc};

/// Tells a provider that an engine, not a person, has started it. It is no secret.
const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
pub(crate) const PROGRAM_PREFIX: &str = "terraform-provider-";
const START_TIME: Duration = Duration::from_secs(60);
/// The engine kills the proxy after two seconds.
const EXIT_TIME: Duration = Duration::from_millis(1500);
const LAST_WORDS_TIME: Duration = Duration::from_millis(300);

pub(crate) struct Provider {
    pub protocol: u8,
    pub calls: SendRequest<Bytes>,
    process: Child,
    complaints: JoinHandle<()>,
    connection: JoinHandle<std::result::Result<(), h2::Error>>,
}

/// Those that set the level of the SDK's log and of the provider's own.
fn log_variables(program: &Path) -> [String; 2] {
    let file = program.file_name().unwrap_or_default().to_string_lossy();
    let name = file.trim_start_matches(PROGRAM_PREFIX).split(['_', '.']).next().unwrap_or_default();
    ["TF_LOG_SDK".to_owned(), format!("TF_LOG_PROVIDER_{}", name.replace('-', "_").to_uppercase())]
}

impl Provider {
    pub async fn start(program: &Path, protocol: Option<u8>) -> Result<Self> {
        let mut command = Command::new(program);
        let versions = protocol.map_or("5,6".into(), |protocol| protocol.to_string());
        command.env(COOKIE.0, COOKIE.1).env("PLUGIN_PROTOCOL_VERSIONS", versions);
        // A provider builds large tables as it starts, and Go's default collects many times on the way.
        command.envs(std::env::var_os("GOGC").is_none().then_some(("GOGC", "200")));
        // It would write every line of its trace, for the engine to throw away.
        let is_logged = std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"TF_LOG"));
        command.envs(log_variables(program).into_iter().filter(|_| !is_logged).map(|name| (name, "ERROR")));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let failed = |cause: String| ProxyError::Start(format!("{}: {cause}", program.display()));
        let mut process = command.spawn().map_err(|error| failed(error.to_string()))?;
        // The engine looks there for the report of a crash. It also waits for that pipe to close, so a provider that
        // shared it would make the engine hang once the proxy had been killed.
        let mut stderr = process.stderr.take().ok_or_else(|| failed("it has no pipe".into()))?;
        let complaints = tokio::spawn(async move {
            let mut heard = vec![0; 64 << 10];
            while let Ok(length @ 1..) = stderr.read(&mut heard).await {
                let _ = std::io::Write::write_all(&mut std::io::stderr(), &heard[..length]);
            }
        });

        let mut stdout = BufReader::new(process.stdout.take().ok_or_else(|| failed("it has no pipe".into()))?);
        let mut greeting = String::new();
        let heard = timeout(START_TIME, (&mut stdout).take(4096).read_line(&mut greeting)).await;
        heard.map_err(|_| failed("it said nothing for a minute".into()))??;
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        let (protocol, socket) = match greeting.trim().split('|').collect::<Vec<_>>()[..] {
            ["1", "5", "unix", socket, "grpc"] | ["1", "5", "unix", socket, "grpc", ""] => (5, socket),
            ["1", "6", "unix", socket, "grpc"] | ["1", "6", "unix", socket, "grpc", ""] => (6, socket),
            _ => {
                let _ = timeout(LAST_WORDS_TIME, complaints).await;
                return Err(failed("it offers neither protocol 5 nor 6 on a plain Unix socket".into()));
            }
        };

        let stream = UnixStream::connect(socket).await?;
        // There is no TLS, so nobody else may connect once the provider has its credentials.
        let _ = std::fs::remove_file(socket);
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(grpc::WINDOW).initial_connection_window_size(grpc::WINDOW);
        let (calls, connection) = builder.handshake(stream).await?;
        Ok(Self { protocol, calls, process, complaints, connection: tokio::spawn(connection) })
    }

    /// Returns when the provider can take no more calls.
    pub async fn ended(&mut self) {
        tokio::select! {
            _ = self.process.wait() => {}
            _ = &mut self.connection => {}
        }
    }

    /// Lets it finish by itself if it is quick, since it may have logs to write or children to stop.
    pub async fn shut_down(&mut self) {
        let asked = async {
            // It closes the connection before it answers.
            let _ = grpc::call(&self.calls, grpc::SHUTDOWN).await;
            self.process.wait().await
        };
        if timeout(EXIT_TIME, asked).await.is_err() {
            let _ = self.process.kill().await;
        }
        let _ = timeout(LAST_WORDS_TIME, &mut self.complaints).await;
    }
}
