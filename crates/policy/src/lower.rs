//! Rewrites Rego into forms that regorus evaluates as OPA does. Each difference would let some plan pass, or block it,
//! for no reason that the policy's author could see.
//!
//! It edits the text in place, so that an error keeps its line.

use std::collections::BTreeMap;
use std::ops::Range;

use regorus::unstable::{
    self as ast, ArithOp, AssignOp, BoolOp, Expr, Lexer, Literal, LiteralStmt, Query, Rule, RuleHead, Span, TokenKind,
};

use crate::syntax::{Part, is_scalar, parts, parts_of_statement, spelt};

/// Gives the pairs of `walk` as an array.
pub const WALK: &str = "furrow_walk";
/// Each is undefined for a value of another kind, where regorus would stop with an error.
pub const COLLECTION: &str = "furrow_collection";
pub const OPERAND: &str = "furrow_operand";
pub const WHOLE: &str = "furrow_whole";
/// Respells one of Go's regular expressions.
pub const PATTERN: &str = "furrow_pattern";

struct Lowering<'a> {
    text: &'a str,
    /// What stands in place of parts of the text. No two overlap.
    edits: BTreeMap<(usize, usize), String>,
    variables: usize,
    /// What lies between the quotes of each string, in order.
    strings: Vec<Span>,
}

pub fn lower(text: &str, tree: &ast::Module, is_v0: bool) -> String {
    let mut lexer = Lexer::new(&tree.package.span.source);
    let tokens = std::iter::from_fn(|| lexer.next_token().ok()).take_while(|token| token.0 != TokenKind::Eof);
    let strings =
        tokens.filter(|token| matches!(token.0, TokenKind::String | TokenKind::RawString)).map(|token| token.1);
    let mut lowering = Lowering { text, edits: BTreeMap::new(), variables: 0, strings: strings.collect() };
    tree.policy.iter().for_each(|rule| lowering.rule(rule, is_v0));
    lowering.take(0..text.len())
}

/// Which argument of a builtin is a regular expression.
pub fn pattern_position(builtin: &str) -> Option<usize> {
    match builtin {
        "re_match" | "regex.match" | "regex.split" | "regex.find_n" | "regex.find_all_string_submatch_n" => Some(0),
        "regex.replace" => Some(1),
        _ => None,
    }
}

fn is_name(expression: &Expr) -> bool {
    matches!(expression, Expr::Var { .. })
}

