use super::*;

fn unpack(bytes: &[u8]) -> Result<Release, RenderError> {
    render_archive(bytes, &Overrides::default())
}

/// One entry with any header, and no end marker.
fn raw_entry(header: &tar::Header, content: &[u8]) -> Vec<u8> {
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

#[test]
fn a_lone_top_folder_is_entered_after_litter_is_dropped() {
    let items = [
        ("__MACOSX/site-2.3/._main.tf", Bytes(b"\0\x05\x16\x07")),
        ("._site-2.3", Bytes(b"\0\x05")),
        (".DS_Store", EMPTY),
        ("site-2.3/._main.tf", Bytes(b"\0\xff")),
        ("site-2.3/main.tf", EMPTY),
    ];
    for archive in [tar_of(&items), zip_of(&items)] {
        assert_eq!(unpack(&archive).unwrap(), release(&[MAIN]));
    }
}

#[test]
fn a_directory_is_named_from_inside_or_outside_the_top_folder() {
    let archive = tar_of(&[("repo/live/main.tf", EMPTY)]);
    assert_eq!(render_archive(&archive, &in_directory("live")).unwrap().contents.directory, "live");
    assert_eq!(render_archive(&archive, &in_directory("./repo/live")).unwrap().contents.directory, "repo/live");
    assert_refused(unpack(&archive), "(in the archive's `repo/`) has no configuration");
}

#[test]
fn unusual_tars_unpack() {
    let items =
        [("/", Folder), ("./", Folder), ("./a/b.txt", Text("old")), ("a", Folder), ("a//b.txt", Text("new")), MAIN];
    let global = raw_entry(&tar_header("pax_global_header", EntryType::XGlobalHeader, 15), b"15 comment=abc\n");
    let tar = [global, tar_of(&items)].concat();
    let expected = release(&[("a/b.txt", Text("new")), MAIN]);
    let in_two_members = [gzip(&tar[..700]), gzip(&tar[700..])].concat();
    let padded_for_a_pipe = [gzip(&tar), vec![0; 3000]].concat();
    for archive in [tar, in_two_members, padded_for_a_pipe] {
        assert_eq!(unpack(&archive).unwrap(), expected);
    }
}

#[test]
fn a_hard_link_becomes_a_copy() {
    let with_link = |target| {
        let mut link = tar_header("copy.tf", EntryType::Link, 0);
        link.set_link_name_literal(target).unwrap();
        link.set_cksum();
        let original = raw_entry(&tar_header("first.tf", EntryType::Regular, 3), b"# x");
        unpack(&[original, raw_entry(&link, b""), tar_of(&[])].concat())
    };
    assert_eq!(with_link("./first.tf").unwrap().text("copy.tf"), "# x");
    assert_refused(with_link("../first.tf"), "the hard link `copy.tf`");
}

#[test]
fn backslashes_in_a_zip_separate_folders() {
    let archive = zip_of(&[MAIN, ("modules\\net\\", EMPTY), ("modules\\net\\main.tf", EMPTY)]);
    assert_eq!(unpack(&archive).unwrap(), release(&[MAIN, ("modules/net/main.tf", EMPTY)]));
    assert_refused(unpack(&zip_of(&[MAIN, ("a/b", EMPTY), ("a\\b", EMPTY)])), "has `a/b` twice");
    assert_refused(unpack(&tar_of(&[MAIN, ("..\\b", EMPTY)])), "cannot hold the name `..\\b`");
}

#[test]
fn an_archive_cut_anywhere_is_refused() {
    let items = [MAIN, ("notes.txt", Text("some words"))];
    for (archive, step) in [(tar_of(&items), 64), (gzip(&tar_of(&items)), 1), (zip_of(&items), 1)] {
        for length in (0..archive.len()).step_by(step) {
            assert_refused(unpack(&archive[..length]), "make it again");
        }
    }
}

#[test]
fn a_wrong_checksum_is_refused() {
    let mut compressed = gzip(&tar_of(&[MAIN]));
    let checksum = compressed.len() - 8;
    compressed[checksum] ^= 1;
    assert_refused(unpack(&compressed), "damaged");

    let mut zip = zip_of(&[("main.tf", Text("# x"))]);
    let index = zip.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    zip[index + 16] ^= 1;
    assert_refused(unpack(&zip), "damaged");
}

#[test]
fn what_is_no_archive_is_refused_without_being_quoted() {
    let text = "password = \"swordfish\"\n".repeat(100);
    for bytes in [text.as_bytes(), &gzip(text.as_bytes())] {
        let message = unpack(bytes).unwrap_err().to_string();
        assert!(message.contains("not a tar.gz, tar or zip") && !message.contains("swordfish"), "{message}");
    }
}

#[test]
fn an_entry_cannot_leave_the_archive() {
    for name in ["../out.tf", "a/../../out.tf", "/srv/out.tf", "C:/out.tf"] {
        for archive in [tar_of(&[MAIN, (name, EMPTY)]), zip_of(&[MAIN, (name, EMPTY)])] {
            assert_refused(unpack(&archive), &format!("the entry `{name}` leaves the archive"));
        }
    }
    for items in [[("door", Link("..")), ("door/x", EMPTY)], [("door/x", EMPTY), ("door", Link(".."))]] {
        assert_refused(unpack(&tar_of(&items)), "`door` both as a folder and as a file or link");
    }
    assert_refused(unpack(&tar_of(&[("top/main.tf", EMPTY), ("top/x", Link("../top/main.tf"))])), "leaves the source");
}

#[test]
fn limits_are_named_before_the_content_is_read() {
    assert_refused(unpack(tar_header("big", EntryType::Regular, (1 << 30) + 1).as_bytes()), "1 GiB unpacked");
    assert_refused(unpack(&tar_of(&[(&"d/".repeat(65), Folder)])), "64 levels");
    assert_refused(unpack(&tar_of(&[(&"n".repeat(256), EMPTY)])), "255 bytes in a name");
    assert_refused(unpack(&tar_of(&[(&"n".repeat(2 << 20), EMPTY)])), "a tar header passes the limit");

    let thousand = gzip(&tar_header("again", EntryType::Directory, 0).as_bytes().repeat(1000));
    assert_refused(unpack(&thousand.repeat(101)), "100,000 entries");

    let sparse = tempfile::NamedTempFile::new().unwrap();
    sparse.as_file().set_len((256 << 20) + 1).unwrap();
    assert_refused(render_path(sparse.path(), &Overrides::default()), "256 MiB");
}
