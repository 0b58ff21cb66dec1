//! An object's `sensitive_attributes`.

use furrow_proxy::change::{Path, Shape};
use serde_json::{Value, json};

/// `planned` has the shape of the object, with `true` where the plan marks it.
///
/// An older engine keeps only the marks that came with the values, and would plan an update to drop any other.
pub(crate) fn of(planned: &Value, shape: &Shape, has_schema_marks: bool) -> Value {
    let (mut paths, mut pending) = (Vec::new(), vec![(Path::new(), planned)]);
    while let Some((path, marks)) = pending.pop() {
        let inside = |step: Value, marks| ([&path[..], &[step]].concat(), marks);
        match marks {
            Value::Bool(true) if !shape.sensitive.contains(&path) => paths.push(path),
            Value::Array(items) => pending.extend(items.iter().enumerate().map(|(at, marks)| inside(at.into(), marks))),
            Value::Object(entries) => {
                pending.extend(entries.iter().map(|(key, marks)| inside(key.as_str().into(), marks)))
            }
            _ => {}
        }
    }
    paths.extend(shape.sensitive.iter().filter(|_| has_schema_marks).cloned());
    // The items of a set have no names, so the whole set takes their marks.
    for path in &mut paths {
        let set = shape.sets.iter().filter(|set| path.starts_with(set)).map(Vec::len).min();
        path.truncate(set.unwrap_or(path.len()));
    }
    paths.sort_by_cached_key(|path| json!(path).to_string());
    paths.dedup();
    let step = |path: &Path, at: usize| match &path[at] {
        Value::Number(index) => json!({"type": "index", "value": {"value": index, "type": "number"}}),
        key if shape.maps.iter().any(|map| map[..] == path[..at]) => {
            json!({"type": "index", "value": {"value": key, "type": "string"}})
        }
        name => json!({"type": "get_attr", "value": name}),
    };
    paths.iter().map(|path| Value::from_iter((0..path.len()).map(|at| step(path, at)))).collect()
}
