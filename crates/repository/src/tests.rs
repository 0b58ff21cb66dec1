//! Whole repositories on the disk.

mod affected;
mod edges;
mod init;

use std::path::PathBuf;

use furrow_shared::model::Contents;
use furrow_source::Overrides;

use crate::{Error, Member, Project};

struct Repository(tempfile::TempDir);

impl Repository {
    fn of(files: &[(&str, &str)]) -> Self {
        let repository = Self(tempfile::Builder::new().prefix("infra").tempdir().unwrap());
        files.iter().for_each(|(path, text)| repository.write(path, text));
        repository
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, text: &str) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
    }

    fn git(&self, arguments: &str) {
        let mut git = furrow_source::git::local(self.0.path().to_str().unwrap());
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-c", "user.name=a", "-c", "user.email=a@example.com"]);
        let output = git.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn committed(self) -> Self {
        ["init -qb main", "add -A", "commit -qm first"].into_iter().for_each(|arguments| self.git(arguments));
        self
    }

    fn project(&self) -> Project {
        Project::find(self.0.path()).unwrap().unwrap()
    }

    fn refusal(&self) -> String {
        Project::find(self.0.path()).unwrap_err().to_string()
    }
}

fn member<'a>(project: &'a Project, name: &str) -> &'a Member {
    &project.members[&name.parse().unwrap()]
}

fn upstreams(project: &Project, name: &str) -> Vec<String> {
    member(project, name).upstreams.iter().map(|upstream| upstream.workspace.to_string()).collect()
}

fn render(project: &Project, member: &Member, more: Overrides) -> Result<Contents, Error> {
    let out = tempfile::tempdir().unwrap();
    project.render(member, more, &out.path().join("a.zip")).map(|rendered| rendered.contents)
}

#[test]
fn nothing_outside_a_fetched_checkout_is_read_or_packed() {
    let around = Repository::of(&[
        ("outside/main.tf", "output \"canary\" { value = 1 }"),
        ("outside/furrow.yaml", "canary: 1"),
        ("checkout/.git/HEAD", ""),
        ("checkout/furrow.yaml", "workspaces: [{name: a, directory: a}]"),
        ("checkout/a/main.tf", "module \"m\" { source = \"../../outside\" }"),
    ]);
    let root = around.path("checkout");
    let directory = |project: Project| render(&project, member(&project, "a"), Overrides::default()).unwrap().directory;
    assert_eq!(directory(Project::find(&root).unwrap().unwrap()), "checkout/a");
    assert_eq!(directory(Project::fetched(&root).unwrap()), ".");

    std::os::unix::fs::symlink("../../outside/furrow.yaml", root.join("a/furrow.yaml")).unwrap();
    assert!(Project::find(&root).unwrap_err().to_string().contains("canary") && Project::fetched(&root).is_ok());
}
