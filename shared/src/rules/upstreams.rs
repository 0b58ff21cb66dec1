//! Which outputs a run may read, and what becomes of its plan when they change.

use std::collections::BTreeSet;

use crate::digest::DigestKey;
use crate::engine::place::Place;
use crate::engine::tfstate::Outputs;
use crate::model::{
    Contents, Edge, MOST_UPSTREAMS, Mode, Pinned, Run, RunId, Settings, StateHome, Status, Workspace, WorkspaceName,
    split_s3_address,
};
use crate::refusal::Refusal;
use crate::rules::change::is_waiting_plan;
use crate::rules::{Change, Intent};

/// Of the outputs with these names, or of all.
pub fn outputs_digest(key: &DigestKey, outputs: &Outputs, names: Option<&BTreeSet<String>>) -> String {
    let read = outputs.iter().filter(|(name, _)| names.is_none_or(|names| names.contains(*name)));
    key.digest("outputs", &serde_json::json!(Vec::from_iter(read)).to_string())
}

impl Settings {
    /// Two repositories may well both list a `vpc`, and the second would plan to destroy what the first has made.
    pub fn require_repository(&self, name: &WorkspaceName, given: &str) -> Result<(), Refusal> {
        let Some(known) = self.repository.as_deref().filter(|known| *known != given) else { return Ok(()) };
        Err(Refusal::conflict(format!(
            "`{name}` is deployed from the repository `{known}`, and this is `{given}`. Give the workspace another name \
             in furrow.yaml; {}",
            if_moved(name, "repository", given)
        )))
    }
}

fn if_moved(name: &WorkspaceName, setting: &str, value: &str) -> String {
    format!(
        "if the {setting} has moved, run: furrow workspace set -w {name} '{setting}={}'",
        value.replace('\'', r"'\''")
    )
}

impl Workspace {
    /// `run` is one of this workspace's. The refusal is the same whether or not the upstream exists.
    pub fn may_read_outputs(&self, run: &Run, upstream: &Self) -> Result<(), Refusal> {
        let (name, other) = (&self.name, &upstream.name);
        let edge = run.edges.get(other).cloned().unwrap_or_default();
        let repository = run.provenance.as_ref().and_then(|from| from.repository.as_ref());
        let repository = repository.or(self.settings.repository.as_ref());
        let is_near =
            edge.is_alongside || (repository.is_some() && repository == upstream.settings.repository.as_ref());
        let is_vouched = edge.is_vouched || self.upstreams.get(other) == Some(&true);
        if (is_near && is_vouched) || upstream.settings.output_readers.iter().any(|readers| readers.matches(name)) {
            return Ok(());
        }
        Err(Refusal::forbidden(format!(
            "`{name}` may not read the outputs of `{other}`. Deploy both from one repository, as someone who may preview \
             both, or have an administrator add `{name}` to the setting `output_readers` of `{other}`"
        )))
    }

    /// Whether the state that lies there has been left behind by this workspace's.
    pub fn has_abandoned(&self, place: &Place) -> bool {
        let copy = self.settings.publish_state.as_deref().and_then(split_s3_address);
        let copy = copy.map(|(bucket, key)| Place::of("s3", &serde_json::json!({"bucket": bucket, "key": key}), ""));
        self.settings.state_home() == StateHome::Managed
            && self.former_places.contains(place)
            && copy.as_ref() != Some(place)
    }
}

impl Run {
    /// What a preview could not know of its upstreams' planned outputs.
    pub fn assumptions(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (name, pinned) in self.edges.iter().filter_map(|(name, edge)| Some((name, edge.pinned.as_ref()?))) {
            let outputs = |names: &[String]| Vec::from_iter(names.iter().map(|it| format!("{name}.{it}"))).join(", ");
            let kinds = [(&pinned.lacking, "there is no value"), (&pinned.kept, "the present value stands in")];
            let said = kinds.into_iter().filter(|(names, _)| !names.is_empty());
            all.extend(said.map(|(names, what)| format!("until `{name}` is applied, {what} for {}", outputs(names))));
        }
        all
    }

    pub(super) fn lacks_outputs(&self) -> bool {
        let mut pins = self.edges.values().filter_map(|edge| edge.pinned.as_ref());
        self.mode == Mode::Preview && pins.any(|pinned| !pinned.lacking.is_empty())
    }

    /// It is a preview that failed for want of outputs which only an apply will give.
    pub fn is_deferred(&self) -> bool {
        self.status == Status::Aborted && self.error.is_some() && self.lacks_outputs()
    }
}

