//! Hands a workspace's secrets to the engine, having first made sure that they will be masked.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use furrow_engine::environment::Environment;
use furrow_engine::{Directory, Scratch};
use furrow_ledger::RunSecrets;
use furrow_shared::model::{Release, SecretKind, Settings, VARIABLES_FILE};
use furrow_shared::specs::declarations::is_configuration_file;
use furrow_shared::specs::variables::{bears_on_variables, lasting_names, open_texts, secret_values, sensitive_texts};
use furrow_source::git::{self, Credential};
use serde_json::Value;

use crate::{JobError, Result, Session};

/// Variables of the user's own environment that hold keys.
const INHERITED_KEYS: [&str; 2] = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// Anything shorter is a stand-in for an emulator, such as `test`, and masking it would spoil ordinary text.
const SHORTEST_REAL_KEY: usize = 20;

impl Session<'_> {
    /// Loads the stored secrets, once. From here on they are masked.
    pub async fn secrets(&self) -> Result<&RunSecrets> {
        self.secrets.get_or_try_init(|| self.load_secrets()).await
    }

    async fn load_secrets(&self) -> Result<RunSecrets> {
        let secrets = self.lease.port.secrets().await?;
        let Settings { env, var, .. } = &self.lease.workspace.settings;
        self.lease.disclose(env.values().chain(var.values()).cloned());
        let inherited = INHERITED_KEYS.iter().filter_map(|name| std::env::var(name).ok());
        let parts = git_credentials(&secrets).into_iter().flat_map(|credential| credential.secrets());
        let whole = of(&secrets, SecretKind::Env)
            .chain(of(&secrets, SecretKind::Var))
            .map(|(_, value)| value)
            .chain(secrets.vault.secrets());
        self.lease.conceal(whole.chain(parts).chain(inherited.filter(|key| key.len() >= SHORTEST_REAL_KEY)));
        self.lease.withhold(secrets.apply_only.clone());
        Ok(secrets)
    }

    /// Masks all that a run on these files would, for a job that starts no engine.
    pub async fn conceal_variables(&self, directory: &Directory, release: Option<&Release>) -> Result<()> {
        let (scratch, mut environment) = (Scratch::new(&self.host.work_root)?, furrow_engine::environment::inherited());
        let variables = Variables { session: self, directory, scratch: scratch.path() };
        variables.add_sealed(release, &mut environment)?;
        variables.prepare(self.secrets().await?, &mut environment).map(drop)
    }
}

fn of(secrets: &RunSecrets, wanted: SecretKind) -> impl Iterator<Item = (String, String)> {
    let values = secrets.values.iter().filter(move |((kind, _), _)| *kind == wanted);
    values.map(|((_, name), value)| (name.clone(), value.clone()))
}

fn git_credentials(secrets: &RunSecrets) -> Vec<Credential> {
    of(secrets, SecretKind::GitHost).map(|(host, value)| Credential { host, value }).collect()
}

pub(crate) fn with_secrets(secrets: &RunSecrets, mut environment: Environment, scratch: &Path) -> Result<Environment> {
    environment.extend(of(secrets, SecretKind::Env).map(|(name, value)| (name.into(), value.into())));
    let environment = git::environment(&git_credentials(secrets), scratch, environment).map_err(JobError::failed)?;
    git::expect_host_keys(&environment, &secrets.host_keys).map_err(JobError::failed)?;
    Ok(environment)
}

/// The variables of one working directory.
pub(crate) struct Variables<'a> {
    pub session: &'a Session<'a>,
    pub directory: &'a Directory,
    pub scratch: &'a Path,
}

