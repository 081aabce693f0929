"""`kubestow rbac`: the roles that a controller needs."""

import re
from typing import Annotated

import typer
import yaml

from cloud.provider import CloudError
from cloud.registry import PROVIDERS
from kubestow.cli.controller_options import (
    HttpsOption,
    ListenOption,
    SchedulerNameOption,
    ShadowOption,
    reviews_tokens,
    served_configuration,
)
from kubestow.cli.errors import UserError, say_all, user_errors
from kubestow.cli.options import ConfigOption
from kubestow.cli.provider_flags import (
    NO_CLOUD,
    CloudOption,
    ProviderFlags,
    management_flags,
    with_provider_flags,
)
from kubestow.controller.settings import Settings
from kubestow.install.rbac.permissions import (
    FROM_KARPENTER,
    features_of,
    permissions_for,
    permissions_of,
    record_features,
    shadow_features,
)
from kubestow.install.rbac.roles import grants

_ABOUT_USER = "Who gets them: system:kube-scheduler, say, or system:serviceaccount:NAMESPACE:NAME."


@with_provider_flags(management_flags)
def rbac(
    *,
    user: Annotated[str, typer.Argument(metavar="USER", help=_ABOUT_USER)],
    cloud: CloudOption = NO_CLOUD,
    scheduler_name: SchedulerNameOption = None,
    config: ConfigOption = None,
    listen: ListenOption = None,
    https: HttpsOption = False,
    shadow: ShadowOption = False,
    record: Annotated[bool, typer.Option("--record", help="Those of `record`, in place of `run`'s.")] = False,
    migrate_from_karpenter: Annotated[
        bool,
        typer.Option("--migrate-from-karpenter", help="Also let it pause and restore Karpenter's pools."),
    ] = False,
    management: Annotated[
        bool,
        typer.Option(
            "--management", help="Those that --cloud needs in its management cluster, and no others."
        ),
    ] = False,
    provider_flags: ProviderFlags,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The roles' name. [default: kubestow:USER]")
    ] = None,
) -> None:
    if not user.strip():
        raise UserError("USER is empty")
    settings = Settings(served_configuration(config, scheduler_name, None))
    reviews = reviews_tokens(listen, https=https)
    plugin = PROVIDERS.get(cloud)
    access = plugin.management if plugin else None
    if management:
        if access is None or shadow or record:
            clouds = " or ".join(each.name for each in PROVIDERS.values() if each.management)
            raise UserError(f"--management needs --cloud {clouds}, and neither --shadow nor --record")
        with user_errors(CloudError):
            given = provider_flags.given(access.flags)
            # One user may serve several clusters, and the roles for one must not replace those for another.
            which = (given[each.name] for each in access.flags if each.for_catalog and each.name in given)
            mode, needed = ":".join(("-management", *which)), permissions_of(access.rules(given))
    elif shadow:
        mode, needed = "-shadow", permissions_for(shadow_features(reviews_tokens=reviews), settings)
    elif record:
        mode, needed = "-record", permissions_for(record_features(), settings)
    else:
        features = features_of(settings, plugin, reviews_tokens=reviews)
        mode, needed = "", permissions_for(features + [FROM_KARPENTER] * migrate_from_karpenter, settings)
        if access:
            say_all((), ["it needs roles in the management cluster too; --management prints those"])
    # Under a shared name, applying them would take the chart's roles, or another user's, from their holder.
    objects = grants(name or f"kubestow{mode}:{re.sub('[/%]', '-', user)}", user, needed)
    print(yaml.safe_dump_all(objects, sort_keys=False, default_flow_style=None, width=110), end="")
