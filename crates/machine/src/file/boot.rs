//! A `file` task in a cloud-init document.

use super::{File, Shape, text_of};
use crate::cloud_config::{CloudConfig, Script};
use crate::{Materials, Result};

const SET_ID_BITS: u32 = 0o6000;

pub fn add(file: &File, document: &mut CloudConfig, materials: &Materials) -> Result<()> {
    let text = match &file.shape {
        Shape::Text(text) => Some(text.as_str()),
        Shape::Material(material) => Some(text_of(material, materials)?),
        _ => None,
    };
    // `write_files` has no condition, so such contents wait beside their place for a command to decide.
    let draft = (file.if_not_exists && text.is_some()).then(|| format!("{}.furrow-new", file.path));
    match text {
        Some(text) => document.write(draft.as_ref().unwrap_or(&file.path), text, file.mode_when_new())?,
        None => document.make_parent(&file.path),
    }
    let mut script = Script::default();
    if file.if_not_exists {
        if matches!(file.shape, Shape::Directory) {
            document.forbid_writing_in(&file.path);
        }
        let (path, draft) = (script.word(&file.path), draft.map(|draft| script.word(&draft)));
        let discard = draft.as_ref().map(|draft| format!("rm -f {draft}; ")).unwrap_or_default();
        script.line(format!("if [ -e {path} ] || [ -L {path} ]; then {discard}exit 0; fi"));
        if let Some(draft) = draft {
            script.line(format!("mv {draft} {path}"));
        }
    }
    create(file, &mut script);
    let commands = finishing_commands(file, text.is_some());
    if script.is_empty() {
        commands.iter().for_each(|command| document.run(command));
    } else {
        // In the script, they are skipped when it stops early.
        commands.iter().for_each(|command| script.command(command));
        document.run(&script.into_argv());
    }
    Ok(())
}

/// What neither `write_files` nor a plain command can make.
fn create(file: &File, script: &mut Script) {
    let (path, mode) = (script.word(&file.path), file.mode_when_new());
    match &file.shape {
        Shape::Text(_) | Shape::Material(_) | Shape::Directory => {}
        Shape::AnyFile => script.line(format!("[ -f {path} ] || {{ : > {path}; chmod {mode:04o} {path}; }}")),
        Shape::Download(download) => download.add_to(script, &file.path, |draft| match file.mode {
            Some(_) => format!("chmod {mode:04o} {draft}"),
            None => format!("chmod --reference={path} {draft} 2>/dev/null || chmod {mode:04o} {draft}"),
        }),
        Shape::Symlink(target) => {
            let target = script.word(target);
            script.line(format!("[ -L {path} ] || [ ! -e {path} ] || {{ echo {path}: not a link >&2; exit 1; }}"));
            script.line(format!("ln -sfn -- {target} {path}"));
        }
    }
}

fn finishing_commands(file: &File, is_written: bool) -> Vec<Vec<String>> {
    let (path, mut commands) = (file.path.as_str(), Vec::new());
    let is_directory = matches!(file.shape, Shape::Directory);
    if is_directory {
        commands.push(argv(["mkdir", "-p", "-m", &format!("{:04o}", file.mode_when_new()), path]));
    }
    let group = file.group.as_ref().map(|group| format!(":{}", group.name)).unwrap_or_default();
    match format!("{}{group}", file.owner.as_ref().map_or("", |owner| &owner.name)) {
        accounts if accounts.is_empty() => {}
        accounts if matches!(file.shape, Shape::Symlink(_)) => commands.push(argv(["chown", "-h", &accounts, path])),
        accounts => commands.push(argv(["chown", &accounts, path])),
    }
    // Any change of owner, even that of `write_files`, clears the set-id bits.
    if let Some(mode) = file.mode.filter(|mode| !is_written || mode & SET_ID_BITS != 0) {
        // With fewer than five digits, chmod leaves those bits on a directory.
        let digits = if is_directory { 5 } else { 4 };
        commands.push(argv(["chmod", &format!("{mode:0digits$o}"), path]));
    }
    commands.extend(Some(file.on_change_execute.clone()).filter(|command| !command.is_empty()));
    commands
}

fn argv<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
