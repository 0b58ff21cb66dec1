//! Evaluates as much of a unit's files as needs no program, and notes what they name.
//!
//! Paths here are absolute, as Terragrunt's are, and may hold [`ANY`].

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use furrow_shared::formats::hcl::is_identifier;
use furrow_shared::limits::DOCUMENT_BYTES;
use furrow_shared::model::DeclaredBackend;
use furrow_shared::specs::declarations::{self, Declaration, is_configuration_file};
use furrow_shared::specs::terragrunt::{Block, DEEPEST, Expression, UNIT_FILE};

use super::value::{ANY, Value, compute, concatenate, either, unknown};
use super::wildcards::{expand, node, reach};
use crate::paths;
use crate::source::Source;
use crate::tree::Node;

/// Bounds the work on files that refer to each other in circles, or double a value on each line.
const FUEL: usize = 1_000_000;
/// Any of these can make Terragrunt do what its calls of the engine do not show.
const UNSEEN: &str = "before_hook after_hook error_hook extra_arguments exclude engine errors iam_role skip_outputs \
    enabled mock_outputs_merge_with_state mock_outputs_merge_strategy_with_state";

#[derive(Default)]
pub(super) struct Trace {
    /// The unit's own file, and those that it includes or reads as configuration.
    pub configurations: BTreeSet<String>,
    /// What a function reads.
    pub files: BTreeSet<String>,
    /// Texts that go to the engine or to a command, in which there may be paths.
    pub passed: BTreeSet<String>,
    pub sources: Vec<String>,
    pub dependencies: BTreeSet<String>,
    pub backend: Option<DeclaredBackend>,
    pub generates_variables: bool,
    /// An include could not be followed.
    pub is_partial: bool,
    pub has_unseen_settings: bool,
    pub names_role: bool,
    /// Dependencies that may get mocks, in files that `terragrunt render` does not show.
    pub hidden_mocks: BTreeSet<String>,
}

/// One file, as it is being evaluated.
struct Scope {
    path: String,
    body: Rc<Block>,
    /// What `get_terragrunt_dir` gives.
    directory: String,
    /// By label, the paths of its includes. An included file has itself.
    includes: Vec<(String, String)>,
    exposed: BTreeMap<String, Value>,
    locals: HashMap<String, Value>,
}

struct Tracer<'a> {
    source: &'a Source,
    unit: String,
    trace: Trace,
    read: HashMap<String, Value>,
    /// What each `dependency` block names, by the directory of the configuration that has it, and its label.
    named: HashMap<(String, String), Vec<String>>,
    fuel: usize,
    depth: usize,
}

pub(super) fn trace(source: &Source, directory: &str) -> Trace {
    let unit = format!("/{directory}");
    let path = absolute(&unit, UNIT_FILE);
    let mut tracer = Tracer {
        source,
        unit,
        trace: Trace::default(),
        read: HashMap::new(),
        named: HashMap::new(),
        fuel: FUEL,
        depth: 0,
    };
    tracer.configuration(&path, None, true);
    tracer.trace.dependencies.extend(tracer.named.into_values().flatten().filter(|path| *path != tracer.unit));
    tracer.trace.is_partial |= tracer.fuel == 0;
    tracer.trace
}

pub(super) fn absolute(folder: &str, path: &str) -> String {
    match path.starts_with('/') || path.starts_with(ANY) {
        true => paths::clean(path),
        false => paths::clean(&format!("{folder}/{path}")),
    }
}

fn relative(folder: &str, path: &str) -> String {
    paths::relative(folder.trim_start_matches('/'), path.trim_start_matches('/'))
}

fn parent(path: &str) -> String {
    format!("/{}", paths::split(path.trim_start_matches('/')).0)
}

