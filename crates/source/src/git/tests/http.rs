use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;

use super::{Bench, PASSWORD};
use crate::git::GitError;

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

#[test]
fn a_password_full_of_shell_characters_reaches_any_git_as_data() {
    let mut bench = Bench::new();
    let commit = bench.commit("infra", "one", json!({}));
    let server = bench.serve("http_server", json!({"user": "me", "password": PASSWORD}));
    let environment = bench.environment(&[(&server.host, &format!("me:{PASSWORD}\r\n"))]);
    assert_eq!(bench.checkout(&server.url, None, &environment).unwrap(), (commit, "one".into()));
    assert!(bench.clones(&server.url, &environment));
    assert!(!bench.path("out/hit").exists() && !format!("{environment:?}").contains("touch"));

    for credentials in [&[][..], &[(&*server.host, "me:wrong")]] {
        let error = bench.checkout(&server.url, None, &bench.environment(credentials)).unwrap_err();
        assert!(matches!(error, GitError::Denied { .. }) && !error.may_pass(), "{error}");
    }
}

#[test]
fn a_token_takes_the_user_of_the_url_and_a_port_beats_its_host() {
    let mut bench = Bench::new();
    bench.commit("infra", "one", json!({}));
    let anyone = bench.serve("http_server", json!({"password": "general"}));
    let named = bench.serve("http_server", json!({"user": "me", "password": "special"}));
    let environment = bench.environment(&[(&named.host, "special\n"), ("127.0.0.1", "old"), ("127.0.0.1", "general")]);
    bench.checkout(&anyone.url, None, &environment).unwrap();
    bench.checkout(&named.url.replace("://", "://me@"), None, &environment).unwrap();
    assert!(bench.logins(&named).iter().all(|login| !login.contains("general")));
}

#[test]
fn a_credential_follows_neither_a_redirect_nor_a_submodule_to_another_host() {
    let mut bench = Bench::new();
    let module = bench.commit("module", "inner", json!({}));
    let other = bench.serve("http_server", json!({"password": "token"}));
    bench.commit("infra", "one", json!({"submodules": {"m": [other.url.replace("infra", "module"), module]}}));
    let own = bench.serve("http_server", json!({"password": "token"}));
    let moved = bench.serve("http_server", json!({"redirect": format!("http://{}", other.host)}));
    let environment = bench.environment(&[(&own.host, "token"), (&moved.host, "token"), ("localhost", "token")]);
    for url in [&own.url, &moved.url, &other.url, &own.url.replace("://", "://me:token@")] {
        let error = bench.checkout(url, None, &environment).unwrap_err();
        assert!(matches!(error, GitError::Denied { .. }), "{error}");
    }
    assert!(!bench.logins(&own).is_empty());
    assert_eq!(bench.logins(&other), [""; 0]);
}

#[test]
fn a_password_in_the_url_is_used_and_appears_in_no_file_argument_or_error() {
    let mut bench = Bench::new();
    bench.commit("infra", "one", json!({}));
    let server = bench.serve("http_server", json!({"user": "me", "password": PASSWORD}));
    let careless = bench.serve("http_server", json!({"password": PASSWORD, "status": 400}));
    let login = format!("://me:{}@", encoded(PASSWORD));
    bench.base.insert("GIT_TRACE".into(), bench.path("trace").into());
    bench.checkout(&server.url.replace("://", &login), None, &bench.environment(&[("127.0.0.1", "other")])).unwrap();
    let mut texts = Vec::from(["trace", "out/.git/config", "out/.git/FETCH_HEAD"].map(|name| bench.read(name)));

    let stored = bench.environment(&[(&careless.host, &format!("me:{PASSWORD}"))]);
    for (url, environment) in [(careless.url.replace("://", &login), bench.environment(&[])), (careless.url, stored)] {
        let error = bench.checkout(&url, None, &environment).unwrap_err();
        assert!(error.to_string().contains("remote: not for "), "{error}");
        texts.push(format!("{error} {error:?}"));
    }
    for text in texts {
        assert!(!text.contains("touch") && !text.contains(&encoded("touch")), "{text}");
    }
}

#[test]
fn a_password_in_a_submodules_url_appears_in_no_error() {
    let mut bench = Bench::new();
    let module = bench.commit("module", "inner", json!({}));
    let server = bench.serve("http_server", json!({"password": "token"}));
    let url = format!("http://me:hunter2@{}/module", server.host);
    bench.commit("infra", "one", json!({"submodules": {"m": [url, module]}}));
    let error = bench.checkout(&server.url, None, &bench.environment(&[(&server.host, "token")])).unwrap_err();
    assert!(error.to_string().contains("/module") && !error.to_string().contains("hunter2"), "{error}");
}

#[test]
fn a_token_alone_in_the_url_is_its_user() {
    let mut bench = Bench::new();
    bench.commit("infra", "one", json!({}));
    let server = bench.serve("http_server", json!({"user": "token", "password": ""}));
    bench.checkout(&server.url.replace("://", "://token@"), None, &bench.environment(&[])).unwrap();
}

#[test]
fn the_users_own_settings_stay_and_their_helper_never_saves_a_stored_password() {
    let mut bench = Bench::new();
    bench.commit("infra", "one", json!({}));
    let theirs = bench.serve("http_server", json!({"password": "theirs"}));
    let ours = bench.serve("http_server", json!({"password": "stored"}));
    std::fs::write(bench.path(".git-credentials"), format!("http://me:theirs@{}\n", theirs.host)).unwrap();
    let own = [("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "credential.helper"), ("GIT_CONFIG_VALUE_0", "store")];
    bench.base.extend(own.map(|(name, value)| (name.into(), value.into())));
    let environment = bench.environment(&[(&ours.host, "stored")]);
    assert!(bench.clones(&theirs.url, &environment) && bench.clones(&ours.url, &environment));
    let for_every_port = bench.environment(&[("127.0.0.1", "stored")]);
    assert!(bench.clones(&ours.url, &for_every_port));
    assert!(!bench.read(".git-credentials").contains("stored"));
}

#[test]
fn a_fault_of_the_network_may_pass_and_a_missing_repository_does_not() {
    let mut bench = Bench::new();
    bench.commit("other", "one", json!({}));
    let busy = bench.serve("http_server", json!({"password": "token", "status": 503}));
    let empty = bench.serve("http_server", json!({"password": "token"}));
    let environment = bench.environment(&[("127.0.0.1", "token")]);
    assert!(bench.checkout(&busy.url, None, &environment).unwrap_err().may_pass());
    assert!(!bench.checkout(&empty.url, None, &environment).unwrap_err().may_pass());

    let rude = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = rude.local_addr().unwrap();
    std::thread::spawn(move || rude.incoming().for_each(drop));
    for scheme in ["http", "ssh"] {
        let error = bench.checkout(&format!("{scheme}://{address}/infra"), None, &environment).unwrap_err();
        assert!(error.may_pass(), "{error}");
    }
}

#[test]
fn the_time_limit_ends_git_and_its_children() {
    let bench = Bench::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/infra", silent.local_addr().unwrap());
    let result = crate::git::checkout_within(&url, None, &bench.base, &bench.path("out"), Duration::from_secs(2));
    assert!(matches!(&result, Err(error @ GitError::TimedOut { .. }) if error.may_pass()), "{result:?}");
    // The read ends only once git's HTTP helper is gone. On a slow machine it may never have connected.
    silent.set_nonblocking(true).unwrap();
    if let Ok((mut connection, _)) = silent.accept() {
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        connection.read_to_end(&mut Vec::new()).unwrap();
    }
}
