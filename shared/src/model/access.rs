//! Who may do what, in which workspaces.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::principal::role_without_path;
use crate::model::{GROUP_PREFIX, Limit, Pattern, Principal, USER_PREFIX, WorkspaceName};
use crate::refusal::Refusal;

/// A set of rights. Each is an IAM policy for the whole stack, and can be granted on some workspaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Reader,
    Previewer,
    Deployer,
    Approver,
    Administrator,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub role: Role,
    /// The ARN or the unique id of an IAM user or role, `user:` and an address, or `group:` and a name.
    pub principal: String,
    /// Every workspace, if it is left out.
    #[serde(default)]
    pub on: Pattern,
}

/// What one caller may do.
#[derive(Clone, Debug)]
pub struct Rights {
    pub who: Principal,
    /// Absent when IAM has allowed the call for the whole stack, and in the embedded home.
    grants: Option<Vec<Grant>>,
}

/// Each reaches past its workspace, to an account or a bucket that another team may use.
const STACK_WIDE_SETTINGS: [&str; 4] = ["role", "plan_role", "allowed_roles", "publish_state"];

impl Role {
    pub const ALL: [Self; 5] = [Self::Reader, Self::Previewer, Self::Deployer, Self::Approver, Self::Administrator];

    pub fn includes(self, other: Self) -> bool {
        self == other
            || matches!((self, other), (Self::Administrator, _) | (_, Self::Reader) | (Self::Deployer, Self::Previewer))
    }
}

impl std::str::FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|role| role.to_string().eq_ignore_ascii_case(text));
        found.ok_or("the roles are reader, previewer, deployer, approver and administrator")
    }
}

/// Whether it names a person or a group of the OpenID provider's.
pub(super) fn is_of_sign_in(text: &str) -> bool {
    let name = text.strip_prefix(USER_PREFIX).or(text.strip_prefix(GROUP_PREFIX)).unwrap_or_default();
    (1..=256).contains(&name.len()) && name.trim() == name && !name.contains(|c: char| c == '*' || c.is_control())
}

impl Grant {
    /// What is left of it. Where neither pattern lies within the other, that is nothing.
    fn within(&self, limit: &Limit) -> Vec<Self> {
        let on = match limit.on.covers(&self.on) {
            true => &self.on,
            false if self.on.covers(&limit.on) => &limit.on,
            false => return Vec::new(),
        };
        let is_allowed = |role| limit.roles.is_empty() || limit.roles.iter().any(|most| most.includes(role));
        let roles = Vec::from_iter(Role::ALL.into_iter().filter(|role| self.role.includes(*role) && is_allowed(*role)));
        let greatest = roles.iter().filter(|role| roles.iter().all(|other| other == *role || !other.includes(**role)));
        greatest.map(|role| Self { role: *role, principal: self.principal.clone(), on: on.clone() }).collect()
    }

    /// A grant to anything else would never match a caller. A role loses its path, so that it has one spelling.
    pub fn checked(self) -> Result<Self, Refusal> {
        let text = &self.principal;
        let is_id = (text.starts_with("AIDA") || text.starts_with("AROA"))
            && (16..=128).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
        let is_arn = match text.split(':').collect::<Vec<_>>()[..] {
            ["arn", partition, "iam", "", account, name] => {
                partition.starts_with("aws")
                    && account.len() == 12
                    && account.bytes().all(|byte| byte.is_ascii_digit())
                    && (name.starts_with("user/") || name.starts_with("role/"))
                    && !name.ends_with('/')
                    && name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'*')
            }
            _ => false,
        };
        if is_of_sign_in(text) {
            let is_address = text.starts_with(USER_PREFIX) && text.contains('@');
            return Ok(Self { principal: if is_address { text.to_ascii_lowercase() } else { text.clone() }, ..self });
        }
        if (is_id || is_arn) && text.len() <= 640 {
            return Ok(Self { principal: role_without_path(text, "role/").unwrap_or(text.clone()), ..self });
        }
        Err(Refusal::invalid(
            "a principal is the ARN or unique id of one IAM user or role, such as arn:aws:iam::123456789012:role/team-a, \
             and never a session; or `user:ADDRESS` or `group:NAME` for those who sign in. `furrow whoami` shows a person theirs",
        ))
    }
}

impl Rights {
    pub fn unlimited(who: Principal) -> Self {
        Self { who, grants: None }
    }

    /// Takes, of `all` grants, those to `who`, and of those what their token's limits leave.
    pub fn granted(who: Principal, mut all: Vec<Grant>) -> Self {
        all.retain(|grant| who.is(&grant.principal));
        if let Principal::Bearer(bearer) = &who {
            if bearer.is_unlimited {
                all = vec![Grant { role: Role::Administrator, principal: who.lasting_name(), on: Pattern::default() }];
            }
            for limit in bearer.limits() {
                all = all.iter().flat_map(|grant| grant.within(limit)).collect();
            }
        }
        Self { who, grants: Some(all) }
    }

    /// Absent if they are unlimited.
    pub fn grants(&self) -> Option<&[Grant]> {
        self.grants.as_deref()
    }

    pub fn is_unlimited(&self) -> bool {
        self.grants.is_none()
    }

