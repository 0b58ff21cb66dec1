//! Writes configuration that adopts the objects of a live Kubernetes cluster.
//!
//! It lists the objects, drafts a resource for each from the provider's schema, and has the engine plan the drafts. Only
//! those that the plan shows to be harmless are written. The cluster is never changed.

mod adoption;
mod catalog;
mod cluster;
mod connection;
mod discovery;
mod draft;
mod error;
mod filter;
mod neighbours;
mod object;
mod output;
mod overrides;
mod provider;
mod schema;
mod skip;
mod summary;
mod survey;
mod verdict;

use std::path::PathBuf;

use crate::adoption::Adoption;
use crate::catalog::Catalog;
pub use crate::catalog::Kind;
use crate::cluster::Cluster;
use crate::connection::Connection;
pub use crate::error::{ImportError, Result};
use crate::neighbours::Neighbours;
pub use crate::output::{Format, Layout};
pub use crate::overrides::Overrides;
use crate::provider::Provider;
pub use crate::skip::Reason;
pub use crate::summary::{Failed, Imported, Skipped, Summary, Update};
pub use crate::survey::Selection;

/// What listing and importing both need.
pub struct Setting<'a> {
    pub overrides: Overrides,
    /// Where private working folders and a downloaded provider are kept.
    pub home: PathBuf,
    pub mirror: Option<PathBuf>,
    /// Turns the provider's log on.
    pub verbose: bool,
    pub on_event: &'a dyn Fn(Event),
    /// Hears what the engine and the provider write to stderr.
    pub on_log: &'a (dyn Fn(&str) + Sync),
}

pub enum Event {
    Step(&'static str),
    Checked { done: usize, total: usize },
}

pub struct Listing {
    pub kinds: Vec<Kind>,
    pub warnings: Vec<String>,
}

struct Session<'a> {
    connection: Connection,
    cluster: Cluster,
    provider: Provider<'a>,
    catalog: Catalog,
    warnings: Vec<String>,
}

impl<'a> Setting<'a> {
    /// The kinds that this cluster serves and the provider can import, sorted by name.
    pub async fn list(&self) -> Result<Listing> {
        let Session { catalog, warnings, .. } = self.open().await?;
        Ok(Listing { kinds: catalog.kinds, warnings })
    }

    pub async fn import(&self, selection: &Selection, layout: &Layout) -> Result<Summary> {
        layout.check()?;
        let filters = selection.check()?;
        let Session { connection, cluster, provider, catalog, warnings } = self.open().await?;
        let filters = filters.into_iter().map(|filter| filter.bound_to(&catalog)).collect::<Result<Vec<_>>>()?;

        (self.on_event)(Event::Step("Listing objects"));
        let survey = selection.survey(&cluster, &catalog, &filters).await?;
        let neighbours = Neighbours::read(&cluster, &catalog, &selection.namespaces, &survey.objects).await?;
        let warnings = warnings.into_iter().chain(survey.warnings).chain(neighbours.warning.clone()).collect();
        let mut summary = Summary { server: cluster.server, skipped: survey.skipped, warnings, ..Summary::default() };
        let adoption =
            Adoption { provider: &provider, neighbours: &neighbours, format: layout.format, summary: &mut summary };
        let resources = adoption.adopt(&survey.objects, self.on_event).await?;

        (self.on_event)(Event::Step("Writing files"));
        let mut files =
            layout.files(resources, &output::provider_blocks(&provider.version, &connection, &self.overrides)?);
        if layout.format == Format::Hcl {
            provider.format(&mut files).await?;
        }
        for other in layout.write(&files)? {
            summary.warnings.push(format!("{} is not from this import, and will be planned with it", other.display()));
        }
        if summary.imported.iter().any(|each| each.resource == "secrets") {
            let warning = "the files hold the values of Secrets in clear; keep them out of version control";
            summary.warnings.push(warning.into());
        }
        let unrecorded = self.overrides.unrecorded().join(", ");
        if !unrecorded.is_empty() && !files.is_empty() {
            let advice = "give a plan the same through a kubeconfig or the provider's KUBE_ variables";
            summary.warnings.push(format!("the files do not record {unrecorded}; {advice}"));
        }
        summary.files = files.into_iter().map(|file| file.path).collect();
        Ok(summary)
    }

    async fn open(&self) -> Result<Session<'a>> {
        let timeout = self.overrides.timeout()?;
        let connection = Connection::resolve(&self.overrides)?;
        // Before the first event, because a credential plugin may need the terminal.
        let cluster = Cluster::connect(&connection, timeout).await?;
        (self.on_event)(Event::Step("Asking the cluster for its kinds"));
        let served = discovery::discover(&cluster).await?;
        let warn = |(version, cause): &(String, String)| {
            format!("{version} is unavailable ({cause}), so its kinds are left out")
        };
        let warnings = served.unavailable.iter().map(warn).collect();
        let provider = Provider::install(self, &connection).await?;
        Ok(Session { catalog: Catalog::new(served, &provider.schema), connection, cluster, provider, warnings })
    }
}
