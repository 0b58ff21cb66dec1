//! Writes configuration that adopts the objects of a live Kubernetes cluster.
