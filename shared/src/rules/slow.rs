//! Tells before an apply whether it may outlast a Lambda invocation.
//!
//! An interrupted create is tainted and made again, so finding out by trying could loop for ever.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::engine::plan::PlannedChange;

/// AWS types that commonly take many minutes, or for which the provider waits half an hour or more.
const SLOW_AWS_TYPES: &str =
    "acm_certificate_validation ami_copy cloudformation_stack cloudformation_stack_set_instance
    cloudfront_distribution controltower_control controltower_landing_zone db_instance db_proxy db_snapshot
    directory_service_directory dms_replication_instance docdb_cluster docdb_cluster_instance dx_gateway_association
    ec2_client_vpn_network_association eks_addon eks_cluster eks_fargate_profile eks_node_group
    elastic_beanstalk_environment elasticache_cluster elasticache_replication_group elasticache_serverless_cache
    elasticsearch_domain emr_cluster fsx_lustre_file_system fsx_ontap_file_system fsx_openzfs_file_system
    fsx_windows_file_system imagebuilder_image kendra_index memorydb_cluster mq_broker msk_cluster
    msk_serverless_cluster mskconnect_connector mwaa_environment neptune_cluster neptune_cluster_instance
    networkfirewall_firewall networkmanager_core_network opensearch_domain rds_cluster rds_cluster_instance
    rds_global_cluster redshift_cluster redshiftserverless_workgroup sagemaker_domain sagemaker_endpoint
    vpn_connection workspaces_workspace";

/// Why the changes may not fit in `budget`, given the seconds that each type took before.
pub fn why_slow(planned: &[PlannedChange], past: &BTreeMap<String, u64>, budget: Duration) -> Option<String> {
    let mut working = planned.iter().filter(|change| ["create", "update", "delete"].iter().any(|a| change.does(a)));
    working.find_map(|change| {
        let aws_type = change.r#type.strip_prefix("aws_");
        if aws_type.is_some_and(|name| SLOW_AWS_TYPES.split_whitespace().any(|slow| slow == name)) {
            // Not the address, whose key may hold a secret.
            return Some(format!("{} is a slow type", change.r#type));
        }
        // Half the budget, because other resources wait before and after it.
        let seconds = past.get(&change.r#type).filter(|seconds| **seconds * 2 > budget.as_secs())?;
        Some(format!("a {} took {seconds} s in an earlier apply", change.r#type))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_types_and_slow_history_count_only_when_the_plan_works_on_them() {
        let past = BTreeMap::from([("time_sleep".to_owned(), 500)]);
        let is_slow = |kind: &str, action: &str, budget| {
            let change = PlannedChange { r#type: kind.into(), actions: vec![action.into()], ..Default::default() };
            why_slow(&[change], &past, Duration::from_secs(budget)).is_some()
        };
        assert!(is_slow("aws_db_instance", "delete", 900));
        assert!(!is_slow("aws_db_instance", "forget", 900));
        assert!(!is_slow("aws_db_instance_role_association", "create", 900));
        assert!(is_slow("time_sleep", "create", 900));
        assert!(!is_slow("time_sleep", "create", 1800));
    }
}
