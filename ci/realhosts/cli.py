"""The command line of ci/hosts."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from realservers import install, places, table
from realservers.errors import SetupError

from .clients import CLIENTS, Client
from .observe import observe
from .predict import predict
from .servers import SERVERS, Server

# The runs mostly wait for a client's timeouts.
RUNS_AT_A_TIME = 3


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="ci/hosts", epilog="Status: 0 all agree, 1 some differ, 2 anything else.")
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help=f"default: {', '.join(CLIENTS)}")
    names = parser.parse_args(arguments).clients
    try:
        return _compare_all(table.pick(CLIENTS, names or list(CLIENTS)))
    except SetupError as error:
        print(f"ci/hosts: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _compare_all(clients: list[Client]) -> int:
    if not os.access(places.binary(), os.X_OK):
        raise SetupError(f"no program at {places.binary()}; run `cargo build` or set HALFCLOSE")
    for package in table.pick(table.packages(), [client.package for client in clients]):
        install.ensure(package)
    agreed: list[bool] = []
    for probes in (False, True):
        if group := [client for client in clients if client.probes == probes]:
            for server in SERVERS:
                agreed += _compare(group, replace(server, at_once=probes))
    print(f"hosts: {agreed.count(True)} agree, {agreed.count(False)} differ")
    return 0 if all(agreed) else 1


def _compare(clients: list[Client], server: Server) -> list[bool]:
    with ThreadPoolExecutor(RUNS_AT_A_TIME) as pool:
        pending = pool.submit(predict, {client.host for client in clients}, server)
        observations = list(pool.map(lambda client: observe(client, server), clients))
    print(server)
    agreed = []
    for client, seen in zip(clients, observations, strict=True):
        predicted = pending.result().get(client.host, "nothing")
        agreed.append(predicted == seen.outcome)
        remark = "" if agreed[-1] else f"; halfclose says {predicted}"
        print(f"  {'ok' if agreed[-1] else 'DIFFERS':8}{client.name:19}{seen.outcome} ({seen.story}){remark}")
    sys.stdout.flush()
    return agreed
