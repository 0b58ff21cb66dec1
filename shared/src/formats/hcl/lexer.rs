//! Cuts the native syntax into tokens, in one pass. It goes on after a mistake, so sound blocks can still be read.

use super::tree::{NodeKind, Tree};

const LONG_SYMBOLS: [&str; 9] = ["...", "::", "=>", "==", "!=", "<=", ">=", "&&", "||"];

/// A file, or an expression.
pub(crate) fn native(text: &str) -> Tree<'_> {
    let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    Lexer { tree: Tree::new(text), at: start, is_template: false }.run()
}

/// A template with no quotes around it, which is what a string of the JSON syntax holds.
pub(crate) fn template(text: &str) -> Tree<'_> {
    Lexer { tree: Tree::new(text), at: 0, is_template: true }.run()
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

struct Lexer<'a> {
    tree: Tree<'a>,
    at: usize,
    is_template: bool,
}

impl<'a> Lexer<'a> {
    fn run(mut self) -> Tree<'a> {
        let text = self.tree.text;
        while let Some(rest) = text.get(self.at..).filter(|rest| !rest.is_empty()) {
            match self.tree.innermost() {
                Some((NodeKind::Quoted, _)) => self.quoted(rest),
                Some((NodeKind::Heredoc, opening)) => self.heredoc(rest, &text[opening]),
                None if self.is_template => self.template(rest, false),
                _ => self.code(rest),
            }
        }
        while self.tree.innermost().is_some() {
            self.abandon();
        }
        self.tree
    }

    fn advance(&mut self, length: usize) -> std::ops::Range<usize> {
        self.at += length;
        self.at - length..self.at
    }

    fn push(&mut self, kind: NodeKind, length: usize) {
        let span = self.advance(length);
        self.tree.push(kind, span);
    }

    fn open(&mut self, kind: NodeKind, length: usize) {
        let span = self.advance(length);
        self.tree.open(kind, span);
    }

    fn close(&mut self, length: usize) {
        self.at += length;
        self.tree.close(self.at);
    }

    /// Ends the innermost group here, although its closing mark has not come.
    fn abandon(&mut self) {
        let Some((kind, opening)) = self.tree.innermost() else { return };
        let cause = match kind {
            NodeKind::Quoted => "a quoted text must end on its line; close it, or use a heredoc",
            NodeKind::Heredoc => "a heredoc never ends; put its marker on a line of its own",
            NodeKind::Interpolation | NodeKind::Directive => {
                "a `${` or `%{` is never closed; for text, write `$${` or `%%{`"
            }
            _ => "a bracket is never closed",
        };
        self.tree.fail(opening.start, cause);
        self.close(0);
    }

    fn is_in(&self, kinds: &[NodeKind]) -> bool {
        self.tree.innermost().is_some_and(|(kind, _)| kinds.contains(&kind))
    }

    fn code(&mut self, rest: &str) {
        match rest.as_bytes() {
            [b' ' | b'\t', ..] | [b'\r', b'\n', ..] => self.at += 1,
            [b'\n', ..] => self.push(NodeKind::Newline, 1),
            [b'#', ..] | [b'/', b'/', ..] => self.at += rest.find('\n').unwrap_or(rest.len()),
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(length) => self.at += length + 4,
                None => {
                    self.tree.fail(self.at, "a `/*` comment is never closed");
                    self.at += rest.len();
                }
            },
            [b'"', ..] => self.open(NodeKind::Quoted, 1),
            [b'(', ..] => self.open(NodeKind::Parentheses, 1),
            [b'[', ..] => self.open(NodeKind::Brackets, 1),
            [b'{', ..] => self.open(NodeKind::Braces, 1),
            [b')', ..] if self.is_in(&[NodeKind::Parentheses]) => self.close(1),
            [b']', ..] if self.is_in(&[NodeKind::Brackets]) => self.close(1),
            [b'}', ..] if self.is_in(&[NodeKind::Parentheses, NodeKind::Brackets]) => self.abandon(),
            [b'}', ..] if self.tree.innermost().is_some() => self.close(1),
            [b'~', b'}', ..] if self.is_in(&[NodeKind::Interpolation, NodeKind::Directive]) => self.close(2),
            [b'<', b'<', ..] if let Some(length) = heredoc_opening(rest) => self.open(NodeKind::Heredoc, length),
            [b'0'..=b'9', ..] => self.push(NodeKind::Number, number_length(rest.as_bytes())),
            _ => match name_length(rest) {
                0 => {
                    let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
                    self.push(NodeKind::Symbol, long.map_or(rest.ceil_char_boundary(1), |symbol| symbol.len()));
                }
                length => self.push(NodeKind::Name, length),
            },
        }
    }

    fn quoted(&mut self, rest: &str) {
        match rest.as_bytes() {
            [b'"', ..] => self.close(1),
            [b'\n' | b'\r', ..] => self.abandon(),
            _ => self.template(rest, true),
        }
    }

    fn heredoc(&mut self, rest: &str, opening: &str) {
        if self.tree.text[..self.at].ends_with('\n') {
            // Looks no further than it must, because a line may be long and hold many heredocs.
            let is_blank = |character: char| character.is_whitespace() && character != '\n';
            let (marker, line) = (rest.trim_start_matches(is_blank), opening.trim_start_matches(['<', '-']));
            let (name, after) = marker.split_at(name_length(marker));
            let after = after.trim_start_matches(is_blank);
            if line.strip_prefix(name).is_some_and(|end| matches!(end, "\n" | "\r\n"))
                && (after.is_empty() || after.starts_with('\n'))
            {
                return self.close(rest.len() - after.len());
            }
        }
        self.template(rest, false);
    }

    fn template(&mut self, rest: &str, is_quoted: bool) {
        let opening = |bytes: &[u8]| 2 + usize::from(bytes.get(2) == Some(&b'~'));
        let bytes = rest.as_bytes();
        match bytes {
            [b'$', b'{', ..] => return self.open(NodeKind::Interpolation, opening(bytes)),
            [b'%', b'{', ..] => return self.open(NodeKind::Directive, opening(bytes)),
            _ => {}
        }
        let mut length = 0;
        loop {
            length += match &bytes[length..] {
                [] | [b'$' | b'%', b'{', ..] => break,
                [b'"' | b'\n' | b'\r', ..] if is_quoted => break,
                [b'\n', ..] => return self.push(NodeKind::Text, length + 1),
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
                [b'\\', ..] if is_quoted && let Some((_, spelled)) = escape(&rest[length..]) => spelled,
                [b'\\', ..] if is_quoted => {
                    self.tree.fail(self.at + length, "a backslash starts no known escape; for itself, write two");
                    1
                }
                _ => 1,
            };
        }
        self.push(NodeKind::Text, length);
    }
}

