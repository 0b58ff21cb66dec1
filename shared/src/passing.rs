//! Tells failures that may pass by themselves from those that need a person.

/// What Go's network stack, the registries and the clouds say about congestion and outages.
/// An unknown host is absent on purpose: it is far more often a typing error.
const SIGNS: &[&str] = &[
    "throttlingexception",
    "throttling:",
    "requestlimitexceeded",
    "rate exceeded",
    "toomanyrequests",
    "too many requests",
    "serviceunavailable",
    "service unavailable",
    "bad gateway",
    "gateway timeout",
    "statuscode: 500",
    "statuscode: 503",
    "connection reset by peer",
    "connection refused",
    "i/o timeout",
    "tls handshake timeout",
    "client.timeout exceeded",
    "temporary failure in name resolution",
    "error acquiring the state lock",
];

/// True when there are errors and each of them may pass. One lasting error would fail the retry too.
pub fn may_pass(errors: &[String]) -> bool {
    let is_passing = |error: &String| {
        let error = error.to_lowercase();
        SIGNS.iter().any(|sign| error.contains(sign))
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
        assert!(may_pass(std::slice::from_ref(&throttled)));
        assert!(!may_pass(&[throttled, syntax]));
        assert!(!may_pass(&[]));
    }
}
