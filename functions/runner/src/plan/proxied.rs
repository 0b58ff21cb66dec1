//! Plans behind the provider proxy, and again without it if the proxy may be why the plan failed.

use furrow_engine::{Exit, Report};
use furrow_shared::engine::phrases::Problem;
use furrow_shared::model::{Options, Stage};
use furrow_worker::{Initialised, Result};
use tokio::task::block_in_place;

pub async fn plan(bench: &Initialised<'_>, options: &Options) -> Result<Report> {
    let proxied = bench.engage_proxy().await?;
    let pace = bench.pace();
    bench.session.enter(Stage::Plan);
    let mut report = bench.engine.plan(options, bench.plan_takes_lock(), &pace).await?;
    if proxied && may_be_the_proxys_doing(&report) && bench.session.stopped().is_none() {
        bench.session.say("The plan failed, so it is made again without the provider proxy");
        // The engine would refuse to write it twice.
        if let Some(name) = &options.generate_config_out {
            let _ = std::fs::remove_file(bench.engine.directory.configuration().join(name));
        }
        bench.link_providers(false)?;
        report = bench.engine.plan(options, bench.plan_takes_lock(), &pace).await?;
    }
    bench.session.note_reads(pace.reads());
    bench.engine.tell_errors(&report);
    Ok(report)
}

/// The saved plan as JSON, and perhaps as text.
pub async fn show(bench: &Initialised<'_>, with_text: bool) -> Result<(Vec<u8>, Option<String>)> {
    let (engine, session, copy) = (&bench.engine, bench.session, bench.scratch_file("stateless.tfplan"));
    let mut shown = engine.show(&engine.directory.plan_file(), with_text).await?;
    // The state may hold a type that no file names, or an object that a targeted plan has not upgraded.
    if shown.0.exit != Exit::Code(0) && engine.is_proxied() {
        bench.link_providers(false)?;
        shown = engine.show(&engine.directory.plan_file(), with_text).await?;
    }
    let (mut json, text) = shown;
    if json.exit != Exit::Code(0) && block_in_place(|| engine.directory.copy_plan_without_state(&copy)).is_ok() {
        json = engine.show(&copy, false).await?.0;
    }
    let output = |report: Report| -> Result<_> {
        engine.tell_errors(&report);
        Ok(session.moved().back(session.check("show", report)?.stdout))
    };
    let (json, text) = (output(json)?, text.map(output).transpose()?);
    // Some wrappers print lines of their own around the engine's one.
    let line = json.split(|byte| *byte == b'\n').find(|line| line.starts_with(b"{")).unwrap_or_default();
    Ok((line.to_vec(), text.map(|text| String::from_utf8_lossy(&text).trim_start_matches('\n').to_owned())))
}

fn may_be_the_proxys_doing(report: &Report) -> bool {
    match report.exit {
        Exit::Code(0 | 2) | Exit::Killed => false,
        Exit::Code(1) => report.errors.iter().any(Problem::may_be_the_proxys_doing),
        Exit::Code(_) => true,
    }
}
