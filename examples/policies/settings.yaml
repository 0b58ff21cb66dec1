# The policies read these as data.settings.
settings:
  required_tags: [owner, environment]
  most_changes: 100
  # Anyone may reach these ports.
  public_ports: [80, 443]
  stateful_types:
    - aws_db_instance
    - aws_docdb_cluster
    - aws_dynamodb_table
    - aws_ebs_volume
    - aws_efs_file_system
    - aws_elasticache_replication_group
    - aws_kms_key
    - aws_opensearch_domain
    - aws_rds_cluster
    - aws_redshift_cluster
    - aws_s3_bucket
    - azurerm_mssql_database
    - azurerm_postgresql_flexible_server
    - azurerm_storage_account
    - google_bigquery_dataset
    - google_compute_disk
    - google_sql_database_instance
    - google_storage_bucket
