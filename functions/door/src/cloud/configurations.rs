//! A configuration version is an archive on its way to becoming a release.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use axum::response::Response;
use furrow_ledger::{Error, Result};
use furrow_repository::{Error as RepositoryError, HostedState, Project, hosted_states};
use furrow_shared::limits::{ARCHIVE_BYTES, DOCUMENT_BYTES};
use furrow_shared::model::{ARCHIVE_FILE, Role, UploadId, Upstream, Workspace};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::Intent;
use furrow_shared::specs::declarations::is_configuration_file;
use furrow_source::{Overrides, Rendered, paths};
use furrow_store::{Bucket, Download, StoreError};
use serde_json::{Value, json};
use zip::ZipArchive;
use zip::result::ZipResult;

use super::document::{created, one, resource};
use super::uploads;
use super::visit::{Visit, name_of};
use super::workspaces::working_directory;

/// Its runs can never be applied.
pub const SPECULATIVE: &str = "speculative";
pub const KINDS: [&str; 2] = ["cv", SPECULATIVE];

fn describe(upload: &UploadId, status: &str) -> Value {
    let attributes = json!({"status": status, "speculative": upload.kind == SPECULATIVE, "auto-queue-runs": false});
    resource("configuration-versions", upload, attributes)
}

pub async fn create(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    let is_speculative = visit.body.attribute("speculative")?;
    let workspace =
        visit.workspace(spelling, if is_speculative { Role::Previewer } else { Role::Deployer }).await?.name;
    visit.body.allow_only("speculative provisional")?;
    uploads::remove_old(visit.ledger(), &workspace, &KINDS).await?;
    let (kind, mark) = (KINDS[usize::from(is_speculative)].to_owned(), uuid::Uuid::new_v4().simple().to_string());
    let upload = UploadId { kind, at: visit.ledger().now(), mark, workspace };
    let mut version = describe(&upload, "pending");
    version["attributes"]["upload-url"] = uploads::link(visit, &upload).await?.into();
    Ok(created(version))
}

pub async fn show(visit: &Visit<'_>, id: &str) -> Result<Response> {
    let upload = UploadId::parse(id, &KINDS)?;
    visit.require(Role::Previewer, &upload.workspace)?;
    Ok(one(describe(
        &upload,
        if uploads::has_arrived(visit.ledger(), &upload).await? { "uploaded" } else { "pending" },
    )))
}

fn local(error: impl std::error::Error + 'static) -> Error {
    StoreError::unavailable("render", error).into()
}

/// Makes a release of the upload and the run's variables, and returns what a run needs to know of it.
pub async fn release(
    visit: &Visit<'_>,
    workspace: &Workspace,
    upload: &UploadId,
    variables: Vec<(String, String)>,
) -> Result<Intent> {
    let (ledger, scratch) = (visit.ledger(), tempfile::tempdir().map_err(local)?);
    let (archive, zip) = (scratch.path().join("upload"), scratch.path().join(ARCHIVE_FILE));
    // One byte over the limit is enough for its reader to refuse it.
    let what =
        Download { bucket: Bucket::State, key: &uploads::key(upload), version: None, at_most: ARCHIVE_BYTES + 1 };
    if !ledger.objects().download(what, &archive).await? {
        let why = "that configuration version was not uploaded, or has served a run; upload a new one for each run";
        return Err(Refusal::conflict(why).into());
    }
    let overrides = Overrides { sealed_variables: variables, is_unsorted: true, ..Overrides::default() };
    let mut rendered = render(workspace, &archive, overrides, &zip).map_err(|error| match error {
        RepositoryError::Render(error) if error.is_local_fault() => local(error),
        other => Refusal::invalid(other.to_string()).into(),
    })?;
    // They are in the words of furrow's own command.
    for warning in rendered.warnings.iter_mut().filter(|warning| warning.contains("--directory")) {
        *warning += &format!(
            ". With a cloud block, that is: furrow workspace set -w {} working_directory=PATH",
            workspace.name
        );
    }
    let reads = remote_reads(workspace, &rendered, &zip, &scratch.path().join("tree")).map_err(local)?;
    add_upstreams(visit, workspace, reads, &mut rendered.contents.upstreams).await?;

    let files = (&*zip, rendered.sealed.as_ref().map(|sealed| (&*sealed.path, &*sealed.sha256)));
    let release =
        ledger.releases().add((&workspace.name, None), rendered.contents.clone(), files, &visit.door.site).await?;
    Ok(Intent {
        release: Some(release.name),
        folder: rendered.folder.and_then(|names| names.parse().ok()),
        warning: (!rendered.warnings.is_empty()).then(|| rendered.warnings.join("\n")),
        ..Intent::default()
    })
}

