//! `furrow instance serve`: HTTP on the Unix socket where InfraKit looks for a plugin.

use std::os::unix::fs::{DirBuilderExt, FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use furrow_api::{apart, json_response};
use furrow_shared::model::{Health, Phase, WorkspaceName};
use tokio::net::UnixListener;

use super::plugin;
use crate::commands::work;
use crate::global::Global;
use crate::home::Home;
use crate::interrupts;
use crate::terminal::note;

#[derive(clap::Args)]
pub struct Options {
    /// The plugin's name, which is the socket's
    #[arg(long, default_value = "instance-terraform")]
    name: String,
    /// The socket's folder. The default is ~/.infrakit/plugins
    #[arg(long, env = "INFRAKIT_PLUGINS_DIR", value_name = "DIR")]
    plugins_dir: Option<PathBuf>,
}

type Plugin = Arc<(Home, WorkspaceName)>;

pub async fn serve(global: &Global, options: Options) -> Result<()> {
    let workspace = global.workspace()?;
    let home = Home::open_to_change(global).await?;
    if let Home::Embedded(embedded) = &home {
        let known = embedded.ledger.workspaces().find(&workspace).await?.map(|found| found.name);
        let findings = embedded.worker()?.check_up(&embedded.ledger, Phase::Plan, known.as_ref()).await;
        if let Some(problem) = findings.iter().find(|found| found.check == "engine" && found.status == Health::Problem)
        {
            bail!("{}", problem.detail);
        }
    }
    let folder = options.plugins_dir.or_else(|| Some(std::env::home_dir()?.join(".infrakit/plugins")));
    let path = folder.context("there is no home directory; set INFRAKIT_PLUGINS_DIR")?.join(&options.name);
    let listener = listen(&path)?;
    note(format!("Serving `{workspace}` at {}", path.display()));

    let plugin = Arc::new((Home::open(global).await?, workspace.clone()));
    let information = get(|| async { json_response(StatusCode::OK, &plugin::information()) });
    let router = Router::new().route("/", post(call)).route("/info/api.json", information).with_state(plugin);
    let server = tokio::spawn(axum::serve(listener, router).into_future());
    let result = match home {
        Home::Embedded(_) => work::work(global, &home, true, Some(&workspace)).await,
        _ => Ok(interrupts::catch_next()?.await?),
    };
    server.abort();
    result.and(fs_err::remove_file(path).map_err(Into::into))
}

fn listen(path: &Path) -> Result<UnixListener> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    if path.symlink_metadata().is_ok_and(|found| found.file_type().is_socket()) {
        let is_dead = std::os::unix::net::UnixStream::connect(path).is_err();
        ensure!(is_dead, "another plugin is serving at {}; stop it, or choose another --name", path.display());
        fs_err::remove_file(path)?;
    }
    let listener = UnixListener::bind(path).with_context(|| format!("cannot listen at {}", path.display()))?;
    // Whoever can connect acts with this user's credentials.
    fs_err::set_permissions(path, PermissionsExt::from_mode(0o600))?;
    Ok(listener)
}

async fn call(State(state): State<Plugin>, headers: HeaderMap, body: Bytes) -> Response {
    let kind = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return (StatusCode::UNSUPPORTED_MEDIA_TYPE, "send Content-Type: application/json\n").into_response();
    }
    match apart(async move || plugin::answer(&state.0, &state.1, &body).await).await {
        Some(Some(answer)) => json_response(StatusCode::OK, &answer),
        Some(None) => StatusCode::OK.into_response(),
        None => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}
