//! The secrets that a worker masks, and the way back from a masked address or id to the real one.

use std::sync::{MutexGuard, PoisonError};

use furrow_shared::log::Line;
use furrow_shared::mask::Masker;
use furrow_shared::plan::PlannedChange;
use furrow_shared::redact::is_masked;
use furrow_store::Bucket;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{Result, Tenure, layout};

#[derive(Default)]
pub(crate) struct Concealed {
    secrets: Vec<String>,
    masker: Masker,
    /// Masked names and their real ones, still to be stored.
    unsaved: Vec<(String, String)>,
}

impl Tenure {
    fn concealed(&self) -> MutexGuard<'_, Concealed> {
        self.concealed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on these are masked in all that this worker stores for readers.
    pub fn conceal(&self, secrets: impl IntoIterator<Item = String>) {
        let mut concealed = self.concealed();
        concealed.secrets.extend(secrets);
        concealed.masker = Masker::new(concealed.secrets.iter().cloned());
    }

    pub fn masker(&self) -> Masker {
        self.concealed().masker.clone()
    }

    pub fn redact_line(&self, line: &mut Line) {
        let id = |line: &Line| line.resource.as_ref().and_then(|subject| subject.id.clone());
        let real = id(line);
        self.masker().redact_line(line);
        self.concealed().unsaved.extend(id(line).zip(real).filter(|(masked, real)| masked != real));
    }

    pub(crate) fn redact_change(&self, real: &PlannedChange) -> PlannedChange {
        let masked = self.masker().redact_change(real.clone());
        self.concealed()
            .unsaved
            .extend((masked.address != real.address).then(|| (masked.address.clone(), real.address.clone())));
        masked
    }

    /// Comes before a masked name is stored for readers, because a recovery may have to import by it.
    pub(crate) async fn save_real_names(&self) -> Result<()> {
        let unsaved = self.concealed().unsaved.clone();
        let saves = Vec::from_iter(unsaved.iter().cloned().map(|(masked, real)| async move {
            self.ledger.write_view(&layout::real_name(&self.workspace.name, &masked), &real).await
        }));
        stream::iter(saves).buffer_unordered(16).try_collect::<()>().await?;
        self.concealed().unsaved.retain(|pair| !unsaved.contains(pair));
        Ok(())
    }

    /// The address or id that `name` stands for, which is usually `name` itself.
    pub async fn real_name(&self, name: &str) -> Result<String> {
        let key = layout::real_name(&self.workspace.name, name);
        match if is_masked(name) { self.ledger.objects().get(Bucket::State, &key).await? } else { None } {
            Some(stored) => layout::decode(&key, &stored),
            None => Ok(name.to_owned()),
        }
    }
}
