//! Read-only calls in a workspace's own account, by which tasks find what exists.
//!
//! They are signed here, because EC2's SDK crate alone would take as long to build as all of furrow.

use std::collections::BTreeMap;

use furrow_store::aws::{Aws, Keys, Response};
use furrow_store::{Result, StoreError};

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Ec2,
    Elb,
    Iam,
    Route53,
    Sts,
}

pub struct Lookup {
    aws: Aws,
    /// The `AWS_ENDPOINT_URL…` variables that the engine has.
    endpoints: BTreeMap<String, String>,
    variant: Variant,
    partition: String,
    pub account: String,
}

/// An element of an answer.
#[derive(Debug, Default)]
pub struct Element {
    name: String,
    text: String,
    children: Vec<Element>,
}

impl Service {
    /// The name in hosts and signatures, the end of its endpoint variable, and its API's version.
    fn facts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Ec2 => ("ec2", "EC2", "2016-11-15"),
            Self::Elb => ("elasticloadbalancing", "ELASTIC_LOAD_BALANCING", "2012-06-01"),
            Self::Iam => ("iam", "IAM", "2010-05-08"),
            Self::Route53 => ("route53", "ROUTE_53", "2013-04-01"),
            Self::Sts => ("sts", "STS", "2011-06-15"),
        }
    }

    /// The host, and the region to sign for. IAM and Route 53 have one of each in a partition.
    fn place(self, region: &str, Variant { is_fips, is_dual_stack }: Variant) -> (String, &str) {
        let found = PARTITIONS.iter().find(|(start, ..)| region.starts_with(start));
        let (start, domain, dual_stack_domain, home) = *found.unwrap_or(&USUAL_PARTITION);
        let (name, is_gov) = (self.facts().0, start == "us-gov-");
        let is_global = matches!(self, Self::Iam | Self::Route53);
        // In GovCloud the plain hosts are those for FIPS.
        let name = if is_fips && (is_dual_stack || !is_gov) { format!("{name}-fips") } else { name.to_owned() };
        let home = if (self, start) == (Self::Route53, "cn-") { "cn-northwest-1" } else { home };
        let host = match (self, start) {
            _ if !is_global => format!("{name}.{region}.{}", if is_dual_stack { dual_stack_domain } else { domain }),
            _ if is_gov && is_dual_stack => format!("{}.us-gov.{dual_stack_domain}", self.facts().0),
            _ if is_gov => format!("{name}.us-gov.{domain}"),
            _ if is_dual_stack => format!("{name}.global.{dual_stack_domain}"),
            (Self::Route53, _) | (_, "") => format!("{name}.{domain}"),
            _ => format!("{name}.{home}.{domain}"),
        };
        (host, if is_global { home } else { region })
    }
}

/// How the regions of each begin, its domain, its dual-stack domain, and the region of its global services.
type Partition = (&'static str, &'static str, &'static str, &'static str);
const USUAL_PARTITION: Partition = ("", "amazonaws.com", "api.aws", "us-east-1");
const PARTITIONS: [Partition; 7] = [
    ("cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn", "cn-north-1"),
    ("us-gov-", "amazonaws.com", "api.aws", "us-gov-west-1"),
    ("eusc-", "amazonaws.eu", "api.amazonwebservices.eu", "eusc-de-east-1"),
    ("us-iso-", "c2s.ic.gov", "api.aws.ic.gov", "us-iso-east-1"),
    ("us-isob-", "sc2s.sgov.gov", "api.aws.scloud", "us-isob-east-1"),
    ("us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov", "us-isof-south-1"),
    ("eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk", "eu-isoe-west-1"),
];

/// Which of a service's hosts the provider uses.
#[derive(Clone, Copy)]
struct Variant {
    is_fips: bool,
    is_dual_stack: bool,
}

impl Lookup {
    /// `variables` are the engine's.
    pub async fn connect(keys: Keys, region: Option<String>, variables: BTreeMap<String, String>) -> Result<Self> {
        let aws = Aws::with_keys(&keys, region).await?;
        let is_on = |name, in_profile: Option<bool>| {
            variables.get(name).map(|text| text.eq_ignore_ascii_case("true")).or(in_profile).unwrap_or_default()
        };
        let variant = Variant {
            is_fips: is_on("AWS_USE_FIPS_ENDPOINT", aws.config.use_fips()),
            is_dual_stack: is_on("AWS_USE_DUALSTACK_ENDPOINT", aws.config.use_dual_stack()),
        };
        let mut endpoints = variables;
        endpoints.retain(|name, url| name.starts_with("AWS_ENDPOINT_URL") && !url.is_empty());
        // The provider reads the profile's `endpoint_url` too.
        if let (Keys::Profile(_), Some(url)) = (&keys, aws.endpoint()) {
            endpoints.entry("AWS_ENDPOINT_URL".into()).or_insert_with(|| url.to_owned());
        }
        let mut lookup = Self { aws, endpoints, variant, partition: String::new(), account: String::new() };
        let caller = lookup.ask(Service::Sts, "GetCallerIdentity", &[]).await?;
        lookup.partition = caller.text("GetCallerIdentityResult/Arn").split(':').nth(1).unwrap_or("aws").to_owned();
        lookup.account = caller.text("GetCallerIdentityResult/Account").to_owned();
        Ok(lookup)
    }

