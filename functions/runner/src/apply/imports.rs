//! Puts objects that exist into the state, and changes nothing in the cloud.

use furrow_engine::Exit;
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::engine::tfstate::{self, OldObject};
use furrow_shared::formats::hcl;
use furrow_shared::model::Options;
use furrow_worker::{Initialised, JobError, Result, Session};

const BLOCKS_FILE: &str = "furrow_imports.tf";

pub struct Importer<'a> {
    pub session: &'a Session<'a>,
    pub bench: &'a Initialised<'a>,
    /// Both addresses of each object that the lost run was to move. A targeted plan must cover them.
    pub moves: Vec<String>,
}

/// A creation under its real address, and the id of what it made.
pub type Wanted = (PlannedChange, String);

impl Importer<'_> {
    pub async fn import_all(&self, wanted: Vec<Wanted>) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        self.bench.engage_proxy().await?;
        let resources =
            self.bench.pull_state().await?.and_then(|(state, _)| state.contents).unwrap_or_default().resources;
        let displaces = |(change, _): &Wanted| resources.iter().any(|old| old.address == change.address);
        let (mut wanted, new): (Vec<_>, Vec<_>) = wanted.into_iter().partition(displaces);
        if new.len() < 2 || self.by_blocks(&new).await.is_err() {
            wanted.extend(new);
        }
        // One object's configuration may need another's attributes, so a failure is tried again while any succeeds.
        loop {
            let (mut failed, mut first_failure) = (Vec::new(), None);
            for one in &wanted {
                if let Err(failure) = if displaces(one) { self.replace(one).await } else { self.import(one).await } {
                    first_failure.get_or_insert(failure);
                    failed.push(one.clone());
                }
            }
            match first_failure {
                None => return Ok(()),
                Some(failure) if failed.len() == wanted.len() => return Err(failure),
                Some(_) => wanted = failed,
            }
        }
    }

    /// The `import` command is for what a plan cannot do: an encrypted state, or an object that it would have to replace
    /// and may not.
    async fn import(&self, one @ (change, id): &Wanted) -> Result<()> {
        if self.by_blocks(std::slice::from_ref(one)).await.is_ok() {
            return Ok(());
        }
        let report = self.bench.engine.import(&change.address, id).await?;
        self.session.check(&format!("import of {}", change.address), report).map(drop)
    }

    /// Plans the imports, and takes the state that the plan starts from, which has them. The plan is never applied.
    ///
    /// Unlike the `import` command, a targeted plan evaluates only what these objects need, and allows unknown values.
    async fn by_blocks(&self, wanted: &[Wanted]) -> Result<()> {
        let engine = &self.bench.engine;
        if engine.uses_encryption()? {
            return Err(JobError::failed("the state is encrypted"));
        }
        let block =
            |(change, id): &Wanted| format!("import {{\n  to = {}\n  id = {}\n}}\n", change.address, hcl::string(id));
        let file = engine.directory.configuration().join(BLOCKS_FILE);
        fs_err::write(&file, String::from_iter(wanted.iter().map(block)))?;
        let target = wanted.iter().map(|(change, _)| change.address.clone()).chain(self.moves.clone()).collect();
        let parallelism = self.session.lease.run.options.parallelism;
        let options = Options { target, refresh: false, parallelism, ..Options::default() };
        let report = engine.plan(&options, true, &self.bench.pace()).await;
        fs_err::remove_file(file)?;
        let report = report?;
        if !matches!(report.exit, Exit::Code(0 | 2)) {
            engine.tell_errors(&report);
            return Err(self.session.failure("import", &report).into());
        }
        let stored = self.bench.readable_state().await?;
        let state = furrow_journal::after_planning(&engine.directory.planned_state()?, stored.as_deref());
        let state = state.map_err(|_| JobError::failed("the plan's state cannot be read"))?;
        let found = tfstate::State::parse(&state)?.contents.unwrap_or_default().resources;
        let has = |address: &str| found.iter().any(|new| new.address == address && new.deposed.is_none());
        if let Some((change, _)) = wanted.iter().find(|(change, _)| !has(&change.address)) {
            return Err(JobError::failed(format!("the plan did not import {}", change.address)));
        }
        self.bench.push_state(&state, false).await?;
        wanted.iter().for_each(|(change, _)| self.session.say(format!("Imported {}", change.address)));
        Ok(())
    }

    /// Imports an object, first moving aside the one that it was made to replace.
    async fn replace(&self, one @ (change, id): &Wanted) -> Result<()> {
        let bench = self.bench;
        let before = bench.pull_state().await?;
        let mut displaced = None;
        if let Some((state, bytes)) = &before {
            let mut objects = state.contents.iter().flat_map(|contents| &contents.resources);
            let is_same_object = objects.any(|old| old.address == change.address && old.id.as_ref() == Some(id));
            let creates_first = change.actions == ["create", "delete"];
            let old = if creates_first && !is_same_object { OldObject::Deposed } else { OldObject::Gone };
            if let Some(vacated) = tfstate::vacate(bytes, &change.address, old)? {
                bench.push_state(&vacated, false).await?;
                displaced = Some(bytes);
            }
        }
        let result = self.import(one).await;
        match (&result, displaced) {
            (Err(_), Some(original)) => bench.push_state(original, true).await?,
            (Ok(()), Some(_)) => {
                let imported = bench.pull_state().await?.map(|(_, bytes)| tfstate::restore_deposed(&bytes));
                if let Some(state) = imported.transpose()?.flatten() {
                    bench.push_state(&state, false).await?;
                }
            }
            (_, None) => {}
        }
        result
    }
}
