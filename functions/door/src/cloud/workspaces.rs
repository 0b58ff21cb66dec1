//! Workspaces, by name and by tag. Every organisation has the same ones.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use furrow_api::op;
use furrow_ledger::Result;
use furrow_shared::model::{Role, Workspace, WorkspaceName};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::document::{Page, created, list, one, relation, resource};
use super::visit::{Client, Visit, name_of};

pub const ANY_ORGANIZATION: &str = "furrow";
/// The attributes that are settings of furrow's.
const SETTINGS: [(&str, &str); 3] =
    [("auto-apply", "auto_approve"), ("execution-mode", "execution"), ("working-directory", "working_directory")];

pub fn id_of(name: &WorkspaceName) -> String {
    format!("ws-{name}")
}

pub fn name_in(id: &str) -> &str {
    id.strip_prefix("ws-").unwrap_or_default()
}

/// Within an engine's upload.
pub fn working_directory(workspace: &Workspace) -> Option<&str> {
    let settings = &workspace.settings;
    settings.working_directory.as_deref().or(settings.directory.as_deref()).filter(|directory| *directory != ".")
}

pub fn describe(visit: &Visit<'_>, workspace: &Workspace, organization: &str) -> Value {
    let (name, settings) = (&workspace.name, &workspace.settings);
    let attributes = json!({
        "name": name,
        // Both engines read this one field, and any number would stop the other's `state` commands.
        "terraform-version": "latest",
        "execution-mode": settings.execution,
        "operations": true,
        "locked": workspace.reservation.is_some(),
        "tag-names": Vec::from_iter(settings.tags.iter().filter(|tag| !tag.contains('='))),
        "working-directory": working_directory(workspace).unwrap_or_default(),
        // An engine then asks before it applies, as it does with any other backend.
        "auto-apply": settings.auto_approve && visit.client() == Client::Other,
        "structured-run-output-enabled": false,
        "resource-count": workspace.state.as_ref().and_then(|state| state.resources).unwrap_or_default(),
        // An engine is let go on to the call itself, whose refusal names the grant that it lacks.
        "permissions": {
            "can-queue-run": visit.has(Role::Previewer, name) || visit.client() != Client::Other,
            "can-queue-apply": visit.has(Role::Deployer, name) || visit.client() != Client::Other,
            "can-lock": visit.has(Role::Administrator, name),
        },
    });
    let mut found = resource("workspaces", id_of(name), attributes);
    found["relationships"] = json!({"organization": relation("organizations", organization)});
    found
}

pub async fn show(visit: &Visit<'_>, organization: &str, spelling: &str) -> Result<Response> {
    let workspace = visit.workspace(spelling, Role::Reader).await?;
    if visit.client() != Client::Other {
        workspace.require_managed_state()?;
    }
    let mut found = describe(visit, &workspace, organization);
    found["attributes"]["name"] = spelling.into();
    Ok(one(found))
}

/// `KEY=VALUE`, or the key alone.
fn binding(key: &str, value: &str) -> String {
    if value.is_empty() { key.to_owned() } else { format!("{key}={value}") }
}

pub async fn search(visit: &Visit<'_>, organization: &str) -> Result<Response> {
    let (query, workspaces) = (&visit.query, visit.ledger().workspaces());
    let pair = |number| ["key", "value"].map(|part| query.get(&format!("filter[tagged][{number}][{part}]")));
    let pairs = (0..).map(pair).take_while(|[key, _]| !key.is_empty()).map(|[key, value]| binding(key, value));
    let words = query.get("search[tags]").split(',').filter(|tag| !tag.is_empty()).map(str::to_owned);
    let wanted = Vec::from_iter(pairs.chain(words));
    let has = |workspace: &Workspace, tag: &String| {
        workspace.settings.tags.iter().any(|own| own == tag || own.split('=').next() == Some(tag))
    };

    let (mut names, page) = (workspaces.names_for(&visit.rights).await?, Page::asked(query, usize::MAX));
    names.retain(|name| name.as_str().contains(&query.get("search[name]").to_ascii_lowercase()));
    let (count, read) = (names.len(), if wanted.is_empty() { page.of(names) } else { names });
    let found: Vec<_> = stream::iter(&read).map(|name| workspaces.find(name)).buffered(16).try_collect().await?;
    let found = Vec::from_iter(found.into_iter().flatten().filter(|it| wanted.iter().all(|tag| has(it, tag))));
    let (total, shown) = if wanted.is_empty() { (count, found) } else { (found.len(), page.of(found)) };
    Ok(page.answer(total, shown.iter().map(|workspace| describe(visit, workspace, organization)).collect()))
}

