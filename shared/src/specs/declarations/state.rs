//! What the `terraform` blocks of a root module say of its state. `files` are its configuration files.

use super::body::Body;
use super::{is_override, with_body};
use crate::text::shorten;

/// The arguments of the engines' backends that tell one state from another. None of them is a credential.
const PLACES: &str = "organization storage_account_name container_name bucket namespace schema_name
    prefix workspace_key_prefix key path secret_suffix address";
const LONGEST: usize = 1500;

/// Override files come last.
fn read<T>(files: &[(String, Vec<u8>)], read: impl Fn(&Body) -> Vec<T>) -> Vec<T> {
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|(name, _)| is_override(name));
    let of_file = |file: &Body, _| Vec::from_iter(file.blocks("terraform").iter().flat_map(|([], body)| read(body)));
    files.iter().flat_map(|(name, bytes)| with_body(name, bytes, of_file)).collect()
}

/// The method that encrypts `what`, which is `state` or `plan`. It is empty if the block names none.
pub fn encryption(files: &[(String, Vec<u8>)], what: &str) -> Option<String> {
    let methods = |settings: &Body| {
        let blocks = settings.blocks::<0>("encryption").into_iter().flat_map(|(_, body)| body.blocks::<0>(what));
        Vec::from_iter(blocks.map(|(_, body)| body.attribute("method").map(|it| it.code()).unwrap_or_default()))
    };
    read(files, methods).into_iter().reduce(|earlier, later| if later.is_empty() { earlier } else { later })
}

/// Such as `s3:bucket=states,key=prod`. What says only how to get there, as a region or a role does, is left out.
pub fn backend(files: &[(String, Vec<u8>)]) -> Option<String> {
    let backends = |settings: &Body| {
        let clouds = settings.blocks("cloud").into_iter().map(|([], body)| (["cloud".to_owned()], body));
        Vec::from_iter(settings.blocks("backend").into_iter().chain(clouds).map(|([kind], body)| place(&kind, &body)))
    };
    read(files, backends).pop()
}

fn place(kind: &str, body: &Body) -> String {
    let argument = |body: &Body, name: &str| {
        let text = body.attribute(name).map(|value| value.text().unwrap_or_else(|| value.code()))?;
        // A URL may hold a password, or a token after its path.
        let text = match text.split_once("://") {
            Some((_, rest)) => rest.rsplit('@').next()?.split('?').next()?,
            None => &text,
        };
        Some(format!("{name}={}", Vec::from_iter(text.split(char::is_control)).join(" ").trim()))
    };
    let mut arguments = Vec::from_iter(PLACES.split_whitespace().filter_map(|name| argument(body, name)));
    for ([], workspaces) in body.blocks("workspaces") {
        arguments.extend(["name", "prefix"].into_iter().filter_map(|name| argument(&workspaces, name)));
    }
    shorten(format!("{kind}:{}", arguments.join(",")).trim_end_matches(':'), LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(name: &str, text: &str) -> (String, Vec<u8>) {
        (name.to_owned(), text.as_bytes().to_vec())
    }

    #[test]
    fn a_backend_is_known_by_its_place_in_either_syntax() {
        let native =
            file("b.tf", "terraform {\n backend s3 {\n key = \"prod\"\n bucket = \"b\"\n secret_key = \"x\"\n }\n}");
        let json =
            file("b.tf.json", r#"{"terraform": {"backend": {"s3": {"bucket": "b", "key": "prod", "region": "r"}}}}"#);
        let http = file("a_override.tf", "terraform {\n backend \"http\" { address = \"https://u:p@h/s?t=1\" }\n}");
        let cloud = file("b.tf", "terraform {\n cloud {\n organization = \"o\"\n workspaces { name = \"w\" }\n }\n}");
        assert_eq!(backend(std::slice::from_ref(&native)).unwrap(), "s3:bucket=b,key=prod");
        assert_eq!(backend(&[json]).unwrap(), "s3:bucket=b,key=prod");
        assert_eq!(backend(&[http, native]).unwrap(), "http:address=h/s");
        assert_eq!(backend(&[cloud]).unwrap(), "cloud:organization=o,name=w");
        assert_eq!(backend(&[file("a.tf", "terraform {}")]), None);
    }

    #[test]
    fn encryption_is_found_however_it_is_spelt() {
        for (name, text, expected) in [
            (
                "a.tofu",
                "terraform {\n/* */ encryption {\n key_provider pbkdf2 k {}\n\tstate { method = m }\n}\n}",
                true,
            ),
            ("a.tf.json", r#"{"terraform":[{"encryption":{"state":{"method":"m"}}}]}"#, true),
            ("a.tf", "terraform {\n encryption {\n plan { method = m }\n }\n}\n# state {}", false),
        ] {
            assert_eq!(encryption(&[file(name, text)], "state").as_deref(), expected.then_some("m"), "{text}");
        }
    }
}
