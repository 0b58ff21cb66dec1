//! `furrow login` and `furrow logout`.

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use furrow_api::{Call, op};
use furrow_door::{CLIENT_ID, DISCOVERY_PATH, Fields, challenge_of};
use furrow_shared::model::{Hidden, Token};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::secret::read_value;
use crate::global::Global;
use crate::home::{Door, Home, Login, Stack, is_forbidden};
use crate::terminal::{note, warn};

const PATIENCE: Duration = Duration::from_secs(10 * 60);

#[derive(clap::Args)]
pub struct Options {
    /// The front door [default: that of --stack, FURROW_URL, or the last login]
    url: Option<String>,
    /// Read a token from stdin, and open no browser
    #[arg(long)]
    with_token: bool,
}

async fn address(global: &Global, typed: Option<String>) -> Result<String> {
    let url = match (typed.or(global.door.clone()).filter(|url| !url.is_empty()), global.stack()) {
        (Some(url), _) => url,
        (None, Some(name)) => {
            let stack = Stack::find(name).await?;
            stack
                .output("FrontDoorUrl")
                .ok()
                .context("that stack has no front door; deploy it with FrontDoor=true")?
                .to_owned()
        }
        (None, None) => Login::saved()?.context("name the front door, as in `furrow login furrow.example.com`")?.url,
    };
    Login::origin(&url)
}

pub async fn run(global: &Global, Options { url, with_token }: Options) -> Result<()> {
    let url = address(global, url).await?;
    let stranger = Door::new(Login { url: url.clone(), token: Hidden(String::new()) })?;
    let services = stranger.send(stranger.http.get(stranger.absolute(DISCOVERY_PATH))).await?;
    let services: Value = serde_json::from_slice(&services.body).unwrap_or_default();
    let token = match &services["login.v1"] {
        _ if services["tfe.v2"].is_null() => bail!("{url} is no front door of furrow's; check the address"),
        login if login["client"] == CLIENT_ID && !with_token => by_browser(&stranger, login).await?,
        _ => {
            note("Give a token that `furrow token create` has printed.");
            Hidden(read_value()?.0.trim().to_owned())
        }
    };
    let login = Login { url: url.clone(), token };
    let saved = serde_json::to_vec(&login)?;
    let me = Home::Door(Door::new(login)?.into()).call(op::Whoami {}).await?;
    // It leaves a file that only its owner can read.
    furrow_store::embedded::copy_atomically(&saved[..], &Login::file()?)?;
    if let Some(stack) = global.stack() {
        warn(format!("--stack and FURROW_STACK come first, so with those commands still go to `{stack}` by IAM"));
    }
    global.print(
        &json!({"url": url, "name": me.name}),
        format!("Commands now go to {url}, as {}. `furrow logout` ends that.", me.name),
    )
}

async fn by_browser(door: &Door, service: &Value) -> Result<Hidden> {
    let [state, first, second] = [(); 3].map(|()| uuid::Uuid::new_v4().simple().to_string());
    let (verifier, listener) = (first + &second, TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?);
    let (back, endpoint) = (format!("http://{}/login", listener.local_addr()?), |name: &str| {
        door.absolute(service[name].as_str().unwrap_or("/"))
    });
    let query = Fields::encode(&[
        ("response_type", "code"),
        ("client_id", CLIENT_ID),
        ("redirect_uri", &back),
        ("state", &state),
        ("code_challenge", &challenge_of(&verifier)),
        ("code_challenge_method", "S256"),
    ]);
    let page = format!("{}?{query}", endpoint("authz"));
    note(format!("Sign in with a browser on this machine:\n\n  {page}\n"));
    // The address is printed, so a machine with no browser lacks nothing.
    let _ = tokio::process::Command::new("xdg-open")
        .arg(&page)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();

    let (sender, mut codes) = mpsc::unbounded_channel();
    let receive = async move |RawQuery(query): RawQuery| {
        let answer = Fields::parse(query);
        if answer.get("state") != state || answer.get("code").is_empty() {
            return "This is no answer to the login that is waiting.";
        }
        let _ = sender.send(answer.get("code").to_owned());
        "furrow has what it needs. You can close this page."
    };
    let server = tokio::spawn(axum::serve(listener, Router::new().route("/login", get(receive))).into_future());
    let code = tokio::time::timeout(PATIENCE, codes.recv()).await.ok().flatten();
    let code = code.context("nobody signed in within ten minutes; run this again, or use --with-token")?;
    let form = Fields::encode(&[("grant_type", "authorization_code"), ("code", &code), ("code_verifier", &verifier)]);
    let request =
        door.http.post(endpoint("token")).header("content-type", "application/x-www-form-urlencoded").body(form);
    let answer: Value = serde_json::from_slice(&door.send(request).await?.body).unwrap_or_default();
    server.abort();
    Ok(Hidden(
        answer["access_token"]
            .as_str()
            .context("the front door gave no token for the code; run this again")?
            .to_owned(),
    ))
}

pub async fn logout(global: &Global) -> Result<()> {
    let login = Login::saved()?.context("you are not logged in")?;
    let (url, id) = (login.url.clone(), Token::id_in(&login.token.0).map(|id| id.to_string()).unwrap_or_default());
    match async { Door::new(login)?.call(&Call::of(&op::RevokeToken { token: id.clone() })).await }.await {
        Err(error) if !is_forbidden(&error) => {
            warn(format!("the token was not revoked, which `furrow token revoke {id}` does: {error:#}"))
        }
        _ => {}
    }
    fs_err::remove_file(Login::file()?)?;
    global
        .print(&json!({ "url": url }), format!("Logged out of {url}. Any tokens that this login made have ended too."))
}
