//! Holds the template, the grants and the manual to the table of operations.

use furrow_api::{Call, Route, op, routes};
use furrow_shared::model::{Grant, Principal, Rights, Role};
use serde_json::json;

const TEMPLATE: &str = include_str!("../../../template.yaml");
const MANUAL: &str = include_str!("../../../docs/api.md");

fn is_open_to(route: &Route, role: Role) -> bool {
    route.roles.iter().any(|least| match (role, least) {
        (Role::Administrator, _) | (_, Role::Reader) | (Role::Deployer, Role::Previewer) => true,
        _ => role == *least,
    })
}

#[test]
fn each_policy_grants_exactly_the_operations_of_its_role() {
    for role in Role::ALL {
        let policy = TEMPLATE.split_once(&format!("\n  {role:?}Policy:\n")).unwrap().1;
        let lines = policy.lines().take_while(|line| line.is_empty() || line.starts_with("   "));
        let granted = Vec::from_iter(lines.filter_map(|line| Some(line.split_once("/$default/")?.1)));
        let path = |method: &str, name: &str| format!("{method}/v1/{name}");
        for route in routes() {
            let is_granted =
                [route.name, "*"].iter().any(|name| granted.contains(&&*path(route.method.as_str(), name)));
            assert_eq!(is_granted, is_open_to(route, role), "`{}` in {role:?}Policy of template.yaml", route.name);
        }
        let is_known = |grant: &str| routes().any(|route| path(route.method.as_str(), route.name) == grant);
        assert_eq!(granted.iter().find(|grant| !grant.ends_with('*') && !is_known(grant)), None);
    }
}

#[test]
fn a_grant_opens_exactly_the_operations_of_its_role_and_only_inside_its_pattern() {
    let (inside, outside) = ("a-prod-0123456789abcd", "b-prod-0123456789abcd");
    let places = [
        (json!({"workspace": "a-prod"}), true),
        (json!({"run": inside}), true),
        (json!({"on": "a-prod-*"}), true),
        (json!({"workspace": "b-prod"}), false),
        (json!({"steps": [{"workspace": "a-prod"}]}), true),
        (json!({"steps": [{"workspace": "a-prod"}, {"workspace": "b-prod"}]}), false),
        (json!({"workspace": "a-prod", "from": "b-prod"}), false),
        (json!({"run": outside}), false),
        (json!({"on": "*-prod"}), false),
        (json!({"workspace": "a-prod", "run": outside}), false),
        (json!({"workspace": "b-prod", "run": inside}), false),
        (json!({"workspace": "a-prod", "on": "b-*"}), false),
    ];
    for (role, route) in Role::ALL.into_iter().flat_map(|role| routes().map(move |route| (role, route))) {
        let grant = |principal: &str, on: &str| Grant { role, principal: principal.into(), on: on.parse().unwrap() };
        let rights = Rights::granted(Principal::named("AIDAME"), vec![grant("AIDAME", "a-*"), grant("AIDAOTHER", "*")]);
        let is_allowed = |fields| Call { route, fields, by_grants: true }.authorize(&rights).is_ok();
        for (fields, is_inside) in places.clone() {
            let expected = route.is_personal() || (is_inside && is_open_to(route, role));
            assert_eq!(is_allowed(fields.clone()), expected, "{role} calls `{}` with {fields}", route.name);
        }
        let is_for_all = route.method == "GET" || route.is_personal();
        assert_eq!(is_allowed(json!({})), is_for_all, "{role} calls `{}` for all", route.name);
    }
}

#[test]
fn the_manual_has_a_row_for_each_operation() {
    for route in routes() {
        let row = MANUAL.lines().find(|row| row.starts_with(&format!("| `{}` |", route.name)));
        let row = row.unwrap_or_else(|| panic!("docs/api.md has no row for `{}`", route.name));
        let names_roles = route.roles.iter().all(|role| row.contains(&format!("{role:?}")));
        assert!(route.method == "GET" || names_roles, "the least policy of `{}` in docs/api.md", route.name);
    }
}

#[test]
fn an_engine_option_of_the_wrong_type_is_named() {
    for (field, value) in [("parallelism", json!("ten")), ("refresh", json!(1)), ("target", json!([7]))] {
        let call = |fields| Call { route: routes().next().unwrap(), fields, by_grants: false };
        let of_run = call(json!({"workspace": "a", field: value})).parse::<op::Submit>().unwrap_err();
        let of_rollout = call(json!({"steps": [], field: value})).parse::<op::StartRollout>().unwrap_err();
        for refusal in [of_run, of_rollout] {
            assert!(refusal.message.starts_with(field), "{refusal}");
        }
    }
}
