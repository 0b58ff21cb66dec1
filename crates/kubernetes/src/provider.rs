//! The real provider, run by the engine in a private folder on the same connection as furrow's own client.

use std::collections::BTreeMap;

use furrow_engine::{Objection, ProviderSource, Scratch, Trial, environment};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::connection::Connection;
use crate::output::File;
use crate::schema::Schema;
use crate::verdict::Change;
use crate::{Event, ImportError, Result, Setting};

const REQUIREMENT: &str =
    r#"{"terraform": {"required_providers": {"kubernetes": {"source": "hashicorp/kubernetes"}}}}"#;
const FORMATTED: &str = "formatted";

pub(crate) struct Provider<'a> {
    trial: Trial<'a>,
    pub version: String,
    pub schema: Schema,
}

#[derive(Deserialize)]
struct Versions {
    provider_selections: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Schemas {
    provider_schemas: BTreeMap<String, Schema>,
}

#[derive(Deserialize)]
struct Plan {
    #[serde(default)]
    resource_changes: Vec<ResourceChange>,
}

#[derive(Deserialize)]
struct ResourceChange {
    address: String,
    change: Change,
}

impl<'a> Provider<'a> {
    pub async fn install(setting: &Setting<'a>, connection: &Connection) -> Result<Self> {
        (setting.on_event)(Event::Step("Installing the provider"));
        let root = setting.home.join("import");
        Scratch::clear_abandoned(&root);
        let folder = Scratch::new(&root)?;
        let kubeconfig = folder.path().join("kubeconfig");
        fs_err::write(&kubeconfig, connection.flattened().to_string())?;
        fs_err::write(folder.path().join("provider.tf.json"), REQUIREMENT)?;

        let mut environment = environment::inherited();
        // The provider's own variables could send it to another cluster.
        environment.retain(|name, _| !name.to_string_lossy().starts_with("KUBE_"));
        environment.insert("KUBE_CONFIG_PATH".into(), kubeconfig.into());
        environment.extend(setting.verbose.then(|| ("TF_LOG_PROVIDER".into(), "DEBUG".into())));
        let binary = furrow_engine::Surroundings { directory: folder.path(), environment: &environment, memory: &root }
            .own_engine()?;
        let mut trial = Trial { binary, folder, environment, on_log: setting.on_log };
        let source =
            ProviderSource { mirror: setting.mirror.as_deref(), plugin_cache: &setting.home.join("import.providers") };
        trial.init(source).await.map_err(|error| ImportError::NoProvider(error.to_string()))?;

        let (versions, schemas) = tokio::try_join!(trial.versions(), trial.schemas())?;
        let version = parse::<Versions>(&versions)?.provider_selections.into_values().next().unwrap_or_default();
        let schema = parse::<Schemas>(&schemas)?.provider_schemas.into_values().next().unwrap_or_default();
        Ok(Self { trial, version, schema })
    }

    /// Plans these files alone. Gives the change at each address, or the engine's errors.
    pub async fn plan(&self, files: &[File]) -> Result<Result<BTreeMap<String, Change>, Vec<Objection>>> {
        let folder = self.trial.folder.path();
        files.iter().try_for_each(|file| fs_err::write(folder.join(&file.path), &file.text))?;
        let outcome = self.trial.plan().await?;
        files.iter().try_for_each(|file| fs_err::remove_file(folder.join(&file.path)))?;
        let plan: Plan = match outcome {
            Ok(json) => parse(&json)?,
            Err(objections) => return Ok(Err(objections)),
        };
        Ok(Ok(plan.resource_changes.into_iter().map(|each| (each.address, each.change)).collect()))
    }

    /// Lays HCL out as the engine's `fmt` does, by asking it.
    pub async fn format(&self, files: &mut [File]) -> Result<()> {
        let folder = self.trial.folder.path().join(FORMATTED);
        let place = |index: usize| folder.join(format!("{index}.tf"));
        fs_err::create_dir_all(&folder)?;
        files.iter().enumerate().try_for_each(|(index, file)| fs_err::write(place(index), &file.text))?;
        self.trial.format(FORMATTED).await?;
        for (index, file) in files.iter_mut().enumerate() {
            file.text = fs_err::read_to_string(place(index))?;
        }
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(ImportError::Json)
}
