//! The variables and private files through which a child `git` finds its credentials.
//!
//! Each host has a folder of files, and two fixed scripts choose the folder. Nothing is ever pasted into a script.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use fs_err::os::unix::fs::OpenOptionsExt;

use crate::git::credential::Proof;
use crate::git::{Credential, Result};

pub type Environment = BTreeMap<OsString, OsString>;

const FOLDER: &str = "FURROW_GIT_FOLDER";
const SECRETS_FILE: &str = "_secrets";
/// As `ssh.sh` names it.
const SEEN_FILE: &str = "seen";
const PASSWORD_HELPER: &str = r#"!sh "$FURROW_GIT_FOLDER/_password.sh""#;
const SSH_COMMAND: &str = r#"sh "$FURROW_GIT_FOLDER/_ssh.sh""#;

/// Adds what makes git use `credentials` to `environment`, which is all that the child would get otherwise.
///
/// Of two credentials of one kind for one host, the later wins. `scratch` must outlive the child, and be removed then.
pub fn environment(credentials: &[Credential], scratch: &Path, mut environment: Environment) -> Result<Environment> {
    fs_err::create_dir_all(scratch)?;
    let folder = tempfile::Builder::new().prefix("git-").tempdir_in(std::path::absolute(scratch)?)?.keep();
    write(&folder.join("_password.sh"), include_str!("password.sh"))?;
    write(&folder.join("_ssh.sh"), include_str!("ssh.sh"))?;
    write(&folder.join(SECRETS_FILE), &Vec::from_iter(credentials.iter().flat_map(Credential::secrets)).join("\n"))?;

    let mut has_passwords = false;
    for credential in credentials {
        let (host, proof) = credential.read()?;
        let own = folder.join(&host);
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&own)?;
        match proof {
            Proof::Password { user, password } => {
                let user = user.map(|user| format!("username={user}\n")).unwrap_or_default();
                write(&own.join("password"), &format!("{user}password={password}\n"))?;
                write(&own.join("default_user"), &format!("username={}\n", token_user(&host)))?;
                has_passwords = true;
            }
            Proof::Key { key, known_hosts } => {
                write(&own.join("key"), &key)?;
                write(&own.join("pinned"), &known_hosts)?;
            }
        }
    }
    if has_passwords {
        // An empty helper drops the user's own, which would save these passwords. The script asks them for other hosts.
        let own_settings = configure(&mut environment, "credential.helper", "");
        configure(&mut environment, "credential.helper", &format!("{PASSWORD_HELPER} {own_settings}"));
    }
    let own_ssh = environment.insert("GIT_SSH_COMMAND".into(), SSH_COMMAND.into());
    environment.extend(own_ssh.filter(|own| own != SSH_COMMAND).map(|own| ("FURROW_GIT_OWN_SSH".into(), own)));
    environment.insert(FOLDER.into(), folder.into());
    forbid_prompts(&mut environment);
    Ok(environment)
}

/// Other hosts take a token under any name.
fn token_user(host: &str) -> &'static str {
    if host.split(':').next() == Some("bitbucket.org") { "x-token-auth" } else { "x-access-token" }
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = fs_err::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(text.as_bytes())
}

pub(crate) fn forbid_prompts(environment: &mut Environment) {
    let fixed = [("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never")];
    environment.extend(fixed.map(|(name, value)| (name.into(), value.into())));
}

/// Adds one entry of git's configuration after those that the environment has, and returns how many those are.
pub(crate) fn configure(environment: &mut Environment, key: &str, value: &str) -> u64 {
    let count = environment.get(OsStr::new("GIT_CONFIG_COUNT")).and_then(|count| count.to_str()?.trim().parse().ok());
    let index = u64::from(count.unwrap_or(0_u32));
    environment.insert(format!("GIT_CONFIG_KEY_{index}").into(), key.into());
    environment.insert(format!("GIT_CONFIG_VALUE_{index}").into(), value.into());
    environment.insert("GIT_CONFIG_COUNT".into(), (index + 1).to_string().into());
    index
}

/// The secrets of the credentials that [`environment`] put behind these variables.
pub(crate) fn secrets(environment: &Environment) -> Result<Vec<String>> {
    let Some(folder) = environment.get(OsStr::new(FOLDER)) else { return Ok(Vec::new()) };
    Ok(fs_err::read_to_string(Path::new(folder).join(SECRETS_FILE))?.lines().map(str::to_owned).collect())
}

/// Makes ssh refuse any other key from these hosts. They are lines of `known_hosts`, by the host of their credential.
pub fn expect_host_keys(environment: &Environment, keys: &BTreeMap<String, String>) -> Result<()> {
    let Some(folder) = environment.get(OsStr::new(FOLDER)).map(Path::new) else { return Ok(()) };
    let mut files = keys.iter().map(|(host, lines)| (folder.join(host), lines)).filter(|(own, _)| own.is_dir());
    Ok(files.try_for_each(|(own, lines)| write(&own.join(SEEN_FILE), lines))?)
}

/// Those that were expected, and those that ssh has seen for the first time since.
pub fn seen_host_keys(environment: &Environment) -> BTreeMap<String, String> {
    let folders = environment.get(OsStr::new(FOLDER)).and_then(|folder| std::fs::read_dir(folder).ok());
    let read = |own: std::fs::DirEntry| {
        Some((own.file_name().into_string().ok()?, std::fs::read_to_string(own.path().join(SEEN_FILE)).ok()?))
    };
    folders.into_iter().flatten().flatten().filter_map(read).collect()
}
