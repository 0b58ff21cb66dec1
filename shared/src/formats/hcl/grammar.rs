//! Checks tokens against the grammar, and finds the variables and functions that they use.
//!
//! Each group is checked on its own, with the groups inside it put on a list for later, so nothing recurses.

use std::collections::HashMap;
use std::ops::Range;

use super::outline::{self, Item};
use super::tree::{Node, NodeKind, Nodes, SyntaxError};

const OPERATORS: [&str; 13] = ["+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "&&", "||"];

#[derive(Default)]
pub(crate) struct Analysis<'a> {
    /// The first in the text. The lexer's own is in the tree.
    pub error: Option<SyntaxError>,
    /// In the order of the text, less those that a `for` defines.
    pub variables: Vec<Reference<'a>>,
    /// The last name of each function, with its parentheses.
    pub calls: Vec<(Node<'a>, Node<'a>)>,
}

pub(crate) struct Reference<'a> {
    pub name: Node<'a>,
    /// What follows the name, to the end of its group or line.
    pub rest: Nodes<'a>,
    /// It starts an object's key that is only dotted names, which the engine does not evaluate.
    pub is_key: bool,
}

impl Analysis<'_> {
    /// Whether it is sound, and can be evaluated with no variables and no functions.
    pub(crate) fn is_constant(&self) -> bool {
        self.error.is_none() && self.variables.is_empty() && self.calls.is_empty()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Body,
    Expression,
    Template,
    Tuple,
    Object,
    Arguments,
}

