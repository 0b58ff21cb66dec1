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
    fn place(self, region: &str) -> (String, &str) {
        let (name, is_global) = (self.facts().0, matches!(self, Self::Iam | Self::Route53));
        match (self, region.starts_with("cn-"), region.starts_with("us-gov-")) {
            (Self::Iam, true, _) => ("iam.cn-north-1.amazonaws.com.cn".into(), "cn-north-1"),
            (Self::Route53, true, _) => ("route53.amazonaws.com.cn".into(), "cn-northwest-1"),
            (_, true, _) => (format!("{name}.{region}.amazonaws.com.cn"), region),
            (_, _, true) if is_global => (format!("{name}.us-gov.amazonaws.com"), "us-gov-west-1"),
            _ if is_global => (format!("{name}.amazonaws.com"), "us-east-1"),
            _ => (format!("{name}.{region}.amazonaws.com"), region),
        }
    }
}

impl Lookup {
    pub async fn connect(keys: Keys, region: Option<String>, mut endpoints: BTreeMap<String, String>) -> Result<Self> {
        let aws = Aws::with_keys(&keys, region).await?;
        // The provider reads the profile's `endpoint_url` too.
        if let (Keys::Profile(_), Some(url)) = (&keys, aws.endpoint()) {
            endpoints.entry("AWS_ENDPOINT_URL".into()).or_insert_with(|| url.to_owned());
        }
        let mut lookup = Self { aws, endpoints, partition: String::new(), account: String::new() };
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
        let ((name, variable, version), (host, region)) = (service.facts(), service.place(self.aws.region()));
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

    #[test]
    fn global_services_are_signed_for_their_partitions_home_region() {
        assert_eq!(Iam.place("eu-west-1"), ("iam.amazonaws.com".into(), "us-east-1"));
        assert_eq!(Route53.place("us-gov-east-1"), ("route53.us-gov.amazonaws.com".into(), "us-gov-west-1"));
        assert_eq!(Ec2.place("cn-north-1"), ("ec2.cn-north-1.amazonaws.com.cn".into(), "cn-north-1"));
        assert_eq!(Elb.place("eu-west-1"), ("elasticloadbalancing.eu-west-1.amazonaws.com".into(), "eu-west-1"));
    }
}
