//! Paths inside a tree: names joined by `/`, with no `.`, `..` or outer slashes. The root is empty.

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The folder and the last name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// `path` itself, then each folder above it, without the root.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(split(path).0)).take_while(|path| !path.is_empty())
}

/// What is left of `path` below `folder`, if it is `folder` or lies in it.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// The deepest folder that holds both.
pub(crate) fn common<'a>(one: &'a str, other: &str) -> &'a str {
    ancestors(one).find(|folder| below(folder, other).is_some()).unwrap_or("")
}

/// `path` as someone standing in `folder` would write it.
pub fn relative(folder: &str, path: &str) -> String {
    let common = common(folder, path);
    let ups = ancestors(folder).take_while(|folder| *folder != common).map(|_| "..");
    let names: Vec<_> = ups.chain(below(common, path).filter(|rest| !rest.is_empty())).collect();
    if names.is_empty() { ".".to_owned() } else { names.join("/") }
}

/// The names in a typed path that lead somewhere.
pub(crate) fn names(typed: &str) -> impl DoubleEndedIterator<Item = &str> {
    typed.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// A typed path with no `.`, and `..` only at its start. The engine's functions, too, do this by the text alone.
pub fn clean(typed: &str) -> String {
    let mut names = Vec::new();
    for name in self::names(typed) {
        if name != ".." || names.pop_if(|last| *last != "..").is_none() {
            names.push(name);
        }
    }
    format!("{}{}", if typed.starts_with('/') { "/" } else { "" }, names.join("/"))
}

/// Whether Unix or Windows would start `typed` from a root.
pub(crate) fn is_absolute(typed: &str) -> bool {
    matches!(typed.as_bytes(), [b'/' | b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_compared_by_whole_names() {
        assert_eq!(below("app", "app/x"), Some("x"));
        assert_eq!(below("app", "apple/x"), None);
        assert_eq!(common("a/app/x", "a/apple"), "a");
        assert_eq!(relative("a/app/x", "a/apple"), "../../apple");
        assert_eq!(clean("./a/../../b//c/."), "../b/c");
        assert_eq!(relative("a", "a"), ".");
        assert_eq!(relative("a", ""), "..");
    }
}
