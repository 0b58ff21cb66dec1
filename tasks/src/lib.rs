//! Finds what cloud tasks describe, lowers them to Terraform JSON, and issues secrets and keypairs.
