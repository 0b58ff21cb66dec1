use fastrand::Rng;

use super::*;

fn random_path(random: &mut Rng, number: usize) -> String {
    let folders = ["a", "a.b", "a b", "A", "é", ".hidden", ".terraform", "a-rather-long-name-for-a-folder-to-have"];
    let path: String = (0..random.usize(..4)).map(|_| format!("{}/", random.choice(folders).unwrap())).collect();
    format!("{path}{}{number}", random.choice(["f", "._f", "a."]).unwrap())
}

#[test]
fn equal_sources_give_equal_zips_in_any_form_and_order() {
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let noise: Vec<u8> = (0..4096).map(|_| random.u8(..16)).collect();
        let paths: Vec<_> = (0..random.usize(..30)).map(|number| random_path(&mut random, number)).collect();
        let mut items = vec![MAIN];
        for path in &paths {
            let kinds = [Folder, Script("true"), Link("sibling"), Bytes(&noise[random.usize(..4096)..])];
            items.push((path, random.choice(kinds).unwrap()));
        }
        let first = release(&items);
        random.shuffle(&mut items);
        assert_eq!(release(&items), first, "seed {seed}");
    }
}

#[test]
fn many_files_and_large_ones_keep_their_order_and_content() {
    let large = "a line that fills a large file\n".repeat(80_000);
    let names: Vec<_> = (0..600).map(|number| format!("files/{number}")).collect();
    let mut items: Vec<_> = names.iter().map(|name| (name.as_str(), Text(name))).collect();
    items.extend([MAIN, ("files/300-large", Text(&large))]);
    let release = release(&items);
    assert!(release.text("files/300-large") == large);
    assert!(names.iter().all(|name| release.text(name) == name));
}
