//! One Rego file: what it defines, calls and reads.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Range;

use regorus::unstable::{self as ast, Expr, Literal, Query, Rule, RuleHead};
use regorus::{Engine, PolicyLengthConfig};

use crate::{PolicyError, Result};

/// The names of a package, a rule or a document, such as `data`, `main` and `deny`.
pub type Path = Vec<String>;

/// Gives the pairs of `walk` as an array. regorus iterates over them only in `walk(x, pair)`, so `pair := walk(x)` is
/// rewritten to call this.
pub const WALK: &str = "furrow_walk";

#[derive(Default)]
pub struct Module<'a> {
    pub file: &'a str,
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
    imports: BTreeMap<String, Path>,
    /// What to put in place of parts of the text.
    edits: Vec<(Range<usize>, &'static str)>,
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

/// The part of a reference that is spelt out, and whether that is all of it.
fn spelt(reference: &Expr) -> (Path, bool) {
    let (inner, next) = match reference {
        Expr::Var { span, .. } => return (vec![span.text().to_owned()], true),
        Expr::RefDot { refr, field, .. } => (refr, Some(field.0.text().to_owned())),
        Expr::RefBrack { refr, index, .. } => match index.as_ref() {
            Expr::String { value, .. } | Expr::RawString { value, .. } => {
                (refr, value.as_string().ok().map(ToString::to_string))
            }
            _ => (refr, None),
        },
        _ => return (Path::new(), false),
    };
    match (spelt(inner), next) {
        ((path, true), Some(next)) => ([path, vec![next]].concat(), true),
        ((path, _), _) => (path, false),
    }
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
        engine.get_modules().iter().for_each(|tree| module.survey(tree));
        module.edits.sort_by_key(|(part, _)| (part.start, part.end));
        while let Some((part, text)) = module.edits.pop() {
            module.text.replace_range(part, text);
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
            Rule::Default { value, .. } => return self.expression(value),
        };
        let (name, value) = match head {
            RuleHead::Compr { refr, assign, .. } | RuleHead::Func { refr, assign, .. } => {
                (refr, assign.as_ref().map(|it| &it.value))
            }
            RuleHead::Set { refr, key, .. } => (refr, key.as_ref()),
        };
        let later_values = bodies.iter().filter_map(|body| body.assign.as_ref()).map(|it| &it.value);
        self.expressions([name].into_iter().chain(value).chain(later_values));
        bodies.iter().for_each(|body| self.query(&body.query));
    }

    fn query(&mut self, query: &Query) {
        for statement in &query.stmts {
            let reads = self.reads.len();
            self.expressions(statement.with_mods.iter().map(|with| &with.r#as));
            if let Some(first) = statement.with_mods.first().filter(|_| self.reads.len() > reads) {
                self.isolate(first);
            }
            match &statement.literal {
                Literal::SomeVars { .. } => {}
                Literal::SomeIn { key, value, collection, .. } => {
                    self.expressions(key.iter().chain([value, collection]))
                }
                Literal::Expr { expr, .. } | Literal::NotExpr { expr, .. } => self.expression(expr),
                Literal::Every { domain, query, .. } => {
                    self.expression(domain);
                    self.query(query);
                }
            }
        }
    }

    /// In regorus a rule that the value of a `with` reads is undefined for the rest of the statement, unless a `with` of
    /// its own hides that it was read. A mere name may be a function's, and so is no value.
    fn isolate(&mut self, with: &ast::WithModifier) {
        if spelt(&with.refr).0.first().is_some_and(|root| root == "input") || !spelt(&with.r#as).1 {
            let (start, end) = (with.r#as.span().start as usize, with.r#as.span().end as usize);
            let (before, after) = ("[furrow_value | furrow_value := ", " with data.furrow_with as true][0]");
            self.edits.extend([(start..start, before), (end..end, after)]);
        }
    }

    fn expressions<'e>(&mut self, all: impl IntoIterator<Item = &'e ast::Ref<Expr>>) {
        all.into_iter().for_each(|expression| self.expression(expression));
    }

    fn expression(&mut self, expression: &Expr) {
        let ((path, is_whole), line) = (spelt(expression), expression.span().line);
        match expression {
            _ if is_whole => self.reads.push(Use { path: self.imported(path), line, arguments: 0 }),
            Expr::Call { fcn, params, .. } => {
                if fcn.span().text() == "walk" && params.len() == 1 {
                    let (name, end) = (fcn.span(), expression.span().end as usize);
                    self.edits.extend([(name.start as usize..name.end as usize, WALK), (end..end, "[_]")]);
                }
                let pattern = match fcn.span().text() {
                    "re_match"
                    | "regex.match"
                    | "regex.split"
                    | "regex.find_n"
                    | "regex.find_all_string_submatch_n" => params.first(),
                    "regex.replace" => params.get(1),
                    _ => None,
                };
                if let Some(Expr::String { value, .. } | Expr::RawString { value, .. }) = pattern.map(AsRef::as_ref) {
                    self.patterns.extend(value.as_string().map(|pattern| (pattern.to_string(), line)));
                }
                self.calls.push(Use { path: self.imported(spelt(fcn).0), line, arguments: params.len() });
                self.expressions(params);
            }
            Expr::Array { items, .. } | Expr::Set { items, .. } => self.expressions(items),
            Expr::Object { fields, .. } => self.expressions(fields.iter().flat_map(|(_, key, value)| [key, value])),
            Expr::ArrayCompr { term, query, .. } | Expr::SetCompr { term, query, .. } => {
                self.expression(term);
                self.query(query);
            }
            Expr::ObjectCompr { key, value, query, .. } => {
                self.expressions([key, value]);
                self.query(query);
            }
            Expr::UnaryExpr { expr: inner, .. } | Expr::RefDot { refr: inner, .. } => self.expression(inner),
            Expr::RefBrack { refr: lhs, index: rhs, .. }
            | Expr::BinExpr { lhs, rhs, .. }
            | Expr::BoolExpr { lhs, rhs, .. }
            | Expr::ArithExpr { lhs, rhs, .. }
            | Expr::AssignExpr { lhs, rhs, .. } => self.expressions([lhs, rhs]),
            Expr::Membership { key, value, collection, .. } => self.expressions(key.iter().chain([value, collection])),
            _ => {}
        }
    }

    fn imported(&self, path: Path) -> Path {
        match path.first().and_then(|name| self.imports.get(name)) {
            Some(import) => [import, &path[1..]].concat(),
            None => path,
        }
    }
}
