"""Two Ray nodes on loopback, until standard input closes. Prints the cluster's address."""

import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

# Even with the dashboard and usage reports off, this process asks clouds' metadata services where
# it is. Tasks do not need it.
Node.start_api_server = lambda self, **options: None

# On a busy machine, a node gives up on helpers that are slow to start.
for tries_left in (2, 1, 0):
    cluster = Cluster(enable_token_auth=False)
    try:
        cluster.add_node(include_dashboard=False, no_monitor=True)
        cluster.add_node()
    except Exception:
        if not tries_left:
            raise
    else:
        print("address", cluster.address, flush=True)
        sys.stdin.read()
        break
    finally:
        cluster.shutdown()
