use serde_json::json;

use super::Bench;
use crate::git::GitError;

#[test]
fn a_key_works_however_it_was_saved() {
    let mut bench = Bench::new();
    let commit = bench.commit("infra", "one", json!({}));
    let server = bench.serve("ssh_server", json!({}));
    let key = &server.private_key;
    let pinned = format!("{key}\n# from ssh-keyscan\n{}", server.known_hosts);
    for value in [key.trim_end(), &format!("\u{feff}{}", key.replace('\n', "\r\n")), &pinned.replace('\n', "\r\n")] {
        let environment = bench.environment(&[(&server.host, value)]);
        assert_eq!(bench.checkout(&server.url, Some("main"), &environment).unwrap().0, commit);
    }
    assert!(bench.clones(&server.url, &bench.environment(&[("127.0.0.1", key), ("127.0.0.1", "a-token-as-well")])));
}

#[test]
fn a_host_that_does_not_match_its_pin_is_offered_nothing() {
    let mut bench = Bench::new();
    bench.commit("infra", "one", json!({}));
    let (server, other) = (bench.serve("ssh_server", json!({})), bench.serve("ssh_server", json!({})));
    let (name, _) = server.known_hosts.split_once(' ').unwrap();
    let (_, wrong_key) = other.known_hosts.split_once(' ').unwrap();
    for pin in [&format!("{name} {wrong_key}"), &other.known_hosts] {
        let environment = bench.environment(&[(&server.host, &format!("{}{pin}", server.private_key))]);
        let error = bench.checkout(&server.url, None, &environment).unwrap_err();
        assert!(matches!(error, GitError::HostKey { .. }), "{error}");
    }
    assert_eq!(bench.logins(&server), [""; 0]);

    let environment = bench.environment(&[(&server.host, &other.private_key)]);
    let error = bench.checkout(&server.url, None, &environment).unwrap_err();
    assert!(matches!(error, GitError::Denied { .. }), "{error}");
}

#[test]
fn any_other_host_gets_the_users_own_ssh_and_never_the_stored_key() {
    let mut bench = Bench::new();
    bench.commit("infra", "one", json!({}));
    let (ours, theirs) = (bench.serve("ssh_server", json!({})), bench.serve("ssh_server", json!({})));
    let mut key = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut key, theirs.private_key.as_bytes()).unwrap();
    std::fs::write(bench.path("known"), &theirs.known_hosts).unwrap();
    let (key, known) = (key.path().display(), bench.path("known"));
    let own = format!("ssh -F none -i '{key}' -o IdentitiesOnly=yes -o 'UserKnownHostsFile={}'", known.display());

    let check = |bench: &Bench| {
        let environment = bench.environment(&[(&ours.host, &ours.private_key)]);
        assert!(bench.clones(&ours.url, &environment) && bench.clones(&theirs.url, &environment));
    };
    std::fs::write(bench.path(".gitconfig"), format!("[core]\nsshCommand = {own}\n")).unwrap();
    check(&bench);
    std::fs::write(bench.path(".gitconfig"), "[core]\nsshCommand = false\n").unwrap();
    bench.base.insert("GIT_SSH_COMMAND".into(), own.into());
    check(&bench);
    let offered_to_ours = bench.logins(&ours);
    assert!(bench.logins(&theirs).iter().all(|key| !offered_to_ours.contains(key)));
}
