import pytest

from cloud.aws.provider import AwsProvider
from tests.support.aws import aws, aws_server  # noqa: F401
from tests.support.aws_launch import Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def new_aws_provider(aws, clock, monkeypatch):  # noqa: F811
    """Each provider stands for a process of its own."""
    import boto3
    import botocore.session

    # Reading EC2's service model anew for each provider would be most of these tests' time.
    def session_with_shared_models(**options):
        core = botocore.session.get_session()
        core.register_component("data_loader", aws.models)
        return boto3.session.Session(botocore_session=core, **options)

    monkeypatch.setattr(boto3, "Session", session_with_shared_models)
    providers = []

    def build(**changes):
        providers.append(AwsProvider(aws.options(**changes), clock))
        return providers[-1]

    yield build
    for provider in providers:
        await provider.close()


@pytest.fixture
async def provider(aws, new_aws_provider):  # noqa: F811
    """An AWS provider that has resolved the node class "default"."""
    provider = new_aws_provider()
    assert (await provider.resolve("default", aws.node_class())).faults == ()
    return provider
