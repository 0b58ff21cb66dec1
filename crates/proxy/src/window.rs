//! Decides how many reads one provider has under way. It has no I/O, and is told the time.
//!
//! All services share the engine's usual ten slots, so a cloud that throttles them together never sees more than it
//! would from the engine alone. Each service earns slots of its own by prompt answers, and loses them by late ones. A
//! provider retries a throttled call by itself, so lateness is all that shows of it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use furrow_shared::model::ReadLimits;

/// The engine's default `-parallelism`.
pub(crate) const USUAL: usize = 10;
const MOST_EARNED: f64 = 118.;
/// A type's usual time is the lower quartile of its first answers, but for those that haste may have made late.
const SAMPLES: usize = 32;
/// Less than the SDKs wait after being throttled, and more than a busy processor adds.
const SLACK: Duration = Duration::from_millis(450);
/// What a prompt answer earns while a service is doubted.
const CAREFUL_STEP: f64 = 0.1;
/// How many prompt answers in a row end the doubt. It doubles each time that was wrong.
const FIRST_PATIENCE: usize = 100;

struct Service {
    earned: f64,
    in_use: usize,
    /// The prompt answers that are still to come before it is trusted.
    doubt: usize,
    patience: usize,
}

struct Kind {
    service: usize,
    /// Sorted.
    samples: Vec<Duration>,
}

struct Read {
    kind: usize,
    since: Duration,
    is_shared: bool,
    is_late: bool,
    has_waited: bool,
    is_hurried: bool,
}

/// `T` stands for a read that waits.
pub(crate) struct Window<T> {
    learnt: ReadLimits,
    services: (BTreeMap<String, usize>, Vec<Service>),
    kinds: (BTreeMap<String, usize>, Vec<Kind>),
    waiting: VecDeque<(usize, Duration, T)>,
    reads: BTreeMap<u64, Read>,
    admitted: u64,
    shared_in_use: usize,
    /// It has had more under way than the engine alone would.
    pub has_hurried: bool,
}

/// By its first two words, such as `aws_ssm`. Providers do not say which service a type belongs to.
fn service_of(kind: &str) -> &str {
    kind.match_indices('_').nth(1).map_or(kind, |(end, _)| &kind[..end])
}

fn index<V>((names, values): &mut (BTreeMap<String, usize>, Vec<V>), name: &str, new: V) -> usize {
    *names.entry(name.to_owned()).or_insert_with(|| {
        values.push(new);
        values.len() - 1
    })
}

impl Service {
    fn punish(&mut self) {
        self.patience = self.patience.saturating_mul(if self.doubt == 0 { 2 } else { 1 });
        (self.earned, self.doubt) = ((self.earned * 0.9 - 2.).max(0.), self.patience);
    }
}

impl<T> Window<T> {
    pub fn new(learnt: ReadLimits) -> Self {
        let (services, kinds, waiting, reads) = Default::default();
        Self { learnt, services, kinds, waiting, reads, admitted: 0, shared_in_use: 0, has_hurried: false }
    }

    pub fn arrive(&mut self, kind: &str, now: Duration, read: T) {
        let learnt = self.learnt.get(service_of(kind));
        let earned = learnt.map_or(0., |limit| f64::from(*limit).min(MOST_EARNED));
        let doubt = learnt.map_or(0, |_| FIRST_PATIENCE);
        let service = Service { earned, in_use: 0, doubt, patience: FIRST_PATIENCE };
        let service = index(&mut self.services, service_of(kind), service);
        self.waiting.push_back((index(&mut self.kinds, kind, Kind { service, samples: Vec::new() }), now, read));
    }

    /// Those that may start now, oldest first, each with the number to give to [`Self::answer`].
    pub fn admit(&mut self, now: Duration) -> Vec<(u64, T)> {
        let mut started = Vec::new();
        for (kind, arrived, read) in std::mem::take(&mut self.waiting) {
            let service = &mut self.services.1[self.kinds.1[kind].service];
            let is_shared = service.in_use >= service.earned as usize;
            if is_shared && self.shared_in_use >= USUAL {
                self.waiting.push_back((kind, arrived, read));
                continue;
            }
            *(if is_shared { &mut self.shared_in_use } else { &mut service.in_use }) += 1;
            let is_hurried = self.reads.len() >= USUAL;
            (self.admitted, self.has_hurried) = (self.admitted + 1, self.has_hurried || is_hurried);
            self.reads.insert(
                self.admitted,
                Read { kind, since: now, is_shared, is_late: false, has_waited: arrived < now, is_hurried },
            );
            started.push((self.admitted, read));
        }
        started
    }

