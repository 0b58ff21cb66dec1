//! Each state is an immutable object with redacted views, all stored before the pointer moves to it.

use furrow_shared::digest::sha256;
use furrow_shared::engine::tfstate::State;
use furrow_shared::model::StateVersion;
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::Update;
use furrow_store::Bucket;

use crate::{HeldLease, Result, layout};

impl HeldLease {
    /// Makes `bytes` the current state. What does not parse is refused.
    pub async fn publish_state(&self, bytes: Vec<u8>) -> Result<()> {
        let (views, name) = (self.views(), &self.workspace.name);
        let state = State::parse(&bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
        let digest = sha256(&bytes);
        // Only the engine can tell which secrets an encrypted state has lost.
        let (marked, traces) = match state.contents {
            Some(_) => self.study(&bytes).await?,
            None => (Vec::new(), self.traces().await?),
        };
        let object = async { Ok(views.objects.put(Bucket::State, &layout::state(name, &digest), bytes).await?) };
        let redacted = async {
            if !traces.is_empty() {
                views.write(&layout::traces(name, &digest), &traces).await?;
            }
            let Some(contents) = &state.contents else { return Ok(()) };
            // A state's views go by that state's own marks.
            let mut masker = self.masker().of_secrets();
            masker.add_marked(&marked);
            let resources =
                Vec::from_iter(contents.resources.iter().map(|found| masker.redact_resource(found.clone())));
            views.write(&layout::resources(name, &digest), &resources).await?;
            // Callers download this one as it is, so it has the engine's shape and no wrapping.
            let outputs = serde_json::json!(masker.redact_outputs(contents.outputs.clone())).to_string().into_bytes();
            Result::Ok(views.objects.put(Bucket::State, &layout::outputs(name, &digest), outputs).await?)
        };
        futures::future::try_join(object, redacted).await?;
        self.port.update(Update::state(digest, &state)).await.map(drop)
    }

    /// Makes an earlier version current again. Its views stay as they are: their run knew its secrets best.
    pub async fn restore_state(&self, earlier: &StateVersion) -> Result<()> {
        let name = &self.workspace.name;
        let bytes = self.views().state_bytes(name, earlier).await?;
        let state = State::parse(&bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
        self.port.update(Update::state(earlier.sha256.clone(), &state)).await.map(drop)
    }

    /// The pointer as it is now. Nobody else moves it while the lease holds.
    pub async fn state_version(&self) -> Result<Option<StateVersion>> {
        Ok(if self.port.may_have_moved_state() {
            self.port.workspace().await?.state
        } else {
            self.workspace.state.clone()
        })
    }

    pub async fn has_encrypted_state(&self) -> Result<bool> {
        Ok(self.state_version().await?.is_some_and(|state| state.is_encrypted()))
    }

    /// Absent only when the workspace certainly has no state.
    pub async fn state(&self) -> Result<Option<Vec<u8>>> {
        match self.state_version().await? {
            Some(state) => self.views().state_bytes(&self.workspace.name, &state).await.map(Some),
            None => Ok(None),
        }
    }
}