pub(crate) fn analyse(nodes: Nodes<'_>, role: Role) -> Analysis<'_> {
    let span = nodes.span();
    let pending = vec![(nodes, role, span.clone())];
    let mut checker = Checker { found: Analysis::default(), pending, scopes: Vec::new(), span };
    while let Some((mut nodes, role, span)) = checker.pending.pop() {
        checker.span = span;
        if let Err(error) = checker.check(&mut nodes, role) {
            checker.found.error = checker.found.error.into_iter().chain([error]).min();
        }
    }
    checker.finish()
}

type Checked<T = ()> = Result<T, SyntaxError>;

struct Checker<'a> {
    found: Analysis<'a>,
    pending: Vec<(Nodes<'a>, Role, Range<usize>)>,
    /// Each name that a `for` defines, and where it holds.
    scopes: Vec<(&'a str, Range<usize>)>,
    /// Of the group in hand.
    span: Range<usize>,
}

impl<'a> Checker<'a> {
    fn enter(&mut self, group: Node<'a>, role: Role) {
        self.pending.push((group.children(), role, group.span()));
    }

    fn error(&self, nodes: &Nodes, cause: &'static str) -> SyntaxError {
        SyntaxError { offset: nodes.peek().map_or(self.span.end.saturating_sub(1), |node| node.span().start), cause }
    }

    fn expect(&self, nodes: &mut Nodes, word: &str, cause: &'static str) -> Checked {
        if nodes.eat(word) { Ok(()) } else { Err(self.error(nodes, cause)) }
    }

    fn end(&self, nodes: &Nodes) -> Checked {
        nodes.peek().map_or(Ok(()), |_| Err(self.error(nodes, "more follows a complete value; put text in quotes")))
    }

    fn check(&mut self, nodes: &mut Nodes<'a>, role: Role) -> Checked {
        match role {
            Role::Body => return self.body(nodes),
            Role::Expression => self.expression(nodes)?,
            Role::Template => self.template(nodes)?,
            Role::Tuple | Role::Object if nodes.clone().without_newlines().eat("for") => {
                *nodes = nodes.clone().without_newlines();
                self.each(nodes, matches!(role, Role::Object))?;
            }
            Role::Tuple | Role::Arguments => self.list(nodes, matches!(role, Role::Arguments))?,
            Role::Object => self.object(nodes)?,
        }
        self.end(nodes)
    }

    fn body(&mut self, nodes: &Nodes<'a>) -> Checked {
        let mut result = Ok(());
        for item in outline::items(nodes.clone()) {
            match item {
                Item::Attribute { name, value } => {
                    let span = name.span().start..value.span().end.max(name.span().end);
                    self.pending.push((value, Role::Expression, span));
                }
                Item::Block(block) => self.pending.push((block.body, Role::Body, block.kind.span())),
                Item::Broken(first) => result = result.and(Err(self.error(&first.alone(), "expected `name = value`"))),
            }
        }
        result
    }

    /// Precedence changes no expression's soundness, so this is operands with operators between them.
    fn expression(&mut self, nodes: &mut Nodes<'a>) -> Checked {
        let mut choices = 0_usize;
        loop {
            while nodes.eat("-") || nodes.eat("!") {}
            self.operand(nodes)?;
            self.steps(nodes)?;
            if nodes.eat("?") {
                choices += 1;
            } else if choices > 0 && nodes.eat(":") {
                choices -= 1;
            } else if nodes.next_if(|node| OPERATORS.iter().any(|operator| node.is(operator))).is_none() {
                return if choices == 0 { Ok(()) } else { Err(self.error(nodes, "a `?` needs its `:`")) };
            }
        }
    }

    fn operand(&mut self, nodes: &mut Nodes<'a>) -> Checked {
        let missing = self.error(nodes, "expected a value; put text in straight double quotes");
        let node = nodes.next().ok_or(missing)?;
        match node.kind() {
            NodeKind::Number if node.text().parse::<f64>().is_ok() => {}
            NodeKind::Number => {
                return Err(SyntaxError { cause: "a number is malformed; put text in quotes", ..missing });
            }
            NodeKind::Name => return self.name(node, nodes),
            NodeKind::Quoted | NodeKind::Heredoc => self.enter(node, Role::Template),
            NodeKind::Parentheses => self.enter(node, Role::Expression),
            NodeKind::Brackets => self.enter(node, Role::Tuple),
            NodeKind::Braces => self.enter(node, Role::Object),
            _ if node.is("<") => {
                let cause = "a heredoc starts with `<<NAME` and nothing after it, not even a space";
                return Err(SyntaxError { cause, ..missing });
            }
            _ => return Err(missing),
        }
        Ok(())
    }

    fn name(&mut self, mut name: Node<'a>, nodes: &mut Nodes<'a>) -> Checked {
        let mut is_function = false;
        while nodes.eat("::") {
            name = nodes.next_of(NodeKind::Name).ok_or_else(|| self.error(nodes, "a name must follow `::`"))?;
            is_function = true;
        }
        if let Some(arguments) = nodes.next_of(NodeKind::Parentheses) {
            self.found.calls.push((name, arguments));
            self.enter(arguments, Role::Arguments);
        } else if is_function {
            return Err(self.error(nodes, "a name with `::` must be called"));
        } else if !matches!(name.text(), "true" | "false" | "null") {
            self.found.variables.push(Reference { name, rest: nodes.clone(), is_key: false });
        }
        Ok(())
    }

    /// Attributes, indexes and splats.
    fn steps(&mut self, nodes: &mut Nodes<'a>) -> Checked {
        loop {
            if nodes.eat(".") {
                let step =
                    nodes.next_if(|node| matches!(node.kind(), NodeKind::Name | NodeKind::Number) || node.is("*"));
                step.ok_or_else(|| self.error(nodes, "a name must follow `.`; put text in quotes"))?;
            } else if let Some(index) = nodes.next_of(NodeKind::Brackets) {
                if !index.children().only().is_some_and(|node| node.is("*")) {
                    self.enter(index, Role::Expression);
                }
            } else {
                return Ok(());
            }
        }
    }

    fn list(&mut self, nodes: &mut Nodes<'a>, may_expand: bool) -> Checked {
        while nodes.peek().is_some() {
            self.expression(nodes)?;
            if (may_expand && nodes.eat("...")) || nodes.peek().is_none() {
                break;
            }
            self.expect(nodes, ",", "expected a comma between items")?;
        }
        Ok(())
    }

    fn object(&mut self, nodes: &mut Nodes<'a>) -> Checked {
        loop {
            while nodes.next_of(NodeKind::Newline).is_some() {}
            if nodes.peek().is_none() {
                return Ok(());
            }
            self.key(nodes)?;
            if !nodes.eat(":") {
                self.expect(nodes, "=", "expected `=` after a key")?;
            }
            self.expression(nodes)?;
            if nodes.peek().is_some_and(|node| node.kind() != NodeKind::Newline) {
                self.expect(nodes, ",", "expected a comma or a new line between items")?;
            }
        }
    }

    fn key(&mut self, nodes: &mut Nodes<'a>) -> Checked {
        let mut ahead = nodes.clone();
        if let Some(name) = ahead.next_of(NodeKind::Name) {
            let (rest, mut is_dotted) = (ahead.clone(), false);
            while ahead.clone().nth(1).is_some_and(|node| node.kind() == NodeKind::Name) && ahead.eat(".") {
                ahead.next();
                is_dotted = true;
            }
            if ahead.peek().is_some_and(|node| node.is("=") || node.is(":")) {
                self.found.variables.extend(is_dotted.then_some(Reference { name, rest, is_key: true }));
                *nodes = ahead;
                return Ok(());
            }
        }
        self.expression(nodes)
    }

    /// `for NAME[, NAME] in COLLECTION`. Returns the names.
    fn introduction(&mut self, nodes: &mut Nodes<'a>) -> Checked<Vec<&'a str>> {
        const CAUSE: &str = "expected `for NAME in`; put a key named `for` in quotes";
        self.expect(nodes, "for", CAUSE)?;
        let mut names = Vec::new();
        while names.is_empty() || (names.len() == 1 && nodes.eat(",")) {
            names.push(nodes.next_of(NodeKind::Name).ok_or_else(|| self.error(nodes, CAUSE))?.text());
        }
        self.expect(nodes, "in", CAUSE)?;
        self.expression(nodes).map(|()| names)
    }

    fn each(&mut self, nodes: &mut Nodes<'a>, has_keys: bool) -> Checked {
        let names = self.introduction(nodes)?;
        let scope = nodes.span();
        self.scopes.extend(names.into_iter().map(|name| (name, scope.clone())));
        self.expect(nodes, ":", "expected `:` after the collection of a `for`")?;
        self.expression(nodes)?;
        if has_keys {
            self.expect(nodes, "=>", "expected `=>` after the key of a `for`")?;
            self.expression(nodes)?;
            nodes.eat("...");
        }
        if nodes.eat("if") { self.expression(nodes) } else { Ok(()) }
    }

    fn template(&mut self, nodes: &mut Nodes<'a>) -> Checked {
        // Each directive that awaits its end, with its keyword and the names that it defines.
        let mut open: Vec<(Node, &str, Vec<&str>)> = Vec::new();
        let unmatched = |node: Node| SyntaxError {
            offset: node.span().start,
            cause: "a `%{` has no matching `if`, `for`, `endif` or `endfor`; for text, write `%%{`",
        };
        for node in nodes.filter(|node| node.kind() != NodeKind::Text) {
            if node.kind() == NodeKind::Interpolation {
                self.enter(node, Role::Expression);
                continue;
            }
            let mut words = node.children();
            self.span = node.span();
            if words.peek().is_some_and(|word| word.is("for")) {
                open.push((node, "for", self.introduction(&mut words)?));
            } else if words.eat("if") {
                self.expression(&mut words)?;
                open.push((node, "if", Vec::new()));
            } else {
                match (open.pop(), words.next().map_or("", Node::text)) {
                    (Some((_, "if", _)), "else") => open.push((node, "else", Vec::new())),
                    (Some((_, "if" | "else", _)), "endif") => {}
                    (Some((start, "for", names)), "endfor") => {
                        self.scopes.extend(names.into_iter().map(|name| (name, start.span().end..node.span().start)));
                    }
                    _ => return Err(unmatched(node)),
                }
            }
            self.end(&words)?;
        }
        open.pop().map_or(Ok(()), |(node, ..)| Err(unmatched(node)))
    }

    /// Drops the variables that a `for` defines.
    fn finish(mut self) -> Analysis<'a> {
        self.found.variables.sort_by_key(|reference| reference.name.span().start);
        self.scopes.sort_by_key(|(_, scope)| scope.start);
        let mut scopes = self.scopes.into_iter().peekable();
        let mut ends = HashMap::new();
        self.found.variables.retain(|reference| {
            let offset = reference.name.span().start;
            while let Some((name, scope)) = scopes.next_if(|(_, scope)| scope.start <= offset) {
                let end = ends.entry(name).or_insert(0);
                *end = scope.end.max(*end);
            }
            ends.get(reference.name.text()).is_none_or(|end| *end <= offset)
        });
        self.found
    }
}
