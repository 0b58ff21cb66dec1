//! Converges files, packages and services, on this machine or through cloud-init.
