//! Tells whether an expression can be evaluated with no variables and no functions.

use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::template::{Directive, Element};
use hcl_edit::{Decorated, Ident};

pub(super) fn is_constant(expression: &Expression) -> bool {
    Scope::default().expression(expression)
}

/// The names that enclosing `for`s have bound. The parser bounds the depth of this recursion.
#[derive(Clone, Default)]
struct Scope<'a>(Vec<&'a str>);

impl<'a> Scope<'a> {
    fn with(&self, key: &'a Option<Decorated<Ident>>, value: &'a Ident) -> Self {
        let mut scope = self.clone();
        scope.0.extend(key.iter().map(|key| key.as_str()).chain([value.as_str()]));
        scope
    }

    fn expression(&self, expression: &'a Expression) -> bool {
        match expression {
            Expression::Null(_) | Expression::Bool(_) | Expression::Number(_) | Expression::String(_) => true,
            Expression::FuncCall(_) => false,
            Expression::Variable(name) => self.0.contains(&name.as_str()),
            Expression::Array(items) => self.all(items.iter()),
            Expression::Object(entries) => entries.iter().all(|(key, value)| match key {
                ObjectKey::Ident(_) => self.expression(value.expr()),
                ObjectKey::Expression(key) => self.all([key, value.expr()]),
            }),
            Expression::StringTemplate(template) => self.template(template.iter()),
            Expression::HeredocTemplate(heredoc) => self.template(heredoc.template.iter()),
            Expression::Parenthesis(parenthesis) => self.expression(parenthesis.inner()),
            Expression::Conditional(choice) => self.all([&choice.cond_expr, &choice.true_expr, &choice.false_expr]),
            Expression::UnaryOp(operation) => self.expression(&operation.expr),
            Expression::BinaryOp(operation) => self.all([&operation.lhs_expr, &operation.rhs_expr]),
            Expression::Traversal(traversal) => {
                let indexes = traversal.operators.iter().filter_map(|operator| match operator.value() {
                    TraversalOperator::Index(index) => Some(index),
                    _ => None,
                });
                self.expression(&traversal.expr) && self.all(indexes)
            }
            Expression::ForExpr(each) => {
                let condition = each.cond.iter().map(|condition| &condition.expr);
                let body = each.key_expr.iter().chain([&each.value_expr]).chain(condition);
                self.expression(&each.intro.collection_expr)
                    && self.with(&each.intro.key_var, &each.intro.value_var).all(body)
            }
        }
    }

    fn all(&self, expressions: impl IntoIterator<Item = &'a Expression>) -> bool {
        expressions.into_iter().all(|expression| self.expression(expression))
    }

    fn template(&self, mut elements: hcl_edit::template::Iter<'a>) -> bool {
        elements.all(|element| match element {
            Element::Literal(_) => true,
            Element::Interpolation(interpolation) => self.expression(&interpolation.expr),
            Element::Directive(directive) => match directive.as_ref() {
                Directive::If(choice) => {
                    self.expression(&choice.if_expr.cond_expr)
                        && self.template(choice.if_expr.template.iter())
                        && choice.else_expr.iter().all(|otherwise| self.template(otherwise.template.iter()))
                }
                Directive::For(each) => {
                    let each = &each.for_expr;
                    self.expression(&each.collection_expr)
                        && self.with(&each.key_var, &each.value_var).template(each.template.iter())
                }
            },
        })
    }
}
