//! The `file` task: a file, a directory or a symbolic link.

mod boot;
mod local;

use std::path::Path;

use furrow_shared::model::Material;
use furrow_shared::specs::task_file::{self, Entry};

use crate::accounts::Account;
use crate::cloud_config::CloudConfig;
use crate::download::Download;
use crate::replace::FILE_MODE;
use crate::root::DIRECTORY_MODE;
use crate::task::{Claim, Stage, Task};
use crate::{Failure, Machine, Materials, Result};

const FIELDS: [&str; 12] = [
    "path",
    "type",
    "contents",
    "contents_from",
    "source",
    "hash",
    "symlink",
    "mode",
    "owner",
    "group",
    "if_not_exists",
    "on_change_execute",
];
/// What apt and dpkg read, and so must be there before a package is installed.
const PACKAGE_SOURCES: [&str; 3] = ["/etc/apt", "/etc/dpkg", "/usr/share/keyrings"];
const SECRET_MODE: u32 = 0o600;

pub struct File {
    path: String,
    shape: Shape,
    mode: Option<u32>,
    owner: Option<Account>,
    group: Option<Account>,
    if_not_exists: bool,
    on_change_execute: Vec<String>,
}

enum Shape {
    /// A file that must exist, whatever it holds.
    AnyFile,
    Text(String),
    Material(Material),
    Download(Download),
    Directory,
    Symlink(String),
}

impl File {
    pub fn read(entry: &Entry) -> task_file::Result<Self> {
        entry.allow(&FIELDS)?;
        let (shape, mode) = (read_shape(entry)?, read_mode(entry)?);
        let on_change_execute = entry.texts("on_change_execute")?.unwrap_or_default();
        if on_change_execute.first().is_some_and(String::is_empty) || on_change_execute.concat().contains('\0') {
            return Err(entry.error("on_change_execute", "must be a program and its arguments, with no NUL"));
        }
        Ok(Self {
            path: read_path(entry)?,
            // A link has no mode of its own, and chmod would change its target's.
            mode: mode.filter(|_| !matches!(shape, Shape::Symlink(_))),
            shape,
            owner: Account::read(entry, "owner", "passwd")?,
            group: Account::read(entry, "group", "group")?,
            if_not_exists: entry.flag("if_not_exists")?.unwrap_or(false),
            on_change_execute,
        })
    }

    fn is_secret(&self) -> bool {
        self.material().is_some_and(Material::is_secret)
    }

    fn mode_when_new(&self) -> u32 {
        self.mode.unwrap_or(match self.shape {
            Shape::Directory => DIRECTORY_MODE,
            _ if self.is_secret() => SECRET_MODE,
            _ => FILE_MODE,
        })
    }
}

fn text_of<'a>(material: &Material, materials: &'a Materials) -> Result<&'a str> {
    let missing = || Failure::Refused(format!("the workspace has no {material}; apply the task that makes it first"));
    materials.get(material).map(String::as_str).ok_or_else(missing)
}

fn read_path(entry: &Entry) -> task_file::Result<String> {
    let path = entry.text("path")?.unwrap_or_else(|| entry.origin.name.clone());
    let names = Vec::from_iter(path.split('/').filter(|name| !["", "."].contains(name)));
    let cause = match () {
        () if !path.starts_with('/') => "must start with `/`; when it is not set, the name is the path",
        () if names.is_empty() => "must name something below `/`",
        () if names.contains(&"..") => "must not contain `..`",
        () if path.contains(char::is_control) => "must not contain a line break or other control character",
        () => return Ok(format!("/{}", names.join("/"))),
    };
    Err(entry.error("path", cause))
}

fn read_mode(entry: &Entry) -> task_file::Result<Option<u32>> {
    let parse = |text: String| {
        let digits = text.trim().strip_prefix("0o").unwrap_or(text.trim());
        let mode = u32::from_str_radix(digits, 8).ok().filter(|mode| *mode <= 0o7777 && !digits.starts_with('+'));
        mode.ok_or_else(|| entry.error("mode", "must be octal, such as 0644"))
    };
    entry.text("mode")?.map(parse).transpose()
}

fn read_shape(entry: &Entry) -> task_file::Result<Shape> {
    let material =
        |text: String| text.parse().map_err(|how| entry.error("contents_from", format!("is unknown; {how}")));
    let given = [
        ("contents", entry.text("contents")?.map(Shape::Text)),
        ("contents_from", entry.text("contents_from")?.map(material).transpose()?.map(Shape::Material)),
        ("source", Download::read(entry)?.map(Shape::Download)),
        ("symlink", entry.text("symlink")?.map(Shape::Symlink)),
    ];
    let mut given = given.into_iter().filter_map(|(field, shape)| Some((field, shape?)));
    let first = given.next();
    if let (Some((one, _)), Some((other, _))) = (&first, given.next()) {
        return Err(entry.error(other, format!("cannot be used with `{one}`; remove one")));
    }
    match (entry.text("type")?.as_deref(), first) {
        (_, Some((field, Shape::Symlink(target)))) if target.is_empty() || target.contains(char::is_control) => {
            Err(entry.error(field, "must be a path, on one line"))
        }
        (None | Some("file"), None) => Ok(Shape::AnyFile),
        (Some("directory"), None) => Ok(Shape::Directory),
        (Some("symlink"), None) => entry.required("symlink", None),
        (None, Some((_, shape))) | (Some("symlink"), Some(("symlink", shape))) => Ok(shape),
        (Some("file"), Some((field, shape))) if field != "symlink" => Ok(shape),
        (Some(kind @ ("file" | "directory" | "symlink")), Some((field, _))) => {
            Err(entry.error(field, format!("cannot be used with `type: {kind}`; remove one")))
        }
        _ => Err(entry.error("type", "must be file, directory or symlink")),
    }
}

impl Task for File {
    fn stage(&self) -> Stage {
        let is_source = PACKAGE_SOURCES.iter().any(|directory| Path::new(&self.path).starts_with(directory));
        if is_source { Stage::PackageSources } else { Stage::Files }
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Some(Claim { path: Path::new(&self.path), is_directory: matches!(self.shape, Shape::Directory) })
    }

    fn material(&self) -> Option<&Material> {
        if let Shape::Material(material) = &self.shape { Some(material) } else { None }
    }

    fn converge(&self, machine: &mut Machine) -> Result<()> {
        local::converge(self, machine)
    }

    fn add_to(&self, document: &mut CloudConfig, materials: &Materials) -> Result<()> {
        boot::add(self, document, materials)
    }
}
