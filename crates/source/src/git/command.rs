//! Runs git in one folder, against one remote, until one deadline.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use furrow_shared::mask::Masker;
use furrow_shared::text::shorten;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::git::environment::{self, configure, forbid_prompts};
use crate::git::url::{Login, Remote};
use crate::git::{Environment, GitError, Result, secrets_in_url};

/// Set inside a git hook, where they would turn every command on the user's own repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/// The same commit gives the same files on every machine, and nothing runs beside git or after it.
const SETTINGS: [(&str, &str); 7] = [
    ("core.autocrlf", "false"),
    ("core.eol", "lf"),
    ("core.attributesFile", "/dev/null"),
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", ""),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

const LOGIN_HELPER: &str = r#"!f() { [ "$1" != get ] || printf 'password=%s\n' "$FURROW_GIT_PASSWORD"; }; f"#;
const OUTPUT_BYTES: u64 = 1 << 20;

pub(crate) struct Git<'a> {
    /// Without credentials.
    pub url: String,
    pub folder: &'a Path,
    environment: Environment,
    masker: Masker,
    started: Instant,
    limit: Duration,
}

impl<'a> Git<'a> {
    pub fn new(url: &str, given: &Environment, folder: &'a Path, limit: Duration) -> Result<Self> {
        let remote = Remote::parse(url)?;
        let masker = Masker::new(secrets_in_url(url).into_iter().chain(environment::secrets(given)?));
        let mut environment = given.clone();
        environment.retain(|name, _| !REPOSITORY_VARIABLES.iter().any(|variable| name == OsStr::new(variable)));
        // The list of protocols also binds submodules, whose URLs the repository chooses.
        let fixed = [("GIT_ALLOW_PROTOCOL", "https:http:ssh"), ("LC_ALL", "C")];
        environment.extend(fixed.map(|(name, value)| (name.into(), value.into())));
        forbid_prompts(&mut environment);
        SETTINGS.iter().for_each(|(key, value)| _ = configure(&mut environment, key, value));
        if let Some(login) = remote.login {
            offer(&mut environment, login);
        }
        Ok(Self { url: remote.url, folder, environment, masker, started: Instant::now(), limit })
    }

    /// What the command printed.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        // Files, because a pipe stays open for as long as any grandchild lives.
        let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = Command::new("git");
        command.args(arguments).current_dir(self.folder).env_clear().envs(&self.environment).process_group(0);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let mut child = command.spawn().map_err(GitError::NotInstalled)?;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if self.started.elapsed() >= self.limit {
                kill_process_group(Pid::from_child(&child), Signal::KILL).map_err(std::io::Error::from)?;
                child.wait()?;
                return Err(GitError::TimedOut { url: self.url.clone(), limit: self.limit });
            }
            std::thread::sleep(Duration::from_millis(3));
        };
        if status.success() {
            return Ok(read(output)?.trim_end().to_owned());
        }
        let said = self.masker.mask(&read(errors)?);
        let words = said.split_whitespace().filter(|word| !word.trim_matches('@').is_empty()).map(without_login);
        let said = Vec::from_iter(words).join(" ");
        let said = if said.is_empty() { format!("git ended with {status}") } else { said };
        Err(GitError::of_failure(self.url.clone(), shorten(said.trim_end_matches('.'), 2000)))
    }
}

/// Hands git the URL's user and password as variables. Without a password, a stored token comes first.
fn offer(environment: &mut Environment, login: Login) {
    let key = |name: &str| format!("credential.{}.{name}", login.origin);
    configure(environment, &key("username"), &login.user);
    if login.password.is_some() {
        configure(environment, &key("helper"), "");
    }
    configure(environment, &key("helper"), LOGIN_HELPER);
    environment.insert("FURROW_GIT_PASSWORD".into(), login.password.unwrap_or_default().into());
}

/// A submodule's URL, or one that the user's settings rewrite to, may hold a password that furrow does not know.
fn without_login(word: &str) -> String {
    let parts = word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    parts.map_or_else(|| word.to_owned(), |(scheme, address)| format!("{scheme}://{address}"))
}

fn read(mut file: File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
