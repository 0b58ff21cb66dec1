//! Tells failures that may pass by themselves from those that need a person.

/// What the clouds and the registries say when they turn a request away for now.
const REFUSALS: &[&str] = &[
    "throttlingexception",
    "throttling:",
    "requestlimitexceeded",
    "rate exceeded",
    "toomanyrequests",
    "too many requests",
    "serviceunavailable",
    "service unavailable",
    "statuscode: 503",
    "error acquiring the state lock",
];

/// Outages, which leave it open whether the request was carried out.
/// An unknown host is absent on purpose: it is far more often a typing error.
const OUTAGES: &[&str] = &[
    "bad gateway",
    "gateway timeout",
    "statuscode: 500",
    "connection reset by peer",
    "connection refused",
    "i/o timeout",
    "tls handshake timeout",
    "client.timeout exceeded",
    "temporary failure in name resolution",
];

/// True when there are errors and each of them may pass. One lasting error would fail the retry too.
/// Once resources have been touched an outage needs a person, because a retry could make an object twice.
pub fn may_pass(errors: &[String], touched_resources: bool) -> bool {
    let is_passing = |error: &String| {
        let error = error.to_lowercase();
        REFUSALS.iter().chain(OUTAGES.iter().filter(|_| !touched_resources)).any(|sign| error.contains(sign))
    };
    !errors.is_empty() && errors.iter().all(is_passing)
}

#[cfg(test)]
mod tests {
    use super::may_pass;

    #[test]
    fn one_lasting_error_outweighs_passing_ones() {
        let throttled = "api error RequestLimitExceeded: slow down".to_owned();
        let syntax = "Error: Missing expression".to_owned();
        assert!(may_pass(std::slice::from_ref(&throttled), true));
        assert!(!may_pass(&[throttled, syntax], false));
        assert!(!may_pass(&[], false));
    }

    #[test]
    fn an_outage_passes_only_before_anything_is_touched() {
        let outage = ["read tcp: i/o timeout".to_owned()];
        assert!(may_pass(&outage, false) && !may_pass(&outage, true));
    }
}
