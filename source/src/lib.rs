//! Rendering freezes a source and its parameters into a zip that plans and applies use unchanged.
//! It never runs the engine.

mod archive;
mod budget;
mod configuration;
mod disk;
mod error;
mod exclusions;
mod folder;
mod given;
mod hooks;
mod listing;
mod modules;
mod overlay;
mod pack;
mod parameters;
mod paths;
mod reads;
mod selection;
mod source;
mod spelling;
#[cfg(test)]
mod tests;
mod tree;
mod variables;
mod versions;
mod warnings;

use std::path::{Path, PathBuf};

use furrow_shared::parameters::Parameters;
use furrow_shared::release::{Contents, MANIFEST_FILE, PRERUN, RESULT_FILE};
pub use furrow_shared::variables::parse_assignment as parse_var;

use crate::configuration::Configuration;
pub use crate::error::RenderError;
use crate::error::{Fault, Step};
pub use crate::folder::folder_of;
use crate::modules::Modules;
pub use crate::overlay::Overlay;
use crate::selection::{Needs, Selection};
use crate::source::Source;
use crate::variables::Layers;
use crate::warnings::Warnings;

/// The walk over a source recurses for each level of folders, and the caller's own stack may be small.
const STACK_BYTES: usize = 16 << 20;

/// What a request or the command line says on top of `furrow.yaml`.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub directory: Option<String>,
    /// From the current directory, or else from the configuration directory.
    pub var_files: Vec<PathBuf>,
    pub variables: Vec<(String, String)>,
    /// A request's. They beat `furrow.yaml`, yield to the fields above, and name only files in the source.
    pub parameters: Parameters,
    /// Laid over the configuration directory in turn.
    pub overlays: Vec<Overlay>,
    /// The directory is a whole repository that furrow fetched, so nothing around it may be read.
    pub is_checkout: bool,
}

#[derive(Debug)]
pub struct Rendered {
    pub contents: Contents,
    /// The names that lead to the configuration directory where the source lay, such as `infra/live/prod`.
    /// They are no part of the release, so equal sources in two places are one release.
    pub folder: Option<String>,
    /// Where the release will not mean what the bare engine would make of the same source and arguments.
    pub warnings: Vec<String>,
    /// Why no run may be made of it: a variable was given by name, and nothing declares it.
    pub undeclared: Option<String>,
    /// The names of `--var`s that a `--var-file` sets too. The `--var` wins here; in the engine the later one does.
    pub shadowed: Vec<String>,
}

/// Renders a directory or an archive (tar.gz, tar or zip, told by its content) into a zip at `zip`.
///
/// Equal sources give equal bytes. The source is only read, and a failure leaves no partial zip.
pub fn render(source: &Path, overrides: &Overrides, zip: &Path) -> Result<Rendered, RenderError> {
    let span = tracing::Span::current();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let work = || span.in_scope(|| run_steps(source, overrides, zip));
        let thread = Step::Start.run(|| thread.spawn_scoped(scope, work).map_err(Fault::local))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn run_steps(source: &Path, overrides: &Overrides, zip: &Path) -> Result<Rendered, RenderError> {
    let requested = &overrides.parameters;
    let typed = overrides.directory.as_deref().or(requested.directory.as_deref());
    let mut source = Step::Source.run(|| Source::open(source, typed, overrides.is_checkout))?;
    let directory = Step::Parameters.run(|| parameters::directory(&source, typed))?;
    for overlay in &overrides.overlays {
        source = Step::Overlay.run(|| overlay::lay(source, &directory, overlay))?;
    }
    let source = &source;
    let parameters = Step::Parameters.run(|| parameters::read(source, &directory))?;
    let mut warnings = Warnings::default();
    let (configuration, mut selection, has_computed_test) = Step::Source.run(|| {
        let mut modules = Modules::read(source, &directory, &mut warnings)?;
        let (selection, has_computed_test) = select(source, &directory, &modules, zip, &mut warnings)?;
        let may_climb = modules.configurations.values().any(|configuration| configuration.may_climb);
        selection.require_configuration(source, &directory)?;
        let mut configuration = modules.configurations.remove(&directory).unwrap_or_default();
        if configuration.backend.is_none() {
            configuration.backend = configuration::local_state(source, &directory)?;
        }
        Ok((Configuration { may_climb, ..configuration }, selection, has_computed_test))
    })?;
    let mut generated = Step::Source.run(|| hooks::prepare(source, &mut selection, &directory))?;
    generated.extend(Step::Source.run(|| versions::missing(source, &selection, &directory, &mut warnings))?);
    let shadowed = Step::Variables.run(|| {
        let mut layers = Layers::read(source, &directory, &parameters, overrides)?;
        let shadowed = std::mem::take(&mut layers.shadowed);
        let files = layers.into_files(source, &selection, &directory, &configuration.variables, &mut warnings)?;
        generated.extend(files.into_iter().map(|(path, text)| (path, text.into_bytes())));
        Ok(shadowed)
    })?;
    if has_computed_test && (configuration.may_climb || variables::may_climb(source, &directory, &generated)) {
        reads::warn_of_unknown("above the source", &mut warnings);
    }
    given::warn_of_typing(&configuration, overrides, &mut warnings);
    // A hook may write more files, with more variables.
    let is_known = !configuration.is_partial && !selection.nodes.contains_key(&paths::join(&directory, PRERUN));
    let undeclared = given::undeclared(&configuration, overrides).filter(|_| is_known);
    let contents = Contents {
        sha256: Step::Zip.run(|| pack::write(source, &selection, &generated, zip))?,
        directory: paths::relative(&selection.top, &directory),
        labels: parameters.labels_under(requested),
        import_existing: requested.import_existing.or(parameters.import_existing).unwrap_or(false),
        role: requested.role.clone().or(parameters.role),
        runner: requested.runner.or(parameters.runner),
        backend: configuration.backend,
        commit: None,
        sealed: None,
    };
    let folder = folder::of_source(source, &selection.top, &directory);
    Ok(Rendered { contents, folder, warnings: warnings.into_lines(), undeclared, shadowed })
}

/// Also tells whether the configuration goes on without a file whose path only the engine can compute.
fn select(
    source: &Source,
    directory: &str,
    modules: &Modules,
    zip: &Path,
    warnings: &mut Warnings,
) -> Result<(Selection, bool), Fault> {
    // An archive is packed whole, and has nothing above it.
    if !source.is_directory {
        return Ok((selection::select(source, &Needs::default(), &[])?, false));
    }
    let mut needs = Needs { modules: modules.local().collect(), reads: Vec::new() };
    let mut has_computed_test = false;
    if source.has_surroundings() {
        let boundary = paths::common(modules.top(source), &source.boundary);
        (needs.reads, has_computed_test) = reads::find(source, directory, boundary, modules, warnings);
    }
    Ok((selection::select(source, &needs, &outputs(zip))?, has_computed_test))
}

/// The zip and the artifacts written beside it, in case they lie in the source.
fn outputs(zip: &Path) -> Vec<String> {
    let folder = std::path::absolute(zip).ok().and_then(|zip| disk::locate(zip.parent()?).ok());
    let name = zip.file_name().unwrap_or_default().to_string_lossy();
    let names = [&*name, MANIFEST_FILE, RESULT_FILE];
    folder.iter().flat_map(|folder| names.map(|name| paths::join(folder, name))).collect()
}
