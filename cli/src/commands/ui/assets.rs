//! The files of `cli/dashboard/`, built into the binary.

macro_rules! embed {
    ($($path:literal)*) => { &[$(($path, include_str!(concat!("../../../dashboard/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embed! {
    "api.js" "app.js" "dom.js" "format.js" "index.html" "links.js" "logo.svg" "poll.js"
    "styles/changes.css" "styles/frame.css" "styles/run.css" "styles/theme.css" "styles/widgets.css"
    "widgets/badges.js" "widgets/holds.js" "widgets/icons.js" "widgets/layout.js" "widgets/pager.js"
    "widgets/tabs.js"
    "pages/inventory.js" "pages/run.js" "pages/runs.js" "pages/workspace.js" "pages/workspaces.js"
    "run/attributes.js" "run/changes.js" "run/decisions.js" "run/effects.js" "run/log.js" "run/plan_text.js"
    "run/sidebar.js" "run/standing.js" "run/timeline.js"
};

/// A file's content type and text.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path.is_empty() { "index.html" } else { path };
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((content_type, text))
}
