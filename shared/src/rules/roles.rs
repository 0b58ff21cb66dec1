//! Which role the engine works under.

use crate::model::{Phase, Workspace, role_account};
use crate::refusal::Refusal;

/// How much of a role's rights a session has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    ReadOnly,
    Whole,
}

/// Nothing if the workspace's runs do not get that role in this phase.
pub fn reach_of_role(workspace: &Workspace, role: &str, phase: Phase) -> Option<Reach> {
    let settings = &workspace.settings;
    let applies = settings.role.iter().chain(&settings.allowed_roles).any(|allowed| allowed == role);
    match (phase, &settings.plan_role) {
        (Phase::Plan, Some(planner)) => (planner == role).then_some(Reach::Whole),
        (Phase::Plan, None) => applies.then_some(Reach::ReadOnly),
        (Phase::Apply, _) => applies.then_some(Reach::Whole),
    }
}

/// `asked` is the role that the source names.
pub fn choose_role<'a>(
    workspace: &'a Workspace,
    asked: Option<&'a str>,
    phase: Phase,
) -> Result<Option<&'a str>, Refusal> {
    let (name, settings) = (&workspace.name, &workspace.settings);
    if let Some(asked) = asked.filter(|asked| reach_of_role(workspace, asked, Phase::Apply).is_none()) {
        return Err(Refusal::conflict(format!(
            "the source asks for the role {asked}, which `{name}` does not allow; an administrator can add it to `allowed_roles`"
        )));
    }
    match (asked.or(settings.role.as_deref()), settings.plan_role.as_deref()) {
        // The plan would describe one account, and be applied to another.
        (Some(applier), Some(planner)) if role_account(applier) != role_account(planner) => {
            Err(Refusal::conflict(format!(
                "`plan_role` is {planner}, but the apply would use {applier} in another account; use roles of one account"
            )))
        }
        (_, Some(planner)) if phase == Phase::Plan => Ok(Some(planner)),
        (applier, _) => Ok(applier),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_chooses_only_among_allowed_roles_and_never_for_its_plan() {
        let [main, extra, weak, foreign] = [("1", "main"), ("1", "extra"), ("1", "weak"), ("2", "main")]
            .map(|(digit, name)| format!("arn:aws:iam::{}:role/{name}", digit.repeat(12)));
        let mut workspace = Workspace::new("w".parse().unwrap());
        workspace.settings.set("role", &main).unwrap();
        assert_eq!(choose_role(&workspace, None, Phase::Plan), Ok(Some(&*main)));
        assert!(choose_role(&workspace, Some(&extra), Phase::Plan).is_err());
        assert_eq!(reach_of_role(&workspace, &main, Phase::Plan), Some(Reach::ReadOnly));

        workspace.settings.set("allowed_roles", &format!("{extra}, {foreign}")).unwrap();
        workspace.settings.set("plan_role", &weak).unwrap();
        assert_eq!(choose_role(&workspace, Some(&extra), Phase::Plan), Ok(Some(&*weak)));
        assert_eq!(choose_role(&workspace, Some(&extra), Phase::Apply), Ok(Some(&*extra)));
        assert_eq!([&main, &weak].map(|role| reach_of_role(&workspace, role, Phase::Plan)), [None, Some(Reach::Whole)]);
        assert!(choose_role(&workspace, Some(&foreign), Phase::Plan).unwrap_err().message.contains("another account"));
    }
}