impl Change {
    pub(super) fn connect(&self, run: &mut Run, intent: &Intent, contents: &Contents) -> Result<(), Refusal> {
        let Workspace { name, settings, upstreams, .. } = &self.workspace;
        // A preview may come from a fork.
        if let Some(given) = run.provenance.as_ref().and_then(|from| from.repository.as_ref())
            && run.mode != Mode::Preview
        {
            settings.require_repository(name, given)?;
        }
        let directory = run.provenance.as_ref().and_then(|from| from.directory.as_ref());
        if let Some((given, known)) = directory.zip(settings.directory.as_ref()).filter(|(given, known)| given != known)
        {
            return Err(Refusal::conflict(format!(
                "`{name}` is deployed from `{known}`, and this source is `{given}`. Check the workspace's name; {}",
                if_moved(name, "directory", given)
            )));
        }
        let names = match intent.release {
            Some(_) => Vec::from_iter(contents.upstreams.iter().map(|upstream| &upstream.workspace)),
            None => upstreams.keys().collect(),
        };
        if names.len() > MOST_UPSTREAMS || names.contains(&name) {
            return Err(Refusal::invalid(format!("`{name}` can depend on {MOST_UPSTREAMS} others, and not on itself")));
        }
        for other in names {
            let is_vouched = upstreams.get(other) == Some(&true) || intent.reach.iter().any(|on| on.matches(other));
            let (is_alongside, planned_by) = (intent.alongside.contains_key(other), intent.alongside.get(other));
            let edge = Edge { is_vouched, is_alongside, planned_by: planned_by.cloned().flatten(), pinned: None };
            run.edges.insert(other.clone(), edge);
        }
        if run.edges.is_empty() && run.rollout.is_none() { Ok(()) } else { self.require_no_older_worker() }
    }

    /// For a run whose release becomes the base.
    pub(super) fn remember_source(&mut self, run: &Run) {
        let workspace = &mut self.workspace;
        workspace.upstreams = run.edges.iter().map(|(name, edge)| (name.clone(), edge.is_vouched)).collect();
        if let Some(from) = run.provenance.clone().filter(|from| from.repository.is_some()) {
            (workspace.settings.repository, workspace.settings.directory) = (from.repository, from.directory);
        }
    }

    /// False if the plan has read another version, or more outputs, meanwhile.
    pub fn pin(&mut self, id: &RunId, upstream: &WorkspaceName, earlier: Option<&Pinned>, pinned: &Pinned) -> bool {
        let Some(run) = self.run(id) else { return true };
        if run.edges.len() >= MOST_UPSTREAMS && !run.edges.contains_key(upstream) {
            return false;
        }
        let stored = &mut run.edges.entry(upstream.clone()).or_default().pinned;
        if stored.as_ref() == earlier {
            *stored = Some(pinned.clone());
        }
        stored.as_ref() == Some(pinned)
    }

    pub fn outputs_changed(&mut self, id: &RunId, upstream: &WorkspaceName) {
        let why = format!("an output of `{upstream}` that it read has changed; plan again");
        self.end_all(|run| run.id == *id && is_waiting_plan(run), Status::Stale, &why);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Timestamp;
    use crate::model::{JobId, Order, Step};

    #[test]
    fn outputs_flow_in_one_repository_once_vouched_for_or_to_named_readers() {
        let [mut app, mut net] = ["app", "net"].map(|name| Workspace::new(name.parse().unwrap()));
        let (at, job) = (Timestamp::UNIX_EPOCH, JobId::internal("", ""));
        let (order, first) = (Order { at, key: String::new() }, Step { status: Status::Queued, at, by: None });
        let mut run = Run::new(RunId::new(&app.name, at, ""), job, Mode::Preview, order, first);
        let cases = [
            (None, false, false, "", false),
            (None, true, false, "", false),
            (Some("other"), true, false, "", false),
            (Some("ours"), false, true, "", false),
            (Some("ours"), true, false, "", true),
            (None, true, true, "", true),
            (None, false, false, "b*", false),
            (None, false, false, "b*,a*", true),
        ];
        app.settings.repository = Some("ours".into());
        for case @ (repository, is_vouched, is_alongside, readers, expected) in cases {
            net.settings.repository = repository.map(str::to_owned);
            net.settings.set("output_readers", readers).unwrap();
            run.edges.insert(net.name.clone(), Edge { is_vouched, is_alongside, ..Edge::default() });
            assert_eq!(app.may_read_outputs(&run, &net).is_ok(), expected, "{case:?}");
        }
    }

    #[test]
    fn a_place_that_still_gets_a_copy_is_not_abandoned() {
        let config = serde_json::json!({"bucket": "b", "key": "net", "region": "anywhere"});
        let mut net = Workspace::new("net".parse().unwrap());
        net.former_places = Place::all_of("s3", &config, "prod");
        let spelt_out = Place::of("s3", &serde_json::json!({"bucket": "b", "key": "env:/prod/net"}), "default");
        assert!(net.has_abandoned(&spelt_out) && net.has_abandoned(&Place::of("s3", &config, "prod")));
        assert!(!net.has_abandoned(&Place::of("s3", &config, "")));
        net.settings.set("publish_state", "s3://b/env:/prod/net").unwrap();
        assert!(!net.has_abandoned(&spelt_out));
    }
}
