//! The local paths that a configuration file names, as far as they can be told without evaluating it.

use super::body::{Body, Value};
use crate::formats::hcl::grammar::{self, Role};
use crate::formats::hcl::outline::{self, Part};
use crate::formats::hcl::tree::{Node, NodeKind, Nodes};
use crate::formats::hcl::{json, lexer};

const FILE_FUNCTIONS: [&str; 9] = [
    "file",
    "filebase64",
    "filebase64sha256",
    "filebase64sha512",
    "filemd5",
    "filesha1",
    "filesha256",
    "filesha512",
    "templatefile",
];
/// Only arguments that are known to be read. A name such as `path` is as often an output, or mere text.
const FILE_ARGUMENTS: [&str; 7] =
    ["filename", "source", "source_file", "zip_deploy_file", "dockerfile", "script", "scripts"];
const FOLDER_ARGUMENTS: [&str; 4] = ["source_dir", "source_path", "chart", "context"];

/// An expression, as the pieces that are joined to make its text. Nothing follows an `Unknown`.
pub type Spelling = Vec<Piece>;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// `path.module`
    Module,
    /// `path.root` or `path.cwd`
    Root,
    Local(String),
    Variable(String),
    Unknown,
}

#[derive(Debug, PartialEq)]
pub enum Mention {
    Read(Spelling, Reader),
    Written(Spelling),
    Local(String, Spelling),
    Call { source: Spelling, arguments: Vec<(String, Spelling)> },
}

#[derive(Debug, PartialEq)]
pub enum Reader {
    /// A function that fails without its file.
    Function,
    /// `fileexists`, or any function inside `try` or `can`, which does not.
    Test,
    /// `fileset`, with its pattern.
    Listing(Spelling),
    /// A command line, or one word of it.
    Command,
    /// An argument, whose path something else in the configuration may write.
    Argument { takes_folder: bool },
}

/// How a provider, a provisioner or a remote module reads an argument of this name, if it is known to.
pub fn reader_of(argument: &str) -> Option<Reader> {
    if matches!(argument, "command" | "program") {
        return Some(Reader::Command);
    }
    let takes_folder = FOLDER_ARGUMENTS.contains(&argument);
    (takes_folder || FILE_ARGUMENTS.contains(&argument)).then_some(Reader::Argument { takes_folder })
}

pub(super) fn mentions(file: &Body) -> Vec<Mention> {
    let mut found = match file {
        Body::Native(nodes) => calls(nodes.clone(), Role::Body),
        Body::Json(root) => json_calls(*root),
    };
    for ([], body) in file.blocks("locals") {
        found.extend(body.attributes().into_iter().map(|(name, value)| Mention::Local(name, spelling(&value))));
    }
    for ([_], body) in file.blocks("module") {
        let mut arguments = Vec::from_iter(body.attributes().into_iter().map(|(name, value)| (name, spelling(&value))));
        let source = arguments.extract_if(.., |(name, _)| name == "source").last();
        found.extend(source.map(|(_, source)| Mention::Call { source, arguments }));
    }
    for mode in ["resource", "data", "ephemeral"] {
        for ([kind, _], body) in file.blocks(mode) {
            let writes_filename = mode == "resource" && matches!(kind.as_str(), "local_file" | "local_sensitive_file");
            for (name, value) in body.attributes() {
                if name == "output_path" || (name == "filename" && writes_filename) {
                    found.push(Mention::Written(spelling(&value)));
                } else {
                    found.extend(reads(&value, || reader_of(&name)));
                }
            }
            let builds = body.blocks("build").into_iter().map(|([], inner)| inner);
            for inner in builds.chain(body.blocks("provisioner").into_iter().map(|([_], inner)| inner)) {
                for (name, value) in inner.attributes() {
                    // The `file` provisioner uploads a folder as readily as a file.
                    found.extend(reads(&value, || reader_of(if name == "source" { "source_dir" } else { &name })));
                }
            }
        }
    }
    found
}

