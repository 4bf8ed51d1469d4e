"""The classic workhorses of machine learning, several times sooner.

Each name loads its subpackage on first use, so importing fastml itself costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fastml._lazy import export

__version__ = "0.4.0"

if TYPE_CHECKING:
    from fastml import plot as plot
    from fastml._runtime.config import show_config as show_config
    from fastml._runtime.persistence import load as load
    from fastml._runtime.threads import thread_limit as thread_limit
    from fastml.cluster import *  # noqa: F403
    from fastml.decomposition import *  # noqa: F403
    from fastml.lm import *  # noqa: F403
    from fastml.recommend import *  # noqa: F403
    from fastml.text import *  # noqa: F403
    from fastml.word2vec import *  # noqa: F403
else:
    _FAMILIES = "cluster", "decomposition", "lm", "recommend", "text", "word2vec"
    _HOMES = {name: import_module(f"fastml.{name}").__all__ for name in _FAMILIES}
    _HOMES |= {
        "_runtime.config": ["show_config"],
        "_runtime.persistence": ["load"],
        "_runtime.threads": ["thread_limit"],
        "plot": [],
    }
    export(globals(), _HOMES, {"Phraser": "it is now called FrozenPhrases"})
