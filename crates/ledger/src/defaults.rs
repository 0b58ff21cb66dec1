//! The settings that new workspaces start with.

use furrow_shared::model::{Defaults, EventType, Rights, Settings};
use furrow_store::{Expect, Write};

use crate::Result;
use crate::layout::{self, put};
use crate::ledger::Workspaces;

impl Workspaces<'_> {
    pub async fn defaults(self) -> Result<Vec<Defaults>> {
        self.ledger.read_values(&layout::ascending(layout::DEFAULTS, None, layout::NO_LIMIT)).await
    }

    /// Lays them over those that the pattern has.
    pub async fn set_defaults(self, Defaults { on, settings: given }: Defaults, by: &Rights) -> Result<Defaults> {
        let key = layout::key(layout::DEFAULTS, on.as_str());
        let record = self.ledger.store.records.get(&key).await?;
        let earlier = record.as_ref().map(|record| layout::decode::<Defaults>(on.as_str(), record.body.as_bytes()));
        let mut settings = earlier.transpose()?.map(|earlier| earlier.settings).unwrap_or_default();
        settings.extend(given.iter().map(|(key, text)| (key.trim().to_owned(), text.trim().to_owned())));
        let mut trial = Settings::default();
        settings.iter().try_for_each(|(key, text)| trial.set(key, text))?;
        given.keys().try_for_each(|key| by.require_for_setting(key.trim()))?;
        settings.retain(|_, text| !text.is_empty());

        let (audit, defaults) = (self.ledger.audit(), Defaults { on, settings });
        let expect = record.map_or(Expect::Absent, |record| Expect::Revision(record.revision));
        let write = if defaults.settings.is_empty() { Write::Delete(key) } else { put(key, &defaults, expect)? };
        let keys = Vec::from_iter(given.into_keys()).join(" ");
        let entry = audit.entry(&by.who, "set-defaults", defaults.on.clone(), &keys);
        audit.write(vec![write], entry, EventType::Setting).await.map(|()| defaults)
    }
}
