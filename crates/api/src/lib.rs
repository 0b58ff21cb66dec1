//! furrow's one API: the table of operations, their wire types, the router that serves them, and the ways in which
//! people see a run. [`op`] is the table.

mod answers;
pub mod dashboard;
pub mod op;
pub mod report;
mod router;
pub mod summary;
mod table;
mod views;

pub use crate::answers::*;
pub use crate::op::{Commands, Flag, Queries, Submission};
pub use crate::router::{MEMBER_PREFIX, Service, apart, finish_work, json_response, outcome, router};
pub use crate::table::{Call, Operation, Route};
pub use crate::views::*;

pub fn routes() -> impl Iterator<Item = &'static Route> {
    op::QUERIES.iter().chain(op::COMMANDS).copied()
}
