//! What a user stored for a git host, and how its text is read.

use furrow_shared::model::SecretKind;

use crate::git::{GitError, Result};

/// How a key in OpenSSH's own format begins when it names no cipher.
const OPENSSH_WITHOUT_PASSPHRASE: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU";
/// A user name this long is taken for a token, as in `TOKEN:x-oauth-basic`.
const TOKEN_LENGTH: usize = 20;

#[derive(Clone, derive_more::Debug)]
pub struct Credential {
    /// `HOST` for each of its ports, or `HOST:PORT`, which wins on that port.
    pub host: String,
    /// A token, `user:password`, or an SSH private key with any known_hosts lines after it.
    #[debug(skip)]
    pub value: String,
}

pub(crate) enum Proof {
    Password { user: Option<String>, password: String },
    Key { key: String, known_hosts: String },
}

impl Credential {
    /// Says what is wrong with it, before it is stored.
    pub fn check(&self) -> Result<()> {
        self.read().map(drop)
    }

    /// The texts to mask wherever git or the engine may repeat them.
    pub fn secrets(&self) -> Vec<String> {
        match proof(&self.value) {
            Ok(Proof::Password { user, password }) => password_secrets(user.as_deref(), &password),
            Ok(Proof::Key { key, .. }) => {
                key.lines().filter(|line| !line.starts_with("-----")).map(str::to_owned).collect()
            }
            Err(_) => vec![self.value.clone()],
        }
    }

    /// The host as git's helpers will look it up, which is also safe as the name of a folder.
    pub(crate) fn read(&self) -> Result<(String, Proof)> {
        let host = SecretKind::GitHost.check_name(self.host.trim()).map_err(|_| GitError::Credential {
            host: "a host".into(),
            problem: "name it like github.com or git.example.com:8443",
        })?;
        match proof(&self.value) {
            Ok(proof) => Ok((host, proof)),
            Err(problem) => Err(GitError::Credential { host, problem }),
        }
    }
}

/// The pair is among them because HTTP sends it in base64.
pub(crate) fn password_secrets(user: Option<&str>, password: &str) -> Vec<String> {
    let token = user.filter(|user| user.len() >= TOKEN_LENGTH && !user.contains('@')).map(str::to_owned);
    // Git reads a server's error page as Latin-1 unless it is told otherwise.
    let misread = (!password.is_ascii()).then(|| password.bytes().map(char::from).collect());
    let own = [Some(password.to_owned()), user.map(|user| format!("{user}:{password}")), misread];
    own.into_iter().flatten().filter(|_| !password.is_empty()).chain(token).collect()
}

fn proof(value: &str) -> std::result::Result<Proof, &'static str> {
    let value = value.trim_start_matches('\u{feff}').trim_start().trim_end_matches(['\r', '\n']);
    if value.contains("PRIVATE KEY-----") {
        return key(value);
    }
    if value.starts_with("PuTTY-User-Key-File") {
        return Err("it is a PuTTY key; export it in OpenSSH's format");
    }
    if value.contains("PUBLIC KEY") || value.split_once(" AAAA").is_some_and(|(kind, _)| is_key_type(kind)) {
        return Err("it is a public key; store the private one");
    }
    if value.is_empty() || value.contains(char::is_control) {
        return Err("give a token or `user:password` on one line, or an SSH private key");
    }
    Ok(match value.split_once(':') {
        Some((user, password)) => {
            Proof::Password { user: Some(user.to_owned()).filter(|user| !user.is_empty()), password: password.into() }
        }
        None => Proof::Password { user: None, password: value.trim_end().to_owned() },
    })
}

fn is_key_type(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-"].iter().any(|prefix| word.starts_with(prefix))
}

/// ssh takes a key only with Unix line ends, the last one included.
fn key(value: &str) -> std::result::Result<Proof, &'static str> {
    let lines: Vec<_> = value.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let marker =
        |word: &str| lines.iter().position(|line| line.starts_with(word) && line.ends_with("PRIVATE KEY-----"));
    let (first, last) = match (marker("-----BEGIN "), marker("-----END ")) {
        (Some(first), Some(last)) if first + 1 < last => (first, last),
        _ => return Err("the key is cut short or has lost its line ends; give the key's file on stdin"),
    };
    let key = &lines[first..=last];
    let is_locked = key[0].contains("OPENSSH") && !key[1].starts_with(OPENSSH_WITHOUT_PASSPHRASE);
    if is_locked || key[..2].iter().any(|line| line.contains("ENCRYPTED")) {
        return Err("the key has a passphrase, which nobody is there to type; remove it with `ssh-keygen -p`");
    }
    let pins: Vec<_> = lines[..first].iter().chain(&lines[last + 1..]).filter(|line| !line.starts_with('#')).collect();
    let is_pin = |line: &str| {
        let words: Vec<_> = line.split_whitespace().skip(usize::from(line.starts_with('@'))).collect();
        matches!(words[..], [_, kind, key, ..] if is_key_type(kind) && key.starts_with("AAAA"))
    };
    if !pins.iter().all(|line| is_pin(line)) {
        return Err("only known_hosts lines may follow the key; `ssh-keyscan HOST` prints them");
    }
    Ok(Proof::Key { key: key.join("\n") + "\n", known_hosts: pins.iter().flat_map(|line| [line, "\n"]).collect() })
}
