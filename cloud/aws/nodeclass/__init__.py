"""The EC2NodeClass resource: how machines are launched. Field names are Karpenter's. Needs no boto3."""
