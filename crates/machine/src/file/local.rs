//! A `file` task on the machine where furrow runs.

use std::fs::Metadata;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::Command;

use super::{File, Shape, text_of};
use crate::accounts::Account;
use crate::replace::{Access, diff, holds, replace};
use crate::root::{inspect, make_directories};
use crate::task::Task;
use crate::{Failure, Machine, Result};

const READABLE_BY_ALL: u32 = 0o004;

pub fn converge(file: &File, machine: &mut Machine) -> Result<()> {
    let place = machine.root.locate(Path::new(&file.path))?;
    let found = inspect(&place)?;
    if let Some(found) = &found {
        if file.if_not_exists {
            return Ok(());
        }
        require_same_type(file, found)?;
    }
    let id = |account: &Option<Account>| account.as_ref().map_or(Ok(None), |account| account.id(machine));
    let wanted = Access { mode: file.mode, owner: id(&file.owner)?, group: id(&file.group)? };
    let spot = Spot { file, place: &place, wanted, exists: found.is_some() };
    spot.fill(machine)?;
    spot.grant(found.as_ref().map(Access::of).unwrap_or_default(), machine)?;
    match &file.on_change_execute[..] {
        [program, arguments @ ..] if !machine.outcome.changes.is_empty() => execute(program, arguments, machine),
        _ => Ok(()),
    }
}

/// The command is meant for the system in the root, so it never runs beside it.
fn execute(program: &str, arguments: &[String], machine: &mut Machine) -> Result<()> {
    let Some(root) = machine.root.foreign().map(Path::to_owned) else {
        return machine.run(Command::new(program).args(arguments).current_dir("/").env("FURROW_ROOT", "/"));
    };
    machine.run(Command::new("chroot").arg(&root).arg(program).args(arguments).env("FURROW_ROOT", "/")).map_err(|failure| {
        let cause = match failure {
            Failure::Spawn { cause, .. } => format!("chroot: {cause}"),
            Failure::Command { output, .. } if output.starts_with("chroot: ") => output,
            other => return other,
        };
        Failure::Refused(format!(
            "cannot run `{program}` inside {} ({cause}); that takes `chroot`, root's rights, and the program with its \
             libraries in the root. The file has changed, so run the command there yourself",
            root.display()
        ))
    })
}

fn require_same_type(file: &File, found: &Metadata) -> Result<()> {
    let wanted = match file.shape {
        Shape::Directory => "directory",
        Shape::Symlink(_) => "symlink",
        _ => "file",
    };
    let types = [(found.is_file(), "file"), (found.is_dir(), "directory"), (found.is_symlink(), "symlink")];
    match types.into_iter().find_map(|(is, name)| is.then_some(name)).unwrap_or("special file") {
        actual if actual == wanted => Ok(()),
        actual => Err(Failure::Refused(format!("{} is a {actual}, not a {wanted}; move it away first", file.path))),
    }
}

/// A task, and where it lands.
struct Spot<'a> {
    file: &'a File,
    place: &'a Path,
    wanted: Access,
    exists: bool,
}

impl Spot<'_> {
    fn fill(&self, machine: &mut Machine) -> Result<()> {
        match &self.file.shape {
            Shape::AnyFile | Shape::Directory if self.exists => Ok(()),
            Shape::AnyFile => self.write("", machine),
            Shape::Text(text) => self.write(text, machine),
            Shape::Material(material) => self.write(text_of(material, machine.materials)?, machine),
            Shape::Download(download) if download.is_at(self.place)? => Ok(()),
            Shape::Download(download) => {
                self.renew(format!("download {}", download.address()), machine, |draft| download.fetch(draft))
            }
            Shape::Symlink(target) if self.exists && fs_err::read_link(self.place)?.as_os_str() == &**target => Ok(()),
            Shape::Symlink(target) => self
                .renew(format!("link to {target}"), machine, |draft| Ok(fs_err::os::unix::fs::symlink(target, draft)?)),
            Shape::Directory => machine.change("create the directory", || {
                make_directories(self.place.parent().unwrap_or(self.place))?;
                std::fs::DirBuilder::new().mode(0o700).create(self.place)?;
                Access { mode: Some(self.file.mode_when_new()), ..self.wanted }.set(self.place)
            }),
        }
    }

    fn write(&self, text: &str, machine: &mut Machine) -> Result<()> {
        if holds(self.place, text)? {
            return Ok(());
        }
        if machine.dry_run && !self.file.is_secret() {
            machine.outcome.diff = Some(diff(self.place, &self.file.path, text)?);
        }
        let verb = if self.exists { "rewrite the file" } else { "create the file" };
        let description = self.file.material().map_or(verb.to_owned(), |material| format!("{verb} from {material}"));
        self.renew(description, machine, |draft| Ok(fs_err::write(draft, text)?))
    }

    fn renew(&self, description: String, machine: &mut Machine, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        machine.renewed.push(self.file.path.clone().into());
        machine.change(description, || replace(self.place, self.wanted, self.file.mode_when_new(), fill))
    }

    fn grant(&self, old: Access, machine: &mut Machine) -> Result<()> {
        let set = || self.wanted.set(self.place);
        if let Some(mode) = self.wanted.mode.filter(|mode| old.mode != Some(*mode)) {
            let before = old.mode.map(|old| format!(" from {old:04o}")).unwrap_or_default();
            machine.change(format!("set the mode{before} to {mode:04o}"), set)?;
        }
        let owner = ("owner", &self.file.owner, self.wanted.owner, old.owner);
        for (part, account, wanted, old) in [owner, ("group", &self.file.group, self.wanted.group, old.group)] {
            if let Some(account) = account.as_ref().filter(|_| wanted.is_none() || wanted != old) {
                machine.change(format!("set the {part} to {}", account.name), set)?;
            }
        }
        if self.file.is_secret() && self.file.mode.is_none() && old.mode.is_some_and(|old| old & READABLE_BY_ALL != 0) {
            machine.warn("the file holds a secret, and keeps a mode that lets everyone read it; set `mode`");
        }
        Ok(())
    }
}
