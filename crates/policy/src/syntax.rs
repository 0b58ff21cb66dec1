//! The ways through a tree of Rego.

use regorus::unstable::{Expr, Literal, LiteralStmt, Query, Ref};

/// The names of a package, a rule or a document, such as `data`, `main` and `deny`.
pub type Path = Vec<String>;

pub enum Part<'a> {
    Expression(&'a Expr),
    Query(&'a Query),
}

fn list<'a>(expressions: impl IntoIterator<Item = &'a Ref<Expr>>, query: Option<&'a Ref<Query>>) -> Vec<Part<'a>> {
    expressions.into_iter().map(|it| Part::Expression(it)).chain(query.map(|it| Part::Query(it))).collect()
}

/// The name of a call is none of them.
pub fn parts(expression: &Expr) -> Vec<Part<'_>> {
    match expression {
        Expr::Call { params: items, .. } | Expr::Array { items, .. } | Expr::Set { items, .. } => list(items, None),
        Expr::Object { fields, .. } => list(fields.iter().flat_map(|(_, key, value)| [key, value]), None),
        Expr::ArrayCompr { term, query, .. } | Expr::SetCompr { term, query, .. } => list([term], Some(query)),
        Expr::ObjectCompr { key, value, query, .. } => list([key, value], Some(query)),
        Expr::UnaryExpr { expr: inner, .. } | Expr::RefDot { refr: inner, .. } => list([inner], None),
        Expr::RefBrack { refr: lhs, index: rhs, .. }
        | Expr::BinExpr { lhs, rhs, .. }
        | Expr::BoolExpr { lhs, rhs, .. }
        | Expr::ArithExpr { lhs, rhs, .. }
        | Expr::AssignExpr { lhs, rhs, .. } => list([lhs, rhs], None),
        Expr::Membership { key, value, collection, .. } => list(key.iter().chain([value, collection]), None),
        _ => Vec::new(),
    }
}

pub fn parts_of_statement(statement: &LiteralStmt) -> Vec<Part<'_>> {
    let mut all = match &statement.literal {
        Literal::SomeVars { .. } => Vec::new(),
        Literal::SomeIn { key, value, collection, .. } => list(key.iter().chain([value, collection]), None),
        Literal::Expr { expr, .. } | Literal::NotExpr { expr, .. } => list([expr], None),
        Literal::Every { domain, query, .. } => list([domain], Some(query)),
    };
    all.extend(list(statement.with_mods.iter().map(|with| &with.r#as), None));
    all
}

pub fn is_scalar(expression: &Expr) -> bool {
    use Expr::{Bool, Null, Number, RawString, String};
    matches!(expression, String { .. } | RawString { .. } | Number { .. } | Bool { .. } | Null { .. })
}

/// The part of a reference that is spelt out, and whether that is all of it.
pub fn spelt(reference: &Expr) -> (Path, bool) {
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
