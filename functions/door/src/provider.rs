//! The OpenID provider, by the code flow with PKCE and then by refresh tokens.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use furrow_shared::model::{ASKING_TIME, Bearer, Hidden, Renewal, WebAddress};
use furrow_shared::text::{root_cause, shorten};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata, CoreTokenResponse,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce, NonceVerifier, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const CALL_TIME: Duration = Duration::from_secs(8);
/// They are stored with each token.
const MOST_GROUPS: usize = 500;
/// Some providers tell no groups, or give no refresh token, without these, and others refuse them.
const SCOPES_IF_OFFERED: [&str; 2] = ["groups", "offline_access"];
/// The errors that are about the person or their refresh token. Dex says `invalid_request` for those.
const REFUSALS: [&str; 6] =
    ["invalid_grant", "invalid_request", "access_denied", "interaction_required", "login_required", "consent_required"];

#[derive(Clone)]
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

fn redirect(callback: &str) -> Result<Cow<'static, RedirectUrl>, String> {
    RedirectUrl::new(callback.to_owned()).map(Cow::Owned).map_err(failed("furrow's own address is no URL"))
}

fn refresh_token(answer: &CoreTokenResponse) -> Option<Hidden> {
    answer.refresh_token().map(|token| Hidden(token.secret().clone())).filter(|token| !token.0.is_empty())
}

/// Any other failure may be about furrow's own registration, as a 401 mostly is.
fn judge_failure(status: u16, code: &str) -> Renewal {
    match (status, code) {
        (400 | 403, _) | (401, "invalid_grant") if REFUSALS.contains(&code) => Renewal::Refused(code.to_owned()),
        // Nothing else of the body is passed on, because it may quote a secret.
        _ if code.len() <= 30 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') => {
            Renewal::unanswered(format!("the provider answered {status} {code}").trim_end())
        }
        _ => judge_failure(status, ""),
    }
}

impl Provider {
    pub(crate) fn registration(&self) -> String {
        format!("{} {}", self.issuer, self.client_id)
    }

    /// Asks the provider each time, so that its new keys count at once.
    async fn client(&self) -> Result<(Client, CoreProviderMetadata), String> {
        WebAddress::parse(&self.issuer, "the issuer").map_err(|refusal| refusal.message)?;
        let issuer = IssuerUrl::new(self.issuer.clone()).map_err(failed("the issuer is no URL"))?;
        let about = CoreProviderMetadata::discover_async(issuer, &send).await;
        let about = about.map_err(failed("the provider's description cannot be used"))?;
        let secret = self.secret.as_ref().map(|secret| ClientSecret::new(secret.0.trim().to_owned()));
        let methods = about.token_endpoint_auth_methods_supported();
        let takes_header = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = CoreClient::from_provider_metadata(about.clone(), ClientId::new(self.client_id.clone()), secret)
            .set_auth_type(if takes_header { AuthType::BasicAuth } else { AuthType::RequestBody });
        Ok((client, about))
    }

    /// Where to send the browser.
    pub(crate) async fn begin(&self, callback: &str) -> Result<(String, Pending), String> {
        let ((client, about), (challenge, verifier)) = (self.client().await?, PkceCodeChallenge::new_random_sha256());
        let offered =
            about.scopes_supported().into_iter().flatten().filter(|scope| SCOPES_IF_OFFERED.contains(&scope.as_str()));
        let (url, state, nonce) = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(["email", "profile"].map(|name| Scope::new(name.into())).into_iter().chain(offered.cloned()))
            .set_pkce_challenge(challenge)
            .set_redirect_uri(redirect(callback)?)
            .url();
        Ok((url.into(), Pending { state: state.into_secret(), nonce, verifier }))
    }

    /// With a refresh token, if the provider gives one.
    pub(crate) async fn finish(
        &self,
        callback: &str,
        code: &str,
        pending: Pending,
    ) -> Result<(Bearer, Option<Hidden>), String> {
        let (client, about) = self.client().await?;
        let request =
            client.exchange_code(AuthorizationCode::new(code.into())).map_err(failed("no code can be traded"))?;
        let request = request.set_pkce_verifier(pending.verifier).set_redirect_uri(redirect(callback)?);
        let answer = request.request_async(&send).await.map_err(failed("the provider did not take the code"))?;
        Ok((self.person(&client, &about, &answer, &pending.nonce)?, refresh_token(&answer)))
    }

    pub(crate) async fn renew(&self, given: Hidden) -> Renewal {
        let late = |_| Err("the provider took too long".to_owned());
        let answer = tokio::time::timeout(ASKING_TIME, self.refresh(RefreshToken::new(given.0))).await;
        answer.unwrap_or_else(late).unwrap_or_else(Renewal::unanswered)
    }

    async fn refresh(&self, given: RefreshToken) -> Result<Renewal, String> {
        let (client, about) = self.client().await?;
        let request = client.exchange_refresh_token(&given).map_err(failed("no refresh token can be traded"))?;
        let status = &Cell::new(0);
        let noting =
            |request| async move { send(request).await.inspect(|answer| status.set(answer.status().as_u16())) };
        match request.request_async(&noting).await {
            Ok(answer) => {
                // A nonce ties an ID token to a browser, and none takes part here.
                let person = self.person(&client, &about, &answer, |_: Option<&Nonce>| Ok(()));
                Ok(Renewal::Stands(person, refresh_token(&answer)))
            }
            Err(RequestTokenError::ServerResponse(failure)) => {
                Ok(judge_failure(status.get(), failure.error().as_ref()))
            }
            Err(RequestTokenError::Request(error)) => Err(failed("the provider did not answer")(error)),
            Err(_) => Err(format!("the provider's answer, of status {}, is not OAuth's", status.get())),
        }
    }

    fn person(
        &self,
        client: &Client,
        about: &CoreProviderMetadata,
        answer: &CoreTokenResponse,
        nonce: impl NonceVerifier,
    ) -> Result<Bearer, String> {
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
        let claims = token.claims(&verifier, nonce).map_err(failed("the provider's ID token is refused"))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_of_the_person_counts_and_no_secret_is_passed_on() {
        for (status, code) in [(400, "invalid_grant"), (401, "invalid_grant"), (403, "access_denied")] {
            assert!(matches!(judge_failure(status, code), Renewal::Refused(given) if given == code));
        }
        let others = [
            (401, "access_denied", "401 access_denied"),
            (400, "unauthorized_client", "400 unauthorized_client"),
            (503, "invalid_grant", "503 invalid_grant"),
            (400, "no such token: abc", "400"),
        ];
        for (status, code, end) in others {
            assert!(matches!(judge_failure(status, code), Renewal::Stands(Err(why), None) if why.ends_with(end)));
        }
    }
}
