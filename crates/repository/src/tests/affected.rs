use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

fn affected(repository: &Repository, since: Option<&str>) -> BTreeMap<String, Vec<String>> {
    repository.project().affected(since).unwrap().1.into_iter().map(|it| (it.name.to_string(), it.because)).collect()
}

#[test]
fn a_branch_is_held_against_where_it_left_main() {
    let file =
        "workspaces:\n- {name: a, directory: a}\n- {name: b, directory: b, after: a}\n- {name: c, directory: c}\n";
    let repository = Repository::of(&[
        ("furrow.yaml", &format!("{file}- {{name: d, directory: c}}")),
        ("a/main.tf", "module \"m\" { source = \"../m\" }"),
        ("b/main.tf", ""),
        ("c/main.tf", ""),
        ("m/main.tf", ""),
    ])
    .committed();
    repository.git("branch topic");
    repository.write("c/main.tf", "# on main");
    repository.git("commit -qam later");
    repository.git("checkout -q topic");
    assert!(affected(&repository, None).is_empty());
    repository.write("m/main.tf", "# changed");
    repository.write("furrow.yaml", &format!("{file}- {{name: e, directory: c}}"));
    repository.git("commit -qam topic");
    let expected = [("a", "m/main.tf"), ("b", "upstream a"), ("e", "it is new")];
    assert_eq!(affected(&repository, None), expected.map(|(name, why)| (name.into(), vec![why.into()])).into());
    assert_eq!(repository.project().compare(None).unwrap().unlisted[0].as_str(), "d");
    assert!(affected(&repository, Some("HEAD")).is_empty());
    let provenance = repository.project().provenance();
    assert_eq!(
        (provenance.branch.unwrap(), provenance.subject.unwrap(), provenance.is_dirty),
        ("topic".into(), "topic".into(), false)
    );
}

const FOLDERS: [&str; 10] = ["", "w/", "w/0/", "w/1/", "w/2/", "w/0/sub/", "m/0/", "m/1/", "data/", "data/deep/"];
const NAMES: [&str; 8] =
    ["a.txt", "b.txt", "x.tf", "e.tfvars", "z.auto.tfvars", ".terraform-version", ".terraformignore", "link"];

fn content(random: &mut fastrand::Rng, path: &str) -> String {
    let (number, up) = (random.u8(..2), "../".repeat(path.matches('/').count()));
    match path.rsplit('.').next().unwrap() {
        "tf" => match random.u8(..5) {
            0 | 1 => format!("module \"m\" {{ source = \"./{up}m/{number}\" }}\n"),
            2 => format!("locals {{ a = file(\"${{path.module}}/{up}data/a.txt\") }}\n"),
            3 => format!("locals {{ a = fileset(\"${{path.module}}/{up}data\", \"**/b.txt\") }}\n"),
            _ => format!("# {number}\n"),
        },
        "tfvars" => format!("v = {number}\n"),
        "terraformignore" => ["*.txt", "sub/"][usize::from(number)].to_owned(),
        _ => format!("1.9.{number}\n"),
    }
}

fn edit(repository: &Repository, random: &mut fastrand::Rng) {
    let pick =
        |random: &mut fastrand::Rng| format!("{}{}", random.choice(FOLDERS).unwrap(), random.choice(NAMES).unwrap());
    let name = pick(random);
    let path = repository.path(&name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let is_plain = path.is_file() && !path.is_symlink() && name != "w/e.tfvars";
    match random.u8(..4) {
        _ if name.ends_with("link") => {
            let target = random.choice(["data/a.txt", "data/deep", "m/1/b.txt"]).unwrap();
            // A render refuses a link to its own folder.
            if std::fs::remove_file(&path).is_err() && !name.starts_with(target) {
                symlink("../".repeat(name.matches('/').count()) + target, &path).unwrap();
            }
        }
        0 if is_plain => std::fs::remove_file(path).unwrap(),
        1 if is_plain => std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap(),
        2 if is_plain => std::fs::rename(path, repository.path("data/moved")).unwrap(),
        _ => repository.write(&name, &content(random, &name)),
    }
}

fn project_file(random: &mut fastrand::Rng) -> String {
    let more =
        ["", "var_files: ../e.tfvars", "watch: '../../data/*.txt'", "engine: opentofu@1.9.0", "variables: {v: 3}"];
    let entries = (0..3).map(|n| format!("- {{name: w{n}, directory: w/{n}, {}}}\n", random.choice(more).unwrap()));
    format!("workspaces:\n{}", String::from_iter(entries))
}

/// With no edges and the same entries, nothing else is affected either.
#[test]
fn the_affected_are_those_whose_rendered_content_differs() {
    let (mut differing, mut same) = (0, 0);
    for seed in 0..60 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let repository =
            Repository::of(&[("furrow.yaml", &project_file(random)), ("w/e.tfvars", ""), ("data/keep", "")]);
        for path in ["w/0/main.tf", "w/1/main.tf", "w/2/main.tf", "m/0/main.tf"] {
            repository.write(path, &content(random, path));
        }
        (0..30).for_each(|_| edit(&repository, random));
        let repository = repository.committed();
        let releases = || {
            // git keeps no empty folder, so no clone would have one.
            FOLDERS.iter().rev().for_each(|it| drop(std::fs::remove_dir(repository.path(it))));
            let project = repository.project();
            let release = |member| render(&project, member, Overrides::default()).unwrap();
            BTreeMap::from_iter(project.members.values().map(|member| (member.name.to_string(), release(member))))
        };
        let before = releases();
        repository.git("checkout -qb topic");
        for step in ["commit -qam next --allow-empty", "add -A", "status"] {
            (0..random.u8(..4)).for_each(|_| edit(&repository, random));
            repository.git(step);
        }
        let keeps_entries = random.u8(..5) > 0;
        if !keeps_entries {
            repository.write("furrow.yaml", &project_file(random));
        }
        let expected =
            BTreeSet::from_iter(releases().into_iter().filter(|(name, now)| before[name] != *now).map(|it| it.0));
        let found = BTreeSet::from_iter(affected(&repository, None).into_keys());
        assert!(
            found.is_superset(&expected) && (found == expected || !keeps_entries),
            "seed {seed}: {found:?}, not {expected:?}"
        );
        (differing, same) = (differing + expected.len(), same + 3 - expected.len());
    }
    assert!(differing > 15 && same > 15, "{differing} differed and {same} did not");
}