impl Tracer<'_> {
    fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        let path = reach(self.source, path).filter(|_| !path.contains(ANY))?;
        let Ok(Some(Node::File(file))) = self.source.tree.node(&path) else { return None };
        (file.size <= DOCUMENT_BYTES).then(|| self.source.read(&path, file).ok())?
    }

    fn is_file(&self, path: &str) -> bool {
        matches!(node(self.source, path), Some(Node::File(_)))
    }

    /// `child` is the directory of the file that includes it. Only the unit's own file and its includes `count`.
    fn configuration(&mut self, path: &str, child: Option<&str>, counts: bool) -> Value {
        self.trace.configurations.insert(path.into());
        let Some(bytes) = self.bytes(path) else {
            self.trace.is_partial |= counts;
            return unknown();
        };
        let body = Rc::new(Block::parse(&bytes));
        let mut scope = Scope {
            path: path.into(),
            body: body.clone(),
            directory: child.map_or_else(|| parent(path), str::to_owned),
            includes: Vec::from_iter(child.map(|_| (String::new(), path.into()))),
            exposed: BTreeMap::new(),
            locals: HashMap::new(),
        };
        for include in body.all("include").filter(|_| child.is_none()) {
            let mut values = Vec::new();
            for typed in self.attribute(&mut scope, include, "path").texts() {
                let path = absolute(&scope.directory, &typed);
                values.push(self.configuration(&path, Some(&scope.directory), counts));
                scope.includes.push((include.label.clone(), path));
            }
            self.trace.is_partial |= counts && values.is_empty();
            scope.exposed.insert(include.label.clone(), Value::Either(values));
        }
        let mut whole = BTreeMap::from([(ANY.to_owned(), unknown())]);
        let names = body.all("locals").flat_map(|block| &block.attributes).map(|(name, _)| name);
        let locals = names.map(|name| (name.clone(), self.local(&mut scope, name))).collect();
        whole.insert("locals".into(), Value::Map(locals));
        for (name, value) in self.settings(&mut scope, &body, counts) {
            whole.insert(name, value);
        }
        Value::Map(whole)
    }

    /// Evaluates all but the locals, and notes what each setting means.
    fn settings(&mut self, scope: &mut Scope, body: &Block, counts: bool) -> BTreeMap<String, Value> {
        let mut values = BTreeMap::new();
        for (name, expression) in &body.attributes {
            let value = self.evaluate(scope, expression);
            // Its `generate` means something else.
            if body.kind != "remote_state" {
                self.note(scope, [name, ""], &value, counts);
            }
            values.insert(name.clone(), value);
        }
        for block in body.blocks.iter().filter(|block| !matches!(&*block.kind, "locals" | "include")) {
            let value = Value::Map(self.settings(scope, block, counts));
            self.note(scope, [&block.kind, &block.label], &value, counts);
            let has = |name: &str| block.attribute(name).is_some();
            if !counts && has("mock_outputs") && UNSEEN.split_whitespace().any(has) {
                self.trace.hidden_mocks.insert(block.label.clone());
            }
            match values.entry(block.kind.clone()).or_insert_with(|| Value::Map(BTreeMap::new())) {
                Value::Map(labelled) if !block.label.is_empty() => {
                    let is_computed = block.kind == "dependency" || block.kind == "feature";
                    labelled.insert(block.label.clone(), if is_computed { unknown() } else { value });
                }
                whole => *whole = value,
            }
        }
        values
    }

    fn note(&mut self, scope: &Scope, [name, label]: [&str; 2], value: &Value, counts: bool) {
        let (trace, field) = (&mut self.trace, |name: &str| value.get(&Value::Text(name.into())));
        trace.has_unseen_settings |= counts && UNSEEN.split_whitespace().any(|unseen| unseen == name);
        let file = || relative(&self.unit, &scope.path);
        let units = |value: Value| value.leaves().into_iter().map(|path| absolute(&scope.directory, &path));
        match name {
            "dependency" => {
                // A block replaces an included one of its name.
                let owner = if counts { "" } else { &scope.directory };
                let named = self.named.entry((owner.into(), label.into())).or_default();
                if field("enabled").known().as_deref() == Some("false") {
                    named.clear();
                } else if !field("config_path").texts().is_empty() {
                    *named = units(field("config_path")).collect();
                }
            }
            "dependencies" if counts => trace.dependencies.extend(units(field("paths"))),
            "inputs" | "execute" | "arguments" | "env_vars" | "required_var_files" | "optional_var_files"
            | "contents" => trace.passed.extend(value.leaves()),
            "terraform" if counts && !field("source").texts().is_empty() => trace.sources = field("source").texts(),
            "iam_role" if counts => trace.names_role = value.texts().iter().all(|role| role.starts_with("arn:")),
            "remote_state" if counts => {
                let kind = field("backend").known().filter(|kind| kind.len() < 32 && is_identifier(kind));
                let kind = kind.unwrap_or_else(|| "remote_state".into());
                trace.backend = Some(DeclaredBackend { kind, file: file() });
            }
            "generate" if counts => {
                // As an attribute it is a map of what would be blocks.
                let inner = value.get(&unknown());
                let texts = [field("contents"), inner.get(&Value::Text("contents".into()))].map(|all| all.texts());
                let is_block = !field("contents").texts().is_empty();
                let name = field("path").known().filter(|name| is_block && !name.contains('/'));
                let name = name.unwrap_or_else(|| "generated.tf".into());
                for text in texts[usize::from(!is_block)].iter().filter(|_| is_configuration_file(&name)) {
                    trace.generates_variables |= text.contains("variable") || text == ANY;
                    for found in declarations::File::read(&name, text.replace(ANY, "x").as_bytes()).declarations {
                        if let Declaration::Backend(kind) = found {
                            trace.backend = Some(DeclaredBackend { kind, file: file() });
                        }
                    }
                }
            }
            _ => {}
        }
    }

    fn attribute(&mut self, scope: &mut Scope, block: &Block, name: &str) -> Value {
        block.attribute(name).map_or_else(unknown, |expression| self.evaluate(scope, expression))
    }

    fn local(&mut self, scope: &mut Scope, name: &str) -> Value {
        if let Some(value) = scope.locals.get(name) {
            return value.clone();
        }
        // What a local that refers to itself finds.
        scope.locals.insert(name.into(), unknown());
        let body = scope.body.clone();
        let block = body.all("locals").find(|block| block.attribute(name).is_some());
        let value = block.map_or_else(unknown, |block| self.attribute(scope, block, name));
        scope.locals.insert(name.into(), value.clone());
        value
    }

    fn evaluate(&mut self, scope: &mut Scope, expression: &Expression) -> Value {
        if self.fuel == 0 || self.depth > 2 * DEEPEST {
            return unknown();
        }
        self.depth += 1;
        let value = self.value_of(scope, expression);
        self.depth -= 1;
        let Some(weight) = value.weight(0) else { return unknown() };
        self.fuel = self.fuel.saturating_sub(weight + 1);
        value
    }

    fn each(&mut self, scope: &mut Scope, all: &[Expression]) -> Vec<Value> {
        all.iter().map(|each| self.evaluate(scope, each)).collect()
    }

    fn value_of(&mut self, scope: &mut Scope, expression: &Expression) -> Value {
        match expression {
            Expression::Text(text) => Value::Text(text.clone()),
            Expression::Template(parts) => concatenate(&self.each(scope, parts)),
            Expression::List(items) => Value::List(self.each(scope, items)),
            Expression::Object(entries) => Value::Map(BTreeMap::from_iter(entries.iter().map(|(key, value)| {
                (self.evaluate(scope, key).known().unwrap_or_else(|| ANY.into()), self.evaluate(scope, value))
            }))),
            Expression::Name(name) if name == "include" => {
                scope.exposed.get("").cloned().unwrap_or_else(|| Value::Map(scope.exposed.clone()))
            }
            Expression::Name(_) => unknown(),
            Expression::Get(pair) => match &**pair {
                [Expression::Name(root), Expression::Text(name)] if root == "local" => self.local(scope, name),
                [whole, key] => self.evaluate(scope, whole).get(&self.evaluate(scope, key)),
            },
            Expression::Call(name, operands) if let ("?", [condition, yes, no]) = (&**name, &operands[..]) => {
                match self.evaluate(scope, condition).known().as_deref() {
                    Some("true") => self.evaluate(scope, yes),
                    Some("false") => self.evaluate(scope, no),
                    _ => Value::Either(self.each(scope, &operands[1..])),
                }
            }
            Expression::Call(name, arguments) => {
                let arguments = self.each(scope, arguments);
                self.call(scope, name, &arguments).unwrap_or_else(|| {
                    // A function that is not followed may pass a path on.
                    self.trace.passed.extend(arguments.iter().flat_map(Value::leaves));
                    unknown()
                })
            }
            Expression::Other(parts) => {
                let parts = self.each(scope, parts);
                self.trace.passed.extend(parts.iter().flat_map(Value::leaves));
                unknown()
            }
        }
    }

    fn call(&mut self, scope: &Scope, function: &str, arguments: &[Value]) -> Option<Value> {
        let (here, root) = (&scope.directory, format!("/{}", self.source.boundary));
        let first = arguments.first().map(Value::texts).unwrap_or_default();
        let included = || {
            let is_meant = |label: &String| scope.includes.len() == 1 || first.is_empty() || first.contains(label);
            let found = scope.includes.iter().find(|(label, _)| is_meant(label));
            found.map_or_else(|| here.clone(), |(_, path)| parent(path))
        };
        // Terragrunt starts some from the file that names them, and some from the unit.
        let named = || {
            let both = |path: &String| [absolute(&parent(&scope.path), path), absolute(here, path)];
            Vec::from_iter(first.iter().flat_map(both))
        };
        Some(Value::Text(match function {
            "get_terragrunt_dir" => here.clone(),
            "get_original_terragrunt_dir" => self.unit.clone(),
            "get_parent_terragrunt_dir" => included(),
            "path_relative_to_include" => relative(&included(), here),
            "path_relative_from_include" => relative(here, &included()),
            "get_repo_root" => root,
            "get_path_to_repo_root" => relative(here, &root),
            "get_path_from_repo_root" => relative(&root, here),
            "abspath" => return Some(either(first.iter().map(|path| absolute(here, path)))),
            "find_in_parent_folders" => return Some(self.find_above(here, arguments)),
            "read_terragrunt_config" => {
                let mut values = Vec::from_iter(first.iter().filter_map(|path| self.read(&absolute(here, path))));
                if values.is_empty() {
                    values.extend(arguments.get(1).cloned());
                }
                return Some(Value::Either(values));
            }
            "file" | "templatefile" => {
                self.trace.files.extend(named());
                let bytes = named().iter().find_map(|path| self.bytes(path)).filter(|_| first.len() == 1)?;
                let text = String::from_utf8(bytes).ok()?;
                if function == "file" { text } else { text.replace("${", &format!("{ANY}${{")) }
            }
            "fileset" => {
                let patterns = arguments.get(1)?.texts();
                let within = |folder: String| patterns.iter().map(move |pattern| absolute(&folder, pattern));
                self.trace.files.extend(named().into_iter().flat_map(within));
                ANY.into()
            }
            "read_tfvars_file" | "sops_decrypt_file" | "mark_as_read" => {
                self.trace.files.extend(named());
                return arguments.first().filter(|_| function == "mark_as_read").cloned();
            }
            _ if function.starts_with("file") => {
                self.trace.files.extend(named());
                ANY.into()
            }
            "yamldecode" | "jsondecode" => return Some(literal(&Expression::decode(&arguments.first()?.known()?)?)),
            _ => return compute(function, arguments),
        }))
    }

    /// `None` if there surely is no such file.
    fn read(&mut self, path: &str) -> Option<Value> {
        let path =
            [path.into(), absolute(path, UNIT_FILE)].into_iter().find(|it| it.contains(ANY) || self.is_file(it))?;
        if !self.read.contains_key(&path) {
            self.read.insert(path.clone(), unknown());
            let value = match path.contains(ANY) {
                true => self.read_matches(&path),
                false => self.configuration(&path, None, false),
            };
            self.read.insert(path.clone(), value);
        }
        self.read.get(&path).cloned()
    }

    fn read_matches(&mut self, pattern: &str) -> Value {
        let mut files = expand(self.source, pattern);
        files.retain(|path| self.is_file(path));
        Value::Either(files.iter().filter_map(|path| self.read(path)).chain([unknown()]).collect())
    }

    fn find_above(&mut self, here: &str, arguments: &[Value]) -> Value {
        let names = arguments.first().map_or_else(|| vec![UNIT_FILE.into()], Value::texts);
        let mut found = Vec::new();
        for name in &names {
            let above = paths::ancestors(here.trim_start_matches('/')).skip(1).chain([""]);
            let mut candidates = above.map(|folder| absolute(&format!("/{folder}"), &format!("./{name}")));
            found.extend(candidates.find(|path| !expand(self.source, path).is_empty()));
        }
        // Terragrunt must find it on the runner too, even if only its folder is used.
        self.trace.files.extend(found.iter().cloned());
        if found.is_empty() { Value::Either(Vec::from_iter(arguments.get(1).cloned())) } else { either(found) }
    }
}

fn literal(expression: &Expression) -> Value {
    match expression {
        Expression::Text(text) => Value::Text(text.clone()),
        Expression::List(items) => Value::List(items.iter().map(literal).collect()),
        Expression::Object(entries) => Value::Map(BTreeMap::from_iter(
            entries.iter().filter_map(|(key, value)| Some((literal(key).known()?, literal(value)))),
        )),
        _ => unknown(),
    }
}