fn tags_in(lists: &[&Value]) -> Vec<String> {
    let tag = |tag: &Value| {
        let text = |name: &str| tag["attributes"][name].as_str();
        binding(text("name").or(text("key")).unwrap_or_default(), text("value").unwrap_or_default())
    };
    lists.iter().filter_map(|list| list.as_array()).flatten().map(tag).collect()
}

/// The settings among the attributes, once no other asks for anything.
fn settings_in(visit: &Visit<'_>) -> Result<BTreeMap<String, String>> {
    // An engine offers its own version to each new workspace, unasked. Which engine it is, it does not say.
    let unasked = if visit.client() == Client::Other { "" } else { "terraform-version" };
    visit.body.allow_only(&format!("name {unasked} {}", SETTINGS.map(|(attribute, _)| attribute).join(" ")))?;
    let setting = |(attribute, key): (&str, &str)| {
        let value = Some(&visit.body.0["attributes"][attribute]).filter(|value| !value.is_null())?;
        Some((key.to_owned(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    };
    Ok(SETTINGS.into_iter().filter_map(setting).collect())
}

pub async fn create(visit: &Visit<'_>, organization: &str) -> Result<Response> {
    let spelling: String = visit.body.attribute("name")?;
    let name = name_of(&spelling)?;
    // As a first deploy makes its workspace.
    visit.require(Role::Deployer, &name)?;
    let settings = settings_in(visit)?;
    if !settings.is_empty() {
        visit.call(op::SetSettings { workspace: name.clone(), settings }).await?;
    }
    let tags = tags_in(&[visit.body.related("tags"), visit.body.related("tag-bindings")]);
    let workspace = visit.ledger().workspaces().adopt(&name, &spelling, &tags, &visit.rights).await?;
    Ok(created(describe(visit, &workspace, organization)))
}

pub async fn update(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    let name = visit.workspace(spelling, Role::Deployer).await?.name;
    let (settings, new_name) = (settings_in(visit)?, visit.body.attribute::<String>("name")?);
    if !new_name.is_empty() && name_of(&new_name)? != name {
        return Err(furrow_shared::refusal::Refusal::invalid("furrow cannot honour a new `name`; leave it out").into());
    }
    if !settings.is_empty() {
        visit.call(op::SetSettings { workspace: name, settings }).await?;
    }
    show(visit, ANY_ORGANIZATION, spelling).await
}

pub async fn delete(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    visit.call(op::DeleteWorkspace { workspace: name_of(spelling)?, purge: false }).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// A tag grants nothing, so a deployer's `init` may add one.
pub async fn add_tags(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    let name = visit.workspace(spelling, Role::Deployer).await?.name;
    visit.ledger().workspaces().adopt(&name, spelling, &tags_in(&[&visit.body.0]), &visit.rights).await?;
    tag_bindings(visit, spelling, "tag-bindings").await
}

pub async fn tag_bindings(visit: &Visit<'_>, spelling: &str, kind: &str) -> Result<Response> {
    let tags = visit.workspace(spelling, Role::Reader).await?.settings.tags;
    let binding = |(number, tag): (usize, &String)| {
        let (key, value) = tag.split_once('=').unwrap_or((tag, ""));
        resource(kind, format!("tag-{number}"), json!({"key": key, "value": value}))
    };
    Ok(list(tags.iter().enumerate().map(binding).collect()))
}

/// The `var` settings, for what runs on the user's machine, as `import` does. No secret is among them.
pub async fn variables(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    let variables = visit.workspace(spelling, Role::Reader).await?.settings.var;
    let variable = |(key, value): (&String, &String)| {
        let attributes =
            json!({"key": key, "value": value, "category": "terraform", "hcl": value.starts_with(['[', '{'])});
        resource("vars", format!("var-{key}"), attributes)
    };
    Ok(list(variables.iter().map(variable).collect()))
}
