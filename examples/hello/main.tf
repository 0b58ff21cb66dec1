# terraform_data is built into the engine, so this needs no provider and no account.

variable "name" {
  description = "Whom to greet."
  type        = string
  default     = "world"
}

resource "terraform_data" "greeting" {
  input = "Hello, ${var.name}!"
}

output "greeting" {
  value = terraform_data.greeting.output
}

output "id" {
  value = terraform_data.greeting.id
}
