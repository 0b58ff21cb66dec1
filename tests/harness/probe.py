"""A configuration whose applies can be counted, held up and failed from outside."""

import json

CONFIGURATION = """
variable "value" {
  type    = string
  default = "1"
}

resource "terraform_data" "probe" {
  triggers_replace = var.value

  provisioner "local-exec" {
    environment = { VALUE = var.value }
    command     = <<-EOT
      cd %s
      echo "start $VALUE" >> events
      while [ -e gate ]; do sleep 0.05; done
      if [ -e fault ]; then cat fault; rm fault; exit 1; fi
      sleep %s
      echo "end $VALUE" >> events
    EOT
  }
}

output "value" {
  value = var.value
}
"""


class Probe:
    def __init__(self, directory, seconds=0):
        self.directory = directory
        self.source = directory / "source"
        self.source.mkdir()
        text = CONFIGURATION % (json.dumps(str(directory)), seconds)
        (self.source / "main.tf").write_text(text)

    def events(self):
        path = self.directory / "events"
        return path.read_text().splitlines() if path.exists() else []

    def applied(self):
        """The values whose apply began, in order."""
        return [line.split()[1] for line in self.events() if line.startswith("start")]

    def close_gate(self):
        (self.directory / "gate").touch()

    def open_gate(self):
        (self.directory / "gate").unlink(missing_ok=True)

    def fail_once(self, message):
        (self.directory / "fault").write_text(message)
