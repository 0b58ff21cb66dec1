//! Works out the text of a path that is made of literals, `path.*`, locals and the arguments of module calls.

use std::collections::HashMap;

use furrow_shared::specs::declarations::paths::{Mention, Piece, Spelling};

use crate::budget::PATH_BYTES;
use crate::configuration::Configuration;
use crate::paths;
use crate::tree::Resolved;

/// How many locals and variables a path may pass through. It also ends a cycle, which the engine will report.
const MOST_HOPS: usize = 16;
/// A module that is called in many ways multiplies its paths, so the work on one expression is bounded.
const MOST_STEPS: usize = 2000;

#[derive(Clone)]
pub(crate) struct Spelled {
    pub text: String,
    /// Otherwise only the engine can compute what follows.
    pub is_whole: bool,
}

/// A module's folder and a name there.
type Name<'a> = (&'a str, &'a str);
/// An expression, and the folder of the module that it is written in.
type Definition<'a> = (&'a str, &'a Spelling);

pub(crate) struct Speller<'a> {
    directory: &'a str,
    locals: HashMap<Name<'a>, Definition<'a>>,
    /// One for each call. The root module's variables have none, since any run may set them.
    variables: HashMap<Name<'a>, Vec<Definition<'a>>>,
    steps: usize,
}

impl<'a> Speller<'a> {
    pub(crate) fn new(
        directory: &'a str,
        configurations: impl IntoIterator<Item = (&'a String, &'a Configuration)>,
        calls: &'a [Call],
    ) -> Self {
        let mut speller = Self { directory, locals: HashMap::new(), variables: HashMap::new(), steps: 0 };
        for (folder, configuration) in configurations {
            for mention in &configuration.mentions {
                if let Mention::Local(name, value) = mention {
                    speller.locals.insert((folder, name), (folder, value));
                }
            }
        }
        for Call { caller, callee, arguments } in calls {
            let Some(callee) = callee else { continue };
            for (name, value) in arguments {
                speller.variables.entry((&callee.path, name)).or_default().push((caller, value));
            }
        }
        speller
    }

    /// Each text that an expression of the module in `folder` has. A path is from the configuration directory.
    pub(crate) fn spell(&mut self, folder: &str, spelling: &[Piece]) -> Vec<Spelled> {
        self.steps = MOST_STEPS;
        self.append(String::new(), folder, spelling, MOST_HOPS)
    }

    fn append(&mut self, text: String, folder: &str, spelling: &[Piece], hops: usize) -> Vec<Spelled> {
        let (mut growing, mut cut) = (vec![Spelled { text, is_whole: true }], Vec::new());
        for piece in spelling {
            for Spelled { text, .. } in std::mem::take(&mut growing) {
                for longer in self.append_piece(text, folder, piece, hops) {
                    if longer.is_whole { &mut growing } else { &mut cut }.push(longer);
                }
            }
            if growing.is_empty() {
                break;
            }
        }
        cut.extend(growing);
        cut
    }

    fn append_piece(&mut self, text: String, folder: &str, piece: &Piece, hops: usize) -> Vec<Spelled> {
        let whole = |more: &str| vec![Spelled { text: text.clone() + more, is_whole: true }];
        self.steps = self.steps.saturating_sub(1);
        let definitions = match piece {
            _ if self.steps == 0 || hops == 0 => Vec::new(),
            Piece::Text(more) if text.len() + more.len() <= PATH_BYTES => return whole(more),
            Piece::Module => return whole(&paths::relative(self.directory, folder)),
            Piece::Root => return whole("."),
            Piece::Local(name) => Vec::from_iter(self.locals.get(&(folder, name.as_str())).copied()),
            Piece::Variable(name) => {
                self.variables.get(&(folder, name.as_str())).into_iter().flatten().take(self.steps).copied().collect()
            }
            Piece::Text(_) | Piece::Unknown => Vec::new(),
        };
        if definitions.is_empty() {
            return vec![Spelled { text, is_whole: false }];
        }
        self.steps = self.steps.saturating_sub(definitions.len() - 1).max(1);
        definitions.into_iter().flat_map(|(folder, value)| self.append(text.clone(), folder, value, hops - 1)).collect()
    }
}

pub(crate) struct Call {
    pub caller: String,
    /// Absent unless the module is local.
    pub callee: Option<Resolved>,
    pub arguments: Vec<(String, Spelling)>,
}
