//! The real git and ssh, against the loopback servers of `tests/harness/git_servers.py`.

mod http;
mod references;
mod ssh;
mod texts;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::git::{Credential, Environment, Result};

const PASSWORD: &str = r#"a b$(touch hit)`touch hit`"'\;&|*%41@/#:é"#;

struct Bench {
    folder: TempDir,
    servers: Child,
    /// What a Lambda worker has: a path, and an empty home.
    base: Environment,
}

struct Server {
    host: String,
    /// Of the repository `infra`.
    url: String,
    private_key: String,
    known_hosts: String,
}

impl Bench {
    fn new() -> Self {
        let project = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
        let mut python = Command::new(project.join(".local/venv/bin/python"));
        python.arg("-I").arg(project.join("tests/harness/git_servers.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let servers = python.spawn().expect("the servers need the Python tools; run `make tools`");
        let folder = tempfile::tempdir().unwrap();
        let base = Environment::from([
            ("PATH".into(), std::env::var_os("PATH").unwrap()),
            ("HOME".into(), folder.path().into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]);
        Self { folder, servers, base }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn call(&mut self, function: &str, arguments: Value) -> Value {
        writeln!(self.servers.stdin.as_mut().unwrap(), "{}", json!([function, arguments])).unwrap();
        let answer = BufReader::new(self.servers.stdout.as_mut().unwrap()).lines().next();
        serde_json::from_str(&answer.expect("the servers have died").unwrap()).unwrap()
    }

    /// Commits `text` as `main.tf`.
    fn commit(&mut self, repository: &str, text: &str, mut options: Value) -> String {
        options["path"] = json!(self.path("served").join(repository));
        options["files"] = json!({"main.tf": text});
        self.call("repository", options).as_str().unwrap().to_owned()
    }

    fn serve(&mut self, kind: &str, mut options: Value) -> Server {
        options["root"] = json!(self.path("served"));
        let answer = self.call(kind, options);
        let [prefix, host, private_key, known_hosts] =
            ["prefix", "host", "private_key", "known_hosts"].map(|key| answer[key].as_str().unwrap().to_owned());
        Server { url: format!("{prefix}{host}/infra"), host, private_key, known_hosts }
    }

    fn logins(&mut self, server: &Server) -> Vec<String> {
        serde_json::from_value(self.call("logins", json!(server.host))).unwrap()
    }

    /// Its scratch folder has a name that a shell and ssh would both misread.
    fn environment(&self, credentials: &[(&str, &str)]) -> Environment {
        let credential = |(host, value): &(&str, &str)| Credential { host: host.to_string(), value: value.to_string() };
        let credentials = Vec::from_iter(credentials.iter().map(credential));
        crate::git::environment(&credentials, &self.path("it's a $scratch %h"), self.base.clone()).unwrap()
    }

    /// The commit, and the text of `main.tf`.
    fn checkout(&self, url: &str, reference: Option<&str>, environment: &Environment) -> Result<(String, String)> {
        let _ = std::fs::remove_dir_all(self.path("out"));
        let commit = crate::git::checkout(url, reference, environment, &self.path("out"))?;
        Ok((commit, self.read("out/main.tf")))
    }

    /// A git that furrow does not start, as for a module.
    fn clones(&self, url: &str, environment: &Environment) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let mut git = Command::new("git");
        git.args(["clone", url]).current_dir(&folder).env_clear().envs(environment);
        git.output().unwrap().status.success()
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = self.servers.kill().and_then(|()| self.servers.wait());
    }
}