    pub fn answer(&mut self, number: u64, now: Duration, was_refused: bool) {
        self.note_late_reads(now);
        let Some(read) = self.reads.remove(&number) else { return };
        let own = self.kinds.1[read.kind].service;
        let is_wanted = read.has_waited || self.waiting.iter().any(|(kind, ..)| self.kinds.1[*kind].service == own);
        let (kind, service) = (&mut self.kinds.1[read.kind], &mut self.services.1[own]);
        *(if read.is_shared { &mut self.shared_in_use } else { &mut service.in_use }) -= 1;
        if was_refused {
            return service.punish();
        }
        if kind.samples.len() < SAMPLES && !(read.is_late && read.is_hurried) {
            kind.samples.push(now - read.since);
            kind.samples.sort();
        }
        if !read.is_late {
            let step = if service.doubt > 0 { CAREFUL_STEP } else { 1. };
            service.earned = (service.earned + if is_wanted { step } else { 0. }).min(MOST_EARNED);
            service.doubt = service.doubt.saturating_sub(1);
        }
    }

    /// A throttled read may sleep for long, so it counts against its service before it is answered.
    fn note_late_reads(&mut self, now: Duration) {
        for read in self.reads.values_mut().filter(|read| !read.is_late) {
            let kind = &self.kinds.1[read.kind];
            let Some(usual) = kind.samples.get(kind.samples.len() / 4) else { continue };
            if now - read.since > *usual + SLACK.max(*usual / 2) {
                read.is_late = true;
                self.services.1[kind.service].punish();
            }
        }
    }

    pub fn drop_waiting(&mut self) {
        self.waiting.clear();
    }

    pub fn limits(&self) -> ReadLimits {
        self.services.0.iter().map(|(name, at)| (name.clone(), self.services.1[*at].earned as u16)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const PROMPT: u64 = 400;

    /// Reads them all. `takes` gives the milliseconds of a read from its type and how many are under way. Returns the
    /// milliseconds of the whole, how many were under way at each start, and what was learnt.
    fn play(kinds: &[String], learnt: ReadLimits, takes: impl Fn(&str, usize) -> u64) -> (u64, Vec<usize>, ReadLimits) {
        let (mut window, mut due, mut loads, mut now) = (Window::new(learnt), BTreeSet::new(), Vec::new(), 0);
        kinds.iter().for_each(|kind| window.arrive(kind, Duration::ZERO, kind));
        loop {
            for (number, kind) in window.admit(Duration::from_millis(now)) {
                loads.push(due.len() + 1);
                due.insert((now + takes(kind, due.len() + 1), number));
            }
            let Some((at, number)) = due.pop_first() else { break };
            now = at;
            window.answer(number, Duration::from_millis(now), false);
        }
        assert_eq!(loads.len(), kinds.len());
        (now, loads, window.limits())
    }

    fn many(count: usize, kind: impl Fn(usize) -> String) -> Vec<String> {
        (0..count).map(kind).collect()
    }

    #[test]
    fn a_prompt_service_is_read_ever_faster_and_the_next_plan_starts_there() {
        let kinds = many(500, |_| "aws_ssm_parameter".into());
        let (first, loads, learnt) = play(&kinds, ReadLimits::new(), |_, _| PROMPT);
        assert!(first <= 7 * PROMPT && loads.iter().max() == Some(&128), "{first}");
        assert_eq!(learnt, [("aws_ssm".to_owned(), 118)].into());
        assert_eq!(play(&kinds, learnt, |_, _| PROMPT).0, 4 * PROMPT);
    }

    #[test]
    fn types_that_are_throttled_together_fall_back_to_about_the_usual_ten() {
        let kinds = many(2000, |at| format!("aws_type{}_thing", at % 4));
        let (_, loads, _) = play(&kinds, ReadLimits::new(), |_, load| if load > USUAL { 4 * PROMPT } else { PROMPT });
        assert!(loads[500..].iter().all(|load| *load <= 2 * USUAL), "{loads:?}");
    }

    #[test]
    fn a_late_service_does_not_hold_back_a_prompt_one() {
        let kinds = many(1000, |at| ["aws_iam_role", "aws_ssm_parameter"][at % 2].into());
        let is_late = |kind: &str, load| kind == "aws_iam_role" && load > USUAL;
        let (.., learnt) =
            play(&kinds, ReadLimits::new(), |kind, load| if is_late(kind, load) { 3000 } else { PROMPT });
        assert!(learnt["aws_iam"] < 10 && learnt["aws_ssm"] > 60, "{learnt:?}");
    }

    #[test]
    fn a_type_that_is_always_slow_is_not_late_beside_a_quick_one() {
        let kinds = many(400, |at| ["aws_s3_bucket", "aws_s3_object"][at % 2].into());
        let (.., learnt) = play(&kinds, ReadLimits::new(), |kind, _| if kind == "aws_s3_bucket" { 5000 } else { 50 });
        assert_eq!(learnt["aws_s3"], 118);
    }
}
