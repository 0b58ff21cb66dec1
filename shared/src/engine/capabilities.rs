//! All that differs between the engines and their versions.

use super::{EngineChoice, numbers};
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug)]
pub enum Capability {
    /// Everything that furrow asks of any engine.
    Basics,
    JsonInit,
    /// Variables in module sources, backends or encryption, which every command therefore reads.
    EarlyVariables,
    /// `apply` takes variables beside a saved plan.
    VariablesAtApply,
    TofuFiles,
    Exclude,
    RemovedBlocks,
    /// A `removed` block destroys unless its `lifecycle` says otherwise. Without this it always forgets.
    RemovedLifecycle,
    /// A state marks the attributes that the schema calls sensitive, besides those that got a sensitive value.
    SchemaMarksInState,
}

/// By name, each with the registry that it takes a provider from unless the source names one.
pub const ENGINES: [(&str, &str); 2] = [("terraform", "registry.terraform.io"), ("opentofu", "registry.opentofu.org")];

impl Capability {
    /// The first version that has it, for each of [`ENGINES`].
    fn since(self) -> [Option<&'static str>; 2] {
        match self {
            Self::Basics => [Some("1.5"), Some("1.6")],
            Self::JsonInit => [Some("1.9"), Some("1.7")],
            Self::EarlyVariables => [Some("1.15"), Some("1.8")],
            Self::VariablesAtApply => [Some("1.10"), Some("1.11")],
            Self::TofuFiles => [None, Some("1.8")],
            Self::Exclude => [None, Some("1.9")],
            Self::RemovedBlocks => [Some("1.7"), Some("1.7")],
            Self::RemovedLifecycle => [Some("1.7"), Some("1.10")],
            Self::SchemaMarksInState => [Some("1.9"), Some("1.8")],
        }
    }

    fn holders(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        ENGINES.into_iter().zip(self.since()).filter_map(|((name, _), since)| Some((name, since?)))
    }
}

impl EngineChoice {
    pub fn can(&self, capability: Capability) -> bool {
        capability.holders().any(|(name, since)| name == self.name && numbers(&self.version) >= numbers(since))
    }

    /// `what` is the thing that needs it, as the subject of a sentence.
    pub fn require(&self, capability: Capability, what: &str) -> Result<(), Refusal> {
        if self.can(capability) {
            return Ok(());
        }
        let holders = Vec::from_iter(capability.holders().map(|(name, since)| format!("{name} {since} or later")));
        Err(Refusal::invalid(format!(
            "{what} needs {}, and the engine is {self}; the `engine` setting chooses another",
            holders.join(", or ")
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn engine(text: &str) -> EngineChoice {
        text.parse().unwrap()
    }

    #[test]
    fn versions_are_compared_by_number_and_for_their_own_engine() {
        let takes_variables = |text| engine(text).can(Capability::VariablesAtApply);
        assert!(takes_variables("terraform@1.10.0-rc1") && takes_variables("opentofu@2.0.0"));
        assert!(!takes_variables("terraform@1.9.8") && !takes_variables("opentofu@1.10.6"));
    }

    #[test]
    fn a_refusal_names_the_versions_that_would_do() {
        let refusal = |text, capability| engine(text).require(capability, "this").unwrap_err().message;
        assert!(refusal("terraform@1.15.5", Capability::Exclude).contains("needs opentofu 1.9 or later, and"));
        assert!(refusal("terraform@1.4.7", Capability::Basics).contains("terraform 1.5 or later, or opentofu 1.6"));
    }
}
