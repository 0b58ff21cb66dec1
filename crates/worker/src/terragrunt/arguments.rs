//! Sorts the arguments that Terragrunt gives its engine by what furrow does with them.

use crate::{JobError, Result};

/// They are about a terminal, or say what furrow says anyway.
const NEEDLESS: &str = "no-color input auto-approve compact-warnings concise detailed-exitcode reconfigure out json";
const WITH_VALUE: [&str; 6] = ["var", "var-file", "backend-config", "out", "lock-timeout", "parallelism"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Arguments {
    pub variables: Vec<String>,
    pub backend: Vec<String>,
    pub parallelism: Option<String>,
    /// By name, those that are worth a word in the log.
    pub left_out: Vec<String>,
}

/// Any other argument would change the plan, and is refused.
pub(super) fn sort<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Arguments> {
    let (mut words, mut sorted) = (words.into_iter(), Arguments::default());
    while let Some(word) = words.next() {
        let flag = word.trim_start_matches('-');
        let (name, value) = match flag.split_once('=') {
            Some(pair) => pair,
            None if WITH_VALUE.contains(&flag) => (flag, words.next().unwrap_or_default()),
            None => (flag, ""),
        };
        match name {
            "var" | "var-file" => sorted.variables.push(format!("-{name}={value}")),
            "backend-config" => sorted.backend.push(format!("-{name}={value}")),
            "parallelism" => sorted.parallelism = Some(value.to_owned()),
            // It changes how a run goes, and not what it plans.
            "lock-timeout" => sorted.left_out.push(format!("-{name}")),
            "lock" | "refresh" if value == "true" => {}
            _ if NEEDLESS.split(' ').any(|needless| needless == name) => {}
            _ => {
                return Err(JobError::failed(format!(
                    "the unit gives the engine `-{name}`, which furrow does not pass on; remove it from \
                     `extra_arguments`, and use furrow's own option if there is one"
                )));
            }
        }
    }
    Ok(sorted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terragrunts_arguments_are_kept_in_order_dropped_or_refused() {
        let sorted = sort("-var a=b=c --var-file=x -out p -lock-timeout=2m -backend-config k=v".split(' ')).unwrap();
        assert_eq!(sorted.variables, ["-var=a=b=c", "-var-file=x"]);
        assert_eq!([sorted.backend, sorted.left_out], [["-backend-config=k=v"], ["-lock-timeout"]]);
        assert_eq!(sort(["-parallelism", "2"]).unwrap().parallelism.as_deref(), Some("2"));
        assert!(sort(["-target=secret"]).unwrap_err().to_string().contains("`-target`,"));
    }
}
