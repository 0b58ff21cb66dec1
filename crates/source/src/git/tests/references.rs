use serde_json::json;

use super::Bench;
use crate::git::GitError;

#[test]
fn each_kind_of_ref_gives_its_own_commit_in_both_protocols() {
    let mut bench = Bench::new();
    let untagged = bench.commit("infra", "untagged", json!({}));
    let light = bench.commit("infra", "light", json!({"tag": "v1"}));
    let annotated = bench.commit("infra", "annotated", json!({"tag": "v2", "annotated": true}));
    let branch = bench.commit("infra", "branch", json!({"branch": "feature/x"}));
    let numeric = bench.commit("infra", "numeric", json!({"branch": "20240115"}));
    bench.commit("infra", "impostor", json!({"branch": "impostor", "tag": untagged}));
    let tip = bench.commit("infra", "tip", json!({}));
    let environment = bench.environment(&[("127.0.0.1", "token")]);
    for protocol in [2, 0] {
        let server = bench.serve("http_server", json!({"password": "token", "protocol": protocol}));
        for (reference, commit, text, is_shallow) in [
            (None, &tip, "tip", true),
            (Some("feature/x"), &branch, "branch", true),
            (Some("refs/heads/feature/x"), &branch, "branch", true),
            (Some("20240115"), &numeric, "numeric", true),
            (Some("v1"), &light, "light", true),
            (Some("v2"), &annotated, "annotated", true),
            (Some(&untagged.to_uppercase()), &untagged, "untagged", protocol == 2),
            (Some(&branch[..7]), &branch, "branch", false),
        ] {
            let found = bench.checkout(&server.url, reference, &environment).unwrap();
            assert_eq!(found, (commit.clone(), text.into()), "{reference:?}");
            assert_eq!(bench.path("out/.git/shallow").exists(), is_shallow, "{reference:?} in protocol {protocol}");
        }
    }
}

#[test]
fn a_wrong_ref_fails_for_good_and_leaves_nothing() {
    let mut bench = Bench::new();
    bench.commit("infra", "tag", json!({"tag": "both"}));
    bench.commit("infra", "branch", json!({"branch": "both"}));
    bench.commit("infra", "nested", json!({"branch": "feature/x"}));
    let server = bench.serve("http_server", json!({"password": "token"}));
    let environment = bench.environment(&[(&server.host, "token")]);
    for wrong in ["mian", "x", "both", "abcdef0", &"1".repeat(40), "", "--upload-pack=true", "main:x", "ma*", "main~1"]
    {
        let error = bench.checkout(&server.url, Some(wrong), &environment).unwrap_err();
        assert!(matches!(error, GitError::Reference(_)) && !bench.path("out").exists(), "{wrong}: {error}");
    }
    assert_eq!(bench.checkout(&server.url, Some("refs/tags/both"), &environment).unwrap().1, "tag");
}

#[test]
fn submodules_come_at_their_commit_and_never_from_the_local_disk() {
    let mut bench = Bench::new();
    let pinned = bench.commit("module", "pinned", json!({}));
    bench.commit("module", "later", json!({}));
    bench.commit("infra", "one", json!({"submodules": {"modules/m": ["../module", pinned]}}));
    let local = bench.path("served/module");
    bench.commit("infra", "two", json!({"branch": "local", "submodules": {"disk": [local, pinned]}}));
    for protocol in [2, 0] {
        let server = bench.serve("http_server", json!({"password": "token", "protocol": protocol}));
        let url = server.url.replace("://", "://me:token@");
        bench.checkout(&url, None, &bench.base).unwrap();
        assert_eq!(bench.read("out/modules/m/main.tf"), "pinned");
        let error = bench.checkout(&url, Some("local"), &bench.base).unwrap_err();
        assert!(error.to_string().contains("'file' not allowed"), "{error}");
    }
}

#[test]
fn a_checkout_ignores_the_users_line_ends_and_repository_and_spares_their_files() {
    let mut bench = Bench::new();
    bench.commit("infra", "a\nb\n", json!({}));
    let server = bench.serve("http_server", json!({"password": "token"}));
    std::fs::write(bench.path(".gitconfig"), "[core]\nautocrlf = true\n").unwrap();
    bench.base.insert("GIT_DIR".into(), bench.path("theirs").into());
    let environment = bench.environment(&[(&server.host, "token")]);
    assert_eq!(bench.checkout(&server.url, None, &environment).unwrap().1, "a\nb\n");
    assert!(!bench.path("theirs").exists());
    assert!(crate::git::checkout(&server.url, None, &environment, &bench.path("out")).is_err());
    assert_eq!(bench.read("out/main.tf"), "a\nb\n");
}

#[test]
fn a_repository_with_sha256_ids_works() {
    let mut bench = Bench::new();
    let mut git = std::process::Command::new("git");
    git.args(["init", "--quiet", "--object-format=sha256"]).arg(bench.path("served/infra"));
    assert!(git.env_clear().envs(&bench.base).status().unwrap().success());
    let commit = bench.commit("infra", "one", json!({}));
    let server = bench.serve("http_server", json!({"password": "token"}));
    let environment = bench.environment(&[(&server.host, "token")]);
    for reference in [None, Some(&commit[..]), Some(&commit[..12])] {
        assert_eq!(bench.checkout(&server.url, reference, &environment).unwrap().0, commit);
    }
}
