"""Prints the identities that a server gives kazoo. Its arguments: the address, and KazooClient's keywords as JSON."""

import json
import sys

from kazoo.client import KazooClient
from kazoo.security import make_acl


def main(address: str, keywords: str) -> None:
    client = KazooClient(address, **json.loads(keywords))
    client.start(timeout=20)
    path = client.create("/owned-", acl=[make_acl("auth", "", all=True)], ephemeral=True, sequence=True)
    for acl in client.get_acls(path)[0]:
        print(f"owner {acl.id.scheme}: {acl.id.id}")
    client.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
