//! The `package` task: a Debian package, from apt's sources or from a URL.

mod dpkg;

use std::path::Path;
use std::process::Command;

use furrow_shared::specs::task_file::{self, Entry};

use crate::cloud_config::{CloudConfig, Script};
use crate::download::Download;
use crate::program::{self, system_tool};
use crate::replace::{Access, FILE_MODE, replace};
use crate::task::{Stage, Task, is_word};
use crate::{Failure, Machine, Materials, Result, Root};

const CACHE: &str = "/var/cache/nodeup/packages";

pub struct Package {
    name: String,
    version: Option<String>,
    download: Option<Download>,
}

impl Package {
    pub fn read(entry: &Entry) -> task_file::Result<Self> {
        entry.allow(&["version", "source", "hash"])?;
        let (name, version) = (entry.origin.name.clone(), entry.text("version")?);
        // apt reads a `-` at the end as an order to remove the package.
        if !is_word(&name, "+-.:") || name.ends_with('-') || name.contains(|c: char| c.is_ascii_uppercase()) {
            return Err(entry.error("name", "must be a Debian package's name, such as `nginx`; `version` is a field"));
        }
        if version.as_ref().is_some_and(|version| !is_word(version, "+-.:~") || version.ends_with('-')) {
            return Err(entry.error("version", "must be one exact Debian version, such as `1.22.1-9`"));
        }
        Ok(Self { name, version, download: Download::read(entry)? })
    }

    fn cached(&self) -> String {
        format!("{CACHE}/{}", self.name)
    }

    fn accepts(&self, version: &str) -> bool {
        self.version.as_ref().is_none_or(|wanted| wanted == version)
    }

    /// As apt spells it.
    fn wanted(&self) -> String {
        self.version.as_ref().map_or(self.name.clone(), |version| format!("{}={version}", self.name))
    }

    fn is_installed(&self, root: &Root) -> Result<bool> {
        Ok(dpkg::installed_versions(root, &self.name)?.iter().any(|version| self.accepts(version)))
    }

    fn install_download(&self, download: &Download, machine: &mut Machine) -> Result<()> {
        let root = machine.root.clone();
        let archive = root.locate(Path::new(&self.cached()))?;
        if !download.is_at(&archive)? {
            machine.change(format!("download {}", download.address()), || {
                replace(&archive, Access::default(), FILE_MODE, |draft| download.fetch(draft))
            })?;
        }
        machine.change(format!("install {} with dpkg", self.wanted()), || {
            let (name, version) = dpkg::identify(&archive)?;
            if self.name.split(':').next() != Some(&name) || !self.accepts(&version) {
                return Err(Failure::Refused(format!("`source` holds {name}={version}; correct `name` or `version`")));
            }
            dpkg::install(&root, &archive)
        })
    }

    fn install_with_apt(&self, machine: &mut Machine) -> Result<()> {
        if !std::mem::replace(&mut machine.has_package_index, true) {
            machine.run(apt_get(&machine.root)?.arg("update"))?;
        }
        let mut install = apt_get(&machine.root)?;
        install.args(["install", "--yes", &self.wanted()]);
        install.args(self.version.as_ref().map(|_| "--allow-downgrades"));
        // Otherwise apt takes an unknown name with a `.` or a `+` for a pattern, and installs all that match.
        install.arg("-oAPT::Cmd::Pattern-Only=true");
        // A machine that has just booted is often still updating itself.
        install.args(["-oDPkg::Lock::Timeout=300", &format!("-oDPkg::Options::={}", dpkg::KEEP_SETTINGS)]);
        machine.change(format!("install {} with apt-get", self.wanted()), || program::run(&mut install).map(drop))
    }
}

/// This machine's apt would run this machine's hooks and fill its caches, so another root uses its own.
fn apt_get(root: &Root) -> Result<Command> {
    let Some(directory) = root.foreign() else { return Ok(system_tool("apt-get")) };
    if !root.follow("/usr/bin/apt-get")?.is_file() {
        let cause = "the root has no /usr/bin/apt-get; use a root that holds Debian, or give `source` and `hash`";
        return Err(Failure::Refused(cause.into()));
    }
    let mut chroot = system_tool("chroot");
    chroot.arg(directory).arg("apt-get");
    Ok(chroot)
}

impl Task for Package {
    fn stage(&self) -> Stage {
        Stage::Packages
    }

    fn converge(&self, machine: &mut Machine) -> Result<()> {
        if self.is_installed(&machine.root)? {
            return Ok(());
        }
        match &self.download {
            Some(download) => self.install_download(download, machine)?,
            None => self.install_with_apt(machine)?,
        }
        if machine.dry_run {
            machine.awaits_packages = true;
            return Ok(());
        }
        if !self.is_installed(&machine.root)? {
            let cause =
                "dpkg does not list it after the installation; for a virtual package, name one that provides it";
            return Err(Failure::Refused(cause.into()));
        }
        let is_file = |path: &Path| machine.root.follow(path).is_ok_and(|place| place.is_file());
        let files = Vec::from_iter(dpkg::paths(&machine.root, &self.name)?.into_iter().filter(|path| is_file(path)));
        machine.renewed.extend(files);
        Ok(())
    }

    fn add_to(&self, document: &mut CloudConfig, _: &Materials) -> Result<()> {
        let Some(download) = &self.download else {
            document.install(&self.name, self.version.as_deref());
            return Ok(());
        };
        let (mut script, archive) = (Script::default(), self.cached());
        document.make_parent(&archive);
        let name = script.word(&self.name);
        let version = self.version.as_ref().map_or("*".to_owned(), |version| script.word(version));
        let state = format!("$(dpkg-query -W -f '{}' {name} 2>/dev/null)", dpkg::STATE_FORMAT);
        script.line(format!("case {state} in 'installed '{version}) exit 0;; esac"));
        download.add_to(&mut script, &archive, |draft| format!("chmod {FILE_MODE:04o} {draft}"));
        let archive = script.word(&archive);
        script.line(format!("DEBIAN_FRONTEND=noninteractive dpkg {} -i {archive}", dpkg::KEEP_SETTINGS));
        document.run(&script.into_argv());
        Ok(())
    }
}
