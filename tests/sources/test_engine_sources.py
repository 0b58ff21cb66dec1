"""What the bare engine accepts and reads also works through furrow."""


def test_unusual_but_valid_hcl_reaches_the_engine(site, engine, source):
    home = site.home(env={"FURROW_ENGINE": engine})
    files = {
        "app/main.tf": """
            variable "größen" {}
            module "m" {
              source = "../m"
              tags   = { team = "old", team = "new" }
            }
            output "all" { value = [module.m.tags, var.größen.a, var.größen.huge > 1e300] }
        """,
        "app/values.tfvars": "größen = { a = 1, a = 2, huge = 1e999 }\n",
        "m/main.tf": 'variable "tags" {}\noutput "tags" { value = var.tags }\n',
    }
    home.apply(source(files) / "app", "w", "--var-file=values.tfvars")
    assert home.outputs("w")["all"] == [{"team": "new"}, 2, True]


def test_files_that_are_read_from_above_the_source_reach_the_engine(site, engine, source):
    home = site.home(env={"FURROW_ENGINE": engine})
    files = {
        ".git/HEAD": "",
        "live/app/main.tf": """
            locals { policies = "${path.module}/../../policies" }
            module "m" { source = "./m" }
            output "all" {
              value = [file("../motd"), fileset(local.policies, "*.json"), module.m.text]
            }
        """,
        "live/app/m/main.tf": 'output "text" { value = templatefile("../hi", { name = "you" }) }',
        "live/motd": "welcome",
        "live/hi": "hello ${name}",
        "policies/a.json": "{}",
        "policies/notes.txt": "",
    }
    home.apply(source(files) / "live/app", "w")
    assert home.outputs("w")["all"] == ["welcome", ["a.json"], "hello you"]
