//! What an approver is told of the checkout that a run came from.

use std::path::Path;

use furrow_shared::model::Provenance;
use furrow_source::paths;

use crate::git::Checkout;
use crate::listing::locate;

/// Of any directory. It is empty outside git.
pub fn provenance(directory: &Path) -> Provenance {
    let found = locate(directory).ok().filter(|_| directory.is_dir()).and_then(|folder| {
        let checkout = Checkout::around(&folder)?;
        Some(Provenance { directory: Some(paths::relative(&checkout.root, &folder)), ..of_checkout(&checkout) })
    });
    found.unwrap_or_default().bounded()
}

pub(crate) fn of_project(root: &str) -> Provenance {
    let of_commit = Checkout::around(root).as_ref().map(of_checkout).unwrap_or_default();
    Provenance { repository: Some(repository_at(root)), ..of_commit.bounded() }
}

/// By its `origin`, or else by its folder's name.
pub(crate) fn repository_at(root: &str) -> String {
    let origin = Checkout::around(root).and_then(|checkout| checkout.text(&["config", "--get", "remote.origin.url"]));
    Provenance::line(
        &origin.and_then(|url| Provenance::repository_of(&url)).unwrap_or_else(|| paths::split(root).1.to_owned()),
    )
}

fn of_checkout(checkout: &Checkout) -> Provenance {
    let last = checkout.text(&["log", "-1", "--no-show-signature", "--format=%H%n%s"]).unwrap_or_default();
    let mut lines = last.lines().map(str::to_owned);
    Provenance {
        commit: lines.next(),
        subject: lines.next(),
        branch: checkout.text(&["branch", "--show-current"]),
        is_dirty: checkout.text(&["status", "--porcelain", "--untracked-files=normal"]).is_some(),
        ..Provenance::default()
    }
}
