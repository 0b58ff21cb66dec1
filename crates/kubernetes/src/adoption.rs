//! Drafts a resource for each object, and keeps it only once a real plan has shown that it is safe.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use furrow_engine::Objection;
use furrow_shared::engine::phrases::Problem;

use crate::draft::{Draft, Misfit};
use crate::neighbours::Neighbours;
use crate::object::Object;
use crate::output::{File, Format, Resource};
use crate::provider::Provider;
use crate::schema::MANIFEST;
use crate::verdict::{Change, alters_text, judge, rolls_out};
use crate::{Event, Failed, ImportError, Imported, Result, Summary};

/// The engine's time and memory grow faster than its plan does, so large imports are planned in parts.
const OBJECTS_PER_PLAN: usize = 500;
/// Enough to find several objects that crash the provider. After more, it is taken to crash on anything.
const MOST_CRASHES: usize = 50;

pub(crate) struct Adoption<'a> {
    pub provider: &'a Provider<'a>,
    pub neighbours: &'a Neighbours,
    pub format: Format,
    pub summary: &'a mut Summary,
}

struct Candidate<'a> {
    object: &'a Object<'a>,
    resource: Resource,
}

/// Nothing for a candidate that the plan did not get to.
type Verdict = Option<Result<(), Misfit>>;

impl Candidate<'_> {
    fn manifest_kind(&self) -> Option<&str> {
        (self.resource.draft.r#type == MANIFEST).then_some(&self.object.kind.name)
    }
}

