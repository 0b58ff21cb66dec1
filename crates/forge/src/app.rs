//! Signs in as a GitHub App, for one repository.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use furrow_shared::Timestamp;
use furrow_shared::model::Hidden;
use http::Method;
use rustls::SignatureScheme;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;

use crate::rest::{Identified, Rest};
use crate::{ErrorKind, ForgeError, Result};

#[derive(Deserialize)]
struct App {
    slug: String,
}

#[derive(Deserialize)]
struct Access {
    token: Hidden,
}

/// The App's login, and a token that lasts an hour. `repository` is `OWNER/NAME`.
pub(crate) async fn sign_in(api: &str, repository: &str, app_id: &str, key: &Hidden) -> Result<(String, Hidden)> {
    let unusable = "the credential is no RSA private key; give the whole .pem file that GitHub made for the App";
    let signed = web_token(app_id, key).ok_or_else(|| ForgeError::new(ErrorKind::Refused, unusable))?;
    let rest = Rest::new(api.to_owned(), &signed)?;
    let App { slug } = rest.get("/app").await?;
    let Identified { id } = rest.get(&format!("/repos/{repository}/installation")).await?;
    let only_this = json!({"repositories": [repository.rsplit('/').next()]});
    let Access { token } =
        rest.call(Method::POST, &format!("/app/installations/{id}/access_tokens"), only_this).await?;
    Ok((format!("{slug}[bot]"), token))
}

/// It starts a minute ago, in case the clocks differ.
fn web_token(app_id: &str, key: &Hidden) -> Option<Hidden> {
    let now = Timestamp::now().as_second();
    let parts = [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": app_id, "iat": now - 60, "exp": now + 480})];
    let text = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let key =
        rustls::crypto::ring::sign::any_supported_type(&PrivateKeyDer::from_pem_slice(key.0.as_bytes()).ok()?).ok()?;
    let signature = key.choose_scheme(&[SignatureScheme::RSA_PKCS1_SHA256])?.sign(text.as_bytes()).ok()?;
    Some(Hidden(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))))
}
