//! State versions. Each is an immutable object with a redacted view, stored before the pointer moves to it.

use std::ops::RangeInclusive;

use furrow_shared::digest::sha256;
use furrow_shared::name::WorkspaceName;
use furrow_shared::refusal::Refusal;
use furrow_shared::tfstate::{Resource, State};
use furrow_shared::workspace::StateVersion;
use furrow_store::{Bucket, Range};

use crate::ledger::no_workspace;
use crate::{Error, Ledger, Result, Scan, Tenure, layout};

impl Ledger {
    pub async fn state_version(&self, workspace: &WorkspaceName, version: u64) -> Result<StateVersion> {
        let missing = || {
            Refusal::not_found(format!(
                "there is no state version {version}; see `furrow state history -w {workspace}`"
            ))
        };
        Ok(self.read(&layout::state_version(workspace, version)).await?.ok_or_else(missing)?)
    }

    /// Newest first, each with the key to go on from.
    pub async fn state_versions(
        &self,
        workspace: &WorkspaceName,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<(String, StateVersion)>> {
        self.read_range(&Range { partition: layout::state_versions(workspace), after, descending: true, limit }).await
    }

    pub async fn state_bytes(&self, workspace: &WorkspaceName, state: &StateVersion) -> Result<Vec<u8>> {
        let bytes = self.required_object(&layout::state(workspace, &state.sha256)).await?;
        if sha256(&bytes) != state.sha256 {
            let message = format!("state version {} does not match its digest; restore it or roll back", state.version);
            return Err(Error::Damaged(message));
        }
        Ok(bytes)
    }

    /// Empty for an encrypted state, which callers tell by `state.resources`.
    pub async fn resources(&self, workspace: &WorkspaceName, state: Option<&StateVersion>) -> Result<Vec<Resource>> {
        match state.filter(|state| !state.is_encrypted()) {
            Some(state) => self.read_view(&layout::resources(workspace, &state.sha256)).await,
            None => Ok(Vec::new()),
        }
    }

    /// From a byte of the list on. An encrypted state has none.
    pub fn scan_resources(
        &self,
        workspace: &WorkspaceName,
        state: &StateVersion,
        offset: usize,
    ) -> Option<Scan<'_, Resource>> {
        (!state.is_encrypted()).then(|| Scan::new(self, layout::resources(workspace, &state.sha256), offset))
    }

    /// The workspace's own versions or, if it is deleted or `deleted` is set, those of the ones that had its name.
    pub async fn state_history(&self, name: &WorkspaceName, deleted: bool) -> Result<RangeInclusive<u64>> {
        let workspace = self.any_workspace(name).await?;
        match (deleted || workspace.deleted, workspace.last_former_state_version) {
            (false, former) => Ok(former + 1..=u64::MAX),
            (true, 0) if workspace.deleted => Err(no_workspace(name).into()),
            (true, former) => Ok(1..=former),
        }
    }

    /// The given version, or else the newest, of a workspace's own history or of that of its deleted namesakes.
    pub async fn state_in_history(
        &self,
        name: &WorkspaceName,
        version: Option<u64>,
        deleted: bool,
    ) -> Result<StateVersion> {
        let history = self.state_history(name, deleted).await?;
        let found = match version {
            Some(version) => Some(self.state_version(name, version).await?),
            None => self.page_of_history(name, &history, None, 1).await?.pop().map(|(_, state)| state),
        };
        let why = match found {
            Some(state) if history.contains(&state.version) => return Ok(state),
            Some(_) if deleted => "that version is of the workspace that exists now; leave out --deleted".to_owned(),
            Some(_) => format!("that version is of a deleted `{name}`; `furrow state pull --deleted` gives it"),
            None if *history.end() < u64::MAX => format!("no deleted `{name}` has left a state"),
            None => format!("`{name}` has no state yet; apply something first"),
        };
        Err(Refusal::not_found(why).into())
    }

    pub async fn page_of_history(
        &self,
        name: &WorkspaceName,
        history: &RangeInclusive<u64>,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<(String, StateVersion)>> {
        let past_the_end = history.end().checked_add(1).map(|version| layout::state_version(name, version).sort);
        let mut page = self.state_versions(name, after.or(past_the_end), limit).await?;
        page.retain(|(_, state)| history.contains(&state.version));
        Ok(page)
    }
}

impl Tenure {
    /// Makes `bytes` the current state. What does not parse is refused.
    pub async fn publish_state(&self, bytes: Vec<u8>) -> Result<()> {
        let (ledger, name) = (&self.ledger, &self.workspace.name);
        let state = State::parse(&bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
        let digest = sha256(&bytes);
        // Only the engine can tell which secrets an encrypted state has lost.
        let (masker, traces) = match state.contents {
            Some(_) => self.study(&bytes).await?,
            None => (self.masker(), self.traces().await?),
        };
        let object = async { Ok(ledger.objects().put(Bucket::State, &layout::state(name, &digest), bytes).await?) };
        let views = async {
            if !traces.is_empty() {
                ledger.write_view(&layout::traces(name, &digest), &traces).await?;
            }
            let Some(contents) = &state.contents else { return Ok(()) };
            let resources =
                Vec::from_iter(contents.resources.iter().map(|found| masker.redact_resource(found.clone())));
            ledger.write_view(&layout::resources(name, &digest), &resources).await?;
            // Callers download this one as it is, so it has the engine's shape and no wrapping.
            let outputs = serde_json::json!(masker.redact_outputs(contents.outputs.clone())).to_string();
            Result::Ok(
                ledger.objects().put(Bucket::State, &layout::outputs(name, &digest), outputs.into_bytes()).await?,
            )
        };
        futures::future::try_join(object, views).await?;
        ledger.change(name, |change| change.commit_state(&self.grip, &digest, &state)).await
    }

    /// Makes an earlier version current again. Its views stay as they are: their run knew its secrets best.
    pub async fn restore_state(&self, earlier: &StateVersion) -> Result<()> {
        let name = &self.workspace.name;
        let bytes = self.ledger.state_bytes(name, earlier).await?;
        let state = State::parse(&bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
        self.ledger.change(name, |change| change.commit_state(&self.grip, &earlier.sha256, &state)).await
    }

    /// The pointer as it is now. Nobody else moves it while the lease holds.
    pub async fn state_version(&self) -> Result<Option<StateVersion>> {
        Ok(self.ledger.workspace(&self.workspace.name).await?.state)
    }

    /// Absent only when the workspace certainly has no state.
    pub async fn state(&self) -> Result<Option<Vec<u8>>> {
        match self.state_version().await? {
            Some(state) => self.ledger.state_bytes(&self.workspace.name, &state).await.map(Some),
            None => Ok(None),
        }
    }
}
