//! One Rego file: what it defines, calls and reads.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use regorus::unstable::{self as ast, Expr, Rule, RuleHead};
use regorus::{Engine, PolicyLengthConfig};

use crate::lower::{lower, pattern_position};
use crate::syntax::{Part, Path, parts, parts_of_statement, spelt};
use crate::{PolicyError, Result};

#[derive(Default)]
pub struct Module<'a> {
    pub file: &'a str,
    /// As regorus is to read it.
    text: String,
    is_v0: bool,
    /// Begins with `data`, as do the paths of its rules and functions.
    pub package: Path,
    pub rules: Vec<Path>,
    pub functions: Vec<Path>,
    /// Of those that begin with an import's name, the path is the imported one.
    pub calls: Vec<Use>,
    /// Each as far as the text spells it out.
    pub reads: Vec<Use>,
    /// The regular expressions that calls spell out, with their lines.
    pub patterns: Vec<(String, u32)>,
    /// Names that a head gives, and that nothing else in its rule mentions.
    pub results: Vec<(String, u32)>,
    imports: BTreeMap<String, Path>,
}

pub struct Use {
    pub path: Path,
    pub line: u32,
    pub arguments: usize,
}

/// As lenient as OPA with a long line, and with an argument that a builtin cannot use.
pub fn engine() -> Engine {
    let mut engine = Engine::new();
    engine.set_policy_length_config(PolicyLengthConfig { max_col: NonZeroU32::MAX, ..Default::default() });
    engine.set_strict_builtin_errors(false);
    // Or it would print them.
    engine.set_gather_prints(true);
    engine
}

/// The name of a rule that is no function.
pub fn rule_name(rule: &Rule) -> Option<String> {
    match rule {
        Rule::Spec { head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. }, .. } => {
            spelt(refr).0.into_iter().next()
        }
        Rule::Default { refr, args, .. } if args.is_empty() => spelt(refr).0.into_iter().next(),
        _ => None,
    }
}

fn line_of(error: &PolicyError) -> Option<u32> {
    error.0.split(':').find_map(|part| part.parse().ok())
}

impl<'a> Module<'a> {
    /// In Rego v1 or else v0. Of two errors it gives that of the version which read further.
    pub fn parse(file: &'a str, text: &'a str) -> Result<Self> {
        let mut module = Self { file, text: text.to_owned(), ..Self::default() };
        let mut engine = engine();
        if let Err(in_v1) = module.add_to(&mut engine) {
            module.is_v0 = true;
            module
                .add_to(&mut engine)
                .map_err(|in_v0| if line_of(&in_v0) > line_of(&in_v1) { in_v0 } else { in_v1 })?;
        }
        for tree in engine.get_modules() {
            module.survey(tree);
            module.text = lower(text, tree, module.is_v0);
        }
        Ok(module)
    }

    pub fn add_to(&self, engine: &mut Engine) -> Result<()> {
        engine.set_rego_v0(self.is_v0);
        engine.add_policy(self.file.to_owned(), self.text.clone()).map(drop).map_err(|error| {
            let error = PolicyError::from(error);
            if error.0.starts_with(self.file) { error } else { PolicyError::at(self.file, 1, error) }
        })
    }

    /// The last name of each rule.
    pub fn rule_names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(|rule| rule.last()).map(String::as_str)
    }

    fn survey(&mut self, tree: &ast::Module) {
        self.package = [vec!["data".to_owned()], spelt(&tree.package.refr).0].concat();
        for import in &tree.imports {
            let path = spelt(&import.refr).0;
            let name = import.r#as.as_ref().map(|name| name.text().to_owned()).or(path.last().cloned());
            if path.first().is_some_and(|root| root == "data" || root == "input") {
                self.imports.extend(name.map(|name| (name, path)));
            }
        }
        for rule in &tree.policy {
            let path = |names: Path| [self.package.clone(), names].concat();
            match (rule_name(rule), rule.as_ref()) {
                (Some(name), _) => self.rules.push(path(vec![name])),
                (None, Rule::Spec { head: RuleHead::Func { refr, .. }, .. } | Rule::Default { refr, .. }) => {
                    self.functions.push(path(spelt(refr).0));
                }
                _ => {}
            }
            self.rule(rule);
        }
    }

    fn rule(&mut self, rule: &Rule) {
        let (head, bodies) = match rule {
            Rule::Spec { head, bodies, .. } => (head, bodies),
            Rule::Default { value, .. } => return self.visit(Part::Expression(value)),
        };
        let (name, value) = match head {
            RuleHead::Compr { refr, assign, .. } | RuleHead::Func { refr, assign, .. } => {
                (refr, assign.as_ref().map(|it| &it.value))
            }
            RuleHead::Set { refr, key, .. } => (refr, key.as_ref()),
        };
        let first = self.reads.len();
        if let RuleHead::Func { args, .. } = head {
            args.iter().for_each(|argument| self.visit(Part::Expression(argument)));
        }
        let later_values = bodies.iter().filter_map(|body| body.assign.as_ref()).map(|it| &it.value);
        [name].into_iter().chain(value).chain(later_values).for_each(|it| self.visit(Part::Expression(it)));
        bodies.iter().for_each(|body| self.visit(Part::Query(&body.query)));
        if let Some(Expr::Var { span, .. }) = value.map(AsRef::as_ref)
            && self.reads[first..].iter().filter(|read| read.path[0] == span.text()).count() == 1
            && !["input", "data"].contains(&span.text())
        {
            self.results.push((span.text().to_owned(), span.line));
        }
    }

    fn visit(&mut self, part: Part) {
        let expression = match part {
            Part::Query(query) => return query.stmts.iter().flat_map(parts_of_statement).for_each(|it| self.visit(it)),
            Part::Expression(expression) => expression,
        };
        let ((path, is_whole), line) = (spelt(expression), expression.span().line);
        if is_whole {
            return self.reads.push(Use { path: self.imported(path), line, arguments: 0 });
        }
        if let Expr::Call { fcn, params, .. } = expression {
            self.calls.push(Use { path: self.imported(spelt(fcn).0), line, arguments: params.len() });
            let pattern = pattern_position(fcn.span().text()).and_then(|position| params.get(position));
            if let Some(Expr::String { value, .. } | Expr::RawString { value, .. }) = pattern.map(AsRef::as_ref) {
                self.patterns.extend(value.as_string().map(|pattern| (pattern.to_string(), line)));
            }
        }
        parts(expression).into_iter().for_each(|part| self.visit(part));
    }

    fn imported(&self, path: Path) -> Path {
        match path.first().and_then(|name| self.imports.get(name)) {
            Some(import) => [import, &path[1..]].concat(),
            None => path,
        }
    }
}
