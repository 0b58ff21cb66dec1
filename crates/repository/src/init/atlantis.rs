//! Translates the projects of an `atlantis.yaml`.

use std::collections::BTreeMap;

use furrow_shared::engine::EngineChoice;
use furrow_shared::formats::document::{self, Node, Value};
use furrow_shared::model::MOST_UPSTREAMS;
use furrow_source::paths;

use super::backend;
use super::draft::{Draft, is_among};
use crate::error::{Error, Result};
use crate::listing::holds_configuration;
use crate::modules::Modules;

const NAMES: [&str; 2] = ["atlantis.yaml", "atlantis.yml"];
const TRANSLATED: &str =
    "name dir workspace autoplan terraform_version terraform_distribution depends_on execution_order_group workflow";

fn entries(node: &Node) -> &[(String, Node)] {
    node.entries("").unwrap_or_default()
}

fn at<'a>(node: &'a Node, path: &[&str]) -> Option<&'a Node> {
    path.iter().try_fold(node, |node, key| entries(node).iter().find(|(name, _)| name == key).map(|(_, item)| item))
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    at(node, &[key])?.text()
}

fn items<'a>(node: &'a Node, path: &[&str]) -> &'a [Node] {
    match at(node, path) {
        Some(Node { value: Value::List(items), .. }) => items,
        Some(one @ Node { value: Value::Scalar { .. }, .. }) => std::slice::from_ref(one),
        _ => &[],
    }
}

struct Reader<'a, 'b> {
    root: &'a str,
    file: &'a str,
    modules: &'a mut Modules<'b>,
    notes: &'a mut Vec<String>,
}

/// There are none without the file, or if it leaves Atlantis to discover them.
pub(super) fn read(root: &str, modules: &mut Modules, notes: &mut Vec<String>) -> Result<Vec<Draft>> {
    let Some((file, bytes)) = NAMES.into_iter().find_map(|name| Some((name, modules.files.read(root, name)?))) else {
        return Ok(Vec::new());
    };
    let top = document::parse(&bytes).map_err(|error| Error::in_file(file, error))?;
    let mut reader = Reader { root, file, modules, notes };
    reader.note_others(&top, "version projects workflows");
    let workflows = at(&top, &["workflows"]).map(entries).unwrap_or_default();
    let workflows = BTreeMap::from_iter(workflows.iter().map(|(name, node)| (name.as_str(), node)));
    let (projects, mut drafts): (Vec<_>, Vec<_>) =
        items(&top, &["projects"]).iter().filter_map(|node| Some((node, reader.project(node, &workflows)?))).unzip();
    let group = |node: &Node| text(node, "execution_order_group").and_then(|text| text.parse().ok()).unwrap_or(0i64);
    let (mut named, mut groups) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, node) in projects.iter().enumerate() {
        named.extend(text(node, "name").map(|name| (name, index)));
        groups.entry(group(node)).or_default().push(index);
    }
    for (node, draft) in projects.iter().zip(&mut drafts) {
        for item in items(node, &["depends_on"]) {
            match item.text().and_then(|name| named.get(name)) {
                Some(index) => drop(draft.after.insert(*index)),
                None => reader.note(item, "`depends_on` names no project that was translated; add it to `after`"),
            }
        }
        // The group before waits for those before it in turn.
        match groups.range(..group(node)).next_back() {
            Some((_, earlier)) if earlier.len() + draft.after.len() <= MOST_UPSTREAMS => draft.after.extend(earlier),
            Some(_) => {
                reader.note(node, "the group before this one is too large for `after`; name what it needs there")
            }
            None => {}
        }
    }
    Ok(drafts)
}

impl Reader<'_, '_> {
    fn note(&mut self, node: &Node, what: &str) {
        self.notes.push(format!("{}: line {}: {what}", self.file, node.line));
    }

    fn note_others(&mut self, node: &Node, known: &str) {
        for (key, item) in entries(node).iter().filter(|(key, _)| !is_among(known, key)) {
            let advice = if key.ends_with("_requirements") { "; see the workspace's `approvers` setting" } else { "" };
            self.note(item, &format!("`{key}` is not translated{advice}"));
        }
    }