/// The upload of a whole repository gets its entry's variables and edges, so that it plans as `furrow plan` would.
fn render(
    workspace: &Workspace,
    archive: &Path,
    more: Overrides,
    zip: &Path,
) -> std::result::Result<Rendered, RepositoryError> {
    let (directory, root) = (working_directory(workspace), archive.with_extension("repository"));
    if !furrow_source::unpack_project(archive, &root)? {
        return Ok(furrow_source::render(archive, &Overrides { directory: directory.map(Into::into), ..more }, zip)?);
    }
    let (project, name, directory) = (Project::fetched(&root)?, &workspace.name, directory.unwrap_or("."));
    match project.members.get(name).filter(|member| member.directory == directory) {
        Some(member) => project.render(member, more, zip),
        None => Err(RepositoryError::Invalid(format!(
            "furrow.yaml does not list `{name}` in `{directory}`; add that entry, or correct the setting `working_directory`"
        ))),
    }
}

/// The release is unpacked at `tree`, but only if it may read another state.
fn remote_reads(workspace: &Workspace, rendered: &Rendered, zip: &Path, tree: &Path) -> ZipResult<Vec<HostedState>> {
    let zips = [zip].into_iter().chain(rendered.sealed.as_ref().map(|sealed| &*sealed.path));
    let mut parts = zips.map(|path| ZipArchive::new(File::open(path)?)).collect::<ZipResult<Vec<_>>>()?;
    let mut is_reader = false;
    for part in &mut parts {
        for index in 0..part.len() {
            let (entry, mut bytes) = (part.by_index(index)?, Vec::new());
            if is_configuration_file(paths::split(&entry.name()?).1) {
                entry.take(16 * DOCUMENT_BYTES).read_to_end(&mut bytes)?;
                is_reader |= String::from_utf8_lossy(&bytes).contains("terraform_remote_state");
            }
        }
    }
    if !is_reader {
        return Ok(Vec::new());
    }
    parts.iter_mut().try_for_each(|part| part.extract(tree))?;
    let (root, chosen) = (tree.canonicalize()?, workspace.settings.engine_workspace.as_deref().unwrap_or("default"));
    Ok(hosted_states(root.to_string_lossy().trim_start_matches('/'), &rendered.contents.directory, chosen))
}

/// A runner has no token, so each read of this home, or of a state that has moved here, becomes an edge.
async fn add_upstreams(
    visit: &Visit<'_>,
    own: &Workspace,
    reads: Vec<HostedState>,
    upstreams: &mut Vec<Upstream>,
) -> Result<()> {
    let origin = visit.url("/");
    for HostedState { hostname, name, place } in reads {
        let Some(name) = name_of(&name).ok().filter(|name| *name != own.name) else { continue };
        let is_here = hostname.is_some_and(|host| origin.eq_ignore_ascii_case(&format!("https://{host}/")));
        if is_here || visit.ledger().workspaces().any(&name).await?.has_abandoned(&place) {
            let known = upstreams.iter().position(|known| known.workspace == name).unwrap_or_else(|| {
                upstreams.push(Upstream::named(name));
                upstreams.len() - 1
            });
            upstreams[known].places.insert(place);
        }
    }
    Ok(())
}
