//! A repository's workspaces, read and checked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use furrow_shared::model::{Provenance, WorkspaceName};
use furrow_source::{Files, Overrides, Rendered};

use crate::error::{Error, Result};
use crate::listing::{ProjectFile, absolute, locate};
use crate::member::Member;
use crate::modules::Modules;
use crate::{edges, order, provenance};

#[derive(Clone, Debug)]
pub struct Project {
    /// The project file's folder, with no link in it.
    pub root: PathBuf,
    pub members: BTreeMap<WorkspaceName, Member>,
    pub(crate) file: ProjectFile,
    pub(crate) fence: Option<String>,
    order: Vec<WorkspaceName>,
}

impl Project {
    /// The nearest `furrow.yaml` with `workspaces`, from `start` upwards and not past the root of a git checkout.
    pub fn find(start: &Path) -> Result<Option<Self>> {
        ProjectFile::nearest(start)?.map(Self::read).transpose()
    }

    /// The project at the root of a checkout of someone else's code. Nothing outside that is ever read for it.
    pub fn fetched(root: &Path) -> Result<Self> {
        let root = locate(root)?;
        let missing = "the repository has no furrow.yaml at its root that is valid YAML and lists `workspaces`; `furrow init` writes one";
        let file = ProjectFile::in_folder(&Files::default().within(Some(&root)), &root);
        Self::read_within(file.ok_or_else(|| Error::invalid(missing))?, Some(root))
    }

    pub(crate) fn read(file: ProjectFile) -> Result<Self> {
        Self::read_within(file, None)
    }

    fn read_within(file: ProjectFile, fence: Option<String>) -> Result<Self> {
        let files = Files::default().within(fence.as_deref());
        let modules = &mut Modules::new(&files);
        let members = edges::members(&file, modules)?;
        edges::require_outputs(&file, modules, &members)?;
        let order = order::order(&members).map_err(|cycle| {
            let line = cycle.first().and_then(|name| members.get(*name)).map_or(1, |member| member.listed.line);
            let path = Vec::from_iter(cycle.iter().map(|name| name.as_str())).join(" -> ");
            let advice = "remove one of those edges from `inputs`, `after`, a remote state or a `dependency`";
            file.error(line, format!("workspaces depend on each other in a cycle: {path}; {advice}"))
        })?;
        Ok(Self { root: absolute(&file.root), members, file, fence, order })
    }

    /// Reads only the project file and folder names. A broken file lists any name, so that `find` gets to say why.
    pub fn lists(start: &Path, name: &WorkspaceName) -> bool {
        let file = ProjectFile::nearest(start).ok().flatten();
        file.is_some_and(|file| file.list(&Files::default()).ok().is_none_or(|all| all.contains_key(name)))
    }

    /// The members whose directory is that one.
    pub fn at(&self, directory: &Path) -> Vec<&Member> {
        let folder = locate(directory).ok();
        self.members.values().filter(|member| Some(&member.listed.folder) == folder.as_ref()).collect()
    }

    /// Upstreams first, and else by name.
    pub fn ordered(&self) -> Vec<&Member> {
        self.order.iter().filter_map(|name| self.members.get(name)).collect()
    }

    /// The chosen workspaces that each of them waits for, directly or through workspaces that were not chosen.
    pub fn waits_for(&self, chosen: &[&Member]) -> BTreeMap<&WorkspaceName, BTreeSet<&WorkspaceName>> {
        let (chosen, mut after) =
            (BTreeSet::from_iter(chosen.iter().map(|it| &it.name)), BTreeMap::<_, BTreeSet<_>>::new());
        for member in self.ordered() {
            let reached = member.upstreams.iter().flat_map(|upstream| match chosen.contains(&upstream.workspace) {
                true => BTreeSet::from([&upstream.workspace]),
                false => after.get(&upstream.workspace).cloned().unwrap_or_default(),
            });
            let reached = reached.collect();
            after.insert(&member.name, reached);
        }
        after.retain(|name, _| chosen.contains(name));
        after
    }

    /// Those, and all that depend on them, directly or through others.
    pub fn with_dependants(&self, mut names: BTreeSet<WorkspaceName>) -> BTreeSet<WorkspaceName> {
        for member in self.ordered() {
            if member.upstreams.iter().any(|upstream| names.contains(&upstream.workspace)) {
                names.insert(member.name.clone());
            }
        }
        names
    }

    /// Those, and all that they depend on.
    pub fn with_upstreams(&self, mut names: BTreeSet<WorkspaceName>) -> BTreeSet<WorkspaceName> {
        for member in self.ordered().into_iter().rev() {
            if names.contains(&member.name) {
                names.extend(member.upstreams.iter().map(|upstream| upstream.workspace.clone()));
            }
        }
        names
    }

    /// `more` has what the command line adds. The entry takes the place of its `parameters`.
    pub fn render(&self, member: &Member, more: Overrides, zip: &Path) -> Result<Rendered> {
        if more.directory.is_some() {
            let cause = format!("the entry gives `{}` its directory; leave out --directory", member.name);
            return Err(self.file.error(member.listed.line, cause));
        }
        let rendered = furrow_source::render(&absolute(&member.listed.folder), &self.overrides(member, more), zip);
        let mut rendered = rendered.map_err(Error::Render)?;
        rendered.contents.upstreams = member.upstreams.clone();
        Ok(rendered)
    }

    pub(crate) fn overrides(&self, member: &Member, more: Overrides) -> Overrides {
        Overrides {
            directory: Some(".".to_owned()),
            parameters: member.listed.entry.parameters.clone(),
            project_file: Some(self.root.join(self.file.name)),
            fence: self.fence.clone(),
            ..more
        }
    }

    pub fn repository(&self) -> String {
        provenance::repository_at(&self.file.root)
    }

    /// It has no `directory`, since each member has its own.
    pub fn provenance(&self) -> Provenance {
        provenance::of_project(&self.file.root)
    }
}
