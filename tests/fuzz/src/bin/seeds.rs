//! Writes a few valid inputs for each target into the folder that is named.

use std::fs;
use std::io::{self, Cursor, Write};
use std::path::PathBuf;

use serde_json::json;

// The instrumented crates call into its runtime.
extern crate libfuzzer_sys;

const FILES: [(&str, &str); 6] = [
    ("top/furrow.yaml", "directory: app\nvar_files: [a.tfvars]\nvariables: {b: [1, two]}\n"),
    ("top/.terraformignore", "*.md\n!app/\n"),
    ("top/app/main.tf", "variable \"a\" {\n  type = string\n}\nterraform {\n  backend \"s3\" {}\n}\n"),
    ("top/app/a.tfvars", "a = { b = \"c\" }\n"),
    ("top/app/prerun.sh", "#!/bin/sh\r\n"),
    ("top/m/main.tf.json", r#"{"module": {"m": {"source": "../app"}}}"#),
];

fn main() -> io::Result<()> {
    let corpus = PathBuf::from(std::env::args_os().nth(1).ok_or(io::ErrorKind::InvalidInput)?);
    let all = [
        ("archive", archives()?),
        ("state", states()),
        ("job", jobs()),
        ("documents", documents()),
        ("project", projects()),
        ("hcl", hcl()),
        ("answer", answers()),
        ("update", updates()),
        ("policy", policies()),
        ("delivery", deliveries()),
        (
            "door",
            ["furrow_0123456789abcdef_a", &format!("cv-1-{:032}-w", 0), r#"module.a["b"].c.d[0]"#]
                .map(Vec::from)
                .into(),
        ),
    ];
    for (target, seeds) in all {
        fs::create_dir_all(corpus.join(target))?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(target).join(format!("seed-{number}")), seed)?;
        }
    }
    Ok(())
}

fn deliveries() -> Vec<Vec<u8>> {
    let payload = json!({"repository": {"full_name": "a/b", "default_branch": "c"}, "ref": "refs/heads/c", "issue": {"number": 1}});
    [payload.to_string(), "`furrow apply -w a`".into(), "https://example.com:8443/a/b.git".into()].map(Vec::from).into()
}

fn archives() -> io::Result<Vec<Vec<u8>>> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar(tar::Header::new_gnu)?)?;
    Ok(vec![
        tar(tar::Header::new_gnu)?,
        tar(tar::Header::new_ustar)?,
        gzip.finish()?,
        zip(zip::CompressionMethod::Stored, false)?,
        zip(zip::CompressionMethod::Deflated, true)?,
    ])
}

fn tar(new_header: fn() -> tar::Header) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    let header = |kind, size: usize| {
        let mut header = new_header();
        header.set_entry_type(kind);
        header.set_size(size as u64);
        header
    };
    tar.append_pax_extensions([("comment", &b"seed"[..])])?;
    for (path, text) in FILES {
        tar.append_data(&mut header(tar::EntryType::Regular, text.len()), path, text.as_bytes())?;
    }
    tar.append_data(&mut header(tar::EntryType::Directory, 0), format!("top/{}", "long/".repeat(24)), io::empty())?;
    tar.append_link(&mut header(tar::EntryType::Symlink, 0), "top/app/soft", "../m")?;
    tar.append_link(&mut header(tar::EntryType::Link, 0), "top/hard", "top/app/main.tf")?;
    tar.into_inner()
}

fn zip(method: zip::CompressionMethod, is_zip64: bool) -> io::Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(method).large_file(is_zip64);
    for (path, text) in FILES {
        zip.start_file(path, options)?;
        zip.write_all(text.as_bytes())?;
    }
    zip.add_symlink("top/app/soft", "../m", options)?;
    Ok(zip.finish()?.into_inner())
}