/// The character that a backslash at the start of `text` stands for, and the length of its spelling.
pub(super) fn escape(text: &str) -> Option<(char, usize)> {
    let length = match text.as_bytes().get(1)? {
        b'n' => return Some(('\n', 2)),
        b'r' => return Some(('\r', 2)),
        b't' => return Some(('\t', 2)),
        byte @ (b'"' | b'\\') => return Some((char::from(*byte), 2)),
        b'u' => 6,
        b'U' => 10,
        _ => return None,
    };
    let digits = text.get(2..length).filter(|digits| !digits.starts_with('+'))?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, length))
}

fn name_length(text: &str) -> usize {
    // The engine's letters are Unicode's ID classes, which have a few more than the XID ones.
    let starts = |next: char| next == '_' || next.is_alphabetic() || unicode_ident::is_xid_start(next);
    let continues = |next: char| next == '-' || starts(next) || unicode_ident::is_xid_continue(next);
    if text.starts_with(starts) { text.find(|next| !continues(next)).unwrap_or(text.len()) } else { 0 }
}

/// Dots count only before more of the number, as in the engine: `1...` and `a.0.b` end it.
fn number_length(bytes: &[u8]) -> usize {
    let (mut at, mut length) = (0, 0);
    loop {
        at += match &bytes[at..] {
            [b'.', ..] => {
                at += 1;
                continue;
            }
            [b'0'..=b'9', ..] => 1,
            [b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return length,
        };
        length = at;
    }
}

/// The length of `<<NAME` or `<<-NAME`, with its line end.
fn heredoc_opening(text: &str) -> Option<usize> {
    let marker = text.strip_prefix("<<-").or(text.strip_prefix("<<"))?;
    let after = Some(name_length(marker)).filter(|length| *length > 0).map(|length| &marker[length..])?;
    let body = after.strip_prefix('\n').or(after.strip_prefix("\r\n"))?;
    Some(text.len() - body.len())
}
