//! The secrets that a worker masks, and the way back from a masked address or id to the real one.

use std::collections::HashSet;
use std::sync::{MutexGuard, PoisonError};

use furrow_shared::digest::DigestKey;
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::engine::tfstate::marks::private_texts;
use furrow_shared::mask::Masker;
use furrow_shared::mask::traces::Traces;
use furrow_shared::model::{KeptFile, Line, Mode, is_masked};
use furrow_store::Bucket;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{HeldLease, Result, layout};

#[derive(Default)]
pub(crate) struct Concealed {
    masker: Masker,
    /// Of the secrets that no plan may get.
    withheld: Masker,
    /// Values that are now given openly, and so are secrets no longer, whatever they once were.
    plain: HashSet<String>,
    /// Of the secrets that the state holds, once they have been read.
    traces: Option<Traces>,
    /// Masked names and their real ones, still to be stored.
    unsaved: Vec<(String, String)>,
}

impl Concealed {
    pub fn new(key: DigestKey) -> Self {
        Self { masker: Masker::keyed(key), ..Self::default() }
    }
}

/// As JSON, which is what traces are looked for in.
fn as_texts<'a>(files: impl IntoIterator<Item = &'a KeptFile>) -> Vec<u8> {
    let texts = files.into_iter().map(|file| String::from_utf8_lossy(&file.content));
    serde_json::Value::from_iter(texts).to_string().into_bytes()
}

impl HeldLease {
    fn concealed(&self) -> MutexGuard<'_, Concealed> {
        self.concealed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on these are masked in all that this worker stores for readers, and then for as long as a state holds
    /// them.
    pub fn conceal(&self, secrets: impl IntoIterator<Item = String>) {
        self.concealed().masker.add_secrets(secrets);
    }

    /// These are masked too, and a file that holds one is not given to later runs.
    pub fn withhold(&self, secrets: Vec<String>) {
        self.conceal(secrets.clone());
        self.concealed().withheld.add_secrets(secrets);
    }

    pub fn holds_withheld(&self, content: &[u8]) -> bool {
        let (text, withheld) = (String::from_utf8_lossy(content), &self.concealed().withheld);
        !withheld.is_empty() && withheld.mask(&text) != text
    }

    /// Conceals the secrets that earlier applies left in their files, though they may have been replaced since.
    pub async fn conceal_carried_files(&self) -> Result<()> {
        let Some(digest) = &self.workspace.files else { return Ok(()) };
        if let Some(traces) = self.views().optional(&layout::traces(&self.workspace.name, digest)).await? {
            let mut found = self.masker().retrace(&traces, &as_texts(&self.carried_files().await?));
            found.retain(|secret| !self.concealed().plain.contains(secret));
            self.conceal(found);
        }
        Ok(())
    }

    pub(crate) async fn trace_carried_files(&self, digest: &str, files: &[&KeptFile]) -> Result<()> {
        let traces = self.masker().traces_in(&as_texts(files.iter().copied()));
        match traces.is_empty() {
            true => Ok(()),
            false => self.views().write(&layout::traces(&self.workspace.name, digest), &traces).await,
        }
    }

    /// These are masked in this run's log and plan.
    pub fn conceal_marked(&self, values: &[String]) {
        self.concealed().masker.add_marked(values);
    }

    /// Call it before the state is read.
    pub fn disclose(&self, values: impl IntoIterator<Item = String>) {
        self.concealed().plain.extend(values);
    }

    pub(crate) fn spare(&self, address: &str) {
        self.concealed().masker.spare(address);
    }

    pub(crate) async fn traces(&self) -> Result<Traces> {
        if let Some(traces) = self.concealed().traces.clone() {
            return Ok(traces);
        }
        let stored = match &self.workspace.state {
            Some(state) => self.views().optional(&layout::traces(&self.workspace.name, &state.sha256)).await?,
            None => None,
        };
        Ok(self.concealed().traces.get_or_insert(stored.unwrap_or_default()).clone())
    }

    /// Conceals what a state in clear holds. Returns the values that it marks, and the traces of its secrets.
    pub(crate) async fn study(&self, state: &[u8]) -> Result<(Vec<String>, Traces)> {
        let earlier = self.traces().await?;
        let mut found = self.masker().retrace(&earlier, state);
        found.retain(|secret| !self.concealed().plain.contains(secret));
        self.conceal(found);
        let mut marked = private_texts(state);
        marked.retain(|value| !self.concealed().plain.contains(value));
        self.conceal_marked(&marked);
        let traces = self.masker().traces_in(state);
        self.concealed().traces.get_or_insert_default().extend(traces.iter().cloned());
        Ok((marked, traces))
    }

    /// Conceals what the current state holds, given in clear, and notes its secrets for runs that no longer have them.
    pub async fn conceal_state(&self, state: &[u8]) -> Result<()> {
        let earlier = self.traces().await?;
        let (_, found) = self.study(state).await?;
        // A preview's sensitive values may be anything, and must not garble what later runs show.
        if self.run.mode != Mode::Preview
            && !found.is_subset(&earlier)
            && let Some(current) = self.state_version().await?
        {
            let all = Traces::from_iter(earlier.into_iter().chain(found));
            self.views().write(&layout::traces(&self.workspace.name, &current.sha256), &all).await?;
        }
        Ok(())
    }

    pub fn masker(&self) -> Masker {
        self.concealed().masker.clone()
    }

    pub fn redact_line(&self, line: &mut Line) {
        let id = |line: &Line| line.resource.as_ref().and_then(|subject| subject.id.clone());
        let real = id(line);
        if let Some(subject) = &line.resource {
            self.spare(&subject.address);
        }
        self.masker().redact_line(line);
        self.concealed().unsaved.extend(id(line).zip(real).filter(|(masked, real)| masked != real));
    }

    pub(crate) fn redact_change(&self, real: &PlannedChange) -> PlannedChange {
        let masked = self.masker().redact_change(real.clone());
        if masked.address != real.address {
            self.concealed().unsaved.push((masked.address.clone(), real.address.clone()));
        }
        masked
    }

    /// Comes before a masked name is stored for readers, because a recovery may have to import by it.
    pub(crate) async fn save_real_names(&self) -> Result<()> {
        if self.run.mode.only_looks() {
            return Ok(());
        }
        let unsaved = self.concealed().unsaved.clone();
        let saves = Vec::from_iter(unsaved.iter().cloned().map(|(masked, real)| async move {
            self.views().write(&layout::real_name(&self.workspace.name, &masked), &real).await
        }));
        stream::iter(saves).buffer_unordered(16).try_collect::<()>().await?;
        self.concealed().unsaved.retain(|pair| !unsaved.contains(pair));
        Ok(())
    }

    /// The address or id that `name` stands for, which is usually `name` itself.
    pub async fn real_name(&self, name: &str) -> Result<String> {
        let key = layout::real_name(&self.workspace.name, name);
        match if is_masked(name) { self.port.objects().get(Bucket::State, &key).await? } else { None } {
            Some(stored) => layout::decode(&key, &stored),
            None => Ok(name.to_owned()),
        }
    }
}
