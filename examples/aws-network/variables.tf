variable "name" {
  description = "Names the network, and is the Network tag of everything in it."
  type        = string
  default     = "example"
}

variable "region" {
  description = "The region, which must have zones a, b and c."
  type        = string
  default     = "us-east-1"
}

variable "cidr" {
  description = "The VPC's addresses. Each subnet takes a sixteenth."
  type        = string
  default     = "10.0.0.0/16"
}

variable "endpoint" {
  description = "The address of an emulator such as moto. Empty means AWS, which bills for the NAT gateway."
  type        = string
  default     = ""
}
