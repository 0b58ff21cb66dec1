# HCL and the tasks beside it refer to each other.

resource "aws_subnet" "public" {
  vpc_id     = aws_vpc.web.id
  cidr_block = cidrsubnet(local.task_vpc_web.cidr, 8, 0)
}

resource "aws_security_group" "web" {
  vpc_id = aws_vpc.web.id

  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["0.0.0.0/0"]
  }
}

output "url" {
  value = "https://${local.task_dns_name_www.domain}"
}

output "authority" {
  value = local.task_keypair_www.authority
}