impl<'a> Adoption<'a> {
    pub async fn adopt(mut self, objects: &'a [Object<'a>], on_event: &dyn Fn(Event)) -> Result<Vec<Resource>> {
        let (mut waiting, mut adopted) = (self.first_choices(objects), Vec::new());
        // Errors in reading an object name none. After one, each kind of manifest is planned apart, so that a kind which
        // the provider cannot read costs only its own objects.
        let mut keeps_apart = false;
        // Nor does a crash. The plans after one are halved until its object stands alone.
        let (mut limit, mut crashes) = (OBJECTS_PER_PLAN, 0);
        while let Some(first) = waiting.front() {
            on_event(Event::Checked { done: objects.len() - waiting.len(), total: objects.len() });
            let is_alike = |each: &Candidate| each.manifest_kind() == first.manifest_kind();
            let size = waiting.iter().take(limit).take_while(|each| !keeps_apart || is_alike(each)).count();
            let (is_mixed, has_manifests) = (!waiting.iter().take(size).all(is_alike), first.manifest_kind().is_some());
            let batch = Vec::from_iter(waiting.drain(..size));
            let verdicts = match self.try_out(&batch).await {
                Err(ImportError::Plan(_)) if is_mixed => {
                    keeps_apart = true;
                    waiting.extend(batch);
                    waiting.make_contiguous().sort_by(|one, other| one.manifest_kind().cmp(&other.manifest_kind()));
                    continue;
                }
                Err(ImportError::Plan(cause)) if has_manifests => vec![Some(Err(format!("answers: {cause}"))); size],
                Err(ImportError::Plan(cause))
                    if Problem::of_text(&cause).is_unanswered_call() && crashes < MOST_CRASHES =>
                {
                    crashes += 1;
                    if size > 1 {
                        limit = size.div_ceil(2);
                        batch.into_iter().rev().for_each(|candidate| waiting.push_front(candidate));
                        continue;
                    }
                    limit = OBJECTS_PER_PLAN;
                    vec![Some(Err("crashes on it".into()))]
                }
                verdicts => verdicts?,
            };
            for (candidate, verdict) in batch.into_iter().zip(verdicts) {
                let object = candidate.object;
                match verdict {
                    None => waiting.push_back(candidate),
                    Some(Ok(())) => adopted.push(candidate.resource),
                    Some(Err(misfit)) if candidate.manifest_kind().is_some() => {
                        self.fail(object, format!("{MANIFEST} {misfit}"));
                    }
                    Some(Err(misfit)) => {
                        let resource = |draft| Resource::new(object, candidate.resource.name, draft);
                        let second = self.second_choice(object, misfit).map(resource);
                        waiting.extend(second.map(|resource| Candidate { object, resource }));
                    }
                }
            }
        }
        self.summary.imported.sort_by(|one, other| (&one.resource, &one.id).cmp(&(&other.resource, &other.id)));
        Ok(adopted)
    }

    fn first_choices(&mut self, objects: &'a [Object<'a>]) -> VecDeque<Candidate<'a>> {
        let mut names = BTreeSet::new();
        let candidate = |object: &'a Object<'a>| {
            let name = Resource::unique_name(object, &mut names);
            let schema = self.provider.schema.of(&object.kind.r#type).filter(|_| object.kind.r#type != MANIFEST);
            let draft = match schema.map(|schema| Draft::typed(object, schema, self.neighbours)) {
                None => Draft::manifest(object, self.neighbours, None),
                Some(Ok(draft)) => draft,
                Some(Err(misfit)) => self.second_choice(object, misfit)?,
            };
            Some(Candidate { object, resource: Resource::new(object, name, draft) })
        };
        objects.iter().filter_map(candidate).collect()
    }

    async fn try_out(&mut self, batch: &[Candidate<'_>]) -> Result<Vec<Verdict>> {
        // One for each object, so that the file in an error tells whose it is.
        let file = |(index, each): (usize, &Candidate)| {
            self.format.file(format!("object-{index}").as_ref(), &each.resource.blocks())
        };
        let files = Vec::from_iter(batch.iter().enumerate().map(file));
        match self.provider.plan(&files).await? {
            Ok(changes) => Ok(batch.iter().map(|each| Some(self.accept(each, &changes))).collect()),
            Err(objections) => blame(batch, &files, &objections),
        }
    }

    fn second_choice(&mut self, object: &Object, misfit: Misfit) -> Option<Draft> {
        // Every plan would print the data of a Secret that is held as a manifest.
        if object.built_in_kind() == "Secret" {
            self.fail(object, format!("{} {misfit}", object.kind.r#type));
            return None;
        }
        Some(Draft::manifest(object, self.neighbours, Some(misfit)))
    }

    fn fail(&mut self, object: &Object, cause: String) {
        self.summary.failed.push(Failed { resource: object.kind.name.clone(), id: object.id(), cause });
    }

    fn accept(&mut self, candidate: &Candidate, changes: &BTreeMap<String, Change>) -> Result<(), Misfit> {
        let (object, draft, address) = (candidate.object, &candidate.resource.draft, candidate.resource.address());
        let change = changes.get(&address).ok_or("did not plan it")?;
        let update = judge(object, draft, change)?;
        let (resource, id) = (object.kind.name.clone(), object.id());
        if alters_text(draft, change) {
            let problem = "text that the engine would turn into Unicode's composed form (NFC)";
            if update.is_some() {
                return Err(format!("cannot keep {problem}"));
            }
            self.summary.warnings.push(format!("{resource} {id} holds {problem} when an edit rewrites it"));
        }
        if draft.r#type != MANIFEST && rolls_out(object) && update.as_ref().is_none_or(|update| !update.restarts_pods) {
            self.summary.warnings.push(format!(
                "{resource} {id} needs no defaults now. The first edit of its spec may still restart its pods, \
                 because the provider then writes `false` into unset fields where that means the same"
            ));
        }
        let manifest_because = draft.manifest_because.as_ref().map(|misfit| format!("{} {misfit}", object.kind.r#type));
        self.summary.imported.push(Imported { resource, id, address, manifest_because, update });
        Ok(())
    }
}

/// A verdict for each candidate that an error names. The others have to be planned again.
fn blame(batch: &[Candidate], files: &[File], objections: &[Objection]) -> Result<Vec<Verdict>> {
    let mut verdicts = vec![None; batch.len()];
    for objection in objections {
        let words = format!("{}: {}", objection.summary, objection.detail);
        let text = Vec::from_iter(words.trim_end_matches([':', ' ', '.']).split_whitespace()).join(" ");
        let is_named = |(candidate, file): (&Candidate, &File)| {
            let address = candidate.resource.address();
            objection.file() == Some(&file.path)
                || objection.address.as_ref() == Some(&address)
                || text.contains(&format!("\"{address}\""))
        };
        let culprit = batch.iter().zip(files).position(is_named);
        // A provider that crashes takes its other calls with it.
        match culprit.filter(|_| !Problem::of_text(&text).is_unanswered_call()) {
            Some(index) => verdicts[index] = Some(Err(format!("answers: {text}"))),
            None => return Err(ImportError::Plan(text)),
        }
    }
    Ok(verdicts)
}
