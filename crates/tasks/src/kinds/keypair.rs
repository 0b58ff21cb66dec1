use furrow_shared::Timestamp;
use furrow_shared::model::{Made, Profile, Vault};
use furrow_shared::specs::task_file::Entry;

use super::secret::require_storable_name;
use super::{Cloud, Read, TaskKind};
use crate::block::Block;
use crate::fields::{Entries, Reference};
use crate::task::{Found, Scene, Task};
use crate::{Need, certificate, profile};

pub(super) const KIND: TaskKind = TaskKind {
    name: "keypair",
    fields: &["subject", "type", "alternate_names", "addresses_of"],
    read,
    cloud: Cloud::None,
    resource: Some("terraform_data"),
    is_tagged: false,
    attributes: &[
        ("certificate", r#"file("${try(@.output.folder, "%")}/certificate")"#),
        ("private_key", r#"sensitive(file("${try(@.output.folder, "%")}/private_key"))"#),
        ("authority", r#"file("${try(@.output.folder, "%")}/authority")"#),
    ],
};

/// With the key and two certificates, more would not fit in one stored secret.
const PROFILE_BYTES: usize = 1200;

struct Keypair {
    profile: Profile,
    /// Each task, and its attribute that is an address.
    addresses_of: Vec<(Reference, &'static str)>,
}

fn read(entry: &Entry, all: &Entries<'_>) -> Read {
    require_storable_name(entry)?;
    let text = |field| entry.required(field, entry.text(field)?);
    let names = entry.texts("alternate_names")?.unwrap_or_default();
    let profile = Profile {
        subject: profile::subject(&text("subject")?).map_err(|cause| entry.error("subject", cause))?,
        usages: profile::usages(&text("type")?).map_err(|cause| entry.error("type", cause))?,
        alternate_names: profile::alternate_names(names.iter().map(String::as_str)),
    };
    for name in &profile.alternate_names {
        profile::alternate_name(name).map_err(|cause| entry.error("alternate_names", cause))?;
    }
    let address_of = |task: &String| match task.split_once('.') {
        Some((kind @ "load_balancer", name)) => Ok((all.resolve(entry, "addresses_of", kind, name)?.0, "dns_name")),
        Some((kind @ "google_ip_address", name)) => Ok((all.resolve(entry, "addresses_of", kind, name)?.0, "address")),
        _ => Err(entry.error("addresses_of", "takes `load_balancer.NAME` and `google_ip_address.NAME`")),
    };
    let addresses_of: Vec<_> =
        entry.texts("addresses_of")?.iter().flatten().map(address_of).collect::<Result<_, _>>()?;
    if serde_json::json!(profile).to_string().len() + 100 * addresses_of.len() > PROFILE_BYTES {
        let cause = format!("its subject and names pass the limit of {PROFILE_BYTES} bytes; split it in two");
        return Err(entry.origin.error(cause));
    }
    Ok(Box::new(Keypair { profile, addresses_of }))
}

fn reason_to_issue(task: &str, expected: &Profile, vault: &Vault, now: Timestamp) -> Option<&'static str> {
    let Some((_, Made::Keypair(actual))) = vault.current(task) else { return Some("there is none yet") };
    let authority = certificate::authority_in(vault, now).map(|authority| &authority.certificate);
    [
        (actual.profile.subject != expected.subject, "its subject changed"),
        (actual.profile.usages != expected.usages, "its type changed"),
        (actual.profile.alternate_names != expected.alternate_names, "its alternate names changed"),
        (certificate::is_expiring(actual, now), "it is about to expire"),
        (authority != Some(&actual.authority), "the workspace's authority is another, or about to expire"),
    ]
    .into_iter()
    .find_map(|(holds, reason)| holds.then_some(reason))
}

impl Task for Keypair {
    fn lower(&self, _: Option<&Found>, scene: &Scene<'_>) -> Block {
        let mut names = Vec::from_iter(self.profile.alternate_names.iter().map(String::as_str));
        for (task, attribute) in &self.addresses_of {
            match scene.others.get(&task.key) {
                Some(found) => names.push(found.text(attribute)),
                None => scene.note(format!("{} has no address yet, so the next deploy will add it", task.key)),
            }
        }
        let profile = Profile { alternate_names: profile::alternate_names(names), ..self.profile.clone() };
        let reason = reason_to_issue(&scene.task.key(), &profile, scene.ground.vault, scene.ground.now);
        Need::block(scene, Some(profile), reason)
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn a_keypair_is_issued_again_in_its_last_thirty_days() {
        let (mut vault, start) = (Vault::default(), Timestamp::from_second(1_800_000_000).unwrap());
        let profile = Profile { subject: profile::subject("cn=a").unwrap(), ..Profile::default() };
        let authority = certificate::new_authority(1, start).unwrap();
        vault.insert("keypair.a", 2, Made::Keypair(certificate::issue(&profile, 2, &authority, start).unwrap()));
        vault.insert(crate::certificate::AUTHORITY, 1, Made::Keypair(authority));
        let on_day =
            |day: i64| reason_to_issue("keypair.a", &profile, &vault, start + SignedDuration::from_hours(24 * day));
        assert_eq!((on_day(3617), on_day(3619)), (None, Some("it is about to expire")));
    }
}
