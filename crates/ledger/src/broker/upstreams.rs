//! Gives a run the outputs of its upstreams, and pins what a plan has read.

use std::collections::BTreeSet;

use furrow_shared::engine::plan::upstreams::PlannedOutputs;
use furrow_shared::model::{Pinned, Run, StateHome, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Work, outputs_digest};
use furrow_shared::text::shorten;

use super::Served;
use super::scope::Scope;
use crate::port::{UpstreamOutputs, Wanted};
use crate::{Result, layout};

/// A pin lies in the workspace's item. Past this it covers all outputs, and a list of unknown ones is cut.
const MOST_NAMES: usize = 16;
const NAME_BYTES: usize = 64;

fn note(names: &mut Vec<String>, name: &str) {
    names.extend((names.len() < MOST_NAMES).then(|| shorten(name, NAME_BYTES)));
}

impl Served {
    fn open_run<'a>(&self, scope: &'a Scope) -> Result<&'a Run> {
        Ok(scope.workspace.open_run(&self.run).ok_or_else(|| scope.refusal("go on"))?)
    }

    /// Nothing if a `terraform_remote_state` is to read the upstream's own backend, and furrow cannot say what is there.
    pub(super) async fn upstream(
        &self,
        scope: &Scope,
        name: &WorkspaceName,
        wanted: Wanted,
    ) -> Result<Option<UpstreamOutputs>> {
        let (ledger, run) = (self.ledger(), self.open_run(scope)?);
        let (upstream, edge) = (ledger.workspaces().any(name).await?, run.edges.get(name).cloned().unwrap_or_default());
        let planned: Option<PlannedOutputs> = match run.rollout.as_ref().zip(edge.planned_by.as_ref()) {
            Some((rollout, plan)) => ledger.views().optional(&layout::planned_outputs(rollout, plan)).await?,
            None => None,
        };
        let is_managed = upstream.settings.state == Some(StateHome::Managed);
        let is_direct = wanted == Wanted::RemoteState && !is_managed && planned.is_none();
        let is_encrypted = upstream.state.as_ref().is_some_and(|state| state.is_encrypted());
        match scope.workspace.may_read_outputs(run, &upstream) {
            allowed if is_direct && run.edges.contains_key(name) && (allowed.is_err() || is_encrypted) => {
                return Ok(None);
            }
            allowed => allowed?,
        }
        // One plan sees one version, however often it asks.
        let state = match edge.pinned.as_ref().map(|pinned| pinned.state_version) {
            Some(version) if version != upstream.state_version() => ledger.states().find(name, version).await?,
            _ => upstream.state.clone(),
        };
        let readable = state.as_ref().filter(|_| !is_encrypted || planned.is_none());
        let mut outputs = ledger.states().outputs(name, readable).await?;
        let is_small =
            |names: &BTreeSet<String>| names.len() <= MOST_NAMES && names.iter().all(|it| it.len() <= NAME_BYTES);
        let names = match (wanted, &edge.pinned) {
            (Wanted::Named(names), earlier)
                if is_small(&names) && earlier.as_ref().is_none_or(|it| it.names.as_ref() == Some(&names)) =>
            {
                Some(names)
            }
            _ => None,
        };
        let is_wanted = |output: &String| names.as_ref().is_none_or(|names| names.contains(output));
        let digest = outputs_digest(&ledger.digest_key(&self.name).await?, &outputs, names.as_ref());
        let (mut kept, mut lacking) = (Vec::new(), Vec::new());
        if let Some(PlannedOutputs { mut known, unknown }) = planned {
            for output in unknown.into_iter().filter(is_wanted) {
                note(if outputs.contains_key(&output) { &mut kept } else { &mut lacking }, &output);
                known.extend(outputs.remove_entry(&output));
            }
            outputs = known;
        }
        outputs.retain(|output, _| is_wanted(output));

        let pinned = Pinned { state_version: state.map_or(0, |state| state.version), names, digest, kept, lacking };
        let is_pinned = scope.work > Work::Plan
            || self.change(|change| Ok(change.pin(&self.run, name, edge.pinned.as_ref(), &pinned))).await?;
        if !is_pinned {
            return Err(
                Refusal::conflict(format!("the outputs of `{name}` changed as they were read; plan again")).into()
            );
        }
        Ok(Some(UpstreamOutputs { outputs, places: upstream.former_places, is_direct }))
    }

    /// What to do about having read a place that starts so, if a state has been migrated from there.
    pub(super) async fn abandoned(&self, scope: &Scope, start: &str) -> Result<Option<String>> {
        let Some(owner) = self.ledger().states().migrated_from(start).await? else { return Ok(None) };
        let (own, run) = (&scope.workspace, self.open_run(scope)?);
        let repository = run.provenance.as_ref().and_then(|from| from.repository.as_ref());
        let is_near = repository.is_some() && repository == owner.settings.repository.as_ref();
        let name = match own.may_read_outputs(run, &owner) {
            Err(refusal) if run.edges.contains_key(&owner.name) => return Ok(Some(refusal.message)),
            Err(_) if !is_near => "THAT-WORKSPACE",
            _ => owner.name.as_str(),
        };
        Ok(Some(format!("Add `after: [{name}]` for `{}` in furrow.yaml, and it reads the current outputs", own.name)))
    }
}
