"""Runs before the server's first line, and records its imports or makes the process a fork server for warm starts.

Either way it then returns, and the interpreter runs the script or the module as it always does.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)


def step_aside() -> None:
    """Hide this folder from the server and its children, and load the `sitecustomize` that this one shadows."""
    sys.path.remove(FOLDER)
    if others := os.environ.pop("PYTHONPATH").partition(os.pathsep)[2]:
        os.environ["PYTHONPATH"] = others
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if os.path.exists(f"{FOLDER}/modules"):
    from halfclose_fork_server import begin
else:
    from halfclose_recorder import begin

step_aside()
begin(FOLDER)