/// A type with one attribute of no fixed type, and an answer in which that is a list of one number.
fn answers() -> Vec<Vec<u8>> {
    let field = |number: u8, value: &[u8]| [&[number << 3 | 2, value.len() as u8], value].concat();
    let attribute = [field(1, b"a"), field(2, br#""dynamic""#)].concat();
    let types = field(2, &[field(1, b"t"), field(2, &field(2, &field(2, &attribute)))].concat());
    let value = [&b"\x81\xa1a\x92\xc4\x11"[..], br#"["list","number"]"#, b"\x91\x01"].concat();
    vec![[vec![types.len() as u8], types, field(1, &field(1, &value))].concat()]
}

fn states() -> Vec<Vec<u8>> {
    let flat = json!({"id": "i", "tags.#": "1", "tags.0": "a:b"});
    let instances = json!([
        {"index_key": "a.\"${b}é", "status": "tainted", "attributes": {"id": 1, "tags": {"a": "b"}, "labels": ["c"]},
         "sensitive_attributes": [[{"value": "tags"}, {"value": {"value": "a"}}]]},
        {"index_key": 0, "deposed": "00000001", "attributes_flat": flat},
    ]);
    let outputs = json!({"o": {"sensitive": true, "type": "string", "value": "x"}});
    let block = json!({"module": "module.m", "mode": "managed", "type": "t", "name": "n", "instances": instances});
    let old = json!({"t.n.0": {"primary": {"id": "i", "attributes": flat}, "deposed": [{}]}, "data.t.n": {}});
    let states = [
        json!({"version": 4, "serial": 1, "lineage": "l", "outputs": outputs, "resources": [block]}),
        json!({"version": 3, "serial": 1, "modules": [{"path": ["root"], "outputs": outputs, "resources": old}]}),
        json!({"serial": 1, "encryption_version": "v0", "encrypted_data": "AA=="}),
    ];
    states.map(|state| state.to_string().into_bytes()).into()
}

fn updates() -> Vec<Vec<u8>> {
    let plan = serde_json::json!({
        "fence": 1, "has_changes": false, "changes_sha256": "", "state_version": 0, "state_home": "managed",
        "instances": furrow_shared::model::PlannedFleet::default(), "snapshot_sha256": "a", "directory": "",
        "engine": {"name": "opentofu", "version": "1.11.5", "sha256": ""},
    });
    let outcomes = serde_json::json!([
        "Applied", "Stopped", {"Lost": ""}, {"Edited": "State"}, {"OutOfTime": {"in_codebuild": true}},
        {"Failed": {"error": "", "may_pass": true}}, {"HookFailed": {"error": "", "unchanged": plan}},
        {"Planned": {"plan": plan, "changes": furrow_shared::engine::plan::Changes::default()}},
    ]);
    let measured = serde_json::json!({
        "stages": {"plan": 1}, "calls": {"a": {"count": 1, "milliseconds": 1}}, "longest_seconds": {"a": 99},
        "read_limits": {"a": 99},
    });
    let with = |outcome| {
        serde_json::json!([
            "Renew", {"BeginApply": {"writes_ahead": true}}, {"Tasks": "a"},
            {"State": {"sha256": "a", "serial": 1, "lineage": "l"}},
            {"Finish": {"outcome": outcome, "measured": measured}},
        ])
    };
    outcomes.as_array().into_iter().flatten().map(|outcome| with(outcome).to_string().into_bytes()).collect()
}

fn jobs() -> Vec<Vec<u8>> {
    let run = "w-00000000000000";
    let jobs = [
        json!({"id": "a", "action": "plan", "workspace": "w", "release": "v1", "mode": "preview", "version": 1}),
        json!({"id": "a", "action": "plan", "workspace": "w", "target": ["module.m"], "replace": ["t.n[0]"]}),
        json!({"id": "a", "action": "apply", "workspace": "w", "run": run}),
        json!({"id": "a", "action": "abort", "workspace": "w", "run": run}),
        json!({"ring": run}),
    ];
    jobs.map(|job| job.to_string().into_bytes()).into()
}

fn documents() -> Vec<Vec<u8>> {
    let documents = [
        r#"{"source": {"git": "u", "ref": "r"}, /* c */ "overlay": {"a": "\ud83d\ude00"}, "target": ["t.n"],} // d"#,
        r#"{"source": {"archive": "_sources/a"}, "mode": "destroy", "variables": {"a": "[1, {b = \"${2}\"}]"}}"#,
        "labels: &l {a: b}\nvariables:\n  <<: *l\n  c: |\n    text\n  d: [1.10, !!str 2]\nrunner: auto\n",
        "auto_approve: true\nplan_expiry: 1h 30m\nbackend_config: {key: a}\n",
        "a = [for x in [1] : x + 1]\nb = <<-END\n  %{if true}c%{endif}\n  END\n",
    ];
    documents.map(|document| document.as_bytes().to_vec()).into()
}

fn projects() -> Vec<Vec<u8>> {
    let files = [
        "workspaces:\n- {name: 'x-{w}', directory: 'live/{w}', inputs: {v: a.o}, backend_config: {key: '{w}'}}\n\
         - {name: a, directory: a, after: [c], watch: ['../*'], engine: terraform@1.9.8, engine_workspace: w}\n",
        "projects:\n- {name: a, dir: a, workflow: w, autoplan: {when_modified: ['../*']}, terraform_version: v1.9.8}\n\
         - {dir: live/b, workspace: w, depends_on: [a], execution_order_group: 1}\n\
         workflows: {w: {plan: {steps: [init, {plan: {extra_args: [-var, a=b, -backend-config=key=k]}}]}}}\n",
    ];
    files.map(|file| file.as_bytes().to_vec()).into()
}

fn hcl() -> Vec<Vec<u8>> {
    let texts = [
        "variable \"a\" {\n  sensitive = true\n  default = { k = \"\\u00e9$${\", (1e3) : [-1, null] } # c\n}\n",
        "locals {\n  a = { for k, v in fileset(\"${path.module}/..\", \"*\") : k => p::q::r(v...) if !tofu.workspace }\n}",
        "a = <<-END\r\n  %{ for b in [1] ~}${true ? b : terraform[\"workspace\"]}%{ endfor }\r\n  END\r\n",
        "[{ a = (1 + 2), \"b\" : [\"c\"][*] }, /* d */ \"%{ if true }e%{ else }f%{ endif }\"]",
        r#"{"//": 1, "variable": [{"a": {"default": "\ud800"}}], "locals": {"b": "${file(terraform.workspace)}\n"}}"#,
    ];
    texts.map(|text| text.as_bytes().to_vec()).into()
}

fn policies() -> Vec<Vec<u8>> {
    let change = json!({"actions": ["update"], "after": {"a": "secret", "b": [1]}, "after_sensitive": {"b": [true]}});
    let resource =
        json!({"address": "t.a", "type": "t", "name": "a", "change": change, "values": {}, "expressions": {}});
    let module = json!({"root_module": {"resources": [resource], "variables": {}, "module_calls": {"m": {}}}});
    let plan =
        json!({"resource_changes": [resource], "planned_values": module, "configuration": module, "variables": {}});
    vec![
        plan.to_string().into_bytes(),
        b"policy \"a\" {\n  query = \"data.terraform.deny\"\n  enforcement_level = \"mandatory\"\n}\n".to_vec(),
        b"package main\nimport input as plan\nwarn[x] { x := concat(\"\", [y | y := plan.variables[_]]) }\n".to_vec(),
    ]
}
