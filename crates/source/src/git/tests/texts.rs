use crate::git::url::Remote;
use crate::git::{Credential, secrets_in_url, without_credentials};

#[test]
fn only_network_urls_are_accepted() {
    for good in [
        "https://example.invalid/a/b.git",
        "http://[::1]:8080/b",
        "ssh://git@example.invalid:2222/~me/b.git",
        "git@example.invalid:a/b.git",
        "example.invalid:/srv/b",
    ] {
        assert_eq!(Remote::parse(good).unwrap().url, good);
    }
    for bad in [
        "",
        "/srv/b",
        "../a:b",
        "C:\\b",
        "file:///srv/b",
        "file:/srv/b",
        "ext::true",
        "fd::3",
        "git://example.invalid/b",
        "--upload-pack=true:b",
        "-u@example.invalid:b",
        "example.invalid:-b",
        "ssh://-oProxyCommand=true/b",
        "ssh://$(true)@example.invalid/b",
        "https:///b",
        "https://example.invalid/b?ref=v1",
        "https://me:a%0Ahost=b@example.invalid/b",
    ] {
        assert!(Remote::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn no_spelling_of_a_url_shows_its_password() {
    for url in [
        "https://me:hunter2@example.invalid/b",
        " HTTPS://me:p@ss#hunter2?@example.invalid/b",
        "https://me:12/hunter2@example.invalid/b",
        "https://hunter2-is-a-long-token@example.invalid/b",
        "https://hunter2-is-a-long-token:x-oauth-basic@example.invalid/b",
        "git::https://me:hunter2@example.invalid/b",
        "ssh://me:hunter2@example.invalid/b",
        "me:hunter2@example.invalid/b",
        "me:hunter2://@example.invalid:b",
    ] {
        let refusal = Remote::parse(url).err().map(|error| error.to_string()).unwrap_or_default();
        let shown = without_credentials(url);
        assert!(shown.contains("example.invalid") && !format!("{shown} {refusal}").contains("hunter2"), "{url}");
        assert!(secrets_in_url(url).iter().any(|secret| secret.contains("hunter2")), "{url}");
    }
    assert_eq!(without_credentials("https://example.invalid/b?token=hunter2"), "https://example.invalid/b");
    assert!(secrets_in_url("https://me:a%20b%zz@example.invalid/b").contains(&"a b%zz".to_owned()));
    assert_eq!(secrets_in_url("git@example.invalid:b"), [""; 0]);
}

#[test]
fn a_credential_that_cannot_work_is_refused_with_its_cause_and_without_its_value() {
    let key = |kind: &str, body: &str| {
        format!("-----BEGIN {kind} PRIVATE KEY-----\n{body}\n-----END {kind} PRIVATE KEY-----\n")
    };
    for (host, value, cause) in [
        ("../hunter2", "token".to_owned(), "like github.com"),
        ("h", "hunter2\nhost=other".into(), "on one line"),
        ("h", "ssh-ed25519 AAAAhunter2 me@laptop".into(), "public key"),
        ("h", "PuTTY-User-Key-File-3: hunter2".into(), "PuTTY"),
        ("h", key("OPENSSH", "hunter2"), "passphrase"),
        ("h", key("RSA", "Proc-Type: 4,ENCRYPTED\nhunter2"), "passphrase"),
        ("h", key("RSA", "hunter2").replace('\n', " "), "line ends"),
        ("h", key("RSA", "hunter2") + "ssh-rsa AAAAhunter2 me", "known_hosts"),
    ] {
        let credential = Credential { host: host.into(), value };
        let error = credential.check().unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
    let secrets = |value: String| Credential { host: "h".into(), value }.secrets();
    assert_eq!(secrets("me:hunter2\n".into()), ["hunter2", "me:hunter2"]);
    assert_eq!(secrets(key("RSA", "one\ntwo") + "h ssh-rsa AAAA"), ["one", "two"]);
}
