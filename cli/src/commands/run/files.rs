//! `furrow run files`, and the debug log: what a run leaves besides its plan and its state.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use furrow_api::op;
use furrow_shared::model::{KeptFile, RunId};
use serde_json::json;

use crate::global::Global;
use crate::home::{Home, is_not_found};
use crate::terminal::{note, print_bytes, print_json};

/// Stands for `..`, so that nothing is written outside the folder that was named.
const PARENT: &str = "_parent";

pub async fn run(global: &Global, home: &Home, id: RunId, out: Option<PathBuf>) -> Result<()> {
    let run = home.run(&id).await?;
    let names = match (out, run.options.generate_config_out) {
        (None, generated) => Vec::from_iter(run.files.into_iter().chain(generated)),
        (Some(out), Some(name)) => vec![save(&inside(&out, &name), home.engine_output(&id).await?.as_bytes(), 0o644)?],
        (Some(out), None) => {
            let link = home.call(op::ReadFiles { run: id }).await?;
            let files: Vec<KeptFile> = serde_json::from_slice(&home.download(&link).await?)?;
            let save = |file: &KeptFile| save(&inside(&out, &file.path), &file.content, 0o600 | (file.mode & 0o100));
            files.iter().map(save).collect::<Result<_>>()?
        }
    };
    global.print_list("files", names, [""], |name| [name])
}

pub async fn save_generated(home: &Home, id: &RunId, file: &Path) -> Result<()> {
    match home.engine_output(id).await {
        Ok(text) => {
            let saved = save(file, text.as_bytes(), 0o644);
            let saved =
                saved.with_context(|| format!("`furrow run files {id} --out DIR` still has the configuration"))?;
            note(format!("Wrote {saved}. Review it, add it to the source, and plan again"));
        }
        Err(error) if is_not_found(&error) => note("The engine generated no configuration"),
        Err(error) => return Err(error),
    }
    Ok(())
}

pub async fn print_debug_log(global: &Global, home: &Home, run: RunId) -> Result<()> {
    let mut log = Vec::new();
    for link in home.call(op::ReadDebugLog { run }).await?.links {
        log.extend(home.download(&link).await?);
    }
    if global.json { print_json(&json!({"text": String::from_utf8_lossy(&log)})) } else { print_bytes(&log) }
}

/// A run's code chose `path`, so only its names are taken.
fn inside(out: &Path, path: &str) -> PathBuf {
    let names = Path::new(path).components().filter_map(|part| match part {
        Component::Normal(name) => Some(name),
        Component::ParentDir => Some(PARENT.as_ref()),
        _ => None,
    });
    out.join(PathBuf::from_iter(names))
}

/// Replaces nothing, and returns the path as it is shown.
fn save(path: &Path, content: &[u8], mode: u32) -> Result<String> {
    let shown = path.display().to_string();
    if path.symlink_metadata().is_ok() {
        ensure!(fs_err::read(path)? == content, "{shown} exists with other content; remove it, or name another place");
        return Ok(shown);
    }
    fs_err::create_dir_all(path.parent().unwrap_or(path))?;
    let file = std::fs::File::options().write(true).create_new(true).mode(mode).open(path);
    file.and_then(|mut file| file.write_all(content)).with_context(|| format!("cannot write {shown}"))?;
    Ok(shown)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_path_leaves_the_folder() {
        let inside = |path| super::inside("out".as_ref(), path).display().to_string();
        assert_eq!([inside("../a/./b"), inside("/etc/a")], ["out/_parent/a/b", "out/etc/a"]);
    }
}