    pub fn has(&self, role: Role, on: &Pattern) -> bool {
        let gives = |grant: &Grant| grant.role.includes(role) && grant.on.covers(on);
        self.grants.as_ref().is_none_or(|grants| grants.iter().any(gives))
    }

    /// Whether the pattern takes in all the workspaces of one of the caller's grants.
    pub fn lies_within(&self, on: &Pattern) -> bool {
        self.grants.iter().flatten().any(|grant| on.covers(&grant.on))
    }

    /// The workspaces whose states the caller's own code could read.
    pub fn reach(&self) -> Vec<Pattern> {
        let Some(grants) = &self.grants else { return vec![Pattern::default()] };
        grants.iter().filter(|grant| grant.role.includes(Role::Previewer)).map(|grant| grant.on.clone()).collect()
    }

    pub fn may_read(&self, name: &WorkspaceName) -> bool {
        self.has(Role::Reader, &name.into())
    }

    /// Besides being an administrator of the workspace.
    pub fn require_for_setting(&self, key: &str) -> Result<(), Refusal> {
        if !STACK_WIDE_SETTINGS.contains(&key) {
            return Ok(());
        }
        let required = self.require(&[Role::Administrator], &Pattern::default());
        required.map_err(|refusal| Refusal::forbidden(format!("`{key}` reaches past one workspace, and {refusal}")))
    }

    /// Any one of `roles` will do. The refusal is the same whether or not such a workspace exists.
    pub fn require(&self, roles: &[Role], on: &Pattern) -> Result<(), Refusal> {
        if roles.iter().any(|role| self.has(*role, on)) {
            return Ok(());
        }
        let (name, lasting) = (self.who.actor(), self.who.lasting_name());
        let role = roles.first().unwrap_or(&Role::Administrator);
        let place = if *on == Pattern::default() { "every workspace".to_owned() } else { format!("`{on}`") };
        if matches!(&self.who, Principal::Bearer(bearer) if bearer.limits().next().is_some()) {
            return Err(Refusal::forbidden(format!(
                "{name} lacks the role {role} on {place}; use a token that has it. `furrow whoami` shows what this one has"
            )));
        }
        Err(Refusal::forbidden(format!(
            "{name} lacks the role {role} on {place}; an administrator of {place} can run: \
             furrow access grant {role} {lasting} --on '{on}'"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> Pattern {
        text.parse().unwrap()
    }

    /// Every text of up to `length` of these characters.
    fn texts(characters: &str, length: usize) -> Vec<String> {
        let mut all = Vec::from_iter(characters.chars().map(String::from));
        for shorter in if length > 1 { texts(characters, length - 1) } else { Vec::new() } {
            all.extend(characters.chars().map(|last| format!("{shorter}{last}")));
        }
        all
    }

    #[test]
    fn a_pattern_matches_as_a_glob_does_and_covers_none_that_matches_more() {
        fn glob(pattern: &[u8], name: &[u8]) -> bool {
            match pattern {
                [] => name.is_empty(),
                [b'*', rest @ ..] => (0..=name.len()).any(|skipped| glob(rest, &name[skipped..])),
                [first, rest @ ..] => name.first() == Some(first) && glob(rest, &name[1..]),
            }
        }
        let (patterns, names) = (texts("ab*", 4), texts("ab", 5));
        for wide in &patterns {
            for name in &names {
                let found = pattern(wide).matches(&name.parse().unwrap());
                assert_eq!(found, glob(wide.as_bytes(), name.as_bytes()), "{wide} and {name}");
            }
            for narrow in patterns.iter().filter(|narrow| pattern(wide).covers(&pattern(narrow))) {
                let mut its_names = names.iter().filter(|name| glob(narrow.as_bytes(), name.as_bytes()));
                assert!(its_names.all(|name| glob(wide.as_bytes(), name.as_bytes())), "{wide} and {narrow}");
            }
        }
        assert!(pattern("a-*").covers(&pattern("a-prod-*")));
    }

    #[test]
    fn a_refusal_names_a_grant_that_would_cure_it() {
        let who = Principal::with_id("arn:aws:sts::123456789012:assumed-role/team/ada", "AROAEXAMPLETEAM000001:ada");
        let refusal = Rights::granted(who.clone(), Vec::new()).require(&[Role::Deployer], &pattern("a")).unwrap_err();
        let principal = "arn:aws:iam::123456789012:role/team";
        assert!(refusal.message.ends_with(&format!("furrow access grant deployer {principal} --on 'a'")));
        let grant = Grant { role: Role::Deployer, principal: principal.into(), on: pattern("a") };
        let with_path = Grant { principal: principal.replace("role/", "role/teams/"), ..grant.clone() };
        assert_eq!(with_path.checked().as_ref(), Ok(&grant));
        assert!(Rights::granted(who.clone(), vec![grant.clone()]).has(Role::Previewer, &pattern("a")));
        for never in [&who.actor().to_string(), "ada", "arn:aws:iam::123456789012:role/*", ""] {
            assert!(Grant { principal: never.into(), ..grant.clone() }.checked().is_err(), "{never}");
        }
    }
}
