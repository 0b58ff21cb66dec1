use super::*;

const GIT: (&str, Item) = (".git/HEAD", EMPTY);
const TOFU: Item = Text("nodejs 22\nopentofu 1.9.1\n");
const NODE: Item = Text("nodejs 20 # terraform");

/// The hidden files in the release of `live/app`, with their texts.
fn packed(items: &Items) -> Vec<String> {
    let repo = directory_of(&[items, &[("live/app/main.tf", EMPTY)]].concat());
    let release = render_path(&repo.path().join("live/app"), &Overrides::default()).unwrap();
    assert_eq!(release.contents.directory, ".");
    let names = release.names().into_iter().filter(|name| name.contains("version"));
    names.map(|name| format!("{name} {}", release.text(name))).collect()
}

#[test]
fn the_nearest_version_file_in_the_checkout_is_copied_to_the_top() {
    let (far, near) = ((".terraform-version", Text("1.5.7")), ("live/.opentofu-version", Text("1.9.1")));
    assert_eq!(packed(&[GIT, far, ("live/.tool-versions", NODE)]), [".terraform-version 1.5.7"]);
    assert_eq!(packed(&[GIT, far, near]), [".opentofu-version 1.9.1"]);
    assert_eq!(packed(&[GIT, far, ("live/app/.tool-versions", TOFU)]).len(), 1);
    assert_eq!(packed(&[GIT, far, (".opentofu-version", Link("v")), ("v", Text("1"))])[0], ".opentofu-version 1");
    assert!(packed(&[far, near]).is_empty());
}

#[test]
fn a_list_of_other_tools_does_not_hide_the_engine() {
    let both = packed(&[GIT, (".tool-versions", TOFU), ("live/app/.tool-versions", NODE)]);
    assert_eq!(both, [".tool-versions nodejs 20 # terraform\nnodejs 22\nopentofu 1.9.1\n"]);
}

#[test]
fn an_ignore_file_does_not_hide_a_version_file() {
    let items = [(".terraformignore", Text(".*")), (".terraform-version", Text("1.5.7")), ("app/main.tf", EMPTY)];
    let release = render_all(&items, &in_directory("app")).unwrap();
    assert_eq!(release.names(), [".terraform-version", "app/furrow.auto.tfvars", "app/main.tf"]);
}
