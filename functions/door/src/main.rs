use furrow_door::{Door, Provider};
use furrow_lambda::{optional, required};
use furrow_shared::model::{Hidden, Site};
use furrow_store::StoreError;
use furrow_store::aws::Aws;

async fn provider(aws: &Aws) -> Result<Option<Provider>, StoreError> {
    let Some(issuer) = optional("FURROW_OIDC_ISSUER") else { return Ok(None) };
    let secret = match optional("FURROW_OIDC_SECRET_PARAMETER") {
        Some(name) => {
            let absent = || StoreError::Misconfigured(format!("SSM has no {name}; correct OidcSecretParameter"));
            Some(Hidden(aws.parameter(&name).await?.ok_or_else(absent)?))
        }
        None => None,
    };
    let (client_id, groups_claim) = (required("FURROW_OIDC_CLIENT_ID")?, required("FURROW_OIDC_GROUPS_CLAIM")?);
    Ok(Some(Provider { issuer, client_id, secret, groups_claim }))
}

fn main() -> std::process::ExitCode {
    furrow_policy::serve_if_asked();
    furrow_lambda::main(async {
        let (ledger, aws) = furrow_lambda::connect().await?;
        let site = Site { account: required("FURROW_ACCOUNT")?, region: aws.region().to_owned() };
        let (label, origin) = (required("FURROW_STACK_NAME")?, Some(required("FURROW_DOOR_URL")?));
        let router = furrow_door::router(Door { ledger, site, label, origin, provider: provider(&aws).await? });
        furrow_lambda::serve(async |invocation| furrow_lambda::http::answer_by(router.clone(), invocation.event).await)
            .await
    })
}
