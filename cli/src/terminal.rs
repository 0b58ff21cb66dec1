//! Data goes to stdout, and everything else to stderr. A closed pipe is never a reason to stop an engine.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use console::Style;
use furrow_shared::Timestamp;
use furrow_shared::text::harmless;
use serde::Serialize;

use crate::{colour, interrupts};

pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write the output"),
    }
}

pub fn print(text: impl AsRef<str>) -> Result<()> {
    print_bytes(format!("{}\n", harmless(text.as_ref())).as_bytes())
}

pub fn print_plan(text: impl AsRef<str>) -> Result<()> {
    print_bytes(format!("{}\n", colour::plan(&harmless(text.as_ref()))).as_bytes())
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_bytes(format!("{}\n", serde_json::to_string_pretty(value)?).as_bytes())
}

pub fn note(text: impl AsRef<str>) {
    let _ = io::stderr().write_all(format!("{}\n", harmless(text.as_ref())).as_bytes());
}

pub fn warn(text: impl AsRef<str>) {
    note(format!("warning: {}", text.as_ref()));
}

/// Aligns columns. Prints nothing for no rows, and no heading for an empty one.
pub fn print_table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let mut rows =
        Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| harmless(&cell).replace(['\n', '\t'], " "))));
    if rows.is_empty() {
        return Ok(());
    }
    if heading != [""; N] {
        rows.insert(0, heading.map(str::to_owned));
    }
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count().min(100)).max().unwrap_or(0));
    let line = |(number, row): (usize, &[String; N])| {
        let cell = |at: usize| {
            let style = match heading[at] {
                _ if number == 0 && heading != [""; N] => Style::new().bold(),
                "STATUS" | "DRIFT" => colour::of_status(&row[at]),
                _ => Style::new(),
            };
            let gap = widths[at].saturating_sub(row[at].chars().count()) + 2;
            format!("{}{:gap$}", style.apply_to(&row[at]), "")
        };
        String::from_iter((0..N).map(cell)).trim_end().to_owned() + "\n"
    };
    print_bytes(String::from_iter(rows.iter().enumerate().map(line)).as_bytes())
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}

/// A file, or stdin for `-`. One byte over the limit is read, so that its reader can refuse it.
pub fn read_input(file: &Path, limit: u64) -> Result<Vec<u8>> {
    let input: Box<dyn Read> = if file == "-" { Box::new(io::stdin()) } else { Box::new(fs_err::File::open(file)?) };
    let mut bytes = Vec::new();
    input.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal()
}

/// Nothing when the input has ended, or the answer is Ctrl-C.
pub async fn ask(question: &str) -> Result<Option<String>> {
    let (interrupt, (sender, answer)) = (interrupts::catch_next()?, tokio::sync::oneshot::channel());
    let _ = write!(io::stderr(), "{} ", harmless(question));
    // Not one of the runtime's threads, which it would wait for at the end.
    std::thread::spawn(|| sender.send(io::stdin().lines().next()));
    tokio::select! {
        answer = answer => Ok(answer?.transpose().context("cannot read the answer")?.map(|line| line.trim().to_owned())),
        _ = interrupt => {
            note("");
            Ok(None)
        }
    }
}

pub async fn agrees(question: &str) -> Result<Option<bool>> {
    Ok(ask(&format!("{question} [y/N]")).await?.map(|answer| matches!(&*answer.to_lowercase(), "y" | "yes")))
}

/// For what is usually meant, but costly when it is not.
pub async fn confirm_or_say(consequence: &str, asks: bool) -> Result<()> {
    match asks {
        true => ensure!(agrees(&format!("{consequence}. Go on?")).await? == Some(true), "nothing was changed"),
        false => note(consequence),
    }
    Ok(())
}
