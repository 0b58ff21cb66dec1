//! Which URLs furrow fetches, and how a password is taken out of one.

use crate::git::credential::password_secrets;
use crate::git::{GitError, Result};

const FORMS: &str = "write it as https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH";
/// Words before a colon that are a slip for a scheme, not a host.
const SCHEMES: [&str; 6] = ["file", "ext", "git", "http", "https", "ssh"];

pub(crate) struct Remote {
    /// Fit to be shown, and to be an argument.
    pub url: String,
    pub login: Option<Login>,
}

/// What stood before the host of an HTTP URL, decoded.
pub(crate) struct Login {
    /// `scheme://host[:port]`.
    pub origin: String,
    pub user: String,
    pub password: Option<String>,
}

impl Remote {
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        if url.contains(char::is_control) {
            return Err(GitError::Url("it holds a control character; write it on one line"));
        }
        let Some((scheme, rest)) = url.split_once("://") else { return Self::scp_like(url) };
        let scheme = scheme.to_ascii_lowercase();
        if !["https", "http", "ssh"].contains(&scheme.as_str()) {
            return Err(GitError::Url(FORMS));
        }
        let (user, address) = rest.rsplit_once('@').map_or((None, rest), |(user, address)| (Some(user), address));
        // Either is possible, and a wrong guess would send a password to the wrong host.
        if user.is_some_and(|user| user.contains('/')) {
            return Err(GitError::Url("write a `/` in a password as %2F, and an `@` in the path as %40"));
        }
        let (authority, path) = address.split_once('/').unwrap_or((address, ""));
        if address.contains(['?', '#']) {
            return Err(GitError::Url("it has a `?` or `#` part; give the branch, tag or commit as `ref`"));
        }
        if !is_authority(authority) {
            return Err(GitError::Url(FORMS));
        }
        if scheme == "ssh" {
            check_ssh_parts(user, path)?;
            return Ok(Self { url: format!("ssh://{rest}"), login: None });
        }
        let login = user.filter(|user| !user.is_empty()).map(|user| {
            let (user, password) = user.split_once(':').map_or((user, None), |(user, rest)| (user, Some(rest)));
            Login { origin: format!("{scheme}://{authority}"), user: decode(user), password: password.map(decode) }
        });
        if user.is_some_and(|user| decode(user).contains(char::is_control)) {
            return Err(GitError::Url("its user or password holds a control character; remove that"));
        }
        Ok(Self { url: format!("{scheme}://{address}"), login })
    }

    fn scp_like(url: &str) -> Result<Self> {
        let (user, address) = url.split_once('@').map_or((None, url), |(user, address)| (Some(user), address));
        let (host, path) = address.split_once(':').ok_or(GitError::Url(FORMS))?;
        let is_scheme = user.is_none() && SCHEMES.contains(&host.to_ascii_lowercase().as_str());
        if is_scheme || !is_authority(host) || path.starts_with(':') || path.contains(['\\', '@', '?', '#']) {
            return Err(GitError::Url(FORMS));
        }
        check_ssh_parts(user, path)?;
        Ok(Self { url: url.to_owned(), login: None })
    }
}

fn check_ssh_parts(user: Option<&str>, path: &str) -> Result<()> {
    match user {
        Some(user) if user.contains(':') => {
            Err(GitError::Url("SSH takes no password; store a key with `furrow secret set HOST --git-host`"))
        }
        _ if path.is_empty() || path.starts_with('-') || !user.is_none_or(is_word) => Err(GitError::Url(FORMS)),
        _ => Ok(()),
    }
}

/// Nothing that ssh could take for an option, or a shell for syntax.
fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
}

fn is_authority(text: &str) -> bool {
    let host = text.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(text, |(host, _)| host);
    let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    bracketed.map_or_else(|| is_word(host), |address| address.parse::<std::net::Ipv6Addr>().is_ok())
}

/// A `%` that starts no escape stands for itself, as it does for git.
fn decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The scheme, what stands before the last `@`, and the address without its query. It takes any text.
fn split(url: &str) -> (&str, &str, &str) {
    let url = url.trim();
    let is_scheme = |text: &str| text.trim_start_matches("git::").chars().all(|c| c.is_ascii_alphabetic() || c == '+');
    let scheme = url.find("://").filter(|end| is_scheme(&url[..*end]));
    let (scheme, rest) = url.split_at(scheme.map_or(0, |end| end + "://".len()));
    let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    (scheme, login, rest.split(['?', '#']).next().unwrap_or_default())
}

/// Fit to be shown and stored, even if the URL is one that furrow refuses.
pub fn without_credentials(url: &str) -> String {
    Remote::parse(url).map(|remote| remote.url).unwrap_or_else(|_| {
        let (scheme, _, address) = split(url);
        format!("{scheme}{address}")
    })
}

/// The texts to mask, as they were typed and as they are sent.
pub fn secrets_in_url(url: &str) -> Vec<String> {
    let (_, login, _) = split(url);
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let mut secrets = password_secrets(Some(user), password);
    secrets.extend(password_secrets(Some(&decode(user)), &decode(password)));
    secrets.sort();
    secrets.dedup();
    secrets
}
