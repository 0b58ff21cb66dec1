use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use furrow_shared::specs::task_file::Entry;
use md5::Md5;
use rsa::pkcs8::EncodePublicKey;
use serde_json::json;
use sha2::{Digest, Sha256};
use ssh_key::public::KeyData;

use super::{Cloud, Read, TaskKind, ec2};
use crate::block::{Block, text};
use crate::fields::Entries;
use crate::lookup::Service;
use crate::task::{Found, Result, Scene, Task, at_most_one, cannot_change, required};

pub(super) const KIND: TaskKind = TaskKind {
    name: "ssh_key",
    fields: &["public_key", "shared"],
    read,
    cloud: Cloud::Aws,
    resource: Some("aws_key_pair"),
    is_tagged: true,
    attributes: &[("name", "@.key_name"), ("fingerprint", "@.fingerprint")],
};

struct SshKey(Option<PublicKey>);

struct PublicKey {
    /// The type and the key, with one space between and no comment.
    text: String,
    fingerprint: String,
}

fn read(entry: &Entry, _: &Entries<'_>) -> Read {
    let parse = |text: String| PublicKey::parse(&text).map_err(|cause| entry.error("public_key", cause));
    Ok(Box::new(SshKey(entry.text("public_key")?.map(parse).transpose()?)))
}

impl PublicKey {
    fn parse(given: &str) -> Result<Self, &'static str> {
        const UNREADABLE: &str = "must be the whole line of a .pub file, such as `ssh-ed25519 AAAA…`";
        let text = Vec::from_iter(given.split_whitespace().take(2)).join(" ");
        let key = ssh_key::PublicKey::from_openssh(&text).map_err(|_| UNREADABLE)?;
        // These are EC2's fingerprints, which are not OpenSSH's.
        let fingerprint = match key.key_data() {
            KeyData::Rsa(key) => {
                let der = rsa::PublicKey::try_from(key).ok().and_then(|key| key.to_public_key_der().ok());
                let digest = Md5::digest(der.ok_or("is an RSA key that is too short or damaged")?.as_bytes());
                Vec::from_iter(digest.iter().map(|byte| format!("{byte:02x}"))).join(":")
            }
            KeyData::Ed25519(_) => BASE64_STANDARD.encode(Sha256::digest(key.to_bytes().map_err(|_| UNREADABLE)?)),
            _ => return Err("must be an RSA or Ed25519 key; EC2 takes no other"),
        };
        Ok(Self { text, fingerprint })
    }

    /// A key that EC2 made itself has the fingerprint of its private half, so the key's text counts too.
    fn is(&self, found: &Found) -> bool {
        let bare = |fingerprint: &str| fingerprint.trim_start_matches("SHA256:").trim_end_matches('=').to_owned();
        bare(&self.fingerprint) == bare(found.text("fingerprint"))
            || Self::parse(found.text("public_key")).is_ok_and(|actual| actual.text == self.text)
    }
}

#[async_trait]
impl Task for SshKey {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        let (aws, name) = (scene.aws()?, scene.name());
        let fields = [("KeyName.1", name), ("IncludePublicKey", "true")];
        let answer = aws.ask_unless("InvalidKeyPair.NotFound", Service::Ec2, "DescribeKeyPairs", &fields).await?;
        let keys = answer.iter().flat_map(|answer| answer.all("keySet/item")).map(|item| Found {
            id: name.to_owned(),
            arn: Some(aws.arn(Service::Ec2, &format!("key-pair/{name}"))),
            tags: ec2::tags(item),
            values: json!({"name": name, "fingerprint": item.text("keyFingerprint"), "public_key": item.text("publicKey")}),
        });
        at_most_one(keys.collect(), "delete the ones that you do not mean")
    }

    fn check(&self, found: Option<&Found>, _: &Scene<'_>) -> Result<()> {
        match (found, &self.0) {
            (None, key) => required("public_key", key.is_some()),
            (Some(found), Some(key)) if !key.is(found) => {
                cannot_change("public_key", format!("the fingerprint {}", key.fingerprint), found.text("fingerprint"))
            }
            _ => Ok(()),
        }
    }

    fn lower(&self, _: Option<&Found>, scene: &Scene<'_>) -> Block {
        // An import cannot read the key back, so the provider would replace every one that is adopted.
        let public_key = self.0.as_ref().map_or("unknown", |key| &key.text);
        Block::keeping(&["public_key"]).set("key_name", text(scene.name())).set("public_key", text(public_key))
    }
}
