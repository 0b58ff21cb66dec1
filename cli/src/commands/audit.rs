//! `furrow audit`.

use std::time::Duration;

use anyhow::{Result, ensure};
use furrow_api::op;
use furrow_shared::Timestamp;
use furrow_shared::model::{AuditEntry, parse_age};

use crate::global::Global;
use crate::home::{ALL, Home};
use crate::terminal::time;

#[derive(clap::Args)]
pub struct Options {
    /// Only what this user or role did, by ARN or unique id
    #[arg(long, value_name = "PRINCIPAL")]
    by: Option<String>,
    /// An age such as 7d, a date in UTC, or a time such as 2026-12-01T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let date = || format!("{text}T00:00:00Z").parse().ok();
    let age = || Timestamp::now().checked_sub(Duration::from_secs(parse_age(text).ok()?)).ok();
    text.parse()
        .ok()
        .or_else(date)
        .or_else(age)
        .ok_or("give an age such as 7d, a date such as 2026-12-01, or a time with its zone")
}

pub async fn run(global: &Global, Options { by, since }: Options) -> Result<()> {
    let is_principal = |who: &str| {
        ["arn:", "user:", "user-", "@"].iter().any(|start| who.starts_with(start))
            || !who.contains(|c: char| c.is_lowercase())
    };
    ensure!(
        global.stack().is_none() || by.as_deref().is_none_or(is_principal),
        "--by takes a whole ARN or a unique id, as the column BY shows them"
    );
    let query = op::Audit { workspace: global.workspace.clone(), by, since, after: None };
    let entries = Home::open(global).await?.list(query, ALL, |page| page.entries).await?;
    let row =
        |entry: AuditEntry| [time(entry.at), entry.by.to_string(), entry.action, entry.on.to_string(), entry.subject];
    global.print_list("entries", entries, ["AT", "BY", "ACTION", "ON", "SUBJECT"], row)
}