    fn project(&mut self, node: &Node, workflows: &BTreeMap<&str, &Node>) -> Option<Draft> {
        let files = self.modules.files;
        let folder = text(node, "dir").and_then(|typed| files.folder(self.root, typed));
        let Some(folder) = folder.filter(|it| paths::below(self.root, it).is_some() && holds_configuration(files, it))
        else {
            self.note(
                node,
                "the project is left out, because its `dir` is not a configuration's folder in the repository",
            );
            return None;
        };
        self.note_others(node, TRANSLATED);
        let workspace = text(node, "workspace").unwrap_or("default");
        let environment = (workspace != "default").then(|| workspace.to_owned());
        let is_named = environment.is_some() || self.modules.any(&folder, |wiring| wiring.reads_workspace);
        let (name, engine_workspace) = (text(node, "name").map(str::to_owned), is_named.then(|| workspace.to_owned()));
        let mut draft = Draft { folder, name, environment, engine_workspace, ..Draft::default() };
        let distribution = text(node, "terraform_distribution");
        if distribution.or(text(node, "terraform_version")).is_some() {
            let version = text(node, "terraform_version").unwrap_or_default();
            match format!("{}@{version}", distribution.unwrap_or("terraform")).parse::<EngineChoice>() {
                Ok(engine) => draft.engine = Some(engine.to_string()),
                Err(_) => self.note(node, "the project names no whole version; set `engine`, such as terraform@1.9.8"),
            }
        }
        at(node, &["autoplan"]).into_iter().for_each(|autoplan| self.note_others(autoplan, "when_modified"));
        for item in items(node, &["autoplan", "when_modified"]) {
            let glob = item.text().unwrap_or_default();
            let is_inside =
                |folder: &str| paths::below(folder, &paths::clean(&paths::join(&draft.folder, glob))).is_some();
            if glob.starts_with(['!', '/']) || !is_inside(self.root) {
                self.note(item, "this pattern is not translated; .terraformignore leaves files out of a release");
            } else if !is_inside(&draft.folder) {
                draft.watch.push(glob.to_owned());
            }
        }
        let workflow = workflows.get(text(node, "workflow").unwrap_or("default"));
        match (workflow, at(node, &["workflow"])) {
            (Some(workflow), _) => self.workflow(workflow, workspace, &mut draft),
            (None, Some(name)) => self.note(name, "the workflow is kept on the server, so it is not translated"),
            (None, None) => {}
        }
        // Atlantis passes this one by itself.
        let own = format!("env/{workspace}.tfvars");
        if files.read(&draft.folder, &own).is_some() && !draft.var_files.contains(&own) {
            draft.var_files.push(own);
        }
        Some(draft)
    }

    fn workflow(&mut self, workflow: &Node, workspace: &str, draft: &mut Draft) {
        for step in ["plan", "apply"].into_iter().flat_map(|stage| items(workflow, &[stage, "steps"])) {
            let kind = step.text().or(entries(step).first().map(|(kind, _)| kind.as_str())).unwrap_or_default();
            if !is_among("init plan apply show", kind) {
                self.note(step, "this step is not translated; a prerun.sh or postrun.sh may do its work");
                continue;
            }
            // Atlantis hands them to a shell.
            let arguments = items(step, &[kind, "extra_args"]).iter().filter_map(Node::text);
            let line =
                Vec::from_iter(arguments).join(" ").replace("${WORKSPACE}", workspace).replace("$WORKSPACE", workspace);
            let mut words = shlex::split(&line).unwrap_or_else(|| vec![line]).into_iter();
            while let Some(word) = words.next() {
                let (flag, value) =
                    word.split_once('=').map_or((&*word, None), |(flag, value)| (flag, Some(value.to_owned())));
                let flag = flag.trim_start_matches('-');
                let value =
                    is_among("var-file backend-config var", flag).then(|| value.or_else(|| words.next())).flatten();
                if value
                    .filter(|value| !value.contains('$'))
                    .and_then(|value| self.argument(flag, &value, draft))
                    .is_none()
                {
                    let named = if word.starts_with('-') { format!("`-{flag}`") } else { "a word".to_owned() };
                    self.note(step, &format!("{named} in `extra_args` is not translated, or names a missing file"));
                }
            }
        }
    }

    fn argument(&mut self, flag: &str, value: &str, draft: &mut Draft) -> Option<()> {
        let (files, path) = (self.modules.files, paths::clean(&paths::join(&draft.folder, value)));
        let is_file = paths::below(self.root, &path).is_some() && files.read(&draft.folder, value).is_some();
        match (flag, value.split_once('=')) {
            ("var", Some((name, _))) if self.modules.get(&draft.folder).wiring.is_secret(name) => {
                let advice = format!("store it with `furrow secret set {name} --var`");
                self.notes
                    .push(format!("{}: the variable `{name}` is sensitive, so it was not copied; {advice}", self.file));
            }
            ("var", Some((name, text))) => drop(draft.variables.insert(name.to_owned(), text.to_owned())),
            ("backend-config", Some((name, text))) => backend::set(draft, self.file, name, Some(text), self.notes),
            ("backend-config", None) if is_file => backend::read(draft, self.root, files, &path, self.notes),
            ("var-file", _) if is_file => {
                let typed = paths::relative(&draft.folder, &path);
                draft.var_files.retain(|other| *other != typed);
                draft.var_files.push(typed);
            }
            _ => return None,
        }
        Some(())
    }
}
