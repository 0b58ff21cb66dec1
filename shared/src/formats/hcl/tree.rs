//! Tokens nested by their brackets and quotes. They lie in one flat list, so no depth can overflow a stack.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeKind {
    Name,
    Number,
    /// An operator, a separator, or a character that has no meaning.
    Symbol,
    Newline,
    /// Literal text in a template, a line at most. In JSON, a whole string.
    Text,
    Parentheses,
    Brackets,
    Braces,
    Quoted,
    Heredoc,
    /// `${ ... }`
    Interpolation,
    /// `%{ ... }`
    Directive,
}

/// The cause is fixed text, so it cannot quote a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SyntaxError {
    pub offset: usize,
    pub cause: &'static str,
}

struct Token {
    kind: NodeKind,
    span: Range<u32>,
    /// The index that follows all that this token holds.
    after: u32,
}

pub(crate) struct Tree<'a> {
    pub text: &'a str,
    /// The first. The tokens are still there, as far as they could be told.
    pub error: Option<SyntaxError>,
    tokens: Vec<Token>,
    /// The groups that have not been closed yet.
    open: Vec<u32>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let tree = Self { text, error: None, tokens: Vec::new(), open: Vec::new() };
        match u32::try_from(text.len()) {
            Ok(_) => tree,
            Err(_) => Self { text: "", error: Some(SyntaxError { offset: 0, cause: "the text is too long" }), ..tree },
        }
    }

    pub(super) fn push(&mut self, kind: NodeKind, span: Range<usize>) {
        let after = self.tokens.len() as u32 + 1;
        self.tokens.push(Token { kind, span: span.start as u32..span.end as u32, after });
    }

    pub(super) fn open(&mut self, kind: NodeKind, span: Range<usize>) {
        self.open.push(self.tokens.len() as u32);
        self.push(kind, span);
    }

    /// The group that is being filled. Until it is closed, its span is that of its opening mark.
    pub(super) fn innermost(&self) -> Option<(NodeKind, Range<usize>)> {
        let node = Node { tree: self, index: *self.open.last()? };
        Some((node.kind(), node.span()))
    }

    pub(super) fn close(&mut self, end: usize) {
        let after = self.tokens.len() as u32;
        if let Some(index) = self.open.pop() {
            let token = &mut self.tokens[index as usize];
            (token.span.end, token.after) = (end as u32, after);
        }
    }

    pub(super) fn fail(&mut self, offset: usize, cause: &'static str) {
        self.error.get_or_insert(SyntaxError { offset, cause });
    }

    pub(crate) fn nodes(&self) -> Nodes<'_> {
        Nodes { tree: self, next: 0, end: self.tokens.len() as u32, skips_newlines: false }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    tree: &'a Tree<'a>,
    index: u32,
}

impl<'a> Node<'a> {
    fn token(self) -> &'a Token {
        &self.tree.tokens[self.index as usize]
    }

    pub(crate) fn kind(self) -> NodeKind {
        self.token().kind
    }

    /// A group's span includes its brackets or quotes.
    pub(crate) fn span(self) -> Range<usize> {
        self.token().span.start as usize..self.token().span.end as usize
    }

    pub(crate) fn text(self) -> &'a str {
        &self.tree.text[self.span()]
    }

    /// Whether this is that keyword or symbol.
    pub(crate) fn is(self, word: &str) -> bool {
        matches!(self.kind(), NodeKind::Name | NodeKind::Symbol) && self.text() == word
    }

    /// Line ends mean something only in braces, so those of other groups are left out.
    pub(crate) fn children(self) -> Nodes<'a> {
        let skips_newlines = self.kind() != NodeKind::Braces;
        Nodes { tree: self.tree, next: self.index + 1, end: self.token().after, skips_newlines }
    }

    pub(crate) fn alone(self) -> Nodes<'a> {
        Nodes { tree: self.tree, next: self.index, end: self.token().after, skips_newlines: false }
    }
}

/// A run of siblings.
#[derive(Clone)]
pub(crate) struct Nodes<'a> {
    tree: &'a Tree<'a>,
    next: u32,
    end: u32,
    skips_newlines: bool,
}

impl<'a> Iterator for Nodes<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        while self.next < self.end {
            let node = Node { tree: self.tree, index: self.next };
            self.next = node.token().after;
            if !(self.skips_newlines && node.kind() == NodeKind::Newline) {
                return Some(node);
            }
        }
        None
    }
}

impl<'a> Nodes<'a> {
    pub(crate) fn without_newlines(self) -> Self {
        Self { skips_newlines: true, ..self }
    }

    pub(crate) fn peek(&self) -> Option<Node<'a>> {
        self.clone().next()
    }

    pub(crate) fn next_if(&mut self, is_wanted: impl FnOnce(Node<'a>) -> bool) -> Option<Node<'a>> {
        self.peek().filter(|node| is_wanted(*node)).and_then(|_| self.next())
    }

    pub(crate) fn next_of(&mut self, kind: NodeKind) -> Option<Node<'a>> {
        self.next_if(|node| node.kind() == kind)
    }

    /// Passes that keyword or symbol, if it is next.
    pub(crate) fn eat(&mut self, word: &str) -> bool {
        self.next_if(|node| node.is(word)).is_some()
    }

    /// Takes all that comes before the next separator, and passes that too.
    pub(crate) fn until(&mut self, mut is_separator: impl FnMut(Node<'a>) -> bool) -> Self {
        let before = self.clone();
        Self { end: self.find(|node| is_separator(*node)).map_or(before.end, |node| node.index), ..before }
    }

    /// The runs between separators, less the empty ones.
    pub(crate) fn split(mut self, is_separator: fn(Node) -> bool) -> impl Iterator<Item = Self> {
        let runs = std::iter::from_fn(move || self.peek().map(|_| self.until(is_separator)));
        runs.filter(|run| run.peek().is_some())
    }

    pub(crate) fn only(&self) -> Option<Node<'a>> {
        let mut rest = self.clone();
        rest.next().filter(|_| rest.next().is_none())
    }

    /// From the first to the last, with no comment or space around them.
    pub(crate) fn span(&self) -> Range<usize> {
        self.peek().zip(self.clone().last()).map_or(0..0, |(first, last)| first.span().start..last.span().end)
    }

    pub(crate) fn text(&self) -> &'a str {
        &self.tree.text[self.span()]
    }

    /// These and all that they hold, in the order of the text.
    pub(crate) fn descendants(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let tree = self.tree;
        (self.next..self.end).map(move |index| Node { tree, index })
    }
}
