"""A backend of the user's own, on moto."""

# For a `backend` block or a remote state's `config`. It takes the bucket and the endpoint.
SETTINGS = """
    bucket                      = "%s"
    region                      = "us-east-1"
    endpoints                   = { s3 = "%s" }
    use_path_style              = true
    access_key                  = "test"
    secret_key                  = "test"
    skip_credentials_validation = true
    skip_requesting_account_id  = true
"""
BACKEND = f"""
terraform {{
  backend "s3" {{
    key                         = "prod.tfstate"
    use_lockfile                = true{SETTINGS}  }}
}}
"""