impl Variables<'_> {
    /// A release has recorded the `TF_VAR_*` of whoever rendered it, so those of this process are no part of its plan.
    /// One that format 1 stored has not, and an ephemeral value is best fresh.
    pub fn add_sealed(&self, release: Option<&Release>, environment: &mut Environment) -> Result<()> {
        let variable = |name: &OsStr| Some(name.to_str()?.strip_prefix("TF_VAR_")?.to_owned());
        if release.is_some_and(|release| release.claimed_at.is_some())
            && environment.keys().any(|name| variable(name).is_some())
        {
            let lasting = lasting_names(&self.directory.files(is_configuration_file)?);
            // Until a unit is prepared, its variables are not known.
            let is_unknown =
                release.is_some_and(|release| release.contents.terragrunt) && self.directory.preparation().is_none();
            environment.retain(|name, _| variable(name).is_none_or(|name| !is_unknown && !lasting.contains(&name)));
        }
        for (name, value) in self.directory.sealed_variables() {
            environment.entry(format!("TF_VAR_{name}").into()).or_insert(value.into());
        }
        Ok(())
    }

    /// Sets what Terragrunt added to the environment, and returns as files the values that it gave in other ways.
    fn add_units(&self, environment: &mut Environment) -> Vec<(String, Vec<u8>)> {
        let Some(unit) = self.directory.preparation() else { return Vec::new() };
        environment.extend(unit.environment.iter().map(|(name, value)| (name.into(), value.into())));
        let inputs =
            unit.environment.iter().filter_map(|(name, value)| Some((name.strip_prefix("TF_VAR_")?, &**value)));
        // A list or a map comes as one text, and each of its parts is to be masked.
        let values = inputs.chain(unit.values()).map(|(name, text)| {
            let parts = serde_json::from_str(text).ok().filter(|it: &Value| it.is_array() || it.is_object());
            let file = Value::from_iter([(name, parts.unwrap_or_else(|| text.into()))]);
            ("unit.auto.tfvars.json".to_owned(), file.to_string().into_bytes())
        });
        // The engine reports one that is missing.
        let files = unit.variable_files().filter_map(|path| {
            let name = if path.ends_with(".json") { "unit.auto.tfvars.json" } else { "unit.auto.tfvars" };
            Some((name.to_owned(), std::fs::read(self.directory.configuration().join(path)).ok()?))
        });
        values.chain(files).collect()
    }

    /// Masks the sensitive ones, and returns the files to name on the engine's command line, weakest first.
    ///
    /// An apply is given its plan's values again, because a newer OpenTofu refuses one whose own files would say otherwise.
    pub fn prepare(&self, secrets: &RunSecrets, environment: &mut Environment) -> Result<Vec<PathBuf>> {
        let mut files = self.directory.files(bears_on_variables)?;
        let units_files = self.add_units(environment);
        // Beside the saved plan, which holds the same values, so it comes back with the snapshot.
        let record = self.directory.path().join("planned-secrets.json");
        let recorded = std::fs::read_to_string(&record).ok();
        let planned: Option<Vec<_>> = recorded.as_ref().and_then(|text| serde_json::from_str(text).ok());
        let plain = Vec::from_iter(self.session.lease.workspace.settings.var.clone());
        let stored = BTreeMap::from_iter(plain.iter().cloned().chain(of(secrets, SecretKind::Var)));
        let mut secret = secret_values(&files, &Vec::from_iter(stored), planned.as_deref());
        let plain = secret_values(&files, &plain, None).texts;
        secret.texts.retain(|text| !plain.contains(text));
        let mut lasting = serde_json::json!(secret.lasting).to_string();
        // One of them may be the key to an encrypted plan, so only their digest may lie beside that.
        if planned.is_none() && self.directory.encryption(environment)?.iter().any(Option::is_some) {
            lasting = self.session.lease.digest_key.digest("planned secrets", &lasting);
            if recorded.is_some_and(|earlier| earlier != lasting) {
                return Err(JobError::stale("a secret changed after this encrypted plan was made"));
            }
        }
        fs_err::write(record, lasting)?;

        let mut named = Vec::new();
        if !secret.pairs.is_empty() {
            named.push(self.scratch.join("secrets.tfvars"));
            fs_err::write(&named[0], &secret.file)?;
        }
        // Named again so that it outranks the files that the engine loads by itself.
        named.extend(files.iter().any(|(name, _)| name == VARIABLES_FILE).then(|| VARIABLES_FILE.into()));
        let inherited = environment
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?.strip_prefix("TF_VAR_")?, value.to_str()?)));
        let inherited = serde_json::Value::from_iter(inherited).to_string().into_bytes();
        files.extend(units_files);
        files.push(("environment.auto.tfvars.json".to_owned(), inherited));
        self.session.lease.conceal(secret.texts.into_iter().chain(sensitive_texts(&files)));
        self.session.lease.disclose(plain.into_iter().chain(open_texts(&files)));
        // For the commands that take no file, in which OpenTofu still reads some variables.
        environment
            .extend(secret.pairs.into_iter().map(|(name, value)| (format!("TF_VAR_{name}").into(), value.into())));
        Ok(named)
    }
}