    /// Whether some calls go elsewhere than to AWS's usual hosts.
    pub fn is_redirected(&self) -> bool {
        !self.endpoints.is_empty()
    }

    pub fn arn(&self, service: Service, resource: &str) -> String {
        format!("arn:{}:{}:{}:{}:{resource}", self.partition, service.facts().0, self.aws.region(), self.account)
    }

    /// For Route 53, `action` is a path.
    pub async fn ask(&self, service: Service, action: &str, fields: &[(&str, &str)]) -> Result<Element> {
        Element::of_answer(service, action, self.send(service, action, fields).await?)
    }

    /// Nothing when AWS answers with the error code `absent`.
    pub async fn ask_unless(
        &self,
        absent: &str,
        service: Service,
        action: &str,
        fields: &[(&str, &str)],
    ) -> Result<Option<Element>> {
        let answer = Some(self.send(service, action, fields).await?);
        let found = answer.filter(|answer| answer.error_code().as_deref() != Some(absent));
        found.map(|answer| Element::of_answer(service, action, answer)).transpose()
    }

    async fn send(&self, service: Service, action: &str, fields: &[(&str, &str)]) -> Result<Response> {
        let ((name, variable, version), (host, region)) =
            (service.facts(), service.place(self.aws.region(), self.variant));
        let chosen =
            self.endpoints.get(&format!("AWS_ENDPOINT_URL_{variable}")).or(self.endpoints.get("AWS_ENDPOINT_URL"));
        let base = chosen.map_or_else(|| format!("https://{host}"), |url| url.trim_end_matches('/').to_owned());
        let encode =
            |fields: &[(&str, &str)]| form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let (url, body) = match service {
            Service::Route53 => (format!("{base}/{version}/{action}?{}", encode(fields)), None),
            _ => (format!("{base}/"), Some(encode(&[&[("Action", action), ("Version", version)], fields].concat()))),
        };
        let headers = Vec::from_iter(body.as_ref().map(|_| ("content-type", "application/x-www-form-urlencoded")));
        let signer = self.aws.in_region(region);
        signer.call(name, url.trim_end_matches('?'), &headers, body.as_ref().map(String::as_bytes)).await
    }
}

impl Element {
    fn of_answer(service: Service, action: &str, answer: Response) -> Result<Self> {
        let action = format!("call {} {action}", service.facts().0);
        let body = answer.success(&action)?;
        let text = String::from_utf8_lossy(&body);
        let xml =
            roxmltree::Document::parse(text.trim_start()).map_err(|error| StoreError::unavailable(action, error))?;
        Ok(Self::of(xml.root_element()))
    }

    fn of(node: roxmltree::Node) -> Self {
        Self {
            name: node.tag_name().name().to_owned(),
            text: node.text().unwrap_or_default().to_owned(),
            children: node.children().filter(roxmltree::Node::is_element).map(Self::of).collect(),
        }
    }

    /// Every element at a path such as `vpcSet/item`.
    pub fn all(&self, path: &str) -> Vec<&Self> {
        path.split('/').fold(vec![self], |parents, name| {
            parents.iter().flat_map(|parent| &parent.children).filter(|child| child.name == name).collect()
        })
    }

    pub fn texts(&self, path: &str) -> Vec<&str> {
        self.all(path).into_iter().map(|element| element.text.as_str()).collect()
    }

    /// Empty when there is no such element.
    pub fn text(&self, path: &str) -> &str {
        self.texts(path).first().copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::Service::*;
    use super::Variant;

    /// The expected values are those of the SDK's endpoint rules.
    #[test]
    fn hosts_follow_the_partition_and_the_engines_choice_of_fips_and_dual_stack() {
        let places = [
            (Iam, "eu-west-1", "", "iam.amazonaws.com us-east-1"),
            (Iam, "eu-west-1", "fips", "iam-fips.amazonaws.com us-east-1"),
            (Iam, "cn-north-1", "", "iam.cn-north-1.amazonaws.com.cn cn-north-1"),
            (Iam, "us-gov-east-1", "fips dual", "iam.us-gov.api.aws us-gov-west-1"),
            (Route53, "us-gov-east-1", "fips", "route53.us-gov.amazonaws.com us-gov-west-1"),
            (Route53, "cn-north-1", "", "route53.amazonaws.com.cn cn-northwest-1"),
            (Route53, "eu-west-1", "dual", "route53.global.api.aws us-east-1"),
            (Ec2, "us-east-2", "fips dual", "ec2-fips.us-east-2.api.aws us-east-2"),
            (Elb, "eu-west-1", "", "elasticloadbalancing.eu-west-1.amazonaws.com eu-west-1"),
            (Sts, "eusc-de-east-1", "", "sts.eusc-de-east-1.amazonaws.eu eusc-de-east-1"),
        ];
        for (service, region, choice, expected) in places {
            let variant = Variant { is_fips: choice.contains("fips"), is_dual_stack: choice.contains("dual") };
            let (host, signed_for) = service.place(region, variant);
            assert_eq!(format!("{host} {signed_for}"), expected);
        }
    }
}
