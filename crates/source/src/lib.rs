//! Rendering freezes a source and its parameters into a zip that plans and applies use unchanged.
//! What deployers must not read goes into a second zip, the sealed part. Rendering never runs the engine.

mod archive;
mod budget;
mod configuration;
mod disk;
mod error;
mod exclusions;
mod files;
mod folder;
mod footprint;
pub mod git;
mod gitignore;
mod given;
mod hidden;
mod hooks;
mod modules;
mod output;
mod overlay;
mod pack;
mod parameters;
pub mod paths;
mod reads;
mod sealing;
mod selection;
mod source;
mod spelling;
mod states;
pub mod terragrunt;
#[cfg(test)]
mod tests;
mod tree;
mod variables;
mod versions;
mod warnings;
mod watch;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use furrow_shared::limits::DOCUMENT_BYTES;
use furrow_shared::model::{Contents, PRERUN};
use furrow_shared::specs::parameters::{Parameters, listed};
use furrow_shared::specs::project::is_project_file;
use furrow_shared::specs::terragrunt::UNIT_FILE;
pub use furrow_shared::specs::variables::parse_assignment as parse_var;

use crate::configuration::Configuration;
pub use crate::configuration::is_plannable;
pub use crate::error::RenderError;
use crate::error::{Fault, Step};
pub use crate::files::{Earlier, Files};
pub use crate::folder::folder_of;
pub use crate::footprint::Footprint;
use crate::modules::Modules;
pub use crate::output::Sealed;
pub use crate::overlay::Overlay;
pub use crate::parameters::NAMES as PARAMETER_FILES;
use crate::sealing::Division;
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::{Node, Tree};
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
    /// Names with HCL expressions. They beat all others, and are sealed whatever their declarations say.
    pub sealed_variables: Vec<(String, String)>,
    /// An engine packed it, with files that git ignores and perhaps no `.gitignore`. All but configuration is sealed.
    pub is_unsorted: bool,
    /// The caller's `TF_VAR_*`, by their whole names. Those that the configuration may declare are sealed.
    pub environment: Vec<(String, String)>,
    /// A request's. They beat `furrow.yaml`, yield to the fields above, and name only files in the source.
    pub parameters: Parameters,
    /// Laid over the configuration directory in turn.
    pub overlays: Vec<Overlay>,
    /// The directory is a whole repository that furrow fetched, so nothing around it may be read.
    pub is_checkout: bool,
    /// The project file that lists the source, by a path with no link above it. It is neither packed nor read, and
    /// parameters may name files anywhere in its repository.
    pub project_file: Option<PathBuf>,
    /// As for [`Files::within`].
    pub fence: Option<String>,
}

