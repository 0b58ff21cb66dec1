//! Hands a run the outputs of the workspaces that it depends on: as variables, and to `terraform_remote_state`.
//!
//! They are written beside the saved plan, so an apply gets the very same ones back with the snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use furrow_engine::Directory;
use furrow_ledger::{Error, UpstreamOutputs, Wanted};
use furrow_shared::engine::place::Place;
use furrow_shared::engine::plan::upstreams::RemoteRead;
use furrow_shared::engine::tfstate::{Output, Outputs};
use furrow_shared::mask::marks::is_distinctive;
use furrow_shared::model::{Mode, Upstream};
use furrow_shared::specs::declarations::redirect::{self, RemoteStates};
use serde_json::{Value, json};

use crate::error::{JobError, Result};
use crate::session::Session;
use crate::unpack::Files;
use crate::workbench::Workbench;

const FOLDER: &str = "upstreams";
/// No workspace's name starts with `_`.
const INPUTS: &str = "_inputs.tfvars.json";

/// What became of a configuration's `terraform_remote_state` blocks.
#[derive(Default)]
pub struct Redirection {
    pub has_readers: bool,
    /// The files that stand in for the upstreams' states.
    stand_ins: BTreeSet<Place>,
    /// The places of the upstreams whose outputs were refused, and why.
    refused: BTreeMap<Place, String>,
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(entries) => entries.values().flat_map(texts).collect(),
        other => vec![other.to_string()],
    }
}

impl Session<'_> {
    /// The engine drops the mark on the way, so only masking keeps such a value out of this workspace's views.
    fn conceal_outputs<'a>(&self, outputs: impl Iterator<Item = &'a Output>) {
        let sensitive = outputs.filter(|output| output.sensitive);
        let is_secret = |output: &Output, text: &str| output.value.is_string() || is_distinctive(text);
        self.lease
            .conceal(sensitive.flat_map(|output| texts(&output.value).into_iter().filter(|it| is_secret(output, it))));
    }

    /// For a job that starts no engine. A state that is pushed may have copies of their sensitive outputs.
    pub async fn conceal_upstreams(&self) -> Result<()> {
        for name in self.lease.run.edges.keys() {
            match self.lease.port.upstream(name, Wanted::All).await {
                Err(Error::Refused(_)) => {}
                found => self.conceal_outputs(found?.unwrap_or_default().outputs.values()),
            }
        }
        Ok(())
    }

    /// Also writes them as a state, and returns that file.
    pub(crate) async fn fetch_outputs(
        &self,
        directory: &Directory,
        upstream: &Upstream,
        wanted: Wanted,
    ) -> furrow_ledger::Result<Option<(UpstreamOutputs, PathBuf)>> {
        let Some(found) = self.lease.port.upstream(&upstream.workspace, wanted).await? else { return Ok(None) };
        self.conceal_outputs(found.outputs.values());
        let file = directory.path().join(FOLDER).join(format!("{}.tfstate", upstream.workspace));
        let state = json!({"version": 4, "serial": 1, "lineage": "furrow", "outputs": found.outputs, "resources": []});
        let written = directory.replace_file(&file, state.to_string().as_bytes());
        written.map_err(|error| Error::Damaged(error.to_string()))?;
        Ok(Some((found, file)))
    }

    /// The variable file with the release's `inputs`, if it has any.
    pub(crate) async fn inputs(&self, files: Files<'_>, directory: &Directory) -> Result<Option<PathBuf>> {
        let (folder, mut values) = (directory.path().join(FOLDER), BTreeMap::new());
        let file = folder.join(INPUTS);
        let Files::Release(release) = files else {
            for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
                let state: Value = serde_json::from_slice(&fs_err::read(entry.path())?).unwrap_or_default();
                let outputs: Outputs = serde_json::from_value(state["outputs"].clone()).unwrap_or_default();
                self.conceal_outputs(outputs.values());
            }
            return Ok(file.exists().then_some(file));
        };
        // An edit of the state seldom needs them, and may come before the upstream has a state.
        let is_edit = self.lease.run.mode == Mode::State;
        for upstream in release.contents.upstreams.iter().filter(|upstream| !upstream.inputs.is_empty()) {
            let wanted = Wanted::Named(upstream.inputs.values().cloned().collect());
            let outputs = match self.fetch_outputs(directory, upstream, wanted).await {
                Err(Error::Refused(_)) if is_edit => continue,
                fetched => fetched?.unwrap_or_default().0.outputs,
            };
            for (variable, name) in &upstream.inputs {
                match outputs.get(name) {
                    Some(output) => drop(values.insert(variable, output.value.clone())),
                    None if is_edit => {}
                    None => {
                        let other = &upstream.workspace;
                        return Err(JobError::failed(format!(
                            "the variable `{variable}` is to get {other}.{name}, which is null or not there yet; apply `{other}` with a value for it, or correct `inputs`"
                        )));
                    }
                }
            }
        }
        if !values.is_empty() {
            directory.replace_file(&file, json!(values).to_string().as_bytes())?;
        }
        Ok(file.exists().then_some(file))
    }
}

