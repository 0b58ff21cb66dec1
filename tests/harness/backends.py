"""A backend of the user's own, on moto."""

BACKEND = """
terraform {
  backend "s3" {
    bucket                      = "%s"
    key                         = "prod.tfstate"
    region                      = "us-east-1"
    use_lockfile                = true
    endpoints                   = { s3 = "%s" }
    use_path_style              = true
    access_key                  = "test"
    secret_key                  = "test"
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
}
"""