#[derive(Debug)]
pub struct Rendered {
    pub contents: Contents,
    /// Absent when nothing had to be sealed.
    pub sealed: Option<Sealed>,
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
/// The sealed part, if there is one, is written beside it. Unpacked over the first zip, it completes the tree.
/// Equal sources give equal bytes. The source is only read, and a failure leaves no part of either zip.
pub fn render(source: &Path, overrides: &Overrides, zip: &Path) -> Result<Rendered, RenderError> {
    on_own_stack(|| {
        Step::START.run(|| output::require_apart(source, zip))?;
        run_steps(
            source,
            overrides,
            &Files::default(),
            output::paths(zip),
            |source, selection, generated, variables| {
                let entries = pack::entries(selection, generated);
                let division = Step::SEAL.run(|| {
                    sealing::require_free_name(source, &entries)?;
                    Division::decide(source, selection, generated, variables)
                })?;
                Step::ZIP.run(|| output::write(source, &division.split(entries), zip))
            },
        )
    })
}

/// Unpacks an archive into the new folder `to`, and says so, only if it has a project file at its root.
pub fn unpack_project(archive: &Path, to: &Path) -> Result<bool, RenderError> {
    Step::SOURCE.run(|| {
        let unpacked = archive::unpack(archive)?;
        for name in PARAMETER_FILES {
            let (Some(Node::File(file)), mut bytes) = (unpacked.node(name)?, Vec::new()) else { continue };
            unpacked.open(name, file)?.take(DOCUMENT_BYTES).read_to_end(&mut bytes).map_err(Fault::local)?;
            if is_project_file(&bytes) {
                return unpacked.write(to).map(|()| true).map_err(Fault::local);
            }
        }
        Ok(false)
    })
}

/// What a render of a directory would hold, as it is and as it was in `past`. This packs nothing, and runs no git.
pub fn footprints(directory: &Path, overrides: &Overrides, past: &Files) -> [Result<Footprint, RenderError>; 2] {
    [&Files::default(), past].map(|files| {
        on_own_stack(|| {
            let mut footprint = Footprint::default();
            let rendered =
                run_steps(directory, overrides, files, Vec::new(), |source, selection, generated, variables| {
                    footprint = Step::SOURCE.run(|| Footprint::take(source, selection, generated, variables, past))?;
                    Ok(Default::default())
                })?;
            footprint.contents = rendered.contents;
            Ok(footprint)
        })
    })
}

fn on_own_stack<T: Send>(work: impl FnOnce() -> Result<T, RenderError> + Send) -> Result<T, RenderError> {
    let span = tracing::Span::current();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let work = || span.in_scope(work);
        let thread = Step::START.run(|| thread.spawn_scoped(scope, work).map_err(Fault::local))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// `outputs` are the paths that `pack` writes to. It gets the generated files, and returns what [`output::write`] does.
fn run_steps(
    source: &Path,
    overrides: &Overrides,
    files: &Files,
    mut outputs: Vec<String>,
    pack: impl FnOnce(
        &Source,
        &Selection,
        &BTreeMap<String, Vec<u8>>,
        &sealing::Variables,
    ) -> Result<(String, Option<Sealed>), RenderError>,
) -> Result<Rendered, RenderError> {
    let requested = &overrides.parameters;
    let typed = overrides.directory.as_deref().or(requested.directory.as_deref());
    let files = &files.clone().within(overrides.fence.as_deref());
    let mut source = Step::SOURCE
        .run(|| Source::open(source, typed, overrides.is_checkout, files, overrides.project_file.as_deref()))?;
    outputs.extend(source.project_file.clone());
    let directory = Step::PARAMETERS.run(|| parameters::directory(&source, typed))?;
    for overlay in &overrides.overlays {
        source = Step::OVERLAY.run(|| overlay::lay(source, &directory, overlay))?;
    }
    let source = &source;
    let parameters = Step::PARAMETERS.run(|| parameters::read(source, &directory))?;
    let upstreams = Step::PARAMETERS.run(|| listed(parameters.upstreams_under(requested)).map_err(Fault::input))?;
    Step::VARIABLES.run(|| given::require_no_input(&upstreams, overrides))?;
    let watched =
        Step::PARAMETERS.run(|| watch::find(source, &directory, parameters.watch.iter().chain(&requested.watch)))?;
    let mut warnings = Warnings::default();
    let (configuration, mut selection, has_computed_test) = Step::SOURCE.run(|| {
        let mut modules = Modules::read(source, &directory, &mut warnings)?;
        let (selection, has_computed_test) = select(source, &directory, &modules, watched, &outputs, &mut warnings)?;
        let may_climb = modules.configurations.values().any(|configuration| configuration.may_climb);
        selection.require_configuration(source, &directory)?;
        let mut configuration = modules.configurations.remove(&directory).unwrap_or_default();
        if configuration.backend.is_none() {
            configuration.backend = configuration::local_state(source, &directory)?;
        }
        Ok((Configuration { may_climb, ..configuration }, selection, has_computed_test))
    })?;
    let mut generated = Step::SOURCE.run(|| hooks::prepare(source, &mut selection, &directory))?;
    generated.extend(Step::SOURCE.run(|| match requested.engine.as_ref().or(parameters.engine.as_ref()) {
        Some(engine) => versions::choosing(engine, source, &selection, &directory, &mut warnings),
        None => versions::missing(source, &selection, &directory, &mut warnings),
    })?);
    let is_unit = selection.nodes.contains_key(&paths::join(&directory, UNIT_FILE));
    generated.extend(terragrunt::root_mark(source, &selection.top).filter(|_| is_unit));
    let layers = Step::VARIABLES.run(|| {
        let layers = Layers::read(source, &directory, &parameters, overrides)?;
        let files = layers.files(source, &selection, &directory, &configuration.variables, &mut warnings)?;
        generated.extend(files.into_iter().map(|(path, text)| (path, text.into_bytes())));
        Ok(layers)
    })?;
    if has_computed_test && (configuration.may_climb || variables::may_climb(source, &directory, &generated)) {
        reads::warn_of_unknown("above the source", &mut warnings);
    }
    given::warn_of_typing(&configuration, overrides, &mut warnings);
    // A hook may write more files, with more variables.
    let is_known = !configuration.is_partial && !selection.nodes.contains_key(&paths::join(&directory, PRERUN));
    let undeclared = given::undeclared(&configuration, overrides, &upstreams).filter(|_| is_known);
    let (types, environment) = (&configuration.variables, &overrides.environment);
    let variables = sealing::Variables {
        directory: &directory,
        layers: &layers,
        types,
        is_known,
        environment,
        is_unsorted: overrides.is_unsorted,
    };
    let (sha256, sealed) = pack(source, &selection, &generated, &variables)?;
    let contents = Contents {
        sha256,
        directory: paths::relative(&selection.top, &directory),
        labels: parameters.labels_under(requested),
        import_existing: requested.import_existing.or(parameters.import_existing).unwrap_or(false),
        role: requested.role.clone().or(parameters.role),
        runner: requested.runner.or(parameters.runner),
        backend: configuration.backend,
        commit: None,
        sealed: None,
        upstreams,
        terragrunt: is_unit,
        unsorted: overrides.is_unsorted,
    };
    let folder = folder::of_source(source, &selection.top, &directory);
    Ok(Rendered { contents, sealed, folder, warnings: warnings.into_lines(), undeclared, shadowed: layers.shadowed })
}

/// Also tells whether the configuration goes on without a file whose path only the engine can compute.
fn select(
    source: &Source,
    directory: &str,
    modules: &Modules,
    watched: Vec<tree::Resolved>,
    outputs: &[String],
    warnings: &mut Warnings,
) -> Result<(Selection, bool), Fault> {
    // An archive is packed whole, and has nothing above it.
    if !source.is_directory {
        return Ok((selection::select(source, &[], &[], &[])?, false));
    }
    let (mut reads, has_computed_test) =
        if source.has_surroundings() { reads::find(source, directory, modules, warnings) } else { (Vec::new(), false) };
    reads.extend(watched);
    let local = Vec::from_iter(modules.local());
    Ok((selection::select(source, &local, &reads, outputs)?, has_computed_test))
}
