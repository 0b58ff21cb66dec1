//! Puts upstreams before their dependants.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::model::WorkspaceName;

use crate::member::Member;

/// Upstreams first, and else by name. The error is a cycle, whose first name is also its last.
pub(crate) fn order(members: &BTreeMap<WorkspaceName, Member>) -> Result<Vec<WorkspaceName>, Vec<&WorkspaceName>> {
    let (mut waiting, mut dependants) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (name, member) in members {
        let upstreams = member.upstreams.iter().map(|upstream| &upstream.workspace);
        let upstreams = BTreeSet::from_iter(upstreams.filter(|name| members.contains_key(*name)));
        upstreams.iter().for_each(|upstream| dependants.entry(*upstream).or_default().push(name));
        waiting.insert(name, upstreams);
    }
    let mut ready = BTreeSet::from_iter(waiting.iter().filter(|(_, left)| left.is_empty()).map(|(name, _)| *name));
    let mut order = Vec::new();
    while let Some(name) = ready.pop_first() {
        waiting.remove(name);
        order.push(name.clone());
        for dependant in dependants.remove(name).unwrap_or_default() {
            if waiting.get_mut(dependant).is_some_and(|left| left.remove(name) && left.is_empty()) {
                ready.insert(dependant);
            }
        }
    }
    // Each that is left waits for another that is left, so a walk among them comes round.
    let (mut path, mut seen) = (Vec::new(), BTreeMap::new());
    for name in std::iter::successors(waiting.keys().next().copied(), |name| waiting.get(name)?.first().copied()) {
        path.push(name);
        if let Some(first) = seen.insert(name, path.len() - 1) {
            return Err(path.split_off(first));
        }
    }
    Ok(order)
}