/// Of an argument's value, or of each item if it is a list.
fn reads(value: &Value, reader: impl Fn() -> Option<Reader>) -> Vec<Mention> {
    let read = |value: &Value| reader().map(|reader| Mention::Read(spelling(value), reader));
    match value {
        Value::Json(node) => json::each(*node).filter_map(|item| read(&Value::Json(item))).collect(),
        Value::Native(nodes) => match nodes.only().filter(|node| node.kind() == NodeKind::Brackets) {
            Some(list) => outline::elements(list).filter_map(|item| read(&Value::Native(item))).collect(),
            None => Vec::from_iter(read(value)),
        },
    }
}

fn calls(nodes: Nodes, role: Role) -> Vec<Mention> {
    let mut calls = grammar::analyse(nodes, role).calls;
    calls.sort_by_key(|(name, _)| name.span().start);
    let mut tried_until = 0;
    let read = |(name, parentheses): (Node, Node)| {
        if name.is("try") || name.is("can") {
            tried_until = parentheses.span().end.max(tried_until);
        }
        let mut arguments = outline::elements(parentheses);
        let path = arguments.next()?;
        let reader = match name.text() {
            "fileexists" => Reader::Test,
            "fileset" => Reader::Listing(spelling(&Value::Native(arguments.next()?))),
            other if !FILE_FUNCTIONS.contains(&other) => return None,
            _ if name.span().start < tried_until => Reader::Test,
            _ => Reader::Function,
        };
        Some(Mention::Read(spelling(&Value::Native(path)), reader))
    };
    calls.into_iter().filter_map(read).collect()
}

fn json_calls(root: Node) -> Vec<Mention> {
    let (mut found, mut pending) = (Vec::new(), vec![root]);
    while let Some(node) = pending.pop() {
        match (json::text(node), node.kind()) {
            (Some(text), _) => found.extend(calls(lexer::template(&text).nodes(), Role::Template)),
            (None, NodeKind::Brackets) => pending.extend(node.children()),
            (None, _) => {
                let is_literal = |name: &str| name == "variable" && node.span() == root.span();
                pending.extend(json::properties(node).filter(|(name, _)| !is_literal(name)).map(|(_, value)| value));
            }
        }
    }
    found
}

enum Pending<'a> {
    Part(Part<'a>),
    Expression(Nodes<'a>),
}

fn spelling(value: &Value) -> Spelling {
    match value {
        Value::Native(nodes) => spell(vec![Pending::Expression(nodes.clone())]),
        Value::Json(node) => json::text(*node).map_or(vec![Piece::Unknown], |text| {
            let tree = lexer::template(&text);
            spell(outline::parts_of(tree.nodes(), false, 0).into_iter().rev().map(Pending::Part).collect())
        }),
    }
}

/// `pending` has its first piece last.
fn spell(mut pending: Vec<Pending>) -> Spelling {
    let mut pieces = Vec::new();
    while let Some(next) = pending.pop().filter(|_| pieces.last() != Some(&Piece::Unknown)) {
        let nodes = match next {
            Pending::Part(Part::Text(text)) => {
                pieces.push(Piece::Text(text));
                continue;
            }
            Pending::Part(Part::Code(node)) => node.children(),
            Pending::Expression(nodes) => nodes,
        };
        match Vec::from_iter(nodes.take(4))[..] {
            [string] if string.kind() == NodeKind::Quoted => {
                pending.extend(outline::parts(string).into_iter().rev().map(Pending::Part));
            }
            [group] if group.kind() == NodeKind::Parentheses => pending.push(Pending::Expression(group.children())),
            // At the start of a path, neither changes where it leads.
            [name, group] if pieces.is_empty() && (name.is("abspath") || name.is("pathexpand")) => {
                pending.push(Pending::Expression(group.children()));
            }
            [root, dot, name] if dot.is(".") => pieces.push(match (root.text(), name.text()) {
                ("path", "module") => Piece::Module,
                ("path", "root" | "cwd") => Piece::Root,
                ("local", name) => Piece::Local(name.to_owned()),
                ("var", name) => Piece::Variable(name.to_owned()),
                _ => Piece::Unknown,
            }),
            _ => pieces.push(Piece::Unknown),
        }
    }
    pieces
}
