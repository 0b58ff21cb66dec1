//! Issues certificates, each with a new RSA key, under the workspace's own authority.

use furrow_shared::Timestamp;
use furrow_shared::model::{Hidden, Keypair, Made, Profile, Vault};
use jiff::SignedDuration;
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, IsCa, Issuer, KeyPair};
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use time::OffsetDateTime;

use crate::profile;

/// The task that the workspace's certificate authority is stored under.
pub(crate) const AUTHORITY: &str = "authority";

pub(crate) type Fault = Box<dyn std::error::Error + Send + Sync>;

const KEY_BITS: usize = 2048;
/// For machines whose clocks are behind.
const BACKDATING: SignedDuration = SignedDuration::from_hours(48);
const LIFETIME: SignedDuration = SignedDuration::from_hours(3650 * 24);
/// Long enough to outlive whatever it signs in its first ten years.
const AUTHORITY_LIFETIME: SignedDuration = SignedDuration::from_hours(2 * 3650 * 24);
const RENEWAL: SignedDuration = SignedDuration::from_hours(30 * 24);

pub(crate) fn is_expiring(keypair: &Keypair, now: Timestamp) -> bool {
    keypair.expires_at.duration_since(now) < RENEWAL
}

/// The authority, if there is one that can still be used.
pub(crate) fn authority_in(vault: &Vault, now: Timestamp) -> Option<&Keypair> {
    match vault.current(AUTHORITY)? {
        (_, Made::Keypair(authority)) if !is_expiring(authority, now) => Some(authority),
        _ => None,
    }
}

pub(crate) fn new_authority(serial: u64, now: Timestamp) -> Result<Keypair, Fault> {
    let usages = ["KeyUsageCRLSign", "KeyUsageCertSign"].map(String::from).to_vec();
    let profile = Profile { subject: vec![("cn".into(), "kubernetes".into())], usages, ..Profile::default() };
    let (mut parameters, expires_at) = dated(&profile, serial, now, AUTHORITY_LIFETIME)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let private_key = new_key()?;
    let certificate = parameters.self_signed(&KeyPair::from_pem(&private_key.0)?)?.pem();
    Ok(Keypair { authority: certificate.clone(), certificate, private_key, profile, expires_at })
}

pub(crate) fn issue(profile: &Profile, serial: u64, authority: &Keypair, now: Timestamp) -> Result<Keypair, Fault> {
    let issuer = Issuer::new(parameters(&authority.profile)?, KeyPair::from_pem(&authority.private_key.0)?);
    let (mut parameters, expires_at) = dated(profile, serial, now, LIFETIME)?;
    parameters.is_ca = IsCa::ExplicitNoCa;
    // Without it, a subject that equals the authority's would look self-signed.
    parameters.use_authority_key_identifier_extension = true;
    let private_key = new_key()?;
    let certificate = parameters.signed_by(&KeyPair::from_pem(&private_key.0)?, &issuer)?.pem();
    Ok(Keypair {
        certificate,
        private_key,
        authority: authority.certificate.clone(),
        profile: profile.clone(),
        expires_at,
    })
}

fn new_key() -> Result<Hidden, Fault> {
    let key = rsa::PrivateKey::new(&mut getrandom::SysRng, KEY_BITS)?;
    Ok(Hidden(key.to_pkcs8_pem(LineEnding::LF)?.to_string()))
}

fn parameters(profile: &Profile) -> Result<CertificateParams, Fault> {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name = DistinguishedName::new();
    for (key, value) in &profile.subject {
        let (kind, value) = profile::attribute(key, value)?;
        parameters.distinguished_name.push(kind, value);
    }
    parameters.key_usages = profile.usages.iter().filter_map(|name| profile::key_usage(name)).collect();
    parameters.extended_key_usages = profile.usages.iter().filter_map(|name| profile::extended_usage(name)).collect();
    parameters.subject_alt_names =
        profile.alternate_names.iter().map(|name| profile::alternate_name(name)).collect::<Result<_, _>>()?;
    Ok(parameters)
}

fn dated(
    profile: &Profile,
    serial: u64,
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<(CertificateParams, Timestamp), Fault> {
    let start = now.checked_sub(BACKDATING)?;
    let end = start.checked_add(lifetime)?;
    let mut parameters = parameters(profile)?;
    parameters.serial_number = Some(serial.into());
    parameters.not_before = OffsetDateTime::from_unix_timestamp(start.as_second())?;
    parameters.not_after = OffsetDateTime::from_unix_timestamp(end.as_second())?;
    Ok((parameters, end))
}
