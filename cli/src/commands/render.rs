//! `furrow render`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use furrow_render::RenderError;
use furrow_shared::model::{
    ARCHIVE_FILE, MANIFEST_FILE, RESULT_FILE, Release, ReleaseName, RenderResult, deployment_yaml,
};

use crate::global::Global;
use crate::home::Embedded;
use crate::project;
use crate::source::RenderOptions;
use crate::terminal::{note, print, print_bytes, warn};

#[derive(clap::Args)]
pub struct Options {
    /// A directory, an archive or a git URL
    source: PathBuf,
    /// Where to write the zip, the manifest and the result
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    render: RenderOptions,
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    fs_err::create_dir_all(&options.out)?;
    let out = fs_err::canonicalize(&options.out)?;
    let manifest = out.join(MANIFEST_FILE);
    let rendered = write_release(global, &options, &out).await;
    let (manifest_address, message) =
        (&address(&manifest), &rendered.as_ref().err().map_or(String::new(), |e| format!("{e:#}")));
    let result = match &rendered {
        Ok(()) => RenderResult::Succeeded { manifest_address },
        Err(error) if error.downcast_ref().is_some_and(RenderError::is_unsupported) => {
            RenderResult::NotSupported { message }
        }
        Err(_) => RenderResult::Failed { message },
    };
    fs_err::write(out.join(RESULT_FILE), result.to_json())?;
    if global.json {
        print_bytes(result.to_json().as_bytes())?;
    }
    match rendered {
        Ok(()) if global.json => Ok(()),
        Ok(()) => print(manifest.display().to_string()),
        Err(_) => Err(crate::unsuccessful(message)),
    }
}

async fn write_release(global: &Global, options: &Options, out: &Path) -> Result<()> {
    let zip = out.join(ARCHIVE_FILE);
    let directory = options.render.configuration(&options.source);
    let name = global.workspace.clone().or_else(|| project::workspace_at(&directory).ok());
    let project = name.as_ref().map(|name| project::listing(Some(&directory), name)).transpose()?.flatten();
    let rendered = match project.as_ref().zip(name.as_ref()) {
        Some((project, name)) => options.render.render_member(project, &project.members[name], &zip)?,
        None => options.render.render(&options.source, &zip, None).await?,
    };
    options.render.warn(&rendered);
    if let Some(why) = &rendered.undeclared {
        warn(why);
    }
    let mut contents = rendered.contents;
    let workspace = name.map_or_else(|| "default".parse(), Ok)?;
    if let Some(sealed) = rendered.sealed {
        contents.sealed = Some(Embedded::open()?.ledger.releases().seal(&workspace, &sealed.sha256).await?);
        note(format!("{} holds the sensitive values and files; keep it private", sealed.path.display()));
    }
    let release = Release::new(workspace, ReleaseName::from_digest(&contents.digest()), contents);
    Ok(fs_err::write(out.join(MANIFEST_FILE), deployment_yaml(&release, &Embedded::site(), &address(&zip)))?)
}

fn address(path: &Path) -> String {
    format!("file://{}", path.display())
}
