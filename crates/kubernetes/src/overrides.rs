//! kubectl's connection flags, each of which beats what the kubeconfig says.

use std::path::PathBuf;
use std::time::Duration;

use kube::config::{AuthInfo, Cluster};

use crate::Result;
use crate::error::invalid;

#[derive(Default)]
pub struct Overrides {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub token: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub request_timeout: Option<String>,
}

impl Overrides {
    pub(crate) fn apply_to_cluster(&self, cluster: &mut Cluster) -> Result<()> {
        if let Some(server) = self.server_url()? {
            cluster.server = Some(server);
            cluster.tls_server_name = None;
        }
        cluster.tls_server_name = self.tls_server_name.clone().or(cluster.tls_server_name.take());
        let authority = readable("certificate-authority", &self.certificate_authority)?;
        if authority.is_some() && self.insecure_skip_tls_verify {
            return Err(invalid("insecure-skip-tls-verify", "it contradicts --certificate-authority; give one"));
        }
        if authority.is_some() || self.insecure_skip_tls_verify {
            cluster.certificate_authority = authority;
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = Some(self.insecure_skip_tls_verify);
        }
        Ok(())
    }

    pub(crate) fn apply_to_user(&self, user: &mut AuthInfo) -> Result<()> {
        if let Some(file) = readable("client-certificate", &self.client_certificate)? {
            (user.client_certificate, user.client_certificate_data) = (Some(file), None);
        }
        if let Some(file) = readable("client-key", &self.client_key)? {
            (user.client_key, user.client_key_data) = (Some(file), None);
        }
        let is_basic = self.username.is_some() || self.password.is_some();
        if is_basic && self.token.is_some() {
            return Err(invalid("token", "it cannot go with --username or --password; give one kind of credential"));
        }
        if is_basic || self.token.is_some() {
            (user.token_file, user.exec, user.auth_provider) = (None, None, None);
            user.token = self.token.clone().map(Into::into);
            user.username = self.username.clone().or(user.username.take().filter(|_| is_basic));
            user.password = self.password.clone().map(Into::into).or(user.password.take().filter(|_| is_basic));
        }
        if is_basic && (user.username.is_none() || user.password.is_none()) {
            return Err(invalid("username", "basic authentication needs both --username and --password"));
        }
        user.impersonate = self.impersonate.clone().or(user.impersonate.take());
        if !self.impersonate_groups.is_empty() {
            if user.impersonate.is_none() {
                return Err(invalid("as-group", "a group can be impersonated only with a user; add --as"));
            }
            user.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        Ok(())
    }

    pub(crate) fn server_url(&self) -> Result<Option<String>> {
        let Some(server) = &self.server else { return Ok(None) };
        let url = if server.contains("://") { server.clone() } else { format!("https://{server}") };
        match url.parse::<http::Uri>() {
            Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains('@') => Ok(Some(url)),
            _ => Err(invalid("server", "write an address such as https://10.0.0.1:6443")),
        }
    }

    /// A Go duration, or whole seconds. Zero is no limit.
    pub(crate) fn timeout(&self) -> Result<Option<Duration>> {
        let Some(text) = &self.request_timeout else { return Ok(None) };
        let with_units = || Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
        let timeout = text.parse().map(Duration::from_secs).ok().or_else(with_units);
        let refusal = || invalid("request-timeout", format!("`{text}` is no duration; write 30, 500ms or 1m30s"));
        Ok(Some(timeout.ok_or_else(refusal)?).filter(|timeout| !timeout.is_zero()))
    }

    /// The flags that shaped this connection and that the written configuration does not repeat.
    pub(crate) fn unrecorded(&self) -> Vec<&'static str> {
        let flags = [
            ("--tls-server-name", self.tls_server_name.is_some()),
            ("--insecure-skip-tls-verify", self.insecure_skip_tls_verify),
            ("--certificate-authority", self.certificate_authority.is_some()),
            ("--client-certificate", self.client_certificate.is_some()),
            ("--token", self.token.is_some()),
            ("--username", self.username.is_some()),
            ("--as", self.impersonate.is_some()),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag)).collect()
    }
}

/// Absolute, because the provider works in another directory.
fn readable(flag: &'static str, file: &Option<String>) -> Result<Option<String>> {
    let Some(file) = file else { return Ok(None) };
    let text = fs_err::read_to_string(file).map_err(|error| invalid(flag, error.to_string()))?;
    if !text.contains("-----BEGIN ") {
        return Err(invalid(flag, format!("{file} is not in PEM form")));
    }
    Ok(Some(std::path::absolute(file)?.display().to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_a_go_duration_or_seconds() {
        let read = |text: &str| Overrides { request_timeout: Some(text.into()), ..Overrides::default() }.timeout();
        for (text, milliseconds) in [("500ms", 500), ("1m30s", 90_000), ("1.5h", 5_400_000), ("30", 30_000)] {
            assert_eq!(read(text).unwrap(), Some(Duration::from_millis(milliseconds)));
        }
        assert_eq!(read("0").unwrap(), None);
        assert!(["soon", "-1s", "1d", "1.5"].iter().all(|text| read(text).is_err()));
    }
}
