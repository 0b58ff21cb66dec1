//! `furrow workspace defaults`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use furrow_api::op;
use furrow_shared::model::{Defaults, Pattern, Settings};

use crate::global::Global;
use crate::home::Home;
use crate::terminal::{note, warn};

pub async fn run(global: &Global, on: Option<Pattern>, settings: BTreeMap<String, String>) -> Result<()> {
    ensure!(global.typed_workspace().is_none(), "defaults are for a pattern; use --on, or `furrow workspace set`");
    let home = if settings.is_empty() { Home::open(global).await? } else { Home::open_to_change(global).await? };
    let mut all = home.call(op::ListDefaults {}).await?.defaults;
    if !settings.is_empty() {
        home.call(op::SetDefaults(Defaults { on: on.clone().unwrap_or_default(), settings })).await?;
        let earlier = std::mem::replace(&mut all, home.call(op::ListDefaults {}).await?.defaults);
        bring_up_to_date(&home, &earlier, &all).await?;
    }
    all.retain(|defaults| on.as_ref().is_none_or(|on| on.covers(&defaults.on)));
    let row = |Defaults { on, settings }| {
        [on.to_string(), Vec::from_iter(settings.iter().map(|(key, text)| format!("{key}={text}"))).join(" ")]
    };
    global.print_list("defaults", all, ["ON", "SETTINGS"], row)
}

/// A workspace follows a default for as long as nobody has given it another value.
async fn bring_up_to_date(home: &Home, earlier: &[Defaults], now: &[Defaults]) -> Result<()> {
    for found in super::all(home).await? {
        let (old, new) = (Defaults::of(earlier, &found.name), Defaults::of(now, &found.name));
        let text = |of: &BTreeMap<String, String>, key: &str| of.get(key).cloned().unwrap_or_default();
        let has = |key: &str, text: String| {
            let mut trial: Settings = found.settings.clone();
            trial.set(key, &text).is_ok() && trial == found.settings
        };
        let changed = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
        let changed = changed.filter(|key| has(key, text(&old, key)));
        // Where the state is has been settled by then.
        let changed = changed.filter(|key| *key != "state" || found.settings.state.is_none());
        let settings = BTreeMap::from_iter(changed.map(|key| (key.clone(), text(&new, key))));
        if !settings.is_empty() {
            let keys = Vec::from_iter(settings.keys().cloned()).join(", ");
            match home.call(op::SetSettings { workspace: found.name.clone(), settings }).await {
                Ok(_) => note(format!("Changed {keys} of `{}`", found.name)),
                Err(error) => warn(format!("`{}` keeps its {keys}: {error:#}", found.name)),
            }
        }
    }
    Ok(())
}
