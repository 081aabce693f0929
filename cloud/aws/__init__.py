"""The provider for Amazon EC2. Only this package uses boto3."""