impl Workbench<'_> {
    /// Comes after `init`, which fetches modules that may have such blocks too.
    pub(crate) async fn redirect_remote_states(&self) -> Result<Redirection> {
        let directory = &self.engine.directory;
        let mut folders = BTreeMap::<PathBuf, Vec<_>>::new();
        for path in directory.configuration_files() {
            let (bytes, name) = (fs_err::read(&path)?, path.file_name().unwrap_or_default().to_string_lossy());
            if String::from_utf8_lossy(&bytes).contains("terraform_remote_state") {
                let folder = path.parent().unwrap_or(&path).canonicalize()?;
                folders.entry(folder).or_default().push((name.into_owned(), bytes));
            }
        }
        let mut readers = Vec::from_iter(folders.iter().map(|(folder, files)| (folder, RemoteStates::read(files))));
        readers.retain(|(_, blocks)| !blocks.is_empty());
        let mut redirection = Redirection { has_readers: !readers.is_empty(), ..Redirection::default() };
        let mut files = BTreeMap::new();
        for upstream in self.upstreams.iter().filter(|_| !readers.is_empty()) {
            let named = upstream.places.iter().cloned();
            match self.session.fetch_outputs(directory, upstream, Wanted::RemoteState).await {
                // The engine would fail to reach it, and advise a login.
                Err(Error::Refused(why))
                    if named.clone().any(|it| it.to_string().starts_with(&Place::prefix("remote"))) =>
                {
                    return Err(JobError::failed(why.message));
                }
                // It matters only if the plan does read that state.
                Err(Error::Refused(why)) => redirection.refused.extend(named.map(|place| (place, why.message.clone()))),
                fetched => {
                    let Some((found, file)) = fetched?.filter(|(found, _)| !found.is_direct) else { continue };
                    files.extend(named.chain(found.places).map(|place| (place, file.display().to_string())));
                }
            }
        }
        redirection.stand_ins = files.values().map(Place::of_file).collect();
        for (folder, blocks) in readers.iter().filter(|_| !files.is_empty()) {
            directory.replace_file(&folder.join(redirect::FILE), blocks.pointed_at(&files).as_bytes())?;
        }
        // The state may have copies of those outputs, which are to stay masked once the upstream has replaced them.
        if redirection.has_readers && !self.upstreams.is_empty() {
            let lease = &self.session.lease;
            lease.conceal_state(&lease.state().await?.unwrap_or_default()).await?;
        }
        Ok(redirection)
    }
}

impl Redirection {
    /// Fails a plan that has read a state which its workspace has left behind.
    pub async fn check(&self, session: &Session<'_>, reads: &[RemoteRead]) -> Result<()> {
        let mut starts = BTreeMap::new();
        let is_redirected = |read: &RemoteRead| read.place.as_ref().is_some_and(|place| self.stand_ins.contains(place));
        for RemoteRead { address, kind, place } in reads.iter().filter(|read| !is_redirected(read)) {
            if let Some(why) = place.as_ref().and_then(|place| self.refused.get(place)) {
                return Err(JobError::failed(format!("{address} cannot be read: {why}")));
            }
            starts.extend(match place {
                Some(place) => Some((place.to_string(), (address, "reads"))),
                None => kind
                    .as_deref()
                    .filter(|_| self.stand_ins.is_empty())
                    .map(|kind| (Place::prefix(kind), (address, "may read"))),
            });
        }
        for (start, (address, reads)) in starts {
            if let Some(advice) = session.lease.port.abandoned(start).await? {
                return Err(JobError::failed(format!(
                    "{address} {reads} a state that has been migrated into a workspace of furrow's, and is out of date there. {advice}"
                )));
            }
        }
        Ok(())
    }
}
