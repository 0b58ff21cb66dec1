//! The OpenID provider, by the code flow with PKCE.

use std::collections::BTreeMap;
use std::time::Duration;

use furrow_shared::model::{Bearer, Hidden, WebAddress};
use furrow_shared::text::{root_cause, shorten};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const CALL_TIME: Duration = Duration::from_secs(8);
/// They are stored with each token.
const MOST_GROUPS: usize = 500;

pub struct Provider {
    pub issuer: String,
    pub client_id: String,
    /// A public client has none.
    pub secret: Option<Hidden>,
    /// The ID token's claim that lists a person's groups.
    pub groups_claim: String,
}

/// What a browser keeps while it is at the provider.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pending {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

#[derive(Debug, Serialize, Deserialize)]
struct Others(BTreeMap<String, Value>);

impl AdditionalClaims for Others {}

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

async fn send(request: HttpRequest) -> std::io::Result<HttpResponse> {
    let builder = furrow_store::aws::http_client_builder().redirect(reqwest::redirect::Policy::none());
    let exchange = async {
        let answer = builder.timeout(CALL_TIME).build()?.execute(request.try_into()?).await?;
        let (status, headers) = (answer.status(), answer.headers().clone());
        let mut response = HttpResponse::new(answer.bytes().await?.into());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        reqwest::Result::Ok(response)
    };
    exchange.await.map_err(|error| std::io::Error::other(root_cause(&error)))
}

fn failed<E: std::error::Error + 'static>(what: &'static str) -> impl Fn(E) -> String {
    move |error| format!("{what}: {}", shorten(&root_cause(&error), 500))
}

impl Provider {
    /// Asks the provider each time, so that its new keys count at once.
    async fn client(&self, callback: &str) -> Result<(Client, CoreProviderMetadata), String> {
        WebAddress::parse(&self.issuer, "the issuer").map_err(|refusal| refusal.message)?;
        let issuer = IssuerUrl::new(self.issuer.clone()).map_err(failed("the issuer is no URL"))?;
        let about = CoreProviderMetadata::discover_async(issuer, &send).await;
        let about = about.map_err(failed("the provider's description cannot be used"))?;
        let secret = self.secret.as_ref().map(|secret| ClientSecret::new(secret.0.trim().to_owned()));
        let methods = about.token_endpoint_auth_methods_supported();
        let takes_header = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = CoreClient::from_provider_metadata(about.clone(), ClientId::new(self.client_id.clone()), secret)
            .set_auth_type(if takes_header { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(callback.to_owned()).map_err(failed("furrow's own address is no URL"))?);
        Ok((client, about))
    }

    /// Where to send the browser.
    pub(crate) async fn begin(&self, callback: &str) -> Result<(String, Pending), String> {
        let ((client, about), (challenge, verifier)) =
            (self.client(callback).await?, PkceCodeChallenge::new_random_sha256());
        // Some providers tell no groups without that scope, and others refuse it.
        let offered = about.scopes_supported().into_iter().flatten().filter(|scope| scope.as_str() == "groups");
        let (url, state, nonce) = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(["email", "profile"].map(|name| Scope::new(name.into())).into_iter().chain(offered.cloned()))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url.into(), Pending { state: state.into_secret(), nonce, verifier }))
    }

    pub(crate) async fn finish(&self, callback: &str, code: &str, pending: Pending) -> Result<Bearer, String> {
        let (client, about) = self.client(callback).await?;
        let request =
            client.exchange_code(AuthorizationCode::new(code.into())).map_err(failed("no code can be traded"))?;
        let answer = request.set_pkce_verifier(pending.verifier).request_async(&send).await;
        let answer = answer.map_err(failed("the provider did not take the code"))?;
        // Read again, because the client's own type drops the claims that it does not know.
        let token: IdToken<Others, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm> =
            answer
                .id_token()
                .ok_or("the provider sent no ID token")?
                .to_string()
                .parse()
                .map_err(failed("no ID token"))?;
        let is_signed = |algorithm: &&CoreJwsSigningAlgorithm| **algorithm != CoreJwsSigningAlgorithm::None;
        let algorithms = about.id_token_signing_alg_values_supported().iter().filter(is_signed).cloned();
        let verifier = client.id_token_verifier().set_allowed_algs(algorithms);
        let claims = token.claims(&verifier, &pending.nonce).map_err(failed("the provider's ID token is refused"))?;
        let groups = match claims.additional_claims().0.get(&self.groups_claim) {
            Some(Value::Array(all)) => Vec::from_iter(all.iter().filter_map(Value::as_str).map(str::to_owned)),
            one => Vec::from_iter(one.and_then(Value::as_str).map(str::to_owned)),
        };
        if groups.len() > MOST_GROUPS {
            return Err(format!("you are in over {MOST_GROUPS} groups; have the provider send only those of furrow's"));
        }
        let email = claims.email().filter(|_| claims.email_verified() == Some(true)).map(|email| email.as_str());
        Ok(Bearer::signed_in(&self.issuer, claims.subject(), email, groups))
    }
}
