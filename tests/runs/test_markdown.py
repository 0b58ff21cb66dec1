"""`run show --format markdown`, as GitHub's own parser reads it."""

import re
from html.parser import HTMLParser

import cmarkgfm

from harness import plans

OWN_TAGS = {"h3", "h4", "p", "code", "pre", "blockquote", "strong", "details", "summary"}


class Comment(HTMLParser):
    """`texts` holds each piece of the rendered text, with the tags that are open around it."""

    def __init__(self, home, run):
        super().__init__()
        self.markdown = home.run("run", "show", run["id"], "--format", "markdown").stdout
        self.tags, self.texts, self._open = set(), [], []
        # This lets raw HTML through, so that the parser's own filter hides no mistake.
        unsafe = cmarkgfm.Options.CMARK_OPT_UNSAFE
        extensions = ["table", "autolink", "strikethrough", "tasklist"]
        self.feed(cmarkgfm.markdown_to_html_with_extensions(self.markdown, unsafe, extensions))
        assert self.tags <= OWN_TAGS and self._open == []

    def handle_starttag(self, tag, _attributes):
        self.tags.add(tag)
        self._open.append(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.texts.append((data, set(self._open)))

    def within(self, tag):
        return [text for text, tags in self.texts if tag in tags]

    def prose(self):
        return "".join(text for text, tags in self.texts if "code" not in tags)


def test_destructive_changes_come_first(home, source, workspace):
    run = plans.of_each_kind(home, source, workspace)
    comment = Comment(home, run)
    title = f"Deploy of {workspace}: 2 to add, 1 to change, 2 to destroy"
    assert "".join(comment.within("h3")) == title
    assert "This plan destroys 2 resources." in "".join(comment.within("blockquote"))
    assert comment.within("h4") == ["1 to destroy", "1 to replace", "1 to update", "1 to create"]
    destroyed, replaced, updated, created = comment.within("pre")
    assert destroyed.startswith("- terraform_data.z_destroyed\n")
    assert "triggers_replace = first → second (forces replacement)" in replaced
    assert "input.size = small → large" in updated
    assert "input = (sensitive)" in created and "hunter2" not in comment.markdown
    assert f"furrow run approve {run['id']}" in comment.within("code")
    assert "Left out" not in comment.prose()


def test_markup_stays_text(embedded, source, workspace):
    target = f'terraform_data.it["{plans.MARKUP}"]'
    directory = plans.full_of_markup(source)
    run = embedded.apply(directory, workspace, "--target", target, ok=False)
    comment = Comment(embedded, run)
    assert "failed" in "".join(comment.within("h3"))
    assert comment.within("h4") == ["Error", "1 warning", "1 to create"]
    error, _, created = comment.within("pre")
    assert plans.LINES in error
    assert created.startswith(f"+ {target}\n") and created.count(plans.MARKUP) == 2
    assert target in comment.within("code")
    assert not re.search("script|bold|@team|heading", comment.prose())


def test_runs_that_change_no_resource_say_so(embedded, source, workspace):
    def title(text, **options):
        run = embedded.plan(source({"main.tf": text}), workspace, "--preview", **options)
        return "".join(Comment(embedded, run).within("h3")).removeprefix(
            f"Preview of {workspace}: "
        )

    assert title("locals {}") == "no changes"
    assert title('output "a" { value = 1 }') == "only outputs change"
    assert title('output "a" { value = local.missing }', ok=False) == "failed"