impl Lowering<'_> {
    /// A span that begins or ends with a string lacks that quote.
    fn range(&self, span: &Span) -> Range<usize> {
        let opens = self.strings.binary_search_by_key(&span.start, |string| string.start).is_ok();
        let closes = self.strings.binary_search_by_key(&span.end, |string| string.end).is_ok();
        span.start as usize - usize::from(opens)..span.end as usize + usize::from(closes)
    }

    /// That part as it now reads. The caller puts something in its place.
    fn take(&mut self, part: Range<usize>) -> String {
        let (mut text, mut next) = (String::new(), part.start);
        for ((start, end), edit) in self.edits.extract_if((part.start, 0)..(part.end, 0), |_, _| true) {
            text.extend([&self.text[next..start], &edit]);
            next = end;
        }
        text + &self.text[next..part.end]
    }

    fn edit(&mut self, part: Range<usize>, change: impl FnOnce(String) -> String) {
        let text = change(self.take(part.clone()));
        self.edits.insert((part.start, part.end), text);
    }

    fn wrap(&mut self, expression: &Expr, function: &str) {
        self.edit(self.range(expression.span()), |text| format!("{function}({text})"));
    }

    /// Puts a new variable in the expression's place, and returns the statement that relates the two.
    fn extract(&mut self, expression: &Expr, operator: &str) -> String {
        self.variables += 1;
        let (name, mut statement) = (format!("furrow_{}", self.variables), String::new());
        self.edit(self.range(expression.span()), |text| {
            statement = format!("{name} {operator} {text}");
            name
        });
        statement
    }

    /// What a head computes moves into the body. Left undefined in the head for one solution, it would discard the
    /// others and skip any `else`.
    fn rule(&mut self, rule: &Rule, is_v0: bool) {
        let Rule::Spec { span, head, bodies } = rule else { return };
        let (mut computed, mut guards) = (Vec::<&Expr>::new(), Vec::new());
        match head {
            RuleHead::Set { key, .. } => computed.extend(key.as_deref()),
            RuleHead::Compr { refr, assign, .. } => {
                let mut name = refr.as_ref();
                while let Expr::RefBrack { refr, .. } | Expr::RefDot { refr, .. } = name {
                    computed.extend(if let Expr::RefBrack { index, .. } = name { Some(index.as_ref()) } else { None });
                    name = refr;
                }
                computed.extend(assign.as_ref().map(|it| it.value.as_ref()));
            }
            RuleHead::Func { args, assign, .. } => {
                computed.extend(assign.as_ref().map(|it| it.value.as_ref()));
                // `f(x, x)` would take any two values.
                for (position, argument) in args.iter().enumerate() {
                    let name = argument.span().text();
                    if is_name(argument) && name != "_" && args[..position].iter().any(|it| it.span().text() == name) {
                        guards.push(self.extract(argument, "=="));
                    }
                }
            }
        }
        computed.iter().for_each(|expression| self.expression(expression));
        if bodies.is_empty() && guards.is_empty() && !matches!(head, RuleHead::Set { .. }) {
            return;
        }
        let has_else = bodies.iter().any(|body| body.is_else);
        let may_fail = |expression: &&Expr| !is_scalar(expression) && (has_else || !is_name(expression));
        let moved = Vec::from_iter(computed.into_iter().filter(may_fail).map(|it| self.extract(it, ":=")));
        let opening = if is_v0 { "" } else { "if " };
        let Some(first) = bodies.first() else {
            let body = [guards, moved].concat().join("; ");
            return self.edit(self.range(span), |head| {
                if body.is_empty() { head } else { format!("{head} {opening}{{ {body} }}") }
            });
        };
        let mut head = String::new();
        self.edit(self.range(span).start..self.range(&first.span).start, |text| {
            head.clone_from(&text);
            text
        });
        for (position, body) in bodies.iter().enumerate() {
            let value = body.assign.as_ref().map(|it| it.value.as_ref());
            value.inspect(|value| self.expression(value));
            let Some(statement) = body.query.stmts.first() else { continue };
            self.query(&body.query);
            let own = Vec::from_iter(value.filter(may_fail).map(|value| self.extract(value, ":=")));
            let added = guards.iter().chain(if body.is_else { &own } else { &moved });
            let all =
                self.range(&statement.span).start..self.range(&body.query.stmts.last().unwrap_or(statement).span).end;
            self.edit(all, |text| {
                let text = added.fold(text, |text, statement| format!("{text}; {statement}"));
                if statement.span.start == body.query.span.start { format!("{{ {text} }}") } else { text }
            });
            // A further body of v0 is a rule of its own, which regorus would give no value.
            if position > 0 && !body.is_else {
                self.edit(self.range(&body.span), |text| format!(" {head} {opening}{text}"));
            }
        }
    }

    fn query(&mut self, query: &Query) {
        query.stmts.iter().for_each(|statement| self.statement(statement));
    }

    fn visit(&mut self, all: Vec<Part>) {
        for part in all {
            match part {
                Part::Expression(expression) => self.expression(expression),
                Part::Query(query) => self.query(query),
            }
        }
    }

    fn statement(&mut self, statement: &LiteralStmt) {
        self.visit(parts_of_statement(statement));
        // A rule that the value of a `with` reads would be undefined for the rest of the statement, unless a `with` of
        // its own hides that it was read. A mere name may be a function's, and so is no value.
        if let Some(with) = statement.with_mods.first().filter(|with| !is_scalar(&with.r#as))
            && (spelt(&with.refr).0.first().is_some_and(|root| root == "input") || !spelt(&with.r#as).1)
        {
            let isolated = |value| format!("[furrow_value | furrow_value := {value} with data.furrow_with as true][0]");
            self.edit(self.range(with.r#as.span()), isolated);
        }
        match &statement.literal {
            Literal::SomeIn { collection, .. } => self.wrap(collection, COLLECTION),
            // OPA evaluates the operands first. If one is undefined, so is the negation.
            Literal::NotExpr { expr, .. } => {
                let before = Vec::from_iter(operands(expr).into_iter().map(|operand| self.extract(operand, ":=")));
                let mut modifiers = String::new();
                if let Some(with) = statement.with_mods.first() {
                    self.edit(self.range(&with.span).start..self.range(&statement.span).end, |text| {
                        modifiers.clone_from(&text);
                        text
                    });
                }
                let before = String::from_iter(before.iter().map(|assignment| format!("{assignment} {modifiers}; ")));
                self.edit(self.range(&statement.span), |text| before + &text);
            }
            _ => {}
        }
    }

    fn expression(&mut self, expression: &Expr) {
        self.visit(parts(expression));
        match expression {
            Expr::ArithExpr { op: ArithOp::Mod, lhs, rhs, .. } => {
                [lhs, rhs].into_iter().for_each(|it| self.wrap(it, WHOLE))
            }
            Expr::ArithExpr { lhs, rhs, .. } => {
                let unknown = [lhs, rhs].into_iter().filter(|it| !matches!(it.as_ref(), Expr::Number { .. }));
                unknown.for_each(|operand| self.wrap(operand, OPERAND));
            }
            Expr::Call { fcn, params, span, .. } => match fcn.span().text() {
                // regorus iterates only in the form `walk(x, pair)`.
                "walk" if params.len() == 1 => {
                    self.edit(self.range(fcn.span()), |_| WALK.to_owned());
                    self.edit(self.range(span), |call| call + "[_]");
                }
                name @ ("semver.compare" | "semver.is_valid") => {
                    for version in params.iter().take(if name == "semver.compare" { 2 } else { 1 }) {
                        self.edit(self.range(version.span()), |text| format!("trim_prefix({text}, \"v\")"));
                    }
                }
                // furrow has its own.
                "re_match" | "regex.match" => {}
                name => {
                    pattern_position(name)
                        .and_then(|position| params.get(position))
                        .inspect(|it| self.wrap(it, PATTERN));
                }
            },
            _ => {}
        }
    }
}

fn expressions(all: Vec<Part<'_>>) -> impl Iterator<Item = &Expr> {
    all.into_iter().filter_map(|part| if let Part::Expression(expression) = part { Some(expression) } else { None })
}

/// What OPA evaluates before a negated expression: every argument of a call or an operator, but of an equality only
/// what lies inside its sides.
fn operands(negated: &Expr) -> Vec<&Expr> {
    match negated {
        Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } | Expr::AssignExpr { op: AssignOp::Eq, lhs, rhs, .. } => {
            [inner_operands(lhs), inner_operands(rhs)].concat()
        }
        _ if is_call(negated) => {
            expressions(parts(negated)).filter(|it| !is_scalar(it) && it.span().text() != "_").collect()
        }
        _ => inner_operands(negated),
    }
}

fn inner_operands(term: &Expr) -> Vec<&Expr> {
    let is_computed = |expression: &&Expr| !is_scalar(expression) && !is_name(expression);
    match term {
        _ if is_call(term) => vec![term],
        Expr::RefDot { refr, .. } => inner_operands(refr),
        Expr::RefBrack { refr, index, .. } => {
            let pattern = matches!(index.as_ref(), Expr::Array { .. } | Expr::Object { .. });
            let own =
                if pattern { inner_operands(index) } else { Vec::from_iter(Some(index.as_ref()).filter(is_computed)) };
            [inner_operands(refr), own].concat()
        }
        Expr::Array { .. } | Expr::Set { .. } | Expr::Object { .. } => {
            expressions(parts(term)).filter(is_computed).collect()
        }
        _ => Vec::new(),
    }
}

fn is_call(expression: &Expr) -> bool {
    use Expr::{ArithExpr, BinExpr, BoolExpr, Call, Membership};
    matches!(expression, Call { .. } | BinExpr { .. } | BoolExpr { .. } | ArithExpr { .. } | Membership { .. })
}
