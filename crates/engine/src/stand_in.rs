//! furrow as Terragrunt's engine. It notes each call, answers those that ask for something, and does nothing else.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use furrow_shared::specs::terragrunt::CACHE;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::directory::json_or_default;
use crate::{Binary, Result, Scratch};

/// The link by which Terragrunt starts furrow. A shell script would drop variables such as `TF_VAR_a-b`.
const PROGRAM: &str = "furrow-stand-in";
const ANSWERS: &str = "answers.json";
const CALLS: &str = "calls";

#[derive(Default, Serialize, Deserialize)]
struct Answers {
    version: String,
    /// By the directory of their unit.
    outputs: BTreeMap<PathBuf, Value>,
}

/// One time that Terragrunt ran its engine.
#[derive(Default, Serialize, Deserialize)]
pub struct Call {
    pub directory: PathBuf,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

impl Call {
    pub fn is(&self, command: &str) -> bool {
        self.arguments.first().is_some_and(|first| first == command)
    }

    /// The directory of the unit that it was made for.
    pub fn unit(&self) -> &Path {
        let cache = self.directory.ancestors().find(|folder| folder.ends_with(CACHE));
        cache.and_then(Path::parent).unwrap_or(&self.directory)
    }
}

pub struct StandIn(Scratch);

impl StandIn {
    /// `outputs` has the answer to `output -json`, by the directory of a unit.
    pub fn new(root: &Path, engine: &Binary, outputs: BTreeMap<PathBuf, Value>) -> Result<Self> {
        let stand_in = Self(Scratch::new(root)?);
        let name = if engine.identity.name == "opentofu" { "OpenTofu" } else { "Terraform" };
        let answers = Answers { version: format!("{name} v{}", engine.identity.version), outputs };
        fs_err::write(stand_in.0.path().join(ANSWERS), serde_json::to_vec(&answers).map_err(io::Error::from)?)?;
        fs_err::create_dir(stand_in.0.path().join(CALLS))?;
        fs_err::os::unix::fs::symlink(std::env::current_exe()?, stand_in.program())?;
        Ok(stand_in)
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.0.path().join(PROGRAM)
    }

    /// In no order.
    pub fn calls(&self) -> Result<Vec<Call>> {
        let files = fs_err::read_dir(self.0.path().join(CALLS))?.flatten();
        Ok(files.map(|file| json_or_default(&file.path())).collect())
    }
}

/// Does not return in a stand-in.
pub(crate) fn serve_if_asked() {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let Some(folder) = program.parent().filter(|_| program.ends_with(PROGRAM)) else { return };
    let result = serve(folder).inspect_err(|error| eprintln!("furrow: {error}"));
    std::process::exit(result.is_err().into())
}

fn serve(folder: &Path) -> io::Result<()> {
    let texts = std::env::vars_os().map(|(name, value)| (name.into_string(), value.into_string()));
    let call = Call {
        directory: std::env::current_dir()?,
        arguments: std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect(),
        environment: texts.filter_map(|(name, value)| name.ok().zip(value.ok())).collect(),
    };
    fs_err::write(folder.join(CALLS).join(uuid::Uuid::new_v4().to_string()), serde_json::to_vec(&call)?)?;
    let answers = || json_or_default::<Answers>(&folder.join(ANSWERS));
    match call.arguments.first().map_or("", |command| command.trim_start_matches('-')) {
        "init" | "plan" => Ok(()),
        "version" => writeln!(io::stdout(), "{}", answers().version),
        "output" => match answers().outputs.get(call.unit()) {
            Some(outputs) => writeln!(io::stdout(), "{outputs}"),
            None => Err(io::Error::other("this run has no outputs of that unit")),
        },
        other => Err(io::Error::other(format!("the engine's `{other}` cannot run while a unit is prepared"))),
    }
}
